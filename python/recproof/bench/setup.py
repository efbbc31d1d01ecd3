"""The inputs of a benchmark run, each made when it is first needed."""

import importlib.util
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
import torch

from recproof.data import Ratings, demo, split


class Shape(NamedTuple):
    """A kind of input: its ratings, and the width of dense rows and the length of lists that go with them."""

    name: str
    matrix: sp.csr_array
    width: int
    k: int

    def first_rows(self, cells: float) -> sp.csr_array:
        """As many rows as make this many cells, for the primitives that take a value per cell."""
        return self.matrix[: max(1, int(cells // self.matrix.shape[1]))]


# The attribute of `Setup` that holds each shape's ratings, its width and its k.
_SHAPES = {
    "tiny": ("small", 8, 3),
    "ml-1m": ("ratings", 64, 10),
    "douban": ("wide", 100, 50),
    "amazon": ("sparse", 64, 7),
    "heavy-user": ("heavy_user", 33, 21),
    "heavy-item": ("heavy_item", 50, 1),
    "large": ("large", 64, 10),
}


@dataclass
class Setup:
    device: str = "cpu"
    data: Ratings | None = None  # 90% of it replaces the synthetic matrix of MovieLens 1M's shape
    tiny: bool = False  # shrink every input, to try the benchmark out
    compiled: bool = False  # add torch.compile of the torch peers
    seconds: float = 0.05  # for each side of each case

    @property
    def cuda(self) -> bool:
        return self.device == "cuda"

    def size(self, full: int) -> int:
        return min(full, 24 + full // 2000) if self.tiny else full

    def synthetic(self, users: int, items: int, ratings: int) -> sp.csr_array:
        if self.tiny:
            return demo(self.size(users), self.size(items)).matrix
        return demo(users, items, ratings).matrix

    def shape(self, name: str) -> Shape:
        ratings, width, k = _SHAPES[name]
        return Shape(name, getattr(self, ratings), width, k)

    @cached_property
    def small(self) -> sp.csr_array:
        return demo(30, 20).matrix

    @cached_property
    def ratings(self) -> sp.csr_array:
        return self.synthetic(6040, 3706, 900_000) if self.data is None else split(self.data, 0.1)[0].matrix

    @cached_property
    def wide(self) -> sp.csr_array:
        """Douban's shape."""
        return self.synthetic(2848, 39_586, 900_000)

    @cached_property
    def sparse(self) -> sp.csr_array:
        """Amazon's shape."""
        return self.synthetic(150_000, 60_000, 1_200_000)

    @cached_property
    def heavy_user(self) -> sp.csr_array:
        """The first user has rated every item, which makes half of the ratings."""
        others = self.synthetic(4000, 100_000, 100_000)
        everything = np.random.default_rng(0).integers(1, 6, (1, others.shape[1])).astype(np.float32)
        return sp.vstack([sp.csr_array(everything), others], format="csr")

    @cached_property
    def heavy_item(self) -> sp.csr_array:
        return self.heavy_user.T.tocsr()

    @cached_property
    def large(self) -> sp.csr_array:
        """Several times a GPU's cache."""
        return self.synthetic(160_000, 60_000, 25_000_000)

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
