"""Plays a table's own history with and without the guard, and on demand."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import typer

from throttle_guard.core.config import REVERSIBLE
from throttle_guard_cli.display import terminal
from throttle_guard_cli.display.html import write_page
from throttle_guard_cli.display.simulated import simulated_page, simulated_section
from throttle_guard_cli.failures import CommandError, Exit
from throttle_guard_cli.inspection import Inspection
from throttle_guard_cli.output import Answer, Json, iso
from throttle_guard_cli.playing import WITH_AND_WITHOUT, play
from throttle_guard_cli.replay import past_traffic
from throttle_guard_sim.scenario import load_scenario
from throttle_guard_sim.simulation import Controller


def opted_in(inspection: Inspection) -> Inspection:
    """`inspection` with the profile "reversible" if its own has no remedies, to show what opting in would bring."""
    if inspection.snapshot.profile.remedies:
        return inspection
    return replace(inspection, snapshot=replace(inspection.snapshot, profile=REVERSIBLE))


def replay(
    inspection: Inspection, days: int, aws: Json, folder: Path | None, report: Path | None, as_json: bool
) -> None:
    snapshot = inspection.snapshot
    traffic = past_traffic.read(inspection, days)
    # What is played is read back from the files, so a saved scenario gives the same result.
    with TemporaryDirectory() as temporary:
        path = _save(traffic, aws, folder or Path(temporary))
        scenario = load_scenario(path)
    if folder:
        typer.echo(f"Wrote {path}", err=True)
    runs, caveats = play(scenario, (*WITH_AND_WITHOUT, Controller.ON_DEMAND)), list(past_traffic.caveats(traffic))
    section = simulated_section(snapshot.table.name, runs, past_traffic.summary(traffic))
    section = replace(section, notes=[*section.notes, *caveats])
    document = {
        "table": snapshot.table.name,
        "profile": snapshot.profile.name,
        "since": iso(traffic.start),
        "until": iso(traffic.usage.settled_until),
        "scenario": str(path) if folder else None,
        "simulated": {controller: run.result() for controller, run in runs.items()},
        "caveats": caveats,
    }
    Answer(document, terminal.lines(section)).give(as_json)
    if report:
        write_page(simulated_page("throttle-guard replay", section), report)


def _save(traffic: past_traffic.PastTraffic, aws: Json, folder: Path) -> Path:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if any(folder.iterdir()):
            raise CommandError(f"{folder}: it is not empty; give --save a new folder", Exit.BAD_INPUT)
        return past_traffic.save(traffic, folder, aws)
    except OSError as error:
        raise CommandError(f"{folder}: cannot save there: {error.strerror}", Exit.BAD_INPUT) from error
