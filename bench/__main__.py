"""Runs the benchmarks, and prints their tables as Markdown."""

import sys
from collections.abc import Iterable, Sequence
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from bench import chart, comparison, fleets, hook, loads, places, visits
from bench.comparison import Metrics
from bench.contenders import CONTENDERS, GUARD, GUARD_HOOK, GUARDS, Contender
from throttle_guard.core.inputs import InputError, suggest
from throttle_guard_sim.scenario import Scenario, load_scenario

OWN_SCENARIOS = Path(__file__).with_name("scenarios")
SEEDS = (101, 102)  # the guard was tuned on 1 to 6
RATIOS = ("times fewer than `none`", "than `stepwise`", "cost against `on-demand`")


class Part(StrEnum):
    COMPARISON = "comparison"
    RECURRING = "recurring"
    SWEEPS = "sweeps"
    BILLS = "bills"
    OVERHEAD = "overhead"
    PLACES = "places"


def main(
    folder: Annotated[Path | None, typer.Argument(exists=True, file_okay=False, help="Of scenario files.")] = None,
    only: Annotated[list[Part] | None, typer.Option(help="Run only this part.")] = None,
    contender: Annotated[list[str] | None, typer.Option(help="Play only this one, and the baselines.")] = None,
    metrics: Annotated[list[Metrics] | None, typer.Option(help="Play only under these metrics.")] = None,
    chart_file: Annotated[Path | None, typer.Option("--chart", help="Draw the first table, as SVG or PNG.")] = None,
) -> None:
    """Compare the guard with the alternatives, on a folder of scenarios or on the project's own.

    --only, --contender and --metrics may each be given more than once.
    """
    scenarios, parts, contenders = _scenarios(folder), only or list(Part), _contenders(contender)
    recurring = {name: each for seed in SEEDS for name, each in loads.recurring(seed).items()}
    for part, title, played in ((Part.COMPARISON, "Loads", scenarios), (Part.RECURRING, "Recurring loads", recurring)):
        for lag in (metrics or Metrics) if part in parts else ():
            print(f"### {title}, {lag} metrics", end="\n\n", flush=True)
            scores = comparison.compare(comparison.assuming(played, comparison.LAGS[lag]), contenders)
            _comparison(scores, contenders)
            if chart_file:
                chart.draw(comparison.overall(scores), chart_file)
                chart_file = None
    if Part.SWEEPS in parts:
        _sweeps(scenarios, [each for each in contenders if each in (GUARDS if contender else (GUARD, GUARD_HOOK))])
    if Part.BILLS in parts:
        _table(["Fleet", "USD a month"], ([fleet, f"{usd:.2f}"] for fleet, usd in fleets.bills().items()))
    if Part.OVERHEAD in parts:
        _overhead()
    if Part.PLACES in parts:
        _places()


def _contenders(names: list[str] | None) -> list[Contender]:
    known = [contender.name for contender in CONTENDERS]
    for name in names or ():
        if name not in known:
            sys.exit(f'--contender: there is no "{name}"; {suggest(name, known)}')
    return [each for each in CONTENDERS if each.name in (names or known) or each in comparison.BASELINES]


def _scenarios(folder: Path | None) -> dict[str, Scenario]:
    try:
        scenarios = {path.stem: load_scenario(path) for path in sorted((folder or OWN_SCENARIOS).glob("*.toml"))}
    except InputError as error:
        sys.exit(str(error))
    if not scenarios:
        sys.exit(f"{folder}: it has no .toml file")
    return scenarios | {name: each for seed in SEEDS if not folder for name, each in loads.generate(seed).items()}


def _comparison(scores: comparison.Scores, contenders: Sequence[Contender]) -> None:
    rows = scores | {"**Mean share, total cost**": comparison.overall(scores)}
    headings = ["Simulated", *(f"`{contender.name}`" for contender in contenders)]
    _table(headings, ([name, *row.values()] for name, row in rows.items()))
    guards = [contender for contender in contenders if contender in GUARDS]
    _table(["", *RATIOS], ([f"`{guard.name}`", *comparison.ratios(scores, guard)] for guard in guards))
    print("Misses:", *(comparison.misses(scores) or ["none"]), sep="\n- ", end="\n\n", flush=True)


def _sweeps(scenarios: dict[str, Scenario], guards: Sequence[Contender]) -> None:
    def row(key: str, value: float) -> list[str]:
        scores = comparison.compare(comparison.assuming(scenarios, {key: value}), (*comparison.BASELINES, *guards))
        return [f"`{key}` = {value}", *(ratio for guard in guards for ratio in comparison.ratios(scores, guard))]

    headings = ["With", *(f"`{guard.name}`: {ratio}" for guard in guards for ratio in RATIOS)]
    _table(headings, (row(key, value) for key, value in comparison.SWEEPS.items()))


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


def _places() -> None:
    def cells(timing: places.Timing) -> list[str]:
        return [f"{timing.seconds:.1f}", f"{timing.cpu_seconds:.1f}", f"{timing.calls:,.0f}"]

    rows = ([f"{size}: `{command}`", *cells(one), *cells(every)] for size, command, one, every in places.measure())
    _table(["Simulated", "1 place: seconds", "CPU", "Calls", "30 places: seconds", "CPU", "Calls"], rows)


def _table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"| {' | '.join(headings)} |\n|---|{'--:|' * (len(headings) - 1)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
    print()


if __name__ == "__main__":
    typer.run(main)
