"""Plays scenarios under every contender, and under other assumptions."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from enum import StrEnum
from itertools import product
from statistics import fmean
from typing import NamedTuple

from bench.contenders import NONE, ON_DEMAND, Contender
from throttle_guard.core.cost.pricing import HOURS_IN_A_MONTH
from throttle_guard.inputs import SectionT
from throttle_guard_cli.advise.model import LEAST_DAYS
from throttle_guard_sim.scenario import Scenario
from throttle_guard_sim.simulation import ADVISED, Simulation

BASELINES = (NONE, ON_DEMAND)  # what a guard is measured against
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
    cost_by_the_hour_usd: float
    verdicts: str = ""  # of `advise`
    predicted_usd: float | None = (
        None  # by `advise`, for the time that is scored; None unless every table has a verdict
    )

    def __str__(self) -> str:
        return f"{self.throttled_share:.3%}, ${self.cost_usd:,.0f}, ${self.cost_by_the_hour_usd:,.0f}"


Scores = dict[str, dict[Contender, Score]]  # by scenario


def can_be_advised(scenario: Scenario) -> bool:
    return scenario.history_minutes >= LEAST_DAYS * 24 * 60


def compare(scenarios: Mapping[str, Scenario], contenders: Sequence[Contender]) -> Scores:
    """With too short a history `advise` gives no verdict, so its contenders would only repeat the guard's figures."""
    if not any(map(can_be_advised, scenarios.values())):
        contenders = [each for each in contenders if each.controller not in ADVISED]
    with ProcessPoolExecutor() as pool:
        scores = pool.map(_score, product(scenarios.values(), contenders))
        return {name: {contender: next(scores) for contender in contenders} for name in scenarios}


def _score(run: tuple[Scenario, Contender]) -> Score:
    scenario, contender = run
    if contender.config:
        scenario = updated(scenario, config=contender.config)
    result = Simulation(scenario, contender.controller).run().result()
    monthly = [each["usd_per_month"] for each in result.get("advice", ())]
    months = (scenario.minutes - scenario.history_minutes) / 60 / HOURS_IN_A_MONTH
    return Score(
        result["throttled_units"] / max(1, result["requested_units"]),
        result["cost_usd"],
        result["cost_by_the_hour_usd"],
        verdicts=", ".join(dict.fromkeys(each["verdict"] for each in result.get("advice", ()))),
        predicted_usd=months * sum(monthly) if monthly and None not in monthly else None,
    )


def overall(scores: Scores) -> dict[Contender, Score]:
    """The mean share, and the total of each bill."""
    rows = list(scores.values())
    columns = {contender: [row[contender] for row in rows] for contender in rows[0]}
    return {
        contender: Score(
            fmean(score.throttled_share for score in column),
            sum(score.cost_usd for score in column),
            sum(score.cost_by_the_hour_usd for score in column),
        )
        for contender, column in columns.items()
    }


def misses(scores: Scores) -> list[str]:
    """Each load on which a guard breaks a rule that should hold on any load, under either bill."""
    found = []
    for name, row in scores.items():
        none = row[NONE]
        for guard, score in ((contender, score) for contender, score in row.items() if contender.config):
            whose = f"{name}: `{guard.name}`"
            if score.throttled_share > none.throttled_share:
                found.append(f"{whose} throttles {score.throttled_share:.3%}, and `none` {none.throttled_share:.3%}")
            for bill, words in (("cost_usd", "by the second"), ("cost_by_the_hour_usd", "by the hour")):
                usd, none_usd, on_demand_usd = (getattr(each, bill) for each in (score, none, row[ON_DEMAND]))
                if not none.throttled_share and usd > COST_TOLERANCE_FACTOR * none_usd:
                    found.append(f"{whose} costs ${usd:.2f} {words}, and `none` ${none_usd:.2f} unthrottled")
                elif usd > COST_TOLERANCE_FACTOR * max(none_usd, on_demand_usd):
                    dearer = f"the dearer of `none` and `on-demand` ${max(none_usd, on_demand_usd):.2f}"
                    found.append(f"{whose} costs ${usd:.2f} {words}, and {dearer}")
    return found


def assuming(scenarios: Mapping[str, Scenario], aws: Mapping[str, float]) -> dict[str, Scenario]:
    return {name: updated(scenario, aws=updated(scenario.aws, **aws)) for name, scenario in scenarios.items()}


def updated(section: SectionT, **update: object) -> SectionT:
    return section.model_copy(update=update)
