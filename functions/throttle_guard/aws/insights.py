"""Reads Contributor Insights. Key values can be personal data, so only the command line may ask for them."""

from datetime import UTC, datetime
from typing import Any, NamedTuple

from throttle_guard.aws.clients import Clients
from throttle_guard.aws.errors import translated
from throttle_guard.core.durations import MINUTE
from throttle_guard.core.model.table import Insights

HOT_KEYS_SECONDS = 15 * MINUTE


class HotKey(NamedTuple):
    share: float  # of the throttles that the report counts
    value: str | None


def resource(table: str, index: str | None) -> dict[str, Any]:
    return {"TableName": table} | ({"IndexName": index} if index else {})


@translated()
def mode(aws: Clients, table: str, index: str | None) -> Insights:
    found = aws.dynamodb.describe_contributor_insights(**resource(table, index))
    if found["ContributorInsightsStatus"] == "FAILED":
        return Insights.FAILED
    if found["ContributorInsightsStatus"] in ("DISABLED", "DISABLING"):
        return Insights.OFF
    return Insights.THROTTLED_KEYS if found.get("ContributorInsightsMode") == "THROTTLED_KEYS" else Insights.ALL_KEYS


@translated()
def hot_keys(aws: Clients, table: str, index: str | None, now: float, *, with_values: bool = False) -> list[HotKey]:
    """The most throttled partition keys, worst first. Empty while Contributor Insights is off or has no data."""
    rules = aws.dynamodb.describe_contributor_insights(**resource(table, index)).get("ContributorInsightsRuleList", ())
    # PKT is the rule for the most throttled partition keys.
    rule = next((rule for rule in rules if rule.startswith("DynamoDBContributorInsights-PKT-")), None)
    if rule is None:
        return []
    keys = aws.cloudwatch.get_insight_rule_report(
        RuleName=rule,
        StartTime=datetime.fromtimestamp(now - HOT_KEYS_SECONDS, UTC),
        EndTime=datetime.fromtimestamp(now, UTC),
        Period=MINUTE,
        MaxContributorCount=25,
    )["Contributors"]
    total = sum(key["ApproximateAggregateValue"] for key in keys)
    return [
        HotKey(key["ApproximateAggregateValue"] / total, ", ".join(key["Keys"]) if with_values else None)
        for key in keys
        if total
    ]
