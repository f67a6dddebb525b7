"""`prewarm`: has DynamoDB split partitions ahead of the load. It is charged once and cannot be undone."""

from collections.abc import Sequence

from throttle_guard.core import tuning
from throttle_guard.core.config import RemedyName
from throttle_guard.core.cost.budget import Budgets
from throttle_guard.core.model.blockers import Cap
from throttle_guard.core.model.change import Cause, Change, Demand, Motive
from throttle_guard.core.model.plan import Proposal
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.state import TableState
from throttle_guard.core.model.table import SettingKind
from throttle_guard.core.regions import global_tables
from throttle_guard.core.remedies.remedy import Remedy
from throttle_guard.core.remedies.sizing import Raise, change_for, fit, greatest_by_side, with_headroom
from throttle_guard.core.views import TableViews


def propose(snapshot: Snapshot, state: TableState, demands: Sequence[Demand]) -> Proposal:
    views = TableViews(snapshot.table, state)
    table = views.intended
    if not table.on_demand:  # provisioned capacity warms its own partitions, free of charge
        return Proposal()
    raises = []
    for demand in greatest_by_side(demands):
        throughput, warm_units = table.sides[demand.side], table.partition_limit(demand.side)
        # Warmth above a maximum is wasted, but a peak's maximum is raised later than its warm throughput.
        could_be_used = demand.motive == Motive.PEAK or table.limit(demand.side) > warm_units
        wanted_units = min(with_headroom(demand, tuning.CAPACITY_HEADROOM), demand.most_for_good)
        if min(demand.units, wanted_units) > warm_units and could_be_used and not throughput.is_warming:
            caps = {Cap.TABLE_QUOTA: throughput.quota, **global_tables.peer_caps(snapshot, state, demand.side)}
            raises.append(Raise(demand, throughput.warm, wanted_units, caps))

    def changes_for(demand: Demand, units: int) -> list[Change]:
        return [change_for(demand, SettingKind.WARM, units, table, snapshot.config.prices)]

    return fit(Budgets(snapshot, state, views), raises, changes_for)


REMEDY = Remedy(
    name=RemedyName.PREWARM,
    causes=frozenset({Cause.COLD_PARTITIONS}),
    sets=frozenset({SettingKind.WARM}),
    propose=propose,
)
