"""Reads a recorded load: a CSV file with the columns `minute` and `requests`."""

import csv
import math
import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from throttle_guard.core.inputs import InputError, read_text

MAX_TRACE_BYTES = 5_000_000
COLUMNS = ("minute", "requests")


def read_trace(path: Path) -> list[tuple[float, float]]:
    """The load as [minute, requests a second] points, with a level stretch for each row."""
    rows = list(_rows(path))
    if len(rows) < 2:
        raise InputError(f"{path}: it needs at least two rows under its header, to tell how long a row lasts")
    spacing = rows[1][1] - rows[0][1]
    for (_, before, _), (line, minute, _) in pairwise(rows):
        if minute <= before or not math.isclose(minute - before, spacing, rel_tol=0.01):
            raise InputError(f"{path}, line {line}: minute {minute:g} follows {before:g}; rows must rise evenly")
    return [(minute + end, requests / spacing / 60) for _, minute, requests in rows for end in (0, spacing)]


def _rows(path: Path) -> Iterator[tuple[int, float, float]]:
    lines = read_text(path, MAX_TRACE_BYTES).splitlines()
    try:
        above, delimiter, header = _header(path, lines)
        for line, cells in enumerate(csv.reader(lines[above:], delimiter=delimiter), above + 1):
            where = f"{path}, line {line}"
            if any(map(str.strip, cells[len(header) :])):
                raise InputError(f"{where}: more cells than the header has; write numbers as 1234.5")
            if any(map(str.strip, cells)):
                row = dict(zip(header, cells, strict=False))
                minute, requests = (_number(row.get(name, ""), delimiter, f"{where}: {name}") for name in COLUMNS)
                yield line, minute, requests
    except csv.Error as error:
        raise InputError(f"{path}: not valid CSV: {error}") from error


def _header(path: Path, lines: list[str]) -> tuple[int, str, list[str]]:
    for number, line in enumerate(lines, 1):
        for delimiter in ",;\t|" if COLUMNS[0] in line.lower() else "":
            [cells] = csv.reader([line], delimiter=delimiter, skipinitialspace=True)
            names = [cell.strip().lower() for cell in cells]
            if all(names.count(column) == 1 for column in COLUMNS):
                return number, delimiter, names
    raise InputError(f'{path}: no header with the columns "minute" and "requests", once each')


def _number(cell: str, delimiter: str, where: str) -> float:
    text = cell.strip()
    # Where cells are not separated by commas, either mark may be the decimal one.
    if re.fullmatch(r"[1-9]\d{0,2}[,.]\d{3}" if delimiter != "," else r"[1-9]\d{0,2},\d{3}", text):
        raise InputError(f'{where} "{text}" could be thousands or a fraction; write numbers as 1234.5, with commas')
    if not re.fullmatch(r"\+?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d{1,2})?", text):
        raise InputError(f'{where} "{text[:40]}" is not a number of 0 or more; write numbers as 1234.5')
    return float(text.replace(",", "."))
