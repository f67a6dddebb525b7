"""Everything that the guard has read about one table at one moment."""

from dataclasses import dataclass, field

from throttle_guard.core.config import Config, Profile
from throttle_guard.core.model.account import AccountState, ProvisionedTotal
from throttle_guard.core.model.failure import Failure
from throttle_guard.core.model.peer import Peer
from throttle_guard.core.model.table import Side, Table
from throttle_guard.core.model.usage import ClientReport, LoadChange, Usage


@dataclass(frozen=True)
class Snapshot:
    now: float
    table: Table
    config: Config
    profile: Profile
    account: AccountState = field(default_factory=AccountState)
    peers: tuple[Peer, ...] = ()  # one for each replica, if the guard may change this global table
    usage: Usage | None = None  # None when the metrics were not read, which never counts as quiet
    past_usage: Usage | None = None  # the last two weeks, of the sides that were throttled; it is read once
    last_day: Usage | None = None  # of the sides that have surged, when readiness is to be chosen afresh
    hourly_usage: Usage | None = None  # the last week by the hour, when a peak's `factor` needs it afresh
    usage_failure: Failure | None = None
    provisioned_total: ProvisionedTotal | None = None  # None when it is unknown, or not needed
    reports: tuple[ClientReport, ...] = ()
    load_changes: tuple[LoadChange, ...] = ()  # those of the last ten minutes, oldest first
    alarmed: frozenset[Side] = frozenset()  # the sides that an alarm says are throttled
    is_over_shared_budget: bool = False  # or over its peak's; the timer needs this table's raises back
    tag_note: str | None = None  # for the owner, if the table's tag names no profile that it may use
