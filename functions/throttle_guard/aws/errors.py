"""Classifies AWS errors. One error code can be either temporary or lasting, so the message is matched too."""

from collections.abc import Iterator
from contextlib import contextmanager

from botocore.exceptions import BotoCoreError, ClientError

from throttle_guard.core import text
from throttle_guard.core.model.change import Failure, Fault

# The messages of the LimitExceededExceptions that last. Others, such as too many simultaneous updates, are temporary.
QUOTA_MESSAGES = (
    "is above the per table maximum",
    "is above the per index maximum",
    "exceeds TableMax",
    "limit to be exceeded for the account",
)
# Both mappings are keyed by a substring. The first match wins, and messages are tried before codes.
_BY_MESSAGE = {
    **dict.fromkeys(QUOTA_MESSAGES, Fault.REFUSED),
    "User is missing the following permissions": Fault.DENIED,
    "KMS key": Fault.DENIED,
    "decreases are limited": Fault.LATER,
    "Update to PayPerRequest": Fault.LATER,
    # The table is not as it was last read.
    "will not change": Fault.PASSING,
    "decreasing WarmThroughput is not supported": Fault.PASSING,
    "BillingMode is P": Fault.PASSING,
    "ProvisionedThroughput must be specified for index": Fault.PASSING,
    "table mode is not scalable": Fault.PASSING,
}
_BY_CODE = {
    "AccessDenied": Fault.DENIED,
    "AuthorizationError": Fault.DENIED,
    "ResourceAlreadyExists": Fault.ALREADY_REQUESTED,
    "Throttl": Fault.PASSING,
    "TooManyRequests": Fault.PASSING,
    "LimitExceeded": Fault.PASSING,
    "ProvisionedThroughputExceeded": Fault.PASSING,
    "ResourceInUse": Fault.PASSING,
    "ResourceNotFound": Fault.PASSING,
    "ConcurrentUpdate": Fault.PASSING,
}


class AwsError(Exception):
    def __init__(self, operation: str, code: str, message: str, fault: Fault) -> None:
        super().__init__(f"{operation} failed with {code}: {message}".rstrip(":. "))
        self.operation, self.code, self.message, self.fault = operation, code, message, fault

    @property
    def failure(self) -> Failure:
        return Failure(self.fault, str(self), self.fix)

    @property
    def explanation(self) -> str:
        """What AWS said, and what a person can do about it."""
        return text.failure(self.failure)

    @property
    def fix(self) -> str:
        """What a person can do about a denied call."""
        if self.fault != Fault.DENIED:
            return ""
        if "KMS" in self.code or "KMS key" in self.message:
            return "A KMS key refuses the guard: allow its role in the key's policy, and pass the key in `table_keys`."
        if self.operation == "RegisterScalableTarget":
            return (
                "Auto scaling checks that its caller may also update the table and manage CloudWatch alarms. "
                "List the table under [tables] and deploy again, and check for a service control policy against these."
            )
        if self.operation in ("UpdateTable", "UpdateContributorInsights"):
            return (
                "If the table opts in by its tag, the tag must stay on it, and attribute-based access control must be "
                "on for the account (DynamoDB console, Settings). Or list the table under [tables] and deploy again."
            )
        return (
            f"Allow {self.operation} to the caller, and check for a service control or resource policy that denies it."
        )


@contextmanager
def translated() -> Iterator[None]:
    """Raise botocore's errors as AwsError. Also a decorator."""
    try:
        yield
    except ClientError as error:
        code, message = error.response["Error"].get("Code", ""), error.response["Error"].get("Message", "")
        faults = [fault for fragment, fault in _BY_MESSAGE.items() if fragment in message]
        faults += [fault for fragment, fault in _BY_CODE.items() if fragment in code]
        is_server_error = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 400) >= 500
        fault = Fault.UNKNOWN if is_server_error else next(iter(faults), Fault.REFUSED)
        raise AwsError(error.operation_name, code, message, fault) from error
    except BotoCoreError as error:
        raise AwsError("A call to AWS", type(error).__name__, str(error), Fault.UNKNOWN) from error
