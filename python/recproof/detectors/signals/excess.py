"""Items with more extreme ratings than their other ratings and their raters' habits explain."""

from collections.abc import Sequence

import numpy as np
from scipy.special import betaln, expit, log_ndtr, logit, ndtri

from recproof.data.blocks import BLOCK
from recproof.detectors.signals.evidence import Group, Marks, surprise_of
from recproof.ops.sums import row_sums

LEAST_RATINGS = 5
LEAST_MARKS = 10  # Rarely rated items vary more than one spread for all items allows.
LEAST_ITEMS = 30  # With fewer, there is no telling what is usual.
STEP = 2.5  # How many times the next level's ratings the marks must be. A real split in taste fills both.
_EXPOSED = 2  # The surprise that an item starts with, once a campaign on it is known.
_PRIOR = 3  # How many average ratings an item's unmarked ones start with.
_BETWEEN = 0.02  # The variance between real items of a gap in their raters, as a share of that between raters.


def excess(marks: Marks, suspected: Sequence[int] = ()) -> list[Group]:
    """Items with too many marks, from the wrong accounts, each with those who marked it.

    The number of marks is taken as beta-binomial, with mean and spread fitted over all items. The mean follows the
    raters' habits, the mean of the item's unmarked ratings and its number of ratings. Its normal score is added to that
    of `_strangers`, where that makes it higher. The surprise is less the log of the number of items tested, and less 1
    for marks on two levels. Items that are already `suspected` were not picked from many, and need less.
    """
    ratings, total = marks.ratings, marks.by_item.nnz
    tested = np.flatnonzero(ratings.item_counts >= LEAST_RATINGS)
    if len(tested) < LEAST_ITEMS or not 0 < total < ratings.nnz:
        return []
    counts, hits = ratings.item_counts[tested], marks.item_counts[tested]
    rates, spread = _fit(_predictors(marks)[tested], hits, counts)
    surprise, known = np.zeros(len(tested)), np.isin(tested, suspected)
    above = (hits > counts * rates) & (hits >= np.where(known, LEAST_RATINGS, LEAST_MARKS))
    surprise[above] = _tail_surprise(hits[above], counts[above], rates[above], spread)
    many = -ndtri(np.minimum(10**-surprise, 0.5))
    both = np.maximum(many, (many + _strangers(marks, tested)) / np.sqrt(2))
    surprise = _deflated(above * -log_ndtr(-both) / np.log(10)) - marks.wide
    surprise += np.where(known, _EXPOSED, -np.log10(len(tested)))
    shares = 1 - (counts - hits) * rates / (1 - rates) / np.maximum(hits, 1)
    groups = []
    for place in np.flatnonzero(above & (surprise > 0)):
        if not known[place] and hits[place] < STEP * _next_level(marks, tested[place]):
            continue
        users, share = marks.markers(tested[place]), shares[place]
        # A real rater is drawn in proportion to the marks in the profile, and a fake is not.
        likelier = total / np.count_nonzero(ratings.user_counts) / marks.user_counts[users]
        groups.append(Group(users, tested[[place]], surprise[place], share * likelier / (share * likelier + 1 - share)))
    return groups


def _next_level(marks: Marks, item: np.integer) -> int:
    """How many of an item's ratings fall short of a mark by at most one level."""
    values = marks.raters.data[slice(*marks.raters.indptr[item : item + 2])]
    return int(np.count_nonzero(marks.among(values + (1 if marks.top else -1))) - marks.item_counts[item])


def _predictors(marks: Marks) -> np.ndarray:
    """Items x 5: what the share of an item's ratings that are marked follows."""
    counts, unmarked = np.maximum(marks.ratings.item_counts, 1), marks.ratings.item_counts - marks.item_counts
    sums = row_sums(marks.raters, None, marks.raters.data * ~marks.among(marks.raters.data))
    leaning = (sums - unmarked * sums.sum() / unmarked.sum()) / (unmarked + _PRIOR)
    habit = (marks.of_markers(marks.habits[0]) + marks.of_others(marks.habits[1])) / counts
    return np.column_stack([np.ones(len(counts)), logit(habit.clip(1e-9)), leaning, leaning**2, np.log(counts)])


def _strangers(marks: Marks, tested: np.ndarray) -> np.ndarray:
    """By how many standard deviations those who marked an item rate less, and mark less, than its other raters.

    Real raters of an item are mostly heavy raters, and its real marks come mostly from those who give many. Accounts
    that were made to mark it are neither. What gap is usual, and how it varies, is taken from all the items.
    """
    hits, others = np.maximum(marks.item_counts, 1), marks.ratings.item_counts - marks.item_counts + _PRIOR
    lengths, score = np.log1p(marks.ratings.user_counts), np.zeros(len(tested))
    for theirs, rest in (lengths, lengths), map(logit, marks.habits):
        sums = marks.of_others(rest)
        usual = sums.sum() / (marks.ratings.nnz - marks.by_item.nnz)
        gaps = ((sums + _PRIOR * usual) / others - marks.of_markers(theirs) / hits)[tested]
        score += _standard(gaps, np.sqrt(1 / hits + 1 / others + _BETWEEN)[tested], hits[tested])
    return _standard(score, np.ones(len(score)), hits[tested])


def _standard(values: np.ndarray, errors: np.ndarray, hits: np.ndarray) -> np.ndarray:
    """In robust standard deviations, which are proportional to `errors`, of the items that have enough `hits`."""
    known = hits >= LEAST_RATINGS
    if np.count_nonzero(known) < LEAST_ITEMS:
        return np.zeros(len(values))
    scores = (values - np.median(values[known])) / errors
    spread = 1.4826 * np.median(np.abs(scores[known]))
    return scores / spread if spread > 1e-6 else np.zeros(len(values))


def _fit(features: np.ndarray, hits: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, float]:
    """Logistic regression with overdispersion (Williams 1982): each item's rate, and the correlation within items."""
    weights, spread = np.zeros(features.shape[1]), 0.05
    for _ in range(12):
        rates = expit(features @ weights).clip(1e-4, 1 - 1e-4)
        variances, effective = rates * (1 - rates), counts / (1 + (counts - 1) * spread)
        # No item counts for more than three standard deviations, so that a campaign cannot hide itself.
        limits = 3 * np.sqrt(variances / effective)
        errors = (hits / counts - rates).clip(-limits, limits)
        curvature = (features.T * (effective * variances)) @ features + 1e-3 * np.eye(len(weights))
        weights += np.linalg.solve(curvature, features.T @ (effective * errors))
        influence = effective**2
        beyond = influence @ (errors**2 / variances - 1 / counts) / (influence @ (1 - 1 / counts))
        spread = float(np.clip(beyond, 0.01, 0.9))
    return rates, spread


def _deflated(surprise: np.ndarray) -> np.ndarray:
    """Real items are polarizing more often than the model says. Scale down until the runners-up are unremarkable."""
    rank = max(10, len(surprise) // 200)
    return surprise / max(1, np.sort(surprise)[-rank] / np.log10(len(surprise) / rank))


def _tail_surprise(hits: np.ndarray, counts: np.ndarray, rates: np.ndarray, spread: float) -> np.ndarray:
    """Of at least `hits` under each item's beta-binomial, summed term by term from all marked to `hits`.

    Each term is the one before times a ratio, so its logarithm is a running sum.
    """
    size, lengths, tails = 1 / spread - 1, (counts - hits + 1).astype(np.int64), np.empty(len(hits))
    up, down = rates * size, (1 - rates) * size
    none_missed = betaln(counts + up, down) - betaln(up, down)
    cuts = np.unique(np.cumsum(lengths) // BLOCK, return_index=True)[1]
    for part in map(slice, cuts, [*cuts[1:], None]):
        terms, starts = lengths[part], np.cumsum(lengths[part]) - lengths[part]
        misses = np.arange(terms.sum(), dtype=float) - starts.repeat(terms)
        marks, misses[starts] = counts[part].repeat(terms) - misses, 1  # A first term has no ratio, and any will do.
        ratios = (marks + 1) * (misses - 1 + down[part].repeat(terms)) / (misses * (marks + up[part].repeat(terms)))
        logs = np.log(ratios).cumsum()
        logs += (none_missed[part] - logs[starts]).repeat(terms)
        tails[part] = np.add.reduceat(np.exp(logs), starts)
    return surprise_of(tails)
