"""How commands answer: plain text or JSON on standard output, and progress on standard error."""

import json
from collections.abc import Iterable, Iterator
from threading import current_thread, main_thread
from typing import Any, NamedTuple, TypeVar

import typer
from rich.console import Console
from rich.progress import track

from throttle_guard.core.model.change import Change
from throttle_guard.core.model.state import Incident, Override
from throttle_guard.core.model.table import Setting, Side
from throttle_guard.notify import formats
from throttle_guard_cli.failures import CommandError, Exit

Json = dict[str, Any]
Item = TypeVar("Item")


class Answer(NamedTuple):
    document: Json
    lines: Iterable[str]
    needs_attention: bool = False
    failure: CommandError | None = None  # why the answer is incomplete; raised after the answer is printed

    def give(self, as_json: bool) -> None:
        if printed := json.dumps(self.document) if as_json else "\n".join(self.lines):
            typer.echo(printed)
        if self.failure:
            raise self.failure
        if self.needs_attention:
            raise typer.Exit(Exit.ATTENTION)


def progress(items: Iterable[Item], description: str, total: int | None = None) -> Iterator[Item]:
    """Yield `items`, with a progress bar if standard error is a terminal. Worker threads show no bar of their own."""
    if current_thread() is main_thread() and (console := Console(stderr=True)).is_terminal:
        items = track(items, description, total, console=console, transient=True)
    yield from items


def iso(moment: float | None) -> str | None:
    return formats.iso(moment) if moment else None


def side_json(side: Side) -> Json:
    return {"index": side.index, "direction": side.direction}


def setting_json(setting: Setting) -> Json:
    return {"index": setting.index, "setting": setting.key}


def change_json(change: Change) -> Json:
    return setting_json(change.setting) | {"from": change.old, "to": change.new}


def override_json(override: Override) -> Json:
    values = {"owner": override.owners_value, "value": override.value, "intended": override.intended}
    return setting_json(override.setting) | values | {"since": iso(override.since)}


def incident_json(incident: Incident) -> Json:
    figures = {"cause", "evidence", "throttled_share", "throttles_per_minute", "demand_units", "least_demand_units"}
    times = {"opened": iso(incident.opened_at), "throttled_until": iso(incident.throttled_until)}
    return side_json(incident.side) | incident.model_dump(mode="json", include=figures) | times
