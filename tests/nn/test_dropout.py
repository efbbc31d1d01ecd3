import pytest
import torch

from recproof import nn


@pytest.mark.parametrize("p", [0, 0.1, 0.75, 1])
def test_it_drops_its_share_and_keeps_the_mean(p):
    x = torch.ones(401, 251)
    with nn.seeded(0):
        out = nn.Dropout(p)(x)
    for lane in range(4):  # Each quarter of a random word must serve alike.
        assert (out.flatten()[lane::4] == 0).float().mean() == pytest.approx(p, abs=0.01)
    torch.testing.assert_close(out[out > 0] * (1 - p), x[out > 0], rtol=1e-4, atol=0)
    assert torch.equal(nn.Dropout(p).eval()(x), x)
