"""Turns the desired levels into changes. A limit goes up at once, and down when that is worth doing."""

from collections.abc import Iterator

from throttle_guard.core import settings, tuning
from throttle_guard.core.durations import DAY, MINUTE, end_of_hour
from throttle_guard.core.model.change import Change, Motive
from throttle_guard.core.model.plan import Blocker, Obstacle, Plan, ReportOnly
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.state import Override, TableState
from throttle_guard.core.model.table import LIMITS, SCALE_IN_SECONDS, Direction, Setting, SettingKind, Side, is_lower
from throttle_guard.core.observe import scaled_capacity
from throttle_guard.core.plan.batching import MOST_CALLS
from throttle_guard.core.plan.desired import Desired
from throttle_guard.core.regions import global_tables
from throttle_guard.core.views import TableViews, restorable

_TOO_HIGH = "The load no longer needs so much."
_SQUEEZED = "That is what the profile's limits leave for it."
_LEFT_BEHIND = "Auto scaling has not taken away the capacity that the raise brought."


def raises(views: TableViews, desired: Desired) -> Iterator[Change]:
    for side, floor in desired.raised_for.items():
        for setting, units in views.values_for(side, desired.levels[side]).items():
            if is_lower(settings.read(views.intended, setting), units):
                yield settings.change(views.intended, setting, units, floor.motive, floor.reason)


def lowerings(
    snapshot: Snapshot, state: TableState, views: TableViews, desired: Desired, order: Motive | None = None
) -> Plan:
    """What comes down now, and when the rest will. `order` is a budget's or a person's, and nothing waits for long."""
    found, timing = Plan(), _Timing(snapshot, state, views)
    # A switch's limits go back with the mode, or after it.
    overrides = restorable(state) if not state.switch_phase.is_on_demand else []
    for override in sorted(overrides, key=lambda each: views.is_scaled_capacity(each.setting)):  # the cuts go together
        setting = override.setting
        if setting.kind not in LIMITS or setting.side in desired.raised_for:
            continue
        is_stranded = global_tables.is_stranded(snapshot, state, override)
        change = _lowering(snapshot, views, override, Desired() if is_stranded else desired, order)
        if change is None or (views.is_scaled_capacity(setting) and not _may_cut(snapshot, state, override, order)):
            continue
        blocker, level = _blocker(views, change, snapshot.now), desired.levels.get(setting.side, 0)
        is_stranded |= blocker is not None and views.live.on_demand  # waiting would only put off saying so
        is_urgent = order or setting.side in desired.squeezed or is_stranded
        due_at = timing.earliest(override, order) if is_urgent else timing.best(override, level, blocker)
        if due_at is None:
            continue
        if due_at > snapshot.now:
            found.later.append(due_at)
        elif blocker:
            found.blockers.append(blocker)
        else:
            found.changes.append(change)
    return without_what_is_left_to_a_person(snapshot, state, found)


def without_what_is_left_to_a_person(snapshot: Snapshot, state: TableState, plan: Plan) -> Plan:
    """On a global table some changes back are only reported. A mere trim is not worth anyone's time."""
    by_reason: dict[ReportOnly | None, list[Change]] = {}
    for change in plan.changes:
        why = global_tables.restore_only_reported(snapshot, state, change)
        if not (why and change.motive == Motive.TRIM):
            by_reason.setdefault(why, []).append(change)
    left = [Blocker(Obstacle.TABLE_IS_GLOBAL, why=why, would=tuple(each)) for why, each in by_reason.items() if why]
    return Plan(by_reason.get(None, []), [*plan.blockers, *left], later=plan.later)


def _lowering(
    snapshot: Snapshot, views: TableViews, override: Override, desired: Desired, order: Motive | None
) -> Change | None:
    setting, side = override.setting, override.setting.side
    is_in_force = views.live.on_demand == (setting.kind == SettingKind.ON_DEMAND_MAX)
    level = desired.levels.get(side, 0) if is_in_force else 0
    is_partial = level > views.owners.level(side)
    reason = _SQUEEZED if side in desired.squeezed else _TOO_HIGH if is_partial else ""
    if not isinstance(override.owners_value, int):
        return override.change_back(order or Motive.QUIET)
    units = max(override.owners_value, level)
    if views.is_scaled_capacity(setting):
        throughput, reason = views.intended.sides[side], _LEFT_BEHIND
        # A person who asks for the old settings means them, and a target that never scales in would not get there.
        if throughput.scales_in or order != Motive.REQUEST:
            units = max(units, min(scaled_capacity.units_for_the_load(snapshot, side), throughput.most_capacity))
        units = max(units, throughput.min or 0)
    if not is_lower(units, override.intended):
        return None
    motive = order or (Motive.TRIM if is_partial else Motive.QUIET)
    return Change(setting=setting, old=override.intended, new=units, motive=motive, reason=reason)


def _may_cut(snapshot: Snapshot, state: TableState, capacity: Override, order: Motive | None) -> bool:
    """A capacity that auto scaling manages is cut only once its bounds have stopped moving."""
    side = capacity.setting.side
    bounds = (state.override(side.setting(kind)) for kind in (SettingKind.SCALING_MIN, SettingKind.SCALING_MAX))
    if snapshot.table.on_demand or state.switch_phase.is_starting or any(each and each.pending for each in bounds):
        return False
    minimum = state.override(side.setting(SettingKind.SCALING_MIN))
    is_minimum_next = order and minimum and minimum.is_outstanding
    return not is_minimum_next and (snapshot.usage is not None or not snapshot.table.sides[side].scales_in)


def _blocker(views: TableViews, change: Change, now: float) -> Blocker | None:
    """What keeps `change`, which goes back towards the owner's value, from being made now."""
    kind, throughput = change.setting.kind, views.live.sides[change.setting.side]
    if kind == SettingKind.ON_DEMAND_MAX:
        return None
    if views.live.on_demand:
        return Blocker(Obstacle.TABLE_IS_ON_DEMAND, would=(change,))
    if kind == SettingKind.SCALING_MAX and is_lower(change.new, views.owners.sides[change.setting.side].min):
        return Blocker(Obstacle.MAXIMUM_BELOW_MINIMUM, would=(change,))
    # A lower scaling maximum cuts the capacity at once. A lower minimum leaves it as it is.
    takes_a_decrease = kind != SettingKind.SCALING_MIN and is_lower(change.new, throughput.capacity)
    if takes_a_decrease and (allowed_at := throughput.next_decrease_at(now)) > now:
        return Blocker(Obstacle.DECREASES_USED_UP, would=(change,), retry_at=allowed_at)
    return None


class _Timing:
    """When a limit that stands too high comes down."""

    def __init__(self, snapshot: Snapshot, state: TableState, views: TableViews) -> None:
        self._snapshot, self._state, self._views, self._now = snapshot, state, views, snapshot.now

    def earliest(self, override: Override, order: Motive | None) -> float:
        """UpdateTable leaves a policy's alarms at the old capacity for a while, so auto scaling gets the first try."""
        table, side = self._snapshot.table, override.setting.side
        if (lowered_at := self._free_to_scale_in_since(override)) is None:
            return self._now
        if table.is_global:  # there a cut takes a person, so auto scaling must have had every chance
            since = table.sides[side].next_decrease_at(max(lowered_at, override.values[-1].at))
            return since + SCALE_IN_SECONDS + 2 * tuning.SCALING_DELAY_SECONDS
        useful_at = scaled_capacity.left_to_the_policy_until(self._snapshot, override)
        tried_at = 0 if self._shares_the_last_decrease(side) else lowered_at + tuning.SETTLE_SECONDS
        return self._now if order == Motive.REQUEST else max(useful_at, tried_at)

    def _shares_the_last_decrease(self, side: Side) -> bool:
        """Auto scaling would spend it on one direction and strand the other, where one cut can take both."""
        return self._views.live.sides[side].free_decreases <= 1 and self._are_both_raised(side, SettingKind.CAPACITY)

    def _are_both_raised(self, side: Side, kind: SettingKind) -> bool:
        return all(self._state.is_outstanding(Side(side.index, direction).setting(kind)) for direction in Direction)

    def _free_to_scale_in_since(self, override: Override) -> float | None:
        """None unless `override` is of a capacity that auto scaling may lower by itself."""
        side = override.setting.side
        if not (self._views.is_scaled_capacity(override.setting) and self._views.live.sides[side].scales_in):
            return None
        minimum = self._state.override(side.setting(SettingKind.SCALING_MIN))
        return minimum.touched_at if minimum else 0

    def best(self, override: Override, level: int, blocker: Blocker | None) -> float | None:
        """None if the step down is too small to be worth a change."""
        side, views = override.setting.side, self._views
        if self._snapshot.usage is None:
            return None
        # A raise waits for the metrics of its own time. A capacity that auto scaling manages only follows one.
        limits = self._state.limit_overrides(views.live.group_of(side))
        raised_at = max((each.raised_at for each in limits if not views.is_scaled_capacity(each.setting)), default=0)
        proven_at = raised_at + tuning.PROOF_SECONDS + self._snapshot.lag_seconds
        needs_a_decrease = (blocker and blocker.retry_at) or self._shares_the_last_decrease(side)  # even for a minimum
        allowed_at = views.live.sides[side].next_decrease_at(self._now) if needs_a_decrease else self._now
        earliest = max(self.earliest(override, None), proven_at, allowed_at)
        is_partial = level > views.owners.level(side)
        if views.live.on_demand:
            if is_partial and views.intended.level(side) < tuning.OVERSHOOT_FACTOR * level:
                return None
            return max(earliest, self._free_limit_kept_until(override, is_partial=is_partial))
        paid_units, kept_units = views.intended.sides[side].coming_capacity, views.owners.sides[side].coming_capacity
        if is_partial and paid_units < tuning.LEAST_STEP_FACTOR * level:
            return None
        if not is_partial and paid_units <= kept_units:  # only a bound is left, and that takes no decrease
            return earliest
        decreases_per_step = 2 if self._are_both_raised(side, SettingKind.SCALING_MAX) else 1
        has_one_to_spare = views.live.sides[side].free_decreases >= 2 * decreases_per_step  # a step is the restore's
        if not has_one_to_spare and self._waits_for_the_capacity(override.setting, max(level, kept_units)):
            return None
        # A side with a routine knows when it will next want a decrease, so it can spare even the hourly one.
        has_one_to_spare |= any(self._state.history(each).routines for each in views.live.group_of(side))
        if has_one_to_spare and paid_units > tuning.OVERSHOOT_FACTOR * max(level, kept_units):
            since = self._free_to_scale_in_since(override)  # auto scaling gets the time to do it, if it is going to
            scaled_in_at = 0 if since is None else since + SCALE_IN_SECONDS + tuning.SCALING_DELAY_SECONDS
            return max(earliest, min(scaled_in_at, self._end_of_the_hour(earliest)))
        return self._end_of_the_hour(earliest)

    def _free_limit_kept_until(self, override: Override, *, is_partial: bool) -> float:
        """A maximum costs nothing until it is used, so it is not worth moving often. Each false alarm adds to that."""
        is_announced = override.motive in (Motive.CLIENT_REPORT, Motive.PEAK)
        if is_announced and self._state.surged_until < override.since - MINUTE:
            return 0  # the load never came: a run was missed, or a report may be forged
        if not self._snapshot.profile.remedies:
            return 0
        false_alarms = self._state.history(override.setting.side).false_alarms_by(override.since)
        seconds: float = min(tuning.USUAL_WAIT_SECONDS * 2**false_alarms, DAY)
        return (override.touched_at if is_partial else override.raised_at) + seconds

    def _waits_for_the_capacity(self, setting: Setting, kept_units: int) -> bool:
        """A lower scaling maximum would take the only decrease, where a cut goes further, and takes both directions."""
        throughput, maximum = self._views.live.sides[setting.side], self._views.owners.sides[setting.side].max or 0
        is_coming_down = self._state.is_outstanding(setting.side.setting(SettingKind.CAPACITY))
        cut_units = max(kept_units, scaled_capacity.units_for_the_load(self._snapshot, setting.side))
        return setting.kind == SettingKind.SCALING_MAX and is_coming_down and cut_units <= maximum < throughput.capacity

    def _end_of_the_hour(self, earliest: float) -> float:
        """The last minutes of a clock hour suit both ways of billing, and DynamoDB allows a decrease every hour."""
        calls = sum(map(self._views.is_raised, self._views.live.sides))
        lead_seconds = tuning.UNDO_SECONDS + self._snapshot.account.backlog_seconds + calls // MOST_CALLS * MINUTE
        return max(earliest, end_of_hour(earliest) - lead_seconds)


def make_way_for_schedules(plan: Plan, views: TableViews, now: float) -> None:
    """Step a raised minimum down, just before a scheduled action that sets only a lower maximum.

    Auto scaling would refuse that action, and not try again. The capacity stays, and the guard raises again afterwards.
    """
    for side, throughput in views.intended.sides.items() if not views.live.on_demand else ():
        for action in throughput.scheduled:
            if action.min is not None or action.max is None or is_lower(action.max, views.owners.sides[side].min):
                continue
            minimum, start = side.setting(SettingKind.SCALING_MIN), action.next_at - tuning.REACTION_SECONDS
            if start <= now < action.next_at + MINUTE and action.ran_at < action.next_at:
                too_high = [each for each in plan.changes if each.setting == minimum and is_lower(action.max, each.new)]
                plan.changes = [each for each in plan.changes if each not in too_high]
                plan.later.append(now + MINUTE)
                if is_lower(action.max, throughput.min) and all(each.setting != minimum for each in plan.changes):
                    why = f"The scheduled action {action.name} is about to set a maximum of {action.max:,}."
                    step = Change(setting=minimum, old=throughput.min, new=action.max, motive=Motive.TRIM, reason=why)
                    plan.changes.insert(0, step)
            elif now < start < float("inf") and views.is_raised(side):
                plan.later.append(start)
