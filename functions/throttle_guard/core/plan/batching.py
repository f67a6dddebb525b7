"""Groups planned changes into calls, as AWS takes them, and says which call can go out now."""

from collections.abc import Collection, Hashable, Sequence

from throttle_guard.core import settings
from throttle_guard.core.model.change import Change
from throttle_guard.core.model.state import TableState
from throttle_guard.core.model.table import MODE, QUOTAS, SCALING_BOUNDS, Setting, SettingKind, Table
from throttle_guard.core.observe import ownership

Call = list[Change]
MOST_CALLS = 8  # one visit attempts no more, and leaves the rest to the timer


def into_calls(changes: Sequence[Change], failing: Collection[str] = ()) -> list[Call]:
    """One concern to a call, and no UpdateTable that both raises and lowers.

    `failing` has the retry keys that AWS refuses.
    """
    switch = next((change for change in changes if change.setting == MODE), None)
    calls: dict[Hashable, Call] = {}
    for change in changes:
        rules = settings.rules_for(change.setting)
        if not (switch and change.motive == switch.motive and rules.is_set_by_a_switch):
            calls.setdefault(_call_key(change, is_failing=change.retry_key in failing), []).append(change)
        # Whether DynamoDB takes an index's maximum together with a switch is unknown, so that is planned again after.
        elif not change.setting.is_index_maximum:
            calls.setdefault(MODE, []).append(change)
    return list(calls.values())


def _call_key(change: Change, *, is_failing: bool) -> Hashable:
    """Changes with equal keys go in one call. A refused call applies nothing, so a failing change goes alone."""
    setting = change.setting
    if setting.kind in SCALING_BOUNDS:  # a target's two bounds go together, since they may never cross
        return setting.side
    if setting.kind == SettingKind.CAPACITY:  # one call can change every index, and always carries both directions
        return setting.kind, change.is_giving_back, setting.index if is_failing else ""
    return setting if is_failing or setting.kind in QUOTAS else (setting.kind, change.is_giving_back, setting.index)


def next_call(
    table: Table, state: TableState, changes: Sequence[Change], now: float, refused: Collection[Call] = ()
) -> Call | None:
    """The first call that the table is ready for. Those that AWS has refused before take turns, after the rest."""
    if table.status not in ("ACTIVE", "UPDATING"):
        return None
    if state.override(MODE) and not ownership.is_settled(state, table, MODE):
        return None
    calls = into_calls(changes, state.failing_since)
    for call in sorted(calls, key=lambda call: state.retry_at.get(call[0].retry_key, 0)):
        if call in refused or state.must_wait(call[0], now) or _would_level_the_regions(table, call):
            continue
        if all(ownership.is_settled(state, table, setting) for setting in _written_by(call)):
            return call
    return None


def is_still_valid(call: Call, planned_on: Table, live: Table) -> bool:
    """Whether nobody has changed what `call` rests on. DynamoDB has no conditional update to check this for us."""
    if _as_people_set_it(planned_on) != _as_people_set_it(live):
        return False
    if any(settings.is_busy(live, setting) for setting in _written_by(call)) or _would_level_the_regions(live, call):
        return False
    # Auto scaling's own changes matter only to a cut, which must not undo a scale-out.
    cuts = [change.setting for change in call if change.setting.kind == SettingKind.CAPACITY and change.is_giving_back]
    return all(settings.read(planned_on, setting) == settings.read(live, setting) for setting in cuts)


def _would_level_the_regions(table: Table, call: Call) -> bool:
    """A change of any maximum may reset those that differ in a global table's other Regions."""
    return table.do_maximums_differ and call[0].setting.kind == SettingKind.ON_DEMAND_MAX


def _as_people_set_it(table: Table) -> object:
    """What a person can set, for comparing two readings. A capacity that auto scaling manages is left out."""
    sides = {
        side: (each.maximum, each.min, each.max, None if each.is_scaled else each.capacity)
        for side, each in table.sides.items()
    }
    return table.id, table.mode, [replica.region for replica in table.replicas], table.insights, sides


def _written_by(call: Call) -> set[Setting]:
    return {setting for change in call for setting in settings.sent_with(change.setting)}
