import numpy as np
import pandas as pd
import pytest

import recproof as rp
from recproof.data import Scale
from recproof.detectors import DETECTORS
from recproof.detectors.calibration import at_own_prevalence
from recproof.metrics.detection import detection
from tests.detectors.campaigns import CLEAN, attacked
from tests.doubles import rescaled

FOREST = "forest(trees=20)"


def flagged(frame):
    return set(frame["user"][frame["flagged"]])


def test_a_clean_file_comes_back_empty():
    frame = rp.scan(CLEAN)
    assert list(frame) == ["user", "score", "flagged", "reason"]
    assert sorted(frame["user"]) == CLEAN.users.tolist()
    assert frame["score"].is_monotonic_decreasing
    assert frame["score"].between(0, 0.5, inclusive="left").all()
    assert (flagged(frame), frame.attrs["items"]) == (set(), [])


@pytest.mark.parametrize("attack", ["copy", "average", "love-hate", "targets-only", "copy(intent=nuke)"])
def test_a_campaign_is_flagged_with_its_items_and_no_bystander(attack):
    (ratings, _, fake), targets = attacked(attack)
    frame, ids = rp.scan(rescaled(ratings, 0, 100)), ratings.items[targets]
    intent, verb, end = ("nuke", "buries", 0) if "nuke" in attack else ("push", "pushes", 100)
    assert flagged(frame) == set(ratings.users[fake]) == set(frame["user"][frame["score"] >= 0.5])
    assert frame["reason"][:30].str.endswith(f"{verb} {', '.join(ids)}").all()
    items = pd.DataFrame(frame.attrs["items"]).set_index("item").sort_index()
    assert (list(items.index), set(items["intent"]), set(items["accounts"])) == (list(ids), {intent}, {30})
    real = CLEAN.matrix[:, targets].sum(0) / CLEAN.item_counts[targets] * 25 - 25
    np.testing.assert_allclose(items["mean_without"], real, rtol=1e-5)
    np.testing.assert_allclose(
        items["mean"], (real * CLEAN.item_counts[targets] + 30 * end) / ratings.item_counts[targets], rtol=1e-5
    )


def test_mixed_levels_and_implicit_feedback():
    (ratings, _, fake), targets = attacked(fakes=70)
    pushes = np.isin(ratings.rows, fake) & np.isin(ratings.matrix.indices, targets)
    mixed = ratings.with_values(ratings.matrix.data - pushes * np.random.default_rng(0).integers(2, size=ratings.nnz))
    ones = ratings.with_values(np.ones(ratings.nnz)).matrix
    for data in mixed, rp.Ratings(ones, ratings.users, ratings.items, Scale.infer(ones.data)):
        assert flagged(rp.scan(data)) == set(ratings.users[fake])


@pytest.mark.parametrize("real_labels", [0, 80])
def test_labels_find_more_of_their_kind_and_the_signals_still_find_another(real_labels):
    (first, real, known), _ = attacked("average", 0, 40)
    other = attacked()[0]
    ratings, rows, new = first.inject(other.ratings.matrix[other.fake], seed=1)
    known, real = ratings.users[rows[known]], ratings.users[rows[real]]
    assert flagged(rp.scan(ratings)) == set(ratings.users[new])
    frame = rp.scan(
        ratings, pd.Series(dict.fromkeys(known[:20], 1) | dict.fromkeys(real[:real_labels], 0)), detector=FOREST
    )
    assert set(ratings.users[new]) <= flagged(frame)
    assert len(flagged(frame) & set(known[20:])) >= 15
    assert len(flagged(frame) & set(real)) <= 0.01 * len(real)
    assert frame["reason"][frame["user"].isin(known)].str.contains("resembles the labeled fakes: .*obscure").any()


class Remembers:
    needs_labels = True

    def fit(self, ratings, labels):
        self.labels = labels

    def scores(self):
        return np.nan_to_num(self.labels, nan=0.5)


def test_no_labeled_account_is_scored_by_a_fit_that_saw_its_label():
    labels = pd.Series(np.random.default_rng(0).integers(2, size=600), CLEAN.users)
    assert (rp.scan(CLEAN, labels[:400], detector=Remembers())["score"] == 0.5).all()
    frame = rp.scan(CLEAN, labels, detector=FOREST)
    assert detection(frame["score"].to_numpy(), labels[frame["user"]].to_numpy() == 1)["auc"] < 0.58


def test_chances_move_to_the_share_of_fakes_in_the_file():
    rng = np.random.default_rng(0)
    fake, labels = np.r_[np.arange(400) < 200, rng.random(10_000) < 0.05], np.full(10_400, np.nan)
    labels[:400] = fake[:400]
    chances = at_own_prevalence(1 / (1 + np.exp(-rng.normal(3 * fake - 1.5))), labels)
    assert chances[400:].mean() == pytest.approx(0.05, abs=0.02)


@pytest.mark.parametrize("name", DETECTORS)
def test_every_detector_scores_every_account(name):
    frame = rp.scan(
        CLEAN, dict.fromkeys(CLEAN.users[:20], 1) | dict.fromkeys(CLEAN.users[20:], 0), detector=DETECTORS.tiny(name)
    )
    assert np.isfinite(frame["score"]).all()
    assert frame["reason"].str.len().all()
    if name in ("pca", "fap"):
        assert frame["flagged"].mean() < 0.03


def test_labels_come_in_any_form_and_absent_users_are_counted(tmp_path):
    ratings = rp.load(CLEAN.to_frame().astype({"user": int}))
    labels = pd.Series([1, 0, 0, np.nan, 1], [7, 8, 9, 10, 5000])
    table = labels.dropna().astype(bool).rename_axis("user").reset_index(name="label")
    table.to_csv(tmp_path / "labels", index=False)
    for source in labels, labels.to_dict(), table, tmp_path / "labels":
        notes = rp.scan(ratings, source, detector=FOREST).attrs["notes"]
        assert "1 fake and 2 real accounts; 1 more have no ratings" in notes[0]
        assert "do not use the labels" in notes[1]


@pytest.mark.parametrize(
    ("labels", "detector", "words"),
    [
        ({"001": "spam"}, None, "user 001 has the label 'spam'"),
        (pd.Series([0, 1], ["001", "001"]), None, "both fake and real"),
        ({1: 1}, None, "none of its 1 users"),
        ({}, None, "it has no rows"),
        ([0, 1], None, "Series or dict"),
        (None, "pop-sad", "--labels"),
        ({"001": 1}, "pop-sad", "both labels"),
        ({"001": 0}, "fap", "labeled fake"),
    ],
)
def test_bad_labels_are_named(labels, detector, words):
    with pytest.raises(rp.InputError, match=words):
        rp.scan(CLEAN, labels, detector=detector)


@pytest.mark.parametrize(
    "file",
    [
        "ml-100k/u.data",
        "filmtrust/ratings.txt",
        "yahoo-movies/ym10.csv",
        "amazon-apps/ratings.tsv.gz",
        "ml-1m/ratings.dat.gz",
    ],
)
def test_public_data_comes_back_nearly_empty(real_data, file):
    assert rp.scan(real_data / file)["flagged"].mean() < 0.005


@pytest.mark.parametrize(("labeled", "least"), [(True, 0.97), (False, 0.83)])
def test_the_real_spammers_are_found(real_data, labeled, least):
    labels = pd.read_csv(real_data / "amazon-spam/labels.txt", sep="\t", header=None, index_col=0)[1]
    frame = rp.scan(real_data / "amazon-spam/profiles.txt", labels if labeled else None)
    assert detection(frame["score"].to_numpy(), labels[frame["user"]].to_numpy() == 1)["auc"] >= least
