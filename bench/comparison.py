"""Plays scenarios under every contender, and under other assumptions."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from enum import StrEnum
from itertools import product
from statistics import fmean
from typing import NamedTuple

from bench.contenders import CONTENDERS, GUARDS, NONE, ON_DEMAND, STEPWISE, Contender
from throttle_guard.core.inputs import SectionT
from throttle_guard_sim.scenario import Scenario
from throttle_guard_sim.simulation import Simulation

BASELINES = (NONE, STEPWISE, ON_DEMAND)  # what `ratios` measures a guard against
SWEEPS = {"metric_lag_seconds": 300, "update_seconds": 300}  # AWS at its slowest
COST_TOLERANCE_FACTOR = 1.05


class Metrics(StrEnum):
    LATE = "late"
    PROMPT = "prompt"


# Late metrics are the simulator's default, so there a scenario keeps any lags of its own.
LAGS: dict[Metrics, dict[str, float]] = {
    Metrics.LATE: {},
    Metrics.PROMPT: {"metric_lag_seconds": 50, "query_lag_seconds": 10},
}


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
    """Each load on which a guard breaks a rule that should hold on any load."""
    found = []
    for name, row in scores.items():
        none, dearer_usd = row[NONE], max(row[NONE].cost_usd, row[ON_DEMAND].cost_usd)
        for guard in (guard for guard in GUARDS if guard in row):
            share, usd = row[guard]
            if share > none.throttled_share:
                found.append(f"{name}: `{guard.name}` throttles {share:.3%}, and `none` {none.throttled_share:.3%}")
            if not none.throttled_share and usd > COST_TOLERANCE_FACTOR * none.cost_usd:
                found.append(f"{name}: `{guard.name}` costs ${usd:.2f}, and `none` ${none.cost_usd:.2f} unthrottled")
            if usd > COST_TOLERANCE_FACTOR * dearer_usd:
                dearer = f"the dearer of `none` and `on-demand` ${dearer_usd:.2f}"
                found.append(f"{name}: `{guard.name}` costs ${usd:.2f}, and {dearer}")
    return found


def assuming(scenarios: Mapping[str, Scenario], aws: Mapping[str, float]) -> dict[str, Scenario]:
    return {name: _with(scenario, aws=_with(scenario.aws, **aws)) for name, scenario in scenarios.items()}


def _with(section: SectionT, **update: object) -> SectionT:
    return section.model_copy(update=update)
