"""Layers that the neural methods share."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import TypeVar

import torch
from torch import Tensor, nn

from recproof import ops
from recproof.nn.product import matmul

Network = TypeVar("Network", bound=nn.Module)


class SparseLinear(nn.Module):
    """A linear layer over rating rows, which costs only their stored entries when they are sparse.

    `weight` is inputs x outputs, the transpose of `torch.nn.Linear`'s, so that each input's weights are contiguous.
    It starts from the same distribution.
    """

    def __init__(self, inputs: int, outputs: int, *, bias: bool = True) -> None:
        super().__init__()
        bound = max(inputs, 1) ** -0.5
        self.weight = nn.Parameter(torch.empty(inputs, outputs).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.empty(outputs).uniform_(-bound, bound)) if bias else None

    def forward(self, x: "ops.CSR | Tensor", rows: Tensor | None = None) -> Tensor:
        """Apply the layer to `x`, or to `x[rows]` without slicing a sparse `x`."""
        if isinstance(x, Tensor):
            product = matmul(x if rows is None else x[rows], self.weight)
        else:
            product = ops.spmm(x, self.weight, rows=rows)
        return product if self.bias is None else product.add_(self.bias)


class WideLinear(nn.Linear):
    """`torch.nn.Linear` on `matmul`, for an output layer with a unit per item."""

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x) if x.is_cuda else matmul(x, self.weight.T).add_(self.bias)


def mlp(
    widths: Sequence[int],
    activation: Callable[[], nn.Module] = nn.ReLU,
    *,
    dropout: float = 0.0,
    activate_last: bool = False,
) -> nn.Sequential:
    """Linear layers through `widths`, input first, with the activation and dropout between them."""
    layers: list[nn.Module] = []
    for depth, (inputs, outputs) in enumerate(pairwise(widths), start=2):
        layers.append(nn.Linear(inputs, outputs))
        if activate_last or depth < len(widths):
            layers.append(activation())
            if dropout:
                layers.append(nn.Dropout(dropout))
    return nn.Sequential(*layers)


def pick(values: Tensor, indices: Tensor) -> Tensor:
    """`values[indices]`, by the call whose gradient adds up repeated indices in a fixed order on that device."""
    if values.is_cuda:
        return values[indices]
    return values.index_select(0, indices.flatten()).unflatten(0, indices.shape)


def glorot(network: Network) -> Network:
    """Restart every matrix of `network` from Glorot-uniform values and every bias from zero."""
    for name, parameter in network.named_parameters():
        if parameter.dim() > 1:
            nn.init.xavier_uniform_(parameter)
        elif name.endswith("bias"):
            nn.init.zeros_(parameter)
    return network
