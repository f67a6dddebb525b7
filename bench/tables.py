"""The benchmark's figures, as tables."""

from collections.abc import Iterable

from bench import advising, comparison, fleets, hook, places, visits
from bench.comparison import Score, Scores
from bench.contenders import ADVISED, ADVISED_HOOK, GUARD, GUARD_HOOK, NONE, ON_DEMAND, Contender
from bench.markdown import table
from bench.on_demand import Row

CHOICES = (NONE, GUARD, GUARD_HOOK, ADVISED, ADVISED_HOOK, ON_DEMAND)  # what a user would choose between


def headline(long: Scores, short: Scores) -> str:
    """The README's table."""

    def cells(scores: Scores, contender: Contender, decimals: int) -> list[str]:
        total = comparison.overall(scores)
        if (score := total.get(contender)) is None:
            return ["no history", ""]
        bills = (f"{usd / total[ON_DEMAND].cost_usd:.2f}" for usd in (score.cost_usd, score.cost_by_the_hour_usd))
        return [f"{score.throttled_share:.{decimals}%}", " / ".join(bills)]

    headings = [f"{len(long)} real weeks: throttled", "Cost", f"{len(short)} short, eventful loads: throttled", "Cost"]
    rows = ([each.description, *cells(long, each, 3), *cells(short, each, 2)] for each in CHOICES)
    return table(["Simulated", *headings], rows)


def summary(scores: Scores) -> str:
    total = comparison.overall(scores)

    def row(contender: Contender, score: Score) -> list[str]:
        worst = max(each[contender].throttled_share for each in scores.values())
        bills = (
            f"${usd:,.0f} ({usd / total[ON_DEMAND].cost_usd:.2f})"
            for usd in (score.cost_usd, score.cost_by_the_hour_usd)
        )
        return [contender.description, f"{score.throttled_share:.3%}", f"{worst:.3%}", *bills]

    headings = [f"{len(scores)} loads, simulated", "Throttled", "Worst", "By the second", "By the hour"]
    return table(headings, (row(*each) for each in total.items()))


def by_load(scores: Scores) -> str:
    headings = [f"`{contender.name}`" for contender in next(iter(scores.values()))]
    rows = ([name, *row.values()] for name, row in scores.items())
    return table(["Throttled, and both bills", *headings], rows)


def predictions(scores: Scores) -> str:
    def row(name: str, score: Score, on_demand_usd: float) -> list[str]:
        predicted = "none" if score.predicted_usd is None else f"${score.predicted_usd:,.0f}"
        charged = f"${score.cost_by_the_hour_usd:,.0f} ({score.cost_by_the_hour_usd / on_demand_usd:.2f})"
        return [name, score.verdicts, predicted, charged]

    rows = (row(name, each[ADVISED], each[ON_DEMAND].cost_usd) for name, each in scores.items())
    return table(["Simulated", "Verdict", "Predicted", "Charged by the hour"], rows, words=2)


def on_demand(rows: Iterable[Row]) -> str:
    cells = (
        [case, _guard(each), f"{score.throttled_share:.3%}", f"${score.cost_usd:,.0f}"] for case, each, score in rows
    )
    return table(["Simulated", "Guard", "Throttled", "Cost"], _without_repeats(cells), words=2)


def runaway(rows: Iterable[Row]) -> str:
    cells = ([case, _guard(each), f"${score.cost_usd:,.0f}"] for case, each, score in rows)
    return table(["Maximum, simulated", "Guard", "Let through"], _without_repeats(cells), words=2)


def _guard(contender: Contender) -> str:
    if contender.config is None:
        return NONE.name
    return f"`{contender.config.default_profile}`" + (", hook" if "hook" in contender.name else "")


def _without_repeats(rows: Iterable[list[str]]) -> Iterable[list[str]]:
    above = None
    for first, *rest in rows:
        yield ["" if first == above else first, *rest]
        above = first


def advise_speed() -> str:
    rows = (
        [f"{tables:,}", busy, f"{timing.seconds:.1f}", f"{timing.cpu_seconds:.1f}", f"{peak_mb:.0f}"]
        for tables, busy, timing, peak_mb in advising.measure()
    )
    return table(["Tables", "Busy", "Seconds", "CPU", "MB"], rows, words=0)


def bills() -> str:
    return table(["Simulated", "A month"], ([fleet, f"${usd:.2f}"] for fleet, usd in fleets.bills().items()))


def overhead(with_cold_start: bool) -> str:
    calls = " and ".join(str(fleets.calls_to_first_change(kind)) for kind in (fleets.CAPPED, fleets.SCALED))
    work = {count: fleets.work_for(count) for count in (10, 100, 1000)}
    rows = [
        ["Calls from a signal to a raised maximum, and minimum", calls],
        [
            "Calls an incident, with 10, 100 and 1,000 open",
            ", ".join(f"{each.calls / count:.0f}" for count, each in work.items()),
        ],
        [
            "CPU ms an incident, likewise",
            ", ".join(f"{1000 * each.cpu_seconds / count:.0f}" for count, each in work.items()),
        ],
    ]
    for mode in visits.SETTINGS:
        measured = (visits.measure(mode, indexes) for indexes in (0, 5, 20))
        cells = ", ".join(f"{1000 * mean:.0f} ({1000 * most:.0f})" for mean, most in measured)
        rows.append([f"CPU ms a visit (at most), {mode}, with 0, 5 and 20 indexes", cells])
    rows.append(["Microseconds that the hook adds to a call", f"{hook.measure():.1f}"])
    if with_cold_start:
        from bench import cold_start  # it starts the CDK

        for name, start in cold_start.measure().items():
            rows.append([f"Cold start, {name}", f"{start.cold_start_ms:.0f} ms, {start.peak_mb:.0f} MB"])
    return table(["", "Measured offline"], rows)


def commands_in_places() -> str:
    by_command: dict[str, list[str]] = {}
    for _, command, one, every in places.measure():
        by_command.setdefault(command, []).append(f"{one.cpu_seconds:.1f}, {every.cpu_seconds:.1f}")
    headings = [f"{tables} tables each" for tables, _ in places.ACCOUNTS.values()]
    return table(
        ["CPU seconds in 1 and 30 places", *headings], ([f"`{name}`", *cells] for name, cells in by_command.items())
    )
