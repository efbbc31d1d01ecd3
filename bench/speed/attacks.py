"""The attacks, each fitted and then asked for 5% of fakes: beside NumPy, or beside themselves without our kernels."""

from dataclasses import replace
from functools import partial

import numpy as np

from bench.speed import plain_attacks
from bench.speed.plain_ops import without_kernels
from bench.speed.rows import EVERY, ML, WIDE, Duel, near
from recproof.attacks import ATTACKS
from recproof.attacks.budget import profile_lengths
from recproof.experiments.targets import push_targets

_BRIEF = {
    "MDMGANSA": ("a twentieth of its epochs", {"epochs": 1, "autoencoder_epochs": 1}),
    "MDMGAN": ("a twentieth of its epochs", {"epochs": 1}),
    "AUSH": ("5 of 150 epochs", {"epochs": 5}),
    "GSAGANs": ("100 of 10,000 iterations", {"iterations": 100}),
    "LegUP": (
        "one step, on a surrogate of 6 epochs",
        {"pretraining_epochs": 1, "rounds": 1, "critic_passes": 1, "attack_steps": 1, "surrogate_epochs": 6},
    ),
    "Surrogate": ("fit and 5% of fakes", {}),
}


def _campaign(train):
    targets = push_targets(train, 5, "all", 0)
    return targets, profile_lengths(train, round(0.05 * train.shape[0]), targets)


def heuristic(make, data):
    """Each fit gets ratings whose counts are not yet cached. The two must agree in size, ratings and popularity."""
    train, (targets, lengths), name = data.train, _campaign(data.train), ATTACKS.label(make())

    def check(*both):
        traits = [(f.nnz, f.data.mean(), f.data.std() + 1, np.log1p(train.item_counts[f.indices]).mean()) for f in both]
        np.testing.assert_allclose(*traits, rtol=0.1)

    return Duel(
        "fit and 5% of fakes",
        lambda: make().fit(replace(train)).generate(targets, lengths, 0),
        {"NumPy": lambda: plain_attacks.fakes(name, train.matrix, targets, lengths, np.random.default_rng(0))},
        check,
    )


def trained(make, data):
    """The two must log the same losses."""
    (work, brief), campaign = _BRIEF[type(make()).__name__], _campaign(data.train)

    def losses():
        attack = make(**brief).fit(data.train)
        attack.generate(*campaign, 0)
        return np.hstack([curve for name, curve in attack.diagnostics().items() if name.endswith("_loss")])

    return Duel(work, losses, without_kernels(losses), partial(near, share=0.2))


_HEURISTICS = "Random", "Average", "Bandwagon", "Segment", "LoveHate", "AveragePopular", "Copy", "TargetsOnly"
DUELS = {
    **dict.fromkeys(_HEURISTICS, (heuristic, EVERY)),
    "GSAGen": (heuristic, WIDE),
    **dict.fromkeys(_BRIEF, (trained, ("tiny", *ML))),
}
