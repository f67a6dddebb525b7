"""The permanent changes that would have served a span's load without the guard, and what they would have saved."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from throttle_guard.aws import metrics
from throttle_guard.aws.errors import AwsError
from throttle_guard.context import Context
from throttle_guard.controller import observe
from throttle_guard.controller.advice import LEAST_HOURS_PRICED
from throttle_guard.core import settings, text, tuning
from throttle_guard.core.config import OBSERVE
from throttle_guard.core.cost import pricing, recommend
from throttle_guard.core.durations import HOUR
from throttle_guard.core.model.change import Change, Motive, highest_for_each_setting, new_values
from throttle_guard.core.model.floor import Floor
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.state import Figures
from throttle_guard.core.model.table import MODE, Mode, SettingKind, Side, Table
from throttle_guard.core.views import TableViews
from throttle_guard.notify.wording import advice
from throttle_guard.notify.wording.draft import Scene
from throttle_guard_cli.report.model import Fix, TableReport
from throttle_guard_cli.report.span import Span
from throttle_guard_cli.threads import for_each

Load = dict[int, dict[Side, float]]  # units a second, by the hour's start


def find(context: Context, tables: Sequence[TableReport], span: Span) -> tuple[list[Fix], list[str]]:
    """The fixes, by dollars, and a sentence on those that could not be worked out. They start from today's settings."""
    needy = [each for each in tables if each.surges or any(incident.figures for incident in each.incidents)]
    if not needy:
        return [], []

    def read_table(past: TableReport) -> Table | AwsError:
        try:
            return observe.read_table(context, past.state)
        except AwsError as error:
            return error

    try:
        context.account_reader.quotas(context.clock.now())
        read = list(zip(needy, for_each(read_table, needy, "Reading tables"), strict=True))
        live = [(past, table) for past, table in read if isinstance(table, Table) and table.exists]
        priced = [table for past, table in live if not TableViews(table, past.state).owners.on_demand]
        loads = _hourly_load(context, priced, span)
    except AwsError as error:
        return [], [f"The permanent changes could not be worked out: {error.explanation}"]

    fixes: list[Fix] = []
    for past, table in live:
        snapshot = Snapshot(context.clock.now(), table, context.config, OBSERVE)
        if changes := _values(snapshot, past):
            fixes.append(_cheapest(snapshot, past, changes, loads.get(table.name, {})))
        fixes += _advice(Scene(snapshot, past.state, context.region), past)
    fixes.sort(key=lambda fix: fix.rank)
    errors = [(past.name, error) for past, error in read if isinstance(error, AwsError)]
    unread = f"The permanent changes leave out {text.count(len(errors), 'table')} that could not be read"
    return fixes, [f"{unread}. {name}: {error.explanation}" for name, error in errors[:1]]


def _values(snapshot: Snapshot, past: TableReport) -> list[Change]:
    """Enough for each side's highest surge. Each side that fell short has surges of its own, in its own units."""
    causes = {each.figures.side: each.cause for each in past.incidents if each.figures}
    changes = []
    for side, surge in past.surges:
        cause = causes.get(side)
        if side in snapshot.table.sides:
            known_cause = None if cause and cause.no_limit_is_known_to_help else cause
            demand = Floor(side, surge.units, surge.least_units, 1, Motive.THROTTLE, 0, 0, frozenset(), "", known_cause)
            changes += [
                change
                for change in recommend.enough_for(snapshot, past.state, demand)
                if change.setting.side == side or settings.rules_for(change.setting).is_free
            ]
    owners = TableViews(snapshot.table, past.state).owners
    return [
        change.model_copy(update={"old": settings.read(owners, change.setting)})
        for change in highest_for_each_setting(changes)
    ]


def _cheapest(snapshot: Snapshot, past: TableReport, changes: list[Change], load: Load) -> Fix:
    """Prices the load that was served, against the owner's settings together with the guard's raises."""
    prices, owners = snapshot.config.prices, TableViews(snapshot.table, past.state).owners
    if owners.on_demand:  # the same requests cost the same, whoever lifted the maximum
        once_usd = sum(
            pricing.prewarm_usd(prices, owners, c.setting.side, int(c.new or 0))
            for c in changes
            if c.setting.kind == SettingKind.WARM
        )
        return Fix(past.name, changes, 0 - once_usd)
    if len(load) < LEAST_HOURS_PRICED:
        return Fix(past.name, changes)

    def usd(table: Table) -> float:
        return sum(pricing.usd_per_hour(prices, table, use) for use in load.values())

    # The metered cost is on top of auto scaling that lagged. On top of the load that was served it would count twice.
    idle_usd = pricing.usd_per_hour(prices, owners, dict.fromkeys(owners.sides, 0))
    paid_usd = sum(
        max(pricing.usd_per_hour(prices, owners, use), idle_usd + past.hours.get(hour, Figures()).usd)
        for hour, use in load.items()
    )
    provisioned_usd = usd(owners.with_values(new_values(changes)))
    on_demand_usd = usd(replace(owners, mode=Mode.ON_DEMAND))
    if on_demand_usd < tuning.CLEARLY_CHEAPER_SHARE * provisioned_usd:
        switch = Change(setting=MODE, old=Mode.PROVISIONED, new=Mode.ON_DEMAND, motive=Motive.PRICE)
        quotas = [change for change in changes if settings.rules_for(change.setting).is_free]
        return Fix(past.name, [switch, *quotas], paid_usd - on_demand_usd)
    return Fix(past.name, changes, paid_usd - provisioned_usd)


def _hourly_load(context: Context, tables: Sequence[Table], span: Span) -> dict[str, Load]:
    """Each table's consumption, in the whole hours of `span`."""
    start, end = math.ceil(span.start / HOUR) * HOUR, span.end // HOUR * HOUR
    sides = [(table.name, side) for table in tables for side in table.sides if start < end]
    idle = {table.name: dict.fromkeys(table.sides, 0.0) for table in tables}
    loads: dict[str, Load] = {table.name: {} for table in tables}
    for (name, side), hours in metrics.consumption(context.aws, sides, start, end, HOUR).items():
        for hour in hours:
            loads[name].setdefault(int(hour.start), dict(idle[name]))[side] = hour.consumed
    return loads


def _advice(scene: Scene, past: TableReport) -> Iterator[Fix]:
    beyond_limits = {
        incident.cause: incident.figures
        for incident in past.incidents
        if incident.cause.no_limit_is_known_to_help
        and incident.figures
        and incident.figures.side in scene.snapshot.table.sides
    }
    return (Fix(past.name, advice=advice.for_good(incident, scene)) for incident in beyond_limits.values())
