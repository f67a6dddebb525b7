"""Lays out text, in 80 columns for a single place. Names and commands are never cut or wrapped, as people copy them."""

import textwrap
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

WIDTH = 80
GAP = "  "


def paragraph(words: str, indent: str = "", first: str | None = None) -> str:
    """Wrap `words` to WIDTH. `first`, if given, replaces the first line's indent."""
    return textwrap.fill(
        words,
        WIDTH,
        initial_indent=indent if first is None else first,
        subsequent_indent=indent,
        break_long_words=False,
        break_on_hyphens=False,
    )


def printable(words: str) -> str:
    """`words` with spaces for unprintable characters, so that text from a user or a server cannot steer a terminal."""
    return "".join(character if character.isprintable() else " " for character in words)


def columns(rows: Sequence[Mapping[str, str]], figures: Collection[str] = ()) -> list[str]:
    """A table as wide as it needs to be, under the first row's keys. `figures` align to the right."""
    headings = {heading: heading for row in rows[:1] for heading in row}
    widths = {heading: max(len(row.get(heading, "")) for row in (headings, *rows)) for heading in headings}

    def cell(row: Mapping[str, str], heading: str) -> str:
        return (str.rjust if heading in figures else str.ljust)(row.get(heading, ""), widths[heading])

    return [GAP.join(cell(row, heading) for heading in headings).rstrip() for row in (headings, *rows) if rows]


class Line(NamedTuple):
    table: str
    cells: Sequence[str]
    index_name: str | None = None
    place: Mapping[str, str] = {}  # by heading; these columns come first, on top of the 80


def grid(headings: Sequence[str], lines: Sequence[Line]) -> Iterator[str]:
    """Names, then figures, then a last column of words. Names with no room go above their figures, as in `df`."""
    widths = [max(map(len, column)) for column in zip(headings, *(line.cells for line in lines), strict=True)]
    room = WIDTH - sum(len(GAP) + width for width in widths)
    labels = [_labels(line) for line in lines]
    name_width = max(len("Table"), *(len(each[-1]) if len(each[-1]) <= room else 0 for each in labels))

    def row(label: str, cells: Sequence[str]) -> str:
        figures = [cell.rjust(width) for cell, width in zip(cells[:-1], widths, strict=False)]
        return GAP.join([label.ljust(name_width), *figures, cells[-1]]).rstrip()

    places = columns([line.place for line in lines])
    margin = max(map(len, places)) + len(GAP) if lines[0].place else 0
    yield places[0].ljust(margin) + row("Table", headings)
    for line, place, (*above, last) in zip(lines, places[1:], labels, strict=True):
        if len(last) > name_width:
            above, last = [*above, last], ""
        yield from (place.ljust(margin) + each for each in (*above, row(last, line.cells)))


def _labels(line: Line) -> list[str]:
    return [line.table, f"  index {line.index_name}"] if line.index_name else [line.table]
