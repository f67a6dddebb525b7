"""Runs when an alarm or the client hook says that a table is throttled."""

from typing import Any

from aws_lambda_powertools.utilities.typing import LambdaContext

from throttle_guard.context import Context
from throttle_guard.controller.reconcile import Trigger, reconcile
from throttle_guard.handlers import events
from throttle_guard.handlers.runtime import invocation, logger

# A signal waits this long for a turn to make a change. After that, the change is left to the timer.
TURN_WAIT_SECONDS = 8


def handler(event: Any, lambda_context: LambdaContext, context: Context | None = None) -> None:
    with invocation(lambda_context, context) as context:
        try:
            found = events.parse(event, context.account_id, context.region, context.clock.now())
        except events.ForeignEventError as error:
            logger.warning("Dropped an event", extra={"reason": str(error)})
            return
        for table, signal in found.items():
            for report in signal.reports:
                context.ledger.add_report(table, report)
            trigger = Trigger(
                table,
                start_by=context.clock.now() + TURN_WAIT_SECONDS,
                alarmed=frozenset(signal.alarmed),
                has_reports=bool(signal.reports),
                defers_to_the_timer=True,
            )
            reconcile(context, trigger)
