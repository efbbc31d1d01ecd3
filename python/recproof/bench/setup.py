"""The inputs of a benchmark run, each made when it is first needed."""

import importlib.util
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch

from recproof.data import Ratings, demo, split


@dataclass
class Setup:
    device: str = "cpu"
    data: Ratings | None = None  # 90% of it replaces the synthetic matrix of MovieLens 1M's shape
    tiny: bool = False  # shrink every input, to try the benchmark out
    compiled: bool = False  # add torch.compile of the torch peers
    seconds: float = 0.3

    @property
    def cuda(self) -> bool:
        return self.device == "cuda"

    def size(self, full: int) -> int:
        return min(full, 24 + full // 2000) if self.tiny else full

    def synthetic(self, users: int, items: int, ratings: int) -> sp.csr_array:
        if self.tiny:
            return demo(self.size(users), self.size(items)).matrix
        return demo(users, items, ratings).matrix

    @cached_property
    def ratings(self) -> sp.csr_array:
        return self.synthetic(6040, 3706, 900_000) if self.data is None else split(self.data, 0.1)[0].matrix

    @cached_property
    def wide(self) -> sp.csr_array:
        """Douban's shape."""
        return self.synthetic(2848, 39_586, 900_000)

    @cached_property
    def sparse(self) -> sp.csr_array:
        return self.synthetic(150_000, 60_000, 1_200_000)

    @cached_property
    def large(self) -> sp.csr_array:
        """Several times a GPU's cache."""
        return self.synthetic(160_000, 60_000, 25_000_000)

    def matrices(self, *names: str) -> Iterator[tuple[str, sp.csr_array]]:
        """These matrices, and `large` on a GPU, each with a description."""
        for name in [*names, "large"] if self.cuda else names:
            matrix = getattr(self, name)
            yield describe(matrix), matrix

    def normal(self, *shape: int, grad: bool = False) -> torch.Tensor:
        generator = torch.Generator(self.device).manual_seed(sum(shape))
        return torch.randn(shape, device=self.device, generator=generator).requires_grad_(grad)

    def tensor(self, array: np.ndarray) -> torch.Tensor:
        return torch.tensor(array, device=self.device)

    def cells(self, matrix: sp.csr_array) -> tuple[torch.Tensor, torch.Tensor]:
        """The row and column of each stored entry, as torch indexes with them."""
        rows, cols = matrix.tocoo().coords
        return self.tensor(rows).long(), self.tensor(cols).long()

    def torch_csr(self, matrix: sp.csr_array) -> torch.Tensor:
        indptr, indices = (self.tensor(array).int() for array in (matrix.indptr, matrix.indices))
        with warnings.catch_warnings(action="ignore"):  # that these tensors are in beta
            return torch.sparse_csr_tensor(indptr, indices, self.tensor(matrix.data), matrix.shape)

    @cached_property
    def cupy(self) -> Any:
        """CuPy, on a GPU that has it installed."""
        return importlib.import_module("cupy") if self.cuda and importlib.util.find_spec("cupy") else None

    def in_torch(
        self, name: str, function: Callable[..., Any], wrap: Callable[..., Any] = lambda function: function()
    ) -> dict[str, Callable[[], Any]]:
        """The peers that time `wrap(function)`: eager, and compiled if asked for."""
        forms = {name: function}
        if self.compiled:
            torch.compiler.reset()
            forms[f"{name}, compiled"] = torch.compile(function, dynamic=False)
        return {label: partial(wrap, form) for label, form in forms.items()}


def describe(matrix: sp.csr_array) -> str:
    return f"{matrix.shape[0]:,} x {matrix.shape[1]:,}, {matrix.nnz:,} stored"


def sparse_bytes(matrix: sp.csr_array) -> int:
    return 8 * (matrix.nnz + matrix.shape[0])
