"""The client hook: reports an application's throttles and load to the guard within seconds. It needs only boto3."""

from throttle_guard.client.attachment import attach
from throttle_guard.client.reporter import (
    BUS_NAME,
    DETAIL_TYPE,
    FIRST_REPORT_SECONDS,
    SEND_EVERY_SECONDS,
    SOURCE,
    Reporter,
)

__all__ = ["BUS_NAME", "DETAIL_TYPE", "FIRST_REPORT_SECONDS", "SEND_EVERY_SECONDS", "SOURCE", "Reporter", "attach"]
