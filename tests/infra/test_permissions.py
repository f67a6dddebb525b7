import json

import pytest

from tests.infra.template import ACCOUNT, REGION
from throttle_guard.core.config import Config
from throttle_guard_cdk import ThrottleGuardStack

pytestmark = pytest.mark.xdist_group("cdk")

TAG = "aws:ResourceTag/throttle-guard"
UPDATE = {"dynamodb:UpdateTable"}
SCALING = {"application-autoscaling:RegisterScalableTarget", "cloudwatch:PutMetricAlarm", "cloudwatch:DeleteAlarms"}
HOT_KEYS = {
    "dynamodb:DescribeContributorInsights",
    "dynamodb:UpdateContributorInsights",
    "cloudwatch:GetInsightRuleReport",
    "iam:CreateServiceLinkedRole",
}
MIXED = """
tag_profiles = ["reversible"]
[tables]
"orders-*" = "reversible"
"orders-archive" = "off"
sessions = "full"
audit = "observe"
"""


def table_arn(name):
    return f"arn:aws:dynamodb:{REGION}:{ACCOUNT}:table/{name}"


def granted(template, handler="timer"):
    statements = template.statements(template.role_of(handler))
    return {action for each in statements if each["Effect"] == "Allow" for action in each["Action"]}


def may(template, action, table, context=None):
    (verdict,) = {
        template.allows(template.role_of(handler), f"dynamodb:{action}", table_arn(table), context)
        for handler in ("signal", "timer")
    }
    return verdict


def test_by_default_the_guard_writes_only_to_its_own_resources(configured):
    template = configured()
    own = {template.arn(id) for id, each in template.resources.items() if each["Type"].startswith("AWS::")}
    own.add(table_arn("throttle-guard-ledger"))

    for statement in template.statements(template.role_of("timer")):
        if statement["Effect"] == "Allow" and not all(arn.split("/index/")[0] in own for arn in statement["Resource"]):
            for action in statement["Action"]:
                assert action.split(":")[1].startswith(("Describe", "List", "GetMetricData"))
    assert may(template, "DescribeTable", "orders")
    assert not may(template, "GetItem", "orders")


@pytest.mark.parametrize(
    ("profile", "actions"),
    [
        ("remedies = []", set()),
        ('remedies = ["raise-maximum"]', UPDATE),
        ('remedies = ["prewarm"]', UPDATE),
        ('remedies = ["switch-mode"]', UPDATE),
        ('remedies = ["raise-capacity"]', UPDATE | SCALING),
        ('remedies = ["request-quota"]', {"servicequotas:RequestServiceQuotaIncrease", "iam:CreateServiceLinkedRole"}),
        ('remedies = ["find-hot-keys"]', HOT_KEYS),
        ("anticipate = true", {"tag:GetResources"}),
    ],
)
def test_a_profile_adds_only_the_rights_that_it_needs(configured, profile, actions):
    template = configured(f'tables.orders = "mine"\nprofiles.unused.extends = "full"\n[profiles.mine]\n{profile}')

    assert granted(template) - granted(configured()) == actions


def test_anticipating_adds_no_right_to_do_what_cannot_be_undone(configured):
    template = configured('tables.orders = "anticipating"')

    assert granted(template) - granted(configured()) == UPDATE | SCALING | {"tag:GetResources"}
    assert may(template, "UpdateTable", "orders")
    assert not may(template, "UpdateTable", "users")


@pytest.mark.parametrize(
    ("table", "context", "allowed"),
    [
        ("orders-eu", None, True),
        ("sessions", None, True),
        ("sessions-old", None, False),
        ("audit", None, False),
        ("users", None, False),
        ("users", {TAG: "reversible"}, True),
    ],
)
def test_only_tables_that_opt_in_can_be_updated(configured, table, context, allowed):
    assert may(configured(MIXED), "UpdateTable", table, context) is allowed


@pytest.mark.parametrize("action", ["DeleteAlarms", "DescribeAlarms", "PutMetricAlarm"])
def test_auto_scaling_may_check_the_alarm_actions_with_no_alarm_name_and_the_role_may_not_use_them(configured, action):
    template = configured(MIXED)
    alarms = f"arn:aws:cloudwatch:{REGION}:{ACCOUNT}:alarm:"

    def allows(arn, *called_via):
        return template.allows(template.role_of("timer"), f"cloudwatch:{action}", arn, {"aws:CalledVia": called_via})

    for nameless in ("*", alarms, f"{alarms}*"):
        assert allows(nameless, "application-autoscaling.amazonaws.com")
        assert not allows(nameless, "cloudformation.amazonaws.com")
    assert not allows(f"{alarms}TargetTracking-table/orders-AlarmHigh")


def test_a_table_that_opts_out_can_still_be_restored(configured):
    assert may(configured(MIXED), "UpdateTable", "users", {TAG: "off"})
    assert may(configured(MIXED), "UpdateTable", "orders-archive")
    assert may(configured('default_profile = "full"\ntables.audit = "observe"'), "UpdateTable", "audit")


def test_a_tag_grants_nothing_unless_it_may_pick_an_acting_profile(configured):
    assert not may(configured(), "UpdateTable", "users", {TAG: "full"})


def test_contributor_insights_is_granted_table_by_table(configured):
    template = configured(MIXED)

    assert may(template, "UpdateContributorInsights", "sessions")
    assert may(template, "UpdateContributorInsights", "sessions/index/by-user")
    assert not may(template, "UpdateContributorInsights", "orders-eu")


def test_the_ledgers_settings_can_never_be_changed(configured):
    template = configured('default_profile = "full"\ntables.audit = "observe"')

    assert may(template, "PutItem", "throttle-guard-ledger")
    assert not may(template, "UpdateTable", "throttle-guard-ledger")
    assert not may(template, "UpdateContributorInsights", "throttle-guard-ledger/index/agenda")


@pytest.mark.parametrize("home", ["", REGION])
def test_other_regions_are_only_read_and_only_if_global_tables_opt_in(configured, home):
    template = configured('default_profile = "full"\n' + (f'global_tables.home_region = "{home}"' if home else ""))

    def may_in_a_peer(action, table):
        arn = f"arn:aws:dynamodb:ap-southeast-2:{ACCOUNT}:table/{table}"
        return template.allows(template.role_of("timer"), f"dynamodb:{action}", arn)

    assert may_in_a_peer("DescribeTable", "orders") == may_in_a_peer("GetItem", "throttle-guard-ledger") == bool(home)
    assert not may_in_a_peer("GetItem", "orders")
    assert not may_in_a_peer("UpdateTable", "orders")
    assert not may_in_a_peer("PutItem", "throttle-guard-ledger")


def test_a_read_only_guard_can_recognise_a_legacy_global_table(configured):
    arn, template = f"arn:aws:dynamodb::{ACCOUNT}:global-table/orders", configured()

    assert template.allows(template.role_of("timer"), "dynamodb:DescribeGlobalTable", arn)


def test_the_last_message_is_sent_by_a_role_that_can_change_no_table(configured):
    assert granted(configured(MIXED), "lifecycle") == {
        *("dynamodb:GetItem", "dynamodb:PutItem", "dynamodb:Query"),  # on the ledger
        *("sns:Publish", "kms:Decrypt", "kms:GenerateDataKey"),
        *("logs:CreateLogStream", "logs:PutLogEvents"),
    }


KEY = f"arn:aws:kms:{REGION}:{ACCOUNT}:key/1234abcd-12ab-34cd-56ef-1234567890ab"


@pytest.mark.parametrize("given", [KEY, "arn:aws:kms:*:*:key/*"])
def test_keys_of_tables_can_be_used_only_through_dynamodb(new_app, synthesize, given):
    template = synthesize(ThrottleGuardStack(new_app(), "ThrottleGuard", config=Config(), table_key_arns=[given]))
    role = template.role_of("signal")

    assert template.allows(role, "kms:Decrypt", KEY, {"kms:ViaService": f"dynamodb.{REGION}.amazonaws.com"})
    assert not template.allows(role, "kms:Decrypt", KEY)


@pytest.mark.parametrize(
    ("count", "name_length", "profile"), [(150, 30, "reversible"), (80, 30, "full"), (40, 255, "full")]
)
def test_a_long_list_of_tables_stays_within_iams_quotas(configured, count, name_length, profile):
    tables = [f"table-{number}-".ljust(name_length, "x") for number in range(count)]
    template = configured("\n".join(f'tables.{table} = "{profile}"' for table in tables))

    assert len(template.of_type("IAM::ManagedPolicy")) <= 10
    for kind, limit in (("IAM::Policy", 10_240), ("IAM::ManagedPolicy", 6_144)):
        for policy in template.of_type(kind).values():
            assert len(json.dumps(policy["PolicyDocument"], separators=(",", ":"))) <= limit
    assert all(may(template, "UpdateTable", table) for table in tables)
