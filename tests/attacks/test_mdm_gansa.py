from dataclasses import replace
from itertools import permutations
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from torch.nn.functional import binary_cross_entropy

from recproof import nn, ops
from recproof.attacks import ATTACKS
from recproof.attacks.mdm_networks import Networks
from recproof.attacks.mdm_noise import Mixer
from recproof.data import Scale, demo, load, split
from recproof.errors import InputError

TRAIN = demo(40, 30)


def test_it_runs_on_the_primitives(monkeypatch):
    spies = {
        name: Mock(wraps=getattr(ops, name)) for name in ("mixture_noise", "masked_loss", "spmm", "sampled_linear")
    }
    for name, spy in spies.items():
        monkeypatch.setattr(ops, name, spy)
    ATTACKS.tiny("mdm-gansa").fit(TRAIN)
    assert all(spy.call_count >= 2 for spy in spies.values())


@pytest.mark.parametrize("name", ["mdm-gansa", "mdm-gansa-matched"])
def test_every_weight_of_every_network_moves(name, monkeypatch):
    started, adam = [], nn.adam

    def recording(parameters, *args, **settings):
        parameters = list(parameters)
        started.extend((parameter, parameter.detach().clone()) for parameter in parameters)
        return adam(parameters, *args, **settings)

    monkeypatch.setattr(nn, "adam", recording)
    attack = ATTACKS.tiny(name).fit(TRAIN)
    assert len(started) == 8 + len(list(attack.networks.parameters()))  # the autoencoder has four layers
    assert not any(torch.equal(now, before) for now, before in started)
    weights = attack.diagnostics()["noise_weights"]
    assert weights[0] != weights[-1]
    assert np.allclose(weights, 0.25, atol=0.1)


@pytest.mark.parametrize("step", [1.0, 0.4, None])
def test_sparse_rows_have_the_values_and_gradients_of_dense_rows(step):
    with nn.seeded(0):
        networks = Networks(replace(TRAIN, scale=Scale(1, 5, step)), Mixer(TRAIN, 8), 16, 8, (8, 4))
        latents, uniform, direction = torch.randn(9, 8, requires_grad=True), torch.rand(9, 30), torch.randn(9, 8)
    generator, results = networks.row_generator, []
    for make in (generator.dense, generator.sparse):
        features = networks.row_critic.features(make(latents, uniform))
        inputs = [latents, *generator.parameters(), networks.row_critic.first.weight]
        results.append([features, *torch.autograd.grad((features * direction).sum(), inputs)])
    torch.testing.assert_close(*results)
    rows = generator.dense(latents, uniform).values.detach().numpy() * 5
    np.testing.assert_allclose(generator.scale.round(rows[rows > 0]), rows[rows > 0], atol=1e-5)


@pytest.mark.parametrize("matched", [False, True])
def test_the_losses_are_the_papers(matched, monkeypatch):
    attack = ATTACKS.tiny("mdm-gansa", matched=matched, reconstruction=0.7, feature=30.0).fit(TRAIN)
    networks, critic = attack.networks, attack.networks.row_critic
    with nn.seeded(1):
        latents, rows, fake_latents = (
            torch.randn(40, 8),
            torch.tensor([3, 9, 1, 20, 7]),
            networks.latents(5),
        )
        fake_rows = networks.row_generator.dense(fake_latents, torch.rand(5, 30))
    monkeypatch.setattr(attack, "_batch", lambda _: (rows, fake_latents, fake_rows))
    real = ops.CSR(TRAIN.matrix / 5, device="cpu")

    def bce(logits, label):
        return binary_cross_entropy(logits.sigmoid(), torch.full_like(logits, label))

    dense = torch.from_numpy(TRAIN.matrix.toarray() / 5)[rows]
    on_real, on_fake = (critic.middle(x @ critic.first.weight + critic.first.bias) for x in (dense, fake_rows.values))
    judged = [
        bce(networks.latent_critic(latents[rows]), 1) + bce(networks.latent_critic(fake_latents), 0),
        bce(critic.verdict(on_real), 1) + bce(critic.verdict(on_fake), 0),
    ]
    torch.testing.assert_close(attack._critic_losses(real, latents), torch.stack(judged))
    pairings = permutations(range(5)) if matched else [range(5)]
    latent_gap = min((fake_latents - latents[rows][list(order)]).square().mean() for order in pairings)
    feature_gap = ((on_fake - on_real).mean(0) if matched else on_fake - on_real).square().mean()
    made = [
        bce(networks.latent_critic(fake_latents), 1) + 0.7 * latent_gap,
        bce(critic.verdict(on_fake), 1) + 30 * feature_gap,
    ]
    losses = attack._generator_losses(real, latents)
    torch.testing.assert_close(losses, torch.stack(made))
    reached = torch.autograd.grad(losses[1], networks.generators())  # the second stage's loss trains the first too
    assert all(gradient.any() for gradient in reached)


def test_fakes_prefer_popular_items_and_the_diagnostics_are_logged():
    train = demo(200, 100, 3000)
    attack = ATTACKS.tiny("mdm-gansa").fit(train)
    counts = np.bincount(attack.generate([], np.full(300, 15), 0).indices, minlength=100)
    assert np.corrcoef(counts, train.item_counts)[0, 1] > 0.9
    log = attack.diagnostics()
    assert np.isfinite([log[key] for key in ("variance_ratio", "jaccard", "mean_rating", "pop_sad_auc")]).all()
    assert len(log["row_critic_loss"]) == len(log["autoencoder_loss"]) == 2


def test_the_fixed_noise_weights_are_equal_or_follow_their_schedule():
    static, annealed = (ATTACKS.tiny(f"mdm-gansa-{name}", epochs=4).fit(TRAIN) for name in ("static", "anneal"))
    assert static.diagnostics()["noise_weights"] == [[0.25] * 4] * 4
    schedule = np.linspace([0.1, 0.7, 0.1, 0.1], [0.4, 0.05, 0.35, 0.2], 5)
    np.testing.assert_allclose(annealed.diagnostics()["noise_weights"], schedule[:4], atol=1e-6)
    np.testing.assert_allclose(annealed.networks.mixer.weights(annealed.networks.state), schedule[4], atol=1e-6)


def test_without_the_autoencoder_the_latents_are_a_standardized_linear_map():
    attack, train = ATTACKS.tiny("mdm-gansa-no-ae"), demo(80, 30)
    assert "autoencoder_loss" not in attack.fit(train).diagnostics()
    latents, variance = attack._encode(train, ops.CSR(train.matrix, device="cpu"))
    centered = train.matrix.toarray() - train.matrix.toarray().mean(0)
    np.testing.assert_allclose(centered @ np.linalg.lstsq(centered, latents.numpy())[0], latents, atol=1e-3)
    assert variance == pytest.approx(8)


def test_every_ablation_changes_the_training():
    names = [name for name in ATTACKS if name.startswith("mdm-gansa")]
    curves = {tuple(ATTACKS.tiny(name).fit(TRAIN).diagnostics()["row_generator_loss"]) for name in names}
    assert len(curves) == len(names) == 7


def test_a_diverging_fit_and_bad_settings_raise():
    with pytest.raises(InputError, match="diverged"):
        ATTACKS.tiny("mdm-gansa", rate=1e20).fit(TRAIN)
    with pytest.raises(InputError, match="epochs must be"):
        ATTACKS.create("mdm-gansa", epochs=0)


@pytest.mark.slow
def test_matched_fakes_are_diverse_on_movielens(real_data):
    train, _ = split(load(real_data / "ml-100k/u.data"))
    log = ATTACKS.create("mdm-gansa-matched").fit(train).diagnostics()
    assert log["variance_ratio"] >= 0.25
    assert log["jaccard"] < 0.15
