"""Writes settings as the code that owns a table declares them, in CDK, CloudFormation and Terraform."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from textwrap import indent

from throttle_guard.aws import scaling
from throttle_guard.core.model.table import MODE, SCALING_BOUNDS, Direction, Mode, Setting, SettingKind, Side, Value

TITLES = {
    "cdk": "CDK (Python), Table",
    "cdk_table_v2": "CDK (Python), TableV2",
    "cdk_typescript": "CDK (TypeScript), Table",
    "cdk_typescript_table_v2": "CDK (TypeScript), TableV2",
    "cloudformation": "CloudFormation",
    "terraform": "Terraform",
}

Nested = tuple[str, ...]  # the first line of each block around a setting, from the outside in, and then its own text
Tree = dict[str, "Tree"]


@dataclass(frozen=True)
class Dialect:
    location: Callable[[str, Setting], str]  # where a setting of this table is declared
    text: Callable[[Setting], Nested]
    policy_location: Callable[[str, Setting], str]  # likewise, for the scaling policy of the setting's side
    policy_text: Callable[[Setting], Nested]
    block_end: str  # the line that closes a block, if any
    is_typescript: bool = False  # `location` and `text` are Python, which is then translated


def _in_cdk(table: str, setting: Setting) -> str:
    if setting.kind in SCALING_BOUNDS and setting.index:
        return f'table.auto_scale_global_secondary_index_{setting.direction}_capacity("{setting.index}", ...)'
    if setting.kind in SCALING_BOUNDS:
        return f"table.auto_scale_{setting.direction}_capacity(...)"
    if setting.index:
        return f'table.add_global_secondary_index(index_name="{setting.index}", ...)'
    return "dynamodb.Table(...)"


def _in_cloudformation(table: str, setting: Setting) -> str:
    if setting.kind in SCALING_BOUNDS:
        return f"AWS::ApplicationAutoScaling::ScalableTarget {_target(table, setting)}"
    if setting.index:
        return f"AWS::DynamoDB::Table, under GlobalSecondaryIndexes: {setting.index}"
    return "AWS::DynamoDB::Table"


def _in_terraform(table: str, setting: Setting) -> str:
    if setting.kind in SCALING_BOUNDS:
        return f"aws_appautoscaling_target {_target(table, setting)}"
    if setting.kind == SettingKind.INSIGHTS:
        resource = "aws_dynamodb_contributor_insights"
        return f"{resource} for index {setting.index}" if setting.index else resource
    if setting.index:
        return f"aws_dynamodb_table, in global_secondary_index {setting.index}"
    return "aws_dynamodb_table"


def _target(table: str, setting: Setting) -> str:
    return "for {ResourceId}, {ScalableDimension}".format_map(scaling.target(table, setting.side))


def _in_table_v2(table: str, setting: Setting) -> str:
    location = "dynamodb.TableV2(...)"
    if setting.kind == SettingKind.INSIGHTS:  # an index has no such property, and takes the table's
        return location
    return f"{location}, in its global secondary index {setting.index}" if setting.index else location


_BILLING_MODES: Mapping[Value, str] = {Mode.ON_DEMAND: "PAY_PER_REQUEST", Mode.PROVISIONED: "PROVISIONED"}
_CDK_TARGET = "target_utilization_percent={value},"
_CDK: Mapping[SettingKind, Nested] = {
    SettingKind.MODE: ("billing_mode=dynamodb.BillingMode.{value},",),
    SettingKind.ON_DEMAND_MAX: ("max_{direction}_request_units={value},",),
    SettingKind.CAPACITY: ("{direction}_capacity={value},",),
    SettingKind.SCALING_MIN: ("min_capacity={value},",),
    SettingKind.SCALING_MAX: ("max_capacity={value},",),
    SettingKind.INSIGHTS: (
        "contributor_insights_specification=dynamodb.ContributorInsightsSpecification(",
        "enabled=True,\nmode=dynamodb.ContributorInsightsMode.THROTTLED_KEYS,",
    ),
}
_CLOUDFORMATION: Mapping[SettingKind, Nested] = {
    SettingKind.MODE: ("BillingMode: {value}",),
    SettingKind.ON_DEMAND_MAX: ("OnDemandThroughput:", "Max{Direction}RequestUnits: {value}"),
    SettingKind.CAPACITY: ("ProvisionedThroughput:", "{Direction}CapacityUnits: {value}"),
    SettingKind.SCALING_MIN: ("MinCapacity: {value}",),
    SettingKind.SCALING_MAX: ("MaxCapacity: {value}",),
    SettingKind.INSIGHTS: ("ContributorInsightsSpecification:", "Enabled: true\nMode: THROTTLED_KEYS"),
}
_TERRAFORM: Mapping[SettingKind, Nested] = {
    SettingKind.MODE: ('billing_mode = "{value}"',),
    SettingKind.ON_DEMAND_MAX: ("on_demand_throughput {{", "max_{direction}_request_units = {value}"),
    SettingKind.CAPACITY: ("{direction}_capacity = {value}",),
    SettingKind.SCALING_MIN: ("min_capacity = {value}",),
    SettingKind.SCALING_MAX: ("max_capacity = {value}",),
    SettingKind.INSIGHTS: ('mode = "THROTTLED_KEYS"',),
}


def _autoscaled(setting: Setting) -> Nested:
    """A TableV2's own throughput goes inside `billing`, and an index's does not."""
    provisioned = () if setting.index else ("billing=dynamodb.Billing.provisioned(",)
    return (*provisioned, "{direction}_capacity=dynamodb.Capacity.autoscaled(")


def _table_v2(setting: Setting) -> Nested:
    on_demand, autoscaled = () if setting.index else ("billing=dynamodb.Billing.on_demand(",), _autoscaled(setting)
    match setting.kind:
        case SettingKind.MODE:
            return on_demand
        case SettingKind.ON_DEMAND_MAX:
            return (*on_demand, *_CDK[setting.kind])
        case SettingKind.CAPACITY if setting.direction == Direction.READ:
            return (*autoscaled[:-1], "read_capacity=dynamodb.Capacity.fixed({value}),")
        case SettingKind.CAPACITY:  # TableV2 refuses fixed write capacity
            return (*autoscaled, "min_capacity={value},\nmax_capacity={value},")
        case SettingKind.INSIGHTS:
            return _CDK[setting.kind]
        case _:
            return (*autoscaled, *_CDK[setting.kind])


_TABLE = Dialect(
    _in_cdk,
    lambda setting: _CDK[setting.kind],
    lambda table, setting: f"{_in_cdk(table, setting)}.scale_on_utilization(...)",
    lambda _: (_CDK_TARGET,),
    "),",
)
_TABLE_V2 = Dialect(_in_table_v2, _table_v2, _in_table_v2, lambda setting: (*_autoscaled(setting), _CDK_TARGET), "),")
_DIALECTS = {
    "cdk": _TABLE,
    "cdk_table_v2": _TABLE_V2,
    "cdk_typescript": replace(_TABLE, is_typescript=True),
    "cdk_typescript_table_v2": replace(_TABLE_V2, is_typescript=True),
    "cloudformation": Dialect(
        _in_cloudformation,
        lambda setting: _CLOUDFORMATION[setting.kind],
        lambda table, setting: f"AWS::ApplicationAutoScaling::ScalingPolicy {_target(table, setting)}",
        lambda _: ("TargetTrackingScalingPolicyConfiguration:", "TargetValue: {value}"),
        "",
    ),
    "terraform": Dialect(
        _in_terraform,
        lambda setting: _TERRAFORM[setting.kind],
        lambda table, setting: f"aws_appautoscaling_policy {_target(table, setting)}",
        lambda _: ("target_tracking_scaling_policy_configuration {{", "target_value = {value}"),
        "}",
    ),
}
_OBSOLETE = {Mode.ON_DEMAND: (SettingKind.CAPACITY, *SCALING_BOUNDS), Mode.PROVISIONED: (SettingKind.ON_DEMAND_MAX,)}
_REMOVALS = {
    Mode.ON_DEMAND: "Remove the provisioned capacity and auto scaling of the table and its indexes.",
    Mode.PROVISIONED: "Remove any on-demand maximums of the table and its indexes.",
}


def declarations(table: str, values: Mapping[Setting, Value], targets: Mapping[Side, int] = {}) -> dict[str, str]:
    """By dialect: the lines that change, each under a comment that says where they go. `targets` are in percent."""
    mode = Mode(str(values[MODE])) if MODE in values else None
    obsolete, notes = (_OBSOLETE[mode], [_REMOVALS[mode]]) if mode else ((), [])
    values = {setting: value for setting, value in values.items() if value and setting.kind not in obsolete}
    return {name: "\n".join(_write(dialect, table, values, targets, notes)) for name, dialect in _DIALECTS.items()}


def _write(
    dialect: Dialect, table: str, values: Mapping[Setting, Value], targets: Mapping[Side, int], notes: list[str]
) -> Iterator[str]:
    if dialect.text is _table_v2 and values.get(MODE) == Mode.PROVISIONED:
        # Its `billing` says the mode, and an auto-scaled side has no capacity besides its bounds.
        values = {setting: value for setting, value in values.items() if setting.kind in SCALING_BOUNDS}
    locations: Tree = {}

    def add(location: str, lines: Nested, direction: str, value: Value) -> None:
        tree: Tree = locations.setdefault(location, {})
        value = _BILLING_MODES.get(value, value)
        for line in lines:
            tree = tree.setdefault(line.format(direction=direction, Direction=direction.title(), value=value), {})

    for setting, value in values.items():
        add(dialect.location(table, setting), dialect.text(setting), setting.direction or "", value)
    for side, percent in targets.items():
        bound = side.setting(SettingKind.SCALING_MIN)
        add(dialect.policy_location(table, bound), dialect.policy_text(bound), side.direction, percent)
    for note in notes:
        locations[note] = {}
    for location, tree in locations.items():
        yield f"// {_location_in_typescript(location)}" if dialect.is_typescript else f"# {location}"
        for block in _blocks(tree, dialect.block_end):
            yield _in_typescript(block) if dialect.is_typescript else block


def _blocks(tree: Tree, block_end: str) -> Iterator[str]:
    for line, inner in tree.items():
        if inner:
            yield "\n".join(filter(None, (line, indent("\n".join(_blocks(inner, block_end)), "  "), block_end)))
        else:
            yield line + block_end if line.endswith("(") else line


def _camel_case(code: str) -> str:
    return re.sub(r"_([a-z])", lambda found: found[1].upper(), code)


def _in_typescript(python: str) -> str:
    """Keyword arguments become an object's properties, and a struct becomes a plain object."""
    code = _camel_case(python).replace("=", ": ").replace("True", "true")
    if "dynamodb.ContributorInsightsSpecification(" in code:
        return code.replace("dynamodb.ContributorInsightsSpecification(", "{").replace("),", "},")
    return re.sub(r"(?m)^( *)\),$", r"\1}),", code.replace("(\n", "({\n"))


def _location_in_typescript(python: str) -> str:
    """What follows the bracket may be an index's name, which keeps its underscores."""
    called, bracket, rest = python.partition("(")
    rest = re.sub(r'^index_name=(".*"), \.\.\.', r"{ indexName: \1, ... }", rest)
    rest = re.sub(r"\)\.\w+\(", lambda method: _camel_case(method[0]), rest)
    return ("new " if called.startswith("dynamodb.") else "") + _camel_case(called) + bracket + rest
