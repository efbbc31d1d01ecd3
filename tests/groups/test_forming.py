import numpy as np
import pandas as pd
import pytest

from recproof.data import demo, load
from recproof.errors import InputError
from recproof.groups.forming import GROUPINGS, form_groups, label_users, read_groups, share_of
from tests.doubles import from_dense, rescaled

RATINGS = demo(60, 30)


def members(groups, ratings=RATINGS):
    return groups.to_frame(ratings.users).groupby("group")["user"].agg(list).to_dict()


def test_the_papers_counts():
    assert [share_of(users, share) for users in (429, 1827) for share in (0.01, 0.05, 0.1)] == [4, 21, 43, 18, 91, 183]
    assert [share_of(items, share) for items in (491, 1471) for share in (0.01, 0.05)] == [5, 25, 15, 74]
    assert [share_of(25, 0.1), share_of(10, 0.01), share_of(10, 0.01, least=2)] == [3, 1, 2]


@pytest.mark.parametrize("grouping", GROUPINGS)
@pytest.mark.parametrize(("asked", "count"), [(1, 1), (7, 7), (0.1, 6), (60, 60)])
def test_everyone_is_in_one_group_whatever_the_scale(grouping, asked, count):
    groups = form_groups(RATINGS, asked, grouping, seed=1)
    assert groups.membership.shape == (count, 60)
    assert (groups.membership.sum(axis=0) == 1).all()
    assert (np.diff(groups.membership.sum(axis=1)) <= 0).all()
    assert members(groups) == members(form_groups(rescaled(RATINGS, -10, 10), asked, grouping, seed=1))


def test_random_groups_are_even_and_follow_the_seed():
    first, second = (label_users(RATINGS, "random", 7, seed) for seed in (0, 1))
    assert np.ptp(np.bincount(first)) == 1
    assert (first != second).any()


def test_raw_rows_cluster_by_level_and_centered_rows_by_taste():
    ratings = from_dense([[5, 4, 5, 4], [4, 5, 4, 5], [2, 1, 2, 1], [1, 2, 1, 2]])
    raw, centered = (label_users(ratings, grouping, 2, 0) for grouping in GROUPINGS[:2])
    assert (raw == raw[0]).tolist() == [True, True, False, False]
    assert (centered == centered[0]).tolist() == [True, False, True, False]


@pytest.mark.parametrize("count", [0, -1, 2.5, 61, np.nan, "3"])
def test_an_impossible_number_of_groups_is_refused(count):
    with pytest.raises(InputError, match="from 1 to the 60 users"):
        form_groups(RATINGS, count, "random", 0)


def test_a_file_a_frame_and_a_dict_give_the_same_overlapping_groups(tmp_path):
    expected = {"007": ["01", "02"], "7": ["02", "59"]}
    frame = pd.DataFrame({"UserID": ["59", "02", "01", "02", "02"], "GroupID": ["7", "7", "007", "007", "007"]})
    frame.to_csv(tmp_path / "members.csv", index=False)
    for source in (tmp_path / "members.csv", frame, expected):
        groups = read_groups(source, RATINGS)
        assert (members(groups), len(groups.notes), groups.membership.sum()) == (expected, 1, 4)


def test_members_without_ratings_are_named_and_left_out():
    groups = read_groups({"a": ["01", "02", "new"], "b": ["new"]}, RATINGS)
    assert members(groups) == {"a": ["01", "02"]}
    assert "1 of the 3 members have no ratings in demo ('new')" in groups.notes[1]
    assert "no list ('b')" in groups.notes[2]


@pytest.mark.parametrize(
    ("source", "cause"),
    [({"a": [1, 2, 30]}, "same user ids"), ({}, "at least one"), ({"a": []}, "at least one"), ({"a": "01"}, "a list")],
)
def test_unusable_groups_are_refused(source, cause):
    with pytest.raises(InputError, match=cause):
        read_groups(source, RATINGS)


def test_real_groups_overlap(real_data):
    groups = read_groups(real_data / "itm-rec/group.csv", load(real_data / "itm-rec/ratings.csv"))
    assert groups.membership.sum(axis=0).max() > 1
    assert len(groups.ids) > 130


@pytest.mark.parametrize("rows", [[("family", "ann"), ("work", "17"), ("work", "18")], [("team", "ann"), ("b", "bob")]])
def test_a_first_member_is_not_taken_for_a_header(tmp_path, rows):
    ratings = load(pd.DataFrame({"user": ["ann", "bob", "17", "18", "user"], "item": "x"}))
    for header in ("", "group,user\n", "crew,who\n"):
        (tmp_path / "members.csv").write_text(header + "".join(f"{group},{user}\n" for group, user in rows))
        frame = read_groups(tmp_path / "members.csv", ratings).to_frame(ratings.users)
        assert set(frame.itertuples(index=False, name=None)) == set(rows)


def test_a_group_is_any_collection_of_ids_but_not_one_id():
    assert members(read_groups({"a": iter(["01", "02"])}, RATINGS)) == {"a": ["01", "02"]}
    with pytest.raises(InputError, match="a list of at least one user id"):
        read_groups({"a": 5}, RATINGS)
