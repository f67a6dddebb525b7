"""Estimates demand from the metrics, for a table's writes and its indexes together.

The metrics bound demand, and do not give it. A throttle event is one attempt at one item, while a sample of consumed
capacity is a whole call. An index is charged only for what it stores, but refuses every write while it is full.
`Minute.demand` and `Minute.least_demand` are the two ends of the range that is left.
https://docs.aws.amazon.com/amazondynamodb/latest/developerguide/metrics-dimensions.html
"""

import math
from collections.abc import Mapping, Sequence

from throttle_guard.core import tuning
from throttle_guard.core.model.state import TableState
from throttle_guard.core.model.table import TABLE_WRITES, Direction, Side
from throttle_guard.core.model.usage import Minute, Usage, demand_in_group
from throttle_guard.core.views import TableViews


def join_writes(minutes: Mapping[Side, list[Minute]]) -> None:
    """Count a write that one side refused as demand on all of them, in each one's own units. It changes `minutes`."""
    indexes = [series for side, series in minutes.items() if side.index and side.direction == Direction.WRITE]
    if not indexes:
        return
    table = minutes[TABLE_WRITES]
    for place, minute in enumerate(table):
        on_indexes = [series[place].throttles for series in indexes]
        if not (events := _refused_writes(minute.throttles, on_indexes)):
            continue
        table[place] = minute._replace(throttles_elsewhere=events - minute.throttles)
        for series in indexes:
            size = minute.units_per_request * _share(series, table, place)
            elsewhere = events - series[place].throttles
            series[place] = series[place]._replace(units_per_request=size, throttles_elsewhere=elsewhere)


def _refused_writes(on_table: float, on_indexes: list[float]) -> float:
    """Each full index counts the same refused write. AWS's documents disagree on whether the table does too.

    If it does, it may count the write once, or once for each index.
    """
    is_echo = max(on_indexes) / tuning.ECHO_FACTOR <= on_table <= tuning.ECHO_FACTOR * sum(on_indexes)
    return max(on_indexes) if is_echo else on_table + max(on_indexes)


def _share(index: Sequence[Minute], table: Sequence[Minute], place: int) -> float:
    """The index's units for each of the table's. Series arrive separately, so this minute may lack one of them."""
    for earlier in range(place, max(-1, place - tuning.FRESH_MINUTES), -1):
        if index[earlier].consumed and table[earlier].consumed:
            return index[earlier].consumed / table[earlier].consumed
    return 1 if index[place].throttles else 0


def note_shares(state: TableState, views: TableViews, usage: Usage) -> None:
    """Remember each index's share of the table's write units, by which a raise is priced.

    A raise was priced for its surge. So the mix of a quiet hour does not move that price, and nor does noise.
    """
    group = views.live.group_of(TABLE_WRITES)
    is_surging = any(state.history(side).surged_until >= usage.fresh_since for side in group)
    is_raised = views.has_raise_in(group) or state.switch_phase.is_on_demand
    if not usage.settled.peak_demand(TABLE_WRITES, usage.fresh_since) or (is_raised and not is_surging):
        return
    for side, share in demand_in_group(usage.settled, group, TABLE_WRITES, 1).items():
        history = state.history(side)
        if not math.isclose(share, history.share, rel_tol=tuning.SHARE_NOISE_SHARE):
            history.share = share
