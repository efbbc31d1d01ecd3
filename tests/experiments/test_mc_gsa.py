from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import ttest_rel

import recproof as rp
from recproof import ops
from recproof.attacks.gsagen import GSAGen
from recproof.data import demo
from recproof.data.criteria import criterion_ratings
from recproof.experiments import mc_gsa_fold
from recproof.experiments.mc_gsa_fold import AXES, MEASURES, Arena, Design, Fold
from recproof.groups.scenarios import View, views
from recproof.models.knn import UserKNN
from tests.doubles import Table, from_dense, rescaled
from tests.groups.reference import group_scores, member_scores

RATINGS = demo(60, 40, criteria=2)
SMALL = {"rules": ["mup-nnz"], "lengths": [3], "filler_shares": [0.2], "cluster_shares": [0.1], "folds": 2}
KEYS = ["model", "defense", "scenario", "seed", "fold", *AXES]


def run(ratings=RATINGS, **settings):
    return rp.reproduce_mc_gsa(ratings, device="cpu", **SMALL | settings)


@pytest.fixture(scope="module")
def result():
    return run(rules=["mup-usr", "mup-nnz"], lengths=[2, 3], cluster_shares=[0.05, 0.1], folds=3)


@pytest.mark.parametrize("weighting", ["users", "groups"])
@pytest.mark.parametrize("candidates", ["uniform", "unrated", "all"])
def test_the_metrics_equal_a_plain_loop_over_groups(candidates, weighting, monkeypatch):
    monkeypatch.setattr(mc_gsa_fold, "NON_TARGETS", 12)
    design = Design(cluster_shares=(0.05, 0.3), candidates=candidates, weighting=weighting)
    fold = Fold(View(RATINGS, UserKNN()), design, 60, (0, 0), "cpu")
    real, targets = np.arange(60) % 5 > 0, np.array([31, 4, 17, 9])
    others = fold.others[~np.isin(fold.others, targets)]
    arena = Arena(fold, RATINGS, np.flatnonzero(real))
    scores, rated = member_scores(UserKNN().fit(RATINGS).score(np.arange(60)), RATINGS)
    for labels, found in zip(arena.labels, arena.measure(targets, others, fold.priority), strict=True):
        for strategy, (avg_hr, wrv, _) in zip(design.strategies, found, strict=False):
            lists, weights = [], []
            for rows in (labels == group for group in set(labels)):
                rivals = others[~rated[rows].any(axis=0)[others]] if candidates == "unrated" else others
                items = np.array([*targets, *(rivals if candidates == "all" else rivals[:12])])
                values = group_scores(scores[rows], rated[rows], strategy, items)
                lists.append(np.isin(items[np.lexsort([fold.priority[items], -values])[:4]], targets))
                weights.append(real[rows].sum() if weighting == "users" else 1)
            by_rank = np.average(lists, axis=0, weights=weights)
            assert (avg_hr, wrv) == pytest.approx((by_rank.mean(), by_rank @ [4, 2, 4 / 3, 1])), strategy


def test_a_constant_scorer_gets_chance_and_a_biased_one_everything():
    ratings, targets = from_dense(np.zeros((8, 30))), np.arange(5)
    design = Design(groupings=("random",), cluster_shares=(0.25,), strategies=("average", "copeland"))

    def hit_rates(scores, seed):
        fold = Fold(View(ratings, Table(scores=np.tile(scores, (8, 1)), rates=True)), design, 8, (seed, 0), "cpu")
        return Arena(fold, ratings, np.arange(8)).measure(targets, np.arange(5, 30), fold.priority)[0, :, 0]

    assert_allclose(np.mean([hit_rates(np.full(30, 4), seed) for seed in range(150)], axis=0), 1 / 6, atol=0.04)
    assert_allclose(hit_rates(3 + (np.arange(30) < 5), 0), [1, 1, 1 / 6])


def test_every_setting_has_a_row_with_its_clean_and_chance_values(result):
    table = result.table
    assert len(table) == len(table[KEYS].drop_duplicates()) == 3 * 3 * 2 * 2 * 2 * 2 * 2 * 11
    assert table[list(MEASURES)].notna().all(axis=None)
    assert_allclose(table["chance_avg_hr"], table["n"] / 40)
    assert_allclose(table["avg_hr_lift"], table["avg_hr"] - table["clean_avg_hr"], atol=1e-8)
    assert (table.groupby([key for key in KEYS if key != "attack"])["clean_wrv"].nunique() == 1).all()
    by_strategy = table.pivot_table("wrv", [key for key in KEYS if key != "strategy"], "strategy")
    assert by_strategy["average"].equals(by_strategy["additive"])
    assert table.query("strategy == 'average' and grouping == 'random'")["avg_hr_lift"].mean() > 0.05
    assert len(result.summary(by=["strategy"])) == 11


@pytest.mark.parametrize("model", ["user-knn", "item-knn", "svd(rank=4, epochs=3)"])
def test_a_row_does_not_depend_on_the_rest_of_the_grid_or_the_scale(model, monkeypatch):
    monkeypatch.setattr(mc_gsa_fold, "NON_TARGETS", 12)
    moved = replace(rescaled(RATINGS, -10, 10), criteria={key: 5 * v - 15 for key, v in RATINGS.criteria.items()})
    narrow = {"attacks": "gsagen-loose-average", "groupings": ["kmeans"], "strategies": ["borda", "simple-count"]}
    alone = run(moved, models=model, **narrow).table
    whole = run(models=model, lengths=[2, 3], cluster_shares=[0.05, 0.1]).table
    pd.testing.assert_frame_equal(alone, alone[KEYS].merge(whole)[alone.columns], check_exact=True)


def test_s2_is_the_mean_of_s1_on_each_criterion():
    each = [run(criterion_ratings(RATINGS, name)).table[list(MEASURES)] for name in RATINGS.criteria]
    assert_allclose(run(scenarios=["S2"]).table[list(MEASURES)], np.mean(each, axis=0), atol=1e-8)


def test_attacks_are_compared_on_one_pair_for_each_fold(result):
    tests = result.tables["tests"]
    assert len(tests) == 2 * 3 * 2
    test = tests.dropna().iloc[0]
    rows = result.table.merge(test[["grouping", "scenario", "n"]].to_frame().T).query(
        "strategy not in ['borda', 'copeland']"
    )
    pairs = rows.pivot_table("avg_hr", "fold", "attack")
    expected = ttest_rel(pairs["gsagen-loose-average"], pairs["gsagen-loose-random"])
    assert (test["pairs"], test["t"], test["p"]) == pytest.approx((3, expected.statistic, expected.pvalue))
    assert (tests["p_holm"].dropna() >= tests["p"].dropna()).all()


def test_each_prediction_and_clustering_is_computed_once_by_the_primitives(monkeypatch):
    calls = Counter()
    for name, original in {"knn_predict": ops.knn_predict, "kmeans": ops.kmeans, "aggregate": ops.aggregate}.items():

        def counted(*arguments, name=name, original=original, **options):
            calls[name] += 1
            return original(*arguments, **options)

        monkeypatch.setattr(ops, name, counted)
    run(scenarios=["S1", "S3"], lengths=[2, 3], cluster_shares=[0.05, 0.1])
    data_sets = 2 * 2 * (1 + 2 * 2)  # Scenarios x folds x (clean + lengths x attacks).
    assert (calls["knn_predict"], calls["kmeans"]) == (data_sets, 2 * data_sets)
    assert calls["aggregate"]


@pytest.mark.parametrize("candidates", ["uniform", "unrated"])
@pytest.mark.parametrize("scenario", ["S1", "S3"])
def test_tensors_give_the_same_rows_as_numpy(scenario, candidates):
    view, design = views(RATINGS, scenario, UserKNN())[0], Design(candidates=candidates, **SMALL)
    # Any device but plain "cpu" takes the path of a GPU.
    assert_allclose(*(Fold(view, design, 60, (0, 0), device).run([GSAGen()]) for device in ("cpu", "cpu:0")))


def test_the_least_rated_items_are_rivals_and_never_targets():
    ratings = demo(60, 130)
    fold = Fold(View(ratings, UserKNN()), Design(candidates="least-rated"), 60, (0, 0), "cpu")
    rivals = fold.others[:100]
    assert ratings.item_counts[rivals].max() == np.sort(ratings.item_counts)[99]
    assert not any(np.isin(targets, rivals).any() for targets in fold.targets())


def test_any_model_and_attack_can_take_part():
    table = run(models=["svd(rank=4, epochs=3)", "popularity"], attacks="bandwagon", scenarios=["S1"]).table
    assert table["model"].nunique() == 2
    assert table["avg_hr"].between(0, 1).all()


def test_a_finished_run_is_read_back_without_computing(tmp_path, monkeypatch):
    first = run(out=tmp_path, scenarios=["S1"])
    monkeypatch.delattr(ops, "kmeans")
    for again in (run(out=tmp_path, scenarios=["S1"]), rp.load_result(tmp_path)):
        pd.testing.assert_frame_equal(again.table, first.table, check_exact=True)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"ratings": replace(RATINGS, criteria={}), "scenarios": ["S2"]}, "needs criteria"),
        ({"models": "popularity"}, "predicts ratings"),
        ({"attacks": "gsagen-loose-random(intent=nuke)"}, "is a nuke"),
        ({"lengths": [35]}, "need 45 items"),
        ({"lengths": [5, 5]}, "none twice"),
        ({"candidates": "least-rated"}, "need 103 items"),
        ({"folds": 1}, "folds must be from 2"),
        ({"sizes": [10]}, "below 1"),
        ({"strategies": ["median"]}, "unknown strategy"),
        ({"rules": ["popular"]}, "rules must be"),
        ({"clusters": 3}, "no setting 'clusters'"),
    ],
)
def test_what_cannot_run_is_refused_before_it_starts(settings, cause, tmp_path):
    with pytest.raises(rp.InputError, match=cause):
        run(out=tmp_path / "out", **settings)
    assert not (tmp_path / "out").exists()
