"""The demo's incidents, and then its advice. A scenario file's first two lines are its title and its summary."""

from pathlib import Path

from throttle_guard_cli.advise.sections import Line, table_of
from throttle_guard_cli.display.page import Section
from throttle_guard_cli.display.simulated import TWO_BILLS, outcome, simulated_section
from throttle_guard_cli.playing import play
from throttle_guard_sim.scenario import load_scenario
from throttle_guard_sim.simulation import Controller

INCIDENTS = sorted(Path(__file__).parent.glob("[0-9]*.toml"))
ADVISED = Path(__file__).with_name("advised.toml")


def play_incident(file: Path) -> Section:
    title, summary = _heading(file)
    return simulated_section(title, play(load_scenario(file)), summary)


def play_advice() -> Section:
    """What `advise` says after the history, and what the day after it then costs."""
    title, summary = _heading(ADVISED)
    runs = play(load_scenario(ADVISED), (Controller.NONE, Controller.ADVISED))
    advice = runs[Controller.ADVISED].advice
    assert advice
    return Section(
        title,
        f"{summary} {TWO_BILLS}",
        comparison=[outcome(controller, run) for controller, run in runs.items()],
        grids=[table_of([Line(each) for each in advice.tables])],
    )


def _heading(file: Path) -> list[str]:
    return [line.removeprefix("# ") for line in file.read_text(encoding="utf-8").splitlines()[:2]]
