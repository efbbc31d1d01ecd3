from dataclasses import replace

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from recproof import ops
from recproof.data import Scale, demo
from recproof.data.blocks import blocks
from recproof.data.noise import corrupt
from recproof.defenses import confidence
from recproof.defenses.confidence import SOURCES, Confidence
from recproof.metrics.detection import detection
from recproof.ops.causes import Explanation

RATINGS = demo(500, 400)


def auc(noise, judgment):
    return detection(-judgment.confidence, noise.mask)["auc"]


@pytest.mark.parametrize(
    ("kind", "least"),
    [("uniform", 0.8), ("flip", 0.93), ("inflation", 0.93), ("careless", 0.97), ("false-uniform", 0.93)],
)
def test_it_finds_each_kind_of_noise_and_its_amount_untold(kind, least):
    noise = corrupt(RATINGS, kind, 0.15)
    judgment = Confidence().judge(noise.ratings)
    assert auc(noise, judgment) > least
    assert 1 - judgment.confidence.mean() == pytest.approx(noise.mask.mean(), abs=0.06)


def test_confidence_is_calibrated_and_the_repair_helps():
    noise, method = corrupt(RATINGS, "flip", 0.2), Confidence()
    judgment = method.judge(noise.ratings)
    bins = np.digitize(judgment.confidence, [0.2, 0.5, 0.8])
    counts = np.bincount(bins)
    np.testing.assert_allclose(
        np.bincount(bins, judgment.confidence) / counts, np.bincount(bins, ~noise.mask) / counts, atol=0.08
    )
    before, after = (
        np.square(values - noise.truth).mean() for values in (noise.ratings.matrix.data, judgment.denoised)
    )
    assert after < 0.4 * before
    assert max(method.diagnostics(), key=method.diagnostics().get) == "flip"


def test_clean_ratings_are_nearly_untouched():
    judgment = Confidence().judge(RATINGS)
    assert (judgment.confidence < 0.5).mean() < 0.005
    assert np.abs(judgment.denoised - RATINGS.matrix.data).mean() < 0.02
    assert judgment.defended.weights.mean() > 0.995


def test_made_up_ratings_lose_their_weight():
    noise = corrupt(RATINGS, "false-uniform", 0.15)
    weights = Confidence().apply(noise.ratings).weights
    assert weights[noise.mask].mean() < 0.6
    assert weights[~noise.mask].mean() > 0.95


def test_dempsters_rule_on_the_sources_gives_the_posterior():
    clean, changed, stray, careless = np.random.default_rng(0).random((4, 50), np.float32)
    masses = confidence._masses(Explanation(clean, changed, stray, None, None), careless)
    fused = ops.combine_evidence(*masses)
    np.testing.assert_allclose(fused.confidence, clean / (clean + changed + stray + careless), atol=1e-5)


def test_a_further_source_can_condemn_an_ordinary_rating():
    evidence = Confidence(rounds=1).evidence(RATINGS)
    assert evidence.reliable.shape == evidence.noisy.shape == (len(SOURCES), RATINGS.nnz)
    certain = np.ones((1, RATINGS.nnz), np.float32)
    fused = ops.combine_evidence(np.vstack([evidence.reliable, 0 * certain]), np.vstack([evidence.noisy, certain]))
    assert fused.confidence.max() < 1e-6


def test_use_weights_leaves_the_values():
    noisy = corrupt(RATINGS, "flip", 0.1).ratings
    judgment = Confidence(use="weights").judge(noisy)
    np.testing.assert_array_equal(judgment.defended.matrix.data, noisy.matrix.data)
    np.testing.assert_array_equal(judgment.defended.weights, judgment.confidence)


def test_the_size_of_the_blocks_changes_nothing(monkeypatch):
    whole = Confidence(rounds=1).judge(RATINGS)
    monkeypatch.setattr(confidence, "blocks", lambda count, size=None: blocks(count, 100))
    np.testing.assert_allclose(Confidence(rounds=1).judge(RATINGS).confidence, whole.confidence, atol=1e-4)


@pytest.mark.parametrize("scale", [Scale(0.5, 5, 0.5), Scale(0, 100, 1), Scale(-10, 10, None)])
def test_fine_scales_work(scale):
    blurred = RATINGS.matrix.data + np.random.default_rng(0).uniform(-0.5, 0.5, RATINGS.nnz)
    noise = corrupt(replace(RATINGS.with_values(scale.from_standard(blurred)), scale=scale), "flip", 0.1)
    method, off_center = Confidence(), np.abs(noise.ratings.standard.matrix.data - 3) > 0.5  # Else a flip is no change.
    assert detection(-method.judge(noise.ratings).confidence[off_center], noise.mask[off_center])["auc"] > 0.85
    assert method.diagnostics()["flip"] == pytest.approx(0.1, abs=0.04)


def test_likes_and_dislikes_work():
    noise = corrupt(replace(RATINGS.with_values(RATINGS.matrix.data > 3), scale=Scale(0, 1, 1)), "flip", 0.1)
    assert auc(noise, Confidence().judge(noise.ratings)) > 0.75


def test_the_thread_count_changes_nothing_and_is_left_as_it_was():
    results = []
    for threads in 1, 2:
        with threadpool_limits(threads):
            before = threadpool_info()
            results.append(Confidence(rounds=2).judge(RATINGS)[:2])
            assert threadpool_info() == before
    np.testing.assert_array_equal(*results)
