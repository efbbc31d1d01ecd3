"""MDM-GANSA's training time beside plain torch's, and its peak memory: python bench/mdm_gansa.py DATA"""

import argparse
import resource
import time
from itertools import pairwise

import torch
from torch import distributions, nn
from torch.nn.functional import mse_loss, softplus

from recproof.attacks import ATTACKS
from recproof.data import load, split


def mlp(*widths):
    layers = [layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), nn.LeakyReLU(0.2))]
    return nn.Sequential(*layers[:-1])


def step(optimizer, loss):
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    return loss.detach()


class Plain:
    """The same networks, losses and schedule on a dense matrix. It too has fused Adam and freezes the idle player."""

    def __init__(self, train, attack):
        self.attack, self.real = attack, torch.tensor(train.standard.matrix.toarray() / 5, device=attack.device)
        items, rated = train.shape[1], self.real > 0
        self.mean, self.std = 5 * self.real[rated].mean(), 5 * self.real[rated].std()
        self.encoder, self.decoder = mlp(items, 512, 128), mlp(128, 512, items)
        self.predictor = nn.Sequential(mlp(5, 256, 128), nn.LayerNorm(128), nn.LeakyReLU(0.2), nn.Linear(128, 4))
        self.g_u, self.g_x = mlp(128, 256, 512, 128), mlp(128, 256, 512, 2 * items)
        self.d_u, self.d_x = mlp(128, 256, 128, 1), mlp(items, 512, 256, 1)
        self.generators = nn.ModuleList([self.predictor, self.g_u, self.g_x]).to(attack.device)
        self.critics = nn.ModuleList([self.d_u, self.d_x]).to(attack.device)
        counts = rated.sum(0)
        means = (5 * self.real.sum(0) + self.mean) / (counts + 1)
        self.g_x[-1].bias.data = torch.cat([(counts + 0.5) / (len(rated) + 1), (means - 1) / 4]).logit(1e-6)

    def fakes(self, state):
        shape, mean, std = (self.attack.batch, 128), self.mean, self.std
        noises = [
            mean + std * torch.randn(shape, device=mean.device),
            1 + 4 * torch.rand(shape, device=mean.device),
            distributions.Laplace(mean, std / 2**0.5, validate_args=False).sample(shape),
            distributions.StudentT(5, mean, std * 0.6**0.5, validate_args=False).sample(shape),
        ]
        latents = self.g_u((torch.stack(noises, -1) @ self.predictor(state).softmax(0) - mean) / std)
        chance, value = self.g_x(latents).sigmoid().chunk(2, dim=1)
        rated, value = (torch.rand_like(chance) < chance) + (chance - chance.detach()), 1 + 4 * value
        return latents, rated * (value + (value.round() - value).detach()) / 5

    def fit(self):
        attack, real, device = self.attack, self.real, self.attack.device
        autoencoder = nn.Sequential(self.encoder, self.decoder).to(device)
        optimizer = torch.optim.Adam(autoencoder.parameters(), attack.rate, fused=True)
        for _ in range(attack.autoencoder_epochs):
            batches = (real[rows] for rows in torch.randperm(len(real), device=device).split(attack.batch))
            errors = [step(optimizer, mse_loss(autoencoder(batch), batch)) for batch in batches]
        with torch.no_grad():
            latents = self.encoder(real)
            latents = (latents - latents.mean(0)) / latents.std(0)
        makes, judges = (
            torch.optim.Adam(side.parameters(), attack.rate, betas=(0.5, 0.999), fused=True)
            for side in (self.generators, self.critics)
        )
        state, features = torch.zeros(5, device=device), self.d_x[:-1]
        for epoch in range(attack.epochs):
            judged, made = [], []
            self.critics.requires_grad_(True)
            for _ in range(attack.critic_steps):
                rows = torch.randperm(len(real), device=device)[: attack.batch]
                with torch.no_grad():
                    u, x = self.fakes(state)
                verdicts = self.d_u(torch.cat([latents[rows], u])), self.d_x(torch.cat([real[rows], x]))
                on_real, on_fake = torch.cat(verdicts, dim=1).chunk(2)
                losses = (softplus(-on_real) + softplus(on_fake)).mean(0)
                step(judges, losses.sum())
                judged.append(losses[0].detach())
            self.critics.requires_grad_(False)
            for _ in range(attack.generator_steps):
                rows = torch.randperm(len(real), device=device)[: attack.batch]
                u, x = self.fakes(state)
                first, hidden = softplus(-self.d_u(u)).mean() + mse_loss(u, latents[rows]), features(x)
                step(makes, first + softplus(-self.d_x[-1](hidden)).mean() + mse_loss(hidden, features(real[rows])))
                made.append(first.detach())
            means = torch.stack([torch.stack(made).mean(), torch.stack(judged).mean()])
            state = torch.cat(
                [means, (means - state[:2]) * bool(epoch), means.new_tensor([(epoch + 1) / attack.epochs])]
            )
        assert state.isfinite().all()
        return float(torch.stack(errors).mean())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--epochs", type=int, default=20, help="of the autoencoder and of the GAN")
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    train, _ = split(load(options.data))
    ATTACKS.tiny("mdm-gansa", device=options.device).fit(load("demo"))  # Loads the libraries.
    attack = ATTACKS.create(
        "mdm-gansa", epochs=options.epochs, autoencoder_epochs=options.epochs, device=options.device
    )

    start = time.perf_counter()
    log = attack.fit(train).diagnostics()
    ours, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    print(f"recproof: {ours:.1f} s with its diagnostics; the process peaked at {peak / 1e9:.2f} GB")

    torch.manual_seed(0)
    start = time.perf_counter()
    plain = Plain(train, attack)
    error = plain.fit()
    theirs = time.perf_counter() - start
    sizes = [sum(p.numel() for p in n.parameters()) for n in (attack.networks, plain.generators, plain.critics)]
    assert sizes[0] == sizes[1] + sizes[2]
    print(f"plain torch: {theirs:.1f} s, {theirs / ours:.2f}x")
    print(f"the autoencoder's last loss: {log['autoencoder_loss'][-1]:.5f}, and {error:.5f} in plain torch")


if __name__ == "__main__":
    main()
