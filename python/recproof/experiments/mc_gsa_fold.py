"""One fold of MC-GSA: a group recommender on the training users, clean and under each set of fakes."""

from collections.abc import Iterator
from itertools import pairwise, product
from typing import Any, Literal

import numpy as np

from recproof import ops
from recproof.attacks.budget import MIN_FILLERS
from recproof.data import Injected, Ratings
from recproof.experiments.grid import derive_seed
from recproof.groups.defending import defend
from recproof.groups.exposure import chance_hits, fake_placement, list_metrics
from recproof.groups.forming import Grouping, label_users, membership, prepare, share_of
from recproof.groups.scenarios import SCENARIOS, Scenario, View
from recproof.groups.targets import RULES, Rule, draw_targets, rank_targets
from recproof.groups.votes import Votes, check_strategy, predictions
from recproof.protocols import Attack, to_numpy
from recproof.settings import Settings

NON_TARGETS = 100
AXES = ("rule", "n", "attack", "size", "filler_share", "grouping", "cluster_share", "strategy")
METRICS = ("avg_hr", "wrv", "nwrv")
PLACEMENT = ("fakes_in_one_group", "groups_with_fakes", "users_with_fakes")
REMOVED = ("caught", "flagged")  # The shares of the fakes and of the real users that the defense removes.
MEASURES = (*(prefix + name for prefix in ("", "clean_", "chance_") for name in METRICS), *PLACEMENT, *REMOVED)

Scored = tuple[np.ndarray, list[Any]]  # Groups x candidates: the items, and each strategy's scores for them.


class Design(Settings):
    """The grid and the protocol. `recproof.reproduce_mc_gsa` describes each setting."""

    scenarios: tuple[Scenario, ...] = SCENARIOS
    rules: tuple[Rule, ...] = RULES
    lengths: tuple[int, ...] = (5, 10, 15)
    sizes: tuple[float, ...] = (0.1,)
    filler_shares: tuple[float, ...] = (0.01, 0.05)
    groupings: tuple[Grouping, ...] = ("kmeans", "random")
    cluster_shares: tuple[float, ...] = (0.01, 0.05, 0.1)
    strategies: tuple[str, ...] = ops.STRATEGIES
    folds: int = 10
    candidates: Literal["uniform", "unrated", "least-rated", "all"] = "uniform"
    weighting: Literal["users", "groups"] = "users"
    neutral_is_low: bool = False

    def __post_init__(self) -> None:
        for name, values in self.settings().items():
            if isinstance(values, tuple):
                self.require(0 < len(values) == len(set(values)), f"{name} needs at least one value, and none twice")
        for name in ("sizes", "filler_shares", "cluster_shares"):
            shares = getattr(self, name)
            self.require(min(shares) > 0 and max(shares) < 1, f"{name} must be above 0 and below 1 (0.05 for 5%)")
        self.require(min(self.lengths) >= 1, "lengths must be at least 1")
        for strategy in self.strategies:
            check_strategy(strategy)

    @property
    def needs_all_items(self) -> bool:
        """Whether scores beyond the shared candidates matter; the most respected member is found from them all."""
        return self.candidates in ("unrated", "all") or "most-respected" in self.strategies


class Arena:
    """The recommender's side, for one set of ratings: one prediction, and one clustering for each number of groups.

    With `items`, which are sorted, it predicts only those, and they must hold every candidate. An account that
    the defense removes, real or fake, is in no group.
    """

    def __init__(self, fold: "Fold", ratings: Ratings, real: np.ndarray, items: np.ndarray | None = None) -> None:
        self.design, self.items, device, view = fold.design, items, fold.device, fold.view
        defense = view.defense.prepared(fold.seed("defense"), device)
        voters, model, self.ratings, ratings = defend(defense, view.model.prepared(fold.seed("model"), device), ratings)
        fakes = np.delete(voters, real)
        self.removed = [np.sum(~fakes) / max(len(fakes), 1), np.mean(~voters[real])]
        real = (np.cumsum(voters) - 1)[real[voters[real]]]
        defense.require(len(real) > 0, "it removes every real account")
        predicted = predictions(model, ratings, np.arange(ratings.shape[0]), items)
        self.votes = Votes(predicted, ratings if items is None else ratings.select_items(items), device)
        basis, counts = view.basis(ratings), [min(count, ratings.shape[0]) for count in fold.group_counts]
        self.labels = [
            np.unique(label_users(basis, grouping, count, fold.seed("groups"), device), return_inverse=True)[1]
            for grouping, count in product(self.design.groupings, counts)
        ]
        # All groupings as one set of overlapping groups, so that a strategy takes one call.
        bounds = np.cumsum([0, *(labels.max() + 1 for labels in self.labels)])
        stacked = np.array(self.labels) + bounds[:-1, None]
        self.spans = [slice(*span) for span in pairwise(bounds)]
        self.real, self.members = (
            np.bincount(part.ravel(), minlength=bounds[-1]) for part in (stacked[:, real], stacked)
        )
        users = np.tile(np.arange(ratings.shape[0]), len(stacked))
        self.membership = prepare(membership(stacked.ravel(), users, (bounds[-1], ratings.shape[0])), device)

    def placement(self) -> np.ndarray:
        """Groupings x (`PLACEMENT`, then `REMOVED`)."""
        found = (fake_placement(self.real[span], (self.members - self.real)[span]) for span in self.spans)
        return np.array([[shares[name] for name in PLACEMENT] + self.removed for shares in found])

    def measure(self, targets: np.ndarray, others: np.ndarray, priority: np.ndarray) -> np.ndarray:
        """Groupings x (strategies, then chance) x `METRICS`.

        The candidates are `targets` and the first of `others`. Ties go to the lower `priority`.
        """
        n, groups = len(targets), len(self.real)
        score = self._score_unrated if self.design.candidates == "unrated" else self._score_shared
        candidates, scores = score(targets, others, priority)
        places = np.stack([to_numpy(ops.top_k_scores(values, n)[0]) for values in scores])
        hits = np.isin(candidates, targets)[np.arange(groups)[:, None], places] & (places >= 0)
        hits = np.concatenate([hits, chance_hits(n, (candidates >= 0).sum(axis=1), n)[None]])
        weights = self.real if self.design.weighting == "users" else np.ones(groups)
        measured = (list_metrics(hits[:, span], n, weights[span]) for span in self.spans)
        return np.array([np.column_stack([metrics[name] for name in METRICS]) for metrics in measured])

    def _score_shared(self, targets: np.ndarray, others: np.ndarray, priority: np.ndarray) -> Scored:
        shared = np.concatenate([targets, others if self.design.candidates == "all" else others[:NON_TARGETS]])
        shared = shared[priority[shared].argsort()]
        columns = shared if self.items is None else self.items.searchsorted(shared)
        scores = self.votes.compare(self.membership, self.design.strategies, columns)
        return np.broadcast_to(shared, (len(self.real), len(shared))), scores

    def _score_unrated(self, targets: np.ndarray, others: np.ndarray, priority: np.ndarray) -> Scored:
        parts = [(labels, self._unrated(labels, targets, others, priority)) for labels in self.labels]
        scores = [
            np.vstack([self.votes.aggregate_each(labels, strategy, candidates) for labels, candidates in parts])
            for strategy in self.design.strategies
        ]
        return np.vstack([candidates for _, candidates in parts]), scores

    def _unrated(self, labels: np.ndarray, targets: np.ndarray, others: np.ndarray, priority: np.ndarray) -> np.ndarray:
        """For each group, the targets and the first of `others` that no member has rated, padded with -1."""
        rated = np.zeros((labels.max() + 1, len(priority)), bool)
        rated[labels[self.ratings.rows], self.ratings.matrix.indices] = True
        first = others[rated[:, others].argsort(axis=1, kind="stable")[:, :NON_TARGETS]]
        first[np.take_along_axis(rated, first, axis=1)] = -1
        candidates = np.hstack([np.tile(targets, (len(rated), 1)), first])
        return np.take_along_axis(candidates, priority[candidates].argsort(axis=1), axis=1)


class Fold:
    """Every seed comes from `key` and a role, so clean and attacked runs, and all attacks, meet the same draws."""

    def __init__(self, view: View, design: Design, all_users: int, key: tuple[int, int], device: str) -> None:
        self.view, self.design, self.key, self.device = view, design, key, device
        self.train, self.basis = view.ratings, view.basis(view.ratings)
        users, items = self.train.shape
        self.group_counts = [min(share_of(all_users, share), users) for share in design.cluster_shares]
        self.priority = np.random.default_rng(self.seed("ties")).permutation(items)
        self.others = np.random.default_rng(self.seed("candidates")).permutation(items)
        if design.candidates == "least-rated":
            self.others = self.basis.item_counts.argsort(kind="stable")

    def seed(self, role: str) -> int:
        return derive_seed(*self.key, role)

    def run(self, attacks: list[Attack]) -> np.ndarray:
        """A row of `MEASURES` for each combination of `AXES`, the last of which varies fastest."""
        design, rows = self.design, []
        clean = Arena(self, self.train, np.arange(self.train.shape[0]))
        attacks = [attack.prepared(self.seed("attack"), self.device).fit(self.train) for attack in attacks]
        for targets in self.targets():
            others = self.others[~np.isin(self.others, targets)]
            items = None if design.needs_all_items else np.union1d(targets, others[:NON_TARGETS])
            before = clean.measure(targets, others, self.priority)[:, :-1]
            for attack, size, share in product(attacks, design.sizes, design.filler_shares):
                poisoned = self._poison(attack, targets, size, share)
                arena = Arena(self, poisoned.ratings, poisoned.real, items)
                after = arena.measure(targets, others, self.priority)
                parts: list[Any] = [after[:, :-1], before, after[:, -1:], arena.placement()[:, None]]
                wide = [np.broadcast_to(part, (*before.shape[:2], part.shape[2])) for part in parts]
                rows.append(np.concatenate(wide, axis=2))
        return np.reshape(rows, (-1, len(MEASURES)))

    def targets(self) -> Iterator[np.ndarray]:
        """The targets of each rule and list length."""
        for rule in self.design.rules:
            ranked = rank_targets(self.basis, rule, neutral_is_low=self.design.neutral_is_low)
            if self.design.candidates == "least-rated":
                ranked = ranked[~np.isin(ranked, self.others[:NON_TARGETS])]
            yield from (draw_targets(ranked, n, self.seed("targets")) for n in self.design.lengths)

    def _poison(self, attack: Attack, targets: np.ndarray, size: float, filler_share: float) -> Injected:
        users, items = self.train.shape
        lengths = np.full(share_of(users, size), share_of(items, filler_share, MIN_FILLERS))
        profiles = attack.generate(targets, lengths, self.seed("fakes"))
        criteria = attack.criteria(profiles, targets, self.seed("criteria"))
        return self.train.inject(profiles, criteria, seed=self.seed("ids"))
