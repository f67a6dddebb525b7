"""`approve`: show what the guard would do for a table but is not allowed to, ask, and then do it."""

from collections.abc import Iterator
from dataclasses import dataclass

from throttle_guard.controller import approving
from throttle_guard.core import settings, text
from throttle_guard.core.durations import DAY
from throttle_guard.core.model.events import Author, EventName
from throttle_guard.core.model.state import Notice
from throttle_guard.core.model.table import QUOTAS, SettingKind
from throttle_guard.core.plan import approval, planner, switch
from throttle_guard.core.plan.approval import Approval
from throttle_guard.notify import formats, labels
from throttle_guard.notify.wording import blockers, offers, phrases
from throttle_guard.notify.wording.draft import Scene
from throttle_guard_cli.confirmation import confirm
from throttle_guard_cli.connection import Connection
from throttle_guard_cli.failures import CommandError, Exit
from throttle_guard_cli.instructions import checked_reason, length_of
from throttle_guard_cli.output import Answer, Json, change_json, iso
from throttle_guard_cli.presence import absence
from throttle_guard_cli.targets import open_table


def approve(connection: Connection, table: str, length: str, reason: str | None, yes: bool) -> Answer:
    author, seconds = Author(connection.caller, checked_reason(reason)), length_of(length, DAY, "24h")
    context, state = open_table(connection, table)
    if why := absence(connection, context.ledger.account()):
        raise CommandError(f"{why} Nothing was changed, since no guard would put it back.", Exit.NOT_FOUND)
    snapshot, state = approving.read(context, state)
    if snapshot.usage_failure:
        raise CommandError(f"The table's metrics cannot be read: {text.failure(snapshot.usage_failure)}", Exit.AWS)
    scene, needed = Scene(snapshot, state, context.region), approval.needed(snapshot, state, seconds)
    if needed is None:
        return _nothing(scene)

    can_undo = not needed.is_beyond_profile or approving.guard_can_undo(context, snapshot, needed.changes)
    terms = _Terms(scene, needed, snapshot.now + seconds, can_undo)
    confirm("\n".join([*terms.lines(), f"Approve this for {table} in {connection}?"]), yes)
    notices = approving.grant(context, table, needed, seconds, author)
    has_failed = any(each.event == EventName.FAILED for each in notices) or (needed.is_beyond_profile and not notices)
    return Answer(
        terms.json() | {"notices": [formats.notice_json(table, each) for each in notices]},
        [*(terms.lines() if yes else ()), *_outcome(scene, needed, notices)],
        needs_attention=has_failed,
    )


def _nothing(scene: Scene) -> Answer:
    snapshot, table = scene.snapshot, scene.table_name
    lines = [f"There is nothing to approve for {table} now, so nothing was changed."]
    if snapshot.profile.is_off:
        lines.append(f'Its profile is "{snapshot.profile.name}", so the guard does not look at its load.')
    throttled = [each.side for each in scene.state.incidents if phrases.is_still_throttled(scene, each)]
    if throttled:
        in_the_way = [each for each in planner.plan(snapshot, scene.state).blockers if each.side in throttled]
        reasons = dict.fromkeys(blockers.reason(each, snapshot, scene.state.hourly_extension) for each in in_the_way)
        lines.append(text.sentences("Its latest minute was throttled.", *reasons))
        lines.append(f"`{phrases.command('diagnose', table)}` says what the guard is doing, and what else would help.")
    return Answer({"table": table, "approved": False, "changes": [], "most_usd": 0, "notices": []}, lines)


@dataclass(frozen=True)
class _Terms:
    scene: Scene
    needed: Approval
    until: float
    guard_can_undo: bool

    def lines(self) -> Iterator[str]:
        """The changes, the most that they cost, how long they last, and what cannot be undone."""
        yield from self._changes()
        yield from self._price()
        yield from self._way_back()

    def _changes(self) -> Iterator[str]:
        needed, snapshot = self.needed, self.scene.snapshot
        if needed.resumes:
            yield "Resume the guard" + (" for all tables, which are paused." if needed.resumes_all else ".")
        if not needed.changes:
            yield "Keep the raise that is in place."
        elif switch.is_among(needed.changes):
            yield "Switch the table to on-demand, with maximums that keep to the budget."
        else:
            yield from (
                f"{'Ask AWS to change' if change.setting.kind in QUOTAS else 'Change'} the {labels.changes([change])}."
                for change in needed.changes
            )
        if needed.is_beyond_profile:
            yield f'The profile "{snapshot.profile.name}" does not allow this, so it is done once, with your rights.'

    def _price(self) -> Iterator[str]:
        needed = self.needed
        if needed.most_usd and needed.is_paid_once:
            yield f"That costs {text.usd(needed.most_usd)}, once. The requests that it lets through are in no budget."
        elif needed.most_usd:
            rate = f", at up to {text.usd(needed.usd_per_hour)} an hour" if needed.usd_per_hour else ""
            yield (
                f"Until {text.when(self.until, self.scene.now)}, that costs at most {text.usd(needed.most_usd)}{rate}. "
                "For a longer or a higher load, the usual budgets apply."
            )
        earlier = self.scene.state.hourly_extension
        if needed.usd_per_hour and earlier and earlier.until > self.until:
            yield (
                f"It replaces the extension to {text.usd(earlier.usd_per_hour)} an hour, which would have lasted "
                f"until {text.when(earlier.until, self.scene.now)}."
            )

    def _way_back(self) -> Iterator[str]:
        changes = self.needed.changes
        if not self.guard_can_undo:
            restore = phrases.command("restore", self.scene.table_name)
            yield f"The guard has no right to put it back. It pages when that is due, and `{restore}` then does it."
        elif not changes or any(settings.rules_for(change.setting).is_reversible for change in changes):
            yield "The guard puts your settings back once they are enough."
        if offers.raises_warm_throughput(self.scene.views.owners, changes):
            is_a_prewarm = any(change.setting.kind == SettingKind.WARM for change in changes)
            yield text.sentences("" if is_a_prewarm else "So much capacity also warms the table.", phrases.WARM_WARNING)
        if any(change.setting.kind in QUOTAS for change in changes):
            yield "A request for quota cannot be taken back. AWS answers in a day or two, and throttles until then."

    def json(self) -> Json:
        return {
            "table": self.scene.table_name,
            "approved": True,
            "changes": list(map(change_json, self.needed.changes)),
            "most_usd": round(self.needed.most_usd, 2),
            "usd_per_hour": self.needed.usd_per_hour or None,
            "until": iso(self.until),
            "resumed": self.needed.resumes,
            "with_your_rights": self.needed.is_beyond_profile,
            "guard_can_undo": self.guard_can_undo,
        }


def _outcome(scene: Scene, needed: Approval, notices: list[Notice]) -> Iterator[str]:
    diagnose = phrases.diagnose_command(scene)
    if not needed.is_beyond_profile:
        yield "Approved. The guard acts on it within a minute."
    elif not notices:
        yield f"Nothing could be changed. `{diagnose}` says why."
    for notice in notices:
        why_it_failed = notice.detail if notice.event == EventName.FAILED else ""
        yield text.sentences(phrases.sentence(notice.headline), why_it_failed)
    if any(change.setting.kind == SettingKind.INSIGHTS for notice in notices for change in notice.changes):
        yield f"In a few minutes, `{diagnose}` shows the keys."
