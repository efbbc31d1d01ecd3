from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from recproof.data import demo, load
from recproof.errors import InputError
from tests.data.files import EXPECTED, HEADER, ROWS, cells


@pytest.mark.parametrize("kind", [object, "string", "category"])
def test_frames(kind):
    frame = pd.DataFrame(ROWS, columns=HEADER, index=[5, 5, 3, 2, 1, 0]).astype(kind)
    before = frame.copy()
    assert (
        cells(load(frame))
        == cells(load(frame.set_index(["user", "item"])))
        == cells(load(pd.DataFrame(ROWS)))
        == EXPECTED
    )
    pd.testing.assert_frame_equal(frame, before)


def test_typed_frames():
    frame = pd.DataFrame(
        {
            "user": [1.0, 2.0, 1.0, np.nan],
            "item": [2**62 + 1, "x", 2**62 + 1, None],
            "rating": pd.array([1, 0, 4, None], dtype="Int64"),
            "time": pd.to_datetime(["2021-01-01", "2020-01-01", "2020-06-01", None], utc=True),
        }
    )
    assert cells(load(frame)) == {("1", str(2**62 + 1)): 1, ("2", "x"): 0}


def test_a_frame_round_trip():
    ratings = demo(40, 10, 300, criteria=2)
    assert load(ratings.to_frame().sample(frac=1, random_state=0)).digest == ratings.digest


@pytest.mark.parametrize(
    ("column", "values"),
    [
        ("user", pd.array([1, 2, 1], "UInt8")),
        ("user", pd.Categorical([1.0, 2.0, 1.0], categories=[2.0, 9.0, 1.0])),
        ("user", np.array([1, 2, 1], ">i4")),
        ("user", [1, " 2 ", "1"]),
        ("rating", np.array([4, 0, 1], np.float16)),
        ("rating", np.array([4, 0, 1], np.longdouble)),
        ("rating", pd.arrays.SparseArray([4, 0, 1])),
        ("rating", [Decimal(4), "0", 1.0]),
        ("time", pd.to_datetime(["2021-01-01", None, "2020-01-01"]).tz_localize("Asia/Tokyo")),
        ("time", pd.to_datetime(["2021-01-01", "2020-01-01", "2020-01-01"]).date),
        ("time", pd.PeriodIndex(["2021-01-01", "2020-01-01", "2020-01-01"], freq="D")),
        ("tags", [["a"], {}, None]),
    ],
)
def test_odd_types(column, values):
    frame = pd.DataFrame({"user": [1, 2, 1], "item": "x", "rating": [4, 0, 1], "time": [9, 1, 5]} | {column: values})
    assert cells(load(frame)) == {("1", "x"): 4, ("2", "x"): 0}


@pytest.mark.parametrize("ids", [np.float32([1, 2**24]), np.float64([1, 2**53])])
def test_ids_that_lost_digits_as_floats_are_refused(ids):
    with pytest.raises(InputError, match=r"row 2: 'user' holds .* too long to have kept its digits"):
        load(pd.DataFrame({"user": ids, "item": "x"}))


def test_an_empty_frame_is_refused():
    with pytest.raises(InputError, match="no ratings"):
        load(pd.DataFrame(columns=HEADER))
