"""The remedies that are no level to stand at: warm throughput and quotas, which only rise, and Contributor Insights."""

import math
from collections.abc import Sequence

from throttle_guard.core import settings, tuning
from throttle_guard.core.cost import pricing, quotas
from throttle_guard.core.cost.budgets import Budgets
from throttle_guard.core.model.change import Change, Motive, highest_for_each_setting
from throttle_guard.core.model.floor import Floor
from throttle_guard.core.model.plan import Cap, Plan
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.state import TableState
from throttle_guard.core.model.table import Insights, Setting, SettingKind
from throttle_guard.core.plan import sizing
from throttle_guard.core.regions import global_tables
from throttle_guard.core.views import TableViews, restorable


def prewarm(snapshot: Snapshot, state: TableState, views: TableViews, floors: Sequence[Floor]) -> Plan:
    """Has DynamoDB split partitions ahead of the load. Provisioned capacity warms its own, free of charge."""
    table, candidates = views.intended, []
    for floor in floors if table.on_demand else ():
        throughput, warm_units = table.sides[floor.side], table.partition_limit(floor.side)
        # Warmth above a maximum is wasted, but a peak's maximum is raised later than its warm throughput.
        could_be_used = floor.end > snapshot.now or table.limit(floor.side) > warm_units
        headroom = min(floor.headroom, tuning.CAPACITY_HEADROOM)
        wanted_units = min(math.ceil(headroom * floor.demand_units), floor.max_irreversible_units)
        if min(floor.demand_units, wanted_units) > warm_units and could_be_used and not throughput.is_warming:
            caps = {Cap.TABLE_QUOTA: throughput.quota, **global_tables.peer_caps(snapshot, state, floor.side)}
            candidates.append(sizing.Target(floor, throughput.warm, wanted_units, caps))
    wanted, budgets = sizing.highest_by_side(candidates), Budgets(snapshot, state, views)
    levels, blockers = sizing.fit(
        wanted, lambda warm: budgets.exceeded_by({side.setting(SettingKind.WARM): warm[side] for side in warm})
    )
    changes = []
    for floor in (each.floor for each in wanted if each.floor.side in levels):
        setting, units = floor.side.setting(SettingKind.WARM), levels[floor.side]
        usd = pricing.prewarm_usd(snapshot.config.prices, table, floor.side, units)
        changes.append(settings.change(table, setting, units, floor.motive, floor.reason, usd))
    return Plan(changes, [*blockers])


def request_quota(snapshot: Snapshot, state: TableState, views: TableViews, floors: Sequence[Floor]) -> Plan:
    table = snapshot.table
    requests = [quotas.increase_for(table, each.side, each.demand_units, each.cause, each.motive) for each in floors]
    return Plan(highest_for_each_setting(requests))


def find_hot_keys(snapshot: Snapshot, state: TableState, views: TableViews, floors: Sequence[Floor]) -> Plan:
    """Turns on Contributor Insights for throttled keys, where the owner has no mode of their own."""
    motives = {Setting(SettingKind.INSIGHTS, floor.side.index): floor.motive for floor in floors}
    # The mode is not read for a profile that cannot set it, and then this only says what would be done.
    off = [each for each in motives if settings.read(snapshot.table, each) in (Insights.OFF, None)]
    changes = [Change(setting=key, old=Insights.OFF, new=Insights.THROTTLED_KEYS, motive=motives[key]) for key in off]
    return Plan([change for change in changes if not state.is_outstanding(change.setting)])


def stop_finding_hot_keys(state: TableState, order: Motive | None = None) -> list[Change]:
    """Once the incident is over, or on a person's `order`."""
    throttled = {incident.side.index for incident in state.incidents}
    turned_on = [each for each in restorable(state) if each.setting.kind == SettingKind.INSIGHTS]
    needless = [each for each in turned_on if order or each.setting.index not in throttled]
    return [each.change_back(order or Motive.QUIET) for each in needless]
