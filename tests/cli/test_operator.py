import json

import pytest

from throttle_guard.names import LEDGER_NAME
from throttle_guard_sim.cloud.account import RefusedError, caller
from throttle_guard_sim.deployment import TOPIC
from throttle_guard_sim.scenario import OwnerChange

# Throttled from minute 5, raised at minute 8, and quiet again from minute 60.
ORDERS = """
minutes = 240
config.default_profile = "reversible"
[[tables]]
name = "orders"
mode = "on-demand"
write = { maximum = 500, traffic = [[0, 100], [5, 100], [5, 2000], [60, 2000], [60, 100]] }
"""
SHORT_BUDGET = ORDERS.replace(
    'config.default_profile = "reversible"',
    'config = { default_profile = "tight", profiles.tight = { extends = "reversible", max_extra_usd_per_day = 4 } }',
)
EVERY_KIND = (
    ORDERS
    + """
[[tables]]
name = "carts"
mode = "provisioned"
write = { capacity = 2000, traffic = [[0, 1000]] }
indexes = [{ name = "by-user", write = { capacity = 100, warm = 4000 } }]
[[tables]]
name = "lookups"
mode = "provisioned"
read = { capacity = 100, warm = 6000, auto_scaling = { min = 5, max = 100 }, traffic = [[0, 2000]] }
"""
)
SWITCHING = """
minutes = 240
config.default_profile = "full"
aws.burst_credit_seconds = 0
[[tables]]
name = "jobs"
mode = "provisioned"
[tables.write]
capacity = 100
warm = 4000
auto_scaling = { min = 50, max = 200 }
within_seconds = 5
traffic = [[0, 50]]
"""


def maximum(run):
    return run.account.table("orders").resources[None].lanes["write"].stated_maximum


def subjects(run):
    return [sent.subject for sent in run.region.sns.notifications]


def deny(run, operation):
    def refuse(answer, call):
        if call.operation == operation and caller.get() == "person":
            raise RefusedError("AccessDeniedException", f"not authorized to perform {operation}")
        return answer(call)

    run.region.wire.interceptors.append(refuse)


@pytest.fixture
def orders(simulation):
    run = simulation(ORDERS)
    run.region.sns.subscriptions[TOPIC] = [f"{TOPIC}:1"]
    return run


def test_status_of_a_quiet_guard_is_healthy(cli, orders):
    result = cli(orders.run(2), "status")
    assert result.exit_code == 0
    assert "is healthy" in result.stdout
    assert "No incident is open" in result.stdout


def test_status_shows_the_incident_the_raise_and_its_cost(cli, orders):
    result = cli(orders.run(9), "status --json")
    [table] = json.loads(result.stdout)["tables"]
    assert result.exit_code == 1
    assert [incident["cause"] for incident in table["incidents"]] == ["on-demand-maximum"]
    assert [(override["owner"], override["value"]) for override in table["outstanding"]] == [(500, maximum(orders))]
    assert table["usd_per_hour"] > 0
    relieved = cli(orders.run(20), "status")
    assert relieved.exit_code == 0
    assert "(yours is 500)" in relieved.stdout


@pytest.mark.parametrize(("subscriptions", "fix"), [([], "[notify]"), (["PendingConfirmation"], "confirmation e-mail")])
def test_status_says_when_nobody_would_hear(cli, orders, subscriptions, fix):
    orders.region.sns.subscriptions[TOPIC] = subscriptions
    result = cli(orders.run(2), "status")
    assert result.exit_code == 1
    assert "Nobody is subscribed" in result.stdout
    assert fix in result.stdout


def test_status_reports_a_dead_timer_and_a_failing_alarm(cli, orders):
    assert "never run" in cli(orders, "status").stdout
    orders.run(2).guard.is_running = False
    orders.region.alarms.evaluation_states["throttle-guard-table-reads"] = "EVALUATION_ERROR"
    timer, alarm = json.loads(cli(orders.run(20), "status --json").stdout)["problems"]
    assert "last ran at 00:02 UTC" in timer
    assert "EVALUATION_ERROR" in alarm


def test_history_has_sent_and_unsent_notices_once_each(cli, orders):
    orders.run(9)
    cli(orders, "mute orders --for 1h --yes")
    events = [notice["event"] for notice in json.loads(cli(orders.run(20), "history orders --json").stdout)["notices"]]
    assert events == ["throttled", "raised", "instruction", "recovered"]
    assert len(subjects(orders)) == 1
    recent = cli(orders, "history orders --since 00:09").stdout
    assert "muted the table until 01:09 UTC" in recent
    assert "Raised" not in recent


@pytest.mark.parametrize("whom", ["", "orders"])
def test_a_pause_applies_at_once_and_resuming_acts_within_a_minute(cli, orders, whom):
    assert cli(orders.run(7.9), f"pause {whom} --yes").exit_code == 0
    assert maximum(orders.run(50.5)) == 500
    assert any("paused the guard" in sent.body for sent in orders.region.sns.notifications)
    assert cli(orders, f"resume {whom} --yes").exit_code == 0
    assert maximum(orders.run(51.5)) > 2000


def test_a_paused_guard_gives_nothing_back(cli, orders):
    cli(orders.run(10), "pause --yes")
    assert maximum(orders.run(200)) > 2000
    cli(orders, "resume --yes")
    assert maximum(orders.run(201)) == 500


def test_a_quiet_paused_table_stays_in_status(cli, simulation):
    run = simulation(ORDERS.replace("2000", "100"))
    cli(run.run(1), "pause orders --yes")
    assert "throttle-guard resume orders" in cli(run.run(30), "status").stdout


def test_resuming_one_table_says_that_all_are_still_paused(cli, orders):
    cli(orders.run(1), "pause --yes")
    result = cli(orders, "resume orders --yes")
    assert result.exit_code == 1
    assert "still paused" in result.stdout


def test_a_muted_table_is_remedied_and_its_messages_come_afterwards(cli, orders):
    cli(orders.run(1), "mute orders --for 30m --yes")
    assert maximum(orders.run(30)) > 2000
    assert subjects(orders) == []
    assert "throttled" in subjects(orders.run(32))[0]


def test_muting_for_no_time_unmutes(cli, orders):
    cli(orders.run(1), "mute orders --for 1d --yes")
    cli(orders.run(10), "mute orders --for 0 --yes")
    assert "throttled" in subjects(orders.run(11))[0]


def test_extending_lets_a_raise_outlast_its_budget(cli, simulation):
    left_alone, extended = simulation(SHORT_BUDGET).run(58), simulation(SHORT_BUDGET).run(12)
    assert json.loads(cli(extended, "extend orders --usd 20 --yes --json").stdout)["extended_usd"] == 20
    assert maximum(left_alone) == 500
    assert maximum(extended.run(58)) > 2000


def test_extending_an_ended_budget_raises_again_within_a_minute(cli, simulation):
    run = simulation(SHORT_BUDGET).run(59)
    assert "budget has ended" in cli(run, "status").stdout
    cli(run, "extend orders --usd 20 --yes")
    assert maximum(run.run(60)) > 2000


def test_a_restore_sticks_until_the_table_is_resumed(cli, orders):
    result = cli(orders.run(15), "restore orders --yes")
    assert (result.exit_code, maximum(orders)) == (0, 500)
    assert "`throttle-guard resume orders`" in result.stdout
    assert "`throttle-guard pause orders`" in result.stdout
    assert maximum(orders.run(50)) == 500
    assert any("A person asked for it" in sent.body for sent in orders.region.sns.notifications)
    cli(orders, "resume orders --yes")
    assert maximum(orders.run(51)) > 2000


def test_restore_works_while_paused(cli, orders):
    cli(orders.run(15), "pause --yes")
    cli(orders, "restore orders --yes")
    assert maximum(orders) == 500


def test_restore_all_needs_only_the_ledger(cli, simulation):
    run = simulation(EVERY_KIND).run(15)
    run.guard.is_running = False
    assert {change.table for change in run.run(40).owner.drift()} == {"orders", "carts", "lookups"}
    result = cli(run, "restore --all --yes --json")
    assert [table["restored"] for table in json.loads(result.stdout)["tables"]] == [True] * 3
    assert run.owner.drift() == []
    assert "no change in place" in cli(run, "restore --all").stdout


def test_restore_leaves_a_value_that_the_owner_has_set_since(cli, orders):
    orders.run(15).guard.is_running = False
    orders.owner.plan(OwnerChange(minute=16, table="orders", setting="write.maximum", to=9000))
    result = cli(orders.run(30), "restore orders --yes")
    assert (result.exit_code, maximum(orders)) == (0, 9000)
    assert "someone set the on-demand write maximum to 9,000" in result.stdout


def test_restore_says_that_a_deleted_tables_scaling_target_is_left(cli, simulation):
    run = simulation(EVERY_KIND).run(15)
    run.account.drop_table("lookups")
    result = cli(run, "restore lookups --yes")
    assert result.exit_code == 1
    assert "scaling target outlives it" in result.stdout


def test_restore_undoes_a_switch_and_then_the_bounds(cli, simulation):
    run = simulation(SWITCHING).run(40)
    run.guard.is_running = False
    assert {"mode", "write.max"} <= {change.setting for change in run.owner.drift()}
    assert cli(run, "restore jobs --yes").exit_code == 0
    assert run.owner.drift() == []


def test_a_restore_that_is_not_waited_for_is_left_to_the_timer(cli, simulation):
    run = simulation(SWITCHING).run(40)
    result = cli(run, "restore jobs --wait 0 --yes")
    assert result.exit_code == 1
    assert "still under way" in result.stdout
    assert run.run(50).owner.drift() == []


def test_restore_says_when_the_days_decreases_are_used_up(cli, simulation):
    run = simulation(EVERY_KIND).run(15)
    run.account.resource("carts", "by-user").decreases += [run.now()] * 4
    result = cli(run, "restore carts --yes")
    assert result.exit_code == 1
    assert "goes back at 01:15 UTC" in result.stdout
    assert run.account.second < 16 * 60


def test_a_denied_restore_says_so_and_the_guard_finishes_it(cli, orders):
    deny(orders, "UpdateTable")
    result = cli(orders.run(15), "restore orders --yes")
    assert result.exit_code == 1
    assert "not authorized to perform UpdateTable" in result.stdout
    assert maximum(orders.run(21)) == 500


def test_kept_values_are_never_given_back(cli, orders):
    raised = maximum(orders.run(15))
    result = cli(orders, "keep orders --yes")
    assert f"max_write_request_units={raised}," in result.stdout
    assert f"OnDemandThroughput:\n  MaxWriteRequestUnits: {raised}" in result.stdout
    assert f"on_demand_throughput {{\n  max_write_request_units = {raised}\n}}" in result.stdout
    assert maximum(orders.run()) == raised
    assert "no change in place" in cli(orders, "restore orders").stdout


def test_keeping_a_switch_declares_on_demand_and_drops_capacity(cli, simulation):
    run = simulation(SWITCHING).run(40)
    kept = json.loads(cli(run, "keep jobs --yes --json").stdout)
    assert "BillingMode: PAY_PER_REQUEST" in kept["cloudformation"]
    assert "Capacity" not in kept["cloudformation"]
    assert run.run().account.table("jobs").on_demand


@pytest.mark.parametrize(
    "command", ["pause", "resume", "mute orders --for 1h", "extend orders --usd 5", "restore --all", "keep orders"]
)
@pytest.mark.parametrize(("answer", "line"), [(None, "Add --yes"), ("n\n", "Nothing was changed")])
def test_nothing_is_written_without_consent(cli, orders, command, answer, line):
    operations = set()

    def note(answer, call):
        operations.add(call.operation)
        return answer(call)

    orders.run(10).region.wire.interceptors.append(note)
    result = cli(orders, command, answer)
    assert (result.exit_code, line in result.stderr) == (5, True)
    assert all(each.startswith(("Get", "Query", "Describe", "List")) for each in operations)


def test_the_question_names_the_change_and_the_account(cli, orders):
    result = cli(orders.run(10), "restore orders", "y\n")
    assert "(yours is 500)" in result.stderr
    assert "account 123456789012, us-east-1" in result.stderr
    assert maximum(orders) == 500


@pytest.mark.parametrize(
    ("command", "exit_code", "line"),
    [
        ("pause Orders --yes", 4, "There is no table Orders"),
        ("history ordres", 4, "There is no table ordres"),
        ("pause '' --yes", 2, "not a table's name"),
        ("restore", 2, "name one table, or give --all"),
        ("restore orders --all", 2, "name one table, or give --all"),
        ("mute orders --for 30", 2, "write it as 30m"),
        ("mute orders --for 31d", 2, "at most 30d"),
        ("extend orders --usd nan", 2, "give an amount"),
        ("extend orders --usd -5", 2, "give an amount"),
        ("history orders --since yesterday", 2, "is not a time"),
    ],
)
def test_bad_input_is_refused(cli, orders, command, exit_code, line):
    result = cli(orders.run(1), command)
    assert (result.exit_code, result.stdout) == (exit_code, "")
    assert line in result.stderr


def test_a_missing_guard_is_one_line(cli, simulation):
    result = cli(simulation(ORDERS, "none"), "status")
    assert result.exit_code == 4
    assert result.stderr.startswith("There is no guard in account 123456789012, us-east-1.")


def test_a_missing_right_is_one_line(cli, orders):
    deny(orders, "UpdateItem")
    result = cli(orders.run(1), "pause orders --yes")
    [line] = result.stderr.splitlines()
    assert result.exit_code == 3
    assert "Allow UpdateItem to your role" in line


def test_an_instruction_waits_for_the_tables_lease(cli, orders):
    key = {"pk": {"S": "table#orders"}, "sk": {"S": "state"}}
    lease = {"lease_holder": {"S": "slow"}, "lease_until": {"N": str(orders.run(1).now() + 30)}}
    orders.region.wire.session().client("dynamodb").put_item(TableName=LEDGER_NAME, Item=key | lease)
    assert cli(orders, "pause orders --yes").exit_code == 0
    assert 90 < orders.account.second < 95
