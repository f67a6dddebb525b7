import re
import tomllib

import pytest

from bench import chart, comparison, loads, markdown, on_demand, tables
from bench.comparison import LAGS, Metrics, Score
from bench.contenders import ADVISED, CONTENDERS, GUARD, NONE, ON_DEMAND, OTHERS
from throttle_guard.core.config import ANTICIPATING, Config
from throttle_guard_sim.scenario import Scenario
from throttle_guard_sim.simulation import Controller

ONLY_OBSERVED = """
minutes = 20
config.default_profile = "observe"

[[tables]]
name = "orders"
mode = "on-demand"
write = { maximum = 500, traffic = [[0, 1000]] }
"""


def test_every_controller_can_be_compared():
    assert {contender.controller for contender in (*CONTENDERS, *OTHERS)} == set(Controller)


def test_it_leads_with_the_recommended_profile_at_default_budgets():
    assert CONTENDERS[0].config.profile_for("bench", None) == (ANTICIPATING, None)
    assert CONTENDERS[0].config.daily_budget_usd == Config().daily_budget_usd


def test_a_guard_replaces_the_configuration_of_the_scenario_and_advice_needs_a_history():
    scenario = Scenario.model_validate(tomllib.loads(ONLY_OBSERVED))
    scores = comparison.compare({"capped": scenario}, (NONE, GUARD, ADVISED))["capped"]
    assert (list(scores), scores[NONE].throttled_share) == ([NONE, GUARD], 0.5)
    # The first minute is visible at 180 s, and the new maximum takes 30 more.
    assert scores[GUARD].throttled_share == pytest.approx(0.5 * 210 / 1200)


def test_the_summary_has_the_mean_share_the_worst_and_each_bill_against_on_demand():
    scores = {
        "spiky": {GUARD: Score(0.03, 20, 30), ON_DEMAND: Score(0, 20, 20)},
        "calm": {GUARD: Score(0.01, 10, 15), ON_DEMAND: Score(0, 40, 40)},
    }
    assert "| The guard | 2.000% | 3.000% | $30 (0.50) | $45 (0.75) |" in tables.summary(scores)


def test_the_readmes_table_has_the_choices_under_both_bills_and_no_advice_without_a_history():
    long = {"week": dict.fromkeys(CONTENDERS, Score(0.001, 10, 15)) | {ON_DEMAND: Score(0, 20, 20)}}
    short = {"surge": dict.fromkeys((NONE, GUARD), Score(0.02, 6, 9)) | {ON_DEMAND: Score(0, 10, 10)}}
    rows = tables.headline(long, short).splitlines()[2:]
    assert len(rows) == len(tables.CHOICES)
    assert "| The guard | 0.100% | 0.50 / 0.75 | 2.00% | 0.60 / 0.90 |" in rows
    assert "| As advised, with the guard | 0.100% | 0.50 / 0.75 | no history |  |" in rows


def test_a_page_gets_the_blocks_that_were_run_and_keeps_the_others():
    page = "a\n<!-- long -->\nold\n<!-- end -->\nb\n<!-- short -->\nkept\n<!-- end -->\n"
    assert markdown.with_blocks(page, {"long": r"$1 \1", "other": "x"}) == page.replace("old", r"$1 \1")


def test_a_runaway_is_scored_by_the_dollars_that_a_maximum_of_the_past_peak_lets_through():
    bug = ONLY_OBSERVED.replace("[[0, 1000]]", "[[0, 100], [10, 100], [10, 3000]]")
    rows = on_demand.runaway(Scenario.model_validate(tomllib.loads(f"history_minutes = 10\n{bug}")))
    uncapped, capped, guarded, _ = (score.cost_usd / (600 * 0.625e-6) for _, _, score in rows)
    assert (uncapped, capped) == pytest.approx((3000, 150), rel=0.01)
    assert capped < guarded < uncapped


def test_the_chart_labels_every_contender_with_its_figures(tmp_path):
    scores = {contender: Score(place / 100, 0, 111 * place) for place, contender in enumerate(CONTENDERS, start=1)}
    chart.draw(scores, tmp_path / "chart.svg")
    labels = set(re.findall(r">([^<]+)</text>", (tmp_path / "chart.svg").read_text()))
    for place, contender in enumerate(CONTENDERS, start=1):
        assert {contender.description, f"{place}.00%", f"${111 * place}"} <= labels


@pytest.mark.parametrize(
    ("none", "guard", "expected"),
    [
        (Score(0.1, 10, 10), Score(0.1, 21, 21), []),
        (Score(0.1, 30, 30), Score(0, 31, 31), []),
        (Score(0.1, 10, 10), Score(0.2, 10, 10), ["throttles 20.000%, and `none` 10.000%"]),
        (Score(0, 10, 20), Score(0, 11, 20), ["costs $11.00 by the second, and `none` $10.00 unthrottled"]),
        (
            Score(0.1, 10, 10),
            Score(0, 20, 22),
            ["costs $22.00 by the hour, and the dearer of `none` and `on-demand` $20.00"],
        ),
    ],
)
def test_each_rule_for_a_single_load_has_its_miss(none, guard, expected):
    scores = {"load": {NONE: none, GUARD: guard, ON_DEMAND: Score(0, 20, 20)}}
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
