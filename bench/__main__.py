"""Runs the benchmarks, and prints their tables as Markdown."""

import sys
from collections.abc import Iterable, Sequence
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from bench import chart, comparison, fleets, hook, loads, visits
from bench.contenders import CONTENDERS, GUARD, GUARD_HOOK, GUARDS
from throttle_guard.core.inputs import InputError
from throttle_guard_sim.scenario import Scenario, load_scenario

OWN_SCENARIOS = Path(__file__).with_name("scenarios")
SEEDS = (101, 102)  # the guard was tuned on 1 to 3
RATIOS = ("times fewer than `none`", "than `stepwise`", "cost against `on-demand`")


class Part(StrEnum):
    COMPARISON = "comparison"
    SWEEPS = "sweeps"
    OVERHEAD = "overhead"


def main(
    folder: Annotated[Path | None, typer.Argument(exists=True, file_okay=False, help="Of scenario files.")] = None,
    only: Annotated[list[Part] | None, typer.Option(help="Run only this part.")] = None,
    chart_file: Annotated[Path | None, typer.Option("--chart", help="Draw the comparison, as SVG or PNG.")] = None,
) -> None:
    """Compare the guard with the alternatives, on a folder of scenarios or on the project's own."""
    scenarios, parts = _scenarios(folder), only or list(Part)
    if Part.COMPARISON in parts:
        _comparison(scenarios, chart_file)
    if Part.SWEEPS in parts:
        _sweeps(scenarios)
    if Part.OVERHEAD in parts:
        _overhead()


def _scenarios(folder: Path | None) -> dict[str, Scenario]:
    try:
        scenarios = {path.stem: load_scenario(path) for path in sorted((folder or OWN_SCENARIOS).glob("*.toml"))}
    except InputError as error:
        sys.exit(str(error))
    if not scenarios:
        sys.exit(f"{folder}: it has no .toml file")
    return scenarios | {name: each for seed in SEEDS if not folder for name, each in loads.generate(seed).items()}


def _comparison(scenarios: dict[str, Scenario], chart_file: Path | None) -> None:
    scores = comparison.compare(scenarios)
    rows = scores | {"**Mean share, total cost**": comparison.overall(scores)}
    headings = ["Simulated", *(f"`{contender.name}`" for contender in CONTENDERS)]
    _table(headings, ([name, *row.values()] for name, row in rows.items()))
    _table(["", *RATIOS], ([f"`{guard.name}`", *comparison.ratios(scores, guard)] for guard in GUARDS))
    print("Worse than `none`:", "; ".join(comparison.misses(scores)) or "never", end="\n\n")
    if chart_file:
        chart.draw(comparison.overall(scores), chart_file)


def _sweeps(scenarios: dict[str, Scenario]) -> None:
    guards = (GUARD, GUARD_HOOK)

    def row(label: str, varied: dict[str, Scenario]) -> list[str]:
        scores = comparison.compare(varied, (*comparison.BASELINES, *guards))
        return [label, *(ratio for guard in guards for ratio in comparison.ratios(scores, guard))]

    headings = ["With", *(f"`{guard.name}`: {ratio}" for guard in guards for ratio in RATIOS)]
    _table(headings, (row(label, varied) for label, varied in comparison.variations(scenarios).items()))


def _work_row(incidents: int) -> list[object]:
    calls, seconds = fleets.work_for(incidents)
    return [incidents, calls, f"{calls / incidents:.0f}", f"{seconds:.1f}", f"{1000 * seconds / incidents:.0f}"]


def _visits() -> None:
    def row(indexes: int) -> list[object]:
        measured = [visits.measure(mode, indexes) for mode in visits.SETTINGS]
        return [indexes, *(f"{1000 * seconds:.0f}" for each in measured for seconds in each)]

    headings = [f"{mode}: {figure}" for mode in visits.SETTINGS for figure in ("CPU ms a visit", "at most")]
    _table(["Indexes", *headings], map(row, (0, 5, 10, 20)))


def _overhead() -> None:
    kinds = {"an on-demand maximum": fleets.CAPPED, "auto scaling bounds": fleets.SCALED}
    calls = ([name, fleets.calls_to_first_change(kind)] for name, kind in kinds.items())
    _table(["From a signal to", "AWS calls"], calls)
    _table(["Open incidents", "Calls", "Calls each", "CPU seconds", "CPU ms each"], map(_work_row, (10, 100, 1000)))
    _visits()
    _table(["Fleet", "USD a month"], ([fleet, f"{usd:.2f}"] for fleet, usd in fleets.bills().items()))
    print(f"The client hook adds {hook.measure():.1f} microseconds to a call that is not throttled.", end="\n\n")
    if sys.platform != "linux":
        print("Cold starts are measured on Linux only.")
        return
    from bench import cold_start  # it starts the CDK

    rows = []
    for name, start in cold_start.measure().items():
        figures = start.init_ms, start.first_invocation_ms, start.cold_start_ms, start.peak_mb
        rows.append([name, start.python, *(f"{figure:.0f}" for figure in figures)])
    _table(["Handler", "Python", "Init, ms", "First invocation, ms", "Cold start, ms", "Peak memory, MB"], rows)


def _table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"| {' | '.join(headings)} |\n|---|{'--:|' * (len(headings) - 1)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
    print()


if __name__ == "__main__":
    typer.run(main)
