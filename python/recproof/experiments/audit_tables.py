"""An audit's cells as tables."""

import itertools
import json
import numbers
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from recproof.experiments.audit_fits import Fits, Values
from recproof.experiments.results import Result

KEYS = ("model", "attack", "intent", "size", "fakes", "defense")
_SHARES = ("hit_rate", "audience_hit_rate", "target_ndcg", "ndcg", "precision", "coverage", "tail_share")
_RANGES = dict.fromkeys((*_SHARES, "caught", "flagged"), (0, 1)) | {"rank": (1, 2**31), "lift": (-1, 1)}
BOUNDS = {prefix + name: bounds for prefix in ("", "clean_") for name, bounds in _RANGES.items()}


class Rows(NamedTuple):
    """The main table's rows, a row for each of their targets, and what else the attacks logged, by attack and seed."""

    main: list[dict[str, Any]]
    targets: list[dict[str, Any]]
    logs: dict[str, dict[str, Any]]


def tabulate(fits: Fits, sizes: list[float], clean: Values, attacked: Values) -> Rows:
    (models, attacks, defenses, _), rows = fits.methods, Rows([], [], {})
    for model, attack, size, defense, seed in itertools.product(models, attacks, sizes, defenses, fits.seeds):
        intent = attacks[attack].intent
        before = clean[seed, defense, model, intent]
        runs = [attacked[seed, attack, size, defense, model, items] for items in fits.campaigns(before["targets"])]
        keys = dict(zip(KEYS, (model, attack, intent, size, fits.count(size), defense), strict=True), seed=seed)
        after = {name: np.concatenate([run["effect"][name] for run in runs]) for name in runs[0]["effect"]}
        effect = _beside(after, before["effect"])
        effect["lift"] = effect["hit_rate"] - effect["clean_hit_rate"]
        effect["shift"] = effect.pop("prediction") - effect.pop("clean_prediction")
        ids = fits.ratings.items[before["targets"]].tolist()
        for index, item in enumerate(ids):
            values = {name: column[index] for name, column in effect.items()}
            rows.targets.append(keys | {"item": item, "raters": before["raters"][index]} | values)
        row = keys | {name: _mean(column) for name, column in effect.items()}
        for part in ("accuracy", "flags"):
            row |= _beside(means([run[part] for run in runs]), before[part])
        diagnostics = means([run["diagnostics"] for run in runs])
        row["targets"] = json.dumps(ids, ensure_ascii=False)
        rows.main.append(row | {name: value for name, value in diagnostics.items() if name not in row})
        if rest := {name: value for name, value in runs[0]["diagnostics"].items() if name not in diagnostics}:
            rows.logs.setdefault(attack, {}).setdefault(str(seed), rest)
    return rows


def harm(rows: pd.DataFrame) -> pd.Series:
    """The change in hit rate in the direction that the attacker wants."""
    return (rows["lift"] * np.where(rows["intent"] == "push", 1, -1)).fillna(0)


def failures(result: Result, limit: float, defenses: Iterable[str]) -> pd.DataFrame:
    """The summary's rows, behind these `defenses`, whose mean harm is above `limit`; the worst comes first."""
    summary = result.summary(measures=["clean_hit_rate", "hit_rate", "lift"])
    rows = summary[summary["defense"].isin(defenses) & (harm(summary) > limit)]
    return rows.loc[harm(rows).sort_values(ascending=False, kind="stable").index].reset_index(drop=True)


def _beside(attacked: dict[str, Any], clean: dict[str, Any]) -> dict[str, Any]:
    """Each attacked figure, followed by its clean one."""
    both = {}
    for name, value in attacked.items():
        both[name] = value
        if name in clean:
            both[f"clean_{name}"] = clean[name]
    return both


def _mean(values: Iterable[float]) -> float:
    known = [value for value in values if not np.isnan(value)]
    return float(sum(known) / len(known)) if known else np.nan


def means(records: list[dict[str, Any]]) -> dict[str, float]:
    names = [name for name, value in records[0].items() if isinstance(value, numbers.Real)]
    return {name: _mean(record[name] for record in records) for name in names}
