"""`Table`: the columns of a file or a DataFrame, fetched through DuckDB as ids, numbers or times."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from recproof.data.layout import MISSING
from recproof.data.names import matches, plain
from recproof.data.spreadsheet import unescape
from recproof.errors import InputError

MAX_ID_LENGTH = 500  # ids are stored at the width of the longest
_DATE_FORMATS = ["%d.%m.%Y", "%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y"]  # those that have only one reading
_TOO_LONG = 2**64 - 1  # no UTF-8 text packs to this


class Ids(NamedTuple):
    """A column of text as its sorted distinct values and each row's position among them; -1 for an empty cell."""

    names: NDArray[np.str_]
    codes: NDArray[np.int32]


@dataclass
class Table:
    """`query(select)` evaluates SQL expressions over the columns c0, c1, ... and returns their arrays in row order."""

    name: str
    columns: list[str]
    named: bool  # whether the names come from the source or were made up
    sample: list[list[str]]  # each column's first cells, trimmed
    query: Callable[[list[str]], list[NDArray[Any]]]
    row_number: Callable[[int], int] = lambda index: index + 1  # where people would look for a row of `query`
    numeric: dict[int, str] = field(default_factory=dict)  # the SQL type of each column that is not text
    notes: list[str] = field(default_factory=list)
    delimited: bool = False  # whether it is a text file, whose ids may be escaped for a spreadsheet

    def error(self, cause: str, index: int | None = None) -> InputError:
        place = "" if index is None else f", row {self.row_number(int(index))}"
        return InputError(f"{self.name}{place}: {cause}")

    def listing(self) -> str:
        """The columns for a message, with an example of each where their names say nothing."""
        shown = [
            repr(name) if self.named else f"{name} ({next(filter(None, cells), '')[:20]!r})"
            for name, cells in zip(self.columns[:12], self.sample, strict=False)
        ]
        return ", ".join(shown) + f" and {len(self.columns) - 12} more" * (len(self.columns) > 12)

    def position(self, name: str | int) -> int:
        """The column of this name, whatever its case and punctuation."""
        for spelling in (str, plain):
            found = [c for c, column in enumerate(self.columns) if spelling(column) == spelling(str(name))]
            if len(found) == 1:
                return found[0]
            if found:
                raise self.error(f"{len(found)} columns are named {name!r}; rename all but one")
        raise self.error(f"no column is named {name!r}; the columns are {self.listing()}")

    def find(self, role: str, taken: Sequence[int | None] = ()) -> int | None:
        """The column, not among `taken`, whose name says that it has this role (a key of `names.ROLES`)."""
        free = [c for c in range(len(self.columns)) if self.named and c not in taken]
        found = [free[position] for position in matches(role, [self.columns[c] for c in free])]
        if len(found) > 1 and role != "time":
            names = " and ".join(repr(self.columns[c]) for c in found)
            raise self.error(f"{names} could each be the {role}; choose with {role}= (--{role})")
        return found[0] if found else None

    def cell(self, column: int, index: int) -> str:
        """One cell's text, for a message. It reads the source again."""
        return str(self.query([f"if(row_number() over () = {index + 1}, c{column}::varchar, null)"])[0][index])[:60]

    def fetch(
        self, ids: Sequence[int], numbers: Sequence[int] = (), times: Sequence[int] = ()
    ) -> tuple[list[Ids], list[NDArray[Any]]]:
        """Read these columns in one pass: the ids, then the numbers (float32) and times (float64; dates in seconds).

        An empty number or time is NaN, and one that cannot be read is infinite.
        """
        values = [self._number(c) for c in numbers] + [self._time(c) for c in times]
        # Ids of up to eight bytes travel as integers, which spares a Python string per row.
        text = {c: self._text(c) for c in ids}
        short = [c for c in ids if all(len(cell.encode()) <= 8 for cell in self.sample[c])]
        arrays = self.query([_packed(text[c]) if c in short else f"coalesce({text[c]}, '')" for c in ids] + values)
        encoded = []
        for column in ids:
            cells = arrays.pop(0)
            if column in short and cells.max(initial=0) == _TOO_LONG:
                cells = self.query([f"coalesce({text[column]}, '')"])[0]
            encoded.append(self._encode(cells, column))
        return encoded, arrays

    def _text(self, column: int) -> str:
        if self.numeric.get(column) in ("FLOAT", "DOUBLE"):  # pandas turns whole numbers into floats around a gap
            return f"regexp_replace(nullif(c{column}::varchar, 'nan'), '\\.0$', '')"
        return f"c{column}::varchar"

    def _encode(self, cells: NDArray[Any], column: int) -> Ids:
        import pandas as pd

        codes, distinct = pd.factorize(cells, size_hint=1024)
        texts = distinct.tolist()
        if cells.dtype != object:
            texts = [word.lstrip(b"\0").decode() for word in distinct.astype(">u8").view("S8").tolist()]
        trimmed = [text.strip() for text in texts]
        for code, text in enumerate(trimmed):
            if len(text) > MAX_ID_LENGTH or "\n" in text:
                cause = f"{self.columns[column]!r} holds {text[:30]!r}..., which is no id (is a quote left open?)"
                raise self.error(cause, int(np.argmax(codes == code)))
        if self.delimited and (bare := unescape(trimmed)) != trimmed:
            trimmed = bare
            self.notes.append(f"spreadsheet escapes (') removed from {self.columns[column]}")
        names, order = np.unique(np.array(["", *trimmed]), return_inverse=True)
        return Ids(names[1:], (order[1:] - 1).astype(np.int32)[codes])

    def _number(self, column: int) -> str:
        if column in self.numeric:
            return f"coalesce(try_cast(c{column} as float), if(c{column} is null, 'nan', 'inf')::float)"
        # "1,000" is one or a thousand: it is left unread.
        ambiguous = f"regexp_full_match(trim(c{column}), '-?[1-9]\\d*,000')"
        comma = f"try_cast(replace(trim(if({ambiguous}, null, c{column})), ',', '.') as float)"
        return f"coalesce(try_cast(c{column} as float), {comma}, {_unread(column)}::float)"

    def _time(self, column: int) -> str:
        if column in self.numeric:
            return f"coalesce(c{column}::double, 'nan'::double)"
        # The year must come first: DuckDB would take 01/02/03 for a day in the year 1.
        date = f"epoch(try_cast(if(regexp_matches(c{column}, '^\\s*\\d{{4}}'), c{column}, null) as timestamptz))"
        worded = f"epoch(try_strptime(trim(c{column}), {_DATE_FORMATS}))"
        return f"coalesce(try_cast(c{column} as double), {date}, {worded}, {_unread(column)}::double)"


def _packed(text: str) -> str:
    packed = f"when strlen({text}) > 0 then encode({text})::bit::ubigint"
    return f"(case when strlen({text}) > 8 then {_TOO_LONG}::ubigint {packed} else 0::ubigint end)"


def _unread(column: int) -> str:
    spellings = ", ".join(f"'{word}'" for word in MISSING)
    return f"if(lower(trim(coalesce(c{column}, ''))) in ({spellings}), 'nan', 'inf')"
