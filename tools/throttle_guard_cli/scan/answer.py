"""Ranks the rows of all places, for a person and as JSON."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from throttle_guard.aws.metrics import USD_PER_METRIC
from throttle_guard.aws.tables import Quotas
from throttle_guard.core import text
from throttle_guard.core.config import Prices
from throttle_guard.core.durations import MINUTE
from throttle_guard.core.model.table import Side
from throttle_guard.notify import labels
from throttle_guard.notify.wording import phrases
from throttle_guard_cli.connection import Place
from throttle_guard_cli.layout import Line, grid, paragraph
from throttle_guard_cli.output import Answer, Json, iso, side_json
from throttle_guard_cli.places import Places
from throttle_guard_cli.scan.reading import Row, Scanned, Window, read, worst_first


def scan(places: Places, hours: int, top: int, prices: Prices, factor: float | None) -> Answer:
    window = Window(hours, places.clock.now() // MINUTE * MINUTE)
    found = places.each(lambda connection: read(connection, window, factor), "Scanning")
    documents = {place: _document(each, window, prices, factor) for place, each in found.items()}
    rows = [replace(row, place=place) if places.are_several else row for place in found for row in found[place].rows]
    rows.sort(key=worst_first)
    totals = {
        "tables": sum(len(each.tables) for each in found.values()),
        "throttled_tables": sum(len(each.throttled) for each in found.values()),
        "throttles": sum(row.throttles for row in rows),
        "idle_usd_per_month": sum(row.idle_usd_per_month(prices) for row in rows),
        "query_cost_usd": USD_PER_METRIC * sum(each.metrics_read for each in found.values()),
    }
    if not found:
        return places.answer(documents, totals, [])

    over_quota = [
        paragraph(places.about(place, sentence))
        for place, each in found.items()
        for sentence in (_over_account_quota(factor, each.rows, each.quotas) if factor else ())
    ]
    span = text.count(hours / 24, "day") if hours > 24 and not hours % 24 else text.count(hours, "hour")
    summary = f"{text.count(totals['tables'], 'table')} in {places}; {totals['throttled_tables']:,} throttled"
    lines = [
        paragraph(f"{summary} in {span}."),
        *(_ranking_at(factor, rows, top) if factor else _ranking(rows, top)),
        *over_quota,
        "",
        *map(paragraph, _notes(places, found, window, _notes_on_a_factor(rows, window) if factor else ())),
        "\nFor unused capacity, and what each table should be set to:\n  throttle-guard advise",
        *(_what_next(rows[0]) if totals["throttled_tables"] else ()),
    ]
    is_incomplete = any(each.unreadable for each in found.values())
    needs_attention = is_incomplete or bool(over_quota) or any(row.would_throttle(factor or 0) for row in rows)
    return places.answer(documents, totals, lines, needs_attention)


def _document(scanned: Scanned, window: Window, prices: Prices, factor: float | None) -> Json:
    return {
        "since": iso(window.start),
        "until": iso(window.end),
        "period_seconds": window.period,
        "factor": factor,
        "rows": [_row_json(row, prices, factor) for row in scanned.rows],
        "policies_assumed": scanned.policies_assumed,
        "account_quota_shares": scanned.quota_shares,
        "unreadable": {name: str(error) for name, error in scanned.unreadable.items()},
        "metrics_read": scanned.metrics_read,
        "query_cost_usd": scanned.metrics_read * USD_PER_METRIC,
    }


def _notes(places: Places, found: Mapping[Place, Scanned], window: Window, on_factor: Iterable[str]) -> Iterator[str]:
    period = text.duration(window.period)
    yield f"Rates are units a second. A peak is the highest average over {period}; limits are today's."
    fullest = max(found, key=lambda place: max(found[place].quota_shares.values()))
    shares = found[fullest].quota_shares
    taken = " and ".join(f"{share:.0%} of the account's {direction} quota" for direction, share in shares.items())
    where = f" in {fullest}, which has the least room" if places.are_several else ""
    yield f"Provisioned capacity takes {taken}{where}."
    yield from on_factor
    if assumed := sum(len(each.policies_assumed) for each in found.values()):
        yield f"Scaling policies are assumed, not read, on {text.count(assumed, 'table')}."
    for place, each in found.items():
        yield from (places.about(place, f"{name} is left out: {error}.") for name, error in each.unreadable.items())
    count = sum(each.metrics_read for each in found.values())
    yield f"Reading {text.count(count, 'metric')} from CloudWatch cost about ${count * USD_PER_METRIC:.4f}."


def _what_next(worst: Row) -> Iterator[str]:
    yield "\nTo see why the first is throttled:"
    yield "  " + phrases.command("diagnose", worst.table.name, *([worst.place.options] if worst.place else ()))


def _row_json(row: Row, prices: Prices, factor: float | None) -> Json:
    limit_kind, limit_units = row.limit
    return {
        "table": row.table.name,
        **side_json(row.side),
        "mode": row.table.mode,
        "global": row.table.replication if row.table.is_global else None,
        "replicas": [replica.region for replica in row.table.replicas],
        "throttles": row.throttles,
        "peak_units": row.peak,
        "mean_units": row.mean,
        "limit": limit_kind,
        "limit_units": limit_units,
        "closeness": row.closeness,
        "would_throttle": row.would_throttle(factor) if factor else None,
        "utilisation": row.utilisation,
        "idle_usd_per_month": row.idle_usd_per_month(prices),
    }


def _ranking(rows: list[Row], top: int) -> Iterator[str]:
    if busy := [row for row in rows if row.throttles or row.peak]:
        yield f"\nMost throttled, then nearest a limit ({min(top, len(busy)):,} of {len(busy):,} with traffic)"
        lines = [_line(row, f"{row.throttles:,.0f}", f"{row.peak:,.0f}", f"{row.closeness:.0%}") for row in busy[:top]]
        yield from grid(("Load", "Throttles", "Peak", "Of limit", "Limit"), lines)


def _ranking_at(factor: float, rows: list[Row], top: int) -> Iterator[str]:
    over = [row for row in rows if row.would_throttle(factor)]
    if not over:
        yield f"\nAt {factor:g} times the load, no table would meet a limit of its own."
        return
    names = {(row.place, row.table.name) for row in over}
    shown = f" ({top:,} of {len(over):,} rows)" if len(over) > top else ""
    yield f"\nAt {factor:g} times the load, {text.count(len(names), 'table')} would throttle, soonest first{shown}"
    lines = [
        _line(row, f"{row.peak:,.0f}", f"{factor * row.peak:,.0f}", "already" if row.throttles else _times(row))
        for row in over[:top]
    ]
    yield from grid(("Load", "Peak", f"At {factor:g}x", "From", "First limit"), lines)


def _times(row: Row) -> str:
    """The multiple of its peak at which a row meets its limit."""
    return f"{1 / row.closeness:,.1f}x"


def _over_account_quota(factor: float, rows: list[Row], quotas: Quotas) -> Iterator[str]:
    for direction, quota in quotas.items():
        provisioned = [row for row in rows if row.side.direction == direction and not row.table.on_demand]
        units = sum(row.table.sides[row.side].capacity_for(factor * row.peak) for row in provisioned)
        if units > quota.account_units:
            yield paragraph(
                f"Auto scaling would want {units:,.0f} {direction} units in all, "
                f"and the account's quota stops it at {quota.account_units:,}."
            )


def _notes_on_a_factor(rows: list[Row], window: Window) -> Iterator[str]:
    if window.period > MINUTE:
        yield "Where a single minute could meet a limit at that factor, the peak is the highest minute."
    yield "The load is taken to grow slowly, and evenly over the keys. A jump or a hot key throttles sooner."
    if any(row.throttles for row in rows):
        yield "A throttled row's peak counts only what was served, so its true load is higher."


def _line(row: Row, *figures: str) -> Line:
    kind, units = row.limit
    limit = labels.setting(Side(None, row.side.direction).setting(kind)).replace(f"{row.side.direction} ", "")
    cells = (f"{row.side.direction}s", *figures, f"{limit} {units:,}")
    name = f"{row.table.name} (global)" if row.table.is_global else row.table.name
    return Line(name, cells, row.side.index, row.place.cells if row.place else {})
