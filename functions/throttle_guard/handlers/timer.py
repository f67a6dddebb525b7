"""Runs every minute, to visit the tables that are due and to emit the guard's heartbeat."""

from typing import Any

from aws_lambda_powertools.utilities.typing import LambdaContext

from throttle_guard.context import Context
from throttle_guard.controller.scheduler import run_round
from throttle_guard.handlers.runtime import emit, invocation

# No visit starts this close to Lambda's timeout, which leaves time to finish the last one and send the digest.
SPARE_SECONDS = 30


def handler(event: Any, lambda_context: LambdaContext, context: Context | None = None) -> None:
    with invocation(lambda_context, context) as context:
        agenda = run_round(
            context, context.clock.now() + lambda_context.get_remaining_time_in_millis() / 1000 - SPARE_SECONDS
        )
        emit(
            {
                "Heartbeat": 1,
                "OpenIncidents": sum(entry.incidents for entry in agenda),
                "OutstandingChanges": sum(entry.outstanding for entry in agenda),
                "SpendUsd": sum(entry.exposure.spent_usd for entry in agenda),
            }
        )
