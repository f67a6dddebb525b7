"""What AWS keeps about the account: quota requests, tags and the caller's identity."""

from throttle_guard_sim.cloud.account import ACCOUNT, Account, Change, Json, RefusedError, caller, paged

_QUOTAS = {
    "L-CF0CBE56": ("read", "table_quota"),
    "L-AB614373": ("write", "table_quota"),
    "L-34F6A552": ("read", "account_quota"),
    "L-34F8CCC8": ("write", "account_quota"),
}


class ServiceQuotas:
    """Requests stay pending."""

    def __init__(self, account: Account) -> None:
        self._account = account
        self._open: set[str] = set()

    def request_service_quota_increase(self, request: Json) -> Json:
        code, wanted = request["QuotaCode"], int(request["DesiredValue"])
        if request["ServiceCode"] != "dynamodb" or code not in _QUOTAS:
            raise RefusedError("NoSuchResourceException", "The quota does not exist.")
        direction, name = _QUOTAS[code]
        if code in self._open:
            message = "Only one open service quota increase request is allowed per quota."
            raise RefusedError("ResourceAlreadyExistsException", message)
        if wanted <= (present := getattr(self._account.aws, name)):
            raise RefusedError("IllegalArgumentException", "The value must be greater than the current quota.")
        self._open.add(code)
        second, region = self._account.second, self._account.region
        self._account.changes.append(
            Change(second, None, None, f"{direction}.quota", present, wanted, caller.get(), region)
        )
        return {"RequestedQuota": {"Status": "PENDING"}}


class Tagging:
    def __init__(self, account: Account) -> None:
        self._account = account

    def get_resources(self, request: Json) -> Json:
        found = [
            {
                "ResourceARN": self._account.arn("dynamodb", f"table/{name}"),
                "Tags": [{"Key": key, "Value": value} for key, value in table.tags.items()],
            }
            for name, table in self._account.tables.items()
            if table.tags and all(wanted["Key"] in table.tags for wanted in request.get("TagFilters", ()))
        ]
        token, size = request.get("PaginationToken"), request.get("ResourcesPerPage", 50)
        return paged(found, token, size, "ResourceTagMappingList", "PaginationToken")


class Sts:
    def get_caller_identity(self, request: Json) -> Json:
        return {"Account": ACCOUNT, "Arn": f"arn:aws:iam::{ACCOUNT}:role/{caller.get()}", "UserId": caller.get()}
