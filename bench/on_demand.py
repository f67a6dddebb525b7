"""The same loads on on-demand tables, which do throttle: at a maximum, and where they are not warm enough."""

import math
from collections.abc import Iterator, Mapping

from bench import comparison
from bench.comparison import Score, updated
from bench.contenders import FULL, GUARD, GUARD_HOOK, NONE, Contender
from throttle_guard_sim.scenario import Scenario, SideSpec, TableSpec

MAXIMUM_FACTOR = 1.5  # times the history's peak
AMPLE_WARM_UNITS = 40_000

Row = tuple[str, Contender, Score]


def capped(scenario: Scenario) -> Scenario:
    return _on_demand(scenario, MAXIMUM_FACTOR, AMPLE_WARM_UNITS)


def uncapped(scenario: Scenario) -> Scenario:
    return _on_demand(scenario, None, AMPLE_WARM_UNITS)


def as_warm_as_earned(scenario: Scenario) -> Scenario:
    """It begins as a new table does, and its history warms it."""
    return _on_demand(scenario, None, None)


def has_a_past(scenario: Scenario) -> bool:
    return any(_past_peak(scenario, side) for table in scenario.tables for side in table.sides)


def surprised(scenarios: Mapping[str, Scenario]) -> Iterator[Row]:
    cases = (
        (f"A maximum of {MAXIMUM_FACTOR:g} times the past peak", capped, (NONE, GUARD, GUARD_HOOK)),
        ("No maximum, and the warm throughput that it has earned", as_warm_as_earned, (NONE, GUARD, FULL)),
    )
    for case, variant, contenders in cases:
        played = {name: variant(scenario) for name, scenario in scenarios.items() if has_a_past(scenario)}
        for contender, score in comparison.overall(comparison.compare(played, contenders)).items():
            yield case, contender, score


def runaway(scenario: Scenario) -> Iterator[Row]:
    """Here throttling is what the owner wants, so the score is the dollars."""
    for case, variant, contenders in (
        ("None", uncapped, (NONE,)),
        (f"{MAXIMUM_FACTOR:g} times the past peak", capped, (NONE, GUARD, GUARD_HOOK)),
    ):
        for contender, score in comparison.compare({case: variant(scenario)}, contenders)[case].items():
            yield case, contender, score


def _on_demand(scenario: Scenario, maximum_factor: float | None, warm_units: int | None) -> Scenario:
    def side(spec: SideSpec) -> SideSpec:
        maximum = math.ceil(maximum_factor * _past_peak(scenario, spec)) if maximum_factor else None
        return updated(spec, capacity=None, auto_scaling=None, maximum=maximum or None, warm=warm_units)

    def table(spec: TableSpec) -> TableSpec:
        indexes = tuple(updated(index, read=side(index.read), write=side(index.write)) for index in spec.indexes)
        return updated(spec, mode="on-demand", read=side(spec.read), write=side(spec.write), indexes=indexes)

    return updated(scenario, tables=tuple(map(table, scenario.tables)), changes=())


def _past_peak(scenario: Scenario, side: SideSpec) -> float:
    curve = side.curve
    return side.units_per_request * max(
        (curve.at(minute + 0.5) for minute in range(scenario.history_minutes)), default=0
    )
