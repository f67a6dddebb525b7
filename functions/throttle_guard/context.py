"""Everything that the guard works with: its configuration, its clock and its AWS clients."""

import json
import logging
import time
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Protocol, Self

import boto3

from throttle_guard import names
from throttle_guard.aws import reminders
from throttle_guard.aws.account import AccountReader
from throttle_guard.aws.clients import Clients
from throttle_guard.aws.errors import AwsError
from throttle_guard.core.config import Config
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.state import TableState
from throttle_guard.ledger.store import Ledger

log = logging.getLogger("throttle-guard")  # in Lambda, Powertools formats it


class Clock(Protocol):
    def now(self) -> float: ...

    def sleep(self, seconds: float) -> None: ...


class SystemClock:
    def now(self) -> float:
        return time.time()

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)


class NoAnswer(NamedTuple):
    """A Region's latest failure to answer, and when its failures began."""

    error: AwsError
    since: float
    at: float


@dataclass
class Context:
    aws: Clients
    config: Config
    account_id: str
    # Topic ARNs by message format. With none, a table's notices wait in its outbox for the timer to send them.
    topics: Mapping[str, str] = field(default_factory=dict)
    clock: Clock = field(default_factory=SystemClock)
    queue_url: str | None = None  # the signal function's; the command line has none
    event_bus: str | None = None  # the central bus's ARN; it gets every message as well as the topics
    config_hash: str | None = None  # as in the stack's output, so without the tables that `protect()` adds
    counts: Counter[tuple[str, str | None]] = field(default_factory=Counter)  # by metric and cause, until emitted
    # Caches about client reports, kept by controller/intake.py for the life of this execution environment.
    reported_tables: dict[str, Snapshot] = field(default_factory=dict)  # each reported table's settings, by name
    stored_load_changes: dict[str, None] = field(default_factory=dict)  # their IDs, oldest first
    reminder_depth: int = 0  # how many reminders in a row have led to this invocation
    unreachable: dict[str, NoAnswer] = field(default_factory=dict)  # by Region; controller/peers.py keeps it
    # Called with a table's state once a visit has saved it, so that the simulator can follow what the guard knows.
    on_visit: Callable[[TableState], None] = field(default=lambda state: None)

    def __post_init__(self) -> None:
        self.config = self.config.in_place(self.account_id, self.region)

    @classmethod
    def connect(
        cls,
        session: boto3.Session,
        environ: Mapping[str, str],
        clock: Clock | None = None,
        config: Config | None = None,
    ) -> Self:
        """Build the context that a Lambda function's environment variables describe."""
        config = config or Config.model_validate(json.loads(Path(environ[names.CONFIG_FILE_VARIABLE]).read_bytes()))
        config_hash = config.hash
        if protected := dict(json.loads(environ.get(names.TABLES_VARIABLE, "[]"))):
            config = Config.model_validate(config.model_dump(mode="json") | {"tables": config.tables | protected})
        topics = {
            topic_format: environ[name] for topic_format, name in names.TOPIC_VARIABLES.items() if name in environ
        }
        account_id, queue_url = environ[names.ACCOUNT_VARIABLE], environ.get(names.QUEUE_VARIABLE)
        clock, event_bus = clock or SystemClock(), environ.get(names.EVENT_BUS_VARIABLE)
        return cls(Clients(session), config, account_id, topics, clock, queue_url, event_bus, config_hash)

    @property
    def region(self) -> str:
        return self.aws.region

    def in_region(self, region: str) -> "Context":
        """A cached context for reading another Region of a global table. Its clients do not retry."""
        if region not in self._elsewhere:
            aws = self.aws.once.in_region(region)
            self._elsewhere[region] = Context(aws, self.config, self.account_id, clock=self.clock)
        return self._elsewhere[region]

    @cached_property
    def _elsewhere(self) -> dict[str, "Context"]:
        return {}

    @cached_property
    def ledger(self) -> Ledger:
        return Ledger(self.aws, self.clock.now)

    @cached_property
    def account_reader(self) -> AccountReader:
        return AccountReader(self.aws)

    def remind(self, table: str | None, at: float) -> None:
        """Queue a look at `table` for the time `at`; None means every anticipating table. The timer is the fallback."""
        if self.queue_url is None or self.reminder_depth >= reminders.LONGEST_CHAIN:
            return
        try:
            reminders.send(self.aws, self.queue_url, table, at - self.clock.now(), self.reminder_depth + 1)
        except AwsError as error:
            log.warning("A reminder was not sent", extra={"error": error.explanation})
            self.count("Failures")

    def count(self, metric: str, cause: str | None = None) -> None:
        """Add one to a CloudWatch metric, which the handler emits when the invocation ends."""
        self.counts[metric, cause] += 1
