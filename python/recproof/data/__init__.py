"""Ratings, their scale, readers, splits and synthetic data."""

from recproof.data.loading import load
from recproof.data.pairs import read_columns
from recproof.data.ratings import Injected, Ratings, build_csr, numbered_ids
from recproof.data.scale import Scale
from recproof.data.splits import fold_labels, folds, holdout, split
from recproof.data.synthetic import demo

__all__ = [
    "Injected",
    "Ratings",
    "Scale",
    "build_csr",
    "demo",
    "fold_labels",
    "folds",
    "holdout",
    "load",
    "numbered_ids",
    "read_columns",
    "split",
]
