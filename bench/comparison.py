"""Plays scenarios under every contender, and under other assumptions."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from statistics import fmean
from typing import NamedTuple

from bench.contenders import CONTENDERS, GUARDS, NONE, ON_DEMAND, QUICK_START_CONFIG, STEPWISE, Contender
from throttle_guard.core.inputs import SectionT
from throttle_guard_sim.scenario import Scenario
from throttle_guard_sim.simulation import Simulation

BASELINES = (NONE, STEPWISE, ON_DEMAND)  # what `ratios` measures a guard against
SWEEPS = {"metric_lag_seconds": (60, 300), "update_seconds": (5, 300), "timer_offset_seconds": (30,)}


class Score(NamedTuple):
    throttled_share: float
    cost_usd: float

    def __str__(self) -> str:
        return f"{self.throttled_share:.2%}, ${self.cost_usd:,.0f}"


Scores = dict[str, dict[Contender, Score]]  # by scenario


def compare(scenarios: Mapping[str, Scenario], contenders: Sequence[Contender] = CONTENDERS) -> Scores:
    with ProcessPoolExecutor() as pool:
        scores = pool.map(_score, product(scenarios.values(), contenders))
        return {name: {contender: next(scores) for contender in contenders} for name in scenarios}


def _score(run: tuple[Scenario, Contender]) -> Score:
    scenario, contender = run
    if contender.config:
        scenario = _with(scenario, config=contender.config)
    result = Simulation(scenario, contender.controller).run().result()
    return Score(result["throttled_units"] / max(1, result["requested_units"]), result["cost_usd"])


def overall(scores: Scores) -> dict[Contender, Score]:
    """The mean share, and the total cost."""
    rows = list(scores.values())
    columns = {contender: [row[contender] for row in rows] for contender in rows[0]}
    return {
        contender: Score(fmean(score.throttled_share for score in column), sum(score.cost_usd for score in column))
        for contender, column in columns.items()
    }


def ratios(scores: Scores, guard: Contender) -> list[str]:
    """How many times fewer are throttled than under `none` and `stepwise`, and the cost against `on-demand`."""
    total = overall(scores)
    share, cost_usd = total[guard]
    fewer = (total[other].throttled_share for other in (NONE, STEPWISE))
    return [
        *(f"{theirs / share:.2f}" if share else "none throttled" for theirs in fewer),
        f"{cost_usd / total[ON_DEMAND].cost_usd:.3f}",
    ]


def misses(scores: Scores) -> list[str]:
    """Where the guard throttles more than `none`, or adds over 5% to the cost of a load that never throttles."""
    found = []
    for (name, row), guard in product(scores.items(), GUARDS):
        score, none = row[guard], row[NONE]
        throttles_more = score.throttled_share > none.throttled_share
        costs_more_for_nothing = not none.throttled_share and score.cost_usd > 1.05 * none.cost_usd
        if throttles_more or costs_more_for_nothing:
            found.append(f"{name}: {guard.name} {score}, none {none}")
    return found


def variations(scenarios: Mapping[str, Scenario]) -> dict[str, dict[str, Scenario]]:
    varied = {}
    for key, values in SWEEPS.items():
        for value in values:
            varied[f"`{key}` = {value}"] = {
                name: _with(scenario, aws=_with(scenario.aws, **{key: value})) for name, scenario in scenarios.items()
            }
    reversible = {name: _with(scenario, config=QUICK_START_CONFIG) for name, scenario in scenarios.items()}
    return varied | {"`reversible`, default budgets": reversible}


def _with(section: SectionT, **update: object) -> SectionT:
    return section.model_copy(update=update)
