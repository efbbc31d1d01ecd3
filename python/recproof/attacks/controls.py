"""The two controls that every attack should be compared with."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from recproof.attacks.profiles import Draw, assemble, distinct, draw_templates, item_moments
from recproof.data import Ratings
from recproof.data.blocks import gather
from recproof.ops.subsets import sample_each
from recproof.protocols import Attack


class Copy(Attack):
    """A real user's own ratings, cut at random to the budget: what a perfect imitator of real users would make.

    A template that is too short is filled up with items drawn by popularity and rated as `average` does. So is one
    that would give the same profile as another fake.
    """

    def _fit(self, train: Ratings) -> None:
        self.train = train
        self.means, self.deviations = item_moments(train)

    def _generate(self, targets: NDArray[np.int64], lengths: NDArray[np.int64], rng: np.random.Generator) -> csr_array:
        return distinct(self.templates(targets, lengths, rng), len(lengths), self.train.scale)

    def templates(self, without: NDArray[np.int64], lengths: NDArray[np.int64], rng: np.random.Generator) -> Draw:
        """Give each fake a real user, and return what cuts their rows to `lengths` items outside `without`."""
        usable = self.train.keep(gather(np.bincount(without, minlength=self.shape[1]) == 0, self.train.matrix.indices))
        matrix, items = usable.matrix, self.shape[1]
        templates = draw_templates(rng, usable.user_counts, lengths)

        def draw(fakes: NDArray[np.int64], attempt: int) -> csr_array:
            users = templates[fakes]
            own = (np.minimum(lengths[fakes], usable.user_counts[users]) - attempt // 2).clip(0)
            entries = np.repeat(matrix.indptr[users], own) + sample_each(rng, usable.user_counts[users], own)
            copied, ends, missing = matrix.indices[entries], np.cumsum(own), lengths[fakes] - own
            extra = [without[:0]]
            for row in np.flatnonzero(missing):
                waits = rng.exponential(size=items) / (self.train.item_counts + 1)
                waits[without] = waits[copied[ends[row] - own[row] : ends[row]]] = np.inf
                extra.append(np.argpartition(waits, missing[row] - 1)[: missing[row]])
            added = np.concatenate(extra)
            values = rng.normal(self.means[added], self.deviations[added])
            return assemble(items, (own, copied, matrix.data[entries]), (missing, added, values))

        return draw


class TargetsOnly(Attack):
    """Fakes that rate the targets and nothing else, whatever the budget: the effect of the target ratings alone."""

    def _fit(self, train: Ratings) -> None:
        pass

    def _generate(self, targets: NDArray[np.int64], lengths: NDArray[np.int64], rng: np.random.Generator) -> csr_array:
        return assemble(self.shape[1], (np.zeros_like(lengths), targets[:0], 0.0))
