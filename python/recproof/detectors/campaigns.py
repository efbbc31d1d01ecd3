"""The detector that `scan` uses without labels."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from recproof.data import Ratings
from recproof.detectors.signals.evidence import Group, extremes, raters, row
from recproof.detectors.signals.excess import excess
from recproof.detectors.signals.lockstep import lockstep
from recproof.detectors.signals.profiles import disagreement, generosity, obscurity
from recproof.detectors.signals.unusual_raters import unusual_raters
from recproof.protocols import Detector

UNUSUAL = 2  # Standard deviations.
NOTHING = "nothing unusual"
_TRAITS = {
    "obscurity": "rates items that few others rate",
    "disagreement": "rates far from what others gave",
    "generosity": "gives unusually high ratings",
}


class Sign(NamedTuple):
    group: Group
    words: str  # What the group did, with {} for its items.


class Campaigns(Detector):
    """Flags the members of groups whose agreement has a surprise, -log10 of its chance, of at least `threshold`.

    A group rates several items in lockstep, gives one item far too many top or bottom ratings, or is made of unusual
    accounts that agree on an item. Being unusual alone raises a score and never flags: real people are. Scores run
    from 0 to 1, and the flagged ones are those from 0.5 up.
    """

    threshold: float = 4.0

    def __post_init__(self) -> None:
        self.require(0 < self.threshold < np.inf, "threshold must be above 0")

    def memory(self, users: int, items: int, ratings: int) -> int:
        """Copies of the ratings, and the pairs of items that are marked together more often than chance."""
        return 60 * ratings + 60 * min(items**2 // 20, 3 * ratings)

    def scores(self) -> np.ndarray:
        # Most campaigns promote, so generosity orders the accounts unless they are far out in another way.
        far, oddity = np.maximum(self.traits["obscurity"], self.traits["disagreement"]), self.traits["generosity"]
        oddity = np.where(far > 2 * UNUSUAL, np.maximum(far - UNUSUAL, oddity), oddity)
        alone, together = expit(oddity.clip(max=20) - UNUSUAL), self.surprise / self.threshold
        hinted = (2 * together - 1).clip(0)  # Clean data reaches half the threshold.
        evidence = np.where(self.flags(), together + alone, 1 - (1 - hinted) * (1 - alone))
        return evidence / (1 + evidence)

    def flags(self) -> np.ndarray:
        return self.surprise >= self.threshold

    def reasons(self) -> list[str]:
        words = [self._describe(sign) for sign in self.signs]
        parts: list[list[str]] = [[] for _ in self.surprise]
        for user in np.flatnonzero(self.surprise >= self.threshold / 2):
            parts[user].append(words[self.strongest[user]])
        for name, text in _TRAITS.items():
            for user in np.flatnonzero(self.traits[name] > UNUSUAL):
                parts[user].append(text)
        return ["; ".join(part) or NOTHING for part in parts]

    def _fit(self, ratings: Ratings) -> None:
        self.items = ratings.items
        self.traits = {trait.__name__: trait(ratings) for trait in (obscurity, disagreement, generosity)}
        signs = [sign for top in (True, False) for sign in self._signs(ratings, top)]
        self.signs = sorted(self._unexplained(signs), key=lambda sign: sign.group.surprise)
        self.surprise, self.strongest = np.zeros(ratings.shape[0]), np.full(ratings.shape[0], -1)
        for number, (group, _) in enumerate(self.signs):
            self.surprise[group.users], self.strongest[group.users] = group.surprise, number

    def _signs(self, ratings: Ratings, top: bool) -> Iterator[Sign]:
        marked, wide = extremes(ratings, top), extremes(ratings, top, wide=True)
        gave = "chose" if ratings.scale.implicit else f"gave the {'top' if top else 'bottom'} rating to"
        for group in lockstep(ratings, marked):
            yield Sign(group, f"accounts that all {gave} the items {{}}")
        if (wide != marked).any():
            for group in lockstep(ratings, wide, wide=True):
                yield Sign(group, f"accounts that all gave {'high' if top else 'low'} ratings to the items {{}}")
        surprise, share = excess(ratings, marked)
        if len(items := np.flatnonzero((surprise > 0) & (share > 0.5))):
            markers = raters(ratings.keep(marked))
            for item in items:
                group = Group(row(markers, item), np.array([item]), surprise[item])
                yield Sign(group, f"accounts that {gave} item {{}}, far more than its other ratings explain")
        for name in ("obscurity", "disagreement"):
            for group in unusual_raters(ratings, marked, self.traits[name] > UNUSUAL):
                yield Sign(group, f"unusual accounts that all {gave} item {{}}")

    def _unexplained(self, signs: list[Sign]) -> Iterator[Sign]:
        """Without the single items whose group is mostly a campaign found otherwise: the rest are bystanders."""
        found = np.zeros(self.shape[0])  # The size of each user's campaign; lockstep explains a group of any size.
        for sign in sorted(signs, key=lambda sign: (len(sign.group.items) == 1, -sign.group.surprise)):
            users, items, surprise = sign.group
            if len(items) > 1 or np.mean(found[users] >= len(users)) <= 0.5:
                yield sign
                if surprise >= self.threshold:
                    found[users] = np.maximum(found[users], np.inf if len(items) > 1 else len(users))

    def _describe(self, sign: Sign) -> str:
        return f"one of {len(sign.group.users):,} " + sign.words.format(
            ", ".join(np.sort(self.items[sign.group.items]))
        )
