"""The wording of what the guard will not do, or cannot."""

from throttle_guard.aws.commands import commands as aws_commands
from throttle_guard.core import text, tuning
from throttle_guard.core.config import BUILT_IN
from throttle_guard.core.model import events
from throttle_guard.core.model.plan import Blocker, Budget, Cap, Obstacle
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.state import HourlyExtension
from throttle_guard.core.model.table import MODE
from throttle_guard.notify import labels
from throttle_guard.notify.wording import offers, phrases, regions
from throttle_guard.notify.wording.draft import Draft, Scene

_FIXED_REASONS = {
    Obstacle.NO_REMEDY: "The guard has no remedy for this.",
    Obstacle.LOWERED_BY_PERSON: "A person lowered the guard's raise, so it leaves that setting alone.",
    Obstacle.PAUSED: "The guard is paused.",
    Obstacle.BUDGET_SPENT: "A budget has ended. The guard helps again when money is free.",
    Obstacle.GAINED_VECTOR_INDEX: (
        "The table cannot go back to provisioned: it now has a vector index, which needs on-demand."
    ),
    Obstacle.OWNER_SET_MAXIMUM: "Someone has set an on-demand maximum since the switch, and going back would erase it.",
    Obstacle.NO_SUCH_TABLE: "There is no such table.",
    Obstacle.NO_USUAL_LOAD: (
        "Outside its peaks the table has had no load in the last week, so the factor has nothing to multiply. "
        "Give the peak in units a second."
    ),
    Obstacle.USUAL_LOAD_UNREAD: "The table's metrics cannot be read, so the factor has no usual load to multiply.",
}
# With these, a person gets the AWS CLI commands for the changes that the guard would have made.
_BY_HAND = (
    Obstacle.NOT_IN_PROFILE,
    Obstacle.PAUSED,
    Obstacle.GLOBAL_TABLE,
    Obstacle.NOT_THE_HOME,
    Obstacle.PEAK_UNKNOWN_TO_HOME,
    Obstacle.REPLICA_UNREADABLE,
    Obstacle.TIMER_SILENT,
    Obstacle.TABLE_IS_GLOBAL,
    Obstacle.COPIED_TO_REPLICA,
)
_BY_APPROVAL = (Obstacle.NOT_IN_PROFILE, Obstacle.PAUSED, Obstacle.LOWERED_BY_PERSON, Obstacle.BUDGET_SPENT)


def reason(blocker: Blocker, snapshot: Snapshot, extension: HourlyExtension | None = None) -> str:
    now, side = snapshot.now, blocker.side
    if blocker.region or blocker.why:
        return regions.reason(blocker, snapshot)
    cap = _cap_name(blocker.cap, snapshot, extension) if blocker.cap else ""
    match blocker.obstacle:
        case Obstacle.NOT_IN_PROFILE:
            allowing = next(profile.name for profile in BUILT_IN.values() if blocker.remedy in profile.remedies)
            return f'The profile "{snapshot.profile.name}" does not allow {blocker.remedy}; "{allowing}" does.'
        case Obstacle.TIMER_SILENT:
            last_run = text.when(snapshot.account.timer_ran_at or 0, now)
            return f"The guard's timer last ran at {last_run}, so a raise might never be undone."
        case Obstacle.RAISE_CAPPED:
            return f"{cap[0].upper()}{cap[1:]} stops the {side} at {text.rate(blocker.allowed_units)}."
        case Obstacle.SWITCH_OVER_BUDGET:
            return f"A switch to on-demand that covers the load would pass {cap}."
        case Obstacle.SWITCH_TOO_SOON:
            return (
                f"A switch to on-demand has to wait until {text.when(blocker.retry_at or now, now)}, "
                f"since switches_per_day is {snapshot.profile.switches_per_day}."
            )
        case Obstacle.SWITCH_UNTIMELY:
            return "A switch to on-demand has to wait: a scheduled action or a known peak needs the table provisioned."
        case Obstacle.DECREASES_USED_UP | Obstacle.MAXIMUM_BELOW_MINIMUM | Obstacle.TABLE_IS_ON_DEMAND:
            return _why_not_restored(blocker, now)
        case Obstacle.NO_SUCH_INDEX:
            return f"The table has no index {side and side.index}."
        case Obstacle.PEAK_OVER_QUOTA:
            return f"The {side} pass the per-table quota of {blocker.allowed_units:,}; an increase takes a day or two."
        case Obstacle.PEAK_OVER_BUDGET:
            return f"It needs about {text.usd(blocker.needed_usd)}, which is more than {cap}."
        case _:
            return _FIXED_REASONS[blocker.obstacle]


def _why_not_restored(blocker: Blocker, now: float) -> str:
    name, value = labels.setting(blocker.would[0].setting), text.value(blocker.would[0].new)
    if blocker.retry_at:
        return f"Today's decreases are used up, so the {name} goes back at {text.when(blocker.retry_at, now)}."
    if blocker.obstacle == Obstacle.MAXIMUM_BELOW_MINIMUM:
        return f"The {name} cannot go back to {value}, which is below the minimum that was set since."
    return f"The {name} cannot go back while the table is on demand. It goes back if the table is provisioned again."


def _cap_name(cap: Cap | Budget, snapshot: Snapshot, extension: HourlyExtension | None) -> str:
    if isinstance(cap, Budget):
        return phrases.budget_name(cap, snapshot, extension)
    factor, kept = snapshot.profile.max_raise_factor, 1 - tuning.ACCOUNT_QUOTA_SHARE
    return {
        Cap.TABLE_QUOTA: "the per-table quota",
        Cap.ACCOUNT_QUOTA: f"the guard's own rule, which leaves {kept:.0%} of the account's quota to others,",
        Cap.ACCOUNT_TOTAL_UNKNOWN: "the account's provisioned total, which cannot be read,",
        Cap.WARM_THROUGHPUT: "warm throughput, which only the prewarm remedy may raise,",
        Cap.RAISE_FACTOR: f"the limit of {factor:g} times your maximum (max_raise_factor)",
        Cap.PEER_MAXIMUM: regions.peer_maximum(snapshot),
        Cap.PEER_QUOTA: "the per-table quota of another of its Regions",
    }[cap]


def tag_note(blocker: Blocker, snapshot: Snapshot) -> str:
    """Why the table's tag is ignored, if the profile blocks a change and the tag names another profile, or ""."""
    if blocker.obstacle == Obstacle.NOT_IN_PROFILE and snapshot.tag_note:
        return snapshot.tag_note
    return ""


def blocked(event: events.Blocked, scene: Scene) -> Draft:
    blocker, snapshot = event.blocker, scene.snapshot
    why_wanted = next((change.reason for change in blocker.would if change.reason), None)
    would = (
        f"It would have changed the {labels.changes(blocker.would)}."
        if blocker.would and not blocker.retry_at
        else None
    )
    # A switch takes several steps in order, so no commands are offered for it.
    is_by_hand = blocker.obstacle in _BY_HAND and not any(change.setting == MODE for change in blocker.would)
    by_hand = blocker.would if is_by_hand else ()
    draft = Draft(
        f"a remedy for the {blocker.side} is blocked" if blocker.side else "a change is blocked",
        text.sentences(
            why_wanted, reason(blocker, snapshot, scene.state.hourly_extension), tag_note(blocker, snapshot), would
        ),
        phrases.aws_commands(scene, by_hand),
        event.incident,
    )
    return offers.with_approval(draft, scene, by_hand) if is_lifted_by_approve(blocker) else draft


def is_lifted_by_approve(blocker: Blocker) -> bool:
    return blocker.obstacle in _BY_APPROVAL or blocker.cap in (*Budget, Cap.RAISE_FACTOR, Cap.WARM_THROUGHPUT)


def not_restored(event: events.NotRestored, scene: Scene) -> Draft:
    blocker, first = event.blocker, event.blocker.would[0]
    headline = f"left the {labels.setting(first.setting)} at {text.value(first.old)}, not {text.value(first.new)}"
    detail = reason(blocker, scene.snapshot)
    if blocker.obstacle not in _BY_HAND:
        return Draft(headline, detail)
    detail += f" To go back, set the {labels.changes(blocker.would)}."
    if blocker.obstacle == Obstacle.COPIED_TO_REPLICA:
        commands = aws_commands(scene.snapshot.table, blocker.would, blocker.region)
        return Draft(f"{headline}, in {blocker.region}", detail, commands)
    if blocker.obstacle == Obstacle.TABLE_IS_GLOBAL and not scene.snapshot.peers:
        detail += " A replica that was added during the raise has a copy of it."
    return Draft(headline, detail, phrases.aws_commands(scene, blocker.would))


def peak_unmet(event: events.PeakUnmet, scene: Scene) -> Draft:
    # Each side may have the same obstacle, and one sentence is enough.
    blockers = {(blocker.code, blocker.cap, blocker.region): blocker for blocker in event.blockers[::-1]}
    reasons = dict.fromkeys(reason(blocker, scene.snapshot) for blocker in reversed(blockers.values()))
    return Draft(f"the peak at {text.when(event.start, scene.now)} cannot be met", text.sentences(*reasons))
