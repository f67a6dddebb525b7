"""The demo's incidents. Each is a scenario file whose first two lines, both comments, are its title and summary."""

from pathlib import Path

from throttle_guard_cli.display.page import Section
from throttle_guard_cli.display.simulated import simulated_section
from throttle_guard_cli.playing import play
from throttle_guard_sim.scenario import load_scenario

INCIDENTS = sorted(Path(__file__).parent.glob("*.toml"))


def play_incident(file: Path) -> Section:
    title, summary = (line.removeprefix("# ") for line in file.read_text(encoding="utf-8").splitlines()[:2])
    return simulated_section(title, play(load_scenario(file)), summary)
