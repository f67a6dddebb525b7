"""The retry policy of the custom resources, which run only once and so cannot leave work to a later run."""

import logging

from tenacity import Retrying, before_sleep_log, retry_if_exception_type, wait_fixed

from throttle_guard.aws.errors import AwsError
from throttle_guard.context import Clock, log

PAUSE_SECONDS = 3


def retrying(clock: Clock, deadline: float) -> Retrying:
    """Calls a function until it succeeds, and at least once. At the deadline it raises the last AwsError.

    botocore's retries have no deadline, and give up on AccessDenied. Here a denial may pass, because a role that
    CloudFormation has just made takes a while to reach every service.
    """
    return Retrying(
        retry=retry_if_exception_type(AwsError),
        wait=wait_fixed(PAUSE_SECONDS),
        stop=lambda _: clock.now() + PAUSE_SECONDS >= deadline,
        sleep=clock.sleep,
        before_sleep=before_sleep_log(log, logging.INFO),
        reraise=True,
    )
