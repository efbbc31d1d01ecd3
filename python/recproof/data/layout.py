"""Where the table lies in a text file or a sheet: its separator, its header and its first row of data."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

from recproof.data.names import ROLES, matches

SEPARATORS = ("::", "\t", ";", "|", ",", " ")  # the earlier wins a tie: "1;2;3,5" has a decimal comma
MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "none", "\\n")
MAX_TITLE_ROWS = 50
SAMPLE_ROWS = 500

_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
_DATE = re.compile(r"\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}(\b|T).*")
_RULE = re.compile(r"[-=]{2}[-=:+ ]*|:-[-: ]*")  # under the header, as in Markdown


class Layout(NamedTuple):
    header: list[str] | None
    start: int  # the number of rows above the data
    titles: int  # how many of those hold text and are not the header
    width: int

    @property
    def columns(self) -> list[str]:
        return self.header or [f"column{c + 1}" for c in range(self.width)]

    @property
    def notes(self) -> list[str]:
        return [f"title rows skipped: {self.titles}"] * bool(self.titles)

    def sample(self, rows: Sequence[list[str]]) -> list[list[str]]:
        """Each column's first cells."""
        body = [row for row in rows[self.start : SAMPLE_ROWS] if any(row)]
        return [[row[c] if c < len(row) else "" for row in body] for c in range(self.width)]


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def is_date(cell: str) -> bool:
    return bool(_DATE.fullmatch(cell))


def cell_text(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return "" if value is None else str(value).strip()


def split_rows(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    """The trimmed cells of each row. Runs of spaces are one separator."""
    if separator == "::":
        lines, separator = (line.replace("::", "\x1f") for line in lines), "\x1f"
    elif separator == " ":
        lines = (line.strip() for line in lines)
    for row in csv.reader(lines, delimiter=separator, skipinitialspace=True):
        yield list(map(str.strip, row))


def find_separator(lines: Sequence[str]) -> str:
    """The separator that cuts most lines into the same number of cells, three or more by preference."""

    def merit(separator: str) -> tuple[int, bool]:
        rows = [row for row in split_rows(lines[:200], separator) if any(row)]
        widths = Counter(len(row) for row in rows if len(row) > 1)
        width, count = widths.most_common(1)[0] if widths else (0, 0)
        if separator == " " and any(cell in SEPARATORS or cell[-1:] in ("", ",") for row in rows[-1:] for cell in row):
            return 0, False  # padding around another separator
        return count, width > 2

    text = "".join(lines[:200])
    return max([separator for separator in SEPARATORS if separator in text], key=merit, default=",")


def find_layout(rows: Sequence[list[str]]) -> Layout:
    """Tell titles, the header and data apart in the first rows of a table, of which at least one is not blank."""
    numbers = [number for number, row in enumerate(rows) if any(row)]
    filled = [rows[number] for number in numbers]
    width = Counter(map(len, reversed(filled))).most_common(1)[0][0]
    top = filled[:MAX_TITLE_ROWS]
    above_data = list(
        takewhile(
            lambda row: not any(map(is_number, row)) or _is_title(row, width) or sum(map(bool, row)) < min(width, 3),
            top,
        )
    )
    roles = [len(_named_columns(row)) if len(row) >= width else 0 for row in above_data]
    if max(roles, default=0) < 2:  # The rows may end in a separator that the header lacks.
        roles = [2 * bool(matches("user", row) and matches("item", row)) for row in above_data]
    if max(roles, default=0) >= 2:
        first, named = roles.index(max(roles)), True
    else:
        first = next((position for position, row in enumerate(top) if not _is_title(row, width)), 0)
        named = _is_header(filled[first], filled[first + 1 :])
    if not named:
        return Layout(None, numbers[first], first, width)
    header = filled[first]
    if header[0] in ("#", "%") and len(header) == width + 1:  # "# user item rating"
        header = header[1:]
    ruled = any(_RULE.fullmatch("".join(row)) for row in filled[first + 1 : first + 2])
    return Layout(header, numbers[first + ruled] + 1, first, len(header))


def _is_header(row: list[str], below: Sequence[list[str]]) -> bool:
    """Whether it has words where the other rows have numbers or dates, or a usual name of a column."""
    if any(map(_is_value, row)):
        return False
    worded = [c for c, cell in enumerate(row) if cell.lower() not in MISSING]
    values_below = sum(any(_is_value(other[c]) for c in worded if c < len(other)) for other in below)
    # In a list of labels, "spam" is a value and not the name of its column.
    names = [c for c in _named_columns(row) if len(row[c]) > 1 and not any(row[c] in other for other in below)]
    return values_below > len(below) / 2 or bool(names)


def _is_value(cell: str) -> bool:
    return is_number(cell) or is_date(cell)


def _named_columns(row: list[str]) -> set[int]:
    return set() if any(map(is_number, row)) else {c for role in ROLES for c in matches(role, row)}


def _is_title(row: list[str], width: int) -> bool:
    comment = bool(re.match(r"[#%]([#%\s]|$)", row[0])) and not _named_columns(row)
    return comment or ((len(row) < width or sum(map(bool, row)) < 2) and not is_number(row[0]))
