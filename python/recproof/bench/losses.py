"""The masked losses, with their gradients, on a minibatch. The peers get its indices and dense forms ready-made."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import scipy.sparse as sp
import torch
from torch.nn.functional import linear, mse_loss

from recproof import ops
from recproof.bench.setup import Setup, Shape, describe, sparse_bytes
from recproof.bench.timing import Case


def masked_loss(setup: Setup, shape: Shape) -> Iterator[Case]:
    yield _loss_case(setup, _batch(shape), 0.0)
    yield _loss_case(setup, _batch(shape), 0.1)


def masked_linear_loss(setup: Setup, shape: Shape) -> Iterator[Case]:
    yield _linear_case(setup, _batch(shape), 256 if shape.name in ("ml-1m", "douban", "large") else shape.width)
    if shape.name == "ml-1m":
        yield _linear_case(setup, shape.matrix[:1000], 50)


def _batch(shape: Shape) -> sp.csr_array:
    return shape.matrix[: {"large": 4096, "heavy-user": 32, "heavy-item": 1000}.get(shape.name, 128)]


def _with_gradients(leaves: tuple[torch.Tensor, ...], forward: Callable[[], torch.Tensor]) -> tuple[Any, ...]:
    loss = forward()
    return loss, *torch.autograd.grad(loss, leaves)


def _loss_case(setup: Setup, batch: sp.csr_array, unobserved: float) -> Case:
    prediction, (rows, cols) = setup.normal(*batch.shape, grad=True), setup.cells(batch)
    cells, values, target = rows * batch.shape[1] + cols, setup.tensor(batch.data), ops.CSR(batch, setup.device)
    step = partial(_with_gradients, (prediction,))
    if unobserved:
        dense, weight = target.dense(), torch.full_like(prediction, unobserved)
        weight[rows, cols] = 1
        weight /= weight.sum()
        peers = setup.in_torch(
            "torch dense", lambda: (weight * mse_loss(prediction, dense, reduction="none")).sum(), step
        )
    else:
        peers = setup.in_torch("torch gather", lambda: mse_loss(prediction.view(-1).gather(0, cells), values), step)
    return Case(
        describe(batch) + (", unobserved cells too" if unobserved else ""),
        partial(step, lambda: ops.masked_loss(prediction, target, unobserved_weight=unobserved)),
        peers,
        prediction.nbytes * (2 if unobserved else 1) + sparse_bytes(batch),
    )


def _linear_case(setup: Setup, batch: sp.csr_array, width: int) -> Case:
    (count, items), (rows, cols), values = batch.shape, setup.cells(batch), setup.tensor(batch.data)
    layer = hidden, weight, bias = tuple(
        setup.normal(*s, grad=True) for s in [(count, width), (items, width), (items,)]
    )
    cells, target, step = rows * items + cols, ops.CSR(batch, setup.device), partial(_with_gradients, layer)

    def at_entries() -> torch.Tensor:
        products = hidden.index_select(0, rows) * weight.index_select(0, cols)
        return mse_loss(products.sum(1) + bias.index_select(0, cols), values)

    peers = setup.in_torch("torch dense", lambda: mse_loss(linear(*layer).view(-1).gather(0, cells), values), step)
    peers |= setup.in_torch("torch gather", at_entries, step)
    return Case(
        f"{describe(batch)}, width {width}",
        partial(step, lambda: ops.masked_linear_loss(hidden, weight, bias, target)),
        peers,
        2 * (hidden.nbytes + weight.nbytes) + sparse_bytes(batch),
    )
