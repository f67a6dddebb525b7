"""What `check` found, for a person and as JSON."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict

from throttle_guard.core import text
from throttle_guard.core.observe.peaks import Occurrence, next_occurrence
from throttle_guard.files import CONFIG_FILE
from throttle_guard.notify import labels
from throttle_guard_cli.check.findings import Finding, Level, peak_key
from throttle_guard_cli.check.peaks import RehearsedPeak, TablePeak
from throttle_guard_cli.check.run import Checked
from throttle_guard_cli.layout import paragraph
from throttle_guard_cli.output import Answer, Json, change_json, iso

INDENT = "  "
MET = "can be met"


def answer(checked: Checked, top: int, *, strict: bool) -> Answer:
    fails = any(strict or finding.level == Level.PROBLEM for finding in checked.findings)
    connection = checked.connection
    document = {
        "file": checked.path and str(checked.path),
        "account": connection and connection.account,
        "region": connection and connection.region,
        "passed": not fails,
        "findings": [asdict(finding) for finding in checked.findings],
        "tables": [
            {"table": name, "profile": choice.profile.name, "source": choice.source, "by": choice.by}
            for name, choice in checked.choices.items()
        ],
        "peaks": [_peak_json(peak, checked) for peak in checked.peaks],
    }
    return Answer(document, _lines(checked, top), fails)


def _verdict(peak: RehearsedPeak, checked: Checked) -> str:
    if any(each.key == peak_key(peak.position) and each.level == Level.PROBLEM for each in checked.findings):
        return "CANNOT BE MET"
    return "not rehearsed" if all(table.is_idle for table in peak.tables) else MET


def _peak_json(peak: RehearsedPeak, checked: Checked) -> Json:
    start, end, entry = peak.occurrence
    return {
        "key": peak_key(peak.position),
        "table": entry.table,
        "start": iso(start),
        "end": iso(end),
        "met": _verdict(peak, checked) == MET,
        "usd": peak.usd,
        "total_usd": peak.total_usd,
        "budget_usd": entry.budget_usd,
        "tables": [
            {
                "table": table.scene.table_name,
                "usd": table.funded.usd,
                "changes": list(map(change_json, table.funded.plan.changes)),
            }
            for table in peak.tables
        ],
    }


def _lines(checked: Checked, top: int) -> Iterator[str]:
    yield f"{checked.path} is valid." if checked.path else f"There is no {CONFIG_FILE} here, so the defaults apply."
    yield from _profiles(checked, top) if checked.connection else _without_account(checked)
    for peak in checked.peaks:
        yield from _peak(peak, checked, top)
    for finding in checked.findings:
        yield from _finding(finding, top)
    levels = Counter(finding.level for finding in checked.findings)
    yield f"\n{' and '.join(text.count(levels[level], level) for level in Level if levels[level]) or 'No problems'}."


def _without_account(checked: Checked) -> Iterator[str]:
    yield paragraph("The account was not read. With credentials, `check` also shows profiles and rehearses peaks.")
    for position, peak in enumerate(checked.config.peaks):
        if occurrence := next_occurrence(peak, checked.now):
            yield paragraph(f"{_heading(position, occurrence, checked.now)}: not rehearsed", INDENT, first="")


def _profiles(checked: Checked, top: int) -> Iterator[str]:
    yield f"\n{text.count(len(checked.choices), 'table')} in {checked.connection}"
    groups: dict[tuple[str, str], list[str]] = {}
    for name, choice in checked.choices.items():
        groups.setdefault((choice.profile.name, choice.why), []).append(name)
    for (profile, why), names in sorted(groups.items()):
        yield paragraph(f"{profile}, by {why}: {_names(names, top)}", 2 * INDENT, first=INDENT)


def _names(names: Sequence[str], top: int) -> str:
    return ", ".join(names[:top]) + (f" and {len(names) - top:,} more" if len(names) > top else "")


def _heading(position: int, occurrence: Occurrence, now: float) -> str:
    start, end, peak = occurrence
    return f"{peak_key(position)} on {peak.table}, {text.when(start, now)} to {text.when(end, start)}"


def _peak(peak: RehearsedPeak, checked: Checked, top: int) -> Iterator[str]:
    verdict = _verdict(peak, checked)
    yield "\n" + paragraph(f"{_heading(peak.position, peak.occurrence, checked.now)}: {verdict}", INDENT, first="")
    if not peak.tables:
        return
    dearest = sorted(peak.tables, key=lambda table: -table.funded.usd)
    for table in dearest[:top]:
        yield paragraph(f"{table.scene.table_name}: {_plan(table)}", 2 * INDENT, first=INDENT)
    if rest := dearest[top:]:
        yield f"{INDENT}{text.count(len(rest), 'more table')}: {text.usd(sum(table.funded.usd for table in rest))}"
    if (own_usd := peak.occurrence.peak.budget_usd) is not None:
        against = f", against {text.usd(own_usd)} (budget_usd)"
    else:
        first_day = f", and {text.usd(peak.first_day_usd)} on its first day" if peak.first_day_usd < peak.usd else ""
        against = f"{first_day}, against {text.usd(peak.shared_usd)} a day (daily_budget_usd)"
    yield paragraph(f"The guard adds {text.usd(peak.usd)}{against}", 2 * INDENT, first=INDENT)
    yield f"{INDENT}In all, with what your own settings serve: {text.usd(peak.total_usd)}"


def _plan(table: TablePeak) -> str:
    funded = table.funded
    if table.is_idle:
        return "no load to multiply yet"
    if not funded.plan.changes:
        return "blocked; see below" if funded.blockers else "no change needed"
    rest = "; not enough, see below" if funded.blockers else ""
    return f"{text.usd(funded.usd)}, {labels.changes(funded.plan.changes)}{rest}"


def _finding(finding: Finding, top: int) -> Iterator[str]:
    tables = f", on {_names(finding.tables, top)}" if finding.tables else ""
    yield "\n" + paragraph(f"{finding.level.title()} in {finding.key}{tables}", 2 * INDENT, first="")
    yield paragraph(finding.text, INDENT)
    if finding.commands:
        yield f"{INDENT}By hand, which the guard will not undo:"
        yield from (2 * INDENT + command for command in finding.commands[:top])
    if len(finding.commands) > top:
        yield f"{INDENT}--json has {text.count(len(finding.commands) - top, 'more command')}."
