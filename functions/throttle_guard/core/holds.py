"""Tells the guard's changes from other people's, by comparing the record with the live table.

DynamoDB has no compare-and-set and does not say who changed a value. So a value is the guard's if the guard
asked for it, and every other value is the owner's.
"""

from dataclasses import dataclass
from typing import Literal

from throttle_guard.core.changes import Change, Motive
from throttle_guard.core.record import Ask, Hold, Record, Step
from throttle_guard.core.table import (
    BOUNDS,
    DAY,
    HOUR,
    MINUTE,
    MODE,
    ONE_WAY,
    QUOTAS,
    Knob,
    Mode,
    Setting,
    Table,
    Value,
    is_lower,
)

SETTLE_SECONDS = 90  # DescribeTable is eventually consistent, so an old value proves nothing this soon
DOUBT_SECONDS = HOUR  # a stalled invocation might still send what it had recorded


@dataclass(frozen=True)
class Finding:
    """`landed` and `lapsed` settle a call whose reply was never seen; the others are a person's doing."""

    kind: Literal["landed", "lapsed", "overridden", "lowered", "gone"]
    setting: Setting
    ours: Value = None
    live: Value = None
    owner: Value = None
    change: Change | None = None


def intend(record: Record, changes: list[Change], now: float) -> None:
    """Note changes before they are sent, each with the owner's value."""
    for change in changes:
        hold = record.hold(change.setting)
        if hold is None:
            steps = [Step(at=now, value=change.old, owner=change.old)]
            hold = Hold(
                setting=change.setting, steps=steps, motive=change.motive, since=now, raised_at=now, touched_at=now
            )
            record.holds.append(hold)
        if not hold.is_outstanding:
            hold.since, hold.was_trimmed = now, False
        if not change.is_giving_back:
            hold.motive, hold.raised_at = change.motive, now
        hold.asks.append(Ask(change=change, at=now))
        hold.touched_at = now


def take(record: Record, setting: Setting, value: Value, owner: Value, motive: Motive, now: float) -> None:
    """Hold a setting that one of the guard's changes moves without asking for it."""
    step = Step(at=now, value=value, owner=owner)
    hold = record.hold(setting)
    if hold is None:
        record.holds.append(
            Hold(setting=setting, steps=[step], motive=motive, since=now, raised_at=now, touched_at=now)
        )
        return
    if not hold.is_outstanding:
        hold.since, hold.was_trimmed = now, False
    hold.steps.append(step)
    hold.motive, hold.raised_at = motive, now


def track(hold: Hold, value: Value, now: float) -> None:
    """Note a value that follows from one of the guard's changes."""
    hold.steps.append(Step(at=now, value=value, owner=hold.owner))
    hold.touched_at = now


def conclude(record: Record, changes: list[Change], *, accepted: bool) -> None:
    """Note AWS's answer to the changes last intended."""
    for change in changes:
        hold = record.hold(change.setting)
        assert hold
        if accepted and change.setting.knob not in QUOTAS:
            hold.asks[-1].accepted = True
        else:  # a quota request is complete once it has been filed
            hold.asks.pop()


def is_settled(record: Record, table: Table, setting: Setting) -> bool:
    """Whether the live value can be trusted and built upon."""
    hold = record.hold(setting)
    return not table.is_busy(setting) and (not hold or (not hold.pending and table.value(setting) == hold.value))


def was_unfounded_hint(record: Record, setting: Setting) -> bool:
    """Whether the client hook asked for this raise, and the metrics never bore it out."""
    hold = record.hold(setting)
    if hold is None or hold.motive != Motive.HINT:
        return False
    return all(memory.surged_until < hold.since - MINUTE for memory in record.sides)


def follow(record: Record, table: Table, now: float) -> list[Finding]:
    """Bring the holds up to date with the live table."""
    findings = _forget_what_is_gone(record, table)
    _count_switches(record, table, now)
    was_switched = bool(record.switched)
    if mode := record.hold(MODE):
        # A switching table already shows its new mode, and nothing else that it shows is reliable.
        if mode.pending and table.is_busy(MODE):
            return findings
        findings += _follow(record, mode, table, now)
        if table.mode != mode.value or mode.pending:
            return findings
    if was_switched and not record.switched:
        findings += _end_switch(record, table, now)
    for hold in record.holds:
        if hold is not mode:
            findings += _follow(record, hold, table, now)
    record.holds = [
        hold for hold in record.holds if _is_in_use(record, hold, table) or not _is_finished(record, hold, now)
    ]
    record.index_maximums = [c for c in record.index_maximums if record.switched and table.value(c.setting) is None]
    return findings


def _forget_what_is_gone(record: Record, table: Table) -> list[Finding]:
    recreated = record.table_id != table.id
    # Scaling targets go by name, so they outlive a table and take hold of its successor.
    gone = [h for h in record.holds if not table.has(h.setting) or (recreated and h.setting.knob not in BOUNDS)]
    record.holds = [hold for hold in record.holds if hold not in gone]
    record.index_maximums = [c for c in record.index_maximums if table.has(c.setting) and not recreated]
    record.sides = [memory for memory in record.sides if memory.side in table.sides and not recreated]
    record.incidents = [incident for incident in record.incidents if incident.side in table.sides and not recreated]
    if recreated:
        record.table_id, record.switches = table.id, []
    unanswered = [ask.change for hold in gone if (ask := hold.pending) and not ask.accepted]
    return [Finding("lapsed", change.setting, change=change) for change in unanswered] + [
        Finding("gone", hold.setting, hold.intended, owner=hold.owner) for hold in gone if hold.is_outstanding
    ]


def _count_switches(record: Record, table: Table, now: float) -> None:
    # DynamoDB shows only the latest, and only once it has finished.
    seen = {*record.switches, table.switched_at or 0}
    record.switches = sorted(moment for moment in seen if moment > now - DAY)


def _end_switch(record: Record, table: Table, now: float) -> list[Finding]:
    """Going back to provisioned sets every capacity and erases every maximum, whoever does it."""
    findings = []
    for hold in record.holds:
        if hold.setting.knob in (Knob.CAPACITY, Knob.MAXIMUM):
            live = table.value(hold.setting)
            unseen = [ask for ask in hold.asks if not ask.accepted and _shows(ask, live)]
            findings += [Finding("landed", hold.setting, change=ask.change) for ask in unseen[-1:]]
            hold.asks = []
            adopt(hold, live, now)
    return findings


def _follow(record: Record, hold: Hold, table: Table, now: float) -> list[Finding]:
    live = table.value(hold.setting)
    if hold.setting.knob == Knob.INSIGHTS and live is None:  # it could not be read
        return []
    hold.asks = [ask for ask in hold.asks if not ask.lapsed or now < ask.at + DOUBT_SECONDS]
    if live != hold.value and (ask := next((a for a in reversed(hold.asks) if _shows(a, live)), None)):
        _confirm(hold, ask, table, now)
        return [] if ask.accepted else [Finding("landed", hold.setting, change=ask.change)]
    pending = hold.pending
    is_underway = pending and table.is_busy(hold.setting) and _is_old(hold, live)
    if is_underway or may_be_stale(hold, live, now):
        return []
    findings = []
    if pending and not pending.accepted:
        pending.lapsed = True
        findings.append(Finding("lapsed", hold.setting, live=live, change=pending.change))
    if live != hold.value or hold.pending:
        findings += _yield_to_person(record, hold, table, now)
    return findings


def may_be_stale(hold: Hold, live: Value, now: float) -> bool:
    """Whether `live` may only be DescribeTable lagging behind the latest change."""
    return _is_old(hold, live) and now < hold.touched_at + SETTLE_SECONDS


def _is_old(hold: Hold, live: Value) -> bool:
    return any(live == step.value for step in hold.steps)


def _shows(ask: Ask, live: Value) -> bool:
    # Warm throughput also grows by itself.
    return live == ask.change.new or (ask.change.setting.knob == Knob.WARM and is_lower(ask.change.new, live))


def _confirm(hold: Hold, ask: Ask, table: Table, now: float) -> None:
    live = table.value(hold.setting)
    hold.asks.remove(ask)
    hold.was_trimmed |= ask.change.motive == Motive.TRIM
    hold.touched_at = now
    costs_from = now if ask.change.is_giving_back else ask.at
    for step in hold.steps:
        step.at = min(step.at, costs_from)
    hold.steps.append(Step(at=costs_from, value=live, owner=live if hold.setting.knob in ONE_WAY else hold.owner))


def _yield_to_person(record: Record, hold: Hold, table: Table, now: float) -> list[Finding]:
    live, ours, owner = table.value(hold.setting), hold.intended, hold.owner
    was_outstanding = hold.is_outstanding
    hold.asks = [ask for ask in hold.asks if ask.lapsed]
    adopt(hold, live, now)
    if not was_outstanding or ours == 0:
        return []
    # Capacity reads 0, and a maximum vanishes, when the owner changes the mode. That cuts nothing.
    lowered = is_lower(live, ours) and live != 0 and ours != owner
    if lowered:
        for side in table.sides if live == Mode.PROVISIONED else [hold.setting.side]:
            record.memory(side).hands_off_since = now
    return [Finding("lowered" if lowered else "overridden", hold.setting, ours, live, owner)]


def adopt(hold: Hold, value: Value, now: float) -> None:
    """Make `value` the owner's."""
    for step in hold.steps:
        step.at = min(step.at, now)
    hold.steps.append(Step(at=now, value=value, owner=value))


def release(record: Record, now: float) -> None:
    """Make the guard's values the owner's."""
    for hold in record.outstanding:
        value, hold.asks, hold.touched_at = hold.intended, [], now
        adopt(hold, value, now)
    record.index_maximums = []


def _is_in_use(record: Record, hold: Hold, table: Table) -> bool:
    """Whether a minimum may yet move its side's capacity, in which case the holds on both are needed."""
    if hold.setting.knob not in (Knob.MIN, Knob.CAPACITY):
        return False
    minimum = record.hold(hold.setting.side.setting(Knob.MIN))
    if minimum is None:
        return False
    return table.sides[hold.setting.side].updating or (hold is not minimum and minimum.is_outstanding)


def _is_finished(record: Record, hold: Hold, now: float) -> bool:
    if now < hold.touched_at + SETTLE_SECONDS:
        return False
    while len(hold.steps) > 1 and hold.steps[1].at <= record.metered_until:
        del hold.steps[0]
    return not hold.is_outstanding and not hold.asks and len(hold.steps) == 1
