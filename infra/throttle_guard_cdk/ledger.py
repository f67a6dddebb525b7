"""The table that remembers the owners' original settings."""

from typing import cast

from aws_cdk import CfnResource, RemovalPolicy
from aws_cdk import aws_dynamodb as dynamodb
from constructs import Construct

from throttle_guard.core import names

# CloudFormation would take a new logical ID for a new table, so this one is the same wherever the construct sits.
LOGICAL_ID = "ThrottleGuardLedger"


def build_ledger(scope: Construct) -> dynamodb.Table:
    ledger = dynamodb.Table(
        scope,
        "Ledger",
        table_name=names.LEDGER_NAME,
        partition_key=_text("pk"),
        sort_key=_text("sk"),
        billing_mode=dynamodb.BillingMode.PAY_PER_REQUEST,
        time_to_live_attribute="expires_at",
        point_in_time_recovery_specification=dynamodb.PointInTimeRecoverySpecification(
            point_in_time_recovery_enabled=True
        ),
        # Without the ledger, a later guard would take this one's raises for the owners' own settings.
        removal_policy=RemovalPolicy.RETAIN,
        deletion_protection=True,
    )
    ledger.add_global_secondary_index(
        index_name=names.AGENDA_INDEX,
        partition_key=_text("agenda"),
        sort_key=_text("pk"),
        projection_type=dynamodb.ProjectionType.INCLUDE,
        non_key_attributes=["summary"],
    )
    cast(CfnResource, ledger.node.default_child).override_logical_id(LOGICAL_ID)
    return ledger


def _text(name: str) -> dynamodb.Attribute:
    return dynamodb.Attribute(name=name, type=dynamodb.AttributeType.STRING)
