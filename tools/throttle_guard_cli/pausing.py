"""`pause` and `resume`: find the tables in every place, ask once, instruct, and say where it took hold."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import typer

from throttle_guard.context import Context
from throttle_guard.controller import operator
from throttle_guard.core import text
from throttle_guard.core.durations import DAY
from throttle_guard.core.model.events import Author
from throttle_guard.notify.wording import phrases
from throttle_guard_cli.confirmation import confirm
from throttle_guard_cli.connection import Connection, Place
from throttle_guard_cli.failures import CommandError, Exit
from throttle_guard_cli.instructions import checked_reason, length_of
from throttle_guard_cli.layout import columns
from throttle_guard_cli.output import Answer, Json, iso
from throttle_guard_cli.places import Places
from throttle_guard_cli.presence import absence
from throttle_guard_cli.targets import matching, only_noted, whom

MOST_PAUSED_SECONDS = 30 * DAY
WHILE_PAUSED = "It still diagnoses and sends messages. Raises stay, even past their budget, unless you `restore` them."


@dataclass
class Order:
    """An instruction for one place, and how far it has got."""

    context: Context
    author: Author
    names: list[str] | None  # None for all tables
    absence: str | None  # why no guard is running
    done: list[str] = field(default_factory=list)  # the names that have been instructed so far
    until: float | None = None  # the end of a pause
    is_all_paused: bool = False  # after a resume


def pause(places: Places, table: str | None, length: str | None, reason: str | None, yes: bool) -> Answer:
    seconds = 0 if length is None else length_of(length, MOST_PAUSED_SECONDS, "30d")
    orders = _prepare(places, table, reason)
    _ask(places, orders, "Pause", f", for {text.duration(seconds)}" if seconds else "", yes)

    def instruct(order: Order, name: str | None) -> None:
        order.until = operator.pause(order.context, name, seconds, order.author)

    done = _carry_out(places, orders, instruct, "Pausing")
    documents = {
        place: {"table": table, "tables": order.names, "paused": True, "paused_until": iso(order.until)}
        for place, order in done.items()
    }
    if places.are_several:
        how_long = f"for {text.duration(seconds)}, or " if seconds else ""
        last = f"The guard is paused in {places}, {how_long}until `{_resume_command(table)}` there.\n{WHILE_PAUSED}"
        return _overview(places, orders, documents, "paused", last)
    [order], [document] = done.values(), documents.values()
    if order.absence:
        return only_noted(document, f"the pause for {whom(order.names)}")
    end = f"{text.when(order.until, places.clock.now())}, or " if order.until else ""
    line = f"The guard is paused for {whom(order.names)}, until {end}`{_resume_command(table)}`."
    return Answer(document, [line, WHILE_PAUSED])


def resume(places: Places, table: str | None, reason: str | None, yes: bool) -> Answer:
    orders = _prepare(places, table, reason)
    _ask(places, orders, "Resume", "", yes)

    def instruct(order: Order, name: str | None) -> None:
        operator.resume(order.context, name, order.author)
        if not order.names or name == order.names[-1]:
            order.is_all_paused = order.context.ledger.account().paused

    done = _carry_out(places, orders, instruct, "Resuming")
    documents = {
        place: {"table": table, "tables": order.names, "paused": order.is_all_paused} for place, order in done.items()
    }
    but = "" if table else ", except any paused by name"
    if places.are_several:
        last = f"Where it is resumed, the guard acts on those tables again within a minute{but}."
        return _overview(places, orders, documents, "resumed", last)
    [order], [document] = done.values(), documents.values()
    if order.absence:
        return only_noted(document, f"the end of the pause for {whom(order.names)}")
    if order.is_all_paused:
        line = (
            f"Resumed {whom(order.names)}, but the guard is still paused for all tables: run `throttle-guard resume`."
        )
        return Answer(document, [line], needs_attention=True)
    return Answer(document, [f"The guard acts on {whom(order.names)} again within a minute{but}."])


def _resume_command(table: str | None) -> str:
    return phrases.command("resume", table) if table else "throttle-guard resume"


def _prepare(places: Places, table: str | None, reason: str | None) -> dict[Place, Order]:
    """Build the order for each place. This changes nothing."""
    reason = checked_reason(reason)

    def prepare(connection: Connection) -> Order:
        context, names = connection.deployed_context(), matching(connection, table) if table else None
        return Order(context, Author(connection.caller, reason), names, absence(connection, context.ledger.account()))

    orders = places.each(prepare, "Finding the guards")
    if places.stop.is_set():
        raise CommandError("Nothing was changed.", Exit.INTERRUPTED)
    return orders


def _ask(places: Places, orders: Mapping[Place, Order], verb: str, how_long: str, yes: bool) -> None:
    for order in orders.values():
        if order.absence:
            typer.echo(order.absence, err=True)
    if not places.are_several:
        [order] = orders.values()
        confirm(f"{verb} the guard for {whom(order.names)} in {places}{how_long}?", yes)
    elif orders:
        lines = columns([place.cells | {"Tables": whom(order.names)} for place, order in orders.items()])
        lines += ["Left out:", *places.causes()] if places.failures else []
        confirm("\n".join([*lines, f"{verb} the guard in {places}{how_long}?"]), yes)


def _carry_out(
    places: Places, orders: Mapping[Place, Order], instruct: Callable[[Order, str | None], None], description: str
) -> dict[Place, Order]:
    """Returns the orders that were carried out in full."""

    def carry_out(connection: Connection) -> Order:
        order = orders[connection.place]
        if order.names is None:
            instruct(order, None)
        for name in order.names or ():
            if places.stop.is_set():
                raise CommandError("Ctrl-C came before the last of its tables.", Exit.INTERRUPTED)
            instruct(order, name)
            order.done.append(name)
        return order

    return places.each(carry_out, description, is_change=True)


def _overview(
    places: Places, orders: Mapping[Place, Order], documents: Mapping[Place, Json], done: str, last: str
) -> Answer:
    """A row for each place: first those that failed, and then those where the instruction has no effect yet."""
    doubts = {place: doubt for place in documents if (doubt := _why_no_effect(orders[place]))}
    rows = [
        each.place.cells | {"Result": each.state, "Tables": _tables_done(orders.get(each.place), done)}
        for each in places.failures
    ]
    rows += [
        place.cells | {"Result": doubts.get(place, done), "Tables": whom(orders[place].names)}
        for place in sorted(documents, key=lambda place: place not in doubts)
    ]
    lines = [*columns(rows), *(["", last] if documents else [])]
    return places.answer(documents, {done: len(documents)}, lines if orders else [], bool(doubts))


def _why_no_effect(order: Order) -> str | None:
    if order.absence:
        return "noted, but no guard runs"
    return "still paused for all tables" if order.is_all_paused else None


def _tables_done(order: Order | None, done: str) -> str:
    """Which tables were instructed in a place that failed. A failed or interrupted call may still have taken effect."""
    if order is None:
        return "none"
    return f"{done} {whom(order.done)}; `status` shows the rest" if order.done else "unknown; see `status`"
