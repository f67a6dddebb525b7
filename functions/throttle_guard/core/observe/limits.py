"""Remembers each side's limits of the last few minutes.

Metrics arrive late, so a throttled minute has to be judged by the limit of its own time, not by today's.
"""

from collections.abc import Sequence
from typing import NamedTuple

from throttle_guard.core import text, tuning
from throttle_guard.core.durations import MINUTE
from throttle_guard.core.model.history import PastLimit, TrafficHistory
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.state import TableState
from throttle_guard.core.model.table import Direction, Side, Table, Throughput
from throttle_guard.core.model.usage import Minute, Usage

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


# What changed just before the throttling, which is the evidence that a person most wants


# CloudWatch records capacities and maximums every five minutes, so two such periods always hold a point.
LIMIT_METRIC_SECONDS = 10 * MINUTE


class Cut(NamedTuple):
    """A limit that was lowered."""

    at: float
    evidence: str
    is_the_guards: bool


def latest_cut(snapshot: Snapshot, usage: Usage, history: TrafficHistory, throttled: Sequence[Minute]) -> Cut | None:
    """The cut of the side's limit that came shortly before the `throttled` minutes, or among them."""
    side, earliest = history.side, throttled[0].start - tuning.RECENT_CUT_SECONDS
    find = _lowered_maximum if snapshot.table.on_demand else _lowered_capacity
    switch, lowering = _switch_to_provisioned(snapshot, usage, side), find(snapshot, usage, side)
    if switch and switch[0] >= earliest:
        at, evidence = switch
    elif lowering and earliest <= lowering[0] < throttled[-1].end:
        at, evidence = lowering
    else:
        return None
    could_be_the_guards = not snapshot.table.sides[side].is_below_its_minimum
    if could_be_the_guards and abs(history.restored_at - at) < LIMIT_METRIC_SECONDS:
        return Cut(at, f"{evidence} That came of the guard giving back a raise.", is_the_guards=True)
    return Cut(at, evidence, is_the_guards=False)


def _switch_to_provisioned(snapshot: Snapshot, usage: Usage, side: Side) -> tuple[float, str] | None:
    """DynamoDB does not say when a table left on-demand mode, but its capacity is recorded only from then on."""
    table, recorded = snapshot.table, usage.past_limits.get(side)
    if table.on_demand or not table.switched_at or recorded is None:
        return None
    first_at = min(recorded, default=usage.visible_until)
    earlier = usage.between(side, 0, first_at - LIMIT_METRIC_SECONDS)
    may_be_a_new_index = side.index and not any(minute.consumed for minute in earlier)
    if not earlier or may_be_a_new_index:
        return None
    when = text.when(first_at, snapshot.now)
    return first_at, f"The table was switched from on-demand to provisioned at about {when}."


def _lowered_maximum(snapshot: Snapshot, usage: Usage, side: Side) -> tuple[float, str] | None:
    maximum, recorded = snapshot.table.sides[side].maximum, usage.past_limits.get(side, {})
    higher_at = max((at for at, units in recorded.items() if maximum and units > maximum), default=None)
    if higher_at is None:
        return None
    values = f"from {recorded[higher_at]:,.0f} to {maximum:,}"
    return higher_at, f"Its maximum was lowered {values} soon after {text.when(higher_at, snapshot.now)}."


def _lowered_capacity(snapshot: Snapshot, usage: Usage, side: Side) -> tuple[float, str] | None:
    """DynamoDB gives the time of a decrease, but not whether it was of reads or of writes."""
    throughput = snapshot.table.sides[side]
    at, when = throughput.decreased_at, text.when(throughput.decreased_at, snapshot.now)
    recorded = usage.past_limits.get(side, {})
    before = max((units for moment, units in recorded.items() if at - LIMIT_METRIC_SECONDS <= moment < at), default=0)
    if throughput.is_below_its_minimum:
        values = f"to {throughput.capacity:,} at {when}, below its minimum of {throughput.min:,}"
        return at, f"Its capacity was lowered {values}. A deploy may have reset it."
    was_scaled_in = throughput.scaled_in_at and abs(throughput.scaled_in_at - at) < tuning.WATCHED_SECONDS
    lowered = "Auto scaling lowered its capacity" if was_scaled_in else "Its capacity was lowered"
    lowest = min([throughput.capacity, *(units for moment, units in recorded.items() if moment >= at)])
    since = ", and it has risen again since" if lowest < throughput.capacity else ""
    if before > lowest:
        return at, f"{lowered} from {before:,.0f} to {lowest:,.0f} at {when}{since}."
    if was_scaled_in:
        return at, f"{lowered} at {when}."
    if throughput.scaled_in_at > at - tuning.RECENT_CUT_SECONDS > 0:  # the later decrease was in the other direction
        scaled_in = text.when(throughput.scaled_in_at, snapshot.now)
        return throughput.scaled_in_at, f"Auto scaling lowered its capacity at {scaled_in}."
    if throughput.increased_at > at > 0:  # it may have come back between two of CloudWatch's points
        return at, f"Its read or write capacity was lowered at {when}, and one has been raised since."
    return None


def index_builds(table: Table, side: Side) -> str:
    """A sentence for each new index that `side`'s writes have to pass."""
    if side.direction == Direction.READ:
        return ""
    building = [each.index for each in table.group_of(side) if table.sides[each].is_building]
    return text.sentences(*(f"The index {index} is being built, which uses its write capacity." for index in building))
