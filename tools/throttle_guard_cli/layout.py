"""Fits text to 80 columns. A name or a command is never cut or folded, so that it can be copied."""

import textwrap
from collections.abc import Iterator, Sequence
from typing import NamedTuple

WIDTH = 80
GAP = "  "


def paragraph(words: str, indent: str = "", first: str | None = None) -> str:
    """`first` takes the place of the first line's indent."""
    return textwrap.fill(
        words,
        WIDTH,
        initial_indent=indent if first is None else first,
        subsequent_indent=indent,
        break_long_words=False,
        break_on_hyphens=False,
    )


class Line(NamedTuple):
    table: str
    cells: Sequence[str]
    index_name: str | None = None


def grid(headings: Sequence[str], lines: Sequence[Line], indent: str = "") -> Iterator[str]:
    """Names, then figures, then a last column of words. Names with no room go above their figures, as in `df`."""
    widths = [max(map(len, column)) for column in zip(headings, *(line.cells for line in lines), strict=True)]
    room = WIDTH - len(indent) - sum(len(GAP) + width for width in widths)
    labels = [_labels(line) for line in lines]
    name_width = max(len("Table"), *(len(each[-1]) if len(each[-1]) <= room else 0 for each in labels))

    def row(label: str, cells: Sequence[str]) -> str:
        figures = [cell.rjust(width) for cell, width in zip(cells[:-1], widths, strict=False)]
        return (indent + GAP.join([label.ljust(name_width), *figures, cells[-1]])).rstrip()

    yield row("Table", headings)
    for line, (*above, last) in zip(lines, labels, strict=True):
        if len(last) > name_width:
            above, last = [*above, last], ""
        yield from (indent + label for label in above)
        yield row(last, line.cells)


def _labels(line: Line) -> list[str]:
    return [line.table, f"  index {line.index_name}"] if line.index_name else [line.table]
