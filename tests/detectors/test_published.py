"""The six published detectors against dense references."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import recproof as rp
from recproof.data import demo
from recproof.detectors import DETECTORS, codetector
from recproof.errors import InputError
from tests.doubles import from_dense

DENSE = demo(60, 40, ratings=900).matrix.toarray().astype(float)
DENSE[0], DENSE[1] = 0, 4
RATINGS, RATED = from_dense(DENSE), DENSE > 0
COUNTS, LENGTHS = RATED.sum(0), RATED.sum(1)
ITEM_MEANS = DENSE.sum(0) / COUNTS


def test_pca_z_scores_whole_rows_and_flags_a_tenth():
    centered, deviations = DENSE - DENSE.mean(1, keepdims=True), DENSE.std(1, keepdims=True)
    z = np.divide(centered, deviations, out=np.zeros_like(DENSE), where=deviations > 0)
    expected = -np.square(np.linalg.eigh(z @ z.T)[1][:, -3:]).sum(1)
    pca = DETECTORS.create("pca").fit(RATINGS)
    assert_allclose(pca.scores(), expected, atol=1e-7)
    assert set(np.flatnonzero(pca.flags())) == set(np.argsort(expected)[-6:])


def test_the_five_rating_features():
    gaps = np.where(RATED, np.abs(DENSE - ITEM_MEANS), 0)
    similarity, centered = np.zeros((60, 60)), DENSE - (DENSE.sum(1) / LENGTHS.clip(1))[:, None]
    for u, v in zip(*np.triu_indices(60, 1), strict=True):
        a, b = centered[[u, v]][:, RATED[u] & RATED[v]]
        if len(a) >= 2 and a.any() and b.any():
            similarity[u, v] = similarity[v, u] = a @ b / np.sqrt(a @ a * (b @ b)) * min(1, len(a) / 50)
    wda, offsets = (gaps / COUNTS).sum(1), LENGTHS - LENGTHS.mean()
    expected = [wda, wda / LENGTHS.clip(1), (gaps / COUNTS**2).sum(1) / LENGTHS.clip(1)]
    expected += [np.sort(similarity.clip(0))[:, -25:].mean(1), np.abs(offsets) / np.square(offsets).sum()]
    assert_allclose(DETECTORS.create("rating-features").observe(RATINGS).features.T, expected, atol=1e-6)


def test_codetector_factorizes_the_shifted_pmi(monkeypatch):
    shared = RATED.astype(float) @ RATED.T
    shared[(shared <= 4) | np.eye(60, dtype=bool)] = 0
    with np.errstate(all="ignore"):
        pmi = np.nan_to_num(np.log(shared * shared.sum() / np.outer(shared.sum(1), shared.sum(1)) / 1.5)).clip(0)
    calls, fit = [], codetector.fit_cofactors
    monkeypatch.setattr(codetector, "fit_cofactors", lambda *args, **rest: calls.append(args) or fit(*args, **rest))
    assert DETECTORS.create("codetector", shift=1.5).observe(RATINGS).features.shape == (60, 10)
    assert_allclose(calls[0][1].toarray(), pmi / pmi.max(), atol=1e-6)


def test_codetector_refuses_to_become_plain_factorization():
    detector = DETECTORS.create("codetector", shift=256)
    for call in detector.check, detector.observe:
        with pytest.raises(InputError, match="lower shift"):
            call(RATINGS)


def test_fap_spreads_from_its_seeds():
    means = (DENSE.sum(1) / LENGTHS.clip(1)).clip(1)[:, None], ITEM_MEANS, DENSE[RATED].mean()
    weights, expected = RATED * (1 + sum(np.abs(DENSE - mean) / mean for mean in means)), np.zeros(60)
    for _ in range(10):
        expected[[5, 9]] = 1
        items = [np.average(expected, weights=column) for column in weights.T]
        expected = np.array([np.average(items, weights=row) if row.any() else 0 for row in weights])
    labels = np.full(60, np.nan)
    labels[[5, 9, 20]], expected[[5, 9]] = (1, 1, 0), np.nan
    assert_allclose(DETECTORS.create("fap").fit(RATINGS, labels).scores(), expected)


@pytest.mark.parametrize(("end", "value"), [("top", 5), ("bottom", 1)])
def test_fraudar_scores_each_block_by_its_density(end, value):
    dense = np.full((20, 12), 3)
    dense[:6, :4] = dense[10:14, 6:9] = value
    expected = np.zeros(20)
    expected[:6], expected[10:14] = 24 / np.log(6 + 5) / 10, 12 / np.log(4 + 5) / 7
    assert_allclose(DETECTORS.create("fraudar", end=end).fit(from_dense(dense)).scores(), expected)


@pytest.mark.parametrize("labels", [[0, 1], [2] * 60])
def test_labels_are_checked(labels):
    with pytest.raises(InputError, match="0, 1 or NaN"):
        DETECTORS.create("pop-sad").fit(RATINGS, labels)


def test_pca_and_pop_sad_find_random_profiles_in_movielens(real_data):
    grid = {"attacks": "random", "sizes": 0.05, "detectors": ["pca", "pop-sad"], "removal": False}
    table = rp.audit(real_data / "ml-100k/u.data", "popularity", **grid, device="cpu").tables["detection"]
    assert (table.groupby("detector")["auc"].mean() >= 0.97).all()
