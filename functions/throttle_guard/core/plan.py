"""The decision: given a situation, the next AWS call to make, and what will not be done and why."""

from collections.abc import Callable, Collection
from dataclasses import replace

from throttle_guard.core import holds, peaks, text, way_back
from throttle_guard.core.changes import Change, Motive, Need, Plan, Refusal
from throttle_guard.core.config import BUILT_IN, Remedy
from throttle_guard.core.needs import needs as find_needs
from throttle_guard.core.remedies import (
    find_hot_keys,
    prewarm,
    raise_capacity,
    raise_maximum,
    request_quota,
    switch_mode,
)
from throttle_guard.core.situation import Situation
from throttle_guard.core.table import BOUNDS, MINUTE, MODE, QUOTAS, Direction, Knob, Setting, Side, Table

# Quickest relief first.
REMEDIES: dict[Remedy, Callable[[Situation, list[Need]], Plan]] = {
    Remedy.RAISE_MAXIMUM: raise_maximum.propose,
    Remedy.RAISE_CAPACITY: raise_capacity.propose,
    Remedy.PREWARM: prewarm.propose,
    Remedy.SWITCH_MODE: switch_mode.propose,
    Remedy.REQUEST_QUOTA: request_quota.propose,
    Remedy.FIND_HOT_KEYS: find_hot_keys.propose,
}
FREE = (Remedy.REQUEST_QUOTA, Remedy.FIND_HOT_KEYS)
PATROL_SILENCE_SECONDS = 10 * MINUTE


def decide(s: Situation) -> Plan:
    """Everything that is worth doing now, in order. `next_call` picks what can go out at once."""
    if s.record.restoring:
        return way_back.everything(s, Motive.REQUEST)
    needs = find_needs(s)
    plan = remedy(s, needs)
    explained = {refusal.side for refusal in plan.refusals}
    plan.refusals += [
        Refusal("no-remedy", "Nothing that the guard could buy would stop this throttling.", need.side)
        for need in needs
        if need.motive == Motive.THROTTLE and not set(need.remedies) - set(FREE) and need.side not in explained
    ]
    if s.record.paused or s.fleet.paused:
        return plan
    if s.record.budget_ended_at:
        back = way_back.everything(s, Motive.BUDGET)
        back.changes = [change for change in back.changes if change.setting.knob != Knob.INSIGHTS]
        return Plan(back.changes + plan.changes, plan.refusals + back.refusals, needs, plan.wish)
    # Each setting goes back on its own. Only a switch, which concerns them all, holds up the others.
    sendable = [change for change in plan.changes if not s.record.is_waiting(change, s.now)]
    is_switching = any(change.setting == MODE or change.motive == Motive.SWITCH for change in sendable)
    back = way_back.when_quiet(s, s.load, needs, sendable) if s.load and not is_switching else Plan()
    return Plan(plan.changes + back.changes, plan.refusals + back.refusals, needs, plan.wish)


def remedy(s: Situation, needs: list[Need]) -> Plan:
    plan = Plan()
    for name, propose in REMEDIES.items():
        served = [need for need in needs if name in need.remedies]
        if name == Remedy.SWITCH_MODE and plan.changes and not s.record.switched:
            continue  # a switching table serves its old capacity, so raises go first
        proposal = propose(s, served)
        if not (proposal.changes or proposal.refusals):
            continue
        if refusal := _forbidden(s, name):
            plan.refusals += _for_each_group(s, refusal, proposal, served)
            continue
        plan.refusals += proposal.refusals
        plan.wish = proposal.wish or plan.wish
        for change in proposal.changes:
            if _is_hands_off(s, change, name):
                reason = "A person lowered the guard's raise, so it leaves that setting alone."
                plan.refusals.append(
                    Refusal("hands-off", reason, proposal.wish.side if proposal.wish else change.setting.side)
                )
            elif not _is_made(s, change):
                plan.changes.append(change)
    return plan


def _for_each_group(s: Situation, refusal: Refusal, proposal: Plan, needs: list[Need]) -> list[Refusal]:
    """Reads and writes are refused separately, so that each incident's message has its own reason and command."""
    if proposal.wish or not needs:  # a switch concerns the whole table
        side = proposal.wish.side if proposal.wish else next((each.side for each in proposal.refusals), None)
        return [replace(refusal, side=side, would=tuple(proposal.changes))]
    refusals = []
    for group in s.table.groups:
        sides = [need.side for need in needs if need.side in group]
        would = tuple(change for change in proposal.changes if _concerns(change.setting, sides))
        if sides and (would or any(each.side in group for each in proposal.refusals)):
            refusals.append(replace(refusal, side=sides[0], would=would))
    return refusals


def _concerns(setting: Setting, sides: list[Side]) -> bool:
    if setting.knob in QUOTAS:
        return any(side.direction == setting.direction for side in sides)
    return any(side.index == setting.index and setting.direction in (None, side.direction) for side in sides)


def _is_made(s: Situation, change: Change) -> bool:
    hold = s.record.hold(change.setting)
    return hold is not None and hold.is_outstanding and hold.intended == change.new


def _forbidden(s: Situation, name: Remedy) -> Refusal | None:
    if s.table.is_global:
        reason = (
            "This is a global table, and a raise in one Region can be a cut in another, so the guard changes nothing."
        )
        return Refusal("global", reason, by_hand=True)
    if name not in s.profile.remedies:
        able = next(profile.name for profile in BUILT_IN.values() if name in profile.remedies)
        return Refusal(
            f"profile-{name}", f'The profile "{s.profile.name}" does not allow {name}; "{able}" does.', by_hand=True
        )
    if s.record.paused or s.fleet.paused:
        return Refusal("paused", "The guard is paused. `throttle-guard resume` lets it act again.", by_hand=True)
    if name in FREE:
        return None
    if s.record.budget_ended_at:
        return Refusal("budget-ended", "The budget has ended. The guard helps again when money is free.")
    if s.fleet.patrolled_at and s.now > s.fleet.patrolled_at + PATROL_SILENCE_SECONDS:
        reason = (
            f"The guard's timer last ran at {text.when(s.fleet.patrolled_at, s.now)}, so a raise might never be undone."
        )
        return Refusal("no-timer", reason, by_hand=True)
    return None


def _is_hands_off(s: Situation, change: Change, name: Remedy) -> bool:
    if name in FREE:
        return False
    sides = s.table.sides if name == Remedy.SWITCH_MODE else s.table.group_of(change.setting.side)
    return any(s.record.memory(side).hands_off_since for side in sides)


def calls(changes: list[Change], failing: Collection[str] = ()) -> list[list[Change]]:
    """`changes`, grouped as DynamoDB takes them: one concern to a call, and never a decrease with an increase.

    A refused call applies nothing, so a change whose `wait_key` is `failing` goes without the others.
    """
    switch = next((change for change in changes if change.setting == MODE), None)
    grouped: dict[object, list[Change]] = {}
    for change in changes:
        knob, index, _ = change.setting
        key: object
        if switch and change.motive == switch.motive and knob in (Knob.MODE, Knob.CAPACITY, Knob.MAXIMUM):
            if change.setting.is_index_maximum:
                continue
            key = MODE
        elif knob in BOUNDS:
            key = change.setting.side
        elif knob == Knob.CAPACITY:  # both directions of one index always go together
            key = (knob, change.is_giving_back, index) if change.wait_key in failing else (knob, change.is_giving_back)
        elif knob in QUOTAS or change.wait_key in failing:
            key = change.setting
        else:
            key = (knob, change.is_giving_back, index)
        grouped.setdefault(key, []).append(change)
    return list(grouped.values())


def next_call(s: Situation, changes: list[Change], tried: Collection[list[Change]] = ()) -> list[Change]:
    """The first call that the table is ready for. Those that AWS has refused take turns, after the rest."""
    if s.table.status not in ("ACTIVE", "UPDATING") or (s.record.hold(MODE) and not _is_settled(s, MODE)):
        return []
    grouped = calls(changes, s.record.failing_since)
    for call in sorted(grouped, key=lambda call: s.record.waits.get(call[0].wait_key, 0)):
        touched = {setting for change in call for setting in _sent_with(change)}
        is_ready = all(_is_settled(s, setting) for setting in touched)
        if is_ready and call not in tried and not s.record.is_waiting(call[0], s.now):
            return call
    return []


def still_holds(planned_on: Table, live: Table, call: list[Change]) -> bool:
    """Whether nobody has changed what `call` rests on. DynamoDB has no conditional update to do this for us."""

    def basis(table: Table) -> object:
        owned = {side: (t.maximum, t.min, t.max, t.is_scaled or t.capacity) for side, t in table.sides.items()}
        return table.id, table.mode, table.is_global, owned, table.insights

    touched = [setting for change in call for setting in _sent_with(change)]
    cuts = [change for change in call if change.setting.knob == Knob.CAPACITY and change.is_giving_back]
    has_scaled = any(planned_on.value(change.setting) != live.value(change.setting) for change in cuts)
    return basis(planned_on) == basis(live) and not has_scaled and not any(map(live.is_busy, touched))


def _is_settled(s: Situation, setting: Setting) -> bool:
    return holds.is_settled(s.record, s.table, setting)


def _sent_with(change: Change) -> list[Setting]:
    # ProvisionedThroughput always carries both directions, so a stale one would be written back.
    if change.setting.knob == Knob.CAPACITY:
        return [change.setting._replace(direction=direction) for direction in Direction]
    return [change.setting]


def unmet_peaks(s: Situation) -> list[tuple[peaks.Occurrence, list[str]]]:
    """Rehearses each peak with the table as it is now, so that a shortfall is known long before the hour."""
    unmet = []
    for occurrence in peaks.upcoming(s):
        needs = peaks.needs_of(s, occurrence, occurrence.start)
        plan = remedy(s, needs)
        reasons = [refusal.reason for refusal in plan.refusals] + peaks.shortfalls(s, occurrence, needs, plan.changes)
        if reasons:
            unmet.append((occurrence, list(dict.fromkeys(reasons))))
    return unmet
