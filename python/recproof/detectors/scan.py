"""Rank the accounts of a user's own ratings, with or without labels."""

import copy
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from recproof.data import Ratings
from recproof.detectors import DETECTORS
from recproof.detectors.calibration import at_own_prevalence, from_fakes_alone
from recproof.detectors.folds import out_of_fold
from recproof.detectors.forest import Forest
from recproof.detectors.fusion import NOTHING
from recproof.detectors.pushed import pushed_items
from recproof.detectors.signals.evidence import extremes
from recproof.errors import InputError
from recproof.metrics.classify import FOLDS
from recproof.metrics.detection import confusion, detection
from recproof.protocols import Detector

_NAMED_ITEMS = 5
_WORTH_WORDS = 0.1  # A lower chance of being fake is not explained.


class Judgment(NamedTuple):
    scores: np.ndarray
    flags: np.ndarray
    reasons: list[str]


def choose_detector(spec: Any, labeled: bool) -> Detector:
    """The detector for a scan. One that would flag a fixed share flags far outliers instead."""
    detector = copy.copy(DETECTORS.resolve(("forest" if labeled else "evidence") if spec is None else spec))
    if detector.needs_labels and not labeled:
        raise InputError(f"{DETECTORS.label(detector)} needs labeled accounts; give labels (--labels)")
    if type(detector).__module__.startswith(__package__) and "share" in detector.settings():
        vars(detector)["share"] = None
    return detector


def scan_accounts(ratings: Ratings, detector: Detector, labels: np.ndarray | None, notes: list[str]) -> pd.DataFrame:
    detector.observe(ratings)
    notes = list(notes)
    if labels is None or not detector.needs_labels:
        judgment = _own_words(detector, detector.scores(), detector.flags())
    elif isinstance(detector, Forest):
        judgment = _with_signals(detector, labels, notes)
    else:
        judgment = _own_words(detector, *_cross_fit(detector, labels))
    scores, flags, reasons = judgment
    if labels is not None and (labels == 1).any() and (labels == 0).any():
        known = ~np.isnan(labels)
        found = detection(scores[known], labels[known] == 1) | confusion(flags[known], labels[known] == 1)
        notes.append(
            f"On the labeled accounts, each scored without its own label: AUC {found['auc']:.3f};"
            f" {found['recall']:.1%} of the fake ones and {found['false_alarms']:.1%} of the real ones are flagged."
        )
    items = pushed_items(ratings, flags)
    frame = pd.DataFrame({"user": ratings.users.astype(object), "score": scores, "flagged": flags})
    frame["reason"] = _name_items(ratings, flags, reasons, items)
    frame = frame.sort_values(["flagged", "score"], ascending=False, kind="stable", ignore_index=True)
    frame.attrs.update(items=items, notes=notes)
    return frame


def _cross_fit(detector: Detector, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Labeled users out of fold, and the others by a fit on all labels."""
    if not (labels == 1).any():
        raise InputError(f"{DETECTORS.label(detector)} needs an account labeled fake")
    if detector.seed_share is None and not (labels == 0).any():
        raise InputError(f"{DETECTORS.label(detector)} needs accounts of both labels, fake and real")
    scores, flags = out_of_fold(detector, labels, detector.seed)
    if (unknown := np.isnan(labels)).any():
        detector.learn(labels)
        scores[unknown], flags[unknown] = detector.scores()[unknown], detector.flags()[unknown]
    return scores, flags


def _own_words(detector: Detector, scores: np.ndarray, flags: np.ndarray) -> Judgment:
    said = f"flagged by {DETECTORS.label(detector)}"
    return Judgment(scores, flags, detector.reasons() or [said if flag else NOTHING for flag in flags])


def _with_signals(forest: Forest, labels: np.ndarray, notes: list[str]) -> Judgment:
    """The forest finds accounts like the labeled ones; the signals still flag a campaign of another kind."""
    signals = forest.fusion
    unlabeled = Judgment(signals.scores(), signals.flags(), signals.reasons())
    if np.sum(labels == 1) < FOLDS:
        notes.append(f"Learning takes {FOLDS} labeled fakes, so the scores do not use the labels.")
        return unlabeled
    if np.sum(labels == 0) >= FOLDS:
        chances = at_own_prevalence(_cross_fit(forest, labels)[0], labels)
    else:
        notes.append("With so few accounts labeled real, unlabeled ones that show no sign of a campaign count as real.")
        labels = np.where(np.isnan(labels) & ~unlabeled.flags, 0, labels)
        chances = from_fakes_alone(_cross_fit(forest, labels)[0], labels)
    likeness, reasons = forest.likeness(labels == 1, labels == 0), unlabeled.reasons
    for user in np.flatnonzero((chances > _WORTH_WORDS) & ~unlabeled.flags):
        degree = "" if chances[user] > 0.5 else "somewhat "
        reasons[user] = f"{degree}resembles the labeled fakes" + f": {likeness[user]}" * bool(likeness[user])
    scores = np.where(unlabeled.flags, np.maximum(chances, unlabeled.scores), chances)
    return Judgment(scores, (chances > 0.5) | unlabeled.flags, reasons)


def _name_items(ratings: Ratings, flags: np.ndarray, reasons: list[str], items: list[dict[str, Any]]) -> list[str]:
    """Add to each flagged account's reason which of `items` it rated that way."""
    reasons, columns = list(reasons), ratings.matrix.indices
    for intent, verb in (("push", "pushes"), ("nuke", "buries")):
        chosen = ratings.item_index([item["item"] for item in items if item["intent"] == intent])
        marked = extremes(ratings.standard.matrix.data, intent == "push", wide=True)
        theirs = ratings.keep(marked & flags[ratings.rows] & np.isin(columns, chosen))
        for user in np.flatnonzero(theirs.user_counts):
            ids = ratings.items[theirs.matrix.indices[slice(*theirs.matrix.indptr[user : user + 2])]]
            more = f" and {len(ids) - _NAMED_ITEMS} more" * (len(ids) > _NAMED_ITEMS)
            reasons[user] += f"; {verb} {', '.join(ids[:_NAMED_ITEMS])}{more}"
    return reasons
