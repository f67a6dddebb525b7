"""Turns the finished simulations of one scenario into a section of a report."""

import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from throttle_guard.core import text
from throttle_guard.core.durations import MINUTE
from throttle_guard.core.model.state import Severity
from throttle_guard.core.model.table import Direction, Setting, SettingKind, Side
from throttle_guard.notify import labels
from throttle_guard_cli.display.page import (
    Chart,
    Event,
    HtmlPage,
    Kind,
    Outcome,
    Panel,
    Point,
    Section,
    Timeline,
    abridged,
)
from throttle_guard_sim.cloud.account import Change, Value
from throttle_guard_sim.cloud.physics import Lane, Tally
from throttle_guard_sim.simulation import Controller, Simulation

SOURCE = "Simulated: the guard's real handlers ran against a model of AWS. No figure here was measured on AWS."
TWO_BILLS = (
    '"Cost" charges capacity by the second. "By the hour" charges each clock hour whole, at its highest capacity.'
    " AWS does not say which it does."
)
MAX_SIDES = 4
MAX_REFUSED_CHANGES = 10
MAX_PAGE_LINES = 20
LABELS = {
    Controller.NONE: "Without the guard",
    Controller.GUARD: "With the guard",
    Controller.GUARD_HOOK: "With the guard and the client hook",
    Controller.ADVISED: "As advised, with the guard",
    Controller.ADVISED_HOOK: "As advised, with the guard and the client hook",
    Controller.PROPORTIONAL: "With proportional scaling",
    Controller.STEPWISE: "With stepwise scaling",
    Controller.ON_DEMAND: "Always on demand",
}

Runs = Mapping[Controller, Simulation]


class TableSide(NamedTuple):
    table: str
    side: Side


class Placed(NamedTuple):
    """An event, with the table and the side that it is about, if it is about only one."""

    event: Event
    table: str | None = None
    side: Side | None = None


def simulated_page(title: str, *sections: Section) -> HtmlPage:
    return HtmlPage(title, SOURCE, sections)


def simulated_section(title: str, runs: Runs, summary: str = "") -> Section:
    events = {controller: _since_the_history(run) for controller, run in runs.items()}
    ranked = _ranked(runs, [placed for each in events.values() for placed in each])
    shown, scenario = ranked[:MAX_SIDES], next(iter(runs.values())).scenario
    tables = {None, *(place.table for place in shown)}
    count = sum(table.count for table in scenario.tables)
    seconds = (scenario.minutes - scenario.history_minutes) * MINUTE
    comparison = [outcome(controller, run) for controller, run in runs.items()]
    notes = [*_advice(runs), *refused_changes(runs), *_drift(runs)]
    if any(each.cost_by_the_hour_usd != each.cost_usd for each in comparison):
        notes.append(TWO_BILLS)
    if scenario.changes and Controller.ON_DEMAND in runs:
        notes.append("on-demand plays without the owner's changes.")
    if scenario.history_minutes:
        history = text.duration(scenario.history_minutes * MINUTE)
        notes.append(f"A history of {history} came first, with no controller. It is in no figure, chart or timeline.")
    if late := sum(change.minute > scenario.minutes for change in scenario.changes):
        notes.append(f"The scenario ends before {late:,} of the owner's changes.")
    if ranked != shown:
        notes.append(
            f"Charts and timelines keep to the {len(shown)} most throttled of {len(ranked):,} loads (the reads or"
            " writes of a table or index). The comparison covers every table, and --json lists every event."
        )
    charts = []
    for place in shown:
        panels = [_panel(controller, run, place, events[controller]) for controller, run in runs.items()]
        charts.append(Chart(f"{place.table}: {place.side}", panels))
    timelines = []
    for controller, run in runs.items():
        if run.guard:
            told = [placed.event for placed in events[controller] if ranked == shown or placed.table in tables]
            timelines.append(Timeline(LABELS[controller], told))
    return Section(
        title,
        summary or f"{text.count(count, 'table')}, simulated for {text.duration(seconds)}.",
        comparison=comparison,
        charts=charts,
        timelines=timelines,
        notes=notes,
        listings=_first_page(timelines),
    )


def without_bodies(section: Section) -> Section:
    """With only the subjects of its messages."""
    timelines = [replace(each, events=[event._replace(body="") for event in each.events]) for each in section.timelines]
    return replace(section, timelines=timelines, listings={})


def _first_page(timelines: Sequence[Timeline]) -> dict[str, str]:
    """The first page in full, unless it is the first message, which is shown anyway."""
    messages = [event for timeline in timelines for event in timeline.events if event.body]
    page = next((event for event in messages if event.kind == Kind.PAGE), None)
    if page is None or page is messages[0]:
        return {}
    return {"The first page": textwrap.indent(f"{page.text}\n\n{abridged(page.body, MAX_PAGE_LINES)}", "    ")}


def refused_changes(runs: Runs) -> list[str]:
    """The owner's changes that did not happen, which make a run differ from its scenario."""
    lines = []
    for controller, run in runs.items():
        for change, reason in run.owner.refused:
            place = f"{change.table}, index {change.index}," if change.index else change.table
            lines.append(
                f"Under {controller}, AWS refused the owner's change of {change.setting} to {change.to} on"
                f" {place} at minute {change.minute:g}: {reason}"
            )
    if (extra := len(lines) - MAX_REFUSED_CHANGES) > 1:
        lines[-extra:] = [f"AWS refused {extra:,} more of the owner's changes; --json lists them all."]
    return lines


def _advice(runs: Runs) -> Iterator[str]:
    for controller, run in runs.items():
        if run.advice:
            verdicts = Counter(each.verdict for each in run.advice.tables)
            listed = ", ".join(f"{verdict} ({count:,})" for verdict, count in verdicts.items())
            yield f"Under {controller}, the owner followed these verdicts of `advise`: {listed}."


def _drift(runs: Runs) -> Iterator[str]:
    for controller, run in runs.items():
        if run.guard and (drift := run.owner.drift()):
            others = f", and {len(drift) - 1:,} more" if len(drift) > 1 else ""
            yield f"Under {controller}, still changed at the end: {_words(drift[0])}{others}."


def outcome(controller: Controller, run: Simulation) -> Outcome:
    result = run.result()
    figures = {key: result[key] for key in ("requested_units", "throttled_units", "cost_usd", "cost_by_the_hour_usd")}
    return Outcome(controller, **figures, changes=len(result["changes"]), messages=len(result["notifications"]))


def _lanes(run: Simulation) -> Iterator[tuple[TableSide, Lane]]:
    for name, table in run.account.tables.items():
        for lane in table.lanes:
            yield TableSide(name, Side(lane.resource.index, Direction(lane.direction))), lane


def _ranked(runs: Runs, events: list[Placed]) -> list[TableSide]:
    """What was throttled or changed, worst first. Failing that, whatever was busiest."""
    throttles: defaultdict[TableSide, float] = defaultdict(float)
    demand: defaultdict[TableSide, float] = defaultdict(float)
    for run in runs.values():
        first = run.scenario.history_minutes
        for place, lane in _lanes(run):
            throttles[place] += sum(sum(each.values()) for minute, each in lane.throttles.items() if minute >= first)
            demand[place] += sum(tally.requested_units for minute, tally in lane.minutes.items() if minute >= first)
    touched = Counter((placed.table, placed.side) for placed in events)
    places = sorted(demand, key=lambda place: (-throttles[place], -touched[place], -demand[place]))
    return [place for place in places if throttles[place] or touched[place]] or places[:1]


def _panel(controller: Controller, run: Simulation, place: TableSide, events: list[Placed]) -> Panel:
    lane = run.account.resource(place.table, place.side.index).lanes[place.side.direction]
    points = []
    for minute in range(run.scenario.history_minutes, run.scenario.minutes):
        tally = lane.minutes.get(minute) or Tally()
        demand, served = tally.requested_units / MINUTE, tally.served_units / MINUTE
        points.append(Point(run.clock.start + MINUTE * minute, demand, demand - served, tally.limit or None))
    marks = [placed.event for placed in events if placed.table == place.table and placed.side in (None, place.side)]
    return Panel(LABELS[controller], points, marks)


def _since_the_history(run: Simulation) -> list[Placed]:
    since = run.clock.start + run.scenario.history_minutes * MINUTE
    return sorted((placed for placed in _events(run) if placed.event.at >= since), key=lambda placed: placed.event.at)


def _events(run: Simulation) -> Iterator[Placed]:
    """At one instant, a diagnosis comes before its change, and that before its message."""
    start = run.clock.start
    incidents = run.guard.incidents if run.guard else []
    for incident in incidents:
        table, side = incident["table"], Side(incident["index"], incident["direction"])
        words = f"{table}: {side} are throttled ({incident['cause']})"
        yield Placed(Event(start + incident["second"], Kind.DIAGNOSIS, words), table, side)
    owners: dict[tuple[str | None, Setting], Value] = {}
    for change in run.account.changes:
        setting = _setting(change)
        if change.by != "guard":
            kind = Kind.OWNER
            owners[change.table, setting] = change.new
        elif change.old == 0 or change.new == owners.setdefault((change.table, setting), change.old):
            kind = Kind.RESTORE  # only a return from on-demand starts at a capacity of 0
        else:
            kind = Kind.CHANGE
        event = Event(start + round(change.second), kind, _words(change))
        yield Placed(event, change.table, setting.side if setting.direction else None)
    for sent in run.region.sns.notifications:
        kind = Kind.PAGE if sent.attributes.get("severity") == Severity.PAGE else Kind.MESSAGE
        yield Placed(Event(start + round(sent.second), kind, sent.subject, sent.body), sent.attributes.get("table"))


def _setting(change: Change) -> Setting:
    direction, _, kind = change.setting.rpartition(".")
    return Setting(SettingKind(kind), change.index, Direction(direction) if direction else None)


def _words(change: Change) -> str:
    if change.table is None:
        return f"asked AWS to raise a {change.setting.replace('.', ' ')} from {change.old:,} to {change.new:,}"
    return (
        f"{change.table}: {labels.setting(_setting(change))} from {text.value(change.old)} to {text.value(change.new)}"
    )
