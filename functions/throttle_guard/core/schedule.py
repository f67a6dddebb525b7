"""When to look at a table again. The less that happens, the longer the wait."""

from throttle_guard.core import budget, forecast, paging, peaks, way_back
from throttle_guard.core.changes import Plan
from throttle_guard.core.diagnosis import PATTERN_MINUTES
from throttle_guard.core.fleet import LOOKAHEAD_SECONDS, Entry
from throttle_guard.core.record import Record, Severity
from throttle_guard.core.situation import Situation
from throttle_guard.core.table import DAY, HOUR, MINUTE, Side

ROUTINE_SECONDS = 15 * MINUTE  # with a raise outstanding, or under `anticipate`
MESSAGE_GAP_SECONDS = 10 * MINUTE


def message_due_at(record: Record) -> float | None:
    """Pages and new incidents go out at once. Lesser news gathers, so that an incident takes only a few messages."""
    if not record.outbox:
        return None
    if any(notice.severity == Severity.PAGE for notice in record.outbox):
        return 0
    is_urgent = any(notice.event == "throttled" for notice in record.outbox)
    return max(record.muted_until, 0 if is_urgent else record.messaged_at + MESSAGE_GAP_SECONDS)


def entry(s: Situation, plan: Plan, alarmed: set[Side], *, waiting: bool) -> Entry | None:
    """The table's line on the agenda, or none if there is no reason to come back."""
    record, exposure = s.record, budget.exposure(s)
    # The timer treats an alarm for any other side as news, so a surge that returns is met at once.
    seen = alarmed | {incident.side for incident in record.incidents if incident.throttles_per_minute}
    throttled = seen or any(m.throttles for side in s.table.sides if s.load for m in s.load.last(side, PATTERN_MINUTES))
    backoff_seconds = max(MINUTE, (s.now - record.eventful_at) / 10)
    moments = [refusal.retry_at for refusal in plan.refusals] + [message_due_at(record), *peaks.moments(s)]
    moments += paging.moments(s)
    moments += [hour + HOUR + DAY for hour in record.spend_usd]
    moments += [max(s.now, record.waits.get(change.wait_key, 0)) for change in plan.changes]
    if record.muted_until > s.now and record.holds:  # a warning may have been put off
        moments.append(record.muted_until)
    if record.incidents:
        moments.append(s.now + min(backoff_seconds, HOUR))
    elif throttled:  # a blip that may turn into more, or a table that is switched off
        moments.append(s.now + (MINUTE if s.load else HOUR))
    if record.switch_wish or any(hold.pending for hold in record.holds):
        moments.append(s.now)
    if record.paused and s.table.sides:  # so that `status` lists it, and its record does not expire
        moments.append(s.now + DAY)
    if record.holds:
        moments.append(s.now + min(backoff_seconds, ROUTINE_SECONDS))
    if s.load:
        lag_seconds = s.now - s.load.settled_until
        due = [way_back.due_at(s, hold) + lag_seconds for hold in way_back.restorable(s)]
        moments += [moment for moment in due if s.now < moment < s.now + DAY]
    budget_ends_at = None
    if exposure.usd_per_hour and not record.budget_ended_at:
        left_usd = s.profile.max_extra_usd_per_day - exposure.usd(s.now + LOOKAHEAD_SECONDS)
        budget_ends_at = s.now + left_usd / exposure.usd_per_hour * HOUR
        moments.append(budget_ends_at - MINUTE)
    elif exposure.usd_per_hour and plan.changes:
        budget_ends_at = record.budget_ended_at
    anticipates = s.profile.anticipate and bool(s.table.sides)
    if anticipates or peaks.upcoming(s):
        moments.append(s.now + (ROUTINE_SECONDS if anticipates else HOUR))
    due_at = min((moment for moment in moments if moment is not None), default=None)
    if due_at is None:
        return None
    return Entry(
        table=record.table,
        due_at=due_at,
        budget_ends_at=budget_ends_at,
        waiting=waiting,
        throttles_per_minute=sum(incident.throttles_per_minute for incident in record.incidents),
        throttled=sorted(seen, key=str),
        incidents=len(record.incidents),
        outstanding=len(record.outstanding),
        exposure=exposure,
        tripwires=forecast.tripwires(s) if anticipates else [],
    )
