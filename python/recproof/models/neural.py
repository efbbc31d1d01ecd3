"""What the recommenders that train on torch share: early stopping on ratings held out of their training data."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

from recproof import nn, ops
from recproof.data import Ratings, split
from recproof.metrics import Ranker, ranking_accuracy
from recproof.protocols import Model

VALIDATION_SHARE = 1 / 8  # Of an 80% training part, which makes the split 70/10/20.
LEAST_STEPS = 200  # A network first stalls at the items' popularity; with few users that outlasts the patience.
LEAST_USERS = 1000  # Validation ranks no fewer, however many items there are.

# Gives the number that early stopping minimizes, and the measures to log.
Validator = Callable[[], tuple[float, dict[str, float]]]


class NeuralModel(Model):
    """Trains on seven eighths of each user's ratings until the rest has not improved for `patience` epochs.

    It then starts again on all the ratings, for the best number of epochs; `refit=False` keeps the best weights
    instead. With `patience=None` it holds nothing out and trains for `epochs` epochs.

    A subclass writes `_build`, `_load` and `_epoch`, besides a model's scores.
    """

    epochs: int = 200
    patience: int | None = 10
    refit: bool = True
    batch_size: int = 128
    rate: float = 1e-3

    uses_gpu = True
    validated_cells = 1 << 25  # Beyond this many scores, validation would outweigh training, so it samples users.

    def __post_init__(self) -> None:
        self.require_positive("epochs", "batch_size", "rate")
        self.require(self.patience is None or self.patience > 0, "patience must be positive, or None")

    def require_positive(self, *names: str) -> None:
        for name in names:
            self.require(getattr(self, name) > 0, f"{name} must be positive")

    def diagnostics(self) -> dict[str, Any]:
        return {"epochs": self.best_epoch, "history": self.history}

    def _fit(self, ratings: Ratings) -> None:
        self.device = ops.resolve_device(self.device)
        self.history: list[dict[str, float]] = []
        self.best_epoch = self.epochs
        if self.patience is not None:
            train, validation = split(ratings, VALIDATION_SHARE, per_user=True, seed=self.seed)
            if validation.nnz:
                self._stop_early(train, validation, self.patience)
        if self.history and not self.refit:
            self._load(ratings)
            return
        with self._started(ratings):
            for _ in range(self.best_epoch):
                nn.check_finite(self._epoch(), type(self).__name__)

    @contextmanager
    def _started(self, ratings: Ratings) -> Iterator[torch.nn.Module]:
        with nn.seeded(self.seed, self.device), nn.Replayer(self.device) as self.replay:
            self.networks = torch.nn.ModuleList(self._build(*ratings.shape))
            self._load(ratings)
            yield self.networks
            self.networks.zero_grad()

    def _stop_early(self, train: Ratings, validation: Ratings, patience: int) -> None:
        validate = self._validator(train, validation)
        least = self._least_epochs(train)
        with self._started(train) as networks:
            stopping = nn.EarlyStopping(networks, patience=patience)
            while len(self.history) < self.epochs:
                loss = nn.check_finite(self._epoch(), type(self).__name__)
                error, measures = validate()
                self.history.append({"loss": loss, **measures})
                if stopping.should_stop(error) and len(self.history) >= least:
                    break
            stopping.restore()
        self.best_epoch = stopping.best_check

    def _least_epochs(self, train: Ratings) -> float:
        return LEAST_STEPS / math.ceil(train.shape[0] / self.batch_size)

    def _validator(self, train: Ratings, validation: Ratings) -> Validator:
        rows = self._validated_users(validation)
        ranker, relevant = Ranker(train.select_users(rows), self.seed), validation.select_users(rows)

        def validate() -> tuple[float, dict[str, float]]:
            ndcg = ranking_accuracy(ranker.top(self, 10, rows), relevant)["ndcg"]
            return -ndcg, {"validation_ndcg": ndcg}

        return validate

    def _validated_users(self, validation: Ratings) -> np.ndarray:
        rows, most = np.flatnonzero(validation.user_counts), max(LEAST_USERS, self.validated_cells // self.shape[1])
        return np.sort(np.random.default_rng(self.seed).permutation(rows)[:most])

    def _build(self, users: int, items: int) -> list[torch.nn.Module]:
        """Make the networks, on the device, and their optimizers; return the networks."""
        raise NotImplementedError

    def _load(self, ratings: Ratings) -> None:
        """Put on the device the ratings to train on and to score from."""
        raise NotImplementedError

    def _epoch(self) -> torch.Tensor:
        """Train for an epoch, each step through `self.replay`, and return the mean loss of the network that scores."""
        raise NotImplementedError
