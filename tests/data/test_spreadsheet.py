import pandas as pd
import pytest

import recproof as rp
from recproof.data import read_columns

IDS = ["=x", "'=x", "-0gA", "+1", "@a", "'til", "-5", "plain"]


def frame(users):
    return pd.DataFrame({"user": users, "item": "-i", "rating": [n % 5 + 1 for n in range(len(users))]})


def test_saved_members_read_back(tmp_path):
    ratings = rp.load(frame(IDS))
    first = rp.recommend_groups(ratings, {"=g": IDS[:4], "h": IDS[4:]}, model="popularity", device="cpu", out=tmp_path)
    again = rp.recommend_groups(ratings, tmp_path / "members.csv", model="popularity", device="cpu")
    pd.testing.assert_frame_equal(again.members, first.members)


def test_saved_ratings_and_labels_read_back(tmp_path):
    ratings = rp.load(frame(IDS))
    poisoned = ratings.inject(ratings.matrix[:2])
    rp.save_fakes(poisoned, tmp_path)
    read = rp.load(tmp_path / "ratings.csv")
    pd.testing.assert_frame_equal(read.to_frame(), poisoned.ratings.to_frame())
    assert "escapes (') removed from user" in read.describe()
    assert read_columns(tmp_path / "labels.csv", "user", "label")[0].tolist() == read.users.tolist()


@pytest.mark.parametrize("users", [IDS, ["=x", "'=x"], ["'til", "til"], ["'", "a"]])
def test_other_apostrophes_belong_to_the_ids(tmp_path, users):
    frame(users).to_csv(tmp_path / "own.csv", index=False)
    assert rp.load(tmp_path / "own.csv").users.tolist() == sorted(users)


def test_only_text_files_have_escapes():
    assert rp.load(frame(["'=x", "a"])).users.tolist() == ["'=x", "a"]
