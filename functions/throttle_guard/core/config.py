"""throttle-guard.toml: which tables may be changed, how, and for how much."""

import datetime as dt
import hashlib
import json
import math
import operator
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from fnmatch import fnmatchcase
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import Annotated, Self

from pydantic import Field, model_validator

from throttle_guard import fields
from throttle_guard.inputs import ANY_CASE, ANY_CASE_KEYS, Section, Word, suggest
from throttle_guard.names import TAG_KEY


class RemedyName(StrEnum):
    """Quickest relief first. `core/remedies.py` says what each helps with."""

    RAISE_MAXIMUM = "raise-maximum"
    RAISE_CAPACITY = "raise-capacity"
    PREWARM = "prewarm"
    SWITCH_MODE = "switch-mode"
    REQUEST_QUOTA = "request-quota"
    FIND_HOT_KEYS = "find-hot-keys"


class WhenBudgetEnds(StrEnum):
    RESTORE = "restore"  # the owner's settings go back, needed or not
    HOLD = "hold"  # what is in place stays until the load falls, or the shared budget ends


@dataclass(frozen=True)
class Profile:
    name: str
    remedies: frozenset[RemedyName] = frozenset()
    max_extra_usd_per_hour: float = 10
    max_extra_usd_per_day: float = 50
    max_raise_factor: float = 10
    switches_per_day: int = 1
    anticipate: bool = False
    saved_request_factor: float = 50  # a request that is saved from throttling is worth this many on-demand ones
    when_budget_ends: WhenBudgetEnds = WhenBudgetEnds.RESTORE
    page_at_percent: float = 5  # of demand that is lost; retries absorb a smaller loss
    page: bool = True  # if not, what would page is a warning
    is_off: bool = False  # the table is not even diagnosed


OFF = Profile("off", is_off=True)
OBSERVE = Profile("observe")
REVERSIBLE = Profile("reversible", frozenset({RemedyName.RAISE_MAXIMUM, RemedyName.RAISE_CAPACITY}))
ANTICIPATING = Profile("anticipating", REVERSIBLE.remedies | {RemedyName.SWITCH_MODE}, anticipate=True)
FULL = Profile("full", frozenset(RemedyName), anticipate=True)
BUILT_IN = {profile.name: profile for profile in (OFF, OBSERVE, REVERSIBLE, ANTICIPATING, FULL)}


class ProfileSection(Section):
    extends: Word = OBSERVE.name
    remedies: tuple[Annotated[RemedyName, ANY_CASE], ...] | None = None
    max_extra_usd_per_hour: fields.Usd | None = None
    max_extra_usd_per_day: fields.Usd | None = None
    max_raise_factor: Annotated[float, Field(ge=1, strict=True)] | None = None
    switches_per_day: Annotated[int, Field(ge=1, le=4, strict=True)] | None = None
    anticipate: bool | None = None
    saved_request_factor: Annotated[float, Field(ge=0, le=1e6, strict=True)] | None = None
    when_budget_ends: Annotated[WhenBudgetEnds, ANY_CASE] | None = None
    page_at_percent: Annotated[float, Field(gt=0, le=100, strict=True)] | None = None
    page: bool | None = None

    def on_top_of(self, base: Profile, name: str) -> Profile:
        overrides = {key: value for key, value in self if value is not None and key != "extends"}
        if self.remedies is not None:
            overrides["remedies"] = frozenset(self.remedies)
        return replace(base, name=name, is_off=base.is_off and not self.remedies, **overrides)


class Notify(Section):
    email: tuple[fields.Email, ...] = ()
    page_email: tuple[fields.Email, ...] = ()  # only what needs a person
    chat: bool = False  # a topic in Amazon Q Developer's format, for Slack and Teams
    json_topic: bool = Field(False, alias="json")  # a topic for machines
    pager: bool = False  # a topic in the form of CloudWatch alarms, for PagerDuty and Jira Service Management
    event_bus: fields.BusArn | None = None  # gets every message and alert, and the alarms on the guard
    label: fields.Label | None = None  # names the account in subjects
    # The keys of the tables' tags that messages and reports carry, such as a team's.
    tags: fields.TagKeys = ()


class CloudWatch(Section):
    dashboard: bool = True
    monitoring_account: bool = False  # its queries would otherwise find the source accounts' tables too


class Functions(Section):
    # The signal function's. Half of it goes to the queue's event source, which takes 2 to 1,000.
    reserved_concurrency: Annotated[int, Field(ge=4, le=2000, strict=True)] | None = None


class GlobalTables(Section):
    # A table's home changes what its replicas share. With none, global tables are not changed.
    home_regions: fields.Regions = Field((), alias="home_region")

    def home_among(self, regions: Collection[str]) -> str | None:
        """The first in which the table has a replica. If it has none in any, simply the first."""
        return min(self.home_regions, key=lambda home: home not in regions, default=None)


class Prices(Section):
    """US dollars, for the Standard table class. The defaults are those of us-east-1."""

    read_per_million: fields.Usd = 0.125
    write_per_million: fields.Usd = 0.625
    read_unit_hour: fields.Usd = 0.00013
    write_unit_hour: fields.Usd = 0.00065
    read_prewarm_unit: fields.Usd = 0.00013
    write_prewarm_unit: fields.Usd = 0.00065
    infrequent_access_factor: Annotated[float, Field(gt=0, strict=True)] = 1.25
    reserved: bool = False  # provisioned capacity is owed whether it is used or not, so a switch frees nothing


class Peak(Section):
    """A known peak: on `date`, and then `every_minutes` if given; or else on each of `days`, by default every day."""

    table: fields.Glob
    time: fields.TimeOfDay
    timezone: fields.TimeZone
    minutes: Annotated[int, Field(ge=1, le=31 * 1440, strict=True)]
    date: Annotated[dt.date, Field(ge=dt.date(1970, 1, 1), le=dt.date(2999, 12, 31))] | None = None
    days: tuple[fields.Weekday, ...] = ()
    every_minutes: Annotated[int, Field(ge=5, le=31 * 1440, strict=True)] | None = None
    reads: fields.Units = 0
    writes: fields.Units = 0  # on the table; each index takes its measured share
    index_reads: dict[fields.Name, fields.Units] = Field(default_factory=dict)
    factor: Annotated[float, Field(gt=1, le=10_000, strict=True)] | None = None  # times the usual load, on every side
    budget_usd: fields.Usd | None = None  # for all its tables together, each time it comes
    # Where one configuration is deployed in several places. A peak's JSON is part of its alert's name.
    account: fields.Account | None = Field(None, exclude_if=operator.not_)
    region: fields.Region | None = Field(None, exclude_if=operator.not_)

    @property
    def is_glob(self) -> bool:
        return "*" in self.table or "?" in self.table

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if self.date and self.days:
            raise ValueError('give "date" for a one-off peak or "days" for a recurring one, not both')
        if self.every_minutes and not self.date:
            raise ValueError('"every_minutes" counts from the first peak, so give its "date"')
        if self.time.tzinfo:
            raise ValueError('write "time" without an offset; "timezone" gives its zone')
        has_units = bool(self.reads or self.writes or any(self.index_reads.values()))
        if not (has_units or self.factor):
            raise ValueError('give "reads", "writes" or "index_reads", in units a second, or a "factor"')
        if has_units and self.factor:
            raise ValueError('give a "factor" over the usual load, or units a second, not both')
        if self.minutes > (gap := self._minutes_between):
            fix = 'shorten "minutes"' if self.date or self.days else 'give its "date" or its first day in "days"'
            raise ValueError(
                f"it lasts {self.minutes:,} minutes but comes again after {gap:,}, before it is over; {fix}"
            )
        return self

    @property
    def _minutes_between(self) -> float:
        """From one start to the next, at the least."""
        if self.date:
            return self.every_minutes or math.inf
        days = sorted({fields.WEEKDAYS.index(day) for day in self.days or fields.WEEKDAYS})
        return 1440 * min(later - earlier for earlier, later in pairwise([*days, days[0] + 7]))


class Config(Section):
    default_profile: Word = OBSERVE.name
    tag_profiles: tuple[Word, ...] = ()
    daily_budget_usd: fields.Usd = 200
    notify: Notify = Notify()
    cloudwatch: CloudWatch = CloudWatch()
    functions: Functions = Functions()
    tables: fields.ProfileByGlob = Field(default_factory=dict)
    profiles: Annotated[dict[fields.ProfileName, ProfileSection], ANY_CASE_KEYS] = Field(default_factory=dict)
    global_tables: GlobalTables = GlobalTables()
    prices: Prices = Prices()
    peaks: tuple[Peak, ...] = ()

    @model_validator(mode="after")
    def _profiles_exist(self) -> Self:
        for name in self.profiles.keys() & BUILT_IN.keys():
            raise ValueError(f'profiles.{name}: that name is built in; pick another, with extends = "{name}"')
        known = {*BUILT_IN, *self.profiles}
        for key, name in [
            ("default_profile", self.default_profile),
            *(("tag_profiles", name) for name in self.tag_profiles),
            *((f'tables."{glob}"', name) for glob, name in self.tables.items()),
            *((f"profiles.{name}.extends", section.extends) for name, section in self.profiles.items()),
        ]:
            if name not in known:
                raise ValueError(f'{key}: there is no profile "{name}"; {suggest(name, known)}')
        _resolve(self.profiles)
        return self

    @cached_property
    def all_profiles(self) -> dict[str, Profile]:
        return _resolve(self.profiles)

    @property
    def hash(self) -> str:
        """Tells configurations apart. Comments, the order of keys, and the defaults of a release do not change it."""
        settings = json.dumps(self.model_dump(mode="json", exclude_defaults=True), sort_keys=True)
        return hashlib.sha256(settings.encode()).hexdigest()[:8]

    @property
    def profiles_in_use(self) -> set[Profile]:
        return {self.all_profiles[name] for name in (self.default_profile, *self.tag_profiles, *self.tables.values())}

    def in_place(self, account: str, region: str) -> Self:
        """Without the peaks that are meant for another account or Region."""
        peaks = tuple(each for each in self.peaks if each.account in (None, account) and each.region in (None, region))
        return self.model_copy(update={"peaks": peaks})

    def peaks_of(self, table: str) -> list[Peak]:
        return [peak for peak in self.peaks if fnmatchcase(table, peak.table)]

    def listed_profile(self, table: str) -> Profile | None:
        glob = self.entry_for(table)
        return self.all_profiles[self.tables[glob]] if glob else None

    def entry_for(self, table: str) -> str | None:
        """The most specific `[tables]` entry that matches; between equals, the one whose profile does least."""
        entries = [(glob, self.all_profiles[name]) for glob, name in self.tables.items() if fnmatchcase(table, glob)]
        entries.sort(key=lambda entry: (_specificity(entry[0]), -len(entry[1].remedies), entry[1].is_off, entry[0]))
        return entries[-1][0] if entries else None

    def profile_for(self, table: str, tag: str | None) -> tuple[Profile, str | None]:
        """A table's profile, and a note for the owner if its tag could not be followed."""
        if listed := self.listed_profile(table):
            return listed, None
        if tag is None:
            return self.all_profiles[self.default_profile], None
        if (name := tag.strip().lower()) in (OFF.name, OBSERVE.name, *self.tag_profiles):
            return self.all_profiles[name], None
        return OBSERVE, f"The tag {TAG_KEY}={tag} names no profile in tag_profiles, so the table is only observed."


def _resolve(sections: Mapping[str, ProfileSection]) -> dict[str, Profile]:
    """Every profile by name, with the values that it inherits filled in."""
    profiles = dict(BUILT_IN)
    order = TopologicalSorter({name: [section.extends] for name, section in sections.items()}).static_order()
    try:
        for name in order:
            if name in sections:
                profiles[name] = sections[name].on_top_of(profiles[sections[name].extends], name)
    except CycleError as error:
        cycle = error.args[1][::-1]
        raise ValueError(f"profiles.{cycle[0]}.extends: {' extends '.join(cycle)}; end at a built-in profile") from None
    return profiles


def _specificity(glob: str) -> tuple[int, int]:
    """A glob is more specific if it has more literal characters, or as many and fewer stars."""
    return len(glob) - glob.count("*") - glob.count("?"), -glob.count("*")
