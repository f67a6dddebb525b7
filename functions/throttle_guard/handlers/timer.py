"""Runs every minute."""

from typing import Any

from aws_lambda_powertools.utilities.typing import LambdaContext

from throttle_guard.guard import Guard
from throttle_guard.handlers.runtime import emit, invocation
from throttle_guard.patrol import patrol

SPARE_SECONDS = 30  # to finish the visit in hand, and send the digest


def handler(event: Any, context: LambdaContext, guard: Guard | None = None) -> None:
    with invocation(context, guard) as guard:
        agenda = patrol(guard, guard.clock.now() + context.get_remaining_time_in_millis() / 1000 - SPARE_SECONDS)
        emit(
            {
                "Heartbeat": 1,
                "OpenIncidents": sum(entry.incidents for entry in agenda),
                "OutstandingChanges": sum(entry.outstanding for entry in agenda),
                "SpendUsd": sum(entry.exposure.spent_usd for entry in agenda),
            }
        )
