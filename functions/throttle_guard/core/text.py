"""Numbers and times, as people read them."""

from datetime import UTC, datetime

from throttle_guard.core.durations import DAY, HOUR, MINUTE, WEEK
from throttle_guard.core.model.change import Failure
from throttle_guard.core.model.table import Value


def sentences(*parts: str | None) -> str:
    """The parts that are not empty, joined by spaces."""
    return " ".join(part for part in parts if part)


def failure(failed: Failure | None) -> str:
    """What AWS said, and what a person can do about it. None stands for metrics that the guard did not try to read."""
    return sentences(f"{failed.message}.", failed.fix) if failed else "they were not asked for."


def usd(amount: float) -> str:
    return f"${amount:,.2f}"


def count(number: float, noun: str, plural: str | None = None) -> str:
    return f"1 {noun}" if round(number) == 1 else f"{number:,.0f} {plural or noun + 's'}"


def rate(units: float) -> str:
    return f"{count(units, 'unit')} a second"


def percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.01 else "under 1%"


def span(least: float, most: float) -> str:
    """An estimate, as one figure if its two ends are within a tenth of each other."""
    return f"about {most:,.0f}" if least >= 0.9 * most else f"between {least:,.0f} and {most:,.0f}"


def when(moment: float, now: float) -> str:
    """The time, and the date too if it is not today's."""
    pattern = "%H:%M UTC" if moment // DAY == now // DAY else "%Y-%m-%d %H:%M UTC"
    return datetime.fromtimestamp(moment, UTC).strftime(pattern)


def duration(seconds: float) -> str:
    if seconds >= 3 * HOUR:
        return f"{seconds / HOUR:.0f} hours"
    return count(max(1, seconds / MINUTE), "minute")


def period(seconds: float) -> str:
    for unit, name in ((WEEK, "week"), (DAY, "day"), (HOUR, "hour")):
        if seconds % unit == 0:
            return f"every {name}" if seconds == unit else f"every {seconds // unit:.0f} {name}s"
    return f"every {seconds / MINUTE:.0f} minutes"


def value(shown: Value) -> str:
    return f"{shown:,}" if isinstance(shown, int) else shown or "none"
