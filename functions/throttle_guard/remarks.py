"""What else a visit has to say, once its changes are made: refusals, warnings and advice."""

from contextlib import suppress

from throttle_guard.aws import insights, metrics
from throttle_guard.aws.errors import AwsError
from throttle_guard.core import budget, paging, plan, price, text, way_back
from throttle_guard.core.changes import Cause, Plan
from throttle_guard.core.config import Remedy
from throttle_guard.core.load import Load
from throttle_guard.core.record import Severity
from throttle_guard.core.situation import Situation
from throttle_guard.core.table import DAY, HOUR, Insights
from throttle_guard.guard import Guard
from throttle_guard.messages import advice, pages
from throttle_guard.messages.notices import about, tell
from throttle_guard.messages.refusals import tell_refusals

HOURS_IN_A_MONTH = 730
LEAST_HOURS_PRICED = 6
LEAST_MONTHLY_SAVING_USD = 10


def make(guard: Guard, s: Situation, decided: Plan) -> None:
    outages = paging.due(s, decided.changes)
    tell_refusals(s, decided, guard.region, [side for incident in outages for side in s.table.group_of(incident.side)])
    for incident in outages:
        pages.tell_outage(s, incident, decided, guard.region)
    if s.now >= s.record.muted_until:  # otherwise these pages would count as sent
        _warn_of_budget(s)
        _warn_of_peaks(s)
    _warn_of_blindness(s)
    _remind_of_pause(s)
    _ask_to_keep(s, decided)
    with suppress(AwsError):  # advice can wait for the next visit
        _report_hot_keys(guard, s)
        _advise_on_demand(guard, s)


def report_ended_budget(guard: Guard, s: Situation, name: str) -> None:
    is_first = True
    if name == budget.shared_budget(s):
        s.fleet, is_first = guard.ledger.update_fleet(lambda fleet: fleet.may_page_about_budget(s.table.name, s.now))
    s.record.said["paused-raise"] = s.now + DAY  # this says so, if the raise stays
    pages.tell_budget_ended(s, name, Severity.PAGE if is_first else Severity.WARNING, guard.region)


def _warn_of_budget(s: Situation) -> None:
    ends_at = None if s.record.budget_ended_at else budget.ending_at(s)
    if ends_at and s.record.is_news("budget-ending", s.now, 6 * HOUR):
        pages.tell_budget_ending(s, ends_at)


def _remind_of_pause(s: Situation) -> None:
    """A raise that would have gone back by now, or is a day old, is mentioned every day."""
    if not (s.record.paused or s.fleet.paused):
        return
    settled_until = s.load.settled_until if s.load else 0
    held = way_back.restorable(s)
    is_overdue = any(way_back.due_at(s, hold) <= settled_until or hold.since < s.now - DAY for hold in held)
    if is_overdue and s.record.is_news("paused-raise", s.now, DAY):
        pages.tell_paused_raise(s)


def _warn_of_blindness(s: Situation) -> None:
    record = s.record
    if s.load or not s.table.sides or not (record.incidents or record.outstanding):
        record.blind_since = None
        return
    record.blind_since = record.blind_since or s.now
    if s.now >= record.blind_since + paging.FAILING_SECONDS and record.is_news("blind", s.now, DAY):
        detail = f"{s.load_fault}. Until they can, nothing is raised, and a raise in place counts as fully used."
        tell(record, s.now, "failed", Severity.PAGE, "the table's metrics cannot be read", detail)


def _warn_of_peaks(s: Situation) -> None:
    for occurrence, reasons in plan.unmet_peaks(s) if not s.profile.is_off else ():
        start, is_near = text.when(occurrence.start, s.now), occurrence.start < s.now + DAY
        # Once when it is first known, and once more if nothing has been done by the day before.
        key = f"peak {occurrence.peak.model_dump_json()} {is_near}"
        if s.record.is_news(key, s.now, max(7 * DAY, occurrence.end - s.now)):
            severity = Severity.PAGE if is_near else Severity.WARNING
            tell(s.record, s.now, "peak-unmet", severity, f"the peak at {start} cannot be met", " ".join(reasons))


def _ask_to_keep(s: Situation, decided: Plan) -> None:
    since = min((hold.since for hold in way_back.restorable(s)), default=s.now)
    is_needed = not decided.changes and any(memory.surged_until > s.now - 2 * HOUR for memory in s.record.sides)
    values = since < s.now - DAY and is_needed and advice.settings_to_keep(s)
    if values and s.record.is_news("keep", s.now, DAY):
        headline = f"the load has needed a raise for {text.duration(s.now - since)}"
        detail = f"To make it permanent, deploy this from the code that owns the table: {values}."
        tell(s.record, s.now, "advice", Severity.WARNING, headline, detail)


def _report_hot_keys(guard: Guard, s: Situation) -> None:
    for incident in s.record.incidents if Remedy.FIND_HOT_KEYS in s.profile.remedies else ():
        is_on = s.table.insights.get(incident.side.index) in (Insights.THROTTLED_KEYS, Insights.ALL_KEYS)
        if incident.cause != Cause.HOT_KEY or not is_on or f"{incident.id} keys" in s.record.said:
            continue
        keys = insights.hot_keys(guard.aws, s.table.name, incident.side.index, s.now)
        if keys and s.record.is_news(f"{incident.id} keys", s.now, DAY):
            ranks = ", ".join(f"key {rank} has {text.percent(key.share)}" for rank, key in enumerate(keys[:5], 1))
            detail = f"Of the throttled requests, {ranks}. Keys can be personal data, so only this command shows them:"
            commands = (f"throttle-guard diagnose {s.table.name}",)
            headline = f"found the hot keys behind the {incident.side}"
            tell(s.record, s.now, "hot-keys", Severity.INFO, headline, detail, commands=commands, **about(incident))


def _advise_on_demand(guard: Guard, s: Situation) -> None:
    """The last hours suggest it, and the last week decides."""
    record = s.record
    if s.owners.on_demand or not s.load or not (record.incidents or record.outstanding) or "on-demand" in record.said:
        return
    if not price.for_good(s, s.load) or not record.is_news("priced", s.now, LEAST_HOURS_PRICED * HOUR):
        return
    end = s.load.visible_until // HOUR * HOUR
    week = metrics.consumption(guard.aws, [(s.table.name, side) for side in s.table.sides], end - 7 * DAY, end, HOUR)
    hours = max(map(len, week.values()))
    figures = price.for_good(s, Load({side: use for (_, side), use in week.items()}, end - 7 * DAY, end))
    if hours < LEAST_HOURS_PRICED or not figures:
        return
    provisioned_usd, on_demand_usd = (HOURS_IN_A_MONTH * usd for usd in figures)
    if provisioned_usd - on_demand_usd >= LEAST_MONTHLY_SAVING_USD and record.is_news("on-demand", s.now, 7 * DAY):
        detail = (
            f"At the load of the last {hours} hours, on-demand costs about {text.usd(on_demand_usd)} a month, and "
            f"provisioned capacity {text.usd(provisioned_usd)}. Reserved capacity is not counted."
        )
        tell(record, s.now, "advice", Severity.INFO, "on-demand would be cheaper for good", detail)
