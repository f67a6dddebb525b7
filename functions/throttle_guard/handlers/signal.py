"""Runs when an alarm says that a table is throttled, and on each batch of client reports and reminders."""

import heapq
from collections import defaultdict
from typing import Any

from aws_lambda_powertools.utilities.typing import LambdaContext

from throttle_guard.context import Context
from throttle_guard.controller import intake, scheduler
from throttle_guard.controller.reconcile import Outcome, Trigger, reconcile
from throttle_guard.core.model.table import Side
from throttle_guard.handlers import events
from throttle_guard.handlers.runtime import invocation, logger
from throttle_guard.names import REJECTED_REPORTS_METRIC

# A signal waits this long for a turn to make a change. After that, the change is left to the timer.
TURN_WAIT_SECONDS = 8
SPARE_SECONDS = 30  # no booked visit starts this close to Lambda's timeout


def handler(event: Any, lambda_context: LambdaContext, context: Context | None = None) -> None:
    with invocation(lambda_context, context) as context:
        deadline = context.clock.now() + lambda_context.get_remaining_time_in_millis() / 1000 - SPARE_SECONDS
        reminders, others = _split_off_reminders(events.unbatched(event))
        reminded = {reminder.table for reminder in reminders}
        context.reminder_depth = max((reminder.depth for reminder in reminders), default=0)
        booked = [(context.clock.now(), table) for table in reminded if table]
        for table, signal in _signals(context, others).items():
            if not (signal.reports or signal.load):
                _visit(context, table, alarmed=frozenset(signal.alarmed))
            elif at := intake.take_in(context, table, signal.reports, signal.load):
                booked.append((at, table))
        _make_booked_visits(context, booked, deadline)
        if None in reminded:
            scheduler.look_at_the_new_minute(context, deadline)


def _split_off_reminders(batch: list[Any]) -> tuple[list[events.Reminder], list[Any]]:
    """Split the batch into the reminders and the other events."""
    reminders, others = [], []
    for each in batch:
        if reminder := events.as_reminder(each):
            reminders.append(reminder)
        else:
            others.append(each)
    return reminders, others


def _signals(context: Context, batch: list[Any]) -> dict[str, events.Signal]:
    signals: defaultdict[str, events.Signal] = defaultdict(events.Signal)
    for each in batch:
        try:
            for table, signal in events.parse(each, context.account_id, context.region, context.clock.now()).items():
                signals[table].add(signal)
        except events.ForeignEventError as error:
            logger.warning("Dropped an event", extra={"reason": str(error)})
            if isinstance(error, events.RejectedReportError):
                context.count(REJECTED_REPORTS_METRIC)
    return signals


def _make_booked_visits(context: Context, booked: list[tuple[float, str]], deadline: float) -> None:
    heapq.heapify(booked)
    while booked and max(booked[0][0], context.clock.now()) < deadline:
        at, table = heapq.heappop(booked)
        context.clock.sleep(max(0, at - context.clock.now()))
        # The lease's holder may have read the ledger before these reports were stored, so book another visit.
        if _visit(context, table, has_reports=True) == Outcome.BUSY and (again := intake.book_visit(context, table)):
            heapq.heappush(booked, (again, table))


def _visit(context: Context, table: str, alarmed: frozenset[Side] = frozenset(), has_reports: bool = False) -> Outcome:
    start_by = context.clock.now() + TURN_WAIT_SECONDS
    return reconcile(context, Trigger(table, start_by, alarmed, has_reports, defers_to_the_timer=True))
