"""The permanent changes that would have served a span's load without the guard, and what they would have saved."""

from collections.abc import Iterator, Mapping, Sequence

from throttle_guard.aws import metrics
from throttle_guard.aws.errors import AwsError
from throttle_guard.context import Context
from throttle_guard.controller import observe
from throttle_guard.controller.advice import LEAST_HOURS_PRICED
from throttle_guard.core import text
from throttle_guard.core.config import OBSERVE
from throttle_guard.core.cost import pricing
from throttle_guard.core.cost.backtest import Backtest, Load
from throttle_guard.core.durations import HOUR, MINUTE
from throttle_guard.core.model.change import Change
from throttle_guard.core.model.snapshot import Snapshot
from throttle_guard.core.model.table import Mode, SettingKind, Side, Table
from throttle_guard.core.model.usage import Usage
from throttle_guard.core.views import TableViews
from throttle_guard.notify.wording import advice
from throttle_guard.notify.wording.draft import Scene
from throttle_guard_cli import fleet, lasting
from throttle_guard_cli.report.model import Fix, TableReport
from throttle_guard_cli.report.span import Span


def find(context: Context, tables: Sequence[TableReport], span: Span) -> tuple[list[Fix], list[str]]:
    """The fixes, greatest saving first, and a sentence on any that failed. Fixes start from today's settings."""
    needy = {each.name: each for each in tables if each.surges or any(incident.figures for incident in each.incidents)}
    if not needy:
        return [], []
    try:
        context.account_reader.quotas(context.clock.now())
    except AwsError as error:
        return [], [f"The permanent changes could not be worked out: {error.explanation}"]
    found, errors = fleet.read_each(list(needy), lambda name: _of_table(context, needy[name], span), "Reading tables")
    fixes = sorted((fix for each in found.values() for fix in each), key=lambda fix: fix.rank)
    unread = f"The permanent changes leave out {text.count(len(errors), 'table')} that could not be read"
    return fixes, [f"{unread}. {name}: {error.explanation}" for name, error in errors.items()][:1]


def _of_table(context: Context, past: TableReport, span: Span) -> list[Fix]:
    snapshot = Snapshot(context.clock.now(), observe.read_table(context, past.state), context.config, OBSERVE)
    if not snapshot.table.exists:
        return []
    causes = {each.figures.side: each.cause for each in past.incidents if each.figures}
    changes = lasting.for_surges(snapshot, past.state, past.surges, causes)
    priced = [_priced(context, snapshot, past, changes, span)] if changes else []
    return [*priced, *_advice(Scene(snapshot, past.state, context.region), past)]


def _priced(context: Context, snapshot: Snapshot, past: TableReport, changes: list[Change], span: Span) -> Fix:
    """A Fix for `changes`, or for on-demand if cheaper, priced against what the span cost with the guard's raises."""
    prices, owners = snapshot.config.prices, TableViews(snapshot.table, past.state).owners
    once_usd = sum(
        pricing.prewarm_usd(prices, owners, each.setting.side, int(each.new or 0))
        for each in changes
        if each.setting.kind == SettingKind.WARM
    )
    # On demand the same requests cost the same, whoever lifted the maximum.
    unpriced = Fix(past.name, changes, 0 - once_usd if owners.on_demand else None)
    if span.seconds < LEAST_HOURS_PRICED * HOUR:
        return unpriced
    steps = span.steps(snapshot.now)
    usage = Usage(metrics.past_load(context.aws, past.name, list(owners.sides), steps), steps.start, steps.stop)
    loads = metrics.loads_of(usage, steps.step)
    hours = max(len(load.units) for load in loads.values()) * MINUTE / HOUR
    if hours < LEAST_HOURS_PRICED:
        return unpriced
    changes, usd_per_month = lasting.or_on_demand(prices, owners, changes, loads)
    if owners.on_demand:
        return unpriced._replace(usd_per_month=usd_per_month)
    saving_usd = _paid_usd(context, owners, loads, span) - usd_per_month * hours / pricing.HOURS_IN_A_MONTH
    return Fix(past.name, changes, saving_usd, usd_per_month=usd_per_month)


def _paid_usd(context: Context, table: Table, loads: Mapping[Side, Load], span: Span) -> float:
    """What the span cost: each clock hour at its highest capacity, or on demand if it had no capacity."""
    recorded = metrics.past_limits(context.aws, table, list(loads), span.start // HOUR * HOUR, span.end, HOUR)
    usd = 0.0
    for side, load in loads.items():
        for hour in Backtest(load, load.units, load.units).hours:
            capacity = recorded[side].get(hour.start)
            mode = Mode.PROVISIONED if capacity else Mode.ON_DEMAND
            unit_usd = pricing.unit_hour_usd(context.config.prices, table, side.direction, mode)
            usd += (capacity or hour.served_units) * unit_usd * hour.minutes * MINUTE / HOUR
    return usd


def _advice(scene: Scene, past: TableReport) -> Iterator[Fix]:
    beyond_limits = {
        incident.cause: incident.figures
        for incident in past.incidents
        if incident.cause.no_limit_is_known_to_help
        and incident.figures
        and incident.figures.side in scene.snapshot.table.sides
    }
    return (Fix(past.name, advice=advice.lasting_fix(incident, scene)) for incident in beyond_limits.values())
