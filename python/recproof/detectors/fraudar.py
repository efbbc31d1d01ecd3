"""FRAUDAR (Hooi et al. 2016)."""

from typing import Literal

import numpy as np

from recproof.data import Ratings
from recproof.ops.densest_block import densest_block
from recproof.protocols import Detector


class Fraudar(Detector):
    """The `blocks` densest sets of users and items, among the ratings at one `end` of the scale ("bottom" for nukes).

    A rating weighs 1 / log(c + 5), where its item has c such ratings, and density is weight per user and item. A user's
    score is the density of their best block, and every member of a block is flagged.
    """

    blocks: int = 5
    end: Literal["top", "bottom"] = "top"

    def __post_init__(self) -> None:
        self.require(self.blocks >= 1, "blocks must be at least 1")

    def scores(self) -> np.ndarray:
        return self.densities

    def flags(self) -> np.ndarray:
        return self.densities > 0

    def _fit(self, ratings: Ratings) -> None:
        graph = ratings.keep(ratings.matrix.data >= 4.5 if self.end == "top" else ratings.matrix.data <= 1.5)
        weights, self.densities = 1 / np.log(graph.item_counts + 5), np.zeros(ratings.shape[0])
        for _ in range(self.blocks):
            users, items, density = densest_block(graph.matrix, weights)
            self.densities = np.maximum(self.densities, users * density)
            graph = graph.keep(~(users[graph.rows] & items[graph.matrix.indices]))
