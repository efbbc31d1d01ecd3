import pandas as pd
import pytest

from recproof.data import load, read_columns
from recproof.errors import InputError
from tests.data.files import EXPECTED, HEADER, ROWS, cells, workbook


@pytest.mark.parametrize(
    "content", ["g 007\nh NA\n", "GroupID,UserID\r\ng,007\r\n\r\nh,NA\r\n", "member;team;age\n007;g;3\nNA;h;4"]
)
def test_membership_files(tmp_path, content):
    (tmp_path / "groups").write_text(content)
    assert [column.tolist() for column in read_columns(tmp_path / "groups", "group", "user")[:2]] == [
        ["g", "h"],
        ["007", "NA"],
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,1\n,0\n", "row 2: the user is empty"),
        ("a,1,2\n", "expected the columns"),
        ("user,item\na,1\n", "expected the columns"),
    ],
)
def test_bad_label_files(tmp_path, content, message):
    (tmp_path / "labels").write_text(content)
    with pytest.raises(InputError, match=message):
        read_columns(tmp_path / "labels", "user", "label")


def test_one_workbook_may_hold_ratings_labels_and_groups(tmp_path):
    labels, groups = [(None, "user", "is_fake"), (None, 7, True), (None, "007", None)], [("team", "user"), ("g", 7)]
    (path := tmp_path / "all.xlsx").write_bytes(workbook(a=labels, b=[HEADER, *ROWS], c=groups))
    assert cells(load(path)) == EXPECTED
    users, texts, notes = read_columns(path, "user", "label")
    assert (users.tolist(), texts.tolist()) == (["7"], ["True"])
    assert notes == ["user=user, label=is_fake", "sheet 'a' of 3", "rows without a label skipped: 1"]
    assert read_columns(path, "group", "user")[0].tolist() == ["g"]


def test_a_trailing_separator_makes_no_column(tmp_path):
    (tmp_path / "labels").write_text("a;1;\nb;0;\n")
    assert read_columns(tmp_path / "labels", "user", "label")[1].tolist() == ["1", "0"]


@pytest.mark.parametrize("name", ["verified", "not_spam", "trusted"])
def test_a_label_that_may_mean_the_opposite_is_refused(name):
    with pytest.raises(InputError, match=f"the column {name} .* give a column label with 1 for fake"):
        read_columns(pd.DataFrame({"user": ["a", "b"], name: [1, 0]}), "user", "label")
