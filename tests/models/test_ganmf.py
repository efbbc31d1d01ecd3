import pytest
import torch
from torch.nn.functional import mse_loss

from recproof.models import MODELS
from tests.models.losses import RATED, RATINGS, ROWS, assert_same_loss


@pytest.mark.parametrize(("rows", "margin"), [("users", 10.0), ("items", 4.0), ("users", 0.01)])
def test_both_losses_are_the_papers(rows, margin):
    model = MODELS.tiny("ganmf", rows=rows, margin=margin, matching=0.3).fit(RATINGS)
    x, y = (RATED if rows == "users" else RATED.T)[ROWS], model.generator[0][ROWS] @ model.generator[1].T

    def code(profile):
        return profile @ model.encoder.weight + model.encoder.bias

    def energy(profile):
        return mse_loss(model.decoder(code(profile)), profile)

    hinge = torch.clamp(margin * energy(x) - energy(y), min=0)
    assert (hinge > 0) == (margin > 1)
    assert_same_loss(model._critic_loss(ROWS), energy(x) + hinge, model.judge)
    assert_same_loss(model._generator_loss(ROWS), 0.7 * energy(y) + 0.3 * mse_loss(code(x), code(y)), model.generator)
