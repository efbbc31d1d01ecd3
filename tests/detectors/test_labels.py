import pandas as pd

from recproof.data import load
from recproof.detectors.labels import read_labels


def test_a_first_label_is_not_taken_for_a_header(tmp_path):
    ratings = load(pd.DataFrame({"user": ["123", "456", "ab12"], "item": "x"}))
    (tmp_path / "labels.csv").write_text("ab12,true\n123,false\n456,false\n")
    assert read_labels(tmp_path / "labels.csv", ratings)[0].tolist() == [0, 0, 1]
