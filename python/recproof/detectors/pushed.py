"""The items that a set of accounts seems to push or bury."""

from typing import Any

import numpy as np

from recproof.data import Ratings
from recproof.detectors.signals.evidence import binomial_surprise, extremes
from recproof.ops.sums import column_sums

LEAST_SURPRISE = 3


def pushed_items(ratings: Ratings, accounts: np.ndarray) -> list[dict[str, Any]]:
    """The items to which these accounts, a mask, give far more high or low ratings than the others' would suggest.

    Their ratings are expected to spread over the items as the others' do, or evenly where that is more. The item with
    the most ratings in excess comes first; `mean` and `mean_without` are on the data's scale.
    """
    if not (count := np.count_nonzero(accounts)):
        return []
    items, theirs, found = ratings.shape[1], ratings.select_users(accounts), []
    others, totals = ratings.item_counts - theirs.item_counts, column_sums(ratings, None, ratings.matrix.data)
    other_sums = column_sums(ratings, ~accounts, ratings.matrix.data)
    for intent in ("push", "nuke"):
        hits, every = (
            column_sums(part, None, extremes(part.standard.matrix.data, intent == "push", wide=True))
            for part in (theirs, ratings)
        )
        other_hits = every - hits
        expected = hits.sum() * np.maximum(other_hits / max(other_hits.sum(), 1), 1 / items)
        surprise = binomial_surprise(hits, count, np.minimum(expected / count, 1)) - np.log10(items)
        for item in np.flatnonzero(surprise >= LEAST_SURPRISE):
            record = {
                "item": str(ratings.items[item]),
                "intent": intent,
                "accounts": int(hits[item]),
                "other_ratings": int(others[item]),
                "mean": float(totals[item] / ratings.item_counts[item]),
                "mean_without": float(other_sums[item] / others[item]) if others[item] else None,
            }
            found.append((expected[item] - hits[item], record))
    return [record for _, record in sorted(found, key=lambda pair: pair[0])]
