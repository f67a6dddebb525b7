"""The demo's incidents, their summary, and its advice. A scenario file's first two lines are its title and summary."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from throttle_guard.core import text
from throttle_guard_cli.advise.sections import Line, table_of
from throttle_guard_cli.display.page import Grid, Kind, Outcome, Section
from throttle_guard_cli.display.simulated import outcome, simulated_section
from throttle_guard_cli.playing import play
from throttle_guard_sim.scenario import load_scenario
from throttle_guard_sim.simulation import Controller

INCIDENTS = sorted(Path(__file__).parent.glob("[0-9]*.toml"))
ADVISED = Path(__file__).with_name("advised.toml")
HEADINGS = {
    Controller.NONE: "Without the guard",
    Controller.GUARD: "With the guard",
    Controller.GUARD_HOOK: "With the hook too",
}


def play_incident(file: Path, controllers: Sequence[Controller] = tuple(HEADINGS)) -> Section:
    title, summary = _heading(file)
    return simulated_section(title, play(load_scenario(file), controllers), summary)


def in_brief(incident: Section) -> Section:
    """For the terminal: what the guard without the hook found and changed, and its pages' subjects."""
    timeline = incident.timelines[0]
    events = [event._replace(body="") for event in timeline.events if event.kind != Kind.MESSAGE]
    return Section(incident.title, incident.summary, timelines=[replace(timeline, events=events)])


def summary_of(incidents: Sequence[Section]) -> Section:
    rows = [
        {"Incident": incident.title}
        | {HEADINGS[Controller(each.controller)]: _lost_and_paid(each) for each in incident.comparison}
        for incident in incidents
    ]
    return Section(
        "What each incident lost and cost",
        "The share of the load that was throttled, and the table's bill, with each hour's capacity at its highest.",
        grids=[Grid("", rows, figures=list(HEADINGS.values()))],
    )


def play_advice() -> Section:
    """What `advise` says after the history, and what the day after it then costs."""
    title, summary = _heading(ADVISED)
    runs = play(load_scenario(ADVISED), (Controller.NONE, Controller.ADVISED))
    advice = runs[Controller.ADVISED].advice
    assert advice
    before, after = (outcome(controller, run).cells for controller, run in runs.items())
    next_day = (
        f"As advised, the next day costs {after['By the hour']} and throttles {after['Throttled']}. "
        f"Unchanged, it costs {before['By the hour']} and throttles {before['Throttled']}."
    )
    return Section(title, summary, grids=[table_of([Line(each) for each in advice.tables])], notes=[next_day])


def _lost_and_paid(result: Outcome) -> str:
    return f"{result.cells['Throttled']} {text.usd(result.cost_by_the_hour_usd):>7}"


def _heading(file: Path) -> list[str]:
    return [line.removeprefix("# ") for line in file.read_text(encoding="utf-8").splitlines()[:2]]
