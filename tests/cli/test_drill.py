import json
import signal
import tomllib
from pathlib import Path

import pytest
from botocore.exceptions import ReadTimeoutError

from throttle_guard.aws import metrics
from throttle_guard.aws.clients import Clients
from throttle_guard.core.config import Config
from throttle_guard.core.model.table import Direction, Side
from throttle_guard.ledger.store import Ledger
from throttle_guard.names import ALARM_QUERIES
from throttle_guard_cli.drill.cost import most_usd
from throttle_guard_cli.drill.plan import choose
from throttle_guard_sim.cloud.account import RefusedError, caller
from throttle_guard_sim.cloud.physics import USD_PER_UNIT_HOUR
from throttle_guard_sim.deployment import TOPIC
from throttle_guard_sim.scenario import Assumptions, TableSpec

BY_TAG = 'config.tag_profiles = ["reversible"]'
LINKS = ["throttle", "alarm", "rule", "diagnosis", "change", "message"]
OF_BATCHES = {"query_lag_seconds", "partial_minutes", "consumed_samples", "latency_samples"}
BYSTANDER = """
[[tables]]
name = "orders"
mode = "provisioned"
write = { auto_scaling = { min = 5, max = 10 } }
"""


@pytest.fixture
def deployed(simulation):
    def build(settings=BY_TAG):
        run = simulation(f"minutes = 240\n{settings}\n{BYSTANDER}")
        run.region.sns.subscriptions[TOPIC] = [f"{TOPIC}:1"]
        return run.run(2)

    return build


@pytest.fixture
def drill(cli):
    """Runs a drill to its end, and checks that it left nothing behind, and kept within its stated cost."""

    def run(simulation):
        result = cli(simulation, "drill --yes --json")
        assert_clean(simulation)
        assert spent_usd(simulation) < most_usd(Config())
        report = json.loads(result.stdout)
        assert result.exit_code == (0 if report["passed"] else 1)
        return report

    return run


def assert_clean(run):
    assert list(run.account.tables) == ["orders"]
    assert list(run.region.scaling.targets) == [("orders", None, "write")]


def spent_usd(run):
    """With provisioned capacity charged for a whole hour at its highest, and the guard's own queries too."""
    scratch = [table for table in run.account.every_table if table.name != "orders"]
    lanes = [lane for table in scratch for lane in table.lanes]
    hour_usd = sum(max(units for _, units in lane.capacities) * USD_PER_UNIT_HOUR[lane.direction] for lane in lanes)
    return sum(table.cost_usd for table in scratch) + hour_usd + run.region.metrics.billed_metrics * 0.01 / 1000


def pages(run):
    """All that the guard has paged about, half an hour on."""
    run.sleep(1800)
    return [sent.subject for sent in run.region.sns.notifications if sent.attributes["severity"] == "page"]


def states(report, link):
    return [trial["links"][link]["state"] for trial in report["trials"]]


def detail(report, link, trial=0):
    return report["trials"][trial]["links"][link]["detail"]


def intercept(run, operation, who, instead):
    def interceptor(answer, call):
        return instead(answer, call) if call.operation == operation and caller.get() == who else answer(call)

    run.region.wire.interceptors.append(interceptor)


def deny(run, operation, who):
    def refuse(answer, call):
        raise RefusedError("AccessDeniedException", f"not authorized to perform {operation}")

    intercept(run, operation, who, refuse)


def test_a_sound_deployment_passes_every_link_of_every_alarm(deployed, drill):
    run = deployed()
    report = drill(run)
    assert report["passed"]
    assert {link: states(report, link) for link in LINKS} == {link: ["ok"] * 4 for link in LINKS}
    assert {detail(report, "alarm", trial).split()[0] for trial in range(4)} == set(ALARM_QUERIES)
    assert {(change.index, change.setting) for change in run.changes} == {
        (None, "write.maximum"),
        ("drill-index", "read.maximum"),
        ("drill-index", "write.capacity"),
        (None, "read.min"),
        (None, "read.max"),
    }
    for trial in report["trials"]:
        seconds = [trial["links"][link]["seconds"] for link in ("throttle", "alarm", "diagnosis", "change")]
        assert seconds == sorted(seconds)
        assert any(trial["table"] == sent.attributes.get("table") for sent in run.region.sns.notifications)
    assert pages(run) == []


@pytest.mark.parametrize(
    "settings",
    [
        f"{BY_TAG}\naws.burst_credit_seconds = 0",
        f"{BY_TAG}\naws = {{ metric_lag_seconds = 300, update_seconds = 120, timer_offset_seconds = 37 }}",
        f"{BY_TAG}\naws.call_seconds = 0.25",
        'config.default_profile = "full"',
        'config.tables."orders-*" = "reversible"',
    ],
    ids=["no burst credit", "slow AWS", "slow link", "full by default", "by a glob"],
)
def test_it_passes_and_pages_nobody(deployed, drill, settings):
    run = deployed(settings)
    report = drill(run)
    assert (report["broken"], report["unproven"], report["problems"]) == ([], [], [])
    assert pages(run) == []


def test_in_a_storm_it_waits_for_the_digest(deployed, drill):
    run = deployed()
    ledger = Ledger(Clients(run.region.wire.session()), run.now)
    storm = {"storm_until": run.now() + 3600, "digested_at": run.now() + 360}
    assert ledger.save_account(ledger.account().model_copy(update=storm))
    trial = drill(run)["trials"][0]
    [digest] = run.region.sns.notifications
    assert trial["table"] in digest.body
    assert trial["links"]["message"]["seconds"] > trial["links"]["diagnosis"]["seconds"] + 120


def test_on_a_read_only_stack_it_proves_detection_and_messages_and_says_so(deployed, cli):
    run = deployed("")
    result = cli(run, "drill --yes")
    assert result.exit_code == 0
    assert "may be PAGED" in result.stderr
    assert "It tested only detection and messages" in result.stdout
    assert '"throttle-guard-drill-*" = "reversible"' in result.stdout
    assert result.stdout.count("SNS accepted it") == 4
    assert run.changes == []
    assert_clean(run)


@pytest.mark.parametrize(
    ("config", "start", "tag", "profile"),
    [
        ({"tag_profiles": ["full", "reversible"]}, "throttle-guard-drill-", "reversible", "reversible"),
        ({"default_profile": "off"}, "throttle-guard-drill-", "observe", "observe"),
        ({"tables": {"orders": "reversible"}}, "throttle-guard-drill-", None, "observe"),
        ({"tables": {"*": "off", "v?-*-*": "full"}}, "vx-throttle-guard-drill-", None, "full"),
        ({"tables": {"a" * 240 + "*": "full"}}, "throttle-guard-drill-", None, "observe"),
        ({"tables": {"a*": "reversible"}, "tag_profiles": ["reversible"]}, "throttle-", "reversible", "reversible"),
    ],
)
def test_its_tables_opt_in_as_any_other_would(config, start, tag, profile):
    plan = choose(Config.model_validate(config))
    assert all(name.startswith(start) for name in plan.names)
    assert (plan.tag, plan.profile.name) == (tag, profile)


@pytest.mark.parametrize("answer", ["n\n", None])
def test_it_gives_the_cost_and_time_and_asks_first(deployed, cli, answer):
    run = deployed()
    result = cli(run, "drill", answer)
    assert result.exit_code == 5
    assert "about 10 minutes, 44 minutes at worst, and costs under $0.84" in result.stderr
    assert len(run.account.every_table) == 1


def test_without_a_guard_there_is_nothing_to_drill(simulation, cli):
    assert cli(simulation(f"minutes = 10\n{BYSTANDER}", "none"), "drill --yes").exit_code == 4


@pytest.mark.parametrize("obstacle", ["not running", "paused", "tables off"])
def test_it_creates_nothing_if_it_cannot_pass(deployed, drill, cli, obstacle):
    run = deployed('config.tables."*" = "off"' if obstacle == "tables off" else BY_TAG)
    run.guard.is_running = obstacle != "not running"
    if obstacle == "paused":
        cli(run, "pause --yes")
    report = drill(run.run(15))
    assert not report["passed"]
    assert obstacle in report["problems"][-1]
    assert len(run.account.every_table) == 1


def test_it_raises_its_load_until_it_is_throttled(deployed, drill):
    """The first load would take 33 minutes to spend this credit."""
    run = deployed(f"{BY_TAG}\naws.burst_credit_seconds = 6000")
    report = drill(run)
    assert {link: states(report, link) for link in LINKS} == {link: ["ok"] * 4 for link in LINKS}
    assert_recovered(report["measured"], run.account.aws)
    assert pages(run) == []


def test_the_stated_cost_holds_when_the_highest_load_lasts_and_the_guard_may_do_anything(deployed, drill):
    run = deployed(
        'config = { default_profile = "bold", profiles.bold = { extends = "full", max_raise_factor = 1000 } }\n'
        "aws = { burst_credit_seconds = 10_000, update_seconds = 280 }"
    )
    report = drill(run)
    assert (report["broken"], report["unproven"]) == ([], ["diagnosis"])
    assert "acted ahead of the throttling" in detail(report, "diagnosis", 3)
    assert 0.4 < spent_usd(run) < most_usd(Config())


def test_a_trials_load_stops_at_its_allowance(deployed, drill, monkeypatch):
    monkeypatch.setattr("throttle_guard_cli.drill.load.ALLOWANCE_UNITS", 1000)
    run = deployed()
    assert drill(run)["unproven"] == ["throttle"]
    on_demand = run.account.every_table[-1]
    assert 900 < max(sum(each.served_units for each in lane.minutes.values()) for lane in on_demand.lanes) <= 1000


def test_a_limit_that_never_throttles_is_unproven_and_what_needs_throttles_is_left_out(deployed, cli):
    run = deployed(f"{BY_TAG}\naws.burst_credit_seconds = 86400")
    result = cli(run, "drill --yes")
    assert result.exit_code == 0
    assert result.stdout.count("throttle  unproven") == 4
    assert "says nothing about the guard" in result.stdout
    assert "too little to prove 4 of its 4 trials" in result.stdout
    assert "The drill passed" not in result.stdout
    assert tomllib.loads(printed_block(result))["aws"].keys() == {
        "query_lag_seconds",
        "partial_minutes",
        "update_seconds",
    }
    assert "# Not measured: throttle_lag_seconds." in result.stdout
    assert spent_usd(run) < most_usd(Config())


def test_a_few_throttles_that_make_no_incident_are_not_blamed_on_the_guard(deployed, drill, monkeypatch):
    monkeypatch.setattr("throttle_guard_cli.drill.load.ALLOWANCE_UNITS", 2100)  # just past the burst credit
    report = drill(deployed())
    assert (report["broken"], report["unproven"]) == ([], ["diagnosis"])
    assert "throttled too little" in detail(report, "diagnosis")


def printed_block(result):
    return result.stdout[result.stdout.index("[aws]") :].split("\n\n")[0]


def assert_recovered(measured, aws):
    assert measured["resolution_seconds"] == 5
    for name in ("query_lag_seconds", "throttle_lag_seconds"):
        assert -1 <= measured[name] - aws.seconds_until_queryable <= 5
    assert measured["partial_minutes"] == aws.partial_minutes
    assert measured["metric_lag_seconds"] == aws.metric_lag_seconds
    assert measured["update_seconds"] == pytest.approx(aws.update_seconds, abs=1)
    for name in ("consumed_samples", "latency_samples"):
        assert measured[name] == {"per": "call", "samples": 60, "calls": 60, "items": 300}


@pytest.mark.parametrize(
    "aws",
    [
        "update_seconds = 30",
        "partial_minutes = true, update_seconds = 95.5",
        "metric_lag_seconds = 50, query_lag_seconds = 10, update_seconds = 2",
        "metric_lag_seconds = 49, query_lag_seconds = 7, partial_minutes = true, update_seconds = 11",
        "metric_lag_seconds = 0, partial_minutes = true, update_seconds = 0",
        "metric_lag_seconds = 50, query_lag_seconds = 283",
    ],
    ids=["late", "late and partial", "prompt", "prompt and partial", "at once", "queries after the alarms"],
)
def test_it_measures_what_the_simulator_was_set_to(deployed, drill, aws):
    run = deployed(f"{BY_TAG}\naws = {{ {aws} }}")
    report = drill(run)
    assert_recovered(report["measured"], run.account.aws)
    assert report["unmeasured"] == {}
    keys = ("query_lag_seconds", "partial_minutes", "metric_lag_seconds", "update_seconds")
    assert tomllib.loads(report["aws_block"]) == {"aws": {key: report["measured"][key] for key in keys}}
    assert "CONTRADICTS" not in report["aws_block"]


def test_its_printed_block_makes_simulate_play_the_same_aws(deployed, cli):
    aws = "aws = { metric_lag_seconds = 50, query_lag_seconds = 10, partial_minutes = true, update_seconds = 4 }"
    Path("aws.toml").write_text(printed_block(cli(deployed(aws), "drill --yes")))  # a read-only stack measures too
    table = '[[tables]]\nname = "orders"\nmode = "on-demand"\nwrite = { maximum = 500, traffic = [[0, 2000]] }'
    scenario = f'minutes = 10\nconfig.default_profile = "reversible"\n{table}'
    Path("plain.toml").write_text(scenario)
    Path("true.toml").write_text(f"{aws}\n{scenario}")
    measured, true, plain = (
        json.loads(cli(None, f"simulate {arguments} --json").stdout)
        for arguments in ("plain.toml --aws aws.toml", "true.toml", "plain.toml")
    )
    assert measured == true != plain


def alter_metric(run, name, stat, alter):
    """Changes the values that the drill reads of one metric."""

    def altered(answer, call):
        reply = answer(call)
        for query, result in zip(call.request["MetricDataQueries"], reply["MetricDataResults"], strict=True):
            if (query["MetricStat"]["Metric"]["MetricName"], query["MetricStat"]["Stat"]) == (name, stat):
                result["Values"] = [alter(value) for value in result["Values"]]
        return reply

    intercept(run, "GetMetricData", "person", altered)


@pytest.mark.parametrize(
    ("metric", "figure", "alter", "per"),
    [
        ("ConsumedWriteCapacityUnits", "consumed_samples", lambda calls: calls + 1, "call"),
        ("ConsumedWriteCapacityUnits", "consumed_samples", lambda calls: 5 * calls, "item"),
        ("SuccessfulRequestLatency", "latency_samples", lambda calls: 1, "neither"),
    ],
    ids=["a late zero", "a sample an item", "a sample a minute"],
)
def test_it_says_if_batches_are_not_sampled_as_the_guard_assumes(deployed, drill, metric, figure, alter, per):
    run = deployed()
    alter_metric(run, metric, "SampleCount", alter)
    report = drill(run)
    assert report["measured"][figure]["per"] == per
    assert report["aws_block"].count("# CONTRADICTS THE GUARD") == (per != "call")


@pytest.mark.parametrize(
    ("metric", "stat", "missing"),
    [
        ("SuccessfulRequestLatency", "SampleCount", {"latency_samples"}),
        ("ConsumedWriteCapacityUnits", "Sum", OF_BATCHES),
    ],
)
def test_a_metric_that_shows_only_zeros_is_not_measured(deployed, drill, metric, stat, missing):
    run = deployed()
    alter_metric(run, metric, stat, lambda value: 0)
    report = drill(run)
    assert report["passed"]
    assert report["unmeasured"].keys() == missing
    assert not missing & report["measured"].keys()


@pytest.mark.parametrize(
    ("operation", "missing"), [("BatchWriteItem", OF_BATCHES), ("UpdateTable", {"update_seconds"})]
)
def test_a_denied_call_costs_only_its_measurements(deployed, drill, operation, missing):
    run = deployed()
    deny(run, operation, "person")
    report = drill(run)
    assert report["passed"]
    assert report["unmeasured"].keys() == missing
    assert all(f"not authorized to perform {operation}" in reason for reason in report["unmeasured"].values())
    assert not missing & Assumptions.model_validate(tomllib.loads(report["aws_block"])["aws"]).model_fields_set


def test_a_raise_whose_reply_was_lost_is_not_timed(deployed, drill):
    run = deployed()

    def lose_reply(answer, call):
        answer(call)
        raise ReadTimeoutError(endpoint_url="dynamodb")

    intercept(run, "UpdateTable", "person", lose_reply)
    assert drill(run)["unmeasured"].keys() == {"update_seconds"}


def test_the_simulator_serves_a_part_of_a_batch_as_one_sample_and_counts_an_event_for_each_other_item(simulation):
    run = simulation("minutes = 10\ntables = []\naws.burst_credit_seconds = 2", "none")
    aws = Clients(run.region.wire.session(), attempts=1)
    aws.dynamodb.create_table(
        TableName="small",
        AttributeDefinitions=[{"AttributeName": "pk", "AttributeType": "S"}],
        KeySchema=[{"AttributeName": "pk", "KeyType": "HASH"}],
        ProvisionedThroughput={"ReadCapacityUnits": 1, "WriteCapacityUnits": 1},
    )
    run.run(1)
    puts = [{"PutRequest": {"Item": {"pk": {"S": str(number)}}}} for number in range(10)]
    assert aws.dynamodb.batch_write_item(RequestItems={"small": puts})["UnprocessedItems"] == {"small": puts[3:]}
    with pytest.raises(aws.dynamodb.exceptions.ProvisionedThroughputExceededException):
        aws.dynamodb.batch_write_item(RequestItems={"small": puts[3:]})
    writes, start = Side(None, Direction.WRITE), run.now()
    queries = [metrics.consumed("small", writes, stat) for stat in ("Sum", "SampleCount")]
    run.run(5)
    series = metrics.fetch(aws, dict(enumerate([*queries, metrics.throttled("small", writes)])), start, start + 60)
    assert [points[start] for points in series.values()] == [3, 1, 14]


def test_an_alarm_that_matches_nothing_is_named(deployed, drill):
    run = deployed()
    queries = run.region.alarms.queries
    queries["throttle-guard-index-reads"] = queries["throttle-guard-index-reads"].replace("GlobalSecondary", "")
    report = drill(run)
    assert report["broken"] == ["alarm"]
    assert states(report, "alarm") == ["ok", "broken", "ok", "ok"]
    assert states(report, "message") == ["ok", "not-reached", "ok", "ok"]
    assert ALARM_QUERIES["throttle-guard-index-reads"] in detail(report, "alarm", 1)


def test_a_deleted_alarm_is_named(deployed, drill):
    run = deployed()
    del run.region.alarms.queries["throttle-guard-table-writes"]
    assert "throttle-guard-table-writes does not exist" in detail(drill(run), "alarm")


@pytest.mark.parametrize(
    ("fault", "advice"),
    [
        ({"is_enabled": False}, "aws events enable-rule"),
        ({"may_invoke": False}, "could not invoke the signal function"),
        ({"delivers": lambda event: False}, "Check its pattern"),
    ],
)
def test_a_rule_that_does_not_deliver_is_found_although_the_timer_masks_it(deployed, drill, fault, advice):
    run = deployed()
    vars(run.region.rule).update(fault)
    report = drill(run)
    assert report["broken"] == ["rule"]
    assert states(report, "change") == ["ok"] * 4
    assert advice in detail(report, "rule")


def test_it_says_when_it_cannot_tell_the_rule_from_the_timer(deployed, drill):
    run = deployed()
    deny(run, "ListRules", "person")
    report = drill(run)
    assert (report["passed"], report["unproven"]) == (True, ["rule"])
    assert "cannot tell the rule from the timer" in detail(report, "rule")


def test_functions_that_have_just_stopped_are_named(deployed, drill):
    run = deployed()
    run.guard.is_running = False
    report = drill(run)
    assert report["broken"] == ["diagnosis"]
    assert "The functions are not running" in detail(report, "diagnosis")


@pytest.mark.parametrize(
    ("operation", "changes", "advice"),
    [
        ("UpdateTable", ["broken", "broken", "broken", "ok"], "attribute-based access control"),
        ("RegisterScalableTarget", ["ok", "ok", "ok", "broken"], "Auto scaling checks that its caller"),
    ],
)
def test_a_denied_change_is_named_with_its_fix(deployed, drill, operation, changes, advice):
    run = deployed()
    deny(run, operation, "guard")
    report = drill(run)
    assert report["broken"] == ["change"]
    assert states(report, "change") == changes
    assert advice in detail(report, "change", changes.index("broken"))


def test_a_change_that_the_guard_refuses_is_given_its_reason(deployed, drill):
    report = drill(deployed(f"{BY_TAG}\nconfig.daily_budget_usd = 0"))
    assert report["broken"] == ["change"]
    assert "budget" in detail(report, "change")


def test_a_message_that_sns_refuses_is_named(deployed, drill):
    run = deployed()
    deny(run, "Publish", "guard")
    report = drill(run)
    assert report["broken"] == ["message"]
    assert "KMS key" in detail(report, "message")


@pytest.mark.parametrize(("subscriptions", "fix"), [([], "[notify]"), (["PendingConfirmation"], "confirmation")])
def test_it_fails_if_nobody_is_subscribed(deployed, drill, subscriptions, fix):
    run = deployed()
    run.region.sns.subscriptions[TOPIC] = subscriptions
    report = drill(run)
    [problem] = report["problems"]
    assert not report["passed"]
    assert problem.startswith("Nobody is subscribed")
    assert fix in problem


@pytest.mark.parametrize(
    ("stop", "minute"),
    [(signal.SIGINT, 2.2), (signal.SIGINT, 5), (signal.SIGINT, 8.2), (signal.SIGTERM, 9.5), (signal.SIGHUP, 8.2)],
    ids=["creating", "throttling", "raising", "raised", "hung up"],
)
def test_a_signal_ends_it_cleanly_and_a_second_does_not_stop_the_clean_up(deployed, cli, stop, minute):
    run, sent = deployed(), []

    def interrupt(answer, call):
        if caller.get() == "person" and run.account.second > 60 * minute:
            sent.append(stop)
            signal.raise_signal(stop)
        return answer(call)

    before = signal.signal(stop, signal.default_int_handler)  # the test runner may have been told to ignore it
    try:
        run.region.wire.interceptors.append(interrupt)
        assert cli(run, "drill --yes").exit_code == 128 + stop
        assert signal.getsignal(stop) is signal.default_int_handler
    finally:
        signal.signal(stop, before)
    assert len(sent) > 1
    assert_clean(run)
    assert pages(run) == []


@pytest.mark.parametrize("operation", ["CreateTable", "RegisterScalableTarget", "PutScalingPolicy", "Query"])
def test_a_right_that_the_caller_lacks_is_named_and_nothing_is_left(deployed, cli, operation):
    run = deployed()

    def refuse_on_scratch(answer, call):
        if "ledger" in call.request.get("TableName", ""):
            return answer(call)
        raise RefusedError("AccessDeniedException", "not authorized")

    intercept(run, operation, "person", refuse_on_scratch)
    result = cli(run, "drill --yes")
    assert result.exit_code == 3
    assert f"Allow {operation}" in result.stderr
    assert_clean(run)


def test_a_table_is_deleted_although_the_reply_to_its_creation_was_lost(deployed, cli):
    run = deployed()

    def lose_reply(answer, call):
        answer(call)
        raise ReadTimeoutError(endpoint_url="dynamodb")

    intercept(run, "CreateTable", "person", lose_reply)
    assert cli(run, "drill --yes").exit_code == 3
    assert len(run.account.every_table) == 2
    assert_clean(run)


def test_it_never_deletes_a_table_that_it_did_not_create(deployed, cli, monkeypatch):
    run, name = deployed(), "throttle-guard-drill-same-on-demand"
    monkeypatch.setattr("secrets.token_hex", lambda _: "same")
    run.region.add_table(name, TableSpec(name=name, mode="on-demand"))
    assert cli(run, "drill --yes").exit_code == 3
    assert list(run.account.tables) == ["orders", name]


def test_a_failed_clean_up_gives_the_commands_that_finish_it(deployed, cli):
    run = deployed()
    deny(run, "DeleteTable", "person")
    deny(run, "DeregisterScalableTarget", "person")
    result = cli(run, "drill --yes --json")
    _, probe, provisioned, on_demand = run.account.tables
    commands = json.loads(result.stdout)["clean_up_commands"]
    assert result.exit_code == 1
    assert commands == [
        "aws application-autoscaling deregister-scalable-target --region us-east-1 --service-namespace dynamodb "
        f"--resource-id table/{provisioned} --scalable-dimension dynamodb:table:ReadCapacityUnits",
        f"aws dynamodb delete-table --region us-east-1 --table-name {on_demand}",
        f"aws dynamodb delete-table --region us-east-1 --table-name {provisioned}",
        f"aws dynamodb delete-table --region us-east-1 --table-name {probe}",
    ]
    assert all(command in result.stderr for command in commands)


def test_the_tables_go_even_if_the_ledger_cannot_be_written(deployed, cli):
    run = deployed()
    deny(run, "UpdateItem", "person")
    assert "may page about it" in cli(run, "drill --yes").stderr
    assert_clean(run)
