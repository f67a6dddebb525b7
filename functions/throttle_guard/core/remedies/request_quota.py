"""`request-quota`: asks Service Quotas for more. A request cannot be withdrawn, and takes a day or two."""

from collections.abc import Sequence

from throttle_guard.core.config import RemedyName
from throttle_guard.core.model.change import Cause, Demand, highest_for_each_setting
from throttle_guard.core.model.plan import Proposal
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.state import TableState
from throttle_guard.core.model.table import SettingKind
from throttle_guard.core.remedies.remedy import Remedy
from throttle_guard.core.settings import quota


def propose(snapshot: Snapshot, state: TableState, demands: Sequence[Demand]) -> Proposal:
    requests = [quota.increase_for(snapshot.table, each.side, each.units, each.cause, each.motive) for each in demands]
    return Proposal(highest_for_each_setting(requests))


REMEDY = Remedy(
    name=RemedyName.REQUEST_QUOTA,
    causes=frozenset({Cause.TABLE_QUOTA, Cause.ACCOUNT_QUOTA}),
    sets=frozenset({SettingKind.TABLE_QUOTA, SettingKind.ACCOUNT_QUOTA}),
    propose=propose,
)
