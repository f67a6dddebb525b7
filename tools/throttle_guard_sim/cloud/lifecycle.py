"""CreateTable and DeleteTable, for tables whose throughput is simulated."""

from throttle_guard_sim.cloud.account import Account, Json, RefusedError
from throttle_guard_sim.cloud.physics import DIRECTIONS
from throttle_guard_sim.scenario import TableSpec


class Lifecycle:
    def __init__(self, account: Account) -> None:
        self._account = account

    def create_table(self, request: Json) -> Json:
        name, indexes = request["TableName"], request.get("GlobalSecondaryIndexes", ())
        on_demand = request.get("BillingMode") == "PAY_PER_REQUEST"
        if name in self._account.tables:
            raise RefusedError("ResourceInUseException", f"Table already exists: {name}")
        keys = {key["AttributeName"] for part in (request, *indexes) for key in part["KeySchema"]}
        if keys != {attribute["AttributeName"] for attribute in request["AttributeDefinitions"]}:
            raise RefusedError("ValidationException", "The keys do not exactly match AttributeDefinitions")
        spec = {
            "name": name,
            "mode": "on-demand" if on_demand else "provisioned",
            "tags": {tag["Key"]: tag["Value"] for tag in request.get("Tags", ())},
            "indexes": [{"name": index["IndexName"], **_sides(index, on_demand)} for index in indexes],
        }
        table = self._account.add_table(name, TableSpec.model_validate(spec | _sides(request, on_demand)))
        table.key, table.creating = [key["AttributeName"] for key in request["KeySchema"]], True
        self._account.later(self._account.aws.update_seconds, table, lambda: setattr(table, "creating", False))
        return {"TableDescription": {"TableName": name, "TableId": table.id, "TableStatus": "CREATING"}}

    def delete_table(self, request: Json) -> Json:
        table = self._account.table(request["TableName"])
        if table.creating or table.is_updating or any(resource.warmings for resource in table.resources.values()):
            raise RefusedError("ResourceInUseException", "Attempt to change a resource which is still in use")
        self._account.drop_table(table.name)
        return {"TableDescription": {"TableName": table.name, "TableId": table.id, "TableStatus": "DELETING"}}


def _sides(part: Json, on_demand: bool) -> Json:
    capacities, maximums = part.get("ProvisionedThroughput", {}), part.get("OnDemandThroughput", {})
    if on_demand == bool(capacities) or (maximums and not on_demand):
        raise RefusedError("ValidationException", "The throughput settings do not fit the BillingMode")
    return {
        direction: {
            "capacity": capacities.get(f"{direction.title()}CapacityUnits"),
            "maximum": maximums.get(f"Max{direction.title()}RequestUnits"),
        }
        for direction in DIRECTIONS
    }
