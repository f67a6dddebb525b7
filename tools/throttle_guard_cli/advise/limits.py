"""The limits that a table has not reached yet, but that a larger jump in load or a failover would reach."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from itertools import zip_longest

from throttle_guard.aws.commands import commands
from throttle_guard.core import tuning
from throttle_guard.core.config import Prices
from throttle_guard.core.cost import pricing, recommend
from throttle_guard.core.cost.backtest import Load
from throttle_guard.core.model.change import Change, Motive
from throttle_guard.core.model.table import Direction, SettingKind, Side, Table
from throttle_guard_cli.advise.model import Failover, Headroom
from throttle_guard_cli.first_limit import first_limit

# On demand, DynamoDB takes this long to make room for more than twice the previous peak.
# https://docs.aws.amazon.com/amazondynamodb/latest/developerguide/on-demand-capacity-mode.html
JUMP_MINUTES = 30
JUMP_FACTOR = 2  # warm throughput should cover a jump to this many times the height of the largest so far


def headroom(prices: Prices, table: Table, loads: Mapping[Side, Load]) -> Iterator[Headroom]:
    """How far each side of an on-demand table can jump, and the pre-warm that it needs. Idle sides are left out."""
    for side, load in loads.items():
        if not any(load.units):
            continue
        jump = largest_jump(load.units)
        found = Headroom(side, *first_limit(table, side), jump)
        units = min(JUMP_FACTOR * jump[1], table.sides[side].quota)
        if units > table.partition_limit(side):
            setting = side.setting(SettingKind.WARM)
            warm_units = recommend.round_value(table, setting, units)
            change = Change(setting=setting, old=table.sides[side].warm, new=warm_units, motive=Motive.PEAK)
            usd = pricing.prewarm_usd(prices, table, side, warm_units)
            found = found._replace(
                warm_units=warm_units, warm_usd=usd, commands=commands(table, [change], table.region)
            )
        yield found


def largest_jump(units: Sequence[float]) -> tuple[float, float]:
    """The load before and after the largest rise within JUMP_MINUTES."""
    low = high = units[0]
    recent: deque[float] = deque(units[:1], JUMP_MINUTES)
    for each in units:
        if each > high - low and each - (least := min(recent)) > high - low:
            low, high = least, each
        recent.append(each)
    return low, high


def failovers(replicas: Sequence[tuple[Table, Mapping[Side, Load]]]) -> Iterator[Failover]:
    """Compare each Region's read limits with the peak of all Regions' reads. Each Region already takes every write."""
    for side in (side for side in replicas[0][1] if side.direction == Direction.READ):
        by_region = [loads[side].units for _, loads in replicas if side in loads]
        needed_units = max(map(sum, zip_longest(*by_region, fillvalue=0)))
        for table, _ in replicas if needed_units else ():
            if side in table.sides:
                kind, limit_units = first_limit(table, side)
                enough_units = recommend.round_value(table, side.setting(kind), tuning.PEAK_HEADROOM * needed_units)
                yield Failover(table.region, side, needed_units, kind, limit_units, enough_units)
