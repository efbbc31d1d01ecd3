import pytest
import torch
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from recproof import nn
from recproof.models import MODELS
from recproof.models.cfgan import draw_cells
from tests.models.losses import RATED, RATINGS, ROWS, assert_same_loss


@pytest.mark.parametrize("share", [0.0, 0.3, 0.7, 1.0])
def test_cells_are_drawn_at_their_share_in_every_column(share):
    with nn.seeded(0):
        cells = draw_cells(torch.empty(20_001, 8), share)
    assert set(cells.unique().tolist()) == ({share} if share in (0, 1) else {0, 1})
    assert (cells.mean(0) - share).abs().max() < 0.015


@pytest.mark.parametrize("rows", ["items", "users"])
def test_both_losses_and_the_scores_are_the_papers(rows):
    model = MODELS.tiny("cfgan", rows=rows, zero_share=0.6, mask_share=0.4).fit(RATINGS)
    every, judge = RATED.T if rows == "items" else RATED, model.judge
    output = model.decoder((every @ model.encoder.weight + model.encoder.bias).sigmoid())
    torch.testing.assert_close(torch.tensor(model.score(range(30))), output.T if rows == "items" else output)

    x, y = every[ROWS], output[ROWS]
    with nn.seeded(1):
        visible, zeroed = ((1 - x) * draw_cells(x, share) for share in (0.4, 0.6))

    def verdict(profile, label):
        weight = torch.cat([judge.condition.weight, judge.profile.weight])
        logits = judge.output((torch.cat([x, profile], 1) @ weight + judge.condition.bias).sigmoid())
        return cross_entropy(logits, torch.full_like(logits, label))

    fake = y * (x + visible)
    with nn.seeded(1):
        assert_same_loss(model._critic_loss(ROWS), verdict(x, 1.0) + verdict(fake, 0.0), judge)
    with nn.seeded(1):
        expected = verdict(fake, 1.0) + 0.03 * (zeroed * y**2).sum(1).mean()
        assert_same_loss(model._generator_loss(ROWS), expected, model.networks[0])
