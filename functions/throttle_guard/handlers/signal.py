"""Runs when an alarm or the client hook says that a table is throttled."""

from typing import Any

from aws_lambda_powertools.utilities.typing import LambdaContext

from throttle_guard import signals
from throttle_guard.guard import Guard
from throttle_guard.handlers.runtime import invocation, logger
from throttle_guard.reconcile import Trigger, reconcile

PATIENCE_SECONDS = 8  # for a turn to make a change; after that it is the timer's


def handler(event: Any, context: LambdaContext, guard: Guard | None = None) -> None:
    with invocation(context, guard) as guard:
        try:
            found = signals.parse(event, guard.account, guard.region, guard.clock.now())
        except signals.ForeignEventError as error:
            logger.warning("Dropped an event", extra={"reason": str(error)})
            return
        for table, signal in found.items():
            for hint in signal.hints:
                guard.ledger.add_hint(table, hint)
            start_by = guard.clock.now() + PATIENCE_SECONDS
            reconcile(guard, Trigger(table, start_by, frozenset(signal.alarmed), bool(signal.hints), yields=True))
