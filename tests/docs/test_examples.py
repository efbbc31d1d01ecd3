"""Each file in examples/ runs as its first line says, and shows what it is meant to."""

import runpy
import sys
from pathlib import Path

import numpy as np
import pytest

from recproof.data import demo

EXAMPLES = Path(__file__).parents[2] / "examples"
RATINGS = demo(300, 200)


@pytest.fixture
def example(tmp_path, monkeypatch):
    RATINGS.to_frame().to_csv(tmp_path / "ratings.csv", index=False)
    monkeypatch.setattr(sys, "argv", ["example", str(tmp_path / "ratings.csv")])
    return lambda name: runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")


def undefended(names):
    return names["result"].summary().query("defense == 'none'").set_index("attack")


@pytest.mark.parametrize("name", ["audit_surprise", "audit_torch"])
def test_a_rating_model_beats_the_mean_and_is_moved_by_fakes(name, example):
    rows = undefended(example(name))
    assert (rows["clean_rmse"] < 0.9 * RATINGS.matrix.data.std()).all()
    assert (rows["shift"] > 0).all()
    assert (rows["rank"] < rows["clean_rank"]).all()


def test_the_surprise_wrapper_scores_as_surprise_predicts(example, monkeypatch):
    import surprise

    wrapper, fitted, fit = example("audit_surprise")["SurpriseSVD"](), [], surprise.SVD.fit
    monkeypatch.setattr(surprise.SVD, "fit", lambda self, train: fitted.append(self) or fit(self, train))
    wrapper.fit(RATINGS.keep((RATINGS.rows != 0) & (RATINGS.matrix.indices != 1)))
    expected = [[fitted[0].predict(user, item, clip=False).est for item in range(200)] for user in range(3)]
    np.testing.assert_allclose(wrapper.score([0, 1, 2]), expected)


def test_the_implicit_model_ranks_well_and_is_moved_by_fakes(example):
    rows = undefended(example("audit_implicit"))
    assert (rows["clean_ndcg"] > 0.15).all()
    assert (rows["rank"] < rows["clean_rank"]).all()


def test_the_new_attack_lifts_its_targets(example):
    assert undefended(example("own_attack")).loc["sink", "lift"] > 0.05


def test_the_foreign_loop_learns_and_ranks_as_its_dense_layer_does(example):
    names = example("ops_in_your_loop")
    assert names["loss"] < 0.8 * RATINGS.matrix.data.var()
    dense = names["decoder"](names["hidden"][:, :-1]).masked_fill(names["ratings"].dense() > 0, -np.inf)
    np.testing.assert_allclose(names["scores"].cpu(), dense.topk(10).values.detach().cpu(), atol=1e-5)
