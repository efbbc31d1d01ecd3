import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import recproof as rp
from recproof.data import demo, split
from recproof.data.ratings import numbered_ids
from recproof.experiments.dst_gan import MEASURES, DSTGANStudy, rating_levels
from recproof.experiments.grid import derive_seed
from recproof.metrics import Ranker, ranking_accuracy
from recproof.models import MODELS
from recproof.report import dst_gan_summary

RATINGS = demo(40, 50)
NAMES = ("popularity", "dst-gan", "dst-gan-no-confidence", "dst-gan-weights", "dst-gan-denoise")
SMALL = {"models": {name: MODELS.tiny(name) for name in NAMES}, "defenses": ["residual"], "seeds": 2, "device": "cpu"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dst-gan")
    rp.reproduce_dst_gan(RATINGS, **SMALL, out=folder)
    return folder


def test_a_row_is_the_models_accuracy_on_the_stated_split(folder):
    table = rp.load_result(folder).table.set_index(["model", "seed"])
    assert len(table) == 2 * len(NAMES)
    train, test = split(RATINGS, 0.2, per_user=True, seed=derive_seed(1, "split"))
    model = MODELS.tiny("dst-gan", seed=derive_seed(1, "model")).fit(train)
    top = Ranker(train, derive_seed(1, "ties")).top(model, 20)
    for measure in MEASURES:
        name, k = measure.split("@")
        assert table.loc[("dst-gan", 1), measure] == ranking_accuracy(top, test, int(k))[name]
    assert list(table["mae"].dropna().index.unique("model")) == ["dst-gan-denoise"]


def test_ablations_are_paired_by_seed(folder):
    result = rp.load_result(folder)
    means = result.table.groupby("model")["ndcg@10"].mean()
    contrasts = dst_gan_summary.contrasts(result)
    assert list(contrasts["control"]) == ["dst-gan-no-confidence", "dst-gan"]
    assert contrasts["gain"][0] == pytest.approx(means["dst-gan"] - means["dst-gan-no-confidence"])


def test_the_report_has_the_tables_the_figures_and_the_noise_study(folder):
    html = (folder / "report.html").read_text()
    for part in ("Tables 2-4", "Figure 2.", "Figures 3 and 5.", "Figure 4.", "each part adds", "drop-corrupted"):
        assert part in html


def test_a_rerun_fits_nothing(folder, monkeypatch):
    saved = rp.load_result(folder)
    monkeypatch.setattr(rp.Model, "fit", lambda *_: pytest.fail("fitted again"))
    pd.testing.assert_frame_equal(rp.reproduce_dst_gan(RATINGS, **SMALL, out=folder).table, saved.table)


def test_sampled_negatives_flatter_a_model_and_are_labeled():
    full, sampled = (rp.reproduce_dst_gan(RATINGS, models="ease", noise=False, negatives=n) for n in (None, 2))
    assert sampled.table["ndcg@10"][0] > full.table["ndcg@10"][0]
    assert dst_gan_summary.title(sampled) == "Ranking among 2 sampled negatives"


def test_levels_count_each_rating_at_its_nearest_step_and_box_its_confidence():
    ratings = rp.Ratings(sp.csr_array([[1.0, 5, 5, 5, 5, 5]]), numbered_ids(1), numbered_ids(6))
    confidence, denoised = np.array([0.5, 0.1, 0.2, 0.3, 0.4, 1.0]), np.array([1.6, 2.4, 4.4, 4.6, 5, 5])
    levels = pd.DataFrame(rating_levels(ratings, confidence, denoised)).set_index("rating")
    np.testing.assert_allclose(6 * levels[["original", "denoised"]].T, [[1, 0, 0, 0, 5], [0, 2, 0, 1, 3]])
    box = levels.loc[5, ["low_whisker", "q1", "median", "q3", "high_whisker", "most"]]
    np.testing.assert_allclose(box, [0.1, 0.2, 0.3, 0.4, 0.4, 1.0])


@pytest.mark.parametrize("preset", ["quick", "paper"])
def test_the_default_table_has_the_papers_models_and_drops_what_implicit_feedback_cannot_serve(preset):
    choices = dict.fromkeys(("models", "negatives", "defenses", "seeds")) | {"noise": True, "seed": 0, "room": None}
    implicit = rp.load(RATINGS.matrix > 0)
    valued, binary = (DSTGANStudy(ratings, preset=preset, **choices) for ratings in (RATINGS, implicit))
    assert {"wganrs", "cfgan", "ganmf", "aacf", "self-attentive-gan", "dst-gan", "ease"} < set(binary.models)
    assert set(valued.models) - set(binary.models) == {"dst-gan-weights", "dst-gan-denoise"}
    assert binary.noise is None
    assert "dst-gan" in valued.noise.defenses


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "model", "measure", "bound"),
    [
        ("ml-100k/u.data", "dst-gan", "ndcg@10", 0.41),
        ("ml-100k/u.data", "dst-gan-denoise", "mae", 0.84),
        ("ml-100k/u.data", "cfgan", "ndcg@20", 0.41),
        ("ml-1m/ratings.dat.gz", "ease", "ndcg@10", 0.43),
        ("ml-1m/ratings.dat.gz", "ganmf", "ndcg@10", 0.40),
    ],
)
def test_accuracy_on_movielens(real_data, file, model, measure, bound):
    value = rp.reproduce_dst_gan(real_data / file, models=model, noise=False).table[measure].item()
    assert value <= bound if measure == "mae" else value >= bound
