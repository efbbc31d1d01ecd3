import numpy as np
import pandas as pd
import pytest

import recproof as rp
from recproof.data import demo
from recproof.errors import InputError
from recproof.experiments.noise import CONTROLS, DEFAULT_KINDS, NoiseStudy
from recproof.protocols import Defense, Verdict
from recproof.report.noise_summary import finding, means

RATINGS = demo(300, 200)
GRID = {"kinds": ["flip", "false-popular", "average"], "rates": 0.2, "defenses": "confidence", "seeds": 2}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    out = tmp_path_factory.mktemp("noise")
    return rp.noise_study(RATINGS, **GRID, out=out), out


def test_the_controls_mean_what_they_say(study):
    flips = study[0].summary().query("kind == 'flip'").set_index("defense")
    assert list(flips.index) == [*CONTROLS, "confidence"]
    np.testing.assert_allclose(flips["corrupted"], 0.2, atol=1e-3)
    np.testing.assert_allclose(flips.loc[list(CONTROLS), "auc"], [0.5, 0.5, 1], atol=0.02)
    assert flips.loc["none", ["won_back", "damage_rmse"]].tolist() == [0, 0]
    assert 2 < flips.loc["none", "repair_rmse"] < 4
    assert flips.loc["drop-random", "won_back"] < 0.1 < 0.6 < flips.loc["drop-corrupted", "won_back"]
    assert flips.loc["confidence", "won_back"] > 0.6
    assert flips.loc["confidence", "repair_rmse"] < 0.7 * flips.loc["none", "repair_rmse"]


def test_every_figure_stands_beside_the_clean_one_of_its_seed(study):
    table = study[0].table
    clean = table.query("kind == 'clean' and defense == 'none'").set_index("seed")
    np.testing.assert_array_equal(table["clean_rmse"], clean.loc[table["seed"], "rmse"])
    np.testing.assert_array_equal(table["cost"].notna(), table["kind"] == "clean")
    np.testing.assert_array_equal(table["hit_rate"].notna(), table["kind"] == "average")
    assert table.query("kind in ('false-popular', 'average')")["repair_rmse"].isna().all()


def test_dropping_exactly_the_added_ratings_restores_the_clean_model(study):
    rows = study[0].table.query("kind == 'false-popular' and defense == 'drop-corrupted'")
    np.testing.assert_array_equal(rows["rmse"], rows["clean_rmse"])


def test_a_row_does_not_depend_on_the_rest_of_the_grid(study):
    alone = rp.noise_study(RATINGS, "flip", [0.1, 0.2], "confidence", seeds=1, seed=1).table.query("rate == 0.2")
    among = study[0].table.query("kind == 'flip' and seed == 1")
    np.testing.assert_array_equal(alone[["auc", "rmse", "ndcg"]], among[["auc", "rmse", "ndcg"]])


def test_a_rerun_computes_nothing_and_the_result_loads(study, monkeypatch):
    result, out = study
    monkeypatch.setattr(NoiseStudy, "_measure", lambda *_: pytest.fail("computed again"))
    pd.testing.assert_frame_equal(rp.noise_study(RATINGS, **GRID, out=out).table, result.table)
    pd.testing.assert_frame_equal(rp.load_result(out).table, result.table)
    page = (out / "report.html").read_text()
    assert "confidence is the best defense" in page
    assert page.count("<svg") == 4


def test_a_defense_sees_only_the_noisy_training_ratings():
    seen = []

    class Watcher(Defense):
        def _apply(self, ratings):
            seen.append(ratings)
            return Verdict()

    rp.noise_study(RATINGS, "flip", 0.1, Watcher(), seeds=1)
    clean, noisy = seen
    assert clean.nnz == noisy.nnz == 0.8 * RATINGS.nnz
    assert (clean.matrix.data != noisy.matrix.data).mean() == pytest.approx(0.1)


def test_a_model_that_ignores_values_learns_from_the_liked_items():
    table = rp.noise_study(RATINGS, "flip", 0.3, "none", "popularity", seeds=1).table
    row = table.query("kind == 'flip' and defense == 'none'").iloc[0]
    assert np.isnan(row["rmse"])
    assert row["ndcg"] != row["clean_ndcg"]


def test_a_harmful_defense_is_not_called_the_best():
    class DropsMost(Defense):
        def apply(self, ratings):
            return ratings.keep(ratings.matrix.data < 3)

    table = rp.noise_study(RATINGS, "jitter", 0.1, DropsMost(), seeds=1).table
    assert "no defense helps" in finding(means(table))


def test_the_defaults_run_on_a_tiny_matrix():
    table = rp.noise_study(demo(30, 20), rates=0.1, model="svd(rank=4, epochs=2)", seeds=1).table
    assert list(table["kind"].unique()) == ["clean", *DEFAULT_KINDS]
    assert table["rmse"].notna().all()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"kinds": "static"}, "unknown kind"),
        ({"rates": 10}, "rates are shares"),
        ({"defenses": "x"}, "unknown defense"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        rp.noise_study(RATINGS, **settings)


def test_the_default_finds_and_repairs_noise_on_movielens(real_data):
    ratings = rp.load(real_data / "ml-100k/u.data")
    found = rp.noise_study(ratings, ["uniform", "flip", "inflation"], 0.1, "confidence", seeds=1).table
    found = found.query("defense == 'confidence'").set_index("kind")
    assert (found.loc[["uniform", "flip", "inflation"], "auc"] > [0.78, 0.92, 0.65]).all()
    assert found.loc["clean", "cost"] < 0.002
    repaired = rp.noise_study(ratings, "flip", 0.2, "confidence", seeds=1).table
    assert repaired["won_back"].iloc[-1] > 0.55
