import pandas as pd
import pytest

from recproof.data import load
from recproof.detectors.labels import read_labels
from recproof.errors import InputError


def test_a_first_label_is_not_taken_for_a_header(tmp_path):
    ratings = load(pd.DataFrame({"user": ["123", "456", "ab12"], "item": "x"}))
    (tmp_path / "labels.csv").write_text("ab12,true\n123,false\n456,false\n")
    assert read_labels(tmp_path / "labels.csv", ratings)[0].tolist() == [0, 0, 1]


def test_a_column_that_marks_real_accounts_is_not_read_as_fakes():
    ratings = load(pd.DataFrame({"user": ["a", "b"], "item": ["x", "x"], "rating": [1, 5]}))
    with pytest.raises(InputError, match="is_real seems to mark real accounts"):
        read_labels(pd.DataFrame({"user": ["a", "b"], "is_real": [1, 0]}), ratings)
