"""The policies for people, against the calls that the commands make."""

import json
import shlex

import pytest
from aws_cdk import App, Stack
from aws_cdk import aws_iam as iam
from typer.testing import CliRunner

from tests import scenarios
from tests.infra.template import ACCOUNT, REGION, allowed_by
from tests.infra.test_construct import new_table
from tests.infra.test_wiring import PREFIXES, resource_of
from tests.scenarios import capped, on_demand, provisioned, surge
from throttle_guard import names
from throttle_guard.core.config import Config
from throttle_guard_cdk import ThrottleGuard
from throttle_guard_cli.app import app
from throttle_guard_cli.connection import World
from throttle_guard_sim.deployment import running

pytestmark = pytest.mark.xdist_group("assembly")

READING = ["check", "status", "scan", "diagnose hot", "diagnose scaled", "history orders", "report"]
OVERRULING = ["pause 'ord*'", "resume 'ord*'", "mute hot --for 1h", "extend hot --usd 5", "keep kept", "restore --all"]
OVERRULING += ["approve watched", "approve watched-keys", "approve watched-quota"]
ORDERS = f"arn:aws:dynamodb:{REGION}:{ACCOUNT}:table/orders"
LEDGER = f"arn:aws:dynamodb:{REGION}:{ACCOUNT}:table/{names.LEDGER_NAME}"


@pytest.fixture(scope="module")
def granted(new_app, synthesize):
    """The template of a guard whose people's roles are in the stack of a table that it protects."""
    stack = Stack(new_app(), "Mine")
    shop = Stack(App.of(stack), "Shop")
    guard = ThrottleGuard(stack, "Guard", config=Config())
    guard.protect(new_table(shop, "Orders"))
    for name, grant in (("Viewer", guard.grant_read), ("Day", guard.grant_on_call), ("Night", guard.grant_on_call)):
        grant(iam.Role(shop, name, assumed_by=iam.AccountRootPrincipal()))
    return synthesize(stack)


@pytest.fixture(scope="module")
def calls():
    """The action, resource and condition keys of each call that the two kinds of command make."""
    played = scenarios.simulation(
        capped(),
        capped("kept"),
        provisioned("scaled", capacity=100, auto_scaling={"min": 100, "max": 900}, traffic=surge(50, 600)),
        on_demand("hot", "full", hot_key_share=1, traffic=surge(50, 1500)),
        capped("watched", None),
        on_demand("watched-keys", None, hot_key_share=1, traffic=surge(50, 1500)),
        on_demand("watched-quota", None, warm=40_000, traffic=surge(50, 50_000)),
        aws={"burst_credit_seconds": 0},
    ).run(16)
    made = []

    def note(answer, call):
        if not running.get() and call.service != "sts":  # GetCallerIdentity needs no right
            made.append((f"{PREFIXES.get(call.service, call.service)}:{call.operation}", *resource_of(call, played)))
        return answer(call)

    def run(commands):
        made.clear()
        for command in commands:
            world = World(lambda *_: played.region.wire.session(), played)
            result = CliRunner().invoke(app, shlex.split(command), obj=world, catch_exceptions=False)
            assert result.exit_code in (0, 1), result.output
        return made.copy()

    played.region.wire.interceptors.append(note)
    return run(READING), run(f"{command} --yes" for command in OVERRULING)


@pytest.fixture(params=["construct", "export"])
def policies(request, granted, exported):
    """The read-only statements, the on-call's, and the ARN of the guard's topic."""
    if request.param == "export":
        files = (exported.read_only_policy, exported.on_call_policy)
        topic = f"arn:aws:sns:{REGION}:{ACCOUNT}:StackSet-Production-1-{granted.id_of(topic_of(granted))}-a1B2"
        return *(json.loads(file.read_text())["Statement"] for file in files), topic
    roles = sorted(role for each in granted.of_type("ManagedPolicy").values() for role in each.get("Roles", ()))
    day, night, viewer = (next(role for role in roles if name in role) for name in ("Day", "Night", "Viewer"))
    assert granted.statements(day) == granted.statements(night)
    return granted.statements(viewer), granted.statements(day), topic_of(granted)


def topic_of(template):
    return template.properties(template.function("timer"))["Environment"]["Variables"][names.TOPIC_VARIABLES["text"]]


def test_each_policy_allows_every_call_of_its_commands(policies, calls):
    (read_only, on_call, topic), (reading, overruling) = policies, calls

    def denied(statements, made):
        return {
            action
            for action, arn, context in made
            if not allowed_by(statements, action, topic if action.startswith("sns:") else arn, context)
        }

    assert denied(read_only, reading) == denied(on_call, reading + overruling) == set()
    assert denied(read_only, overruling) == {
        "application-autoscaling:RegisterScalableTarget",
        *("dynamodb:PutItem", "dynamodb:UpdateContributorInsights", "dynamodb:UpdateItem", "dynamodb:UpdateTable"),
        "servicequotas:RequestServiceQuotaIncrease",
    }


def test_the_on_call_can_touch_no_item_of_yours_and_read_no_other_topics_subscribers(policies):
    _, on_call, _ = policies

    for action in ("GetItem", "Query", "PutItem", "UpdateItem"):
        assert allowed_by(on_call, f"dynamodb:{action}", LEDGER)
        assert not allowed_by(on_call, f"dynamodb:{action}", ORDERS)
    assert not allowed_by(on_call, "sns:ListSubscriptionsByTopic", f"arn:aws:sns:{REGION}:{ACCOUNT}:billing")
    assert not allowed_by(on_call, "cloudwatch:DeleteAlarms", "*")
