"""`approve`: show what the guard would do for a table and may not, ask, and do it."""

from collections.abc import Iterator

from throttle_guard.controller import approving
from throttle_guard.core import remedies, settings, text
from throttle_guard.core.durations import DAY
from throttle_guard.core.model.events import Author, EventName
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.state import TableState
from throttle_guard.core.model.table import QUOTAS, SettingKind
from throttle_guard.core.plan import approval
from throttle_guard.core.plan.approval import Approval
from throttle_guard.notify import formats
from throttle_guard.notify.wording import phrases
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
    needed = approval.needed(snapshot, state, seconds)
    if needed is None:
        return _nothing(snapshot, state)

    shown = list(_terms(snapshot, needed, seconds))
    confirm("\n".join([*shown, f"Approve this for {table} in {connection}?"]), yes)
    notices = approving.grant(context, table, needed, seconds, author)
    failures = [notice for notice in notices if notice.event == EventName.FAILED]
    lines = [*(shown if yes else ()), "Approved."]
    lines += [f"{table}: {each.headline}. {each.detail if each in failures else ''}".strip() for each in notices]
    if not needed.is_beyond_profile:
        lines.append("The guard acts on it within a minute.")
    elif not notices:
        lines.append(f"Nothing could be changed. `{phrases.command('diagnose', table)}` says why.")
    document = _json(snapshot, needed, seconds) | {"notices": [formats.notice_json(table, each) for each in notices]}
    return Answer(document, lines, needs_attention=bool(failures) or (needed.is_beyond_profile and not notices))


def _nothing(snapshot: Snapshot, state: TableState) -> Answer:
    table = snapshot.table.name
    lines = [f"Nothing needs your approval on {table} now, so nothing was changed."]
    if any(incident.throttles_per_minute for incident in state.incidents):
        lines.append(
            f"It has just been throttled. `{phrases.command('diagnose', table)}` says why, and what would help."
        )
    return Answer({"table": table, "approved": False, "changes": [], "most_usd": 0, "notices": []}, lines)


def _terms(snapshot: Snapshot, needed: Approval, seconds: float) -> Iterator[str]:
    """The changes, how long they last, the most that they cost, and what cannot be undone."""
    kinds = {change.setting.kind for change in needed.changes}
    if needed.resumes:
        yield "Resume the guard" + (" for all tables, which are paused." if snapshot.account.paused else ".")
    yield f"Change the {text.changes(needed.changes)}." if needed.changes else "Keep the raise that is in place."
    if needed.most_usd:
        until = text.when(snapshot.now + seconds, snapshot.now)
        rate = f", at up to {text.usd(needed.usd_per_hour)} an hour" if needed.usd_per_hour else ""
        yield f"Until {until}, that costs at most {text.usd(needed.most_usd)}{rate}."
    if _can_be_undone(needed):
        yield "Your settings go back when the load falls. If it outlasts that time, the usual budgets apply again."
    if SettingKind.WARM in kinds:
        yield f"{phrases.WARM_WARNING} The requests that it lets through are billed as usual, in no budget."
    if not kinds.isdisjoint(QUOTAS):
        yield "A request for quota cannot be taken back, and AWS answers in a day or two."
    if needed.is_beyond_profile:
        yield f'The profile "{snapshot.profile.name}" does not allow all of this, so it is done with your own rights.'
    if needed.is_beyond_profile and _can_be_undone(needed):
        restore = phrases.command("restore", snapshot.table.name)
        can_undo = _guard_can_undo(snapshot, needed)
        yield (
            "The guard can put it back."
            if can_undo
            else f"The guard may lack the right to put it back. If so it pages, and `{restore}` does it."
        )


def _can_be_undone(needed: Approval) -> bool:
    return not needed.changes or any(settings.rules_for(change.setting).is_reversible for change in needed.changes)


def _guard_can_undo(snapshot: Snapshot, needed: Approval) -> bool:
    """The guard's rights on a table follow from the remedies of its profile."""
    rights = {api for remedy in snapshot.profile.remedies for api in remedies.apis(remedy)}
    rules = [settings.rules_for(change.setting) for change in needed.changes]
    return all(each.api in rights for each in rules if each.is_reversible)


def _json(snapshot: Snapshot, needed: Approval, seconds: float) -> Json:
    return {
        "table": snapshot.table.name,
        "approved": True,
        "changes": list(map(change_json, needed.changes)),
        "most_usd": round(needed.most_usd, 2),
        "usd_per_hour": needed.usd_per_hour or None,
        "until": iso(snapshot.now + seconds),
        "resumed": needed.resumes,
        "with_your_rights": needed.is_beyond_profile,
        "guard_can_undo": _guard_can_undo(snapshot, needed),
    }
