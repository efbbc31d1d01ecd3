import numpy as np
import pytest
import scipy.sparse as sp
import torch

from recproof.data import Ratings, Scale, demo, load, split
from recproof.data.ratings import numbered_ids
from recproof.errors import InputError
from recproof.metrics import Ranker, ranking_accuracy
from recproof.models import MODELS, neural
from tests.models.losses import RATINGS
from tests.ops.conftest import require_gpu

GANS = ["dst-gan", "dst-gan-denoise", "dst-gan-weights", "self-attentive-gan", "cfgan", "ganmf", "aacf", "wganrs"]
LEARNERS = {
    "dst-gan": {"width": 32, "rate": 0.01},
    "self-attentive-gan": {"width": 32, "rate": 0.01},
    "cfgan": {"width": 32, "critic_width": 16, "rate": 0.01, "critic_rate": 0.01, "critic_batch_size": 32},
    "ganmf": {"rank": 8, "code": 32, "matching": 0.3, "rate": 0.02, "critic_rate": 0.005},
    "aacf": {"rate": 0.03, "candidates": 3},
    "wganrs": {"rate": 0.03, "candidates": 3},
}


def three_tastes():
    """Each user rates 60% of one third of the items, so popularity tells nothing."""
    liked = (np.arange(90)[:, None] % 3 == np.arange(60) % 3) & (np.random.default_rng(0).random((90, 60)) < 0.6)
    return Ratings(sp.csr_array(np.float32(4) * liked), numbered_ids(90), numbered_ids(60), Scale())


@pytest.mark.parametrize("device", ["cpu", "cuda"])
@pytest.mark.parametrize("name", LEARNERS)
def test_each_gan_finds_planted_tastes(name, device):
    if device == "cuda":
        require_gpu()
    train, test = split(three_tastes(), 0.2, per_user=True)
    model = MODELS.tiny(name, patience=None, epochs=25, batch_size=32, device=device, **LEARNERS[name]).fit(train)
    assert ranking_accuracy(Ranker(train).top(model, 10), test)["recall"] > 0.75  # Chance is 0.2.


def test_it_stops_after_its_patience_and_refits_for_the_best_epochs(monkeypatch):
    monkeypatch.setattr(neural, "LEAST_STEPS", 0)
    model = MODELS.tiny("hard-bpr", epochs=100, patience=3).fit(RATINGS)
    curve = [entry["validation_ndcg"] for entry in model.diagnostics()["history"]]
    assert model.best_epoch == np.argmax(curve) + 1 == len(curve) - 3
    fixed = MODELS.tiny("hard-bpr", epochs=model.best_epoch, patience=None).fit(RATINGS)
    np.testing.assert_equal(model.score(range(30)), fixed.score(range(30)))


def test_few_users_get_enough_steps_before_it_may_stop():
    assert len(MODELS.tiny("hard-bpr", epochs=60, patience=1, batch_size=8).fit(RATINGS).history) >= 200 / 4


def test_without_a_refit_it_keeps_its_best_weights():
    model = MODELS.tiny("hard-bpr", epochs=15, refit=False).fit(RATINGS)
    train, validation = split(RATINGS, 1 / 8, per_user=True)
    curve = [entry["validation_ndcg"] for entry in model.history]
    assert ranking_accuracy(Ranker(train).top(model, 10), validation)["ndcg"] == max(curve) > curve[-1]


@pytest.mark.parametrize("name", [*GANS, "ease"])
def test_awkward_ratings_give_finite_scores_and_leave_torchs_random_state_alone(name):
    gaps = RATINGS.keep((RATINGS.rows > 16) & (RATINGS.matrix.indices > 2))
    nothing_to_hold_out = load(sp.csr_array(np.diag([1.0, 3.0, 5.0])))
    before = torch.get_rng_state()
    for ratings in (gaps, nothing_to_hold_out):
        assert np.isfinite(MODELS.tiny(name).fit(ratings).score(range(ratings.shape[0]))).all()
    assert torch.equal(torch.get_rng_state(), before)


@pytest.mark.parametrize("name", ["dst-gan", "cfgan", "ganmf", "aacf"])
def test_a_diverging_fit_raises(name):
    with pytest.raises(InputError, match="diverged"):
        MODELS.tiny(name, rate=1e30).fit(demo(30, 20))


@pytest.mark.parametrize(
    ("name", "setting"),
    [
        ("dst-gan", {"critic_widths": ()}),
        ("dst-gan", {"patience": 0}),
        ("cfgan", {"mask_share": 1.5}),
        ("ganmf", {"matching": -1}),
        ("aacf", {"temperature": 0}),
        ("wganrs", {"gan_batch_size": 1}),
    ],
)
def test_a_setting_out_of_range_is_refused(name, setting):
    with pytest.raises(InputError, match="must be"):
        MODELS.create(name, **setting)
