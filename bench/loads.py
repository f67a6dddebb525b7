"""The project's own loads: families of shapes, each drawn from a seed, on a table with ordinary auto scaling."""

import math
from collections.abc import Callable
from itertools import accumulate
from random import Random

from throttle_guard_sim.scenario import Scenario

MINUTES = 720
DAY_MINUTES = 1440
BASE = 1000  # writes a second

Shape = Callable[[int], float]  # times the base load, by the minute


def _bumps(spans: list[tuple[int, int, float]]) -> Shape:
    return lambda minute: max([1, *(height for start, length, height in spans if start <= minute < start + length)])


def daily_cycle(random: Random) -> Shape:
    phase = random.uniform(0, math.tau)
    return lambda minute: 1 + 0.6 * math.sin(phase + math.tau * minute / 1440)


def jittery(random: Random) -> Shape:
    factors = [random.lognormvariate(0, 0.35) for _ in range(MINUTES)]
    return factors.__getitem__


def short_spikes(random: Random) -> Shape:
    return _bumps([(start, 1, random.uniform(2, 4.5)) for start in range(15, MINUTES, random.randint(17, 40))])


def flash_crowds(random: Random) -> Shape:
    crowds = [(random.randint(start, start + 120), random.randint(3, 12), random.uniform(6, 15)) for start in (60, 420)]

    def shape(minute: int) -> float:
        rises = ((minute - start, climb, height) for start, climb, height in crowds if minute >= start)
        return 1 + sum(height * min(since / climb, math.exp((climb - since) / 25)) for since, climb, height in rises)

    return shape


def recurring_job(random: Random) -> Shape:
    every, length, height = random.choice([20, 45, 60, 90]), random.randint(4, 10), random.uniform(8, 20)
    job = _bumps([(start, length, height * random.uniform(0.8, 1.2)) for start in range(30, MINUTES, every)])
    return lambda minute: 0.3 * job(minute)


def irregular_batches(random: Random) -> Shape:
    starts = random.sample(range(30, MINUTES - 30, 15), 4)
    return _bumps([(start, random.randint(8, 50), random.uniform(4, 12)) for start in starts])


def noisy_web(random: Random) -> Shape:
    """A daily cycle, with noise that lingers for a few minutes."""
    cycle, spread, memory = daily_cycle(random), random.uniform(0.08, 0.2), random.uniform(0.5, 0.9)
    noise = list(accumulate((random.gauss(0, spread) for _ in range(MINUTES)), lambda old, new: memory * old + new))
    return lambda minute: cycle(minute) * math.exp(noise[minute] * math.sqrt(1 - memory**2) * 1.5)


def second_waves(random: Random) -> Shape:
    start, length, gap = random.randint(60, 300), random.randint(10, 40), random.randint(30, 150)
    height = random.uniform(4, 10)
    second = start + length + gap, random.randint(10, 40), height * random.uniform(1, 2.2)
    return _bumps([(start, length, height), second])


def doubling(random: Random) -> Shape:
    start, every, height = random.randint(60, 400), random.uniform(2, 6), random.uniform(8, 24)
    end = start + every * math.log2(height) + random.randint(15, 60)
    return lambda minute: max(
        1, height ** min(1, (minute - start) / every / math.log2(height), 1 - (minute - end) / 30)
    )


def irregular_bursts(random: Random) -> Shape:
    starts = accumulate(random.randint(60, 180) for _ in range(MINUTES // 60))
    return _bumps([(start, random.randint(2, 8), random.uniform(4, 12)) for start in starts])


def _scheduled(random: Random, starts: range, jitter: int, length: int) -> Shape:
    """A job whose runs vary in their start, their length and their height."""
    height = random.uniform(6, 12)
    factors: dict[int, float] = {}
    for due in starts:
        start, minutes = due + random.randint(-jitter, jitter), round(length * random.uniform(0.8, 1.2))
        factors |= dict.fromkeys(range(start, start + minutes), height * random.uniform(0.85, 1.15))
    return lambda minute: 0.3 * factors.get(minute, 1)


def nightly_job(random: Random) -> Shape:
    starts = range(random.randint(60, 240), 15 * DAY_MINUTES, DAY_MINUTES)
    return _scheduled(random, starts, jitter=5, length=random.randint(20, 45))


def hourly_job(random: Random) -> Shape:
    return _scheduled(
        random, range(random.randint(20, 45), 15 * DAY_MINUTES, 60), jitter=1, length=random.randint(5, 10)
    )


def growth(random: Random) -> Shape:
    """A daily cycle that triples in the two days after the first."""
    cycle = daily_cycle(random)
    return lambda minute: cycle(minute) * 3 ** max(0, (minute - DAY_MINUTES) / (2 * DAY_MINUTES))


def late_flash_crowds(random: Random) -> Shape:
    crowds = flash_crowds(random)
    return lambda minute: crowds(minute - DAY_MINUTES)


def runaway_bug(random: Random) -> Shape:
    """Thirty times the load, from the end of the first day on."""
    return lambda minute: 30 if minute >= DAY_MINUTES else 1


# For each, the minutes that pass before a controller starts, and the minutes that are then scored.
RECURRING = {nightly_job: (5 * DAY_MINUTES, 2 * DAY_MINUTES), hourly_job: (3 * DAY_MINUTES, DAY_MINUTES)}
SURPRISES = {growth: (DAY_MINUTES, 2 * DAY_MINUTES), late_flash_crowds: (DAY_MINUTES, MINUTES)}
FAMILIES = (
    *(daily_cycle, noisy_web, jittery, short_spikes),
    *(flash_crowds, second_waves, doubling, recurring_job, irregular_bursts, irregular_batches),
)


def generate(seed: int) -> dict[str, Scenario]:
    return {_name(family, seed): _scenario(family, seed, 0, MINUTES) for family in FAMILIES}


def recurring(seed: int) -> dict[str, Scenario]:
    """Jobs that CloudWatch has recorded for a while when the controller starts."""
    return {_name(family, seed): _scenario(family, seed, *minutes) for family, minutes in RECURRING.items()}


def surprises(seed: int) -> dict[str, Scenario]:
    """Loads that go far beyond their first day."""
    return {_name(family, seed): _scenario(family, seed, *minutes) for family, minutes in SURPRISES.items()}


def runaway(seed: int) -> Scenario:
    return _scenario(runaway_bug, seed, DAY_MINUTES, DAY_MINUTES)


def _name(family: Callable[[Random], Shape], seed: int) -> str:
    return f"{family.__name__.replace('_', '-')}-{seed}"


def _scenario(family: Callable[[Random], Shape], seed: int, history_minutes: int, scored_minutes: int) -> Scenario:
    random, minutes = Random(f"{family.__name__} {seed}"), history_minutes + scored_minutes
    shape = family(random)
    rates = [BASE * shape(minute) * random.gauss(1, 0.05) for minute in range(minutes)]
    write = {
        "capacity": math.ceil(BASE * shape(0) / 0.7),
        "auto_scaling": {"min": BASE // 4, "max": 40_000},
        "warm": 40_000,
        "traffic": [[minute + end, rate] for minute, rate in enumerate(rates) for end in (0, 1)],
    }
    table = {"name": "bench", "mode": "provisioned", "write": write}
    length = {"minutes": minutes, "history_minutes": history_minutes}
    return Scenario.model_validate({**length, "tables": [table]})
