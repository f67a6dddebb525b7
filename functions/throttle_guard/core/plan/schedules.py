"""Keeps a raised minimum out of the way of the owner's scheduled actions.

Auto scaling refuses a maximum below the minimum, and does not try again. So just before an action that sets only a
maximum, the minimum steps down to it. That leaves the capacity as it is, and the guard raises again once it has run.
"""

from throttle_guard.core import tuning
from throttle_guard.core.durations import MINUTE
from throttle_guard.core.model.change import Change, Motive
from throttle_guard.core.model.plan import Plan
from throttle_guard.core.model.table import SettingKind, is_lower
from throttle_guard.core.views import TableViews


def make_way(plan: Plan, views: TableViews, now: float) -> None:
    for side, throughput in views.intended.sides.items() if not views.live.on_demand else ():
        for action in throughput.scheduled:
            if action.min is not None or action.max is None or is_lower(action.max, views.owners.sides[side].min):
                continue
            minimum, start = side.setting(SettingKind.SCALING_MIN), action.next_at - tuning.REACTION_SECONDS
            if start <= now < action.next_at + MINUTE and action.ran_at < action.next_at:
                plan.changes = [
                    each for each in plan.changes if each.setting != minimum or not is_lower(action.max, each.new)
                ]
                plan.later.append(now + MINUTE)
                if is_lower(action.max, throughput.min) and all(each.setting != minimum for each in plan.changes):
                    why = f"The scheduled action {action.name} is about to set a maximum of {action.max:,}."
                    plan.changes.insert(
                        0, Change(setting=minimum, old=throughput.min, new=action.max, motive=Motive.TRIM, reason=why)
                    )
            elif now < start < float("inf") and views.is_raised(side):
                plan.later.append(start)
