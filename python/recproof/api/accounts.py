"""The calls that judge one file's accounts and ratings."""

import os
from pathlib import Path
from typing import Any

import pandas as pd

from recproof.data import load
from recproof.defenses import DEFENSES
from recproof.defenses.denoiser import judge
from recproof.detectors import DETECTORS
from recproof.detectors.labels import read_labels
from recproof.detectors.scan import choose_detector, scan_accounts
from recproof.experiments.files import check_output
from recproof.experiments.grid import derive_seed
from recproof.experiments.large_csv import write_large_csv
from recproof.experiments.resources import admit
from recproof.ops import resolve_device


def scan(
    ratings: Any,
    labels: Any = None,
    *,
    detector: Any = None,
    seed: int = 0,
    out: str | os.PathLike[str] | None = None,
    force: bool = False,
) -> pd.DataFrame:
    """A row per account, the most suspicious first: user, score, flagged, and the reason in words.

    `attrs["items"]` lists the items that the flagged accounts seem to push or bury, and `attrs["notes"]` says what
    was done with the labels.

    Args:
        ratings: `Ratings`, or anything that `load` takes.
        labels: accounts known to be fake (1) or real (0): a file or DataFrame with a user and a label column, or a
            Series or dict by user id. Each labeled account is scored by a fit that did not see its label.
        detector: written as for `audit`; by default "evidence", and with labels "forest" beside it.
        out: a CSV file to write as well. It is never an input, and replaces another file only with `force`.
    """
    ratings = load(ratings)
    known, notes = (None, []) if labels is None else read_labels(labels, ratings)
    chosen = choose_detector(detector, known is not None)
    admit(ratings, {DETECTORS.label(chosen): chosen})
    if out is not None:
        check_output(Path(out), ratings, force, labels)
    frame = scan_accounts(ratings, chosen.prepared(derive_seed(seed, "detector")), known, notes)
    if out is not None:
        write_large_csv(Path(out), frame)
    return frame


def denoise(
    ratings: Any,
    method: Any = "confidence",
    *,
    seed: int = 0,
    device: str = "auto",
    out: str | os.PathLike[str] | None = None,
    force: bool = False,
) -> pd.DataFrame:
    """A row per rating: user, item, rating, its confidence from 0 to 1, and its denoised value, which is not rounded.

    Args:
        ratings: `Ratings`, or anything that `load` takes.
        method: a defense, written as for `audit`.
        out: a CSV file to write as well. It is never the input, and replaces another file only with `force`.
    """
    defense = DEFENSES.resolve(method).prepared(derive_seed(seed, "defense"), resolve_device(device))
    ratings = load(ratings)
    admit(ratings, {DEFENSES.label(defense): defense})
    if out is not None:
        check_output(Path(out), ratings, force)
    confidence, denoised, _ = judge(defense, ratings)
    frame = ratings.to_frame()[["user", "item", "rating"]].assign(confidence=confidence, denoised=denoised)
    if out is not None:
        write_large_csv(Path(out), frame)
    return frame
