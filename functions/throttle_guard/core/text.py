"""Numbers, times and settings, as people read them."""

from collections.abc import Iterable
from datetime import UTC, datetime

from throttle_guard.core.changes import Change
from throttle_guard.core.record import Hold
from throttle_guard.core.table import DAY, HOUR, MINUTE, Knob, Setting, Value

_KNOBS = {
    Knob.MAXIMUM: "on-demand {} maximum",
    Knob.CAPACITY: "{} capacity",
    Knob.MIN: "auto scaling {} minimum",
    Knob.MAX: "auto scaling {} maximum",
    Knob.WARM: "warm {} throughput",
    Knob.QUOTA: "per-table {} quota",
    Knob.ACCOUNT_QUOTA: "account {} quota",
    Knob.MODE: "capacity mode",
    Knob.INSIGHTS: "Contributor Insights mode",
}


def usd(amount: float) -> str:
    return f"${amount:,.2f}"


def percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.01 else "under 1%"


def when(moment: float, now: float) -> str:
    pattern = "%H:%M UTC" if moment // DAY == now // DAY else "%Y-%m-%d %H:%M UTC"
    return datetime.fromtimestamp(moment, UTC).strftime(pattern)


def duration(seconds: float) -> str:
    if seconds >= 3 * HOUR:
        return f"{seconds / HOUR:.0f} hours"
    minutes = max(1, round(seconds / MINUTE))
    return f"{minutes} minute" + "s" * (minutes > 1)


def setting(of: Setting) -> str:
    return _KNOBS[of.knob].format(of.direction) + (f" of index {of.index}" if of.index else "")


def value(of: Value) -> str:
    return f"{of:,}" if isinstance(of, int) else of or "none"


def changes(of: Iterable[Change]) -> str:
    """The changes of one call. A switch also zeroes capacity, which goes without saying."""
    return ", ".join(
        f"{setting(change.setting)} {f'from {value(change.old)} ' * (change.old != 0)}to {value(change.new)}"
        for change in of
        if change.new != 0
    )


def outstanding(holds: Iterable[Hold]) -> str:
    return ", ".join(
        f"{setting(hold.setting)} {value(hold.intended)} (the owner's is {value(hold.owner)})"
        for hold in holds
        if hold.intended != 0
    )
