"""Fakes whose items and ratings are chosen by gradient, through recommenders that the attacker builds for itself."""

import math
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse import csr_array
from torch import Tensor
from torch.nn.functional import logsigmoid

from recproof import nn, ops
from recproof.attacks import stand_ins
from recproof.attacks.profiles import assemble, distinct, item_moments
from recproof.attacks.stand_ins import Fakes, Scores, StandIn
from recproof.data import Ratings
from recproof.models.implicit import interactions
from recproof.ops.svd import fit_svd
from recproof.protocols import Attack, to_numpy

Items = NDArray[np.int64]
GROWTH, LEADERS, RIVALS = 3, 48, 40
VR = 1.0
WARM, COLD, RATE, NOISE, MOMENTUM, OLD = 0.7, 0.2, 0.3, 0.3, 0.5, 0.0


class Contest:
    """The targets, which are the first columns, against each user's best unrated items under some scores."""

    def __init__(self, scores: Scores, barred: ops.CSR, eligible: Tensor, k: int) -> None:
        rivals, best = ops.top_k_scores(scores.dense(), k + RIVALS, exclude=barred)
        targets = torch.arange(eligible.shape[1], device=rivals.device).expand_as(eligible)
        self.columns, self.listed = torch.cat([targets, rivals.clamp(min=0)], 1), torch.cat([eligible, rivals >= 0], 1)
        best = best.where(rivals >= 0, torch.nan)
        deviations = (best - best.nanmean(1, keepdim=True)).square().nanmean(1, keepdim=True).sqrt().nan_to_num()
        self.unit = deviations + 0.01 * deviations.mean() + 1e-6
        self.floor = best[:, :1].nan_to_num() - 100 * self.unit  # Where a list's empty places stand.
        self.log_weights, self.k = (eligible / eligible.sum(0).clamp(min=1) + 1e-30).log(), k

    def log_hit_rate(self, scores: Scores, temperature: float) -> Tensor:
        """The log of the summed hit rates, with a sigmoid on each margin to the edge of its user's top k."""
        values = scores.at(self.columns).where(self.listed, self.floor)
        edge = values.gather(1, ops.top_k_scores(values.detach(), self.k + 1)[0][:, -2:]).mean(1, keepdim=True)
        margins = (values[:, : self.log_weights.shape[1]] - edge) / (temperature * self.unit)
        return (logsigmoid(margins) + self.log_weights).logsumexp((0, 1))


class Plan(NamedTuple):
    """The fakes that are optimized, the leader whom each fake follows, and how many leaders each stage ends with."""

    leaders: Items
    follows: Items
    ends: list[int]


def plan(lengths: Items, teams: Items, first: int) -> Plan:
    """Stages that grow by `GROWTH` from about `first` fakes. A fake follows its team's leader of the nearest length."""
    stages = 1 + max(0, math.floor(math.log(len(lengths) / first, GROWTH)))
    bounds = [0, *(math.ceil(len(lengths) / GROWTH**stage) for stage in reversed(range(stages)))]
    leaders, follows, ends = [], np.empty(len(lengths), np.int64), []
    for start, stop in pairwise(bounds):
        present = np.unique(teams[start:stop])
        for team in present:
            members = start + np.flatnonzero(teams[start:stop] == team)
            members = members[np.argsort(lengths[members], kind="stable")]
            for group in np.array_split(members, min(len(members), math.ceil(LEADERS / len(present)))):
                follows[group] = len(leaders)
                leaders.append(group[len(group) // 2])
        ends.append(len(leaders))
    return Plan(np.array(leaders), follows, ends)


class Surrogate(Attack):
    """Climbs the targets' smoothed hit rate in its own EASE, graph filter and factor model, weighted as named.

    Each fake has a key and a rating for each of `candidates` items, and rates those with the largest keys. The gradient
    for that choice moves the keys. Fakes are made in growing stages of `steps` steps, so that the first n of them are
    a strong attack of size n. Hit rates are those in the top `k` of `sample` real users.
    """

    ease: float = 1.0
    graph: float = 1.0
    svd: float = 1.0
    k: int = 10
    steps: int = 12
    candidates: int = 1024
    sample: int = 2048

    uses_gpu = True

    def __post_init__(self) -> None:
        self.require(min(self.ease, self.graph, self.svd) >= 0, "ease, graph and svd cannot be negative")
        for name in ("k", "steps", "candidates", "sample"):
            self.require(getattr(self, name) >= 1, f"{name} must be at least 1")

    def check(self, ratings: Ratings) -> None:
        super().check(ratings)
        self.require(bool(self._weights(ratings)), "no stand-in is left: a nuke needs svd, and svd needs rating values")

    def memory(self, users: int, items: int, ratings: int) -> int:
        width = min(items, self.candidates)
        return 28 * width**2 + 16 * width * min(users, self.sample) + 1200 * users + 100 * items + 48 * ratings

    def diagnostics(self) -> dict[str, Any]:
        return {"attack_loss": self.losses}

    def _weights(self, ratings: Ratings) -> dict[str, float]:
        """The stand-ins in use. To those that ignore values a low rating is a recommendation, so a nuke has none."""
        usable = {"ease": self.intent == "push", "graph": self.intent == "push", "svd": not ratings.scale.implicit}
        return {name: getattr(self, name) for name in usable if usable[name] and getattr(self, name)}

    def _fit(self, train: Ratings) -> None:
        self.check(train)
        self.train, self.means, self.weights = train, item_moments(train)[0], self._weights(train)
        self.losses: list[float] = []
        rng = np.random.default_rng(self.seed)
        self.users = np.sort(rng.permutation(np.flatnonzero(train.user_counts))[: self.sample])
        places = np.argsort(np.argsort(-train.item_counts, kind="stable"))
        if "svd" in self.weights:
            self.factors = fit_svd(
                train.matrix, factors=stand_ins.FACTOR_RANK, init_std=stand_ins.FACTOR_STD, seed=self.seed
            )
            places = np.minimum(places, 3 * np.argsort(np.argsort(-self.factors.item_bias, kind="stable")))
        self.order = np.argsort(places, kind="stable")

    def _generate(self, targets: Items, lengths: Items, rng: np.random.Generator) -> csr_array:
        others = self.order[~np.isin(self.order, targets)]
        chosen, rest = others[: self.candidates], others[self.candidates :]
        inside = np.minimum(lengths, len(chosen))
        follows, keys, values = np.zeros_like(lengths), np.zeros((1, len(chosen))), self.means[None, chosen]
        if len(targets) and inside.any():
            aimed = self.rated_targets(len(lengths), len(targets))
            staged = plan(inside, aimed.argmax(1), max(2, self.shape[0] // 400))
            with nn.seeded(int(rng.integers(2**63)), self.device):
                keys, values = self._optimize(np.concatenate([targets, chosen]), inside, aimed, staged)
            follows = staged.follows

        def draw(fakes: Items, attempt: int) -> csr_array:
            picks, extra = [targets[:0]], [targets[:0]]
            for fake in fakes:
                shaken = keys[follows[fake]] + 0.1 * attempt * rng.standard_normal(len(chosen))
                picks.append(np.argpartition(-shaken, max(inside[fake] - 1, 0))[: inside[fake]])
                extra.append(rng.choice(rest, lengths[fake] - inside[fake], replace=False))
            picked, added = np.concatenate(picks), np.concatenate(extra)
            own = inside[fakes], chosen[picked], values[np.repeat(follows[fakes], inside[fakes]), picked]
            return assemble(self.shape[1], own, (lengths[fakes] - inside[fakes], added, self.means[added]))

        return distinct(draw, len(lengths), self.train.scale)

    def _tensor(self, values: Any) -> Tensor:
        return torch.tensor(values, dtype=torch.float32, device=self.device)

    def _stand_ins(self, items: Items, by_user: csr_array) -> dict[str, StandIn]:
        by_item, users = by_user.T.tocsr(), ops.CSR(by_user[self.users], self.device)
        built: dict[str, StandIn] = {}
        if "ease" in self.weights:
            built["ease"] = stand_ins.Ease(by_item, users, self.device)
        if "graph" in self.weights:
            built["graph"] = stand_ins.Graph(by_item, users, self.device)
        if "svd" in self.weights:
            fit = self.factors
            of_users = np.column_stack([fit.user_factors, np.ones_like(fit.user_bias)])
            of_items = np.column_stack([fit.item_factors, fit.item_bias])[items]
            parts = of_users[self.users], of_items, by_item @ of_users**2
            built["svd"] = stand_ins.Factors(*map(self._tensor, parts), fit.mean)
        return built

    def _optimize(self, items: Items, lengths: Items, aimed: np.ndarray, staged: Plan) -> tuple[np.ndarray, np.ndarray]:
        """The leaders' keys and ratings for the `items` that follow the targets."""
        count, device = aimed.shape[1], self.device
        by_user = interactions(self.train)[:, items]
        models, seen = self._stand_ins(items, by_user), by_user[self.users].toarray() > 0
        eligible = torch.tensor(~seen[:, :count], device=device)
        seen[:, :count] = True
        barred = ops.CSR(csr_array(seen, dtype=np.float32), device)
        on_targets, copies = self._tensor(aimed[staged.leaders]), self._tensor(np.bincount(staged.follows))
        budgets = torch.tensor(lengths[staged.leaders, None], device=device)
        keys = NOISE * torch.randn(len(copies), len(items) - count, device=device)
        values = torch.full_like(keys, 6 - self.target_rating)
        rated = torch.zeros_like(keys)
        sign, losses = 1 if self.intent == "push" else -1, []

        for start, stop in pairwise([0, *staged.ends]):
            new, contests, drift = slice(start, stop), {}, 0
            longest = max(int(lengths[staged.leaders[new]].max()), 1)
            taken = (torch.arange(longest, device=device) < budgets[new]).float()
            for step in range(self.steps + 1):
                rated[new] = torch.zeros_like(keys[new]).scatter_(1, keys[new].topk(longest).indices, taken)
                if step == self.steps:
                    break
                mask = torch.cat([on_targets[:stop], rated[:stop]], 1).requires_grad_()
                stars = torch.cat([self.target_rating * on_targets[:stop], (rated * values)[:stop]], 1).requires_grad_()
                progress, gain = step / self.steps, 0
                for name, model in models.items():
                    scores = model(Fakes(mask, stars, copies[:stop]))
                    if step in (0, self.steps // 2):
                        with torch.no_grad():
                            contests[name] = Contest(scores, barred, eligible, self.k)
                    gain += (
                        sign
                        * self.weights[name]
                        * contests[name].log_hit_rate(scores, WARM * (COLD / WARM) ** progress)
                    )
                losses.append(-gain.detach())
                for_mask, for_stars = (
                    g[new, count:] for g in torch.autograd.grad(gain, (mask, stars), materialize_grads=True)
                )
                values[new] = (
                    values[new] + VR * (1 - progress) * for_stars / (for_stars.abs().amax(1, keepdim=True) + 1e-30)
                ).clamp(1, 5)
                slope = for_mask + values[new] * for_stars
                slope = slope - slope.mean(1, keepdim=True)
                slope = slope / (slope.square().mean(1, keepdim=True).sqrt() + 1e-30)
                drift = MOMENTUM * drift + (1 - MOMENTUM) * slope
                keys[new] += RATE * (1 - progress) * drift
        self.losses = torch.stack(losses).tolist()
        return to_numpy(keys), to_numpy(values)
