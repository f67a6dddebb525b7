"""`history`, and the commands that overrule the guard in one place: each checks, asks, instructs, and reports."""

from typing import NamedTuple, Self

from throttle_guard.controller import operator
from throttle_guard.core import text
from throttle_guard.core.durations import DAY, HOUR, MINUTE
from throttle_guard.core.model.events import Author
from throttle_guard.core.model.state import TableState
from throttle_guard.inputs import InputError
from throttle_guard.ledger.documents import DigestEntry
from throttle_guard.notify import formats
from throttle_guard.notify.message import Message
from throttle_guard.notify.wording import phrases
from throttle_guard_cli import targets, times
from throttle_guard_cli.confirmation import confirm
from throttle_guard_cli.connection import Connection
from throttle_guard_cli.output import Answer, iso
from throttle_guard_cli.targets import only_noted, open_table, warn_if_absent

MOST_MUTED_DAYS = 30
MOST_REASON_CHARACTERS = 200
MOST_EXTENDED_USD = 100_000


def checked_reason(reason: str | None) -> str | None:
    """`reason` as one printable line, so that it cannot pass for a part of the message that carries it."""
    reason = " ".join((reason or "").split())
    if len(reason) > MOST_REASON_CHARACTERS:
        raise InputError(f"--reason: at most {MOST_REASON_CHARACTERS} characters, not {len(reason):,}")
    if unprintable := next((character for character in reason if not character.isprintable()), None):
        raise InputError(f"--reason: leave out {unprintable!a}, which cannot be printed")
    return reason or None


def length_of(words: str, most_seconds: float, most: str) -> float:
    """Parse `--for` into seconds, from one minute to `most_seconds`. `most` is that limit in words, for the error."""
    if not MINUTE <= (seconds := times.duration(words, "--for")) <= most_seconds:
        raise InputError(f"--for: at least 1m and at most {most}, not {words.strip()}")
    return seconds


def history(connection: Connection, table: str, since: str | None) -> Answer:
    now = connection.clock.now()
    start = max(0, times.moment(since, "--since", now)) if since else 0
    notices = operator.history(open_table(connection, table)[0], table, start) if start <= now else []
    warn_if_absent(connection)
    message = Message(now, connection.account, connection.region, [DigestEntry(table=table, notices=notices)])
    told = formats.for_sns(message, "text").body if notices else f"The guard has recorded nothing about {table}."
    return Answer({"table": table, "notices": [formats.notice_json(table, notice) for notice in notices]}, [told])


def mute(connection: Connection, table: str, length: str, reason: str | None, yes: bool) -> Answer:
    if (seconds := times.duration(length, "--for")) > MOST_MUTED_DAYS * DAY:
        raise InputError(f'--for: at most {MOST_MUTED_DAYS}d; to silence a table for good, give it the profile "off"')
    author = Author(connection.caller, checked_reason(reason))
    context, names = connection.deployed_context(), targets.matching(connection, table)
    whom, is_absent = targets.whom(names), warn_if_absent(connection)
    confirm(f"Mute {whom} for {text.duration(seconds)}?" if seconds else f"Unmute {whom}?", yes)
    until = max(operator.mute(context, name, seconds, author) for name in names)
    document = {"table": table, "tables": names, "muted_until": iso(until) if seconds else None}
    if is_absent:
        return only_noted(document, f"the mute of {whom}" if seconds else f"the end of the mute of {whom}")
    verb = "is" if len(names) == 1 else "are"
    if not seconds:
        return Answer(document, [f"{whom} {verb} no longer muted."])
    lines = [
        f"{whom} {verb} muted until {text.when(until, context.clock.now())}.",
        "The guard still acts, and still pages when a budget has ended, a call fails or a change is left behind.",
    ]
    return Answer(document, lines)


class Extension(NamedTuple):
    usd: float
    usd_per_hour: float
    seconds: float

    @classmethod
    def from_options(cls, usd: float | None, usd_per_hour: float | None, length: str | None) -> Self:
        for option, amount in (("--usd", usd), ("--per-hour", usd_per_hour)):
            if amount is not None and not 0.01 <= amount <= MOST_EXTENDED_USD:
                raise InputError(f"{option}: give an amount from 0.01 to {MOST_EXTENDED_USD}, not {amount:g}")
        if (usd_per_hour is None) != (length is None):
            raise InputError("--per-hour and --for go together, as in --per-hour 25 --for 4h")
        if usd is None and usd_per_hour is None:
            raise InputError("give --per-hour N --for 4h to lift every budget, or --usd N to add to the daily ones")
        return cls(usd or 0, usd_per_hour or 0, 0 if length is None else length_of(length, DAY, "24h"))


def extend(connection: Connection, table: str, extension: Extension, reason: str | None, yes: bool) -> Answer:
    author, (usd, usd_per_hour, seconds) = Author(connection.caller, checked_reason(reason)), extension
    context, _ = open_table(connection, table)
    is_absent = warn_if_absent(connection)
    more = f"{text.usd(usd + usd_per_hour * seconds / HOUR)} more"
    rate = f", at up to {text.usd(usd_per_hour)} an hour for {text.duration(seconds)}" if usd_per_hour else ""
    confirm(f"Let the guard spend {more} on {table} in {connection}{rate}?", yes)
    total_usd = operator.extend(context, table, usd, usd_per_hour, seconds, author=author)
    state, now = context.ledger.state(table) or TableState(table=table), context.clock.now()
    hourly = state.hourly_extension if state.hourly_extension and state.hourly_extension.until > now else None
    document = {
        "table": table,
        "extended_usd": total_usd,
        "usd_per_hour": hourly.usd_per_hour if hourly else None,
        "until": iso(hourly.until) if hourly else None,
    }
    if is_absent:
        return only_noted(document, f"{more} for {table}, for the next 24 hours")
    lines = [f"For 24 hours, {table} may spend {more}: {text.usd(total_usd)} over its daily budget in all."]
    if hourly:
        lines.append(
            f"Until {text.when(hourly.until, now)} its hourly budget is {text.usd(hourly.usd_per_hour)}, or its "
            "profile's if that is more, and max_raise_factor does not apply."
        )
    else:
        lines.append("Its hourly budget (max_extra_usd_per_hour) stays as it is; --per-hour lifts that.")
    if state.paused:
        lines.append(f"The guard is paused, and raises nothing until `{phrases.command('resume', table)}`.")
    if context.ledger.account().paused:
        lines.append("The guard is paused for all tables, and raises nothing until `throttle-guard resume`.")
    return Answer(document, lines)
