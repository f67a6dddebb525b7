"""`approve`: work out what the guard lacks for a table, and grant it."""

from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from throttle_guard.aws import tables
from throttle_guard.context import Context
from throttle_guard.controller import observe, operator
from throttle_guard.controller.reconcile import Trigger, reconcile
from throttle_guard.core import remedies, settings
from throttle_guard.core.assess import assess
from throttle_guard.core.durations import HOUR, MINUTE
from throttle_guard.core.model.change import Change
from throttle_guard.core.model.events import Author, EventName, Instruction, InstructionKind
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.state import Notice, TableState
from throttle_guard.core.model.table import is_lower
from throttle_guard.core.plan import approval
from throttle_guard.core.plan.approval import Approval
from throttle_guard.names import TAG_KEY

WAIT_SECONDS = 10 * MINUTE  # for the steps of a raise, or of a switch


def read(context: Context, state: TableState) -> tuple[Snapshot, TableState]:
    """Return the snapshot and the state that a visit would have now. Nothing is saved."""
    snapshot = observe.read_settings(context, state, context.ledger.account())
    snapshot = observe.with_load(context, snapshot, state, reads_the_past=False)
    state, _ = assess(snapshot, state)
    table = observe.with_what_remedies_need(context, approval.with_every_remedy(snapshot), state).table
    return replace(snapshot, table=table), state


def guard_can_undo(context: Context, snapshot: Snapshot, changes: Sequence[Change]) -> bool:
    """Whether the guard's own IAM role may undo every reversible change in `changes`.

    The role has the rights of the default profile, of each `[tables]` entry that matches the table, and, if the
    table has the guard's tag, of every profile in `tag_profiles`.
    """
    config, table = snapshot.config, snapshot.table
    granted = [config.default_profile, *(name for glob, name in config.tables.items() if fnmatchcase(table.name, glob))]
    if config.tag_profiles and TAG_KEY in tables.tags(context.aws, table):
        granted += config.tag_profiles
    rights = {api for name in granted for each in config.all_profiles[name].remedies for api in remedies.apis(each)}
    rules = [settings.rules_for(change.setting) for change in changes]
    return all(each.api in rights for each in rules if each.is_reversible)


def grant(context: Context, table: str, granted: Approval, seconds: float, author: Author) -> list[Notice]:
    """Save the approval, and make any changes beyond the profile with the caller's own credentials.

    Returns the notices of the changes that were made or that failed.
    """
    started_at = context.clock.now()
    if granted.resumes_all:
        operator.resume(context, None, author)
    usd = granted.usd + granted.usd_per_hour * seconds / HOUR
    instruction = Instruction(InstructionKind.APPROVE, started_at + seconds, usd, granted.usd_per_hour, author)
    with operator.editing(context, table, instruction) as state:
        if granted.resumes:
            state.resume(started_at)
        if usd:
            operator.note_extension(context, state, instruction)
        if granted.relieves:  # with no raise the throttling goes on, which should not page again
            state.note_answer(started_at)
        if granted.is_beyond_profile:
            operator.forget_failures(state, {change.retry_key for change in granted.changes})
    if not granted.is_beyond_profile:  # the guard's next round does the rest
        return []
    _make_changes(context, table, granted.changes)
    notices = operator.history(context, table, started_at)
    return [notice for notice in notices if notice.changes or notice.event == EventName.FAILED]


def _make_changes(context: Context, table: str, approved: Sequence[Change]) -> None:
    """Visit the table repeatedly, until the approved changes are made, progress stops, or the wait runs out."""
    without_topics = replace(context, topics={})  # the timer sends the messages
    give_up_at = context.clock.now() + WAIT_SECONDS
    while (now := context.clock.now()) < give_up_at:
        outcome = reconcile(without_topics, Trigger(table, start_by=now + MINUTE, approved=tuple(approved)))
        state = context.ledger.state(table) or TableState(table=table)
        is_moving = any(each.pending or each.touched_at >= now for each in state.overrides)
        is_done = all(_is_made(state, change) for change in approved) and not state.index_maximums
        if not outcome.may_have_more_to_do and (is_done or not is_moving):
            return
        context.clock.sleep(operator.POLL_SECONDS)


def _is_made(state: TableState, change: Change) -> bool:
    override = state.override(change.setting)
    if settings.rules_for(change.setting).is_free:  # a free change is sent at the first visit, so do not wait for it
        return True
    return override is not None and override.is_outstanding and not is_lower(override.intended, change.new)
