"""Tables with a row per rating, which pandas writes too slowly."""

import tempfile
from pathlib import Path

import pandas as pd

from recproof.data.spreadsheet import escape, escape_sql
from recproof.data.sql import as_objects, connect
from recproof.experiments.files import replacing


def write_large_csv(path: Path, table: pd.DataFrame) -> None:
    """Stream the table to `path`, which appears whole or not at all, with no text that a spreadsheet would run."""
    import duckdb

    texts = table.select_dtypes(exclude=["number", "bool"]).columns
    columns, select = {}, []
    for n, (name, column) in enumerate(table.items()):
        columns[f"c{n}"] = as_objects(column) if name in texts else column
        title = escape(str(name)).replace('"', '""')
        select.append(f'{escape_sql(f"#{n + 1}::varchar") if name in texts else f"#{n + 1}"} as "{title}"')
    with replacing(path) as partial, tempfile.TemporaryDirectory() as scratch, connect(scratch) as db:
        try:
            rows = db.from_df(pd.DataFrame(columns, copy=False)).project(", ".join(select))
            rows.write_csv(str(partial.absolute()), use_tmp_file=False)
        except duckdb.IOException as error:
            raise OSError(str(error).rpartition(": ")[2].partition('"')[0]) from error
