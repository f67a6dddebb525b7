"""`raise-maximum`: lifts an on-demand maximum."""

from collections.abc import Sequence

from throttle_guard.core import tuning
from throttle_guard.core.config import RemedyName
from throttle_guard.core.cost.budget import Budgets
from throttle_guard.core.model.blockers import Cap
from throttle_guard.core.model.change import Cause, Change, Demand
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
    if not table.on_demand:
        return Proposal()
    raises = []
    for demand in greatest_by_side(demands):
        throughput = table.sides[demand.side]
        if throughput.maximum is None or demand.units <= throughput.maximum:
            continue
        caps = {Cap.TABLE_QUOTA: throughput.quota, **global_tables.peer_caps(snapshot, state, demand.side)}
        owners_maximum = views.owners.sides[demand.side].maximum
        if owners_maximum and not state.hourly_extension:  # it may be shielding something downstream
            caps[Cap.RAISE_FACTOR] = snapshot.profile.max_raise_factor * owners_maximum
        raises.append(Raise(demand, throughput.maximum, with_headroom(demand, tuning.MAXIMUM_HEADROOM), caps))

    def changes_for(demand: Demand, units: int) -> list[Change]:
        return [change_for(demand, SettingKind.ON_DEMAND_MAX, units, table, snapshot.config.prices)]

    return fit(Budgets(snapshot, state, views), raises, changes_for)


REMEDY = Remedy(
    name=RemedyName.RAISE_MAXIMUM,
    causes=frozenset({Cause.ON_DEMAND_MAXIMUM}),
    sets=frozenset({SettingKind.ON_DEMAND_MAX}),
    propose=propose,
)
