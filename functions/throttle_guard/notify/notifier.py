"""Decides who is told what, and when. Every event passes through here.

An event gives its severity, and the key by which a repeat is recognised. The notifier drops repeats, applies a mute,
notes each page and opens its alert, and gathers notices that are not urgent into one message. When many tables have
something to tell at once, which is called a storm, their notices go into digests.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress

from throttle_guard.aws.errors import AwsError
from throttle_guard.context import Context
from throttle_guard.core import tuning
from throttle_guard.core.conditions import alerts
from throttle_guard.core.config import Profile
from throttle_guard.core.cost.budgets import Budgets
from throttle_guard.core.durations import DAY, HOUR, MINUTE
from throttle_guard.core.model.account import AccountState
from throttle_guard.core.model.events import (
    Blocked,
    BudgetEnded,
    Event,
    EventName,
    IncidentOpened,
    Instruction,
)
from throttle_guard.core.model.plan import Budget, Plan
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.state import Notice, Severity, TableState
from throttle_guard.core.observe import incidents
from throttle_guard.ledger.documents import DigestEntry
from throttle_guard.notify import publisher, urgency, wording
from throttle_guard.notify.message import Message
from throttle_guard.notify.wording import offers, phrases
from throttle_guard.notify.wording.draft import Draft, Scene
from throttle_guard.notify.wording.footer import footer

# Notices that are not urgent wait this long after a table's last message, so that an incident takes only a few.
MESSAGE_GAP_SECONDS = 10 * MINUTE
# An outbox this full is sent even during a mute, which keeps the table's state small.
MOST_WAITING_NOTICES = 40
MOST_WAITING_BYTES = 40_000  # one notice can have a change for each of 20 indexes, and an item holds 400 KB
# When the shared budget ends for several tables within this time, only the first pages.
SHARED_BUDGET_PAGE_SECONDS = HOUR


class Notifier:
    """Turns one visit's events into notices in the table's outbox, and sends the outbox when a message is due."""

    def __init__(self, context: Context) -> None:
        self._context = context

    def queue(self, snapshot: Snapshot, state: TableState, events: Iterable[Event]) -> None:
        """Add a notice to the outbox for each event that is not a repeat."""
        now = snapshot.now
        for event in events:
            if not _admit(state, event, now):
                continue
            scene = Scene(snapshot, state, self._context.region)
            self._add(state, snapshot.profile, event, wording.in_scene(event, scene), now)
            if isinstance(event, IncidentOpened):
                self._context.count("Incidents", event.incident.cause)
            if not state.is_muted(now):  # otherwise a page is still owed when the mute ends
                for side in alerts.paged_sides(event):
                    incidents.note_page(state, scene.views.owners, side, now)

    def queue_without_snapshot(self, state: TableState, event: Event) -> None:
        """Like `queue`, for when there is no snapshot: a person's instruction, or a table that cannot be read."""
        now = self._context.clock.now()
        if _admit(state, event, now):
            self._add(state, self._last_profile(state), event, wording.alone(event, now, self._context.region), now)

    def _last_profile(self, state: TableState) -> Profile:
        """The table's profile, as far as that can be known without reading its tag."""
        config = self._context.config
        known = config.listed_profile(state.table) or config.all_profiles.get(state.profile)
        return known or config.all_profiles[config.default_profile]

    def _add(self, state: TableState, profile: Profile, event: Event, draft: Draft, now: float) -> None:
        told = notice(event, draft, now, self._severity(state, profile, event, now))
        told.can_wait = urgency.can_wait_for_summary(event, state)
        state.outbox.append(told)
        if told.severity == Severity.PAGE and self._context.config.notify.pager:
            alert = alerts.trigger(state, event, told)
            if not alert.profile:
                alert.profile, alert.tags = profile.name, dict(state.tags)

    def _severity(self, state: TableState, profile: Profile, event: Event, now: float) -> Severity:
        """The event's severity. The profile, a mute or another table's page can turn a page into a warning."""
        if event.severity != Severity.PAGE:
            return event.severity
        if not profile.page or (state.is_muted(now) and not urgency.pages_through_a_mute(event)):
            return Severity.WARNING
        if isinstance(event, BudgetEnded) and event.budget == Budget.SHARED:
            with suppress(AwsError):  # a second page is better than none
                _, is_first = self._context.ledger.update_account(lambda latest: _claim_budget_page(latest, state, now))
                return Severity.PAGE if is_first else Severity.WARNING
        return Severity.PAGE

    def flush(self, state: TableState, snapshot: Snapshot | None = None, plan: Plan | None = None) -> None:
        """Empty the outbox if a message is due. The message gets a footer if `snapshot` and `plan` are given.

        The outbox is cleared last, so an invocation that dies half-way repeats a message and never loses one.
        """
        context, due_at = self._context, message_due_at(state)
        now = context.clock.now()
        if due_at is None or not context.topics or (due_at > now and not _is_full(state.outbox)):
            return
        scene = Scene(snapshot, state, context.region) if snapshot else None
        _keep_one_current_offer(state.outbox, scene)
        for each in state.outbox:
            context.ledger.add_history(state.table, each)
        state.record.has_notices = True
        state.thread = next((each.incident for each in state.outbox if each.event == EventName.THROTTLED), state.thread)
        entry = DigestEntry(
            table=state.table,
            notices=state.outbox,
            profile=state.profile or self._last_profile(state).name,
            tags=state.tags,
            exposure=Budgets(scene.snapshot, state, scene.views).exposure if scene else None,
        )
        _, has_own_message = context.ledger.update_account(lambda account: _claim_message(account, state.table, now))
        if has_own_message:
            lines = footer(scene, plan) if scene and plan else []
            thread = state.thread or state.table
            publisher.send(context, Message(now, context.account_id, context.region, [entry], lines, thread))
        else:
            context.ledger.add_mail(entry, state.outbox[0].at)
        state.outbox, state.messaged_at = [], now


def _keep_one_current_offer(outbox: Sequence[Notice], scene: Scene | None) -> None:
    """Remove out-of-date `approve` offers, so that the outbox quotes one current price.

    A page has just been priced and keeps its offer. If no page has an offer, the latest offer is priced again.
    """
    asking = [each for each in outbox if phrases.asks_approval(each.commands)]
    waiting = [each for each in asking if each.severity != Severity.PAGE]
    for each in waiting:
        keeps_offer = each is waiting[-1] and waiting == asking
        each.offer = offers.offer(scene) if keeps_offer and scene else ""
        each.commands = each.commands if each.offer else ()


def queue_account_notices(context: Context, events: Sequence[Event]) -> None:
    """Queue events about the guard as a whole for the timer's next digest."""
    if events:
        context.ledger.add_mail(account_entry(context, events), context.clock.now())


def account_entry(context: Context, events: Sequence[Event]) -> DigestEntry:
    now = context.clock.now()
    notices = [notice(event, wording.alone(event, now, context.region), now, event.severity) for event in events]
    return DigestEntry(table=None, notices=notices)


def notice(event: Event, draft: Draft, now: float, severity: Severity) -> Notice:
    return Notice(
        at=now,
        event=event.name,
        severity=severity,
        headline=draft.headline,
        detail=draft.detail,
        cause=draft.incident.cause if draft.incident else None,
        incident=draft.incident.id if draft.incident else None,
        changes=draft.changes,
        offer=draft.offer,
        commands=draft.commands,
        **(event.author._asdict() if isinstance(event, Instruction) else {}),
    )


def message_due_at(state: TableState) -> float | None:
    """When to send the outbox, or None if it is empty. Pages go at once, and new incidents too unless muted."""
    if not state.outbox:
        return None
    if any(each.severity == Severity.PAGE for each in state.outbox):
        return 0
    if any(each.event == EventName.THROTTLED and not each.can_wait for each in state.outbox):
        return state.muted_until
    if all(each.can_wait for each in state.outbox):
        return max(state.muted_until, state.outbox[0].at + DAY)
    return max(state.muted_until, state.messaged_at + MESSAGE_GAP_SECONDS)


def _is_full(outbox: Sequence[Notice]) -> bool:
    size_bytes = sum(len(each.model_dump_json()) for each in outbox)
    return len(outbox) >= MOST_WAITING_NOTICES or size_bytes >= MOST_WAITING_BYTES


def _admit(state: TableState, event: Event, now: float) -> bool:
    """Note `event` as told, unless it is a repeat or has to wait. Returns whether to put it into words."""
    if urgency.waits_out_a_mute(event) and state.is_muted(now):
        return False
    if event.condition and not state.claim(event.condition, now):
        return False
    if event.silences:  # this event says what the silenced event would, so both count as told
        state.told_until[event.silences.key] = now + event.silences.repeat_seconds
    return not (isinstance(event, Blocked) and event.is_in_page)


def _claim_message(account: AccountState, table: str, now: float) -> bool:
    """Whether `table` gets a message of its own. In a storm its notices go into a digest."""
    account.messaged_at = {name: at for name, at in account.messaged_at.items() if at > now - tuning.STORM_SECONDS}
    if account.storm_until > now:
        return False
    if len({*account.messaged_at, table}) > tuning.STORM_TABLES:
        account.storm_until = now + tuning.STORM_SECONDS
        return False
    account.messaged_at[table] = now
    return True


def _claim_budget_page(account: AccountState, state: TableState, now: float) -> bool:
    """Whether this table is the one that pages about the end of the shared budget."""
    if account.budget_paged is None or now > account.budget_paged[1] + SHARED_BUDGET_PAGE_SECONDS:
        account.budget_paged = state.table, now
    return account.budget_paged[0] == state.table
