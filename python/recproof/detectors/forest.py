"""The detector that `scan` uses with labels."""

import numpy as np

from recproof.data import Ratings
from recproof.detectors.averages import user_means
from recproof.detectors.classifier import Classifier
from recproof.detectors.fusion import Fusion
from recproof.detectors.rating_features import deviation_features
from recproof.detectors.signals.evidence import extremes
from recproof.detectors.signals.profiles import company, residuals
from recproof.metrics.detection import detection
from recproof.metrics.diversity import popularity_features

_MOST_SAMPLES = 20_000  # For each tree.


class Forest(Classifier):
    """Extremely randomized trees on a user's habits, on those of the items' other raters, and on the signals."""

    trees: int = 100

    def __post_init__(self) -> None:
        self.require(self.trees >= 1, "trees must be at least 1")

    def memory(self, users: int, items: int, ratings: int) -> int:
        return Fusion().memory(users, items, ratings) + 600 * users + 80 * self.trees * min(users, _MOST_SAMPLES)

    def likeness(self, fake: np.ndarray, real: np.ndarray) -> list[str]:
        """For each user, the two traits that lie furthest to the `fake` users' side of the `real` ones, in words."""
        words, strengths = [], []
        for (high, low), values in self.traits.items():
            lean = 2 * detection(np.r_[values[fake], values[real]], np.r_[fake[fake], ~real[real]])["auc"] - 1
            signed = np.sign(lean) * values
            beyond = np.searchsorted(np.sort(signed[real]), signed) / np.count_nonzero(real)
            words.append(high if lean > 0 else low)
            strengths.append(abs(lean) * (beyond - 0.75).clip(0))
        table = np.column_stack(strengths)
        best = np.argsort(-table, axis=1, kind="stable")[:, :2]
        return [
            "; ".join(words[trait] for trait in two if row[trait] > 0) for two, row in zip(best, table, strict=True)
        ]

    def _features(self, ratings: Ratings) -> np.ndarray:
        values, gaps = ratings.matrix.data, residuals(ratings)
        self.fusion = Fusion().observe(ratings)
        means, lengths = user_means(ratings, values), np.log1p(ratings.user_counts)
        popularity = np.log1p(popularity_features(ratings.matrix))
        spread = np.sqrt(user_means(ratings, (values - means[ratings.rows]) ** 2))

        # By what a high and a low value say.
        self.traits = {
            ("rates many items", "rates few items"): lengths,
            ("gives high ratings", "gives low ratings"): means,
            ("varies its ratings widely", "hardly varies its ratings"): spread,
            ("rates popular items", "rates obscure items"): popularity[:, 0],
            ("rates above what others gave", "rates below what others gave"): user_means(ratings, gaps),
            ("rates far from what others gave", "rates just as others did"): np.sqrt(user_means(ratings, gaps**2)),
            ("shares items with generous raters", "shares items with harsh raters"): company(ratings, means),
            ("shares items with heavy raters", "shares items with light raters"): company(ratings, lengths),
            ("shares items with varied raters", "shares items with unvarying raters"): company(ratings, spread),
        }
        shares = [user_means(ratings, extremes(values, top)) for top in (True, False)]
        signals = [np.log1p(self.fusion.surprise), self.fusion.traits["obscurity"]]
        return np.column_stack(
            [*self.traits.values(), popularity[:, 1:], *shares, *deviation_features(ratings), *signals]
        )

    def _classify(self, known: np.ndarray, fake: np.ndarray, features: np.ndarray) -> np.ndarray:
        from sklearn.ensemble import ExtraTreesClassifier

        if fake.all() or not fake.any() or not len(features):
            return np.full(len(features), float(fake.any()))
        forest = ExtraTreesClassifier(self.trees, min_samples_leaf=2, random_state=self.seed % 2**32)
        if len(fake) > _MOST_SAMPLES:
            forest.set_params(bootstrap=True, max_samples=_MOST_SAMPLES)
        return forest.fit(known, fake).predict_proba(features)[:, 1]
