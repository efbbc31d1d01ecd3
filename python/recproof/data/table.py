"""`Table`: the columns of a file or a DataFrame, fetched through DuckDB as ids, numbers or times."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from recproof.data import cells
from recproof.data.ids import Coded, Ids, as_text, merged, runaway, sort_ids
from recproof.data.layout import SAMPLE_ROWS, cell_text, is_number
from recproof.data.limits import check_rows
from recproof.data.names import matches, plain
from recproof.data.sql import stream
from recproof.errors import InputError

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection, DuckDBPyRelation

_TOTAL = re.compile(r"((grand |sub)?totals?|sum|average|mean):?", re.IGNORECASE)


@dataclass
class Table:
    name: str
    db: "DuckDBPyConnection"
    rows: "DuckDBPyRelation"  # with the columns c0, c1, ...
    columns: list[str]
    named: bool  # whether the names come from the source or were made up
    sample: list[list[str]]  # each column's first cells, trimmed
    size: int  # about how many rows it has
    notes: list[str] = field(default_factory=list)
    first_row: int = 1

    def row_number(self, index: int) -> int:
        """Where people would look for a row of `fetch`."""
        return index + self.first_row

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

    def find(self, role: str, taken: Sequence[int | None] = (), by_option: bool = True) -> int | None:
        """The column, not among `taken`, whose name says that it has this role (a key of `names.ROLES`)."""
        free = [c for c in range(len(self.columns)) if self.named and c not in taken]
        found = [free[position] for position in matches(role, [self.columns[c] for c in free])]
        if len(found) > 1 and role != "time":
            names = " and ".join(repr(self.columns[c]) for c in found)
            remedy = f"choose with {role}= (--{role})" if by_option else "keep only one"
            raise self.error(f"{names} could each be the {role}; {remedy}")
        return found[0] if found else None

    def cell(self, column: int, index: int) -> str:
        """One cell's text, for a message. It reads the source again."""
        found = self._execute(lambda rows: rows.project(f"c{column}::varchar").limit(1, index).fetchall())
        return str(found[0][0])[:60]

    def count(self, what: str, count: int) -> None:
        self.notes += [f"{what}: {count:,}"] * bool(count)

    def describe(self, roles: Mapping[str, int | None], also_used: Sequence[int] = ()) -> list[str]:
        """Which column has which role, which have none, and what else the reader did."""
        used = ", ".join(f"{role}={self.columns[c]}" for role, c in roles.items() if c is not None)
        unused = [name for c, name in enumerate(self.columns) if name and c not in (*roles.values(), *also_used)]
        return [used, *[f"not used: {', '.join(unused)}"] * bool(unused), *self.notes]

    def fetch(
        self, ids: Sequence[int], numbers: Sequence[int] = (), time: int | None = None
    ) -> tuple[list[Ids], list[NDArray[np.float32]], NDArray[np.float64] | None]:
        """Read these columns in one pass. An empty number or time is NaN, and one that cannot be read is infinite."""
        values = [cells.number(f"c{c}", self._kind(c)) for c in numbers]
        if time is not None:
            values += cells.time_readings(f"c{time}", self._kind(time), self.sample[time])
            if not all(map(is_number, self.sample[time][:10])):  # A date without a zone means the same everywhere.
                self.db.execute("set timezone = 'UTC'")
        check_rows(self.name, self.size, len(values))
        coded, arrays = self._read(ids, values)
        found = [self._ids(column, *coded.pop(0)) for column in ids]
        self._refuse_other_rows(ids, found)
        return found, arrays[: len(numbers)], None if time is None else cells.settle(arrays[len(numbers) :])

    def _kind(self, column: int) -> str:
        return str(self.rows.types[column])

    def _read(self, ids: Sequence[int], values: list[str]) -> tuple[list[Coded], list[NDArray[Any]]]:
        select = [f"coalesce({as_text(f'c{c}', self._kind(c))}, '')" for c in ids] + values
        names = ", ".join(f"{sql} as v{n}" for n, sql in enumerate(select))
        found = self._execute(lambda rows: stream(rows.project(names)))
        return found[: len(ids)], found[len(ids) :]

    def _execute(self, action: Callable[["DuckDBPyRelation"], Any]) -> Any:
        return action(self.rows)

    def _unescaped(self, column: int, texts: NDArray[np.str_]) -> NDArray[np.str_]:
        return texts

    def _ids(self, column: int, texts: NDArray[Any], codes: NDArray[Any]) -> Ids:
        holds = f"{self.columns[column]!r} holds"
        if (code := runaway(texts)) is not None:
            cause = f"{holds} {texts[code][:30]!r}..., which is no id (is a quote left open?)"
            raise self.error(cause, int(np.argmax(codes == code)))
        trimmed = np.strings.strip(np.strings.lstrip(np.asarray(texts, str), "\ufeff"))  # Joined files keep each BOM.
        ids = sort_ids(self._unescaped(column, trimmed), codes)
        for name, cause, row in merged(ids, self._kind(column)):
            remedy = "export the ids as text, or remove such rows"
            raise self.error(f"{holds} {name!r}, {cause}, so different ids may have become one; {remedy}", row)
        return ids

    def _refuse_other_rows(self, columns: Sequence[int], found: list[Ids]) -> None:
        """A second header, as joined files have, and a last row of totals would pass for data."""
        if self.named:
            first, second = (ids.rows_with(self.columns[c]) for c, ids in zip(columns, found, strict=True))
            for row in np.intersect1d(first, second):
                raise self.error("the header is repeated; remove this row", row)
        leftmost = found[np.argmin(columns)]
        ending = leftmost.codes[-SAMPLE_ROWS:]
        for name in leftmost.names[ending[ending >= 0][-1:]].tolist():
            if _TOTAL.fullmatch(name) and len(rows := leftmost.rows_with(name)) == 1:
                raise self.error(f"{name!r} seems to start a row of totals; remove this row", rows[0])


def typed_table(name: str, db: "DuckDBPyConnection", source: "DuckDBPyRelation", size: int) -> Table:
    """A source whose columns have names and types."""
    kinds = [str(kind) for kind in source.types]
    kept = [cells.NUMERIC.fullmatch(kind) or cells.TEMPORAL.fullmatch(kind) for kind in kinds]
    rows = source.project(", ".join(f"#{c + 1}{'' if kept[c] else '::varchar'} as c{c}" for c in range(len(kinds))))
    shown = ", ".join(f"c{c}{'' if cells.NUMERIC.fullmatch(kind) else '::varchar'}" for c, kind in enumerate(kinds))
    head = rows.limit(SAMPLE_ROWS).project(shown).fetchall()
    sample = [[cell_text(row[c]) for row in head] for c in range(len(kinds))]
    return Table(name, db, rows, source.columns, True, sample, size)
