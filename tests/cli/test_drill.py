import json
import signal

import pytest
from botocore.exceptions import ReadTimeoutError

from throttle_guard.aws.clients import Clients
from throttle_guard.core.config import Config
from throttle_guard.core.names import ALARM_QUERIES
from throttle_guard.ledger.store import Ledger
from throttle_guard_cli.drill.plan import choose, most_usd
from throttle_guard_sim.cloud.account import RefusedError, caller
from throttle_guard_sim.deployment import TOPIC
from throttle_guard_sim.scenario import TableSpec

BY_TAG = 'config.tag_profiles = ["reversible"]'
LINKS = ["throttle", "alarm", "rule", "diagnosis", "change", "message"]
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
    """Runs a drill to its end, and checks that it left nothing behind."""

    def run(simulation):
        result = cli(simulation, "drill --yes --json")
        assert_clean(simulation)
        report = json.loads(result.stdout)
        assert result.exit_code == (0 if report["passed"] else 1)
        return report

    return run


def assert_clean(run):
    assert list(run.account.tables) == ["orders"]
    assert list(run.region.scaling.targets) == [("orders", None, "write")]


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
    assert sum(table.cost_usd for table in run.account.every_table) < most_usd(Config())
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
    assert all(name.startswith(start) for name in plan.tables.values())
    assert (plan.tag, plan.profile.name) == (tag, profile)


@pytest.mark.parametrize("answer", ["n\n", None])
def test_it_gives_the_cost_and_time_and_asks_first(deployed, cli, answer):
    run = deployed()
    result = cli(run, "drill", answer)
    assert result.exit_code == 5
    assert "about 10 minutes, 44 minutes at worst, and costs under $0.28" in result.stderr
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


def test_a_limit_that_never_throttles_is_not_blamed_on_the_guard(deployed, drill):
    report = drill(deployed(f"{BY_TAG}\naws.burst_credit_seconds = 86400"))
    assert report["broken"] == ["throttle"]
    assert "says nothing about the guard" in detail(report, "throttle")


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
    _, provisioned, on_demand = run.account.tables
    commands = json.loads(result.stdout)["clean_up_commands"]
    assert result.exit_code == 1
    assert commands == [
        "aws application-autoscaling deregister-scalable-target --region us-east-1 --service-namespace dynamodb "
        f"--resource-id table/{provisioned} --scalable-dimension dynamodb:table:ReadCapacityUnits",
        f"aws dynamodb delete-table --region us-east-1 --table-name {on_demand}",
        f"aws dynamodb delete-table --region us-east-1 --table-name {provisioned}",
    ]
    assert all(command in result.stderr for command in commands)


def test_the_tables_go_even_if_the_ledger_cannot_be_written(deployed, cli):
    run = deployed()
    deny(run, "UpdateItem", "person")
    assert "may page about it" in cli(run, "drill --yes").stderr
    assert_clean(run)
