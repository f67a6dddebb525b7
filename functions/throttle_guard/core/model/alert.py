"""What the ledger remembers about one thing that a pager has to know of."""

from enum import StrEnum

from pydantic import Field

from throttle_guard.core.model.stored import Stored
from throttle_guard.core.model.table import Setting, Side, Value


class AlertKind(StrEnum):
    """`core/alerts.py` says what opens and ends a table's alerts, and `controller/account_checks.py` the others."""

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

    # The page that opened it
    headline: str = ""
    detail: str = ""
    commands: tuple[str, ...] = ()
    profile: str = ""  # as it was then, so that a filter policy passes the resolve if it passed the trigger
    tags: dict[str, str] = Field(default_factory=dict)  # likewise
    dedupe_key: str | None = None

    is_triggered: bool = False  # SNS has taken the trigger
    clear_since: float | None = None  # its cause has not been seen since
    has_ended: bool = False  # for good: only its resolve is left to send

    @property
    def key(self) -> tuple[AlertKind, str]:
        """One alert is open for each."""
        return self.kind, self.about

    @property
    def has_news(self) -> bool:
        return self.has_ended or not self.is_triggered
