"""The real `npx cdk deploy` and `npx cdk destroy`, and an export, against MiniStack. IAM is not enforced there."""

import json
import shutil
import sys
import time
from copy import deepcopy
from itertools import count
from pathlib import Path
from zipfile import ZipFile

import pydantic_core
import pytest

from tests.infra.assembly import COMMAND, Assembly, cdk, resources_of_0_1_0, run
from tests.infra.conftest import CONFIG
from tests.infra.deployment import APPROVED, STACK, CdkDeployment, Deployment
from tests.infra.ministack import MiniStack, adapted, eventually, running_ministack
from tests.infra.template import Template
from tests.releases.earlier import RELEASE_0_2_0, check_out
from tests.seeds import only_in_the_soak
from throttle_guard.aws.clients import Clients
from throttle_guard.client import Reporter
from throttle_guard.ledger.store import Ledger
from throttle_guard.names import LEDGER_NAME

pytestmark = pytest.mark.xdist_group("assembly")

ACCOUNTS = count(100_000_000_001)


@pytest.fixture(scope="module")
def ministack(tmp_path_factory):
    with running_ministack(tmp_path_factory.mktemp("ministack")) as aws:
        yield aws


@pytest.fixture(scope="module")
def emulated(assembly, tmp_path_factory):
    emulated = assembly.runnable_copy(tmp_path_factory.mktemp("emulated") / "cdk.out")
    emulated.rewrite(**adapted(emulated.template))
    return emulated


@pytest.fixture(scope="module")
def guard(ministack, emulated):
    deployment = CdkDeployment(ministack, emulated)
    deployment.deploy()
    return deployment


@pytest.fixture
def fresh(ministack, emulated, tmp_path):
    """An account with nothing deployed. The timer's rule is off, so the ledger changes only when the test says."""
    account = MiniStack(ministack.port, tmp_path, str(next(ACCOUNTS)))
    return CdkDeployment(account, variant(emulated, tmp_path / "new", emulated.template.document["Resources"]))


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
    return json.loads(run(COMMAND, "status", "--json", env=guard.aws.environ, check=False).stdout)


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


@pytest.mark.parametrize("deploy_again", [CdkDeployment.deploy, Deployment.create_stack])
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


@pytest.mark.parametrize("deploy_again", [CdkDeployment.deploy, Deployment.create_stack])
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


def test_an_export_deploys_with_no_cdk_and_no_bootstrap_and_again_onto_its_ledger(ministack, exported, tmp_path):
    aws = MiniStack(ministack.port, tmp_path, str(next(ACCOUNTS)))
    with ZipFile(shutil.copy(exported.zip, tmp_path), "a") as code:  # as in `Assembly.runnable_copy`
        binary = Path(pydantic_core._pydantic_core.__file__)
        if f"pydantic_core/{binary.name}" not in code.namelist():
            code.write(binary, f"pydantic_core/{binary.name}")
    aws.client("s3").create_bucket(Bucket="code-us-east-1")
    aws.client("s3").put_object(Bucket="code-us-east-1", Key=exported.zip.name, Body=Path(code.filename).read_bytes())
    document, parameters = json.loads(exported.template.read_text()), {"CodeBucket": "code-us-east-1"}
    guard = Deployment(
        aws, Template(document | adapted(Template(document, parameters=parameters)), parameters=parameters)
    )

    guard.create_stack(**parameters)
    raised = raise_maximum(guard, "orders")
    table_id, _ = guard.ledger()
    guard.delete_stack()
    assert "orders" in guard.message_with("removed")["Message"]

    guard.create_stack(CodeBucket="code", CodeBucketPerRegion="true")  # as when an account returns to a StackSet
    assert guard.ledger()[0] == table_id
    assert owners_and_raised(guard, "orders") == (100, raised)


def test_an_upgrade_from_0_1_0_keeps_every_item_and_sends_no_last_message(fresh, tmp_path):
    """The old stack has its own resources, which run today's code."""
    template, resources = fresh.assembly.template, resources_of_0_1_0()
    code = template.document["Resources"][template.function("timer")]["Properties"]["Code"]
    for resource in resources.values():
        if resource["Type"] == "AWS::Lambda::Function":
            resource["Properties"]["Code"] = code
    old = variant(fresh.assembly, tmp_path / "old", resources)
    old.rewrite(**adapted(old.template))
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


def give_back(guard, table):
    """Has the deployed function restore the table now, where it would otherwise wait for over an hour of quiet."""
    ledger = Ledger(Clients(guard.aws), time.time)
    key = {"pk": {"S": f"table#{table}"}, "sk": {"S": "state"}}
    state = ledger.state(table).model_copy(update={"restoring": True})
    guard.aws.client("dynamodb").update_item(
        TableName=LEDGER_NAME,
        Key=key,
        UpdateExpression="SET doc = :doc",
        ExpressionAttributeValues={":doc": {"S": state.model_dump_json()}},
    )
    eventually(lambda: guard.alarm(table) or guard.write_maximum(table) == 100, seconds=180)


@only_in_the_soak
def test_a_stack_of_0_2_0_upgrades_and_rolls_back_and_each_release_gives_back_the_others_raise(fresh, tmp_path):
    source = tmp_path / "source"
    source.mkdir()
    environment = check_out(RELEASE_0_2_0, source) | {"CDK_HOME": str(tmp_path)}
    (source / "guard.toml").write_text(CONFIG)
    app = ("--app", f"cd {source} && {sys.executable} app.py", "--context", f"config={source / 'guard.toml'}")
    cdk("synth", "--quiet", *app, "--output", source / "cdk.out", env=environment)
    old = Assembly(source / "cdk.out").runnable_copy(tmp_path / "runnable")
    assert (old.bundle / "throttle_guard/core/trim.py").exists()  # which only that release has
    old.rewrite(**adapted(old.template))
    old = variant(old, tmp_path / "old", old.template.document["Resources"])

    fresh.deploy(old)
    raised, (table_id, _) = raise_maximum(fresh, "orders-up"), fresh.ledger()
    fresh.deploy()
    assert owners_and_raised(fresh, "orders-up") == (100, raised)
    give_back(fresh, "orders-up")

    raise_maximum(fresh, "orders-down")
    fresh.deploy(old)
    give_back(fresh, "orders-down")

    assert fresh.stack()["StackStatus"] == "UPDATE_COMPLETE"
    assert (fresh.write_maximum("orders-up"), fresh.write_maximum("orders-down")) == (100, 100)
    assert fresh.ledger()[0] == table_id
    assert fresh.messages_with("removed") == []
