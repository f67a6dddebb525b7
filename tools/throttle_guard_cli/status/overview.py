"""The status of several places, as one table."""

from collections.abc import Collection, Iterator, Mapping

from throttle_guard.core import text
from throttle_guard_cli.connection import Place
from throttle_guard_cli.layout import columns
from throttle_guard_cli.output import Json
from throttle_guard_cli.places import Places
from throttle_guard_cli.presence import removed_at
from throttle_guard_cli.status.details import table_lines
from throttle_guard_cli.status.reading import Status

MOST_TABLES_SHOWN = 5  # for each place
FIGURES = ("Throttled", "Incidents", "Changed", "Spent")


def lines(places: Places, found: Mapping[Place, Status]) -> Iterator[str]:
    """A row for each place, and then what needs a person in each."""

    def figures(statuses: Collection[Status]) -> dict[str, str]:
        *counts, usd = totals(statuses).values()
        return dict(zip(FIGURES, [*(f"{count:,}" for count in counts), text.usd(usd)], strict=True))

    if not found:
        return
    unknown = dict.fromkeys([*FIGURES, "Version", "Config"], "?")
    rows = [each.place.cells | unknown | {"Guard": each.state} for each in places.failures]
    for place, each in found.items():
        release = {"Version": each.version or "?", "Config": each.config_hash or "?"}
        rows.append(place.cells | figures([each]) | release | {"Guard": _state(each)})
    yield from columns([*rows, {next(iter(rows[0])): "Total", **figures(found.values())}], FIGURES)
    yield "\nThrottled and Changed count tables. Spent is an upper bound for the last 24 hours."
    for place, each in found.items():
        if each.needs_attention:
            yield f"\nIn {place} (add {place.options} to a command):"
            yield from (f"  {problem}" for problem in each.problems)
            for table in each.throttled[:MOST_TABLES_SHOWN]:
                yield from (f"  {line}" for line in table_lines(table, each.now))
            if rest := each.throttled[MOST_TABLES_SHOWN:]:
                yield f"  `throttle-guard status` lists {text.count(len(rest), 'more throttled table')}."


def totals(found: Collection[Status]) -> Json:
    running = [status for status in found if not removed_at(status.account)]
    return {
        "throttled_tables": sum(len(status.throttled) for status in found),
        "incidents": sum(len(each.state.incidents) for status in running for each in status.tables),
        "changed_tables": sum(bool(each.state.outstanding) for status in found for each in status.tables),
        "spent_usd": sum(status.spent_usd or 0 for status in found),
    }


def badness(status: Status) -> tuple[float, ...]:
    counts = totals([status])
    throttles = sum(each.entry.throttles_per_minute for each in status.throttled)
    return throttles, bool(status.problems), status.account.paused, counts["incidents"], counts["changed_tables"]


def _state(status: Status) -> str:
    account, now = status.account, status.now
    words = ["removed" if removed_at(account) else "needs a person" if status.problems else "healthy"]
    if account.paused:
        words.append(f"paused until {text.when(account.paused_until, now)}" if account.paused_until else "paused")
    elif paused := sum(each.state.paused for each in status.tables):
        words.append(f"paused for {text.count(paused, 'table')}")
    if unmet := sum(any(peak.obstacles.values()) for peak in status.peaks):
        words.append(f"cannot meet {text.count(unmet, 'peak')}")
    if status.rejected_reports:
        words.append(f"rejected {text.count(status.rejected_reports, 'report')}")
    return ", ".join(words)
