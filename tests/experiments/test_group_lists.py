import numpy as np
import pandas as pd
import pytest

import recproof as rp
from recproof.data import demo
from recproof.experiments import resources
from recproof.models import MODELS
from tests.doubles import Favors

RATINGS = demo(30, 20, criteria=2)


@pytest.mark.parametrize("name", MODELS)
def test_any_model_supplies_the_scores(name):
    lists = rp.recommend_groups(RATINGS, groups=4, model=MODELS.tiny(name), n=3)
    assert lists.table["rank"].tolist() == [1, 2, 3] * 4
    assert ("rating" in lists.table) == MODELS.tiny(name).predicts_ratings
    assert sorted(lists.members["user"]) == RATINGS.users.tolist()


def test_an_own_model_decides_the_list():
    unrated = RATINGS.keep(RATINGS.matrix.indices != 13)
    assert set(rp.recommend_groups(unrated, groups=3, model=Favors([13]), n=1).table["item"]) == {"13"}


def test_the_three_ways_to_predict_differ_and_share_their_groups():
    ways = [{}, {"model": "user-knn(across=average)"}, {"aggregation_function": "global"}]
    made = [rp.recommend_groups(RATINGS, groups=5, **way) for way in ways]
    assert len({lists.table.to_csv() for lists in made}) == 3
    assert len({lists.members.to_csv() for lists in made}) == 1


def test_implicit_feedback_has_a_default_model():
    implicit = rp.load(RATINGS.to_frame()[["user", "item"]])
    assert len(rp.recommend_groups(implicit, groups=2, n=4).table) == 8


def test_saved_members_give_the_same_lists_and_nothing_is_overwritten(tmp_path):
    first = rp.recommend_groups(RATINGS, groups=4, out=tmp_path)
    saved = pd.read_csv(tmp_path / "lists.csv", dtype=str)
    assert saved["item"].tolist() == first.table["item"].tolist()
    pd.testing.assert_frame_equal(rp.recommend_groups(RATINGS, tmp_path / "members.csv").table, first.table)
    with pytest.raises(rp.InputError, match="--force"):
        rp.recommend_groups(RATINGS, groups=2, out=tmp_path)
    with pytest.raises(rp.InputError, match="is the input"):
        rp.recommend_groups(RATINGS, tmp_path / "members.csv", out=tmp_path, force=True)
    assert pd.read_csv(tmp_path / "lists.csv", dtype=str).equals(saved)
    rp.recommend_groups(RATINGS, groups=2, out=tmp_path, force=True)
    assert pd.read_csv(tmp_path / "lists.csv")["group"].nunique() == 2


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"strategy": "median"}, "choose from average"),
        ({"n": 0}, "at least 1"),
        ({"threshold": 7}, "outside the scale"),
        ({"grouping": "friends"}, "choose from kmeans"),
        ({"skip_rated_by": "some"}, "skip_rated_by must be"),
        ({"aggregation_function": "group"}, "scope must be"),
        ({"members": {"a": ["01"]}, "groups": 3}, "leave out groups"),
        ({"members": "no-such-file.csv"}, "no-such-file.csv"),
    ],
)
def test_bad_settings_are_refused(options, cause):
    with pytest.raises(rp.InputError, match=cause):
        rp.recommend_groups(RATINGS, **options)


def test_a_group_too_large_for_memory_is_refused(monkeypatch):
    monkeypatch.setattr(resources, "free_memory", lambda jobs: 10**6)
    with pytest.raises(rp.InputError, match="scoring the largest group needs"):
        rp.recommend_groups(RATINGS, groups=1)


@pytest.mark.parametrize(
    "way", [{"model": "user-knn(similarity=euclidean)"}, {"aggregation_function": "user"}], ids=str
)
def test_real_criteria_with_empty_cells(way, real_data):
    ratings = rp.load(real_data / "tripadvisor/ratings.csv.gz", rating="c0").subset(users=600, items=800)
    assert all(np.isnan(values).any() for values in ratings.criteria.values())
    table = rp.recommend_groups(ratings, **way).table
    assert len(table) == 300
    assert table["rating"].between(1, 5).all()
