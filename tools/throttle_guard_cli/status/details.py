"""One place's status in full, as text and as JSON."""

from collections.abc import Iterator

from throttle_guard.core import text
from throttle_guard.notify import labels
from throttle_guard_cli.connection import Place
from throttle_guard_cli.output import Json, incident_json, iso, override_json
from throttle_guard_cli.presence import removed_at
from throttle_guard_cli.status.reading import Followed, Status, facts, is_lowered_by_person


def lines(place: Place, status: Status) -> Iterator[str]:
    account, now = status.account, status.now
    if removed_at(account):
        yield from _what_is_left(status)
        return
    last_run = text.when(account.timer_ran_at or 0, now)
    yield f"The guard in {place} " + ("needs a person:" if status.problems else f"is healthy; it ran at {last_run}.")
    yield from (f"  {problem}" for problem in status.problems)
    if account.paused:
        until = f"{text.when(account.paused_until, now)} or " if account.paused_until else ""
        yield f"Paused for all tables: it changes nothing until {until}`throttle-guard resume`."
    for each in status.tables:
        yield from ("", *table_lines(each, now))
    if not status.tables:
        yield "No incident is open, and no change is in place."
    if status.peaks:
        yield from ("", "Coming peaks", *(f"  {line}" for peak in status.peaks for line in peak.lines(now)))
    spent, budget = text.usd(status.spent_usd or 0), text.usd(status.budget_usd or 0)
    yield f"\nSpent in the last 24 hours: about {spent}. The day's budget for all tables is {budget}."
    yield from (f"Subscribed to the {form} topic: {count['confirmed']}." for form, count in status.subscribers.items())
    if status.event_bus:
        yield f"Every message also goes to {status.event_bus}."
    if status.rejected_reports:
        yield (
            f"It rejected {text.count(status.rejected_reports, 'report')} from client hooks in the last 24 hours. "
            'To see why, search the functions\' log group for "Dropped an event".'
        )
    if status.version:
        yield f"It runs version {status.version}, with the configuration {status.config_hash}."


def table_lines(table: Followed, now: float) -> Iterator[str]:
    entry, state, learned = table
    yield f"{state.table} ({state.profile})" if state.profile else state.table
    yield from (f"  {fact}" for fact in facts(entry, state, now))
    yield from (f"  {each.words(now)}" for each in learned)


def _what_is_left(status: Status) -> Iterator[str]:
    states = [each.state for each in status.tables]
    yield from status.problems
    yield "`npx cdk deploy` starts a new one on the same ledger. It shows here once its timer has run."
    if paused := ["all tables"] if status.account.paused else [state.table for state in states if state.paused]:
        yield f"A new guard would start paused for {', '.join(paused)}."
    if changed := [state for state in states if state.outstanding]:
        yield "\nThese changes stay, outside any budget, until you run `throttle-guard restore --all`:"
        yield from (f"  {state.table}: {labels.overrides(state.outstanding)}." for state in changed)
    else:
        yield "No change is in place."


def document(place: Place, status: Status) -> Json:
    removed = removed_at(status.account)
    out_of_date: Json = {"incidents": [], "spent_usd": None} if removed else {}
    return {
        "account": place.account,
        "region": place.region,
        "guard_version": status.version,
        "config_hash": status.config_hash,
        "problems": status.problems,
        "last_run": iso(status.account.timer_ran_at),
        "removed": iso(removed),
        "paused_until": iso(status.account.paused_until),
        "paused": status.account.paused,
        "subscribers": status.subscribers,
        "event_bus": status.event_bus,
        "rejected_reports": status.rejected_reports,
        "spent_usd": status.spent_usd,
        "daily_budget_usd": status.budget_usd,
        "tables": [_table_json(each, status.now) | out_of_date for each in status.tables],
        "peaks": [peak.json() for peak in status.peaks],
    }


def _table_json(table: Followed, now: float) -> Json:
    entry, state, learned = table
    hourly = state.hourly_extension
    return {
        "table": state.table,
        "profile": state.profile or None,
        "incidents": [incident_json(incident) for incident in state.incidents],
        "outstanding": [override_json(override) for override in state.outstanding],
        "routines": [each.json() for each in learned],
        "spent_usd": entry.exposure.spent_usd,
        "peak_spent_usd": entry.exposure.peak.spent_usd if entry.exposure.peak else None,
        "usd_per_hour": entry.exposure.usd_per_hour,
        "extended_usd": sum(state.extensions_usd.values()),
        "hourly_extension": hourly and {"usd_per_hour": hourly.usd_per_hour, "until": iso(hourly.until)},
        "holding": state.is_holding,
        "budget_ended": state.budget_ended_at is not None,
        "paused": state.paused,
        "paused_until": iso(state.paused_until),
        "hands_off": is_lowered_by_person(state),
        "muted_until": iso(state.muted_until) if state.is_muted(now) else None,
    }
