"""Attacks that train networks, and what it takes to bring one back without training it again."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch.nn import Module, ModuleDict

from recproof import nn
from recproof.data import Ratings
from recproof.protocols import Attack, to_numpy


class GenerativeAttack(Attack):
    """Its trained state is the attributes that are torch modules, and the JSON values of those named in `kept`.

    Write `_rebuild`, which sets up all that `_fit` and `_generate` have, with untrained networks.
    """

    kept: ClassVar[tuple[str, ...]] = ("_history", "_trained_for")
    uses_gpu = True

    def fit(self, train: Ratings) -> Self:
        self._forget()
        super().fit(train)
        self.fitted_to, self.source = train.digest, train.source
        return self

    def diagnostics(self) -> dict[str, Any]:
        return self._history

    def state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """The kept values and the networks' arrays. They hold no rating."""
        arrays = {name: to_numpy(tensor) for name, tensor in self._modules().state_dict().items()}
        return {name: getattr(self, name) for name in self.kept}, arrays

    def restore(self, train: Ratings, values: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> Self:
        """Take the `state` of an attack with the same settings that was fitted to `train`."""
        self.scale, self.shape, self.fitted_to, self.source = train.scale, train.shape, train.digest, train.source
        vars(self).update({name: values[name] for name in self.kept})
        with nn.seeded(self.seed, self.device):
            self._rebuild(train.standard)
        self._modules().to(self.device).load_state_dict({name: torch.tensor(array) for name, array in arrays.items()})
        return self

    def _forget(self) -> None:
        self._history: dict[str, Any] = {}
        self._trained_for: list[Any] | None = None  # What a generator that depends on the targets was trained for.
        for name in self._modules():
            delattr(self, name)

    def _modules(self) -> ModuleDict:
        return ModuleDict({name: value for name, value in vars(self).items() if isinstance(value, Module)})

    def _rebuild(self, train: Ratings) -> None:
        raise NotImplementedError
