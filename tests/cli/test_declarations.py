"""The CDK code that `keep` prints, against aws-cdk-lib itself."""

import re

import aws_cdk as cdk
import pytest
from aws_cdk import aws_dynamodb as dynamodb
from aws_cdk.assertions import Template

from tests.core.builders import INDEX_READS, INDEX_WRITES, READS, WRITES
from tests.core.plan_builders import capacity, maximum, scaling_max, scaling_min
from throttle_guard.core.model.table import MODE, Mode, Setting, SettingKind, Side
from throttle_guard_cli.declarations import declarations

KEY = {"partition_key": dynamodb.Attribute(name="pk", type=dynamodb.AttributeType.STRING)}
INSIGHTS = Setting(kind=SettingKind.INSIGHTS)
ON_DEMAND = {MODE: Mode.ON_DEMAND, maximum(WRITES): 701, maximum(READS): 702, maximum(INDEX_READS): 703, INSIGHTS: "on"}
FIXED = {capacity(WRITES): 701, capacity(READS): 702, capacity(INDEX_READS): 703, capacity(INDEX_WRITES): 704}
SCALED = {capacity(READS): 701, scaling_min(WRITES): 702, scaling_max(WRITES): 703, scaling_max(INDEX_WRITES): 704}


@pytest.mark.parametrize(
    ("dialect", "values"),
    [
        ("cdk", ON_DEMAND),
        ("cdk", FIXED),
        ("cdk_table_v2", ON_DEMAND),
        ("cdk_table_v2", FIXED),
        ("cdk_table_v2", SCALED),
    ],
)
def test_the_python_synthesizes_with_every_value(dialect, values):
    _, own, index, *_ = re.split(r"(?m)^#.*$", declarations("orders", values)[dialect])
    own, index = (eval(f"dict({lines})", {"dynamodb": dynamodb}) for lines in (own, index))
    stack = cdk.Stack()
    table = (dynamodb.Table if dialect == "cdk" else dynamodb.TableV2)(stack, "Orders", **KEY, **own)
    table.add_global_secondary_index(index_name="by-status", **KEY, **index)
    template = str(Template.from_stack(stack).to_json())
    assert set(map(int, re.findall(r": (70\d)\b", template))) == {
        each for each in values.values() if isinstance(each, int)
    }
    assert ("THROTTLED_KEYS" in template) == (INSIGHTS in values)


@pytest.mark.parametrize("dialect", ["cdk", "cdk_table_v2"])
def test_a_switch_to_provisioned_synthesizes_with_its_bounds_and_its_target(dialect):
    values = {MODE: Mode.PROVISIONED, capacity(READS): 9, capacity(WRITES): 9}
    values |= {
        bound(side): units for side in (READS, WRITES) for bound, units in ((scaling_min, 7), (scaling_max, 701))
    }
    _, *places, _ = re.split(r"(?m)^#.*$", declarations("orders", values, {READS: 81, WRITES: 82})[dialect])
    own, *others = (eval(f"dict({lines})", {"dynamodb": dynamodb}) for lines in places)
    stack = cdk.Stack()
    table = (dynamodb.Table if dialect == "cdk" else dynamodb.TableV2)(stack, "Orders", **KEY, **own)
    if others:
        table.auto_scale_read_capacity(**others[0]).scale_on_utilization(**others[2])
        table.auto_scale_write_capacity(**others[1]).scale_on_utilization(**others[3])
    template = str(Template.from_stack(stack).to_json())
    assert sorted(re.findall(r"'(?:TargetValue|MaxCapacity)': (\d+)", template)) == ["701", "701", "81", "82"]


def test_typescript_has_objects_for_keyword_arguments_and_keeps_an_indexs_name():
    code = declarations("orders", {scaling_max(WRITES): 9, INSIGHTS: "on", capacity(Side("by_user", "read")): 7})
    assert code["cdk_typescript_table_v2"].splitlines() == [
        "// new dynamodb.TableV2(...)",
        "billing: dynamodb.Billing.provisioned({",
        "  writeCapacity: dynamodb.Capacity.autoscaled({",
        "    maxCapacity: 9,",
        "  }),",
        "}),",
        "contributorInsightsSpecification: {",
        "  enabled: true,",
        "  mode: dynamodb.ContributorInsightsMode.THROTTLED_KEYS,",
        "},",
        "// new dynamodb.TableV2(...), in its global secondary index by_user",
        "readCapacity: dynamodb.Capacity.fixed(7),",
    ]
    assert '// table.addGlobalSecondaryIndex({ indexName: "by_user", ... })' in code["cdk_typescript"]


def test_an_index_of_a_table_v2_takes_contributor_insights_from_its_table():
    code = declarations("orders", {Setting(kind=SettingKind.INSIGHTS, index="by-status"): "on"})["cdk_table_v2"]
    stack = cdk.Stack()
    table = dynamodb.TableV2(stack, "Orders", **KEY, **eval(f"dict({code})", {"dynamodb": dynamodb}))
    table.add_global_secondary_index(index_name="by-status", **KEY)
    assert code.startswith("# dynamodb.TableV2(...)\n")
    assert str(Template.from_stack(stack).to_json()).count("THROTTLED_KEYS") == 2  # the table's and the index's
