import re
import tomllib
from pathlib import Path

import pytest

from bench import chart, comparison, loads
from bench.comparison import LAGS, Metrics, Score
from bench.contenders import CONTENDERS, GUARD, NONE, ON_DEMAND, QUICK_START, STEPWISE
from throttle_guard.core.config import Config
from throttle_guard_sim.scenario import Scenario
from throttle_guard_sim.simulation import Controller

README = Path(__file__).parents[2] / "README.md"
ONLY_OBSERVED = """
minutes = 20
config.default_profile = "observe"

[[tables]]
name = "orders"
mode = "on-demand"
write = { maximum = 500, traffic = [[0, 1000]] }
"""


def test_every_controller_is_compared():
    assert {contender.controller for contender in CONTENDERS} == set(Controller)


def test_quick_start_has_the_profile_and_the_budgets_of_the_readme():
    first_example = re.search(r"```toml\n(.*?)```", README.read_text(), re.DOTALL)[1]
    readme, measured = Config.model_validate(tomllib.loads(first_example)), QUICK_START.config
    assert measured.profile_for("bench", None) == readme.profile_for("orders-eu", None)
    assert measured.daily_budget_usd == readme.daily_budget_usd


def test_quick_start_replaces_the_configuration_of_the_scenario():
    scenario = Scenario.model_validate(tomllib.loads(ONLY_OBSERVED))
    scores = comparison.compare({"capped": scenario}, (GUARD, QUICK_START))["capped"]
    assert scores[GUARD].throttled_share == 0.5
    # The first minute is visible at 180 s, and the new maximum takes 30 more.
    assert scores[QUICK_START].throttled_share == pytest.approx(0.5 * 210 / 1200)


def test_ratios_are_of_the_mean_share_and_the_total_cost():
    scores = {
        "spiky": {NONE: Score(0.3, 1), GUARD: Score(0.03, 2), STEPWISE: Score(0.02, 9), ON_DEMAND: Score(0, 2)},
        "calm": {NONE: Score(0.1, 1), GUARD: Score(0.01, 1), STEPWISE: Score(0, 9), ON_DEMAND: Score(0, 4)},
    }
    assert comparison.ratios(scores, GUARD) == ["10.00", "0.50", "0.500"]


def test_the_chart_labels_every_contender_with_its_figures(tmp_path):
    scores = {contender: Score(place / 100, 111 * place) for place, contender in enumerate(CONTENDERS, start=1)}
    chart.draw(scores, tmp_path / "chart.svg")
    labels = set(re.findall(r">([^<]+)</text>", (tmp_path / "chart.svg").read_text()))
    for place, contender in enumerate(CONTENDERS, start=1):
        assert {f"({contender.name})", f"{place}.00%", f"${111 * place}"} <= labels


@pytest.mark.parametrize(
    ("none", "guard", "expected"),
    [
        (Score(0.1, 10), Score(0.1, 21), []),
        (Score(0.1, 30), Score(0, 31), []),
        (Score(0.1, 10), Score(0.2, 10), ["throttles 20.000%, and `none` 10.000%"]),
        (Score(0, 10), Score(0, 11), ["costs $11.00, and `none` $10.00 unthrottled"]),
        (Score(0.1, 10), Score(0, 22), ["costs $22.00, and the dearer of `none` and `on-demand` $20.00"]),
    ],
)
def test_each_rule_for_a_single_load_has_its_miss(none, guard, expected):
    scores = {"load": {NONE: none, GUARD: guard, ON_DEMAND: Score(0, 20)}}
    assert comparison.misses(scores) == [f"load: `guard` {miss}" for miss in expected]


def test_prompt_metrics_change_only_the_lags():
    scenario = Scenario.model_validate(tomllib.loads(f"aws.update_seconds = 7\n{ONLY_OBSERVED}"))
    aws = comparison.assuming({"capped": scenario}, LAGS[Metrics.PROMPT])["capped"].aws
    assert (aws.metric_lag_seconds, aws.query_lag_seconds, aws.update_seconds) == (50, 10, 7)


def test_a_recurring_job_runs_in_its_history_and_after_it():
    for scenario in loads.recurring(1).values():
        curve = scenario.tables[0].write.curve
        busy = [minute for minute in range(scenario.minutes) if curve.at(minute) > loads.BASE]
        assert busy[0] < scenario.history_minutes < busy[-1]
