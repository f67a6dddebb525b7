"""Reads a recorded load: a CSV file with the columns `minute` and `requests`."""

import csv
import math
import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from throttle_guard.files import read_lines
from throttle_guard.inputs import InputError

MAX_TRACE_BYTES = 5_000_000
COLUMNS = ("minute", "requests")
_NUMBERS = {  # by decimal mark
    mark: re.compile(
        rf"\+?(?=[.,]?\d)(\d{{0,15}}|[1-9]\d{{0,2}}([{other}\s']\d{{3}}){{1,4}})([{mark}]\d*)?([eE][+-]?\d\d?)?"
    )
    for mark, other in ((".", ","), (",", "."))
}


class Cell(NamedTuple):
    text: str
    line: int
    column: str

    def __str__(self) -> str:
        return f"line {self.line}: {self.column} {self.text[:40]!r}"

    def number(self, mark: str) -> float | None:
        if not _NUMBERS[mark].fullmatch(self.text):
            return None
        return float(re.sub(rf"[^\deE+{mark}-]", "", self.text).replace(mark, "."))


def read_trace(path: Path) -> list[tuple[float, float]]:
    """The load as [minute, requests a second] points, with a level stretch for each row."""
    try:
        return _points(read_lines(path, MAX_TRACE_BYTES))
    except (ValueError, csv.Error) as error:
        raise InputError(f"{path}: {error}") from error


def _points(lines: list[str]) -> list[tuple[float, float]]:
    above, delimiter, header = _header(lines)
    cells = list(_cells(lines, above, delimiter, header))
    numbers = _numbers(cells, delimiter)
    minutes, requests = numbers[::2], numbers[1::2]
    if len(minutes) < 2:
        raise ValueError("it needs at least two rows under its header, to tell how long a row lasts")
    spacing = minutes[1] - minutes[0]
    for cell, (before, minute) in zip(cells[2::2], pairwise(minutes), strict=True):
        if minute <= before or not math.isclose(minute - before, spacing, rel_tol=0.01):
            raise ValueError(f"{cell} follows {before:g}; rows must rise evenly")
    if minutes[0] > spacing:
        raise ValueError(f"{cells[0]} leaves the scenario's first minutes without a load; count minutes from 0")
    rows = zip(minutes, requests, strict=True)
    return [(minute + end, count / spacing / 60) for minute, count in rows for end in (0, spacing)]


def _header(lines: list[str]) -> tuple[int, str, list[str]]:
    for number, line in enumerate(lines, 1):
        if "minute" not in line.lower():
            continue
        for delimiter in ",;\t|":
            [cells] = csv.reader([line], delimiter=delimiter, skipinitialspace=True)
            names = [cell.strip().lower() for cell in cells]
            if all(names.count(column) == 1 for column in COLUMNS):
                return number, delimiter, names
    raise ValueError('no header with the columns "minute" and "requests", once each')


def _cells(lines: list[str], above: int, delimiter: str, header: list[str]) -> Iterator[Cell]:
    """Each row's minute, then its requests."""
    for line, texts in enumerate(csv.reader(lines[above:], delimiter=delimiter, skipinitialspace=True), above + 1):
        if any(map(str.strip, texts[len(header) :])):
            raise ValueError(f"line {line}: more cells than the header has; write numbers as 1234.5")
        if any(map(str.strip, texts)):
            row = dict(zip(header, texts, strict=False))
            yield from (Cell(row.get(column, "").strip(), line, column) for column in COLUMNS)


def _numbers(cells: list[Cell], delimiter: str) -> list[float]:
    """A file has one decimal mark, so a cell such as 1,234.5 settles what 1,234 means in another."""
    is_plain = delimiter == "," and not any("," in cell.text for cell in cells)
    decimal_marks = ["."] if is_plain else [".", ","]
    readings = [[cell.number(mark) for cell in cells] for mark in decimal_marks]
    best = min(readings, key=lambda reading: reading.count(None))
    if None in best:
        raise ValueError(f"{cells[best.index(None)]} is not a number of 0 or more; write numbers as 1234.5")
    for cell, *values in zip(cells, *(reading for reading in readings if None not in reading), strict=True):
        if len(set(values)) > 1:
            raise ValueError(f"{cell} could be thousands or a fraction; write numbers as 1234.5, between commas")
    return [number for number in best if number is not None]
