"""The kinds of value that the configuration takes, each with its check and its error message."""

import datetime as dt
import re
from collections.abc import Callable
from typing import Annotated
from zoneinfo import ZoneInfo, available_timezones

from pydantic import AfterValidator, BeforeValidator, Field, ValidationError, WrapValidator

from throttle_guard.inputs import (
    Word,
    fold_case,
    suggest,
)
from throttle_guard.names import MESSAGE_ATTRIBUTES, attribute_for


def _matching(pattern: str, expected: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(f"{text!r} is not {expected}")
        return text

    return AfterValidator(check)


Usd = Annotated[float, Field(ge=0, strict=True)]
Units = Annotated[int, Field(ge=0, le=1_000_000_000, strict=True)]
Name = Annotated[str, _matching(r"[A-Za-z0-9_.-]{3,255}", "a DynamoDB name: 3 to 255 letters, digits and _ . -")]
# Only the wildcards that IAM also has, so that the grant covers exactly the tables that opted in.
Glob = Annotated[str, _matching(r"[A-Za-z0-9_.*?-]{1,255}", "a table name, or a glob with * and ?")]
Email = Annotated[str, _matching(r"[^@\s,;]+@[^@\s,;]+\.[^@\s,;]+", "one e-mail address")]
ProfileName = Annotated[Word, _matching(r"[a-z0-9_.-]{1,64}", "a profile name: letters, digits and _ . -")]
Label = Annotated[str, _matching(r"[A-Za-z0-9][A-Za-z0-9 _./-]{0,23}", "a label: up to 24 letters, digits and _ . / -")]
TagKey = Annotated[str, _matching(r"[\w .:/=+@-]{1,128}", "the key of a tag, such as team")]
Account = Annotated[str, _matching(r"[0-9]{12}", "an account's ID: 12 digits")]
REGION_PATTERN = r"[a-z]{2,4}(-[a-z]+)+-[0-9]+"
Region = Annotated[Word, _matching(REGION_PATTERN, "the code of a Region, such as us-east-1")]


def _refuse_reserved_bus(arn: str) -> str:
    """A guard in the hub's account takes its alarms from `default`, and creates `throttle-guard` for its hooks."""
    if (name := arn.rpartition("/")[2]) in ("default", "throttle-guard"):
        raise ValueError(f'a guard needs the bus "{name}" for itself; create another, such as throttle-guard-hub')
    return arn


BusArn = Annotated[
    str,
    _matching(
        rf"arn:aws[a-z-]*:events:{REGION_PATTERN}:[0-9]{{12}}:event-bus/[A-Za-z0-9_.-]{{1,256}}",
        "the ARN of an event bus: arn:aws:events:REGION:ACCOUNT:event-bus/NAME",
    ),
    AfterValidator(_refuse_reserved_bus),
]
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")


def _weekday(text: object) -> str:
    for day in WEEKDAYS:
        if fold_case(text) in (day, day[:3]):
            return day
    raise ValueError(f"{text!r} is not a day of the week; {suggest(str(text), WEEKDAYS)}")


def _with_two_digit_hour(text: object) -> object:
    return re.sub(r"^\s*(\d):", r"0\1:", text) if isinstance(text, str) else text


def _zone_in_any_case(text: object, as_zone: Callable[[object], ZoneInfo]) -> ZoneInfo:
    try:
        return as_zone(text)
    except ValidationError:  # listing the zones is slow, so it is left for this case
        return as_zone(next((zone for zone in available_timezones() if zone.lower() == fold_case(text)), text))


def _refuse_unquoted_dots(tables: object) -> object:
    """TOML reads `prod.orders = ...` as a section called prod."""
    for name, value in tables.items() if isinstance(tables, dict) else ():
        parts = [name]
        while isinstance(value, dict) and value:
            part, value = next(iter(value.items()))
            parts.append(part)
        if len(parts) > 1:
            raise ValueError(f'{".".join(parts)} has a dot, so put it in quotes: "{".".join(parts)}" = ...')
    return tables


def _fit_message_attributes(tag_keys: tuple[str, ...]) -> tuple[str, ...]:
    """With raw delivery to SQS, SNS drops a message that has more than ten attributes."""
    if len(tag_keys) > (most := 10 - len(MESSAGE_ATTRIBUTES)):
        raise ValueError(f"give at most {most}, since each becomes a message attribute")
    taken = {*MESSAGE_ATTRIBUTES}
    for key in tag_keys:
        if attribute_for(key) in taken:
            raise ValueError(f'a message already has the attribute "{attribute_for(key)}"; leave out "{key}"')
        taken.add(attribute_for(key))
    return tag_keys


def _one_or_several(value: object) -> object:
    return [value] if isinstance(value, str) else () if value is None else value


Weekday = Annotated[str, BeforeValidator(_weekday)]
TimeOfDay = Annotated[dt.time, BeforeValidator(_with_two_digit_hour)]
TimeZone = Annotated[ZoneInfo, WrapValidator(_zone_in_any_case)]
ProfileByGlob = Annotated[dict[Glob, Word], BeforeValidator(_refuse_unquoted_dots)]
TagKeys = Annotated[tuple[TagKey, ...], AfterValidator(_fit_message_attributes)]
Regions = Annotated[tuple[Region, ...], BeforeValidator(_one_or_several)]
