"""What changed just before the throttling: the evidence that a person most wants."""

from typing import NamedTuple

from throttle_guard.core import text, tuning
from throttle_guard.core.durations import MINUTE
from throttle_guard.core.model.history import TrafficHistory
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.table import Direction, Side, Table
from throttle_guard.core.model.usage import Usage

# CloudWatch records capacities and maximums every five minutes, so two such periods always hold a point.
RECORDING_SECONDS = 10 * MINUTE


class Cut(NamedTuple):
    """A limit that was lowered."""

    at: float
    evidence: str
    is_the_guards: bool


def latest_cut(snapshot: Snapshot, usage: Usage, history: TrafficHistory, began_at: float) -> Cut | None:
    """The cut of the side's limit that came shortly before `began_at`, or since."""
    find = _lowered_maximum if snapshot.table.on_demand else _lowered_capacity
    found = _switch_to_provisioned(snapshot, usage, history.side) or find(snapshot, usage, history.side)
    if found is None or found[0] < began_at - tuning.RECENT_CUT_SECONDS:
        return None
    at, evidence = found
    if abs(history.restored_at - at) < RECORDING_SECONDS:
        return Cut(at, f"{evidence} That was the guard, giving back a raise.", is_the_guards=True)
    return Cut(at, evidence, is_the_guards=False)


def _switch_to_provisioned(snapshot: Snapshot, usage: Usage, side: Side) -> tuple[float, str] | None:
    """DynamoDB does not say when a table left on-demand mode, but its capacity is recorded only from then on."""
    table, recorded = snapshot.table, usage.recorded_limits.get(side)
    if table.on_demand or not table.switched_at or recorded is None:
        return None
    first_at = min(recorded, default=usage.visible_until)
    if not usage.between(side, 0, first_at - RECORDING_SECONDS):
        return None
    when = text.when(first_at, snapshot.now)
    return first_at, f"The table was switched from on-demand to provisioned at about {when}."


def _lowered_maximum(snapshot: Snapshot, usage: Usage, side: Side) -> tuple[float, str] | None:
    maximum, recorded = snapshot.table.sides[side].maximum, usage.recorded_limits.get(side, {})
    higher_at = max((at for at, units in recorded.items() if maximum and units > maximum), default=None)
    if higher_at is None:
        return None
    values = f"from {recorded[higher_at]:,.0f} to {maximum:,}"
    return higher_at, f"Its maximum was lowered {values} soon after {text.when(higher_at, snapshot.now)}."


def _lowered_capacity(snapshot: Snapshot, usage: Usage, side: Side) -> tuple[float, str] | None:
    """DynamoDB gives the time of a decrease, but not whether it was of reads or of writes."""
    throughput = snapshot.table.sides[side]
    at, when = throughput.decreased_at, text.when(throughput.decreased_at, snapshot.now)
    recorded = usage.recorded_limits.get(side, {})
    before = max((units for moment, units in recorded.items() if at - RECORDING_SECONDS <= moment < at), default=0)
    if throughput.is_below_its_minimum:
        values = f"to {throughput.capacity:,} at {when}, below its minimum of {throughput.min:,}"
        return at, f"Its capacity was lowered {values}. A deploy may have reset it."
    was_scaled_in = throughput.scaled_in_at and abs(throughput.scaled_in_at - at) < RECORDING_SECONDS
    lowered = "Auto scaling lowered its capacity" if was_scaled_in else "Its capacity was lowered"
    if throughput.increased_at > at > 0:
        return at, f"{lowered} at {when}, and it has risen again since."
    if before > throughput.capacity:
        return at, f"{lowered} from {before:,.0f} to {throughput.capacity:,} at {when}."
    return (at, f"{lowered} to {throughput.capacity:,} at {when}.") if was_scaled_in else None


def index_builds(table: Table, side: Side) -> str:
    """A sentence for each new index that `side`'s writes have to pass."""
    if side.direction == Direction.READ:
        return ""
    building = [each.index for each in table.group_of(side) if table.sides[each].is_building]
    return text.sentences(*(f"The index {index} is being built, which uses its write capacity." for index in building))
