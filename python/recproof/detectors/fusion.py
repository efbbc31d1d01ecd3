"""The detector that `scan` uses without labels, and that the `evidence` defense takes its weights from."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from recproof import ops
from recproof.data import Ratings
from recproof.detectors.campaigns import SIGNALS, Sign, find_campaigns
from recproof.detectors.signals.profiles import disagreement, obscurity, praise
from recproof.protocols import Detector

UNUSUAL = 2  # Standard deviations.
NOTHING = "nothing unusual"
PRESUMED = 0.8  # The mass on every account's being real.
TRAIT_MASS = 0.15  # The most that one trait puts on its being fake.
_TRAITS = {
    "obscurity": "rates items that few others rate",
    "disagreement": "rates far from what others gave",
    "praise": "gives high ratings, to items whose other raters do so too",
}


class Fusion(Detector):
    """Dempster's combination of the signs that an account is in a campaign and, with `profiles`, that it is odd.

    A campaign rates several items in lockstep, is made of unusual accounts that agree on an item, or gives one item a
    burst or an excess of top or bottom ratings. Its surprise is -log10 of the chance of so much agreement, and above
    `threshold` it outweighs the presumption that accounts are real. Being odd raises a score and never flags: real
    people are. Scores run from 0.1 to 1, and the flagged ones are those above 0.5.
    """

    threshold: float = 4.0
    profiles: bool = True

    def __post_init__(self) -> None:
        self.require(0 < self.threshold < np.inf, "threshold must be above 0")

    def memory(self, users: int, items: int, ratings: int) -> int:
        """Copies of the ratings, and the pairs of items that are marked together more often than chance."""
        return 100 * ratings + 60 * min(items**2 // 20, ratings)

    def scores(self) -> np.ndarray:
        return 1 - self.accounts.confidence

    def flags(self) -> np.ndarray:
        return self.accounts.confidence < 0.5

    def reasons(self) -> list[str]:
        parts: list[list[str]] = [[] for _ in self.surprise]
        hinted = [sign for sign in self.signs if sign.group.surprise >= self.threshold / 2]
        for sign in sorted(hinted, key=lambda sign: sign.group.surprise):
            words = sign.describe(self.ratings)
            for user in sign.group.users:
                parts[user] = [words]
        for name, text in _TRAITS.items() if self.profiles else ():
            for user in np.flatnonzero(self.traits[name] > UNUSUAL):
                parts[user].append(text)
        return ["; ".join(part) or NOTHING for part in parts]

    def accusation(self, sign: Sign, lower: float = 0) -> NDArray[np.float64] | float:
        """The mass that a sign puts on its accounts. At the threshold less `lower`, it ties with the presumption."""
        odds = np.log(10) * (sign.group.surprise - self.threshold + lower) + np.log(PRESUMED / (1 - PRESUMED))
        return expit(odds) * sign.group.chances

    def _fit(self, ratings: Ratings) -> None:
        self.ratings, users = ratings, ratings.shape[0]
        self.traits = {trait.__name__: trait(ratings) for trait in (obscurity, disagreement, praise)}
        odd = [self.traits["obscurity"], self.traits["disagreement"]]
        unusual = [trait > bar for bar in (2 * UNUSUAL, UNUSUAL) for trait in odd]
        self.signs = find_campaigns(ratings, unusual, self.threshold)
        self.surprise, noisy = np.zeros(users), {signal: np.zeros(users) for signal in SIGNALS}
        for sign in self.signs:  # The groups of one signal overlap, so only the strongest counts.
            members = sign.group.users
            self.surprise[members] = np.maximum(self.surprise[members], sign.group.surprise)
            noisy[sign.signal][members] = np.maximum(noisy[sign.signal][members], self.accusation(sign))
        # Most campaigns promote, so praise orders the accounts unless they are far out in another way.
        leanings = [self.traits["praise"] - UNUSUAL, *(2 * (trait - 2 * UNUSUAL) for trait in odd)]
        masses = np.stack([np.zeros(users), *noisy.values(), *(self.profiles * TRAIT_MASS * expit(leanings))])
        reliable = np.zeros_like(masses)
        reliable[0] = PRESUMED
        self.accounts = ops.combine_evidence(reliable, masses)
