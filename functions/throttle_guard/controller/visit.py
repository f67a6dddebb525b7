"""One invocation's work on one table, from taking its lease to releasing it."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace

from throttle_guard.aws import scaling
from throttle_guard.aws.errors import AwsError
from throttle_guard.context import Context
from throttle_guard.core.model.events import DeletedWhileRaised, Event
from throttle_guard.core.model.plan import Plan
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.state import TableState
from throttle_guard.core.plan import requeue
from throttle_guard.ledger.store import Lease
from throttle_guard.notify.notifier import Notifier, message_due_at


@dataclass
class Visit:
    context: Context
    lease: Lease
    notifier: Notifier
    snapshot: Snapshot  # replaced whenever the table, the account or the clock has been read again

    @property
    def state(self) -> TableState:
        return self.lease.state

    def read_clock(self) -> None:
        """Move the snapshot's time to the present, after a wait or a call."""
        self.snapshot = replace(self.snapshot, now=self.context.clock.now())

    def queue_notices(self, events: Iterable[Event]) -> None:
        """Put a notice of each event into the table's outbox. Nothing is sent until the notifier is flushed."""
        self.notifier.queue(self.snapshot, self.state, map(self._verified, events))

    def _verified(self, event: Event) -> Event:
        """Check whether a deleted table's scalable target still has the raise. A stack usually deletes both."""
        if isinstance(event, DeletedWhileRaised) and event.has_target:
            with suppress(AwsError):
                units = scaling.bound(self.context.aws, self.state.table, event.setting)
                return replace(event, has_target=units not in (None, event.owners_value))
        return event

    def requeue(self, plan: Plan, *, is_waiting: bool = False) -> None:
        """Set the table's line on the agenda, which is saved with its state."""
        due_at = message_due_at(self.state)
        self.lease.entry = requeue.agenda_entry(self.snapshot, self.state, plan, due_at, is_waiting=is_waiting)
