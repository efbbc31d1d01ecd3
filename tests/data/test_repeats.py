import json
import os
import subprocess
import sys

import numpy as np
import pytest

from tests.data.files import HEADER, cells, text


def test_agrees_with_a_dictionary_on_random_files(read):
    rng = np.random.default_rng(0)
    for _ in range(8):
        ids = ["".join(rng.choice(list("01aé-."), rng.integers(1, 12))) for _ in range(9)]
        rows = [(*rng.choice(ids, 2), str(rng.integers(11)), str(rng.integers(3))) for _ in range(60)]
        ratings = read(text("\t", (*HEADER, "timestamp"), rows))
        assert cells(ratings) == {(u, i): int(r) for u, i, r, _ in sorted(rows, key=lambda row: row[3])}
        assert f"repeats merged: {60 - ratings.nnz}" in ratings.describe()
        assert ratings.matrix.has_canonical_format


@pytest.mark.parametrize(("rule", "kept"), [("latest", 2), ("last", 3), ("first", 1)])
def test_repeats(read, rule, kept):
    content = (
        "user,item,rating,date,plot\na,x,1,2020-01-05,1\na,x,2,2020-11-01 10:00:00,2\nb,x,5,2020-01-01,5\na,x,3,,3\n"
    )
    ratings = read(content, duplicates=rule)
    assert ratings.matrix.data.tolist() == ratings.criteria["plot"].tolist() == [kept, 5]


@pytest.mark.parametrize(
    "dates",
    [
        ("01.02.2020", "31.01.2020"),
        ("31.01.2020 10:00", "31.01.2020 9:00"),
        ("01/02/2020", "31/01/2020"),
        ("2/1/2020 1:00 AM", "1/31/2020 11:00 PM"),
        ("1 Feb 2020", "31 Jan 2020"),
        ("2020-01-31T23:00:00-05:00", "2020-02-01T01:00:00Z"),
    ],
)
def test_dates_that_have_one_reading(read, dates):
    assert read("user,item,rating,date\na,x,1,{}\na,x,2,{}\n".format(*dates)).matrix.data.tolist() == [1]


def test_a_date_means_the_same_in_every_time_zone(tmp_path):
    (tmp_path / "r.csv").write_text("user,item,rating,date\na,x,1,1970-01-02\nb,x,2,1970-01-03 00:00\n")
    code = "import sys, recproof; print(recproof.load(sys.argv[1]).timestamps.tolist())"
    printed = subprocess.check_output(
        [sys.executable, "-c", code, tmp_path / "r.csv"], env=os.environ | {"TZ": "Asia/Tokyo"}
    )
    assert json.loads(printed) == [86400, 172800]
