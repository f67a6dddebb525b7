"""`keep`: prices the guard's values beside the advised ones, asks, and makes them the owner's."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from throttle_guard.aws.errors import AwsError
from throttle_guard.controller import operator
from throttle_guard.core import text
from throttle_guard.core.cost import recommend
from throttle_guard.core.model.change import Change, new_values
from throttle_guard.core.model.events import Author
from throttle_guard.core.model.table import Table
from throttle_guard.core.views import TableViews
from throttle_guard.notify import labels
from throttle_guard.notify.wording import phrases
from throttle_guard_cli import lasting
from throttle_guard_cli.advise import account
from throttle_guard_cli.advise.candidates import with_settings
from throttle_guard_cli.advise.document import changes_json
from throttle_guard_cli.advise.model import Difference
from throttle_guard_cli.confirmation import confirm
from throttle_guard_cli.connection import Connection
from throttle_guard_cli.declarations import TITLES, declarations
from throttle_guard_cli.display.page import dollars
from throttle_guard_cli.failures import CommandError
from throttle_guard_cli.inspection import inspector
from throttle_guard_cli.instructions import checked_reason
from throttle_guard_cli.options import MOST_DAYS
from throttle_guard_cli.output import Answer, Json, override_json
from throttle_guard_cli.targets import open_table, warn_if_absent


class _Prices(NamedTuple):
    """Of the whole table, in dollars a month."""

    days: float  # of load behind the prices
    guards_usd: float
    advised_usd: float
    advised: Difference
    needs_the_guard: bool


def keep(connection: Connection, table: str, reason: str | None, yes: bool) -> Answer:
    author = Author(connection.caller, checked_reason(reason))
    context, state = open_table(connection, table)
    warn_if_absent(connection)
    kept, prices, priced = [], None, []
    if overrides := operator.unrestored(state):
        try:
            prices = _prices(connection, table)
            priced = list(_in_words(table, prices))
        except (AwsError, CommandError) as error:  # a person who cannot read the metrics may still decide
            priced = [f"Its price is unknown: {error}"]
        question = "Keep the guard's values for good, outside its budgets?"
        confirm("\n".join([f"{table}: {labels.overrides(overrides)}", *priced, question]), yes)
        kept = operator.keep(context, table, author)
    code = declarations(table, {override.setting: override.intended for override in kept})
    document = {"table": table, "kept": list(map(override_json, kept)), **_json(prices), **code}
    if not kept:
        return Answer(document, [f"The guard has no change in place on {table}."])
    lines = [
        f"Kept on {table}: {labels.overrides(kept)}.",
        *(priced if yes else ()),
        "No guard will give this back. Change these lines in the table's own code, or a deploy may undo it.",
        *(f"\n{TITLES[dialect]}\n{written}" for dialect, written in code.items()),
    ]
    return Answer(document, lines)


def _prices(connection: Connection, name: str) -> _Prices:
    """Price the guard's values and those of `advise`. If it has no verdict, price enough for the latest surges."""
    history, advice = account.history_and_advice(inspector(connection, None), name, MOST_DAYS)
    snapshot, state = history.inspection.snapshot, history.inspection.state
    here, *elsewhere = history.replicas
    elsewhere_usd = sum(recommend.usd_per_month(snapshot.config.prices, each.table, each.loads) for each in elsewhere)

    def usd(table: Table) -> float:
        return recommend.usd_per_month(snapshot.config.prices, table, here.loads) + elsewhere_usd

    guards_usd = usd(TableViews(snapshot.table, state).intended)
    if advice.advised is None:
        surges = [(each.side, surge) for each in state.histories for surge in each.surges]
        changes = lasting.for_surges(snapshot, state, surges, {each.side: each.cause for each in state.incidents})
        changes, advised_usd = lasting.or_on_demand(snapshot.config.prices, here.table, changes, here.loads)
        return _Prices(history.days, guards_usd, advised_usd + elsewhere_usd, Difference(changes), not changes)
    advised_usd, higher = advice.advised.usd, new_values(advice.higher_maximums)
    if higher:
        advised_usd = usd(with_settings(here.table, advice.advised.settings).with_values(higher))
    lower: Sequence[Change] = [each for each in advice.difference.changes if each.setting not in higher]
    advised = Difference([*lower, *advice.higher_maximums], advice.difference.targets)
    return _Prices(history.days, guards_usd, advised_usd, advised, bool(advice.needs))


def _in_words(table: str, prices: _Prices) -> Iterator[str]:
    targets = [f"the target of the {side} to {percent}%" for side, _, percent in prices.advised.targets]
    changes = ", ".join(filter(None, [labels.changes(prices.advised.changes), *targets]))
    advised = f"change the {changes.removeprefix('the ')}" if changes else "your own settings"
    with_guard = ", with the guard behind them" if prices.needs_the_guard else ""
    span = text.count(prices.days, "day") if prices.days >= 2 else "day or so" if prices.days >= 0.5 else "few hours"
    yield f"With the guard's values it costs {dollars(prices.guards_usd)} a month, at the load of the last {span}."
    yield f"Advised instead, for {dollars(prices.advised_usd)} a month: {advised}{with_guard}."
    yield f"`{phrases.command('advise', table)}` has more."


def _json(prices: _Prices | None) -> Json:
    if prices is None:
        return {"usd_per_month": None, "advised": None}
    advised = {"changes": changes_json(prices.advised), "usd_per_month": round(prices.advised_usd, 2)}
    return {"usd_per_month": round(prices.guards_usd, 2), "advised": advised}
