"""The timer's round: choose which tables to visit and in what order, and stop in time for the next round."""

from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field

from throttle_guard.aws import alarms
from throttle_guard.context import Context, log
from throttle_guard.controller import account_checks, discovery, peers
from throttle_guard.controller.reconcile import Outcome, Trigger, reconcile
from throttle_guard.core import tuning
from throttle_guard.core.cost import shared_budget
from throttle_guard.core.durations import MINUTE
from throttle_guard.core.model.account import AgendaEntry
from throttle_guard.core.model.table import Side
from throttle_guard.notify import publisher

ROUND_SECONDS = 55
MAIL_SECONDS = 10  # this much time after the visits is for the messages that wait in the ledger
EARLY_SECONDS = 30  # rounds are a minute apart, so this round takes the visits that fall due within this time
QUERYABLE_SECONDS = 10  # in captured metrics, a minute's consumption shows within this time of the minute's end

Throttled = Mapping[str, Mapping[Side, float]]  # throttle events a minute, by table and side


def run_round(context: Context, deadline: float) -> list[AgendaEntry]:
    """Visit the tables that need it, and send waiting mail. Returns the agenda as it was at the start.

    If a visit raised an exception, the first one is raised again once the round is over.
    """
    now = context.clock.now()
    deadline = min(deadline, now + ROUND_SECONDS)
    entries = context.ledger.agenda()
    agenda = {entry.table: entry for entry in entries}
    alarm_states = alarms.read(context.aws, now, context.config.cloudwatch.monitoring_account)
    account, _ = context.ledger.update_account(lambda account: shared_budget.take_stock(account, entries, now))
    account_checks.check_pause(context, account)
    account_checks.check_conditions(context, account, entries, alarm_states.faults)
    for table, side, events in peers.throttled(context, entries):
        alarm_states.throttled.setdefault(table, {}).setdefault(side, events)

    over_budget = shared_budget.tables_to_restore(entries, context.config.daily_budget_usd, now)
    discovered = discovery.tables_to_add(context, account, agenda)
    pressing = _pressing(agenda, alarm_states.throttled, over_budget, now)
    poll = discovery.poll(context, entries)
    pressing |= dict.fromkeys(poll.nearing)
    looks_again = any(entry.thresholds for entry in entries) and not poll.are_metrics_late
    if looks_again and not pressing:
        _remind_at_the_new_minute(context, now)
    ordinary = [table for table in dict.fromkeys([*_due(entries, now), *(discovered or ())]) if table not in pressing]

    visits = _Visits(context, deadline, alarm_states.throttled, over_budget)
    visits.run(deque(pressing), deque(ordinary))
    if looks_again and pressing:  # sent after the pressing visits, so that a slow reply from SQS cannot delay them
        _remind_at_the_new_minute(context, now)
    if context.clock.now() < deadline:
        visits.run(deque(), deque(discovery.search_for_global_tables(context, account, agenda)))
    if discovered is not None and visits.done.issuperset(discovered):
        discovery.note_discovery_complete(context)
    publisher.send_waiting_mail(context, account, deadline + MAIL_SECONDS)
    if visits.errors:
        raise visits.errors[0]
    return entries


def _remind_at_the_new_minute(context: Context, now: float) -> None:
    """Queue a look for just after the next minute's metrics arrive, unless the timer already fires at that second."""
    seconds_since = (now - QUERYABLE_SECONDS) % MINUTE
    if seconds_since > QUERYABLE_SECONDS:
        context.remind(None, now - seconds_since + MINUTE)


def look_at_the_new_minute(context: Context, deadline: float) -> None:
    """Visit the anticipating tables that are nearing a limit, between two rounds."""
    nearing = discovery.poll(context, context.ledger.agenda()).nearing
    visits = _Visits(context, min(deadline, context.clock.now() + ROUND_SECONDS), {}, set())
    visits.run(deque(nearing), deque())
    if visits.errors:
        raise visits.errors[0]


def _pressing(
    agenda: Mapping[str, AgendaEntry], throttled: Throttled, over_budget: set[str], now: float
) -> dict[str, None]:
    """The tables that may need a change at once, as an ordered set: budgets that end, then the worst throttled."""
    ending = [
        entry.table
        for entry in agenda.values()
        if entry.table in over_budget or (entry.budget_ends_at and entry.budget_ends_at < now + MINUTE)
    ]
    throttles = {entry.table: entry.throttles_per_minute for entry in agenda.values() if entry.waiting}
    for table, sides in throttled.items():
        # Throttling that the last visit already saw waits until the table is due.
        is_known = table in agenda and sides.keys() <= set(agenda[table].throttled)
        if not is_known:
            throttles[table] = max(throttles.get(table, 0), sum(sides.values()))
    return dict.fromkeys([*ending, *sorted(throttles, key=lambda table: -throttles[table])])


def _due(entries: list[AgendaEntry], now: float) -> list[str]:
    """The tables that are due for a visit, the longest overdue first."""
    due = [entry for entry in entries if entry.due_at < now + EARLY_SECONDS]
    return [entry.table for entry in sorted(due, key=lambda entry: entry.due_at)]


@dataclass
class _Visits:
    """The visits of one round, and which of them were made or failed."""

    context: Context
    deadline: float
    throttled: Throttled
    over_budget: set[str]
    done: set[str] = field(default_factory=set)
    errors: list[Exception] = field(default_factory=list)

    def run(self, pressing: deque[str], ordinary: deque[str]) -> None:
        """Pressing tables take the turns to change something. Ordinary visits fill the gaps between those turns."""
        clock, next_turn_at = self.context.clock, 0.0
        while (pressing or ordinary) and clock.now() < self.deadline:
            if pressing and (clock.now() >= next_turn_at or not ordinary):
                changes_before = self.context.counts["Changes", None]
                if self._visit(pressing.popleft(), start_by=self.deadline) == Outcome.WAITING:
                    pressing.clear()  # this round's turns are all taken
                if self.context.counts["Changes", None] > changes_before:
                    next_turn_at = clock.now() + tuning.SECONDS_BETWEEN_CHANGES
            elif pressing:  # an ordinary visit may not take a turn yet; if it has a change to make, it joins the queue
                table = ordinary.popleft()
                if self._visit(table, start_by=0) == Outcome.WAITING:
                    pressing.append(table)
            else:
                self._visit(ordinary.popleft(), start_by=self.deadline)

    def _visit(self, table: str, start_by: float) -> Outcome:
        alarmed = frozenset(self.throttled.get(table, ()))
        trigger = Trigger(table, start_by, alarmed, is_over_shared_budget=table in self.over_budget)
        try:
            outcome = reconcile(self.context, trigger)
        except Exception as error:  # one table must not keep the rest from their visits
            log.exception("A visit broke off", extra={"table": table})
            self.errors.append(error)
            return Outcome.FAILED
        if outcome != Outcome.BUSY:
            self.done.add(table)
        return outcome
