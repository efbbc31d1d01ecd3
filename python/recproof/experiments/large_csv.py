"""Tables with a row per rating, which pandas writes too slowly."""

from pathlib import Path

import pandas as pd

from recproof.experiments.files import replacing, spreadsheet_safe


def write_large_csv(path: Path, table: pd.DataFrame) -> None:
    """Stream the table to `path`, which appears whole or not at all, with no text that a spreadsheet would run."""
    import duckdb

    with replacing(path) as partial, duckdb.connect(config={"autoinstall_known_extensions": False}) as db:
        db.execute("set enable_progress_bar = false")
        try:
            db.from_df(spreadsheet_safe(table)).write_csv(str(partial.absolute()), use_tmp_file=False)
        except duckdb.IOException as error:
            raise OSError(str(error).rpartition(": ")[2].partition('"')[0]) from error
