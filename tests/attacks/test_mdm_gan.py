import numpy as np
import pytest
import torch
from scipy import stats

from recproof import nn, ops
from recproof.attacks import ATTACKS
from recproof.attacks.mdm_gan import Copula
from recproof.attacks.mdm_noise import Blocks
from recproof.data import demo
from recproof.errors import InputError

TRAIN = demo(40, 30)


def test_the_copula_is_uniform_and_inverts_to_the_ratings():
    copula, dense = Copula(TRAIN, ops.CSR(TRAIN.matrix, device="cpu")), TRAIN.matrix.toarray()
    with nn.seeded(0):
        draws = np.stack([copula[torch.arange(40)].numpy() + 0.5 for _ in range(100)])
    assert not np.array_equal(draws[0], draws[1])
    for item in range(30):
        assert stats.kstest(draws[..., item].ravel(), "uniform").pvalue > 1e-3
        back = np.quantile(dense[:, item], draws[0, :, item], method="inverted_cdf")
        np.testing.assert_array_equal(back, dense[:, item])


def test_the_noise_is_four_blocks_side_by_side():
    with nn.seeded(0):
        blocks = 4 * Blocks(8)(5000, torch.zeros(5)).numpy().reshape(5000, 4, 2)
    laws = stats.norm(), stats.uniform(-(3**0.5), 12**0.5), stats.laplace(scale=0.5**0.5), stats.t(5, scale=0.6**0.5)
    fits = [[stats.kstest(blocks[:, block].ravel(), law.cdf).pvalue > 1e-3 for law in laws] for block in range(4)]
    np.testing.assert_array_equal(fits, np.eye(4, dtype=bool))


def test_the_only_auxiliary_loss_is_on_the_items_means_and_deviations():
    attack = ATTACKS.tiny("mdm-gan").fit(TRAIN)
    with nn.seeded(0):
        real, fake = torch.rand(9, 30) - 0.5, attack.networks.latents(9).detach()
    assert fake.shape == (9, 30)
    assert fake.abs().max() < 0.5
    gaps = [measure(fake.numpy(), axis=0) - measure(real.numpy(), axis=0) for measure in (np.mean, np.std)]
    first, second = attack._auxiliary_losses(None, None, real, fake, None)
    assert (float(first), second) == pytest.approx((np.mean(np.square(gaps)), 0), rel=1e-4)
    assert attack.diagnostics()["noise_weights"] == [[0.25] * 4] * 2


def test_the_noise_must_divide_into_blocks():
    with pytest.raises(InputError, match="multiple of 4"):
        ATTACKS.create("mdm-gan", noise=6)
