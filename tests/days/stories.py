"""What can befall a table's load in a day. Each story adds its minutes to a `Load`."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

NOTICE_MINUTES = 7  # of something new: late metrics and a slow change, with time for a second raise


class Stretch(NamedTuple):
    level: float
    minutes: int


class KnownPeak(NamedTuple):
    start: int
    minutes: int
    level: float


class ScheduledMinimum(NamedTuple):
    minute: int
    level: float  # that the owner provides for


@dataclass
class Load:
    """The truth about a table's load. A level is a multiple of its usual rate."""

    levels: list[float] = field(default_factory=lambda: [1.0] * 30)  # of each minute
    forgiven: list[Stretch] = field(default_factory=list)  # what nobody could have saved
    peaks: list[KnownPeak] = field(default_factory=list)
    scheduled: list[ScheduledMinimum] = field(default_factory=list)

    def stay(self, level, minutes):
        self.levels += [level] * minutes

    def surge(self, level, minutes):
        """A level that comes with no warning."""
        self.forgiven.append(Stretch(level, min(minutes, NOTICE_MINUTES)))
        self.stay(level, minutes)


def spike(load, random):
    load.surge(random.choice([3, 6, 15]), random.choice([2, 10, 30]))


def staircase(load, random):
    """A launch that dies away in steps."""
    top = random.choice([8, 12, 20])
    load.surge(top, 20)
    load.stay(0.6 * top, random.choice([30, 100]))
    load.stay(2.5, random.choice([240, 420]))


def drain(load, random):
    """A backlog drains, and the load then stays above its usual level for hours."""
    load.surge(random.choice([10, 25]), random.choice([3, 30]))
    load.stay(2.5, random.choice([300, 480]))


def job(load, random):
    """It recurs, and can be foreseen after four runs."""
    period, level = random.choice([5, 10, 15, 30, 60]), random.choice([5, 12, 25])
    length = random.choice([minutes for minutes in (1, 3, 10) if minutes < period / 2])
    for run in range(random.choice([4, 8, 14]) * 60 // period):
        if run < 4:
            load.surge(level, length)
        else:
            load.stay(level, length)
        load.stay(1, period - length)


def climb(load, random):
    top, doubling_minutes = random.choice([8, 25]), random.choice([10, 20])
    rise = [2 ** (minute / doubling_minutes) for minute in range(round(doubling_minutes * math.log2(top)))]
    load.forgiven.append(Stretch(top, NOTICE_MINUTES))
    load.levels += [*rise, *[top] * 120, *reversed(rise)]


def noise(load, random):
    spread = random.choice([0.1, 0.2])
    load.forgiven.append(Stretch(1, NOTICE_MINUTES))
    load.levels += [max(0.2, random.gauss(1, spread)) for _ in range(360)]


def sale(load, random):
    """A known peak, often with a spike that nobody declared."""
    level, minutes, has_spike = random.choice([2.5, 4]), random.choice([120, 480]), random.random() < 0.6
    load.peaks.append(KnownPeak(len(load.levels), minutes, level))
    load.stay(level, 30)
    if has_spike:
        load.surge(5 * level, 10)
    else:
        load.stay(level, 10)
    load.stay(level, minutes - 40)


def scheduled_job(load, random):
    """The owner's scheduled actions provide for it."""
    level, start = random.choice([10, 25]), len(load.levels)
    load.scheduled += [ScheduledMinimum(start - 10, level), ScheduledMinimum(start + 70, 1)]
    load.stay(level, 60)
    load.stay(1, 15)


def growth(load, random):
    """For good, so it is a day's last story."""
    load.surge(random.choice([2.5, 4]), random.choice([600, 1500]))
