"""A module for each remedy. To add one, give it a line in `RemedyName`, and a module here that defines `REMEDY`."""

from importlib import import_module

from throttle_guard.core.config import RemedyName
from throttle_guard.core.model.change import Cause
from throttle_guard.core.remedies.remedy import Remedy

ALL: dict[RemedyName, Remedy] = {name: import_module(f"{__name__}.{name.name.lower()}").REMEDY for name in RemedyName}
FREE = frozenset(name for name, remedy in ALL.items() if remedy.is_free)
RAISES = frozenset(name for name, remedy in ALL.items() if remedy.only_raises_limits)


def for_cause(cause: Cause) -> frozenset[RemedyName]:
    return frozenset(name for name, remedy in ALL.items() if cause in remedy.causes)
