"""Remembers each side's limits of the last few minutes.

Metrics arrive late, so a throttled minute has to be judged by the limit of its own time, not by today's.
"""

from throttle_guard.core import tuning
from throttle_guard.core.model.history import PastLimit
from throttle_guard.core.model.state import TableState
from throttle_guard.core.model.table import Table, Throughput

ENFORCEMENT_SECONDS = 90  # DescribeTable shows a new on-demand maximum at once, but it takes a while to be enforced


def note_limits(table: Table, state: TableState, now: float) -> None:
    """Bring each side's `limits` up to date. A past limit of 0 stands for a capacity that the guard never saw."""
    for history in state.histories:
        throughput = table.sides[history.side]
        present = PastLimit(limit=table.limit(history.side), warm=throughput.warm, until=now)
        last_seen = history.limits.pop() if history.limits else None
        if earlier := _earlier_limit(table, throughput, last_seen, present):
            history.limits.append(earlier)
        history.limits = [past for past in history.limits if past.until > now - tuning.LIMIT_HISTORY_SECONDS]
        history.limits.append(present)


def _earlier_limit(
    table: Table, throughput: Throughput, last_seen: PastLimit | None, present: PastLimit
) -> PastLimit | None:
    """What was in force before `present`, and until when at the latest; None if nothing has changed."""
    now, increased_at = present.until, throughput.increased_at
    if last_seen is None:  # this is the first visit, and DynamoDB says only when capacity last rose
        return PastLimit(limit=0, warm=present.warm, until=increased_at) if increased_at else None
    was_cut = throughput.decreased_at > last_seen.until - tuning.WATCHED_SECONDS  # a cut takes a while to show
    if was_cut and increased_at > last_seen.until and present.limit <= last_seen.limit:  # and it has come back unseen
        return PastLimit(limit=0, warm=last_seen.warm, until=increased_at)
    has_new_limit = last_seen.limit != present.limit
    if last_seen.until > now - tuning.WATCHED_SECONDS:
        if has_new_limit and table.on_demand:
            return last_seen.model_copy(update={"until": now + ENFORCEMENT_SECONDS})
        has_changed = has_new_limit or last_seen.warm != present.warm
    elif increased_at > last_seen.until:  # capacity rose between two visits, from a level that nobody saw
        return PastLimit(limit=0, warm=last_seen.warm, until=increased_at)
    else:
        has_changed = has_new_limit
    return last_seen.model_copy(update={"until": now}) if has_changed else None
