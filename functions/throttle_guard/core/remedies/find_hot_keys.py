"""`find-hot-keys`: turns on Contributor Insights for throttled keys, where the owner has none of their own."""

from throttle_guard.core.changes import Change, Need, Plan
from throttle_guard.core.situation import Situation
from throttle_guard.core.table import Insights, Knob, Setting


def propose(s: Situation, needs: list[Need]) -> Plan:
    settings = {Setting(Knob.INSIGHTS, need.side.index): need for need in needs}
    return Plan(
        [
            Change(setting=setting, old=Insights.OFF, new=Insights.THROTTLED_KEYS, motive=need.motive)
            for setting, need in settings.items()
            if s.table.value(setting) in (Insights.OFF, None)  # it is not read for a profile that cannot set it
        ]
    )
