"""The real `npx cdk deploy` and `npx cdk destroy`, against MiniStack. IAM is not enforced there."""

import json
import shutil
import sys
import time
from copy import deepcopy
from itertools import count
from pathlib import Path

import pytest

from tests.infra.assembly import Assembly, resources_of_0_1_0, run
from tests.infra.deployment import APPROVED, STACK, Deployment
from tests.infra.ministack import MiniStack, leave_out_what_it_cannot_create, running_ministack
from throttle_guard.aws.clients import Clients
from throttle_guard.client import Reporter
from throttle_guard.core import names
from throttle_guard.ledger.store import Ledger

pytestmark = pytest.mark.xdist_group("assembly")

ACCOUNTS = count(100_000_000_001)


@pytest.fixture(scope="module")
def ministack(tmp_path_factory):
    with running_ministack(tmp_path_factory.mktemp("ministack")) as aws:
        yield aws


@pytest.fixture(scope="module")
def emulated(assembly, tmp_path_factory):
    emulated = assembly.runnable_copy(tmp_path_factory.mktemp("emulated") / "cdk.out")
    leave_out_what_it_cannot_create(emulated)
    resources = emulated.template.document["Resources"]
    # MiniStack delivers a message at once, so a destroy need not wait.
    lifecycle = resources[emulated.template.function("lifecycle")]["Properties"]
    lifecycle["Environment"]["Variables"][names.DELIVERY_WAIT_VARIABLE] = "0"
    emulated.rewrite(Resources=resources)
    return emulated


@pytest.fixture(scope="module")
def guard(ministack, emulated):
    deployment = Deployment(ministack, emulated)
    deployment.deploy()
    return deployment


@pytest.fixture
def fresh(ministack, emulated, tmp_path):
    """An account with nothing deployed. The timer's rule is off, so the ledger changes only when the test says."""
    account = MiniStack(ministack.port, tmp_path, str(next(ACCOUNTS)))
    return Deployment(account, variant(emulated, tmp_path / "new", emulated.template.document["Resources"]))


def variant(assembly, path, resources):
    """A copy of the assembly with other resources, and the timer's rule off."""
    copy, resources = Assembly(shutil.copytree(assembly.path, path)), deepcopy(resources)
    timer = copy.template.find("Events::Rule", ScheduleExpression="rate(1 minute)")
    resources[timer]["Properties"]["State"] = "DISABLED"
    copy.rewrite(Resources=resources)
    return copy


def raise_maximum(guard, table):
    guard.throttle(table)
    guard.message_with(table)
    assert guard.write_maximum(table) > 100
    return guard.write_maximum(table)


def owners_and_raised(guard, table):
    """The owner's value and the raised one, once the guard has looked at the table again."""
    guard.alarm(table)
    (override,) = Ledger(Clients(guard.aws), time.time).state(table).outstanding
    return override.owners_value, override.value


def status(guard):
    command = Path(sys.executable).with_name("throttle-guard")
    return json.loads(run(command, "status", "--json", env=guard.aws.environ, check=False).stdout)


def test_the_deployed_bundle_turns_an_alarm_into_a_remedy_and_a_message(guard):
    guard.throttle("orders-alarm")

    message = guard.message_with("orders-alarm")
    assert message["MessageAttributes"]["cause"]["Value"] == "on-demand-maximum"
    assert guard.write_maximum("orders-alarm") > 100


def test_a_table_that_has_not_opted_in_is_diagnosed_and_left_alone(guard):
    guard.throttle("invoices")

    assert guard.message_with("invoices")["MessageAttributes"]["cause"]["Value"] == "on-demand-maximum"
    assert guard.write_maximum("invoices") == 100


def test_a_clients_report_travels_over_the_bus_to_a_remedy_and_a_message(guard):
    guard.create_capped_table("orders-hook")
    reporter = Reporter(guard.aws.client("events"), now=time.time)
    reason = "TableWriteMaxOnDemandThroughputExceeded"
    reporter.count("orders-hook", None, "write", reason, requests=5000, attempts=5000, units=1)
    reporter.flush()

    assert guard.message_with("orders-hook")["MessageAttributes"]["cause"]["Value"] == "on-demand-maximum"
    assert guard.write_maximum("orders-hook") > 100


@pytest.mark.parametrize("options", [[], ["--import-existing-resources"]])
def test_a_second_guard_in_the_region_is_refused(guard, tmp_path, options):
    second = shutil.copytree(guard.assembly.path, tmp_path / "cdk.out")
    manifest = json.loads((second / "manifest.json").read_text())
    manifest["artifacts"]["ThrottleGuard"]["properties"]["stackName"] = "Second"
    (second / "manifest.json").write_text(json.dumps(manifest))

    failed = guard.aws.cdk("deploy", "--app", second, *APPROVED, *options, check=False)
    assert failed.returncode
    assert "already exists" in failed.stdout
    assert guard.aws.client("events").describe_event_bus(Name="throttle-guard")
    assert Ledger(Clients(guard.aws), time.time).account().removed_at is None


@pytest.mark.parametrize("deploy_again", [Deployment.deploy, Deployment.create_stack])
def test_destroy_changes_no_table_and_names_the_raise_and_the_next_guard_takes_up_the_ledger(fresh, deploy_again):
    fresh.deploy()
    raised = raise_maximum(fresh, "orders")
    table_id, items = fresh.ledger()

    fresh.destroy()
    assert "orders" in fresh.message_with("removed")["Message"]
    assert fresh.write_maximum("orders") == raised
    assert status(fresh)["removed"]
    left_id, left = fresh.ledger()
    assert left_id == table_id
    assert {key for key in items if left[key] != items[key]} <= {("fleet", "state")}  # which notes the removal

    deploy_again(fresh)
    assert fresh.ledger() == (table_id, left)
    assert owners_and_raised(fresh, "orders") == (100, raised)
    fresh.invoke("timer", {})
    assert status(fresh)["removed"] is None


@pytest.mark.parametrize("deploy_again", [Deployment.deploy, Deployment.create_stack])
def test_a_failed_first_deploy_does_not_block_the_next(fresh, tmp_path, deploy_again):
    resources = fresh.assembly.template.document["Resources"]
    # It comes last, and fails because the guard has the name.
    doomed = {"Type": "AWS::Events::EventBus", "Properties": {"Name": "throttle-guard"}, "DependsOn": [*resources]}
    failing = variant(fresh.assembly, tmp_path / "failing", resources | {"Doomed": doomed})

    assert "already exists" in fresh.aws.cdk("deploy", "--app", failing.path, *APPROVED, check=False).stdout
    assert fresh.stack()["StackStatus"] == "ROLLBACK_COMPLETE"
    left = fresh.ledger()

    if deploy_again is Deployment.create_stack:
        fresh.destroy()  # CreateStack never reuses a stack's name, and `cdk deploy` does this by itself
    deploy_again(fresh)
    assert fresh.ledger() == left
    raised = raise_maximum(fresh, "orders")
    assert owners_and_raised(fresh, "orders") == (100, raised)


def test_an_upgrade_from_0_1_0_keeps_every_item_and_sends_no_last_message(fresh, tmp_path):
    """The old stack has its own resources, which run today's code."""
    template, resources = fresh.assembly.template, resources_of_0_1_0()
    code = template.document["Resources"][template.function("timer")]["Properties"]["Code"]
    for resource in resources.values():
        if resource["Type"] == "AWS::Lambda::Function":
            resource["Properties"]["Code"] = code
    old = variant(fresh.assembly, tmp_path / "old", resources)
    leave_out_what_it_cannot_create(old)
    fresh.deploy(old)
    raised = raise_maximum(fresh, "orders-upgraded")
    before = fresh.ledger()

    fresh.deploy()
    events = fresh.aws.client("cloudformation").get_paginator("describe_stack_events").paginate(StackName=STACK)
    deletions = events.search("StackEvents[?starts_with(ResourceStatus, 'DELETE')].[LogicalResourceId, ResourceStatus]")
    assert fresh.stack()["StackStatus"] == "UPDATE_COMPLETE"
    assert [*deletions] == [["ThrottleGuardLedger", "DELETE_SKIPPED"]]
    assert fresh.ledger() == before
    assert fresh.messages_with("removed") == []
    assert owners_and_raised(fresh, "orders-upgraded") == (100, raised)
