"""The construct in other people's apps."""

import json

import pytest
from aws_cdk import App, Environment, Stack
from aws_cdk import aws_dynamodb as dynamodb
from aws_cdk import aws_iam as iam
from aws_cdk import aws_kms as kms
from aws_cdk import aws_sns as sns

from tests.infra.template import ACCOUNT, REGION, Template
from throttle_guard import names
from throttle_guard.core.config import Config, Notify
from throttle_guard.inputs import InputError
from throttle_guard_cdk import ThrottleGuard, ThrottleGuardStack

pytestmark = pytest.mark.xdist_group("cdk")

ALIAS_ARN = f"arn:aws:kms:{REGION}:{ACCOUNT}:alias/operations"


@pytest.fixture
def stack(new_app):
    return Stack(new_app(), "Mine")


def new_table(scope, id):
    return dynamodb.TableV2(scope, id, partition_key=dynamodb.Attribute(name="id", type=dynamodb.AttributeType.STRING))


def environment(template, handler):
    return template.properties(template.function(handler))["Environment"]["Variables"]


def may(template, action, table):
    arn = f"arn:aws:dynamodb:{REGION}:{ACCOUNT}:table/{table}"
    return template.allows(template.role_of("timer"), f"dynamodb:{action}", arn)


def test_protect_opts_tables_in_and_the_grants_follow(stack, synthesize):
    guard = ThrottleGuard(stack, "Guard", config=Config())
    guard.protect(new_table(stack, "Orders"), "Full")
    guard.protect(dynamodb.Table.from_table_name(stack, "Sessions", "sessions"), "reversible")
    template = synthesize(stack)
    orders = template.find("DynamoDB::GlobalTable")

    for handler in ("signal", "timer"):
        tables = json.loads(environment(template, handler)[names.TABLES_VARIABLE])
        assert tables == [[orders, "full"], ["sessions", "reversible"]]
    assert may(template, "UpdateTable", orders)
    assert may(template, "UpdateTable", "sessions")
    assert may(template, "UpdateContributorInsights", f"{orders}/index/by-status")
    assert not may(template, "UpdateContributorInsights", "sessions")
    assert not may(template, "UpdateTable", "users")


def test_another_stack_can_have_its_table_protected_and_also_send_reports(stack, synthesize):
    shop = Stack(App.of(stack), "Shop")
    guard = ThrottleGuard(stack, "Guard", config=Config())
    guard.protect(new_table(shop, "Orders"), "reversible")
    guard.grant_send(iam.Role(shop, "Checkout", assumed_by=iam.ServicePrincipal("lambda.amazonaws.com")))
    template, shop_template = synthesize(stack), synthesize(shop)
    ((table, _),) = json.loads(environment(template, "timer")[names.TABLES_VARIABLE])
    (sending,) = shop_template.statements(shop_template.find("IAM::Role"))

    assert table.startswith("Shop:")
    assert may(template, "UpdateTable", table)
    assert sending["Action"] == ["events:PutEvents"]
    assert sending["Resource"] == [f"arn:aws:events:{REGION}:{ACCOUNT}:event-bus/throttle-guard"]


def test_protect_explains_what_it_refuses(stack):
    guard = ThrottleGuard(stack, "Guard", config=Config())
    *tables, one_more = [dynamodb.Table.from_table_name(stack, f"T{n}", f"table-{n}") for n in range(31)]
    for table in tables:
        guard.protect(table, "observe")

    with pytest.raises(InputError, match=r'protect\(Mine/T30\): .* did you mean "reversible"'):
        guard.protect(one_more, "reversable")
    with pytest.raises(InputError, match="already protected"):
        guard.protect(tables[0], "full")
    with pytest.raises(InputError, match="limit of 30 tables"):
        guard.protect(one_more, "full")


def test_an_existing_topic_and_key_are_used_in_place_of_new_ones(stack, synthesize):
    topic_arn = f"arn:aws:sns:{REGION}:{ACCOUNT}:operations"
    key_arn = f"arn:aws:kms:{REGION}:{ACCOUNT}:key/1234abcd-12ab-34cd-56ef-1234567890ab"
    ThrottleGuard(
        stack,
        "Guard",
        config=Config(notify=Notify(email=("team@example.com",))),
        topic=sns.Topic.from_topic_arn(stack, "Topic", topic_arn),
        key=kms.Key.from_key_arn(stack, "Key", key_arn),
    )
    template = synthesize(stack)
    role = template.role_of("timer")

    assert not template.of_type("KMS::Key")
    assert template.properties(template.find("SNS::Topic"))["KmsMasterKeyId"] == key_arn
    assert template.find("SNS::Subscription", TopicArn=topic_arn, Endpoint="team@example.com")
    assert environment(template, "timer")[names.TOPIC_VARIABLES["text"]] == topic_arn
    assert template.allows(role, "sns:Publish", topic_arn)
    assert topic_arn not in template.properties(template.find("Custom::ThrottleGuardDeliveryPolicy"))["TopicArns"]
    assert template.allows(role, "kms:GenerateDataKey", key_arn, {"kms:ViaService": f"sns.{REGION}.amazonaws.com"})


def test_a_key_given_by_its_alias_is_refused_with_the_fix(new_app):
    for make_alias in (
        lambda stack: kms.Alias.from_alias_name(stack, "Alias", "alias/operations"),
        lambda stack: kms.Key.from_key_arn(stack, "Alias", ALIAS_ARN),
        lambda stack: kms.Key(stack, "Key").add_alias("alias/operations"),
    ):
        first, second = Stack(new_app(), "Mine"), Stack(new_app(), "Mine")
        with pytest.raises(InputError, match=r"^key: Mine/.*Alias is an alias.* kms\.Key\.from_lookup"):
            ThrottleGuard(first, "Guard", config=Config(), key=make_alias(first))
        with pytest.raises(InputError, match=r"^table_keys: Mine/.*Alias is an alias"):
            ThrottleGuard(second, "Guard", config=Config(), table_keys=[make_alias(second)])


def test_a_key_that_is_looked_up_by_its_alias_is_granted_by_its_arn(new_app):
    stack = Stack(new_app(), "Mine", env=Environment(account=ACCOUNT, region=REGION))
    ThrottleGuard(stack, "Guard", config=Config(), key=kms.Key.from_lookup(stack, "Key", alias_name="alias/operations"))
    template = Template(App.of(stack).synth().get_stack_by_name("Mine").template)
    statements = template.statements(template.role_of("timer"))

    [[granted]] = [each["Resource"] for each in statements if "kms:Decrypt" in each["Action"]]
    assert granted.startswith(f"arn:aws:kms:{REGION}:{ACCOUNT}:key/")


@pytest.mark.parametrize("given", ["alias/operations", ALIAS_ARN, "1234abcd-12ab-34cd-56ef-1234567890ab"])
def test_table_key_arns_takes_only_the_arns_of_keys(new_app, given):
    with pytest.raises(InputError, match=f"^table_key_arns: .* aws kms describe-key --key-id {given} "):
        ThrottleGuardStack(new_app(), "ThrottleGuard", config=Config(), table_key_arns=[given])


def test_a_second_guard_for_the_same_region_is_refused_at_synthesis(stack):
    app, ireland = App.of(stack), Environment(account=ACCOUNT, region="eu-west-1")
    ThrottleGuard(stack, "Guard", config=Config())
    ThrottleGuard(Stack(app, "First", env=ireland), "Guard", config=Config())

    with pytest.raises(InputError, match="Mine/Guard already guards this account and Region"):
        ThrottleGuard(stack, "Again", config=Config())
    with pytest.raises(InputError, match="First/Guard already guards this account and Region"):
        ThrottleGuard(Stack(app, "Second", env=ireland), "Guard", config=Config())


def test_without_the_runtimes_python_synthesis_goes_on_and_says_how_to_get_it(stack, warnings_of, monkeypatch):
    monkeypatch.setattr("throttle_guard_cdk.bundle.find_compiler", lambda: None)
    ThrottleGuard(stack, "Guard", config=Config())

    assert any("python install 3.13" in text for _, text in warnings_of(stack))


def test_the_example_app_protects_its_table_and_leaves_its_topics_policy_alone(example):
    (stack,) = example("own_app.py")
    template = Template(stack.template)
    topic = environment(template, "signal")[names.TOPIC_VARIABLES["text"]]

    assert may(template, "UpdateTable", template.find("DynamoDB::GlobalTable"))
    assert template.id_of(topic).startswith("Operations")
    assert all(topic not in policy["Topics"] for policy in template.of_type("SNS::TopicPolicy").values())


def test_the_example_for_several_accounts_has_a_guard_in_each_account_and_region(example):
    stacks = example("several_accounts.py")

    assert len({(stack.environment.account, stack.environment.region) for stack in stacks}) == 4
    for stack in stacks:
        account, region = stack.environment.account, stack.environment.region
        template = Template(stack.template, account, region)
        statements = template.statements(template.role_of("timer"))
        places = {tuple(arn.split(":")[3:5]) for each in statements for arn in each["Resource"] if arn != "*"}

        assert places == {(region, account), ("", account)}  # a legacy global table's ARN names no Region
        assert environment(template, "timer")[names.ACCOUNT_VARIABLE] == account
        assert template.outputs["Dashboard"] == f"throttle-guard-{region}"
