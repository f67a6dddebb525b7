"""Settings, and changes to them, as people read them."""

from collections.abc import Iterable

from throttle_guard.core import settings, text
from throttle_guard.core.model.change import Change
from throttle_guard.core.model.state import Override
from throttle_guard.core.model.table import Setting


def setting(named: Setting) -> str:
    label = settings.rules_for(named).label.format(named.direction)
    return f"{label} of index {named.index}" if named.index else label


def changes(listed: Iterable[Change]) -> str:
    """Capacity is 0 on demand, so a switch's changes to 0 are left out, and so is an old value of 0."""
    parts = []
    for change in listed:
        if change.new != 0:
            old = "" if change.old == 0 else f"from {text.value(change.old)} "
            parts.append(f"{setting(change.setting)} {old}to {text.value(change.new)}")
    return ", ".join(parts)


def overrides(listed: Iterable[Override]) -> str:
    return ", ".join(
        f"{setting(override.setting)} {text.value(override.intended)} (yours is {text.value(override.owners_value)})"
        for override in listed
        if override.intended != 0
    )
