"""Writes settings as the code that owns a table declares them, in CDK, CloudFormation and Terraform."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from textwrap import indent

from throttle_guard.aws import scaling
from throttle_guard.core.model.table import MODE, SCALING_BOUNDS, Mode, Setting, SettingKind, Value

TITLES = {"cdk": "CDK (Python)", "cloudformation": "CloudFormation", "terraform": "Terraform"}


@dataclass(frozen=True)
class Dialect:
    place: Callable[[str, Setting], str]  # where a setting of this table is declared
    lines: Mapping[SettingKind, tuple[str, str]]  # the block around each, if any, and its text
    block: str = ""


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


_DIALECTS = {
    "cdk": Dialect(
        _in_cdk,
        {
            SettingKind.MODE: ("", "billing_mode=dynamodb.BillingMode.PAY_PER_REQUEST,"),
            SettingKind.ON_DEMAND_MAX: ("", "max_{direction}_request_units={value},"),
            SettingKind.CAPACITY: ("", "{direction}_capacity={value},"),
            SettingKind.SCALING_MIN: ("", "min_capacity={value},"),
            SettingKind.SCALING_MAX: ("", "max_capacity={value},"),
            SettingKind.INSIGHTS: (
                "contributor_insights_specification=dynamodb.ContributorInsightsSpecification",
                "enabled=True, mode=dynamodb.ContributorInsightsMode.THROTTLED_KEYS",
            ),
        },
        "{name}(\n{body}\n),",
    ),
    "cloudformation": Dialect(
        _in_cloudformation,
        {
            SettingKind.MODE: ("", "BillingMode: PAY_PER_REQUEST"),
            SettingKind.ON_DEMAND_MAX: ("OnDemandThroughput", "Max{Direction}RequestUnits: {value}"),
            SettingKind.CAPACITY: ("ProvisionedThroughput", "{Direction}CapacityUnits: {value}"),
            SettingKind.SCALING_MIN: ("", "MinCapacity: {value}"),
            SettingKind.SCALING_MAX: ("", "MaxCapacity: {value}"),
            SettingKind.INSIGHTS: ("ContributorInsightsSpecification", "Enabled: true\nMode: THROTTLED_KEYS"),
        },
        "{name}:\n{body}",
    ),
    "terraform": Dialect(
        _in_terraform,
        {
            SettingKind.MODE: ("", 'billing_mode = "PAY_PER_REQUEST"'),
            SettingKind.ON_DEMAND_MAX: ("on_demand_throughput", "max_{direction}_request_units = {value}"),
            SettingKind.CAPACITY: ("", "{direction}_capacity = {value}"),
            SettingKind.SCALING_MIN: ("", "min_capacity = {value}"),
            SettingKind.SCALING_MAX: ("", "max_capacity = {value}"),
            SettingKind.INSIGHTS: ("", 'mode = "THROTTLED_KEYS"'),
        },
        "{name} {{\n{body}\n}}",
    ),
}


def declarations(table: str, values: Mapping[Setting, Value]) -> dict[str, str]:
    """By dialect: the lines that change, each under a comment that says where they go."""
    switched = values.get(MODE) == Mode.ON_DEMAND
    obsolete = (SettingKind.CAPACITY, *SCALING_BOUNDS) if switched else ()
    values = {setting: value for setting, value in values.items() if value and setting.kind not in obsolete}
    note = ["# Remove the provisioned capacity and auto scaling of the table and its indexes."] if switched else []
    return {name: "\n".join([*_write(dialect, table, values), *note]) for name, dialect in _DIALECTS.items()}


def _write(dialect: Dialect, table: str, values: Mapping[Setting, Value]) -> list[str]:
    places: dict[str, dict[str, list[str]]] = {}
    for setting, value in values.items():
        block, line = dialect.lines[setting.kind]
        direction = setting.direction or ""
        blocks = places.setdefault(dialect.place(table, setting), {})
        blocks.setdefault(block, []).append(line.format(direction=direction, Direction=direction.title(), value=value))
    written = []
    for place, blocks in places.items():
        written.append(f"# {place}")
        for name, lines in blocks.items():
            written += [dialect.block.format(name=name, body=indent("\n".join(lines), "  "))] if name else lines
    return written
