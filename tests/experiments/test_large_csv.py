import pandas as pd
import pytest

from recproof.experiments.files import to_csv
from recproof.experiments.large_csv import write_large_csv

TEXTS = ["=x", "'=x", "-0gA", "+1", "@a", "\tb", "-5", "-5.5", "007", 'a,"b"', "a=b", "Zoë", None]


@pytest.mark.parametrize("kind", [object, "string", "category"])
def test_it_writes_what_pandas_does(tmp_path, kind):
    table = pd.DataFrame({'="id"': pd.Series(TEXTS, dtype=kind), "rating": -1.5, "none": None})[::-1]
    write_large_csv(tmp_path / "large.csv", table)
    assert (tmp_path / "large.csv").read_text("utf-8") == to_csv(table)
