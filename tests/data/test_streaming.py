"""Columns that leave DuckDB in many batches."""

import duckdb
import numpy as np
import pytest

from recproof.data import load
from recproof.data.sql import stream
from recproof.errors import InputError

ROWS = 400_000


@pytest.mark.parametrize("letter", ["e", "é"])
def test_texts_are_numbered_and_numbers_kept(letter):
    """Lengths from 0 to 9 bytes or more lie on both sides of the longest text that is its own key."""
    text = f"repeat(['0', '{letter}', ' '][i % 3 + 1], i % 4) || left((i * 7919 % 50021)::varchar, i % 7)"
    with duckdb.connect() as db:
        query = f"select {text}, i::float, i / 3, (i % 256)::utinyint from range({ROWS}) t(i)"
        (texts, codes), *numbers = stream(db.sql(query))
        expected, *values = zip(*db.sql(query).fetchall(), strict=True)
    assert texts.tolist() == list(dict.fromkeys(expected))
    assert tuple(texts[codes].tolist()) == expected
    assert [array.dtype for array in numbers] == [np.float32, np.float64, np.uint8]
    np.testing.assert_array_equal(numbers, values)


def test_no_rows():
    with duckdb.connect() as db:
        (texts, codes), values = stream(db.sql("select 'a', 1::float where false"))
    assert len(texts) == len(codes) == len(values) == 0


@pytest.mark.parametrize(("sql", "cause"), [("null::float", "nulls"), ("[1]", "format")])
def test_what_arrays_cannot_hold_raises(sql, cause):
    with duckdb.connect() as db, pytest.raises(duckdb.Error, match=cause):
        stream(db.sql(f"select {sql}"))


@pytest.mark.parametrize(("row", "cause"), [(b"a,b,1,2,3\n", "more cells"), (b"\xe9,b,1\n", "not UTF-8")])
@pytest.mark.parametrize("after", [0, ROWS])
def test_a_late_fault_does_not_pass_for_the_end_of_the_file(tmp_path, row, cause, after):
    good = b"a rather long user id,and a rather long item id,4\n"
    (tmp_path / "r.csv").write_bytes(b"user,item,rating\n" + good * ROWS + row + good * after)
    with pytest.raises(InputError, match=f"row {ROWS + 2}: .*{cause}"):
        load(tmp_path / "r.csv")
