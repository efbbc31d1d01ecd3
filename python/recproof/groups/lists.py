"""Each group's top n."""

from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING, Literal

import numpy as np
from scipy.sparse import csr_array

from recproof import ops
from recproof.data import Ratings
from recproof.groups.forming import Groups
from recproof.groups.votes import Votes, check_strategy, predictions
from recproof.protocols import SCORE_BATCH_CELLS, Model, to_numpy
from recproof.settings import Settings

if TYPE_CHECKING:
    import pandas as pd


class Recommender(Settings):
    """How a group's list is made from its members' scores.

    `threshold` is on the data's scale; by default it is the middle. `skip_rated_by` leaves out the items that all
    members, any member or none have rated. Equal scores go to the item that the members' unclipped scores favor on
    average, then to the item with more ratings.
    """

    strategy: str = "average"
    n: int = 10
    threshold: float | None = None
    skip_rated_by: Literal["all", "any", "none"] = "all"

    def __post_init__(self) -> None:
        check_strategy(self.strategy)
        self.require(self.n >= 1, "n must be at least 1")

    def check(self, ratings: Ratings) -> None:
        scale = ratings.scale
        legal = self.threshold is None or scale.low <= self.threshold <= scale.high
        self.require(legal, f"the threshold {self.threshold} is outside the scale, {scale}")

    def memory(self, groups: Groups, items: int) -> int:
        """Peak bytes: a few copies of the scores of one batch, which holds at least the largest group."""
        return 48 * (SCORE_BATCH_CELLS + int(np.diff(groups.membership.indptr).max()) * items)

    def recommend(
        self, model: Model, ratings: Ratings, groups: Groups, device: str = "cpu", trusted: Ratings | None = None
    ) -> "pd.DataFrame":
        """A row for each place in each list: group, rank, item, the strategy's score, and the members' mean rating.

        Behind a defense, only the `trusted` ratings are opinions. The others still mark their items as rated.
        """
        import pandas as pd

        top = partial(self._top, model, ratings if trusted is None else trusted, ratings, device)
        parts = [top(batch) for batch in _batches(groups.membership, ratings.shape[1])]
        items, scores, means = map(np.concatenate, zip(*parts, strict=True))
        group, place = listed = np.nonzero(items >= 0)
        table = {"group": groups.ids[group].astype(object), "rank": place + 1}
        table |= {"item": ratings.items[items[listed]].astype(object), "score": scores[listed]}
        if model.predicts_ratings:
            table["rating"] = ratings.scale.from_standard(means[listed], rounded=False)
        return pd.DataFrame(table)

    def _top(
        self, model: Model, ratings: Ratings, given: Ratings, device: str, batch: csr_array
    ) -> tuple[np.ndarray, ...]:
        users = np.unique(batch.indices)
        batch, members, n = batch[:, users], ratings.select_users(users), min(self.n, ratings.shape[1])
        predicted = predictions(model, ratings, users)
        votes = Votes(predicted, members, device)
        threshold = None if self.threshold is None else float(ratings.scale.to_standard(self.threshold))
        scores = to_numpy(votes.aggregate(batch, self.strategy, threshold=threshold))

        unclipped = np.array(to_numpy(predicted), np.float32, order="C")
        unclipped[members.rows, members.matrix.indices] = members.standard.matrix.data
        favor = ops.spmm(batch, unclipped.clip(-1e30, 1e30, out=unclipped))
        scores[np.isnan(favor)] = np.nan
        if self.skip_rated_by != "none":
            rated = members if given is ratings else given.select_users(users)
            raters = (batch @ rated.with_values(np.ones(rated.nnz)).matrix).tocoo()
            seen = raters.data >= (np.diff(batch.indptr)[raters.row] if self.skip_rated_by == "all" else 1)
            scores[raters.row[seen], raters.col[seen]] = np.nan

        popular = np.argsort(-ratings.item_counts, kind="stable")
        items = np.append(popular, -1)[_best(scores.take(popular, 1), favor.take(popular, 1), n)]
        cells = np.arange(len(items))[:, None], items
        return items, scores[cells], to_numpy(votes.aggregate(batch, "average"))[cells]


def _best(scores: np.ndarray, favor: np.ndarray, n: int) -> np.ndarray:
    """Each row's top n columns by `scores`, then by `favor`, then the lower one, padded with -1."""
    last = ops.top_k_scores(scores, n)[1][:, -1:]
    items = ops.top_k_scores(np.where(scores > last, np.inf, np.where(scores == last, favor, np.nan)), n)[0]
    keys = [-np.take_along_axis(values, items, axis=1) for values in (favor, scores)]
    return np.take_along_axis(items, np.lexsort([items, *keys, items < 0]), axis=1)


def _batches(membership: csr_array, items: int) -> Iterator[csr_array]:
    """Runs of whole groups whose members' scores fill about one batch."""
    blocks = membership.indptr[:-1] // max(1, SCORE_BATCH_CELLS // items)
    bounds = [0, *(np.flatnonzero(np.diff(blocks)) + 1), len(blocks)]
    return (membership[start:stop] for start, stop in pairwise(bounds))
