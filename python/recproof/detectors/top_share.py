"""The flags of the detectors that, as published, accuse a fixed share of the users."""

import numpy as np


def top_share(scores: np.ndarray, share: float) -> np.ndarray:
    """The highest `share` of the scores that are not NaN. Scores that tie across the cut are all left out."""
    ranked = np.sort(scores[~np.isnan(scores)])[::-1]
    count = round(share * len(ranked))
    return scores > ranked[count] if count < len(ranked) else ~np.isnan(scores)
