"""`find-hot-keys`: turns on Contributor Insights for throttled keys, where the owner has no mode of their own."""

from collections.abc import Sequence

from throttle_guard.core import settings
from throttle_guard.core.config import RemedyName
from throttle_guard.core.model.change import Cause, Change, Demand
from throttle_guard.core.model.plan import Proposal
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.state import TableState
from throttle_guard.core.model.table import Insights, Setting, SettingKind
from throttle_guard.core.remedies.remedy import Remedy


def propose(snapshot: Snapshot, state: TableState, demands: Sequence[Demand]) -> Proposal:
    motives = {Setting(SettingKind.INSIGHTS, demand.side.index): demand.motive for demand in demands}
    return Proposal(
        [
            Change(setting=setting, old=Insights.OFF, new=Insights.THROTTLED_KEYS, motive=motive)
            for setting, motive in motives.items()
            # The mode is not read for a profile that cannot set it, and then this only says what would be done.
            if settings.read(snapshot.table, setting) in (Insights.OFF, None)
        ]
    )


REMEDY = Remedy(
    name=RemedyName.FIND_HOT_KEYS,
    causes=frozenset({Cause.HOT_KEY}),
    sets=frozenset({SettingKind.INSIGHTS}),
    propose=propose,
)
