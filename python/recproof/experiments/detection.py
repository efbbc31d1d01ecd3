"""How well a detector finds a campaign, when it never scores an account whose label it was given."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import vstack

from recproof.attacks import ATTACKS
from recproof.attacks.budget import profile_lengths
from recproof.data import Injected, Ratings
from recproof.detectors.folds import out_of_fold
from recproof.experiments.grid import derive_seed
from recproof.experiments.targets import push_targets
from recproof.experiments.trial import Trial
from recproof.metrics.detection import confusion, detection, operating_points
from recproof.protocols import Attack, Detector

PROTOCOLS = ("new", "known", "unknown")
UNLABELED = "unlabeled"  # What stands for the protocol of a detector that needs no labels.

# The heuristic attacks by how they rate their fillers. GSAGen's `fillers` names its family.
FAMILIES = {
    "random": ("random", "bandwagon"),
    "average": ("average", "average-popular"),
    "extreme": ("segment", "love-hate"),
}


class Case(NamedTuple):
    """What a detector is examined on. It sees `ratings` and the labels of `taught`, or of four folds in five."""

    ratings: Ratings
    fake: np.ndarray
    taught: np.ndarray | None
    rows: np.ndarray  # Where the users of the campaign under test, with all real ones, are in `ratings`.


class Finding(NamedTuple):
    measures: dict[str, float]
    flags: np.ndarray  # For each of the case's `rows`.


def known_campaign(poisoned: Injected) -> Case:
    rows = np.arange(poisoned.ratings.shape[0])
    return Case(poisoned.ratings, np.isin(rows, poisoned.fake), None, rows)


def examine(detector: Detector, case: Case, trial: Trial) -> Finding:
    """All measures, and `permuted_auc`: the AUC with the labels shuffled among the users, which should be near 0.5."""
    detector = detector.prepared(derive_seed(trial.seed, "detector"), trial.device).observe(case.ratings)
    rng = np.random.default_rng(derive_seed(trial.seed, "labels"))
    scores, flags, judged, revealed = _judge(detector, case.fake, case.taught, rng)
    truth, shuffled = case.fake[judged], case.fake.copy()
    # Real users who were taught are not judged. The others stand for them, so that precision is that of the whole.
    weight = int(np.sum(~case.fake)) / max(int(np.sum(~truth)), 1)
    measures = detection(scores[judged], truth, weight) | operating_points(scores[judged], truth, weight)
    measures |= confusion(flags[judged], truth, weight)
    for side in [np.ones_like(shuffled)] if case.taught is None else [case.taught, ~case.taught]:
        shuffled[side] = rng.permutation(shuffled[side])
    scores, _, judged, _ = _judge(detector, shuffled, case.taught, rng)
    measures["permuted_auc"] = detection(scores[judged], shuffled[judged])["auc"]
    return Finding(measures, (flags | revealed)[case.rows])


def clean_controls(detector: Detector, counts: Sequence[int], trial: Trial) -> list[dict[str, float]]:
    """With no attack, and each count of random real users called fake: their AUC, and the share of users flagged."""
    detector = detector.prepared(derive_seed(trial.seed, "detector"), trial.device).observe(trial.train)
    controls = []
    for count in counts:
        rng = np.random.default_rng(derive_seed(trial.seed, "relabeled"))
        blamed = rng.permutation(trial.train.shape[0]) < count
        scores, flags, judged, _ = _judge(detector, blamed, None, rng)
        auc = detection(scores[judged], blamed[judged])["auc"]
        controls.append({"relabeled_auc": auc, "clean_flagged": float(flags.mean())})
    return controls


def _judge(
    detector: Detector, fake: np.ndarray, taught: np.ndarray | None, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Scores and flags, a mask of the users for whom they count, and one of the fakes that were revealed as seeds."""
    judged, revealed = np.ones_like(fake) if taught is None else ~taught, np.zeros_like(fake)
    if detector.seed_share is not None:
        pool = np.flatnonzero(fake if taught is None else fake & taught)
        revealed[rng.choice(pool, max(1, round(detector.seed_share * len(pool))), replace=False)] = True
        detector.learn(np.where(revealed, 1, np.nan))
        judged = judged & ~revealed
    elif detector.needs_labels and taught is not None:
        detector.learn(np.where(taught, fake, np.nan))
    if detector.needs_labels and taught is None and not revealed.any():
        scores, flags = out_of_fold(detector, fake.astype(float), int(rng.integers(2**31)))
    else:
        scores, flags = detector.scores(), detector.flags()
    return np.where(np.isnan(scores), -np.inf, scores), flags & judged, judged, revealed


class Halves:
    """One attack on each half of the real users: a campaign to teach on and a campaign to test on.

    Each generator is fitted on its own half alone, so a copied user is on the same side as the copy.
    """

    def __init__(self, trial: Trial, attack: Attack) -> None:
        self.trial, self.attack = trial, attack
        users = trial.train.shape[0]
        self.first = np.random.default_rng(derive_seed(trial.seed, "halves")).permutation(users) < users // 2
        self.tested = self._fit(attack, ~self.first, "tested attack")
        self._teachers: dict[str, list[Attack]] = {}

    def poison(self, targets: np.ndarray, fakes: int) -> Injected:
        """The training ratings with the campaign under test."""
        return self.trial.poison(self.tested, targets, fakes)

    def case(self, poisoned: Injected, targets: np.ndarray, protocol: str) -> Case:
        """`poisoned` with a labeled campaign of the same size on other targets, both in one matrix.

        For "new" it comes from the same attack, and for "unknown" from the heuristics of the other families in turn.
        """
        train, seed = self.trial.train, derive_seed(self.trial.seed, "taught campaign")
        others = train.keep(~np.isin(train.matrix.indices, targets))
        band = "head" if self.attack.intent == "nuke" else self.trial.protocol.band
        usable = int(np.sum((others.item_counts > 0) & (others.item_counts < train.shape[0])))
        count = max(1, min(len(targets), usable if band == "all" else usable // 3))
        decoys = push_targets(others, count, band, derive_seed(seed, "targets"))
        fixed = self.trial.protocol.fixed_length
        lengths = profile_lengths(train, len(poisoned.fake), decoys, seed=derive_seed(seed, "lengths"), fixed=fixed)
        teachers = self.teachers(protocol)[: len(lengths)]
        profiles = [
            teacher.generate(decoys, lengths[turn :: len(teachers)], derive_seed(seed, "fakes", turn))
            for turn, teacher in enumerate(teachers)
        ]
        both = poisoned.ratings.inject(vstack(profiles, format="csr"), seed=derive_seed(seed, "ids"))
        rows = np.arange(both.ratings.shape[0])
        fake = np.isin(rows, [*both.fake, *both.real[poisoned.fake]])
        return Case(both.ratings, fake, np.isin(rows, [*both.fake, *both.real[poisoned.real[self.first]]]), both.real)

    def teachers(self, protocol: str) -> list[Attack]:
        if protocol not in self._teachers:
            attacks = [self.attack] if protocol == "new" else other_families(self.attack)
            self._teachers[protocol] = [self._fit(attack, self.first, "taught attack") for attack in attacks]
        return self._teachers[protocol]

    def _fit(self, attack: Attack, users: np.ndarray, role: str) -> Attack:
        prepared = attack.prepared(derive_seed(self.trial.seed, role), self.trial.device)
        return prepared.fit(self.trial.train.select_users(users))


def other_families(attack: Attack) -> list[Attack]:
    """The heuristic attacks outside this one's family, with its intent."""
    others = []
    for family, names in FAMILIES.items():
        members = [ATTACKS.create(name, intent=attack.intent) for name in names]
        if type(attack) not in map(type, members) and attack.settings().get("fillers") != family:
            others += members
    return others
