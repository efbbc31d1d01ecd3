import numpy as np
import pytest
import torch

import recproof as rp
from recproof import nn
from recproof.errors import InputError
from recproof.models import MODELS
from recproof.models.wganrs import nearest
from tests.models.losses import RATED, RATINGS


def test_a_sample_goes_to_the_closest_vector():
    with nn.seeded(0):
        points, table = torch.randn(50, 5), 2 * torch.randn(9, 5)
    np.testing.assert_equal(nearest(points, table), torch.cdist(points, table).argmin(1).numpy())


def test_the_generator_moves_to_the_real_samples_under_a_clipped_critic():
    model, center = MODELS.tiny("wganrs", iterations=150, gan_rate=3e-3), torch.tensor([1.5, -1.0, 0.5])
    with nn.seeded(0):
        samples = model._learn_and_draw(center + 0.1 * torch.randn(500, 3))
    assert (samples.mean(0) - center).norm() < 0.25 * center.norm()
    assert max(weight.abs().max() for weight in model.judge.parameters()) <= 0.01


def test_new_ratings_skip_rated_cells_average_repeats_and_keep_to_their_share():
    model = MODELS.tiny("wganrs", additions=2.5 / RATINGS.nnz).fit(RATINGS)
    (rated, *_), (late, repeated, single, *_) = RATED.nonzero().numpy(), (1 - RATED).nonzero().numpy()
    users, items = np.array([rated, repeated, single, late, repeated]).T
    added = model._new_ratings(RATINGS, users, items, np.array([3.0, 1.0, 9.0, 3.0, 3.2]))
    assert dict(added.todok().items()) == {tuple(repeated): 2.0, tuple(single): 5.0}


def test_a_nuke_is_refused_since_the_ranker_would_count_it_in_the_targets_favor():
    with pytest.raises(InputError, match="cannot nuke wganrs"):
        rp.audit(RATINGS, models="wganrs", attacks="random", intent="nuke")


def test_the_ranker_trains_on_the_union():
    model = MODELS.tiny("wganrs").fit(RATINGS)
    assert 0 < model.diagnostics()["added_ratings"] <= 0.2 * RATINGS.nnz
    np.testing.assert_equal(model.x.dense().numpy(), RATED.numpy() + (model.synthetic.toarray() > 0))
