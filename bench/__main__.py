"""Runs the benchmarks, and prints their tables as Markdown or writes them into a page."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from bench import chart, comparison, loads, markdown, on_demand, tables
from bench.comparison import Metrics
from bench.contenders import ADVISED, CONTENDERS, GUARD, GUARD_HOOK, OTHERS, Contender
from throttle_guard.inputs import InputError, suggest
from throttle_guard_sim.scenario import Scenario, load_scenario

OWN_SCENARIOS = Path(__file__).with_name("scenarios")
SEEDS = (101, 102)  # the guard was tuned on 1 to 6

Scenarios = Mapping[str, Scenario]
Block = tuple[str, str]  # its name in the page, and its Markdown


class Part(StrEnum):
    COMPARISON = "comparison"
    RECURRING = "recurring"
    ON_DEMAND = "on-demand"
    SWEEPS = "sweeps"
    ADVISE = "advise"
    BILLS = "bills"
    OVERHEAD = "overhead"
    PLACES = "places"


def main(
    folders: Annotated[list[Path] | None, typer.Argument(exists=True, file_okay=False, help="Of scenarios.")] = None,
    only: Annotated[list[Part] | None, typer.Option(help="Run only this part.")] = None,
    contender: Annotated[list[str] | None, typer.Option(help="Play only this one, and the baselines.")] = None,
    metrics: Annotated[list[Metrics] | None, typer.Option(help="Play under these metrics; by default, late.")] = None,
    chart_file: Annotated[Path | None, typer.Option("--chart", help="Draw the first table, as SVG or PNG.")] = None,
    pages: Annotated[
        list[Path] | None, typer.Option("--write", exists=True, dir_okay=False, help="Update its tables.")
    ] = None,
) -> None:
    """Compare the guard with the alternatives, on folders of scenarios or on the project's own.

    --only, --contender, --metrics and --write may each be given more than once.
    """
    scenarios, contenders = _scenarios(folders), _contenders(contender)
    parts = only or [part for part in Part if part != Part.SWEEPS]
    played = (_played(scenarios, parts, contenders, lag, chart_file) for lag in metrics or [Metrics.LATE])
    for blocks in (*played, _measured(parts)):
        for name, block in blocks:
            print(f"### {name}\n\n{block}\n", flush=True)
            for page in pages or ():
                page.write_text(markdown.with_blocks(page.read_text(), {name: block}))


def _contenders(names: list[str] | None) -> Sequence[Contender]:
    known = {contender.name: contender for contender in (*CONTENDERS, *OTHERS)}
    for name in names or ():
        if name not in known:
            sys.exit(f'--contender: there is no "{name}"; {suggest(name, known)}')
    return (
        [each for each in known.values() if each.name in names or each in comparison.BASELINES] if names else CONTENDERS
    )


def _scenarios(folders: list[Path] | None) -> Scenarios:
    scenarios: dict[str, Scenario] = {}
    for folder in folders or [OWN_SCENARIOS]:
        if not (paths := sorted(folder.glob("*.toml"))):
            sys.exit(f"{folder}: it has no .toml file")
        try:
            scenarios |= {path.stem: load_scenario(path) for path in paths}
        except InputError as error:
            sys.exit(str(error))
    return scenarios | {name: each for seed in SEEDS if not folders for name, each in loads.generate(seed).items()}


def _played(
    scenarios: Scenarios, parts: Sequence[Part], contenders: Sequence[Contender], lag: Metrics, chart_file: Path | None
) -> Iterator[Block]:
    """A page has only the blocks under late metrics, so those under others get another name."""
    suffix, aws = "" if lag == Metrics.LATE else f", {lag} metrics", comparison.LAGS[lag]
    scenarios = comparison.assuming(scenarios, aws)
    long = {name: each for name, each in scenarios.items() if comparison.can_be_advised(each)}
    short = {name: each for name, each in scenarios.items() if name not in long}
    groups = {"long": long, "short": short} if Part.COMPARISON in parts else {}
    if Part.RECURRING in parts:
        groups["recurring"] = comparison.assuming(
            {name: each for seed in SEEDS for name, each in loads.recurring(seed).items()}, aws
        )
    scored = {}
    for name, group in groups.items():
        if not group:
            continue
        scored[name] = scores = comparison.compare(group, contenders)
        yield f"{name}{suffix}", tables.summary(scores)
        yield f"{name}, by load{suffix}", tables.by_load(scores)
        if ADVISED in next(iter(scores.values())):
            yield f"{name}-predictions{suffix}", tables.predictions(scores)
        yield f"{name}, misses{suffix}", "\n".join(f"- {miss}" for miss in comparison.misses(scores) or ["none"])
        if chart_file and not suffix:
            chart.draw(comparison.overall(scores), chart_file)
            chart_file = None
    if {"long", "short"} <= scored.keys() and set(tables.CHOICES) <= set(contenders):
        yield f"headline{suffix}", tables.headline(scored["long"], scored["short"])
    if Part.ON_DEMAND in parts:
        own = comparison.assuming(loads.surprises(SEEDS[0]) | {"runaway": loads.runaway(SEEDS[0])}, aws)
        runaway = own.pop("runaway")
        yield f"on-demand{suffix}", tables.on_demand(on_demand.surprised(long | own))
        yield f"runaway{suffix}", tables.runaway(on_demand.runaway(runaway))
    for key, value in comparison.SWEEPS.items() if Part.SWEEPS in parts else ():
        guards = [each for each in contenders if each in (GUARD, GUARD_HOOK, *OTHERS, *comparison.BASELINES)]
        yield (
            f"{key} = {value}",
            tables.summary(comparison.compare(comparison.assuming(short or long, {key: value}), guards)),
        )


def _measured(parts: Sequence[Part]) -> Iterator[Block]:
    is_linux = sys.platform == "linux"
    if Part.ADVISE in parts:
        yield "advise", tables.advise_speed() if is_linux else "Measured on Linux only."
    if Part.BILLS in parts:
        yield "bills", tables.bills()
    if Part.OVERHEAD in parts:
        yield "overhead", tables.overhead(with_cold_start=is_linux)
    if Part.PLACES in parts:
        yield "places", tables.commands_in_places()


if __name__ == "__main__":
    typer.run(main)
