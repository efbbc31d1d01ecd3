"""How far targets get into the groups' lists (Turkoglu Kaya 2025, Eq. 3-4), and where fake accounts land."""

import numpy as np


def list_metrics(hits: np.ndarray, targets: int, weights: np.ndarray) -> dict[str, np.ndarray]:
    """AvgHR, WRV and normalized WRV, as means over groups with these `weights`.

    `hits` is ... x groups x n: whether each place of each list holds a target, or the chance that it does. A target
    at rank r adds n / r to WRV. AvgHR and normalized WRV are 1 when the targets fill the top of every list.
    """
    n = hits.shape[-1]
    worth, places = n / np.arange(1, n + 1), min(targets, n)
    by_rank = np.average(hits, axis=-2, weights=weights)
    wrv = by_rank @ worth
    return {"avg_hr": by_rank.sum(axis=-1) / places, "wrv": wrv, "nwrv": wrv / worth[:places].sum()}


def chance_hits(targets: int, candidates: np.ndarray, n: int) -> np.ndarray:
    """`hits`, groups x n, for lists in random order, given each group's number of candidates."""
    return np.where(np.arange(n) < candidates[:, None], targets / candidates[:, None], 0)


def fake_placement(real: np.ndarray, fake: np.ndarray) -> dict[str, float]:
    """From the real and the fake members of each group: how the fakes gather, and how many real users they reach."""
    return {
        "fakes_in_one_group": fake.max() / max(fake.sum(), 1),
        "groups_with_fakes": np.mean(fake[real + fake > 0] > 0),
        "users_with_fakes": real[fake > 0].sum() / real.sum(),
    }
