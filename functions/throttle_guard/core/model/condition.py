"""What stays true for a while: since when, whether people have been told, and what a pager knows of it."""

from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple

from pydantic import Field

from throttle_guard.core import tuning
from throttle_guard.core.model.stored import Stored
from throttle_guard.core.model.table import Setting, Side, Value


class Condition(NamedTuple):
    """People hear of it once, and again after `repeat_seconds` if it is still true. A page opens an Alert besides."""

    key: str
    repeat_seconds: float
    may_pass: bool = False  # by itself, so it is told only once it has lasted


class AlertKind(StrEnum):
    """`conditions/alerts.py` says what opens and ends each."""

    THROTTLED = "throttled"
    BUDGET_ENDING = "budget-ending"
    BUDGET_ENDED = "budget-ended"
    LEFT = "left"
    LEFT_BY_PAUSE = "left-by-pause"
    LEFT_BY_DELETION = "left-by-deletion"
    FAILED = "failed"
    TABLE_UNREADABLE = "table-unreadable"
    METRICS_UNREADABLE = "metrics-unreadable"
    PEAK_UNMET = "peak-unmet"
    ALARM_FAULT = "alarm-fault"
    REMOVED = "removed"


class Alert(Stored):
    """It is saved before its trigger is sent, and removed only once SNS has taken its resolve."""

    kind: AlertKind
    about: str = ""  # tells apart the alerts of one kind
    opened_at: float = 0  # part of its name, so that a late message cannot open or close a later alert

    # What has to be over before it ends, besides what its kind says
    groups: list[Side] = Field(default_factory=list)  # the first side of each whose loss it tells of, or foretells
    values: list[tuple[Setting, Value]] = Field(default_factory=list)  # of the guard's, which are left behind

    # The latest page
    headline: str = ""
    detail: str = ""
    offer: str = ""
    commands: tuple[str, ...] = ()
    profile: str = ""  # as it was then, so that a filter policy passes the resolve if it passed the trigger
    tags: dict[str, str] = Field(default_factory=dict)  # likewise
    condition_key: str | None = Field(None, alias="dedupe_key")

    is_triggered: bool = False  # SNS has taken the trigger of the latest page
    clear_since: float | None = None  # its cause has not been seen since
    has_ended: bool = False  # for good: only its resolve is left to send

    @property
    def key(self) -> tuple[AlertKind, str]:
        """One alert is open for each."""
        return self.kind, self.about

    @property
    def has_news(self) -> bool:
        return self.has_ended or not self.is_triggered


class Conditions(Stored):
    """Those of one table, or of the guard as a whole. Each dictionary is by `Condition.key`."""

    true_since: dict[str, float] = Field(default_factory=dict)  # of those that may pass
    told_until: dict[str, float] = Field(default_factory=dict, alias="said")  # until then it is not repeated
    alerts: list[Alert] = Field(default_factory=list)

    def was_told(self, key: str, now: float) -> bool:
        return self.told_until.get(key, 0) > now

    def note_true(self, conditions: Iterable[Condition | None], now: float) -> None:
        """`conditions` are all that are true now. Those that may pass by themselves keep the time of their start."""
        keys = [each.key for each in conditions if each and each.may_pass]
        self.true_since = {key: self.true_since.get(key, now) for key in keys}

    def claim(self, condition: Condition, now: float) -> bool:
        """Whether to tell people now. If so, it counts as told."""
        may_yet_pass = condition.may_pass and now < self.true_since.get(condition.key, now) + tuning.FAILING_SECONDS
        if may_yet_pass or self.was_told(condition.key, now):
            return False
        self.told_until = {key: until for key, until in self.told_until.items() if until > now}
        self.told_until[condition.key] = now + condition.repeat_seconds
        return True
