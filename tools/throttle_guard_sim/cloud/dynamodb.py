"""DynamoDB's control plane, apart from UpdateTable. Each public method is the operation of the same name."""

from throttle_guard_sim.cloud.account import Account, Json, RefusedError, moment
from throttle_guard_sim.cloud.global_table import GlobalTables
from throttle_guard_sim.cloud.global_update import update_of
from throttle_guard_sim.cloud.physics import DIRECTIONS, Resource, Table
from throttle_guard_sim.cloud.replicas import describe_replication

INSIGHTS_MODES = {"THROTTLED_KEYS": "throttled-keys", "ACCESSED_AND_THROTTLED_KEYS": "all-keys", None: "off"}
CHANGES_PER_SECOND = 1


class DynamoDB:
    def __init__(self, account: Account, global_tables: GlobalTables) -> None:
        self._account, self._global_tables = account, global_tables
        self._changed_at = 0.0

    def describe_table(self, request: Json) -> Json:
        return {"Table": self._describe(self._account.table(request["TableName"]))}

    def update_table(self, request: Json) -> Json:
        update = update_of(self._account, self._global_tables, request)
        if self._account.clock.now() < self._changed_at + 1 / CHANGES_PER_SECOND:
            raise RefusedError(
                "ThrottlingException", "The rate of control plane requests made by this account is too high"
            )
        self._changed_at = self._account.clock.now()
        update.start()
        return {"TableDescription": self._describe(update.table)}

    def list_tables(self, request: Json) -> Json:
        names = sorted(name for name in self._account.tables if name > request.get("ExclusiveStartTableName", ""))
        page = names[: request.get("Limit", 100)]
        return {"TableNames": page} | ({"LastEvaluatedTableName": page[-1]} if page != names else {})

    def list_tags_of_resource(self, request: Json) -> Json:
        if request["ResourceArn"].split(":")[3] != self._account.region:
            raise RefusedError("ValidationException", "Invalid TableArn: it is not in this Region")
        tags = self._account.table(request["ResourceArn"].split("/")[1]).tags
        return {"Tags": [{"Key": key, "Value": value} for key, value in tags.items()]}

    def describe_limits(self, request: Json) -> Json:
        quotas = {"Table": self._account.aws.table_quota, "Account": self._account.aws.account_quota}
        return {
            f"{scope}Max{direction.title()}CapacityUnits": units
            for scope, units in quotas.items()
            for direction in DIRECTIONS
        }

    def update_contributor_insights(self, request: Json) -> Json:
        resource = self._account.resource(request["TableName"], request.get("IndexName"))
        is_on = request["ContributorInsightsAction"] == "ENABLE"
        mode = request.get("ContributorInsightsMode", "ACCESSED_AND_THROTTLED_KEYS") if is_on else None
        self._account.note(resource, "insights", INSIGHTS_MODES[resource.insights], INSIGHTS_MODES[mode])
        resource.insights, resource.insights_since = mode, self._account.second
        return {"ContributorInsightsStatus": "ENABLING" if is_on else "DISABLING"}

    def describe_contributor_insights(self, request: Json) -> Json:
        resource = self._account.resource(request["TableName"], request.get("IndexName"))
        if resource.insights is None:
            return {"ContributorInsightsStatus": "DISABLED"}
        rule_kinds = ["PKT"]  # the most throttled partition keys
        if resource.insights != "THROTTLED_KEYS":
            rule_kinds.append("PKC")  # and the most accessed ones
        return {
            "ContributorInsightsStatus": "ENABLED",
            "ContributorInsightsMode": resource.insights,
            "ContributorInsightsRuleList": [insight_rule(resource, kind) for kind in rule_kinds],
        }

    def _describe(self, table: Table) -> Json:
        on_demand = table.shows_on_demand
        own, *indexes = table.resources.values()
        description = {
            "TableName": table.name,
            "TableId": table.id,
            "TableArn": self._account.arn("dynamodb", f"table/{table.name}"),
            "TableStatus": "CREATING" if table.creating else _status(own),
            **self._throughput(own, on_demand),
        }
        if on_demand or table.switches:
            description["BillingModeSummary"] = {"BillingMode": "PAY_PER_REQUEST" if on_demand else "PROVISIONED"} | (
                {"LastUpdateToPayPerRequestDateTime": moment(table.switches[-1])} if table.switches else {}
            )
        if indexes:
            description["GlobalSecondaryIndexes"] = [
                {
                    "IndexName": index.index,
                    "IndexStatus": _status(index),
                    **self._throughput(index, on_demand),
                }
                for index in indexes
            ]
        if global_table := self._global_tables.of(table):
            description |= describe_replication(global_table, table)
        return description

    def _throughput(self, resource: Resource, on_demand: bool) -> Json:
        provisioned: Json = {}
        warm: Json = {}
        maximums: Json = {}
        for direction, lane in resource.lanes.items():
            provisioned[f"{direction.title()}CapacityUnits"] = 0 if on_demand else lane.capacity
            warm[f"{direction.title()}UnitsPerSecond"] = lane.warm
            if maximum := lane.shown_maximum:
                maximums[f"Max{direction.title()}RequestUnits"] = maximum
        provisioned["NumberOfDecreasesToday"] = resource.decreases_today(self._account.clock.now())
        if resource.increased_at:
            provisioned["LastIncreaseDateTime"] = moment(resource.increased_at)
        if resource.decreases:
            provisioned["LastDecreaseDateTime"] = moment(resource.decreases[-1])
        warm["Status"] = "UPDATING" if resource.warmings else "ACTIVE"
        throughput = {"ProvisionedThroughput": provisioned, "WarmThroughput": warm}
        if maximums:
            throughput["OnDemandThroughput"] = maximums
        return throughput


def _status(resource: Resource) -> str:
    return "UPDATING" if resource.table.switching or resource.updates else "ACTIVE"


def insight_rule(resource: Resource, kind: str) -> str:
    name = "-".join(filter(None, (resource.table.name, resource.index)))
    return f"DynamoDBContributorInsights-{kind}-{name}-{resource.insights_since:.0f}"
