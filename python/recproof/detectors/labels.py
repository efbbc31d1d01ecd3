"""Labels of accounts, as users bring them."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from recproof.data import Ratings, read_columns
from recproof.errors import InputError

_MEANINGS = {"1": 1, "1.0": 1, "true": 1, "0": 0, "0.0": 0, "false": 0}


def read_labels(source: Any, ratings: Ratings) -> tuple[np.ndarray, list[str]]:
    """1, 0 or NaN for each user of `ratings`, and notes on what was read. Labels of other users are counted."""
    name = os.path.basename(source) if isinstance(source, str | os.PathLike) else "labels"
    if isinstance(source, pd.Series | Mapping):
        given = pd.Series(source, dtype=object).dropna()
        users, texts = (np.array([str(value) for value in part], str) for part in (given.index, given))
    elif isinstance(source, str | os.PathLike | pd.DataFrame):
        users, texts = read_columns(source, "user", "label", users=ratings.users)
    else:
        raise InputError(
            f"labels must be a file, a DataFrame, or a Series or dict by user id, not {type(source).__name__}"
        )
    values = pd.Series(np.char.lower(texts)).map(_MEANINGS).to_numpy(float)
    if len(bad := np.flatnonzero(np.isnan(values))):
        raise InputError(
            f"{name}: user {users[bad[0]]} has the label {str(texts[bad[0]])!r}; use 1 for fake and 0 for real"
        )
    if len(both := np.intersect1d(users[values == 1], users[values == 0])):
        raise InputError(f"{name}: user {both[0]} is labeled both fake and real")
    present, labels = np.isin(users, ratings.users), np.full(ratings.shape[0], np.nan)
    if not present.any():
        raise InputError(f"{name}: none of its {len(users):,} users is in {ratings.name}")
    labels[ratings.user_index(users[present])] = values[present]
    note = f"{name}: {np.sum(labels == 1):,} fake and {np.sum(labels == 0):,} real accounts"
    absent = len(np.unique(users[~present]))
    return labels, [note + f"; {absent:,} more have no ratings" * (absent > 0)]
