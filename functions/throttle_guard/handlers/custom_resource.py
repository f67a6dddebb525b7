"""Responds to CloudFormation for a custom resource, whether its work succeeds, fails or hangs.

https://docs.aws.amazon.com/AWSCloudFormation/latest/UserGuide/template-custom-resources.html
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Timer
from typing import Any

import urllib3
from aws_lambda_powertools.utilities.typing import LambdaContext

from throttle_guard.handlers.runtime import logger

RESPONSE_SECONDS = 40  # covers every attempt at the response, and the pauses between them
RESPONSE_TIMEOUT = urllib3.Timeout(total=5)
RESPONSE_RETRIES = urllib3.Retry(total=4, backoff_factor=0.5, status_forcelist=(500, 502, 503, 504))
LAST_CALL_SECONDS = 15  # lets a call that starts just before the work's deadline finish
MAX_REASON_LENGTH = 1000  # CloudFormation takes a response of 4,096 bytes at most


@contextmanager
def responding(event: dict[str, Any], lambda_context: LambdaContext, physical_id: str) -> Iterator[float]:
    """Yield the seconds that the work may take, and respond once it ends or shortly before Lambda's timeout."""
    seconds = lambda_context.get_remaining_time_in_millis() / 1000 - RESPONSE_SECONDS
    watchdog = Timer(seconds, _respond, [event, physical_id, "AWS did not answer in time. Deploy again."])
    watchdog.start()
    failure = None
    try:
        yield seconds - LAST_CALL_SECONDS
    except Exception as error:
        logger.exception("The request failed", extra={"request_type": event["RequestType"]})
        failure = str(error) or type(error).__name__
    finally:
        is_answered = watchdog.finished.is_set()
        watchdog.cancel()
    if not is_answered:
        _respond(event, physical_id, failure)


def _respond(event: dict[str, Any], physical_id: str, failure: str | None) -> None:
    response = {key: event[key] for key in ("StackId", "RequestId", "LogicalResourceId")}
    # A changed physical ID would mean a replacement to CloudFormation, which then sends a Delete for the old ID.
    response |= {"Status": "SUCCESS", "PhysicalResourceId": physical_id}
    # A Delete always succeeds, so that a failure in the guard never leaves a stack half deleted.
    if failure and event["RequestType"] != "Delete":
        response |= {"Status": "FAILED", "Reason": failure[:MAX_REASON_LENGTH]}
    reply = urllib3.request(
        "PUT",
        event["ResponseURL"],
        body=json.dumps(response),
        headers={"Content-Type": ""},  # the URL is signed for an empty content type
        timeout=RESPONSE_TIMEOUT,
        retries=RESPONSE_RETRIES,
    )
    if reply.status >= 400:
        raise ConnectionError(f"CloudFormation's response URL answered with status {reply.status}")
