"""`throttle-guard advise`, on three simulated days of tables of many kinds."""

import json
import re
from pathlib import Path

import pytest

from tests import scenarios
from tests.faults.printed_commands import replay
from tests.scenarios import capped, lane, on_demand, provisioned, refusing, surge
from throttle_guard_cli.advise import limits
from throttle_guard_cli.advise.model import Candidate, Protection, Settings
from throttle_guard_cli.advise.verdict import choose
from throttle_guard_cli.connection import World
from throttle_guard_sim.simulation import Controller

pytestmark = pytest.mark.xdist_group("advise")

DAY = 1440
DAYS = 3 * DAY
ON_DEMAND_USD, PROVISIONED_USD = 0.625e-6 * 3600 * 730, 0.00065 * 730  # a month, for a write unit a second
DENIED = "AccessDeniedException", "not authorized"
BURSTS = {"traffic": surge(20, 1900, 30, 33), "repeat_minutes": 47}
JOB = {"warm": 9000, "traffic": surge(900, 4000, 130, 160), "repeat_minutes": DAY}
STEADY = on_demand("steady", None, maximum=3000, traffic=[[0, 900]])
LAGGING = provisioned("lagging", None, auto_scaling={"min": 50, "max": 5000}, warm=5000, **BURSTS)
NIGHTLY = provisioned("nightly", None, capacity=1300, auto_scaling={"min": 200, "max": 9000}, **JOB)
INDEXED = {"indexes": [{"name": "by_user", "write": {"share": 0.5}}]}
SCALED_INDEX = {"indexes": [{"name": "by_user", "write": {"auto_scaling": {"min": 50, "max": 6000}, "warm": 5000}}]}
TABLES = (
    STEADY | INDEXED,
    on_demand("bursty", None, **BURSTS),
    LAGGING,
    NIGHTLY,
    provisioned("tuned", None, capacity=1050, auto_scaling={"min": 900, "max": 9000, "target": 86}, traffic=[[0, 900]]),
    on_demand("capped", None, maximum=500, traffic=surge(100, 2000, 120, 150), repeat_minutes=DAY),
    on_demand("cold", None, traffic=surge(800, 12_000, 3000, 3020)),
    on_demand("cheap", None, traffic=[[0, 2]]),
    provisioned("idle", None, capacity=800),
)


def played(*tables, minutes=DAYS, **more):
    return scenarios.simulation(*tables, minutes=minutes, controller=Controller.NONE, **more).run()


@pytest.fixture(scope="module")
def fleet():
    return played(*TABLES)


@pytest.fixture
def advise(cli):
    def run(simulation, options=""):
        return {
            each["table"]: each for each in json.loads(cli(simulation, f"advise --json {options}").stdout)["tables"]
        }

    return run


def words(result):
    return " ".join(result.stdout.split())


def values(advice):
    return {(each["index"], each["setting"]): each["to"] for each in advice["changes"]}


def test_each_table_has_a_line_the_largest_saving_first_with_a_total_and_cloudwatchs_charge(cli, fleet):
    calls, billed = [], fleet.region.metrics.billed_metrics
    fleet.region.wire.interceptors.append(lambda answer, call: calls.append(call) or answer(call))
    result = cli(fleet, "advise --json")
    fleet.region.wire.interceptors.pop()
    found = json.loads(result.stdout)

    assert [(each["table"], each["verdict"]) for each in found["tables"]] == [
        ("steady", "provisioned"),
        ("nightly", "retune"),
        ("lagging", "on-demand"),
        ("cold", "leave"),
        ("tuned", "leave"),
        ("idle", "idle"),
        ("bursty", "leave"),
        ("capped", "leave"),
        ("cheap", "leave"),
    ]
    totals = found["totals"]
    assert totals["saving_usd_per_month"] == pytest.approx(
        sum(each["saving_usd_per_month"] for each in found["tables"]), abs=0.1
    )
    assert totals["metrics_read"] == fleet.region.metrics.billed_metrics - billed
    assert result.exit_code == 0
    assert all(re.match("Get|Describe|List", call.operation) for call in calls)
    by_the_minute = str([call.request for call in calls if "'Period': 60," in str(call.request)])
    assert ("steady" in by_the_minute, "cheap" in by_the_minute, "idle" in by_the_minute) == (True, False, False)


def test_the_terminal_has_the_verdicts_in_words_and_says_what_they_rest_on(cli, fleet):
    printed = words(cli(fleet, "advise"))

    assert "steady 3 $2,217 $2,217 $713 0% 0% go provisioned" in printed
    for sentence in (
        "change auto scaling, with the guard",
        "leave it; at its maximum",
        "leave it; pre-warm it",
        "Idle tables cost $380 a month",
        "less than a week",
        "CloudWatch cost about $0.00",
    ):
        assert sentence in printed
    assert printed.endswith("throttle-guard advise steady")


def test_a_steady_table_is_priced_with_its_index_and_keeps_its_maximum(advise, fleet):
    advice = advise(fleet, "steady")["steady"]

    assert advice["today_usd_per_month"] == pytest.approx(1.5 * 900 * ON_DEMAND_USD, rel=0.001)
    assert advice["advised_usd_per_month"] == pytest.approx(1.5 * 900 / 0.9 * PROVISIONED_USD, rel=0.01)
    assert (advice["days"], advice["needs"]) == (3, None)
    expected = {(None, "write.max"): 3000, ("by_user", "write.max"): 40_000, ("by_user", "write.target"): 90}
    assert values(advice).items() >= expected.items()
    assert {each["with"] for each in advice["candidates"]} == {"none", "guard"}
    assert "hook" in {each["with"] for each in advise(fleet, "steady --hook")["steady"]["candidates"]}


@pytest.mark.parametrize("table", [STEADY | INDEXED, LAGGING | SCALED_INDEX, NIGHTLY], ids=lambda table: table["name"])
def test_the_printed_commands_make_the_change_and_then_it_is_left(advise, table):
    simulation = played(table)
    [advice] = advise(simulation).values()

    replay(simulation, advice["commands"])

    live = simulation.owner.live(simulation.account.table(table["name"]))
    for (_, index, direction), target in simulation.region.scaling.targets.items():
        live[index, f"{direction}.target"] = round(100 * target.utilisation)
    assert {key: to for key, to in values(advice).items() if "capacity" not in key[1]}.items() <= live.items()
    assert advise(simulation)[table["name"]]["changes"] == []


def test_one_table_shows_its_candidates_and_its_change_as_code_and_a_page_charts_them(cli, fleet):
    result = cli(fleet, "advise lagging --report page.html")
    page = Path("page.html").read_text()

    assert re.search(r"on demand +no guard +\$230 +0% +advised", result.stdout)
    for code in ("BillingMode.PAY_PER_REQUEST", "MaxWriteRequestUnits: 5000", "max_write_request_units = 5000"):
        assert code in result.stdout
        assert code in page
    assert "\naws dynamodb update-table --region us-east-1 --table-name lagging --billing-mode" in result.stdout
    assert {"today", "advised", "no guard", "throttled"} <= set(re.findall(r">([^<]+)</text>", page))


def test_a_saving_that_counts_on_the_guard_names_its_profile_and_budgets(advise, fleet):
    budgets = {"max_extra_usd_per_hour": 10, "max_extra_usd_per_day": 50}
    assert advise(fleet, "nightly")["nightly"]["needs"] == {"profile": "anticipating", "hook": False, **budgets}

    Path("throttle-guard.toml").write_text(
        'default_profile = "tight"\nprofiles.tight = { extends = "anticipating", max_extra_usd_per_hour = 1 }'
    )
    needs = advise(fleet, "nightly")["nightly"]["needs"]
    assert needs["profile"] == "tight"
    assert 1.2 * 4000 * 0.00065 < needs["max_extra_usd_per_hour"] < 10


def test_a_saving_that_counts_on_the_hook_says_so(advise):
    """One surge in three days, which burst credit all but carries for the 40 seconds that the hook takes."""
    simulation = played(on_demand(profile=None, traffic=surge(1000, 2600, 2000, 2030)))
    alone, hooked = (advise(simulation, options)["orders"] for options in ("", "--hook"))

    assert (alone["needs"], hooked["needs"]["hook"]) == (None, True)
    assert hooked["advised_usd_per_month"] < 0.9 * alone["advised_usd_per_month"]


def test_settings_that_hold_only_with_five_minutes_of_credit_are_not_left(advise):
    spikes = provisioned(profile=None, capacity=1000, warm=5000, traffic=surge(900, 2500, 30, 32), repeat_minutes=120)
    advice = advise(played(spikes))["orders"]

    assert advice["recorded_throttled_share"] == 0 < advice["today_throttled_share"]
    assert advice["saving_usd_per_month"] < 0
    assert advice["advised_throttled_share"] <= 0.0001


def test_a_maximum_that_the_load_passes_is_kept_and_a_higher_one_is_named(advise, fleet):
    advice = advise(fleet, "capped")["capped"]

    assert (advice["changes"], advice["needs"]) == ([], None)
    assert advice["higher_maximums"] == [{"index": None, "setting": "write.maximum", "from": 500, "to": 4000}]


def test_reserved_capacity_is_never_left(advise, fleet):
    Path("mine.toml").write_text("prices.reserved = true")

    assert advise(fleet, "lagging --config mine.toml")["lagging"]["verdict"] in ("retune", "protect")


def test_an_on_demand_table_has_its_largest_jump_and_the_price_of_warm_throughput_for_twice_that(advise, fleet):
    [headroom], warm = advise(fleet, "cold")["cold"]["headroom"], lane(fleet, table="cold").warm

    assert headroom.items() >= {"limit": "warm", "limit_units": warm, "warm_units": 24_000}.items()
    assert (headroom["jump_from_units"], headroom["jump_to_units"]) == (800, 12_000)
    assert headroom["warm_usd"] == pytest.approx((24_000 - warm) * 0.00065)
    assert '{"WriteUnitsPerSecond":24000}' in headroom["commands"][0]
    assert advise(fleet, "bursty")["bursty"]["headroom"][0]["warm_units"] is None


def test_a_slow_climb_is_no_jump():
    assert limits.largest_jump([*range(0, 9000, 10), 100, 900]) == (100, 900)


def test_too_few_days_get_prices_and_no_verdict(cli, advise, fleet):
    advice = advise(fleet, "steady --days 2")["steady"]

    assert (advice["verdict"], advice["advised_usd_per_month"], advice["changes"]) == ("too-few-days", None, [])
    assert "It costs $2,217 a month, by 2 days of metrics. A verdict takes 3." in words(
        cli(fleet, "advise steady --days 2")
    )


def test_throttling_that_the_minutes_do_not_explain_brings_no_cut_in_capacity(advise):
    hot = provisioned("hot", None, capacity=3000, hot_key_share=1, traffic=surge(600, 1800, 100, 130))
    bursts = provisioned("bursts", None, capacity=1000, within_seconds=10, traffic=[[0, 400]])
    found = advise(played(hot, bursts, aws={"burst_credit_seconds": 0}))

    assert "hot key" in found["hot"]["notes"][0]
    assert found["hot"]["advised_throttled_share"] == pytest.approx(found["hot"]["recorded_throttled_share"], abs=1e-4)
    assert found["bursts"]["verdict"] == "leave"
    assert "bursts within a minute" in found["bursts"]["notes"][0]


def test_a_scheduled_action_and_a_known_peak_are_counted_in_todays_settings(advise):
    job = {"capacity": 200, "warm": 9000, "traffic": surge(100, 4000, 65, 80)}
    scaling = {"min": 200, "max": 9000, "scheduled": [{"minute": 60, "min": 6000}, {"minute": 9999, "min": 200}]}
    scheduled = advise(played(provisioned(profile=None, auto_scaling=scaling, **job), minutes=122))["orders"]
    assert scheduled["today_usd_per_month"] == pytest.approx((200 + 6000) / 2 * PROVISIONED_USD, rel=0.02)
    assert "scheduled actions" in scheduled["notes"][0]

    peak = {"table": "orders", "time": "01:05", "timezone": "UTC", "minutes": 15, "writes": 4000}
    guarded = scenarios.simulation(provisioned(**job), config={"peaks": [peak]}).run()
    assert advise(guarded)["orders"]["today_throttled_share"] == 0


def test_a_guards_raise_is_not_taken_for_the_owners_setting(advise):
    simulation = scenarios.simulation(capped(end=999)).run(20)

    assert lane(simulation).maximum > 500
    assert advise(simulation)["orders"]["headroom"][0]["limit_units"] == 500


def test_a_table_that_is_unreadable_or_deleted_gets_a_line_and_stops_no_other(cli):
    simulation = played(*(STEADY | {"name": name} for name in ("fine", "secret", "untagged")), minutes=20)
    refusing(simulation, "DescribeTable", *DENIED, when=lambda request: request["TableName"] == "secret")
    refusing(simulation, "ListTagsOfResource", *DENIED, when=lambda request: "untagged" in request["ResourceArn"])
    simulation.region.wire.interceptors.append(
        lambda answer, call: (
            {"TableNames": [*answer(call)["TableNames"], "gone"]} if call.operation == "ListTables" else answer(call)
        )
    )
    result = cli(simulation, "advise --json")

    verdicts = {each["table"]: each["verdict"] for each in json.loads(result.stdout)["tables"]}
    assert verdicts == {"fine": "too-few-days", "gone": "deleted", "secret": "unreadable", "untagged": "unreadable"}
    assert result.exit_code == 1
    assert "secret: DescribeTable" in cli(simulation, "advise").stdout


@pytest.mark.parametrize(
    ("options", "exit_code", "line"),
    [
        ("stedy", 4, "There is no table stedy"),
        ("'x*'", 4, "No table matches x*"),
        ("--days 15", 2, "--days"),
        ("'a b'", 2, "not a table's name"),
        ("--report page.txt", 2, "must end in .html"),
    ],
)
def test_bad_input_is_named(cli, fleet, options, exit_code, line):
    result = cli(fleet, f"advise {options}")
    assert (result.exit_code, line in result.stderr) == (exit_code, True)


def test_a_glob_picks_tables_and_an_empty_region_is_no_error(cli, advise, fleet):
    assert set(advise(fleet, "'c*'")) == {"capped", "cheap", "cold"}
    assert words(cli(played(minutes=1), "advise")).startswith("0 tables")


def test_advice_that_would_pass_the_accounts_quota_says_so(cli):
    printed = words(cli(played(STEADY, aws={"account_quota": 900}), "advise"))

    assert "up to 1,000 provisioned write units, and its quota is 900" in printed


def test_advice_for_one_table_counts_the_others_against_the_quota(cli):
    other = provisioned("other", None, capacity=700)

    printed = words(cli(played(STEADY, other, aws={"account_quota": 1500}), "advise steady"))

    assert "up to 1,700 provisioned write units, and its quota is 1,500" in printed


GLOBAL = on_demand("world", None, traffic=[[0, 100]]) | {
    "replicas": ["eu-west-1"],
    "read": {"maximum": 4000, "traffic": [[0, 3000]]},
    "regions": {"eu-west-1": {"read": {"maximum": 9000, "traffic": [[0, 2000]]}}},
}


def test_a_global_table_is_priced_once_for_all_its_regions_and_each_replica_is_held_against_a_failover(cli):
    simulation = played(GLOBAL)
    world = World(lambda _, region, __: simulation.cloud.region(region).wire.session(), simulation)
    found = json.loads(cli(world, "advise --json --region us-east-1,eu-west-1").stdout)
    [advice] = found["places"][0]["tables"]

    assert found["totals"]["today_usd_per_month"] == pytest.approx((2 * 100 + 5000 / 5) * ON_DEMAND_USD, rel=0.001)
    failover = [(each["region"], each["needed_units"], each["can_carry"]) for each in advice["failover"]]
    assert failover == [("us-east-1", 5000, False), ("eu-west-1", 5000, True)]
    assert (advice["verdict"], advice["commands"]) == ("provisioned", [])
    assert "no: set 6,000" in cli(world, "advise --region us-east-1,eu-west-1").stdout


def test_a_global_table_with_a_region_that_cannot_be_read_gets_no_verdict(advise):
    simulation = played(GLOBAL, minutes=20)
    simulation.cloud.set_isolated("eu-west-1", True)
    advice = advise(simulation)["world"]

    assert (advice["verdict"], advice["failover"]) == ("unreadable", [])
    assert "eu-west-1" in advice["notes"][0]


def candidate(usd, protection=Protection.NONE, holds=True):
    return Candidate(Settings(), protection, usd, 0, holds)


@pytest.mark.parametrize(
    ("today", "others", "chosen_usd"),
    [
        pytest.param(candidate(100), [candidate(92)], 100, id="a small saving is no reason"),
        pytest.param(candidate(100), [candidate(50, holds=False)], 100, id="nor is one that throttles"),
        pytest.param(candidate(100, holds=False), [candidate(150)], 150, id="throttling is ended at a price"),
        pytest.param(candidate(900), [candidate(500), candidate(480, Protection.GUARD)], 500, id="the simpler"),
        pytest.param(candidate(900), [candidate(500), candidate(400, Protection.GUARD)], 400, id="unless it is dear"),
    ],
)
def test_the_choice(today, others, chosen_usd):
    assert choose(today, [today, *others]).usd == chosen_usd


def test_a_terminal_gets_a_progress_bar_on_standard_error(cli, fleet, monkeypatch):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    result = cli(fleet, "advise --json")

    assert "Reading each table's hours" in result.stderr
    assert json.loads(result.stdout)["tables"]
