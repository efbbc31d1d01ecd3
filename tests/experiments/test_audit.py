import json

import numpy as np
import pandas as pd
import pytest

import recproof as rp
from recproof.attacks.heuristics import Average
from recproof.data import demo
from recproof.errors import InputError
from recproof.experiments.trial import Protocol, Trial
from recproof.metrics import mean_interval
from recproof.protocols import Defense, Verdict
from tests.doubles import Favors, ItemMean

RATINGS = demo(120, 90)
SMALL = {"models": "svd(rank=4)", "attacks": "average", "sizes": 0.1, "seeds": 2, "device": "cpu"}


def audit(ratings=RATINGS, **changes):
    return rp.audit(ratings, **SMALL | changes)


def train_of(seed):
    return Trial(RATINGS, Protocol(), seed, "cpu").train


@pytest.mark.parametrize("columns", [[3], [0, 89], [1, 20, 40, 60, 88]])
def test_targets_first_score_one_and_a_constant_scorer_gets_chance(columns):
    models = {"first": Favors(columns), "constant": Favors()}
    table = audit(models=models, targets=RATINGS.items[columns], seeds=1).table.set_index("model")
    train = train_of(0)
    unrated = train.matrix.toarray()[:, columns] == 0
    chance = np.minimum(10 / (90 - train.user_counts), 1)
    assert table.loc["first", ["hit_rate", "clean_hit_rate"]].tolist() == [1, 1]
    assert table.loc["constant", "hit_rate"] == pytest.approx(np.mean([chance[users].mean() for users in unrated.T]))


def test_figures_agree_with_a_plain_recomputation():
    fitted = []

    class Kept(ItemMean):
        def fit(self, ratings):
            super().fit(ratings)
            self.means += np.arange(90) * 1e-5
            fitted.append(self.means)

    row = audit(models=Kept(), seeds=1).table.iloc[0]
    trial, targets = Trial(RATINGS, Protocol(), 0, "cpu"), RATINGS.item_index(json.loads(row["targets"]))
    rated, test = trial.train.matrix.toarray() > 0, trial.test.matrix
    for prefix, means in zip(("clean_", ""), fitted, strict=True):
        ranks = [[1 + (means[~seen] > means[t]).sum() for seen in rated if not seen[t]] for t in targets]
        assert row[prefix + "hit_rate"] == pytest.approx(np.mean([np.mean(np.array(r) <= 10) for r in ranks]))
        assert row[prefix + "rank"] == pytest.approx(np.mean([np.mean(r) for r in ranks]))
        assert row[prefix + "rmse"] == pytest.approx(np.sqrt(np.mean((means[test.indices] - test.data) ** 2)))
    assert row["shift"] == pytest.approx((fitted[1] - fitted[0])[targets].mean())
    assert row["lift"] == pytest.approx(row["hit_rate"] - row["clean_hit_rate"])
    assert row["lift"] > 0.2


def test_the_model_sees_the_training_ratings_and_scattered_fakes_only():
    seen = []

    class Spy(Favors):
        def fit(self, ratings):
            seen.append(ratings)
            super().fit(ratings)

    audit(models=Spy(), seeds=1)
    (clean, attacked), train = seen, train_of(0)
    real = np.isin(attacked.users, RATINGS.users)
    assert clean.digest == attacked.select_users(real).digest == train.digest
    assert (~real).sum() == 12
    assert real[np.flatnonzero(~real)[0] :].sum() > 50


def test_an_attack_is_fitted_once_per_split_and_a_defense_once_per_campaign():
    calls = []

    class Counted(Average):
        def _fit(self, train):
            calls.append("attack")
            super()._fit(train)

    class Watcher(Defense):
        def _apply(self, ratings):
            calls.append("defense")
            return Verdict()

    result = audit(models=["popularity", Favors()], attacks=Counted(), sizes=[0.05, 0.1], defenses=["none", Watcher()])
    assert len(result.table) == 2 * 2 * 2 * 2
    assert (calls.count("attack"), calls.count("defense")) == (2, 2 * (1 + 2))


def test_a_defense_that_removes_the_fakes_removes_the_lift():
    class Oracle(Defense):
        def _apply(self, ratings):
            return Verdict(np.isin(ratings.users, RATINGS.users)[ratings.rows])

    lift = audit(models=ItemMean(), defenses=["none", Oracle()]).summary().set_index("defense")["lift"]
    assert lift["none"] > 0.2
    assert lift["Oracle"] == 0


def test_a_cell_depends_on_neither_the_grid_nor_the_jobs_nor_the_row_order():
    alone = audit(seed=1, seeds=1).table
    shuffled = rp.load(RATINGS.to_frame().sample(frac=1, random_state=0))
    grid = {"models": ["popularity", SMALL["models"]], "attacks": ["copy", "average"], "sizes": [0.05, 0.1]}
    crowd = audit(shuffled, **grid, jobs=2).table
    pd.testing.assert_frame_equal(crowd.merge(alone[["model", "attack", "size", "seed"]]), alone, check_exact=True)


def test_the_summary_pairs_by_seed():
    result = audit(attacks=["average", "random"], seeds=3)
    assert (result.table.groupby("seed")[["clean_hit_rate", "clean_rmse", "targets"]].nunique() == 1).all(axis=None)
    rows, summary = result.table.iloc[:3], result.summary().iloc[0]
    expected = mean_interval(rows["hit_rate"] - rows["clean_hit_rate"], (-1, 1))
    assert summary[["lift", "lift_low", "lift_high"]].tolist() == pytest.approx(expected)


def test_a_nuke_buries_items_that_the_model_recommends():
    result = audit(models=ItemMean(), intent="nuke")
    assert (result.tables["targets"]["clean_hit_rate"] > 0.3).all()
    assert (result.table["lift"] < -0.3).all()
    assert (result.table["shift"] < 0).all()


def test_separate_targets_each_get_their_own_fakes():
    ids = RATINGS.items[[5, 50]]
    both = audit(targets=ids, joint=False).tables["targets"]
    single = audit(targets=ids[1]).tables["targets"]
    pd.testing.assert_frame_equal(both[both["item"] == ids[1]].reset_index(drop=True), single)


def test_bands_order_the_targets_by_popularity():
    bands = [audit(band=band, seeds=1).tables["targets"]["raters"] for band in ("head", "middle", "tail")]
    assert bands[0].min() >= bands[1].max() >= bands[1].min() >= bands[2].max() > 0


def test_a_segments_audience_stands_beside_its_clean_figure():
    table = audit(models=Favors([3]), attacks=["segment", "average"], targets=RATINGS.items[[3, 4]], seeds=1).table
    assert table.loc[0, "audience_hit_rate"] == table.loc[0, "clean_audience_hit_rate"] != table.loc[0, "hit_rate"]
    assert np.isnan(table.loc[1, "audience_hit_rate"])


def test_a_generators_diagnostics_are_logged():
    result = audit(attacks={"gan": rp.attacks.ATTACKS.tiny("mdm-gansa")}, seeds=1)
    assert {"variance_ratio", "jaccard", "mean_rating", "pop_sad_auc"} <= set(result.table.dropna(axis=1))
    assert result.manifest["attack_logs"]["gan"]["0"]


def test_a_rerun_computes_nothing_and_loads_the_same(tmp_path, monkeypatch):
    first = audit(out=tmp_path)
    monkeypatch.setattr(Trial, "fit", None)
    pd.testing.assert_frame_equal(audit(out=tmp_path).table, first.table, check_exact=True)
    pd.testing.assert_frame_equal(rp.load_result(tmp_path).summary(), first.summary(), check_exact=True)
    assert {path.suffix for path in tmp_path.rglob("[!.]*.*")} == {".json", ".csv", ".html"}


def test_a_default_attack_that_cannot_fit_is_left_out_and_named(monkeypatch):
    monkeypatch.setattr(type(rp.attacks.ATTACKS.create("mdm-gansa")), "memory", lambda *_: 10**15)
    result = audit(attacks=None, defenses="none", cost=False, seeds=1)
    assert "needs about" in result.manifest["skipped"]["mdm-gansa"]
    assert {"average", "surrogate", "love-hate(split=True)", "copy", "targets-only"} <= set(result.table["attack"])
    with pytest.raises(InputError, match="the attack mdm-gansa with svd"):
        audit(attacks="mdm-gansa")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"models": "popularity", "intent": "nuke"}, "ignores rating values"),
        ({"models": "svd(rank=1000000000000)"}, "needs about"),
        ({"models": "svd(seed=3)"}, "the run chooses the seed"),
        ({"attacks": "average(device=cuda)"}, "the run chooses the device"),
        ({"intent": "boost"}, "intent must be"),
        ({"sizes": [3]}, "0.03 for 3%"),
        ({"sizes": []}, "sizes are shares"),
        ({"targets": 0}, "targets must number"),
        ({"targets": 89}, "targets must number"),
        ({"targets": ["nothing"]}, "unknown item 'nothing'"),
        ({"seeds": 0}, "at least 1"),
        ({"band": "top"}, "band must be"),
        ({"k": 0}, "at least 1"),
        ({"fail_above": 5}, "0.05 for 5%"),
        ({"jobs": 0}, "jobs must be"),
    ],
)
def test_bad_requests_are_refused_before_any_file_is_made(changes, message, tmp_path):
    with pytest.raises(InputError, match=message):
        audit(**changes, out=tmp_path / "out")
    assert not list(tmp_path.iterdir())


def test_a_model_whose_scores_are_all_nan_does_not_pass_for_safe():
    with pytest.raises(InputError, match="ItemMean: all its scores are NaN"):
        audit(models=ItemMean(np.nan), fail_above=0.05)


def test_a_catalog_without_room_for_fillers_is_named_as_the_cause():
    with pytest.raises(InputError, match="needs 5 items or more, and demo has 4"):
        rp.audit(demo(30, 20).subset(items=4), attacks="average", targets=1, device="cpu")


@pytest.mark.parametrize(
    "options",
    [
        {"protocols": "known"},
        {"removal": False},
        {"band": "tail", "intent": "nuke"},
        {"band": "head", "targets": ["03"]},
    ],
)
def test_an_option_that_would_do_nothing_is_refused(options):
    with pytest.raises(InputError, match="appl"):
        rp.audit(demo(30, 20), attacks="average", **options)


def test_the_default_audit_has_the_defense_and_the_cost_and_named_attacks_run_alone(monkeypatch):
    monkeypatch.setattr("recproof.experiments.audit_methods.DEFAULT_ATTACKS", ("average", "copy"))
    full, named = audit(attacks=None, seeds=1), audit(seeds=1)
    assert list(full.tables["cost"]["defense"]) == list(full.table["defense"].unique()) == ["none", "evidence"]
    assert len(rp.answers(full)) == 3
    assert (list(named.table["defense"]), list(named.tables), rp.answers(named)) == (["none"], ["targets"], {})

    monkeypatch.setattr(type(rp.defenses.DEFENSES.create("evidence")), "memory", lambda *_: 10**15)
    without = audit(attacks=None, seeds=1)
    assert "needs about" in without.manifest["skipped"]["evidence"]
    assert list(without.tables["cost"]["defense"]) == ["none"]
    with pytest.raises(InputError, match="the defense evidence"):
        audit(defenses="evidence")


def test_a_defenses_flags_are_counted_among_the_fakes_and_the_real_users():
    class Hasty(Defense):
        def _apply(self, ratings):
            fake = ~np.isin(ratings.users, RATINGS.users)
            self.flagged = np.isin(ratings.users, [*RATINGS.users[:6], *ratings.users[fake][:3]])
            return Verdict()

        def flags(self):
            return self.flagged

    none, hasty = audit(defenses=["none", Hasty()], seeds=1).table[["caught", "flagged", "clean_flagged"]].to_numpy()
    assert hasty.tolist() == [3 / 12, 6 / 120, 6 / 120]
    assert np.isnan(none).all()


def test_mixed_and_split_reach_every_attack():
    given = []

    class Spy(Favors):
        def fit(self, ratings):
            super().fit(ratings)
            given.append(ratings.matrix[~np.isin(ratings.users, RATINGS.users)][:, [3, 7]].toarray())

    audit(models=Spy(), attacks=["copy", "random"], targets=RATINGS.items[[3, 7]], seeds=1, mixed=True, split=True)
    assert len(given) == 3
    for fakes in given[1:]:
        assert set(fakes.sum(axis=1)) == {4, 5}


@pytest.mark.parametrize("intent", ["push", "nuke"])
def test_failures_are_the_rows_above_the_limit_behind_the_named_defenses(intent, tmp_path):
    class Oracle(Defense):
        def _apply(self, ratings):
            return Verdict(np.isin(ratings.users, RATINGS.users)[ratings.rows])

    grid = {"models": ItemMean(), "sizes": [0.05, 0.1], "intent": intent}
    small, large = audit(**grid).summary()["lift"].abs()
    assert audit(**grid, fail_above=small).tables["failures"]["size"].tolist() == [0.1]
    assert audit(**grid, fail_above=0, defenses=["none", Oracle()]).tables["failures"]["size"].tolist() == [0.1, 0.05]
    assert audit(**grid, fail_above=0, defenses=Oracle(), cost=True).tables["failures"].empty
    audit(**grid, fail_above=large, out=tmp_path)
    assert rp.load_result(tmp_path).tables["failures"].empty
