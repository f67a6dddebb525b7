"""Names that the stack, the functions and the command line must agree on."""

import re

VERSION = "0.3.0"  # as in pyproject.toml; the functions' bundle has no package metadata

TAG_KEY = "throttle-guard"
LEDGER_NAME = "throttle-guard-ledger"
AGENDA_INDEX = "agenda"
METRICS_NAMESPACE = "ThrottleGuard"
METRICS_DIMENSIONS = {"service": "throttle-guard"}  # Powertools adds this to every metric
REJECTED_REPORTS_METRIC = "RejectedReports"

# The environment of the functions.
CONFIG_FILE_VARIABLE = "THROTTLE_GUARD_CONFIG_FILE"  # the validated configuration, as JSON
TABLES_VARIABLE = "THROTTLE_GUARD_TABLES"  # JSON [[table, profile], ...] for names known only at deployment
ACCOUNT_VARIABLE = "THROTTLE_GUARD_ACCOUNT"
QUEUE_VARIABLE = "THROTTLE_GUARD_QUEUE"  # the URL of the queue of client reports and reminders
DELIVERY_WAIT_VARIABLE = "THROTTLE_GUARD_DELIVERY_WAIT_SECONDS"  # how long the topics outlast the last message
PAGER = "pager"  # the topic that gets alerts, and no messages
TOPIC_VARIABLES = {
    "text": "THROTTLE_GUARD_TOPIC",
    "chat": "THROTTLE_GUARD_CHAT_TOPIC",
    "json": "THROTTLE_GUARD_JSON_TOPIC",
    PAGER: "THROTTLE_GUARD_PAGER_TOPIC",
}
EVENT_BUS_VARIABLE = "THROTTLE_GUARD_EVENT_BUS"  # the ARN of the central bus

# The message attributes that every guard sends. Each of `[notify] tags` adds one.
MESSAGE_ATTRIBUTES = ("severity", "event", "table", "profile", "cause")


def attribute_for(tag_key: str) -> str:
    """A tag's key may have characters that SNS refuses in the name of an attribute."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", tag_key)


# The guard's events on the central bus, by the format that each has among the mail.
EVENT_SOURCE = "throttle-guard"
BUS_MESSAGE = "bus"
BUS_ALERT = "bus-alert"
DETAIL_TYPES = {BUS_MESSAGE: "Message", BUS_ALERT: "Alert"}

# A lease outlasts its holder, because Lambda ends an invocation at this timeout.
FUNCTION_TIMEOUT_SECONDS = 90
FUNCTION_MEMORY_MB = 512  # for the CPU that comes with it

# The four grouped alarms by name, each with its Metrics Insights query.
ALARM_QUERIES = {
    f"throttle-guard-{resource}-{direction}s": (
        f'SELECT SUM({direction.title()}ThrottleEvents) FROM SCHEMA("AWS/DynamoDB", {dimensions}) '
        f"GROUP BY {dimensions} ORDER BY SUM() DESC"
    )
    for resource, dimensions in (("table", "TableName"), ("index", "TableName, GlobalSecondaryIndexName"))
    for direction in ("read", "write")
}


def alarm_query(alarm: str, is_monitoring_account: bool) -> str:
    """In a CloudWatch monitoring account, a query covers the source accounts too unless it says otherwise."""
    where = "WHERE AWS.AccountId = CURRENT_ACCOUNT_ID() " if is_monitoring_account else ""
    return ALARM_QUERIES[alarm].replace("GROUP BY", f"{where}GROUP BY")


# The alarms on the guard itself.
SILENT_ALARM = "throttle-guard-silent"
ERRORS_ALARM = "throttle-guard-errors"
DEAD_LETTERS_ALARM = "throttle-guard-dead-letters"
FUNCTION_THROTTLES_ALARM = "throttle-guard-function-throttles"
FAILED_DELIVERIES_ALARM = "throttle-guard-failed-deliveries"
HEALTH_ALARMS = (SILENT_ALARM, ERRORS_ALARM, DEAD_LETTERS_ALARM, FUNCTION_THROTTLES_ALARM, FAILED_DELIVERIES_ALARM)


def for_a_pager(alarm: str, account: str, region: str) -> str:
    """A pager knows an alarm by its name alone, so one guard's OK would resolve another's ALARM."""
    return f"{alarm}-{account}-{region}"


# Service Quotas' codes, by the setting that asks for more.
QUOTA_CODES = {
    "read.quota": "L-CF0CBE56",
    "write.quota": "L-AB614373",
    "read.account_quota": "L-34F6A552",
    "write.account_quota": "L-34F8CCC8",
}
