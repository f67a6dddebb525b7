"""The timer's round: choose which tables to visit and in what order, and stop in time for the next round."""

from collections import deque
from dataclasses import dataclass

from throttle_guard import delivery, fleet_news, lookout
from throttle_guard.aws import alarms
from throttle_guard.core.fleet import SECONDS_BETWEEN_CHANGES, Entry, over_budget
from throttle_guard.core.table import MINUTE, Side
from throttle_guard.guard import Guard, log
from throttle_guard.reconcile import Outcome, Trigger, reconcile

ROUND_SECONDS = 55
EARLY_SECONDS = 30  # rounds are a minute apart, so a visit that falls due sooner than this belongs to this one


@dataclass
class Round:
    guard: Guard
    deadline: float
    throttled: dict[str, dict[Side, float]]
    evicted: set[str]

    def __post_init__(self) -> None:
        self.visited: set[str] = set()
        self.errors: list[Exception] = []

    def run(self, pressing: list[str], routine: list[str]) -> None:
        """Pressing tables take the turns to change something. Routine visits fill the gaps between those turns."""
        queue, others, clock = deque(pressing), deque(routine), self.guard.clock
        next_turn_at = 0.0
        while (queue or others) and clock.now() < self.deadline:
            if queue and (clock.now() >= next_turn_at or not others):
                changes = self.guard.counts["Changes", None]
                if self._visit(queue.popleft(), self.deadline) == Outcome.WAITING:
                    queue.clear()  # this round's turns are all taken
                if self.guard.counts["Changes", None] > changes:
                    next_turn_at = clock.now() + SECONDS_BETWEEN_CHANGES
            elif self._visit(table := others.popleft(), 0 if queue else self.deadline) == Outcome.WAITING and queue:
                queue.append(table)

    def _visit(self, table: str, start_by: float) -> Outcome:
        trigger = Trigger(table, start_by, frozenset(self.throttled.get(table, ())), evicted=table in self.evicted)
        try:
            outcome = reconcile(self.guard, trigger)
        except Exception as error:  # one table must not hold up the rest
            log.exception("A visit broke off", extra={"table": table})
            self.errors.append(error)
            return Outcome.FAILED
        if outcome != Outcome.BUSY:
            self.visited.add(table)
        return outcome


def patrol(guard: Guard, deadline: float) -> list[Entry]:
    """Returns the agenda as it was at the start. Raises, once the round is over, if any visit broke off."""
    now = guard.clock.now()
    deadline = min(deadline, now + ROUND_SECONDS)
    agenda = {entry.table: entry for entry in guard.ledger.agenda()}
    seen = alarms.read(guard.aws, now)
    fleet, _ = guard.ledger.update_fleet(lambda fleet: fleet.take_stock(list(agenda.values()), now))
    fleet_news.report_alarm_faults(guard, fleet, seen.faults)
    fleet_news.warn_of_shared_budget(guard, fleet, agenda.values())

    evicted = over_budget(agenda.values(), guard.config.daily_budget_usd, now)
    surveyed = lookout.survey(guard, fleet, agenda)
    pressing, routine = _choose(agenda, seen.throttled, evicted, now)
    tripped = lookout.tripped(guard, [entry for entry in agenda.values() if entry.table not in pressing])
    pressing += tripped
    queued = set(pressing)
    routine = [table for table in dict.fromkeys([*routine, *(surveyed or ())]) if table not in queued]

    round = Round(guard, deadline, seen.throttled, evicted)
    round.run(pressing, routine)
    if surveyed is not None and round.visited.issuperset(surveyed):
        lookout.note_survey(guard)
    delivery.send_waiting_mail(guard, fleet, deadline + 10)
    if round.errors:
        raise round.errors[0]
    return list(agenda.values())


def _choose(
    agenda: dict[str, Entry], throttled: dict[str, dict[Side, float]], evicted: set[str], now: float
) -> tuple[list[str], list[str]]:
    """Pressing: budgets that are ending, then the worst throttled. Routine: the longest overdue first."""
    ending = [e.table for e in agenda.values() if e.table in evicted or (e.budget_ends_at or 2 * now) < now + MINUTE]
    events = {entry.table: entry.throttles_per_minute for entry in agenda.values() if entry.waiting}
    for table, sides in throttled.items():
        if table not in agenda or not sides.keys() <= set(agenda[table].throttled):
            events[table] = max(events.get(table, 0), sum(sides.values()))
    pressing = list(dict.fromkeys([*ending, *sorted(events, key=lambda table: -events[table])]))
    due = sorted((entry for entry in agenda.values() if entry.due_at < now + EARLY_SECONDS), key=lambda e: e.due_at)
    return pressing, [entry.table for entry in due]
