"""The DST-AttentiveGAN paper's experiments: its ranking tables, its figures on denoising, and a noise study."""

import itertools
import time
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from recproof import ops
from recproof.data import Ratings, Scale, split
from recproof.defenses import DEFENSES
from recproof.errors import InputError
from recproof.experiments.cells import Cell, Shared
from recproof.experiments.grid import Grid, derive_seed, describe, seed_range
from recproof.experiments.noise import DEFAULT_DEFENSES, NoiseStudy
from recproof.experiments.options import RunOptions
from recproof.experiments.resources import Room, admit
from recproof.experiments.results import Result
from recproof.metrics import Ranker, ranking_accuracy, rating_error
from recproof.metrics.sampled import sampled_top
from recproof.models import MODELS
from recproof.models.dst_gan import DSTGAN
from recproof.protocols import Model

TEST_SHARE = 0.2
CUTOFFS = (5, 10, 20)
MEASURES = tuple(f"{name}@{k}" for name in ("hr", "ndcg", "precision") for k in CUTOFFS)
MOST_LEVELS = 21

_RANKERS = ("popularity", "ease", "hard-bpr", "wganrs", "cfgan", "ganmf", "aacf", "self-attentive-gan", "dst-gan")
_ABLATIONS = ("dst-gan-no-confidence", "dst-gan-no-critic")
_NEED_VALUES = ("dst-gan-weights", "dst-gan-denoise")
_EASE = {"ease": {"penalty": (50, 100, 200, 500, 1000, 2000)}}


class Preset(NamedTuple):
    seeds: int
    settings: dict[str, dict[str, Any]]  # For the default models.
    noise: dict[str, Any]


PRESETS = {
    "quick": Preset(
        1,
        _EASE | {"cfgan": {"epochs": 40}, "wganrs": {"iterations": 500}},
        {"kinds": ("uniform", "flip"), "rates": 0.2, "defenses": (*DEFAULT_DEFENSES, "dst-gan")},
    ),
    "paper": Preset(5, _EASE, {"defenses": (*DEFAULT_DEFENSES, "dst-gan", "dst-gan-learned")}),
}


class DSTGANStudy:
    """Each model fits 80% of each user's ratings, and ranks all other items against the remaining 20%."""

    def __init__(
        self,
        ratings: Ratings,
        *,
        preset: str,
        models: Any,
        negatives: int | None,
        noise: bool,
        defenses: Any,
        seed: int,
        seeds: int | None,
        room: Room,
    ) -> None:
        if preset not in PRESETS:
            raise InputError(f"unknown preset {preset!r}; choose from {', '.join(PRESETS)}")
        if negatives is not None and not (isinstance(negatives, int) and negatives > 0):
            raise InputError(f"negatives must be a whole number of at least 1, not {negatives!r}")
        if ratings.user_counts.max() < 3:
            raise InputError("no user has the three ratings that it takes to hold one out")
        chosen, valued = PRESETS[preset], not ratings.scale.implicit
        if models is None:
            names = (*_RANKERS, *_ABLATIONS, *(_NEED_VALUES if valued else ()))
            models = {name: MODELS.create(name, **chosen.settings.get(name, {})) for name in names}
        self.ratings, self.preset, self.negatives = ratings, preset, negatives
        self.models = MODELS.resolve_all(models)
        self.seeds = seed_range(seed, chosen.seeds if seeds is None else seeds)
        self.evidence = DEFENSES.create("confidence-weights")
        for label, model in self.models.items():
            admit(ratings, {label: model} | ({"its confidence": self.evidence} if _needs_evidence(model) else {}), room)
        study = chosen.noise if defenses is None else chosen.noise | {"defenses": defenses}
        self.noise = None
        if noise and valued:
            self.noise = NoiseStudy(ratings, **study, seed=seed, seeds=len(self.seeds), room=room)

    def run(self, options: RunOptions) -> Result:
        described = {label: describe(model) for label, model in self.models.items()}
        settings = {"preset": self.preset, "models": described, "negatives": self.negatives, "seeds": list(self.seeds)}
        grid = Grid("dst-gan", self.ratings, settings | {"noise": self.noise.settings if self.noise else None}, options)
        places = list(itertools.product(self.seeds, self.models))
        cells = [
            Cell([seed, described[label], self.negatives], partial(self._measure, seed, label, grid.device))
            for seed, label in places
        ]
        parts: dict[str, list[pd.DataFrame]] = {}
        for (seed, label), value in zip(places, grid.run(cells, "models"), strict=True):
            for name, rows in value.items():
                keyed = [{"model": label, "seed": seed} | row for row in rows]
                parts.setdefault(name, []).append(pd.DataFrame(keyed))
        tables = {name: pd.concat(frames, ignore_index=True) for name, frames in parts.items()}
        if self.noise:
            tables["noise"] = self.noise.table(grid)
        return grid.result(tables.pop("accuracy"), ["model"], bounds=dict.fromkeys(MEASURES, (0, 1)), tables=tables)

    def _split(self, seed: int) -> tuple[Ratings, Ratings, Ranker]:
        train, test = split(self.ratings, TEST_SHARE, per_user=True, seed=derive_seed(seed, "split"))
        return train, test, Ranker(train, derive_seed(seed, "ties"))

    def _measure(self, seed: int, label: str, device: str, shared: Shared) -> dict[str, list[dict[str, Any]]]:
        """One fit's rows, by table."""
        train, test, ranker = shared.get("split", seed, partial(self._split, seed))
        model = self.models[label].prepared(derive_seed(seed, "model"), device)
        start = time.perf_counter()
        if _needs_evidence(model):
            train = self.evidence.prepared(derive_seed(seed, "defense"), device).apply(train)
        model.fit(train)
        seconds = time.perf_counter() - start
        if self.negatives is None:
            top = ranker.top(model, max(CUTOFFS))
        else:
            top = sampled_top(model, train, test, max(CUTOFFS), self.negatives, derive_seed(seed, "negatives"))
        ranking = {f"{name}@{k}": value for k in CUTOFFS for name, value in ranking_accuracy(top, test, k).items()}
        logged = model.diagnostics()
        row = {name: ranking[name] for name in MEASURES} | rating_error(model, test)
        row |= {name: value for name, value in logged.items() if isinstance(value, int | float) and name not in row}
        value = {"accuracy": [row], "times": [{"seconds": seconds}]}
        if history := logged.get("history"):
            value["history"] = [{"epoch": epoch} | entry for epoch, entry in enumerate(history, start=1)]
        if isinstance(model, DSTGAN) and model.mode == "denoise":
            majority = ops.dst_confidence(train.standard, invert_variance=model.invert_variance)
            value["levels"] = rating_levels(train, train.weights if model.uses_weights else majority, model.denoised())
        return value


def _needs_evidence(model: Model) -> bool:
    return isinstance(model, DSTGAN) and model.uses_weights


def rating_levels(ratings: Ratings, confidence: Any, denoised: np.ndarray) -> list[dict[str, float]]:
    """Figures 3-5: each level's share of the ratings before and after denoising, and a box of its confidences."""
    levels = _levels(ratings.scale)
    borders = (levels[1:] + levels[:-1]) / 2
    before, after = np.digitize(ratings.matrix.data, borders), np.digitize(denoised, borders)
    rows = []
    for index, level in enumerate(levels):
        row = {"rating": level, "original": (before == index).mean(), "denoised": (after == index).mean()}
        if len(values := confidence[before == index]):
            q1, median, q3 = np.percentile(values, [25, 50, 75])
            inside = values[np.abs(values - (q1 + q3) / 2) <= 2 * (q3 - q1)]  # Within 1.5 IQR of the box.
            row |= {"low_whisker": inside.min(initial=q1), "q1": q1, "median": median, "q3": q3}
            row |= {"high_whisker": inside.max(initial=q3), "least": values.min(), "most": values.max()}
        rows.append(row)
    return rows


def _levels(scale: Scale) -> np.ndarray:
    """The scale's own steps, or eleven even ones where it has many."""
    count = round((scale.high - scale.low) / scale.step) + 1 if scale.step else MOST_LEVELS + 1
    return np.linspace(scale.low, scale.high, count if count <= MOST_LEVELS else 11)
