"""Reads lengths of time and moments as people type them, and as the guard's messages write them."""

import re
from contextlib import suppress
from datetime import UTC, datetime, time

from throttle_guard.core.durations import DAY, HOUR, MINUTE
from throttle_guard.inputs import InputError

_UNITS = {"m": MINUTE, "h": HOUR, "d": DAY}
_PART = r"(\d{1,6}(?:\.\d+)?) *(m(?:in(?:ute)?s?)?|h(?:ours?)?|d(?:ays?)?) *"


def duration(words: str, option: str) -> float:
    plain = words.strip().lower()
    if not re.fullmatch(f"0|({_PART})+", plain):
        raise InputError(f"{option}: {words!r} is not a length of time; write it as 30m, 2h, 1h30m or 1d")
    return sum(float(number) * _UNITS[unit[0]] for number, unit in re.findall(_PART, plain))


def moment(words: str, option: str, now: float) -> float:
    """Parse a time into epoch seconds. With no zone it is UTC, and with no date it is the latest such time so far."""
    plain = words.strip().upper().removesuffix("UTC").removesuffix("AGO").strip()
    with suppress(InputError):
        return now - duration(plain, option)
    with suppress(ValueError, OverflowError):
        if re.match(r"\d\d?:", plain):
            clock = time.fromisoformat(re.sub(r"^\d:", r"0\g<0>", plain))
            today = datetime.combine(datetime.fromtimestamp(now, UTC), clock, clock.tzinfo or UTC)
            return now - (now - today.timestamp()) % DAY
        given = datetime.fromisoformat(plain)
        return given.replace(tzinfo=given.tzinfo or UTC).timestamp()
    raise InputError(f'{option}: {words!r} is not a time; write it as 14:05, "2027-01-04 14:05" (both UTC) or "2h ago"')
