"""Text with a separator, Netflix's blocks included, as a `Table`."""

import re
import shutil
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from recproof.data.layout import Layout, find_layout, find_separator, split_rows
from recproof.data.spreadsheet import unescape
from recproof.data.sql import literal
from recproof.data.table import Table

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection, DuckDBPyRelation

TOO_MANY_CELLS = "it has more cells than the table has columns"


def open_text(path: Path) -> IO[str]:
    """The file as text, in which bytes that are not UTF-8 show as lone surrogates."""
    return path.open(encoding="utf-8-sig", errors="surrogateescape")


class TextTable(Table):
    """`lines` are the file's first, and hold some text."""

    def __init__(
        self, name: str, db: "DuckDBPyConnection", path: Path, lines: list[str], size: int, scratch: Path
    ) -> None:
        self.path, self.scratch, self.db = path, scratch, db
        self.blocks = bool(re.fullmatch(r"\d+:\s*", lines[0]))  # Netflix: "movie:", then a line per rating of it
        self.separator = "," if self.blocks else find_separator(lines)
        head = list(split_rows(lines, self.separator))
        if self.blocks:
            width = max(map(len, head))
            self.layout = Layout(["user", "rating", "date"][:width] + [""] * (width - 3), 0, 0, width)
            columns = [*self.layout.columns, "movie"]
            sample = [*self.layout.sample([row for row in head if len(row) > 1]), [head[0][0][:-1]]]
        else:
            self.layout = find_layout(head)
            columns, sample = self.layout.columns, self.layout.sample(head)
        # Aligned columns are cut from whole lines, which is slower than a plain separator.
        self.aligned = self.separator == " " and bool(re.search(r"(?m)^ |  |\t", "".join(lines[self.layout.start :])))
        # A stray comma in a row whose last cell is empty shifts its cells, and spills only that empty one.
        body = [row for row in head[self.layout.start :] if any(row)]
        exact = [row for row in body if len(row) == self.layout.width]
        gaps = 2 * len(exact) > len(body) and not all(row[-1] for row in exact)
        self.open_ended = gaps and self.separator == "," and not self.blocks
        super().__init__(name, db, self._rows(path), columns, bool(self.layout.header), sample, size, self.layout.notes)

    def row_number(self, index: int) -> int:
        start = self.layout.start
        with open_text(self.path) as file:  # DuckDB passes over empty lines, and people count them
            marked = ("-" if line.isspace() and line != "\n" else line for line in file)
            numbers = (n for n, row in enumerate(split_rows(marked, self.separator), 1) if row and n > start)
            return next(islice(numbers, index, None), index + start + 1)

    def _rows(self, path: Path, options: str = "") -> "DuckDBPyRelation":
        width = self.layout.width + 1  # a spare column takes a trailing separator and exposes a row that is too long
        cells = [f"c{c}" for c in range(width)]
        if self.aligned:
            cells = [f"regexp_split_to_array(trim(c0), '\\s+')[{c + 1}] as c{c}" for c in range(width)]
        elif self.blocks:
            movie = "last_value(if(c0 like '%:', rtrim(c0, ':'), null) ignore nulls) over (rows unbounded preceding)"
            cells[0] = "if(c0 like '%:', null, c0) as c0"
            cells[-1:] = [f"if(c0 like '%:', null, {movie}) as c{width - 1}", f"c{width - 1} as c{width}"]
        options += ", nullstr = chr(31)" * self.open_ended  # Then an empty cell differs from an absent one.
        types = ", ".join(f"'c{c}': 'varchar'" for c in range(1 if self.aligned else width))
        return self.db.sql(
            f"select {', '.join(cells)} from read_csv({literal(path)}, auto_detect = false, header = false, "
            f"skip = {self.layout.start}, columns = {{{types}}}, null_padding = true, hive_partitioning = false, "
            f"delim = '{chr(31) if self.aligned else self.separator}', quote = '\"', escape = '\"', "
            f"compression = 'none'{options})"
        )

    def _read(self, ids: Any, values: list[str]) -> Any:
        spare = f"c{len(self.columns) - 1} || " * self.open_ended + f"c{len(self.columns)}"
        coded, (*arrays, spilled) = super()._read(ids, [*values, f"coalesce(trim({spare}) != '', false)::utinyint"])
        if spilled.any():
            raise self.error(TOO_MANY_CELLS, int(spilled.argmax()))
        return coded, arrays

    def _execute(self, action: Callable[["DuckDBPyRelation"], Any]) -> Any:
        import duckdb

        try:
            return action(self.rows)
        except duckdb.Error as error:
            if not re.search("quoted new lines|invalid state", str(error)):
                raise
        # DuckDB's fast reader takes neither mixed line endings nor line breaks inside cells.
        with open_text(self.path) as file, (self.scratch / "lines").open("w", encoding="utf-8") as copy:
            shutil.copyfileobj(file, copy)
        return action(self._rows(self.scratch / "lines", ", parallel = false"))

    def _unescaped(self, column: int, texts: NDArray[np.str_]) -> NDArray[np.str_]:
        if not np.strings.startswith(texts, "'").any() or (bare := unescape(texts.tolist())) == texts.tolist():
            return texts
        self.notes.append(f"spreadsheet escapes (') removed from {self.columns[column]}")
        return np.array(bare)
