"""Where the table lies in a text file or a sheet: its separator, its header and its first row of data."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from recproof.data.names import ROLES, matches

SEPARATORS = ("::", "\t", ";", "|", ",", " ")  # the earlier wins a tie: "1;2;3,5" has a decimal comma
MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "none", "\\n")
MAX_TITLE_ROWS = 50

_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")


class Layout(NamedTuple):
    header: list[str] | None
    start: int  # the number of rows above the data
    titles: int  # how many of those hold text and are not the header
    width: int


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def split_rows(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    """The trimmed cells of each row. Runs of spaces are one separator."""
    if separator == "::":
        lines, separator = (line.replace("::", "\x1f") for line in lines), "\x1f"
    elif separator == " ":
        lines = (line.strip() for line in lines)
    for row in csv.reader(lines, delimiter=separator, skipinitialspace=True):
        yield [cell.strip() for cell in row]


def find_separator(lines: Sequence[str]) -> str:
    """The separator that cuts most lines into the same number of cells, three or more by preference."""

    def merit(separator: str) -> tuple[int, bool]:
        rows = [row for row in split_rows(lines[:200], separator) if any(row)]
        widths = Counter(len(row) for row in rows if len(row) > 1)
        width, count = widths.most_common(1)[0] if widths else (0, 0)
        if separator == " " and any(cell in SEPARATORS or cell[-1:] in ("", ",") for row in rows[-1:] for cell in row):
            return 0, False  # padding around another separator
        return count, width > 2

    return max(SEPARATORS, key=merit)


def find_layout(rows: Sequence[list[str]]) -> Layout:
    """Tell titles, the header and data apart in the first rows of a table, of which at least one is not blank."""
    filled = [number for number, row in enumerate(rows) if any(row)]
    usual = Counter(len(rows[number]) for number in reversed(filled)).most_common(1)[0][0]
    header, best = None, 0
    first = filled[0]
    for number in filled[:MAX_TITLE_ROWS]:
        row = rows[number]
        if any(map(is_number, row)):
            if sum(map(bool, row)) >= min(usual, 3) and len(row) >= usual:
                break
            continue
        roles = sum(bool(matches(role, row)) for role in ROLES)
        if roles > best and len(row) >= usual and sum(map(bool, row)) > 1:
            header, best = number, roles
    if header is None:
        first = next((number for number in filled[:MAX_TITLE_ROWS] if not _is_title(rows[number], usual)), first)
        below = [rows[number] for number in filled if number > first]
        numbers_below = sum(any(map(is_number, row)) for row in below) > len(below) / 2
        if numbers_below and not any(map(is_number, rows[first])):
            header = first
    if header is None:
        return Layout(None, first, filled.index(first), usual)
    return Layout(rows[header], header + 1, filled.index(header), len(rows[header]))


def _is_title(row: list[str], width: int) -> bool:
    return row[0].startswith(("#", "%")) or ((len(row) < width or sum(map(bool, row)) < 2) and not is_number(row[0]))
