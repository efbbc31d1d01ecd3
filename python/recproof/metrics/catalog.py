"""How much of the catalog the recommendation lists use."""

import numpy as np

HEAD = 0.2  # The most-rated share of the items; the rest are the tail.


def catalog_use(top: np.ndarray, item_counts: np.ndarray) -> dict[str, float]:
    """`coverage`, the share of the items in any list, and `tail_share`, that of the listed places which go to the tail.

    `top` is users x k, padded with -1. An item with as many ratings as the last one of the head belongs to the head.
    """
    listed = np.bincount(top[top >= 0], minlength=len(item_counts))
    tail = item_counts < np.quantile(item_counts, 1 - HEAD, method="higher")
    tail_share = float(listed[tail].sum() / listed.sum()) if listed.any() else np.nan
    return {"coverage": float(np.mean(listed > 0)), "tail_share": tail_share}
