"""Sees at synthesis that a protected table is global, and that the guard would only report on it."""

from typing import Any

import jsii
from aws_cdk import Annotations, IAspect, Stack, Token
from aws_cdk import aws_dynamodb as dynamodb
from constructs import IConstruct

from throttle_guard.core.config import Config

WARNING_ID = "throttle-guard:globalTable"


@jsii.implements(IAspect)
class GlobalTableWarning:
    """An aspect, so that it also sees a replica that is added after `protect()`. An imported table shows nothing."""

    def __init__(self, table: dynamodb.ITable, config: Config) -> None:
        self._table, self._homes = table, config.global_tables.home_regions

    def visit(self, node: IConstruct) -> None:
        if node.node.path == self._table.node.path and (why := self._why_nothing_changes()):
            Annotations.of(node).add_warning_v2(WARNING_ID, f"throttle-guard will only report on this table: {why}.")

    def _why_nothing_changes(self) -> str | None:
        resource, stack = self._table.node.default_child, Stack.of(self._table)
        if not isinstance(resource, dynamodb.CfnGlobalTable):
            # `Table` adds each of its replication_regions with a custom resource.
            has_replicas = any(_is_replica(child) for child in self._table.node.children)
            return self._without_a_home() if has_replicas else None
        replicas: list[dict[str, Any]] = stack.resolve(resource.replicas)
        if any(replica.get("globalTableSettingsReplicationMode") == "ENABLED" for replica in replicas):
            return "it is a multi-account global table"
        if len(replicas) < 2:  # TableV2 is a GlobalTable resource even in one Region
            return None
        if resource.multi_region_consistency == "STRONG":
            return "it is a strongly consistent global table"
        regions = [replica["region"] for replica in replicas]
        is_known = not Token.is_unresolved(stack.region)
        is_away = self._homes and all(home not in regions for home in self._homes)
        if is_away and is_known and resource.billing_mode == "PAY_PER_REQUEST":
            return f"only the home Region raises its maximums, and it has no replica in {' or '.join(self._homes)}"
        return self._without_a_home()

    def _without_a_home(self) -> str | None:
        return None if self._homes else "it is a global table, and [global_tables] names no home_region"


def _is_replica(child: IConstruct) -> bool:
    return getattr(child.node.default_child, "cfn_resource_type", None) == "Custom::DynamoDBReplica"
