"""Prints a section's timelines, comparison and notes."""

from collections.abc import Iterator, Sequence

import typer
from rich import box
from rich.console import Console, Group, RenderableType
from rich.padding import Padding
from rich.table import Column, Table
from rich.text import Text

from throttle_guard_cli.display.page import Grid, Kind, Outcome, Section, Timeline, abridged

MAX_EVENTS = 40
MAX_BODY_LINES = 20
MAX_ROWS = 15
MAX_WIDTH = 120
INDENT = "    "
STYLES: dict[str, str] = {
    Kind.DIAGNOSIS: "yellow",
    Kind.CHANGE: "blue",
    Kind.RESTORE: "green",
    Kind.OWNER: "magenta",
    Kind.PAGE: "red",
}


def print_section(section: Section) -> None:
    typer.echo("\n".join(lines(section)))


def lines(*sections: Section) -> list[str]:
    console = Console(markup=False, emoji=False, highlight=False)
    console.width = min(console.width, MAX_WIDTH) if console.is_terminal else MAX_WIDTH
    printed: list[str] = []
    for section in sections:
        with console.capture() as captured:
            console.print(Group(*_parts(section)), crop=False)
        printed += map(str.rstrip, captured.get().splitlines())  # Rich pads them, which a narrower window would wrap
        for title, code in section.listings.items():
            printed += [title, *code.splitlines(), ""]
    return printed


def _parts(section: Section) -> Iterator[RenderableType]:
    yield Text(section.title, "bold underline")
    if section.summary:
        yield from (section.summary, "")
    for grid in section.grids:
        if grid.rows:
            if grid.title:
                yield Text(grid.title, "bold")
            yield _grid(grid)
            yield from (*grid.left_out(MAX_ROWS).splitlines(), "")
    for timeline in section.timelines:
        yield from (Text(f"{timeline.title} (UTC)", "bold"), _timeline(timeline), "")
    # The first message has the evidence. Of the others, the subjects are enough.
    if body := next((event.body for timeline in section.timelines for event in timeline.events if event.body), None):
        yield Text("The first message", "bold")
        yield from (*map(_body_line, abridged(body, MAX_BODY_LINES).splitlines()), "")
    if section.comparison:
        yield from (_comparison(section.comparison), "")
    if section.notes:
        yield from (*section.notes, "")


def _body_line(line: str) -> RenderableType:
    """A message indents its commands. They are never folded, so that they can be pasted."""
    if line.startswith(INDENT):
        return Text(INDENT + line, "dim", no_wrap=True, overflow="ignore")
    return Padding(Text(line or " ", "dim"), (0, 0, 0, len(INDENT)), expand=False)


def _timeline(timeline: Timeline) -> RenderableType:
    grid = Table.grid(Column(no_wrap=True), Column(no_wrap=True), Column(overflow="fold"), padding=(0, 2))
    for line in timeline.lines(MAX_EVENTS):
        grid.add_row(line.time, Text(line.kind, STYLES.get(line.kind, "")), line.text)
    return grid if timeline.events else "Nothing to report."


def _grid(grid: Grid) -> Table:
    columns = [
        Column(heading, justify="right" if heading in grid.figures else "left", overflow="fold")
        for heading in grid.rows[0]
    ]
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for row in grid.shown(MAX_ROWS):
        table.add_row(*row.values())
    return table


def _comparison(outcomes: Sequence[Outcome]) -> Table:
    first, *others = outcomes[0].cells
    figures = [Column(heading, justify="right", overflow="fold") for heading in others]
    table = Table(first, *figures, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for outcome in outcomes:
        table.add_row(*outcome.cells.values())
    return table
