import numpy as np
import pandas as pd
import pytest

import recproof as rp
from recproof.attacks import ATTACKS
from recproof.cli import run
from recproof.data import demo
from recproof.experiments.detection import Halves, other_families
from recproof.experiments.trial import Protocol, Trial
from recproof.protocols import Detector, Model
from recproof.report import render
from tests.doubles import ItemMean

RATINGS = demo(200, 150)
TARGETS = np.argsort(RATINGS.item_counts)[30:33]
GRID = {"sizes": 0.1, "targets": RATINGS.items[TARGETS].tolist(), "seeds": 1, "device": "cpu"}
PROTOCOLS = ("new", "known", "unknown")


def audit(detectors, attacks="random", models=None, **settings):
    return rp.audit(RATINGS, models or ItemMean(), attacks, detectors=detectors, **GRID | settings)


def is_fake(ratings):
    return ~np.isin(ratings.users, RATINGS.users)


class Cheats(Detector):
    """Knows the real ids, which no detector does."""

    def _fit(self, ratings):
        self.fake = is_fake(ratings)

    def scores(self):
        return self.fake.astype(float)


class Remembers:
    needs_labels = True

    def fit(self, ratings, labels):
        assert not hasattr(self, "labels")
        self.labels = labels

    def scores(self):
        return np.nan_to_num(self.labels, nan=0.5)


class Position(Cheats):
    def scores(self):
        return np.arange(len(self.fake), dtype=float)


def test_removing_exactly_the_fakes_restores_the_clean_hit_rate():
    row = audit(Cheats()).tables["detection"].iloc[0]
    assert (row[["auc", "average_precision", "recall_at_1pct", "oracle_recall", "f1", "accuracy"]] == 1).all()
    assert (row["protocol"], row["false_alarms"], row["clean_flagged"], row["relabeled_auc"]) == (
        "unlabeled",
        0,
        0,
        0.5,
    )
    assert row["removed_hit_rate"] == row["clean_hit_rate"] < row["hit_rate"] - 0.5


def test_no_protocol_scores_a_user_whose_label_was_shown():
    table = audit(Remembers(), protocols=PROTOCOLS).tables["detection"]
    assert tuple(table["protocol"]) == PROTOCOLS
    assert (table[["auc", "permuted_auc", "relabeled_auc"]] == 0.5).all(axis=None)
    np.testing.assert_allclose(table["average_precision"], 20 / 220)
    assert table["removed_hit_rate"].equals(table["hit_rate"].rename("removed_hit_rate"))


def test_the_row_of_a_fake_says_nothing():
    table = audit(Position(), seeds=5, removal=False).tables["detection"]
    assert table["auc"].mean() == pytest.approx(0.5, abs=0.1)


def test_the_detector_sees_what_the_model_sees_and_is_told_nothing():
    seen = {}

    class Spy(Cheats, Model):
        def _fit(self, ratings):
            super()._fit(ratings)
            seen.setdefault(self.seed, []).append(ratings.digest)

        fit, _score = Model.fit, lambda self, users: np.zeros((len(users), 150))

    audit(Spy(), models=Spy(), removal=False)
    model, detector = seen.values()
    assert sorted(model) == sorted(detector)
    assert len(set(model)) == 2


def test_fap_gets_a_tenth_of_the_fakes_and_no_credit_for_them():
    shown = []

    class Seeded(Cheats):
        needs_labels, seed_share = True, 0.1

        def _learn(self, labels):
            shown.append((np.nansum(labels), np.isfinite(labels).sum()))
            self.fake = labels == 1

    table = audit(Seeded(), protocols=PROTOCOLS, removal=False).tables["detection"]
    assert set(shown) == {(2, 2)}
    assert (table["auc"] == 0.5).all()


def test_a_new_campaign_shares_no_target_or_template_with_the_taught_one():
    trial = Trial(RATINGS, Protocol(), 0, "cpu")
    halves = Halves(trial, ATTACKS.create("copy"))
    poisoned = halves.poison(TARGETS, 20)
    ratings, fake, taught, rows = halves.case(poisoned, TARGETS, "new")
    dense = ratings.matrix.toarray()
    np.testing.assert_array_equal(dense[rows], poisoned.ratings.matrix.toarray())
    np.testing.assert_array_equal(fake, is_fake(ratings))
    assert [np.sum(fake & taught), np.sum(fake & ~taught), np.sum(~fake & taught)] == [20, 20, 100]
    pushed = [set(np.flatnonzero((dense[fake & side] == 5).all(0))) for side in (taught, ~taught)]
    assert (len(pushed[0]), pushed[1], pushed[0] & pushed[1]) == (3, set(TARGETS), set())
    for side in taught, ~taught:
        copies = dense[fake & side][:, None]
        agreeing = ((copies == dense[~fake & side]) & (copies > 0)).sum(2).max(1)
        assert np.median(agreeing / ((copies > 0).sum((1, 2)) - 3)) >= 1


@pytest.mark.parametrize(
    ("attack", "left_out"),
    [
        ("bandwagon", {"random", "bandwagon"}),
        ("gsagen-loose-average", {"average", "average-popular"}),
        ("love-hate(intent=nuke)", {"segment", "love-hate"}),
        ("copy", set()),
    ],
)
def test_an_unknown_attack_is_taught_by_other_families(attack, left_out):
    attack = ATTACKS.resolve(attack)
    teachers = other_families(attack)
    every = {"random", "bandwagon", "average", "average-popular", "segment", "love-hate"}
    assert {ATTACKS.label(teacher).partition("(")[0] for teacher in teachers} == every - left_out
    assert {teacher.intent for teacher in teachers} == {attack.intent}


def test_the_controls_find_nothing_where_the_detector_finds_the_attack():
    means = (
        audit("pop-sad", seeds=6, protocols=["known", "new"], removal=False).tables["detection"].mean(numeric_only=True)
    )
    assert means["auc"] > 0.85
    assert means[["permuted_auc", "relabeled_auc"]].between(0.4, 0.6).all()


def test_a_row_does_not_depend_on_the_rest_of_the_grid_and_the_audit_not_on_the_detectors(tmp_path):
    grid = {"attacks": ["copy", "random"], "sizes": [0.05, 0.1], "joint": False}
    whole = audit(["pca", "pop-sad"], **grid, protocols=["known", "new"], defenses="residual", out=tmp_path)
    table = rp.load_result(tmp_path).tables["detection"]
    row = table.query("attack == 'random' and size == 0.1 and protocol == 'new'").reset_index(drop=True)
    pd.testing.assert_frame_equal(row, audit("pop-sad", joint=False).tables["detection"])
    pd.testing.assert_frame_equal(whole.table, audit(None, **grid, defenses=["none", "residual"]).table)


@pytest.mark.parametrize(("size", "intent"), [(0.001, "push"), (0.1, "nuke")])
def test_a_single_fake_and_a_nuke_get_a_page(size, intent):
    result = audit(["fap", "pop-sad"], protocols=PROTOCOLS, sizes=size, intent=intent, targets=2)
    assert len(result.tables["detection"]) == 6
    page = render(result)
    assert all(text in page for text in ("Would they be caught?", "against its detectability", "Shuffled labels"))


def test_the_command(capsys):
    command = ["audit", "demo", "--models", "popularity", "--attacks", "random", "--sizes", "3%", "--seeds", "1"]
    assert run([*command, "--detectors", "pca", "--no-removal"]) == 0
    assert "is pca (AUC 1.00)" in capsys.readouterr().out
    for options, words in [
        (["--detectors", "x"], "unknown detector"),
        (["--detectors", "pca", "--protocols", "x"], "known"),
    ]:
        assert run([*command, *options]) == 2
        assert words in capsys.readouterr().err
