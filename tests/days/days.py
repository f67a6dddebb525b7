"""Draws a day of an ordinary table by seed, under a built-in profile and the default budgets.

`python -m tests.days.days 17` prints one as a scenario file.
"""

import math
from dataclasses import dataclass
from random import Random

from tests.days import stories
from tests.seeds import print_scenario_file
from throttle_guard_sim.cloud.physics import USD_PER_UNIT_HOUR

QUIET_MINUTES = 240  # after the last story, for the way back
MOST_PEAK_UNITS = 16_000  # of a table with its indexes, so that no quota is in the way
HIGH_CEILING = 25_000
TARGET_UTILIZATION = 0.7
SCHEDULED_UTILIZATION = 0.8

# A value that is listed twice is drawn twice as often.
KINDS = ("capped", "capped", "fixed", "fixed", "scaled", "scaled", "scaled", "scaled")
PROFILES = ("reversible", "reversible", "anticipating", "anticipating", "anticipating", "full")
DIRECTIONS = ("write", "write", "write", "read")
INDEX_COUNTS = (0, 0, 0, 1, 3)
SHARES = (1, 1, 0.3)
STORIES = (
    stories.spike,
    stories.spike,
    stories.staircase,
    stories.drain,
    stories.job,
    stories.job,
    stories.climb,
    stories.noise,
    stories.sale,
)
LAGS = ({}, {"metric_lag_seconds": 50, "query_lag_seconds": 10})


@dataclass(frozen=True)
class Day:
    """A scenario, and the truth about it that the rules need. Units are the table's, a second."""

    scenario: dict
    profile: str
    kind: str
    stories: tuple[str, ...]
    load: stories.Load
    usual_units: float
    owners_units: float  # the most that the owner's limit admits
    unit_hour_usd: float  # of a provisioned unit of the table, with its indexes' shares
    retries: int

    @property
    def top_units(self):
        return self.usual_units * max(self.load.levels)

    @property
    def budget_days(self):
        """How many daily budgets it lasts for."""
        return math.ceil(len(self.load.levels) / 1440)


def draw_day(seed):
    random = Random(f"days {seed}")
    kind, profile, direction = random.choice(KINDS), random.choice(PROFILES), random.choice(DIRECTIONS)
    index_count = random.choice(INDEX_COUNTS)
    shares = [random.choice(SHARES) for _ in range(index_count if direction == "write" else 0)]
    names, load = _load(random, kind)
    usual = round(min(10 ** random.uniform(2, 3.4), MOST_PEAK_UNITS / max(load.levels) / (1 + sum(shares))))
    room, has_high_ceiling = random.choice([1.5, 2]), random.random() < 0.6 or bool(load.scheduled)
    retries, aws = random.choice([0, 0, 3]), random.choice(LAGS)

    def settings(share):
        units = usual * share
        if kind == "scaled":
            return {"warm": 30_000, "auto_scaling": _auto_scaling(units, load, has_high_ceiling)}
        return {"warm": 30_000, "maximum" if kind == "capped" else "capacity": math.ceil(room * units)}

    table = {
        "name": "orders",
        "mode": "on-demand" if kind == "capped" else "provisioned",
        direction: settings(1) | {"retries": retries, "traffic": _traffic(usual, load)},
        "indexes": [
            {"name": f"index-{number}", "write": settings(share) | {"share": share}}
            for number, share in enumerate(shares)
        ],
    }
    config = {"default_profile": profile, "peaks": [_peak(peak, direction, usual) for peak in load.peaks]}
    scenario = {"minutes": len(load.levels), "aws": aws, "config": config, "tables": [table]}
    ceiling = HIGH_CEILING if has_high_ceiling else 2 * usual / TARGET_UTILIZATION
    owners_units = ceiling if kind == "scaled" else room * usual
    unit_hour_usd = USD_PER_UNIT_HOUR[direction] * (1 + sum(shares))
    return Day(scenario, profile, kind, names, load, usual, owners_units, unit_hour_usd, retries)


def _load(random, kind):
    """One or two stories with the usual load between them, and perhaps growth. Returns their names too."""
    possible = (*STORIES, stories.scheduled_job) if kind == "scaled" else STORIES
    chosen, load = random.sample(possible, random.choice([1, 2, 2])), stories.Load()
    if grows := random.random() < 0.15:
        chosen.append(stories.growth)
    for story in chosen:
        story(load, random)
        pause_minutes = random.choice([40, 90, 150])
        load.stay(1, 0 if story is stories.growth else pause_minutes)
    load.stay(1, 0 if grows else QUIET_MINUTES)
    return tuple(story.__name__ for story in chosen), load


def _auto_scaling(usual, load, has_high_ceiling):
    least = math.ceil(usual / TARGET_UTILIZATION)
    actions = [{"minute": minute, "min": scheduled_units(usual, level)} for minute, level in load.scheduled]
    return {"min": least, "max": HIGH_CEILING if has_high_ceiling else 2 * least, "scheduled": actions}


def scheduled_units(usual, level):
    return math.ceil(usual * level / SCHEDULED_UTILIZATION)


def _traffic(usual, load):
    rates = [round(usual * level, 1) for level in load.levels]
    points = [[0, rates[0]]]
    for minute in range(1, len(rates)):
        if rates[minute] != rates[minute - 1]:
            points += [[minute, rates[minute - 1]], [minute, rates[minute]]]
    return points


def _peak(peak, direction, usual):
    days, minute = divmod(peak.start, 1440)
    start = {"date": f"2027-01-{4 + days:02}", "time": f"{minute // 60}:{minute % 60:02}", "timezone": "UTC"}
    return {"table": "orders", **start, "minutes": peak.minutes, f"{direction}s": math.ceil(usual * peak.level)}


if __name__ == "__main__":
    print_scenario_file(draw_day)
