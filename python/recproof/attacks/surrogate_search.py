"""The search for fakes that move the hit rate of the targets, which are the first columns, in some stand-ins."""

from collections.abc import Callable, Sequence

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor
from torch.nn.functional import logsigmoid, normalize

from recproof import ops
from recproof.attacks.stand_ins import Fakes, Scores

StandIn = Callable[[Fakes], Scores]
SPARE, REFRESH = 30, 12  # The items below a user's top k that may enter it, and the steps for which they are kept.
WARM, COLD = 0.55, 0.2  # The sigmoid's width at a stage's first and last step, in deviations of the rivals' scores.
NOISE = 0.2


class Audience:
    """The real users whose top `k` lists count. `rated` says which candidates each has rated."""

    def __init__(self, rated: np.ndarray, targets: int, k: int, device: str) -> None:
        self.eligible, self.k = torch.tensor(~rated[:, :targets], device=device), k
        self.log_weights = (self.eligible / self.eligible.sum(0).clamp(min=1) / targets + 1e-30).log()
        self.no_rivals = ops.CSR(sp.csr_array(rated | (np.arange(rated.shape[1]) < targets), dtype=np.float32), device)


class Contest:
    """The targets against each user's rivals: the best other items that they have not rated, under `scores`."""

    @torch.no_grad()
    def __init__(self, audience: Audience, scores: Scores) -> None:
        self.audience, eligible = audience, audience.eligible
        rivals, best = ops.top_k_scores(scores.dense(), audience.k + SPARE, exclude=audience.no_rivals)
        self.targets = torch.arange(eligible.shape[1], device=rivals.device).expand_as(eligible)
        self.columns = torch.cat([self.targets, rivals.clamp(min=0)], 1)
        self.absent = torch.cat([~eligible, rivals < 0], 1)
        best = best.where(rivals >= 0, torch.nan)
        deviations = (best - best.nanmean(1, keepdim=True)).square().nanmean(1, keepdim=True).sqrt().nan_to_num()
        self.unit = deviations + 0.01 * deviations.mean() + 1e-6

    def log_hit_rate(self, scores: Scores, width: float) -> Tensor:
        """With a sigmoid on each target's margin to the edge of the list, midway between places k and k + 1."""
        with torch.no_grad():
            standing = scores.at(self.columns).masked_fill_(self.absent, -torch.inf)
            edge = ops.top_k_scores(standing, self.audience.k + 1)[0][:, -2:]
        values = scores.at(torch.cat([self.targets, self.columns.gather(1, edge.clamp(min=0))], 1))
        margins = (values[:, :-2] - values[:, -2:].mean(1, keepdim=True)) / (width * self.unit)
        hits = logsigmoid(margins).where(edge[:, 1:] >= 0, 0)  # With k items or fewer left, all are listed.
        return (hits + self.audience.log_weights).logsumexp((0, 1))


class Search:
    """Rows of fakes, which maximize the sum of the stand-ins' log hit rates, each times its weight.

    A row has a key and a value for each candidate beside the targets, and rates the `lengths` with the largest keys.
    The gradient at that choice moves the keys. `on_targets` has the ratings of the targets, and 0 for none.
    """

    def __init__(
        self,
        stand_ins: Sequence[tuple[StandIn, float]],
        audience: Audience,
        on_targets: np.ndarray,
        values: np.ndarray,
        lengths: np.ndarray,
        copies: np.ndarray,
        device: str,
    ) -> None:
        self.stand_ins, self.audience = stand_ins, audience
        budgets = np.arange(lengths.max()) < lengths[:, None]
        self.on_targets, self.values, self.budgets, self.copies = (
            torch.tensor(array, dtype=torch.float32, device=device)
            for array in (on_targets, np.tile(values, (len(lengths), 1)), budgets, copies)
        )
        self.keys = NOISE * torch.randn_like(self.values)
        self.rated = self._choose(slice(None))

    def climb(self, rows: slice, steps: int) -> Tensor:
        """Improve these rows, given those before them and without those after. Returns each step's loss."""
        losses, count = [], self.on_targets.shape[1]
        for step in range(steps):
            fakes, left = self._fakes(rows.stop), 1 - step / steps
            scores = [stand_in(fakes) for stand_in, _ in self.stand_ins]
            if step % REFRESH == 0:
                contests = [Contest(self.audience, each) for each in scores]
            gain = torch.stack(
                [
                    weight * contest.log_hit_rate(each, COLD * (WARM / COLD) ** left)
                    for (_, weight), contest, each in zip(self.stand_ins, contests, scores, strict=True)
                ]
            ).sum()
            losses.append(-gain.detach())
            gradients = torch.autograd.grad(gain, fakes[:2], materialize_grads=True)
            for_rated, for_ratings = (gradient[rows, count:] for gradient in gradients)
            # The ratings are a leaf of their own, so an item not yet rated also learns what its value should be.
            self.values[rows].add_(normalize(for_ratings, torch.inf), alpha=left).clamp_(1, 5)
            slopes = for_rated + self.values[rows] * for_ratings
            self.keys[rows] += left * slopes.shape[1] ** 0.5 * normalize(slopes - slopes.mean(1, keepdim=True))
            self.rated[rows] = self._choose(rows)
        return torch.stack(losses)

    def _choose(self, rows: slice) -> Tensor:
        keys, budgets = self.keys[rows], self.budgets[rows]
        return torch.zeros_like(keys).scatter_(1, keys.topk(budgets.shape[1]).indices, budgets)

    def _fakes(self, count: int) -> Fakes:
        rated = torch.cat([self.on_targets.sign(), self.rated], 1)[:count]
        ratings = torch.cat([self.on_targets, self.rated * self.values], 1)[:count]
        return Fakes(rated.requires_grad_(), ratings.requires_grad_(), self.copies[:count])
