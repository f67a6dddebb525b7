"""The wording of what the guard will not do, or cannot."""

from throttle_guard.aws.commands import commands as aws_commands
from throttle_guard.core import text, tuning
from throttle_guard.core.config import BUILT_IN
from throttle_guard.core.model import blockers, events
from throttle_guard.core.model.blockers import Budget, Cap
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.state import HourlyExtension
from throttle_guard.core.model.table import MODE
from throttle_guard.notify.wording import phrases, regions
from throttle_guard.notify.wording.draft import Draft, Scene

_FIXED_REASONS: dict[type[blockers.Blocker], str] = {
    blockers.NoRemedy: "Nothing that the guard could buy would stop this throttling.",
    blockers.LoweredByPerson: "A person lowered the guard's raise, so it leaves that setting alone.",
    blockers.BudgetSpent: "The budget has ended. The guard helps again when money is free.",
    blockers.GainedVectorIndex: (
        "The table cannot go back to provisioned: it now has a vector index, which needs on-demand."
    ),
    blockers.OwnerSetMaximum: "Someone has set an on-demand maximum since the switch, and going back would erase it.",
    blockers.NoSuchTable: "There is no such table.",
    blockers.NoUsualLoad: (
        "Outside its peaks the table has had no load in the last week, so the factor has nothing to multiply. "
        "Give the peak in units a second."
    ),
    blockers.UsualLoadUnread: "The table's metrics cannot be read, so the factor has no usual load to multiply.",
}


def reason(blocker: blockers.Blocker, snapshot: Snapshot, extension: HourlyExtension | None = None) -> str:
    now = snapshot.now
    match blocker:
        case blockers.NotInProfile(remedy=remedy):
            allowing = next(profile.name for profile in BUILT_IN.values() if remedy in profile.remedies)
            return f'The profile "{snapshot.profile.name}" does not allow {remedy}; "{allowing}" does.'
        case blockers.Paused():
            return f"The guard is paused. `{phrases.unpause_command(snapshot)}` lets it act again."
        case blockers.TimerSilent():
            last_run = text.when(snapshot.account.timer_ran_at or 0, now)
            return f"The guard's timer last ran at {last_run}, so a raise might never be undone."
        case blockers.RaiseCapped(side=side, cap=cap, demand_units=demand_units, most_units=most_units):
            stop = f"{_cap_name(cap, snapshot, extension)} stops at {most_units:,.0f}"
            return f"The {side} need up to {demand_units:,.0f} units a second, but {stop}."
        case blockers.SwitchOverBudget() | blockers.SwitchTooSoon() | blockers.SwitchUntimely():
            return _why_not_switched(blocker, snapshot, extension)
        case blockers.DecreasesUsedUp() | blockers.TableIsOnDemand() | blockers.MaximumBelowMinimum():
            return _why_not_restored(blocker, now)
        case blockers.GlobalTable() | blockers.TableIsGlobal() | blockers.InRegion() | blockers.CopiedToReplica():
            return regions.reason(blocker, snapshot)
        case blockers.NoSuchIndex(index=index):
            return f"The table has no index {index}."
        case blockers.PeakOverQuota(side=side, quota_units=units):
            return f"The {side} pass the per-table quota of {units:,}; an increase takes a day or two."
        case blockers.PeakOverBudget(budget=budget, usd=usd):
            return f"It needs about {text.usd(usd)}, which is more than {phrases.budget_name(budget, snapshot)}."
        case _:
            return _FIXED_REASONS[type(blocker)]


def _why_not_switched(
    blocker: blockers.SwitchOverBudget | blockers.SwitchTooSoon | blockers.SwitchUntimely,
    snapshot: Snapshot,
    extension: HourlyExtension | None,
) -> str:
    if isinstance(blocker, blockers.SwitchOverBudget):
        name = phrases.budget_name(blocker.budget, snapshot, extension)
        return f"A switch to on-demand that covers the load would pass {name}."
    if isinstance(blocker, blockers.SwitchTooSoon):
        return (
            f"A switch to on-demand has to wait until {text.when(blocker.retry_at, snapshot.now)}: the table has had "
            f"{blocker.switches} in 24 hours, and switches_per_day is {snapshot.profile.switches_per_day}."
        )
    when = f" at {text.when(blocker.needed_at, snapshot.now)}" if blocker.needed_at > snapshot.now else ""
    return f"A switch to on-demand has to wait: a scheduled action or a known peak needs the table provisioned{when}."


def _why_not_restored(blocker: blockers.Blocker, now: float) -> str:
    if isinstance(blocker, blockers.DecreasesUsedUp):
        name = text.setting(blocker.change.setting)
        return f"Today's decreases are used up, so the {name} goes back at {text.when(blocker.retry_at, now)}."
    name, value = text.setting(blocker.would[0].setting), text.value(blocker.would[0].new)
    if isinstance(blocker, blockers.MaximumBelowMinimum):
        return f"The {name} cannot go back to {value}, which is below the minimum that was set since."
    return f"The {name} cannot go back while the table is on demand. It goes back if the table is provisioned again."


def _cap_name(cap: Cap | Budget, snapshot: Snapshot, extension: HourlyExtension | None) -> str:
    if isinstance(cap, Budget):
        return phrases.budget_name(cap, snapshot, extension)
    factor = snapshot.profile.max_raise_factor
    return {
        Cap.TABLE_QUOTA: "the per-table quota",
        Cap.ACCOUNT_QUOTA: f"the guard's own rule, which leaves the last {1 - tuning.ACCOUNT_QUOTA_SHARE:.0%} of the account's quota to others,",
        Cap.ACCOUNT_TOTAL_UNKNOWN: "the account's provisioned total, which cannot be read,",
        Cap.WARM_THROUGHPUT: "warm throughput, which never falls again and needs the prewarm remedy to rise,",
        Cap.RAISE_FACTOR: f"the limit of {factor:g} times your maximum (max_raise_factor)",
        Cap.PEER_MAXIMUM: regions.peer_maximum(snapshot),
        Cap.PEER_QUOTA: "the per-table quota of another of its Regions",
    }[cap]


def tag_note(blocker: blockers.Blocker, snapshot: Snapshot) -> str:
    """If the profile is what blocks a change, and the table's tag asks for another, say why the tag is ignored."""
    if isinstance(blocker, blockers.NotInProfile) and snapshot.tag_note:
        return snapshot.tag_note
    return ""


def blocked(event: events.Blocked, scene: Scene) -> Draft:
    blocker, snapshot = event.blocker, scene.snapshot
    why_wanted = next((change.reason for change in blocker.would if change.reason), None)
    would = f"It would have changed the {text.changes(blocker.would)}." if blocker.would else None
    commands: tuple[str, ...] = ()
    # A switch takes several steps in order, so no commands are offered for it.
    if blocker.can_be_done_by_hand and not any(change.setting == MODE for change in blocker.would):
        commands = phrases.aws_commands(scene, blocker.would)
    has_been_given = any(notice.event == events.EventName.BUDGET_ENDED for notice in scene.state.outbox)
    if blocker.is_lifted_by_extend and not has_been_given:
        commands = (phrases.extend_command(scene),)
    return Draft(
        f"a remedy for the {blocker.side} is blocked" if blocker.side else "a change is blocked",
        text.sentences(
            why_wanted, reason(blocker, snapshot, scene.state.hourly_extension), tag_note(blocker, snapshot), would
        ),
        commands,
        event.incident,
    )


def not_restored(event: events.NotRestored, scene: Scene) -> Draft:
    blocker, first = event.blocker, event.blocker.would[0]
    headline = f"left the {text.setting(first.setting)} at {text.value(first.old)}, not {text.value(first.new)}"
    detail = reason(blocker, scene.snapshot)
    if not blocker.can_be_done_by_hand:
        return Draft(headline, detail)
    detail += f" To go back, set the {text.changes(blocker.would)}."
    if isinstance(blocker, blockers.CopiedToReplica):
        commands = aws_commands(scene.snapshot.table, blocker.would, blocker.region)
        return Draft(f"{headline}, in {blocker.region}", detail, commands)
    if isinstance(blocker, blockers.TableIsGlobal) and not scene.snapshot.peers:
        detail += " A replica that was added during the raise has a copy of it."
    return Draft(headline, detail, phrases.aws_commands(scene, blocker.would))


def peak_unmet(event: events.PeakUnmet, scene: Scene) -> Draft:
    reasons = dict.fromkeys(reason(blocker, scene.snapshot) for blocker in event.blockers)
    return Draft(f"the peak at {text.when(event.start, scene.now)} cannot be met", text.sentences(*reasons))
