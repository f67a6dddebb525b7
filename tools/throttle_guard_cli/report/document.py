"""A report as JSON. A figure that the ledger lacks is null."""

from collections.abc import Sequence

from throttle_guard.core.model.state import Figures
from throttle_guard.notify.formats import notice_json
from throttle_guard_cli.output import Json, change_json, iso, side_json
from throttle_guard_cli.report.model import Fix, PastIncident, PlaceReport, by_cause, by_tag, lengths, total


def document(part: PlaceReport) -> Json:
    has_figures = bool(part.figures_since)
    return {
        "account": part.place.account,
        "region": part.place.region,
        "table": part.table,
        "since": iso(part.span.start),
        "until": iso(part.span.end),
        "figures_since": iso(part.figures_since),
        "gaps": list(part.gaps),
        "totals": totals([part]),
        "tables": [
            {"table": each.name, "tags": dict(each.tags)}
            | _counts(list(each.incidents))
            | _figures(each.totals, has_figures)
            | {"changes": each.changes}
            for each in part.tables
        ],
        "causes": [{"cause": cause, **_counts(incidents)} for cause, incidents in by_cause(part.incidents).items()],
        "incidents": [_incident(each) for each in sorted(part.incidents, key=lambda incident: incident.began_at)],
        "permanent_changes": [_fix(fix) for fix in part.fixes],
        "notices": [notice_json(table, notice) for table, notice in part.shown_notices],
    }


def totals(parts: Sequence[PlaceReport]) -> Json:
    counts = _counts([incident for part in parts for incident in part.incidents])
    has_figures = any(part.figures_since for part in parts)
    tags = [
        {"key": key, "value": value}
        | _counts([incident for table in tables for incident in table.incidents])
        | _figures(total(table.totals for table in tables), has_figures)
        for (key, value), tables in by_tag(parts).items()
    ]
    return counts | _figures(total(part.totals for part in parts), has_figures) | {"tags": tags}


def _figures(figures: Figures, are_known: bool) -> Json:
    rounded = {
        "throttle_events": round(figures.throttle_events),
        "estimated_saved_requests": round(figures.saved_requests),
        "cost_usd": round(figures.usd, 4),
    }
    return rounded if are_known else dict.fromkeys(rounded)


def _counts(incidents: list[PastIncident]) -> Json:
    median, longest = lengths(incidents)
    return {"incidents": len(incidents), "median_seconds": median, "longest_seconds": longest}


def _incident(incident: PastIncident) -> Json:
    side = side_json(incident.figures.side) if incident.figures else {"index": None, "direction": None}
    return {
        "table": incident.table,
        **side,
        "cause": incident.cause,
        "began": iso(incident.began_at),
        "first_raise": iso(incident.raised_at),
        "seconds": incident.seconds,
        "still_throttled": incident.is_throttled,
    }


def _fix(fix: Fix) -> Json:
    return {
        "table": fix.table,
        "changes": list(map(change_json, fix.changes)),
        "saving_usd": None if fix.saving_usd is None else round(fix.saving_usd, 4),
        "usd_per_month": None if fix.usd_per_month is None else round(fix.usd_per_month, 2),
        "advice": fix.advice or None,
    }
