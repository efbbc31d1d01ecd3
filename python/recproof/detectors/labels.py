"""Labels of accounts, as users bring them."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from recproof.data import Ratings, read_columns
from recproof.data.pairs import short_name
from recproof.errors import InputError

_MEANINGS = {"1": 1, "true": 1, "yes": 1, "fake": 1, "0": 0, "false": 0, "no": 0, "real": 0}


def read_labels(source: Any, ratings: Ratings) -> tuple[np.ndarray, list[str]]:
    """1, 0 or NaN for each user of `ratings`, and a line on what was read. Labels of other users are counted."""
    name = short_name(source, "labels")
    if isinstance(source, pd.Series | Mapping):
        source = pd.DataFrame(list(source.items()), columns=["user", "label"], dtype=object)
    elif not isinstance(source, str | os.PathLike | pd.DataFrame):
        raise InputError(
            f"labels must be a file, a DataFrame, or a Series or dict by user id, not {type(source).__name__}"
        )
    users, texts, notes = read_columns(source, "user", "label", users=ratings.users)
    values = pd.Series(texts).str.lower().str.replace(r"[.,]0+$", "", regex=True).map(_MEANINGS).to_numpy(float)
    if len(bad := np.flatnonzero(np.isnan(values))):
        raise InputError(
            f"{name}: user {users[bad[0]]} has the label {str(texts[bad[0]])!r}; use 1 for fake and 0 for real"
        )
    if len(both := np.intersect1d(users[values == 1], users[values == 0])):
        raise InputError(f"{name}: user {both[0]} is labeled both fake and real")
    present, labels = np.isin(users, ratings.users), np.full(ratings.shape[0], np.nan)
    if not present.any():
        raise InputError(f"{name}: none of its {len(users):,} users, such as {str(users[0])!r}, is in {ratings.name}")
    labels[ratings.user_index(users[present])] = values[present]
    line = [f"{name}: {np.sum(labels == 1):,} fake and {np.sum(labels == 0):,} real accounts"]
    if len(absent := np.unique(users[~present])):
        line.append(f"{len(absent):,} more have no ratings, such as {str(absent[0])!r}")
    if repeats := len(users) - len(np.unique(users)):
        notes.append(f"repeats merged: {repeats:,}")
    return labels, ["; ".join(line + notes)]
