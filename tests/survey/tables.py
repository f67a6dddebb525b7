"""Draws an ordinary table and its load by seed. `python -m tests.survey.tables 17` prints one as a scenario file."""

import math
from dataclasses import dataclass
from random import Random

from tests.seeds import print_scenario_file
from throttle_guard_sim.cloud.physics import ON_DEMAND_WARM_UNITS, USD_PER_REQUEST_UNIT, USD_PER_UNIT_HOUR

FIRST_WAVE_MINUTE = 20
QUIET_MINUTES = 200  # after the last wave, for the way back
BUDGET_HOURS = 5  # the daily budget, in hourly budgets
TARGET_UTILIZATION = 0.7
TABLE_QUOTA = 40_000
MOST_PEAK_UNITS = 24_000  # of a table with its indexes, so that no quota is in the way

# A value that is listed twice is drawn twice as often.
KINDS = ("capped", "capped", "uncapped", "fixed", "scaled", "scaled", "scaled")
ON_DEMAND_KINDS = ("capped", "uncapped")
PROFILES = ("observe", "reversible", "reversible", "reversible", "full", "full")
DIRECTIONS = (("write",), ("write",), ("read",), ("write", "read"))
INDEX_COUNTS = (0, 0, 0, 1, 1, 2, 5)
SHARES = (1, 1, 1, 0.05, 0.3, 0.6, 1.5, 2)
BATCH_SIZES = (1, 1, 1, 1, 1, 1, 3, 10, 25, 25)
LAGS = ({}, {"metric_lag_seconds": 50, "query_lag_seconds": 10})
# Burst credit serves these. An on-demand maximum of the same capacity would not.
READ_SPIKES = {
    "capacity": 1500,
    "warm": 12_000,
    "traffic": [[0, 50], [28, 50], [28, 6000], [29, 6000], [29, 50]],
    "repeat_minutes": 30,
}


@dataclass(frozen=True)
class Waves:
    """When the load is above its usual level."""

    starts: tuple[int, ...]
    rise_minutes: int
    minutes: int  # of each, with its rise

    @property
    def end(self):
        return self.starts[-1] + self.minutes

    def traffic(self, usual, peak):
        points = [[0, usual]]
        for start in self.starts:
            end = start + self.minutes
            points += [[start, usual], [start + self.rise_minutes, peak], [end, peak], [end, usual]]
        return points


@dataclass(frozen=True)
class Side:
    """The reads or the writes of the table or of an index."""

    index: str | None
    direction: str
    peak: float  # its true demand, in units a second
    keys: dict  # as in a scenario file

    @property
    def on_demand_usd_per_hour(self):
        return self.peak * 3600 * USD_PER_REQUEST_UNIT[self.direction]

    @property
    def provisioned_usd_per_hour(self):
        """With no room to spare."""
        return self.peak * USD_PER_UNIT_HOUR[self.direction]


@dataclass(frozen=True)
class Table:
    """A scenario, and the truth about it that the rules need."""

    scenario: dict
    profile: str
    is_on_demand: bool
    has_hot_key: bool
    hourly_budget_usd: float
    serving_usd_per_hour: float
    waves: Waves
    sides: tuple[Side, ...]

    @property
    def peak(self):
        """The units a second that the application asks for, which leaves the indexes out."""
        return sum(side.peak for side in self.sides if side.index is None)


def draw_table(seed):
    random = Random(seed)
    kind, profile, waves = random.choice(KINDS), random.choice(PROFILES), _waves(random)
    is_on_demand, has_hot_key = kind in ON_DEMAND_KINDS, random.random() < 0.1
    shares = {f"index-{number}": random.choice(SHARES) for number in range(random.choice(INDEX_COUNTS))}
    sides = []
    for direction in random.choice(DIRECTIONS):
        sides += _sides(random, kind, direction, waves, shares, has_hot_key)

    spec = {"name": "orders", "mode": "on-demand" if is_on_demand else "provisioned"} | _keys_of(None, sides)
    if not is_on_demand and "read" not in spec and random.random() < 0.25:
        spec["read"] = READ_SPIKES
    spec["indexes"] = [{"name": index} | _keys_of(index, sides) for index in shares]

    serving_usd = sum(
        side.on_demand_usd_per_hour if is_on_demand else side.provisioned_usd_per_hour / TARGET_UTILIZATION
        for side in sides
    )
    budgets_usd = [10, 10, 100, 0.6 * serving_usd, 1.7 * serving_usd, 1.7 * serving_usd]
    hourly_usd = round(max(0.1, random.choice(budgets_usd)), 2)
    scenario = {
        "minutes": waves.end + QUIET_MINUTES,
        "aws": _assumptions(random),
        "config": _config(profile, hourly_usd),
        "tables": [spec],
    }
    return Table(scenario, profile, is_on_demand, has_hot_key, hourly_usd, serving_usd, waves, tuple(sides))


def _waves(random):
    rise, plateau = random.choice([0, 0, 1, 3, 10]), random.choice([2, 8, 20, 45, 45, 90])
    period = rise + plateau + random.choice([25, 50, 75])
    count = random.choice([1, 1, 1, 2, 2 if plateau > 20 else 4])
    return Waves(tuple(FIRST_WAVE_MINUTE + number * period for number in range(count)), rise, rise + plateau)


def _sides(random, kind, direction, waves, shares, has_hot_key):
    """The table's side in one direction and, for writes, those of its indexes."""
    usual = 10 ** random.uniform(0.5, 3.4 if kind == "uncapped" else 3.2)
    most = MOST_PEAK_UNITS / (1 + sum(max(1, share) for share in shares.values()))
    peak = min(usual * random.choice([2, 3, 6, 12, 25]), most)
    usual = min(usual, peak / 2)
    size = random.choice([1, 1, 2, 8, 128] if direction == "read" and usual > 20 else [1, 1, 1, 2, 8])
    load = {
        "traffic": waves.traffic(round(usual / size, 3), round(peak / size, 3)),
        "units_per_request": size,
        "retries": random.choice([0, 0, 2, 3, 9]),
        "hot_key_share": 0.9 if has_hot_key else 0,
    }
    warm = random.choice([ON_DEMAND_WARM_UNITS[direction], ON_DEMAND_WARM_UNITS[direction], 30_000])
    keys = _settings(random, kind, usual, warm, waves) | load
    if direction == "read":
        return [Side(None, direction, peak, keys)]
    sides = [Side(None, direction, peak, keys | {"batch_size": random.choice(BATCH_SIZES)})]
    for index, share in shares.items():
        keys = _settings(random, kind, usual * share, warm, waves) | {"share": share}
        sides.append(Side(index, direction, peak * share, keys))
    return sides


def _settings(random, kind, usual, warm, waves):
    """What an owner would set for a side that usually takes `usual` units a second."""
    warm = max(warm, math.ceil(1.5 * usual))
    if kind == "capped":
        return {"warm": warm, "maximum": math.ceil(usual * random.choice([1.5, 2, 4]))}
    if kind == "fixed":
        capacity = math.ceil(usual * random.choice([1.3, 1.5, 2]))
        return {"warm": max(warm, capacity), "capacity": capacity}
    if kind == "scaled":
        return {"warm": warm, "auto_scaling": _auto_scaling(random, usual, waves)}
    return {"warm": warm}


def _auto_scaling(random, usual, waves):
    least = math.ceil(usual / TARGET_UTILIZATION)
    most = min(random.choice([2 * least, 10 * least, TABLE_QUOTA]), TABLE_QUOTA)
    target = {"min": least, "max": most, "scale_in": random.random() >= 0.15}
    if random.random() < 0.2:
        # A higher minimum for the busy hours, which need not be when the waves come.
        start = random.randrange(5, waves.end)
        end = start + random.choice([15, 40, 90])
        target["scheduled"] = [{"minute": start, "min": math.ceil(1.5 * least)}, {"minute": end, "min": least}]
    return target


def _keys_of(index, sides):
    return {side.direction: side.keys for side in sides if side.index == index}


def _assumptions(random):
    return random.choice(LAGS) | {
        "partial_minutes": random.choice([False, True]),
        "timer_offset_seconds": random.choice([0, 0, 7, 25, 50]),
        "update_seconds": random.choice([5, 30, 30, 120]),
    }


def _config(profile, hourly_usd):
    budgets = {"max_extra_usd_per_hour": hourly_usd, "max_extra_usd_per_day": round(BUDGET_HOURS * hourly_usd, 2)}
    return {"default_profile": "drawn", "daily_budget_usd": 2000, "profiles": {"drawn": {"extends": profile} | budgets}}


if __name__ == "__main__":
    print_scenario_file(draw_table)
