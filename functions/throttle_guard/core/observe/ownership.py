"""Tells the guard's changes from other people's, by comparing a table's state with the live table.

DynamoDB has no conditional update, and does not say who changed a value. So a value is the guard's if the guard
asked for it, and every other value is the owner's. The functions that take a state change it.
"""

from throttle_guard.core import settings, tuning
from throttle_guard.core.durations import DAY, HOUR
from throttle_guard.core.model import events
from throttle_guard.core.model.change import Change, Motive
from throttle_guard.core.model.history import TrafficHistory
from throttle_guard.core.model.state import GivenBack, Override, PendingChange, TableState, ValueChange
from throttle_guard.core.model.table import (
    MODE,
    QUOTAS,
    SCALING_BOUNDS,
    Insights,
    Mode,
    ScheduledAction,
    Setting,
    SettingKind,
    Table,
    Value,
    is_lower,
)

MOST_GIVEN_BACK = 100  # figures that are remembered, which keeps the state of a table with many indexes small

# What the guard does


def intend(state: TableState, changes: list[Change], now: float) -> None:
    """Note changes before they are sent, each with the owner's value."""
    for change in changes:
        override = state.override(change.setting)
        if override is None:
            present = ValueChange(at=now, value=change.old, owners_value=change.old)
            override = _start(state, change.setting, present, change.motive)
        if not override.is_outstanding:
            override.since = now
        if not change.is_giving_back:
            override.motive, override.raised_at = change.motive, now
        override.unconfirmed.append(PendingChange(change=change, at=now))
        override.touched_at = now


def claim_side_effect(state: TableState, setting: Setting, present: ValueChange, motive: Motive) -> Override:
    """Take charge of a setting that one of the guard's changes moves without naming it."""
    override = state.override(setting)
    if override is None:
        return _start(state, setting, present, motive)
    if not override.is_outstanding:
        override.since = present.at
    override.values.append(present)
    override.motive, override.raised_at = motive, present.at
    return override


def _start(state: TableState, setting: Setting, present: ValueChange, motive: Motive) -> Override:
    now = present.at
    override = Override(setting=setting, values=[present], motive=motive, since=now, raised_at=now, touched_at=now)
    state.overrides.append(override)
    return override


def conclude(state: TableState, changes: list[Change], *, accepted: bool) -> None:
    """Note AWS's answer to the changes that were last intended."""
    for change in changes:
        override = state.override(change.setting)
        assert override
        if accepted and change.setting.kind not in QUOTAS:  # the table will never show a request for quota
            override.unconfirmed[-1].accepted = True
        else:
            override.unconfirmed.pop()


def note_values(override: Override, value: Value, owners_value: Value, at: float) -> None:
    for earlier in override.values:  # metering needs them in order of time
        earlier.at = min(earlier.at, at)
    override.values.append(ValueChange(at=at, value=value, owners_value=owners_value))


def note_owners_value(override: Override, value: Value, now: float) -> None:
    """Make `value` the owner's, which ends the override."""
    note_values(override, value, value, now)


def keep_all(state: TableState, now: float) -> None:
    """Make the guard's values the owner's."""
    for override in state.outstanding:
        value = override.intended
        override.unconfirmed, override.touched_at = [], now
        note_owners_value(override, value, now)
    state.index_maximums, state.given_back = [], []
    for bound in state.peer_bounds:
        bound.may_have_copied = []


# Queries


def is_settled(state: TableState, table: Table, setting: Setting) -> bool:
    """Whether the live value can be trusted and built upon."""
    if settings.is_busy(table, setting):
        return False
    override = state.override(setting)
    return override is None or (not override.pending and settings.read(table, setting) == override.value)


def may_be_stale(override: Override, live: Value, now: float) -> bool:
    """Whether `live` may only be DescribeTable lagging behind the latest change."""
    return _has_had(override, live) and now < override.touched_at + tuning.SETTLE_SECONDS


def _has_had(override: Override, value: Value) -> bool:
    return any(value == earlier.value for earlier in override.values)


# What the live table shows


def follow(state: TableState, table: Table, now: float) -> list[events.Event]:
    """Bring the overrides up to date with the live table. Returns what was not known before."""
    happened = _forget_what_is_gone(state, table)
    _count_switches(state, table, now)
    was_on_demand = state.switch_phase.is_on_demand
    if mode := state.override(MODE):
        # A switching table already shows its new mode, and nothing else that it shows is reliable.
        if mode.pending and settings.is_busy(table, MODE):
            return _confirmed_changes_first(happened)
        happened += _follow_override(state, mode, table, now)
        if table.mode != mode.value or mode.pending:
            return _confirmed_changes_first(happened)
    if was_on_demand and not state.switch_phase.is_on_demand:
        happened += _end_switch(state, table, now)
    for override in state.overrides:
        if override is not mode:
            happened += _follow_override(state, override, table, now)
    happened += _figures_that_came_back(state, table, now)
    _drop_finished(state, table, now)
    # An index's maximum waits here only while the guard's switch lasts, and until the index has one.
    waiting = state.index_maximums if state.switch_phase.is_on_demand else []
    state.index_maximums = [change for change in waiting if settings.read(table, change.setting) is None]
    return _confirmed_changes_first(happened)


def _confirmed_changes_first(happened: list[events.Event]) -> list[events.Event]:
    """Changes whose reply was lost come first, and a switch with all that it set, as if the reply had been seen."""
    made: list[events.Event] = [event for event in happened if isinstance(event, events.ChangeMade)]
    changes = tuple(change for event in happened if isinstance(event, events.ChangeMade) for change in event.call)
    if any(change.setting == MODE for change in changes):
        made = [events.ChangeMade(changes)]
    return made + [event for event in happened if not isinstance(event, events.ChangeMade)]


def _forget_what_is_gone(state: TableState, table: Table) -> list[events.Event]:
    """Drop all that concerns a deleted table or index, also if a new table has taken its name."""
    is_new_table = state.table_id != table.id
    gone = [
        override
        for override in state.overrides
        if not table.has(override.setting)
        or (is_new_table and override.setting.kind not in SCALING_BOUNDS)  # a target goes by its table's name
    ]
    # An index goes from every Region of a global table, but the table may have gone only from this one.
    elsewhere = tuple(state.peer_regions) if is_new_table else ()
    state.peer_regions = [replica.region for replica in table.replicas]
    if is_new_table:
        state.table_id, state.switches, state.has_read_the_past = table.id, [], False
        state.index_maximums, state.histories, state.incidents, state.given_back = [], [], [], []
    if state.switch_intent and (is_new_table or state.switch_intent.side not in table.sides):
        state.switch_intent = None
    state.overrides = [override for override in state.overrides if override not in gone]
    state.index_maximums = [change for change in state.index_maximums if table.has(change.setting)]
    state.incidents = [incident for incident in state.incidents if incident.side in table.sides]
    known = {history.side: history for history in state.histories}
    state.histories = [known.get(side) or TrafficHistory(side=side) for side in table.sides]

    pending = [override.pending for override in gone]
    happened: list[events.Event] = [
        events.ChangeNotInEffect(each.change) for each in pending if each and not each.accepted
    ]
    return happened + [
        events.DeletedWhileRaised(
            override.setting,
            override.intended if override.intended != override.owners_value else override.value,
            override.owners_value,
            left_in=elsewhere if override.setting.kind == SettingKind.ON_DEMAND_MAX else (),
            has_target=override.setting.kind in SCALING_BOUNDS,  # until the controller has looked
        )
        for override in gone
        if override.is_outstanding
    ]


def _count_switches(state: TableState, table: Table, now: float) -> None:
    """DynamoDB shows only the latest switch to on-demand, so the guard remembers the earlier ones."""
    seen = {*state.switches, table.switched_at or 0}
    state.switches = sorted(moment for moment in seen if moment > now - DAY)


def _end_switch(state: TableState, table: Table, now: float) -> list[events.Event]:
    """Going back to provisioned sets every capacity and erases every maximum, whoever does it."""
    happened: list[events.Event] = []
    for override in state.overrides:
        if override.setting == MODE or not settings.rules_for(override.setting).is_set_by_a_switch:
            continue
        live = settings.read(table, override.setting)
        unanswered = [pending for pending in override.unconfirmed if not pending.accepted and _shows(live, pending)]
        if unanswered:
            happened.append(events.ChangeMade((unanswered[-1].change,)))
        # What the guard's return has above the owner's capacity is a raise, even if auto scaling has already added it.
        scales_out = table.sides[override.setting.side].scales_out
        was_asked_for = any(_shows(live, each) or (scales_out and each.change.new) for each in override.unconfirmed)
        is_higher = override.owners_value and live and is_lower(override.owners_value, live) and not table.on_demand
        override.unconfirmed = []
        note_values(override, live, override.owners_value if was_asked_for and is_higher else live, now)
        override.since = override.raised_at = override.touched_at = now
        override.capacity_before = int(override.owners_value or 0)
    return happened


def _follow_override(state: TableState, override: Override, table: Table, now: float) -> list[events.Event]:
    """Decide whether a change has landed, is too early to judge, was lost, or has been overruled by a person."""
    live = settings.read(table, override.setting)
    if override.setting.kind == SettingKind.INSIGHTS and live is None:  # it could not be read
        return []
    doubted_since = now - tuning.DOUBT_SECONDS
    override.unconfirmed = [each for each in override.unconfirmed if not each.lapsed or each.at > doubted_since]
    landed = [pending for pending in override.unconfirmed if _shows(live, pending)]
    if landed and live != override.value:
        _note_given_back(state, override, table, landed[-1].change, now)
        _confirm(state, override, landed[-1], live, now)
        return [] if landed[-1].accepted else [events.ChangeMade((landed[-1].change,))]

    pending = override.pending
    is_underway = pending and settings.is_busy(table, override.setting) and _has_had(override, live)
    if is_underway or may_be_stale(override, live, now):
        return []
    happened: list[events.Event] = []
    if pending and not pending.accepted:
        pending.lapsed = True
        happened.append(events.ChangeNotInEffect(pending.change))
    # An accepted change that the table does not show by now has been undone by someone.
    is_scheduled = override.is_outstanding and _scheduled_action_behind(override, table)  # to the guard's very value
    if live != override.value or override.pending or is_scheduled:
        happened += _yield_to_person(state, override, table, now)
    return happened


def _note_given_back(state: TableState, override: Override, table: Table, change: Change, now: float) -> None:
    """Auto scaling may choose any capacity, so one that it manages is no figure of the guard's."""
    setting, value, owners_value = override.setting, override.value, override.owners_value
    is_scaled = setting.kind == SettingKind.CAPACITY and table.sides[setting.side].is_scaled
    if change.is_giving_back and isinstance(value, int) and isinstance(owners_value, int) and value and not is_scaled:
        others = [each for each in state.given_back if (each.setting, each.value) != (setting, value)]
        figure = GivenBack(setting=setting, value=value, owners_value=owners_value, at=now)
        state.given_back = [*others, figure][-MOST_GIVEN_BACK:]


def _shows(live: Value, pending: PendingChange) -> bool:
    """Warm throughput also grows by itself, so there a higher value proves the change too."""
    asked = pending.change.new
    return live == asked or (pending.change.setting.kind == SettingKind.WARM and is_lower(asked, live))


def _confirm(state: TableState, override: Override, pending: PendingChange, live: Value, now: float) -> None:
    override.unconfirmed.remove(pending)
    # A change that lands late may have overwritten the others, which is no person's doing.
    for other in override.unconfirmed:
        other.lapsed |= other.accepted
    override.touched_at = now
    # To be safe, a raise is paid for from when it was sent, and until its restore has been seen.
    costs_from = now if pending.change.is_giving_back else max(pending.at, state.metered_until)
    owners_value = override.owners_value if settings.rules_for(override.setting).is_reversible else live
    note_values(override, live, owners_value, costs_from)


def _yield_to_person(state: TableState, override: Override, table: Table, now: float) -> list[events.Event]:
    """Make the live value the owner's. If it undoes a raise, also mark its sides so that they are left alone."""
    setting, was_outstanding = override.setting, override.is_outstanding
    live, guards_value, owners_value = settings.read(table, setting), override.intended, override.owners_value
    override.unconfirmed = [pending for pending in override.unconfirmed if pending.lapsed]
    note_owners_value(override, live, now)
    # Capacity reads 0 on demand. A change from or to 0 only comes with a change of mode, which is told by itself.
    if not was_outstanding or guards_value == 0:
        return []
    if live == Insights.FAILED:
        return [events.InsightsFailed()]
    if action := _scheduled_action_behind(override, table):
        return [events.PersonChanged(setting, guards_value, live, action)]
    was_on_its_way_back = guards_value == owners_value
    if live == 0 or was_on_its_way_back or not is_lower(live, guards_value):
        return [events.PersonChanged(setting, guards_value, live)]
    sides = tuple(table.sides) if live == Mode.PROVISIONED else (setting.side,)
    for side in sides:
        state.history(side).lowered_by_person_at = now
    if isinstance(live, int) and is_lower(owners_value, live) and _covers_the_load(state, override, live):
        return [events.PersonChanged(setting, guards_value, live)]  # as the guard's own advice may have said
    return [events.PersonLowered(setting, guards_value, live, sides)]


def _scheduled_action_behind(override: Override, table: Table) -> ScheduledAction | None:
    """The owner's scheduled action that has set this scaling bound to its live value since the guard raised it."""
    setting = override.setting
    if setting.kind not in SCALING_BOUNDS:
        return None
    for action in table.sides[setting.side].scheduled:
        if action.ran_at >= override.raised_at and getattr(action, setting.kind) == settings.read(table, setting):
            return action
    return None


def _covers_the_load(state: TableState, override: Override, units: int) -> bool:
    """Whether `units` are known to be enough. A load that has not come yet, such as a peak's, has shown nothing."""
    side = override.setting.side
    history, incident = state.history(side), state.incident(side)
    seen = [each for each in history.surges[-1:] if each.end > override.since - tuning.DISTINCT_SURGE_SECONDS]
    needed_units = max([incident.demand_units if incident else 0, *(each.least_units for each in seen)])
    return override.motive != Motive.PEAK and 0 < needed_units <= units


def _figures_that_came_back(state: TableState, table: Table, now: float) -> list[events.Event]:
    """A backup tool may note a raise, and put it back after the guard has let go. It is then the owner's, but told."""
    state.given_back = [each for each in state.given_back if each.at > now - DAY and table.has(each.setting)]
    returned = []
    for figure in state.given_back:
        override = state.override(figure.setting)
        is_unsettled = override and (override.is_outstanding or now < override.touched_at + tuning.SETTLE_SECONDS)
        if not is_unsettled and settings.read(table, figure.setting) == figure.value:
            returned.append(figure)
    state.given_back = [each for each in state.given_back if each not in returned]
    return [events.FigureCameBack(figure) for figure in returned]


def _drop_finished(state: TableState, table: Table, now: float) -> None:
    """Forget the values of the clock hours that have been metered, and then the overrides that have nothing left."""
    kept = []
    for override in state.overrides:
        kind = override.setting.kind
        is_paid_for = kind in (SettingKind.SCALING_MIN, SettingKind.CAPACITY)
        is_moving = is_paid_for and table.sides[override.setting.side].is_updating
        if is_moving or now < override.touched_at + (tuning.SETTLING_SECONDS if is_paid_for else tuning.SETTLE_SECONDS):
            kept.append(override)
            continue
        is_billed_hourly = is_paid_for or state.override(MODE)
        metered_until = state.metered_until // HOUR * HOUR if is_billed_hourly else state.metered_until
        while len(override.values) > 1 and override.values[1].at <= metered_until:
            del override.values[0]
        # A raise may yet move any capacity in its group.
        group = table.group_of(override.setting.side) if kind == SettingKind.CAPACITY else []
        is_beside_a_raise = any(each.setting.is_in(group) for each in state.outstanding)
        if override.is_outstanding or override.unconfirmed or len(override.values) > 1 or is_beside_a_raise:
            kept.append(override)
    state.overrides = kept
