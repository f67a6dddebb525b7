"""`restore`: find the changes in every place, ask once, put the owner's values back, and say what is left."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import typer

from throttle_guard.context import Context
from throttle_guard.controller import operator
from throttle_guard.controller.operator import Restoration
from throttle_guard.core import text, tuning
from throttle_guard.core.model.events import Author, EventName
from throttle_guard.core.model.state import Override, TableState
from throttle_guard.notify import formats, labels
from throttle_guard.notify.wording import phrases
from throttle_guard_cli import times
from throttle_guard_cli.confirmation import confirm
from throttle_guard_cli.connection import Connection, Place
from throttle_guard_cli.failures import CommandError, Exit
from throttle_guard_cli.instructions import checked_reason
from throttle_guard_cli.output import Answer, Json, override_json, progress
from throttle_guard_cli.places import Places
from throttle_guard_cli.presence import absence
from throttle_guard_cli.targets import open_table


@dataclass(frozen=True)
class Found:
    """What there is to restore in one place."""

    context: Context
    changed: dict[str, list[Override]]  # by table
    peer_regions: list[str]  # where a global table's other guards are
    absence: str | None  # why no guard is running


def restore(places: Places, table: str | None, wait: str, reason: str | None, yes: bool) -> Answer:
    reason, wait_seconds = checked_reason(reason), times.duration(wait, "--wait")
    found = places.each(lambda connection: _find(connection, table), "Finding the changes")
    if places.stop.is_set():
        raise CommandError("Nothing was changed.", Exit.INTERRUPTED)
    _ask(places, found, yes)

    def put_back(connection: Connection) -> list[Restoration]:
        here, author = found[connection.place], Author(connection.caller, reason)
        results = operator.restore(here.context, list(here.changed), wait_seconds, author)
        return list(progress(results, "Restoring", len(here.changed))) if here.changed else []

    done = places.each(put_back, "Restoring", is_change=True)
    documents = {place: {"tables": list(map(_json, results))} for place, results in done.items()}
    outcomes = [each["restored"] for document in documents.values() for each in document["tables"]]
    totals = {"restored_tables": outcomes.count(True), "unrestored_tables": outcomes.count(False)}
    lines = [line for place, results in done.items() for line in _lines(places, place, found[place], results, table)]
    is_guarded = any(results and not found[place].absence for place, results in done.items())
    if is_guarded and not any(result.left for results in done.values() for result in results):
        lines += _afterwards(table or "TABLE")
    return places.answer(documents, totals, lines, needs_attention=not all(outcomes))


def _afterwards(table: str) -> list[str]:
    resume, pause = phrases.command("resume", table), phrases.command("pause", table)
    return [
        f"The guard raises nothing there until the incident ends, or you run `{resume}`.",
        "With no incident or known peak under way, a routine may bring a raise in "
        f"{text.duration(tuning.CLOSE_SECONDS)}. `{pause}` prevents that.",
    ]


def _find(connection: Connection, table: str | None) -> Found:
    """Find the changes in place on `table`, or on all tables. This changes nothing."""
    context = connection.deployed_context()
    if table:
        read: list[TableState | None] = [open_table(connection, table)[1]]
    else:
        read = [context.ledger.state(entry.table) for entry in context.ledger.agenda() if entry.outstanding]
    states = [state for state in read if state]
    return Found(
        context,
        changed={state.table: overrides for state in states if (overrides := operator.unrestored(state))},
        peer_regions=[region for state in states for region in state.peer_regions],
        absence=absence(connection, context.ledger.account()),
    )


def _ask(places: Places, found: Mapping[Place, Found], yes: bool) -> None:
    """List the changes and ask for confirmation, unless there is nothing to restore."""
    for each in found.values():
        if each.absence:
            typer.echo(each.absence, err=True)
    changes = [
        places.about(place, f"{table}: {labels.overrides(overrides)}")
        for place, each in found.items()
        for table, overrides in each.changed.items()
    ]
    if changes:
        left_out = ["Left out:", *places.causes()] if places.failures else []
        question = f"Restore {text.count(len(changes), 'table')} in {places}, even if that throttles?"
        confirm("\n".join([*changes, *left_out, question]), yes)


def _lines(places: Places, place: Place, found: Found, results: list[Restoration], table: str | None) -> list[str]:
    lines = [line for result in results for line in _table_lines(result)]
    if not results:
        lines.append(f"The guard has no change in place on {table or 'any table'}.")
        if regions := " or ".join(found.peer_regions):
            lines.append(f"It is a global table, so a guard in {regions} may have: try --region.")
    elif any(result.left for result in results):
        what_next = "No guard goes on from here, so run it again." if found.absence else "The guard goes on from here."
        lines.append(f"`restore` uses your own rights. {what_next}")
    return [f"In {place} ({place.options}):", *(f"  {line}" for line in lines)] if places.are_several else lines


def _table_lines(result: Restoration) -> Iterator[str]:
    for notice in result.endings:
        line = f"{result.table}: {notice.headline}."
        yield line if notice.event == EventName.RESTORED else f"{line} {notice.detail}"
    if result.left:
        yield f"{result.table}: not back yet: {', '.join(labels.setting(each.setting) for each in result.left)}."
        yield from (f"  {reason}" for reason in result.obstacles or ["The change is still under way."])


def _json(result: Restoration) -> Json:
    return {
        "table": result.table,
        "restored": not result.left and all(notice.event != EventName.LEFT for notice in result.endings),
        "notices": [formats.notice_json(result.table, notice) for notice in result.endings],
        "left": list(map(override_json, result.left)),
        "obstacles": result.obstacles,
    }
