"""The pieces of a training loop. None of them makes the host wait for the device within an epoch."""

import math
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from recproof.errors import InputError
from recproof.ops import resolve_device

_RUNAWAY = 1e15  # Adam's steps are bounded, so a loss on ratings from 1 to 5 can run away and yet stay finite.
_SEEDED = threading.RLock()  # torch's generators are global, so fits in different threads take turns.


@contextmanager
def seeded(seed: int, device: str | torch.device = "cpu") -> Iterator[None]:
    """Seed torch's draws on the CPU and on `device` inside the block, then give the caller's random state back."""
    cuda = torch.device(device).type == "cuda"
    if cuda:
        resolve_device("cuda")  # says what is missing
    with _SEEDED, torch.random.fork_rng(devices=[device] if cuda else []):
        torch.default_generator.manual_seed(int(seed))
        if cuda:
            with torch.cuda.device(device):
                torch.cuda.manual_seed(int(seed))
        yield


@contextmanager
def frozen(network: nn.Module) -> Iterator[None]:
    """Treat the weights as constants inside the block: gradients pass through them, and none is computed for them."""
    network.requires_grad_(False)
    try:
        yield
    finally:
        network.requires_grad_(True)


def _keep_freed_memory() -> None:
    """Spare each step the page faults of getting its gradients' memory back from the system.

    glibc keeps free memory up to twice the largest block under 32 MiB that it has unmapped, so this frees such a block.
    """
    torch.empty(31 << 20, dtype=torch.uint8)


def capturable(kind: Callable[..., Optimizer], parameters: Iterable[Tensor], **settings: Any) -> Optimizer:
    """An optimizer whose steps a CUDA graph can hold, if its parameters are on a GPU."""
    parameters = list(parameters)
    optimizer: Any = kind(parameters, capturable=parameters[0].is_cuda, **settings)
    optimizer._warned_capturable_if_run_uncaptured = True  # The first steps always run outside the graph.
    return optimizer


def adam(
    parameters: Iterable[Tensor], rate: float, *, betas: tuple[float, float] = (0.9, 0.999), penalty: float = 0.0
) -> Optimizer:
    """Adam in one pass over memory. `penalty` adds that multiple of half the squared parameters to the loss."""
    _keep_freed_memory()
    return capturable(torch.optim.Adam, parameters, lr=rate, betas=betas, weight_decay=penalty, fused=True)


def descend(optimizer: Optimizer, loss: Tensor) -> Tensor:
    """Take one step down `loss` and return it detached.

    Only the optimizer's own parameters receive gradients. Run the other player `frozen`, so that none is computed.
    """
    optimizer.zero_grad()
    loss.backward(inputs=[parameter for group in optimizer.param_groups for parameter in group["params"]])
    optimizer.step()
    return loss.detach()


def minibatches(count: int, size: int, device: str | torch.device = "cpu") -> tuple[Tensor, ...]:
    """One epoch: the numbers below `count`, shuffled, in batches of `size` and a last one that may be smaller."""
    return torch.randperm(count, device=device).split(size) if count else ()


def check_finite(value: Tensor | float, method: str) -> float:
    """Return a scalar loss as a float, or raise if the fit has diverged. It waits for the device: call it per epoch."""
    number = float(value)
    if not abs(number) < _RUNAWAY:
        raise InputError(f"{method} diverged: its loss is {number}. Lower its learning rate.")
    return number


class EarlyStopping:
    """Track a validation loss (lower is better) and keep the weights that gave its best value."""

    def __init__(self, *networks: nn.Module, patience: int = 10) -> None:
        self.patience = patience
        self.best = math.inf
        self.checks = 0
        self.best_check = 0
        self._live = [tensor for network in networks for tensor in network.state_dict().values()]
        self._kept = [tensor.clone() for tensor in self._live]

    def should_stop(self, loss: float) -> bool:
        """Record one check; true once `patience` checks in a row have not improved on the best."""
        self.checks += 1
        if loss < self.best:
            self.best, self.best_check = loss, self.checks
            for kept, live in zip(self._kept, self._live, strict=True):
                kept.copy_(live)
        return self.checks - self.best_check >= self.patience

    def restore(self) -> None:
        """Put the best weights back. Without a finite check the networks stay as they are."""
        if self.best_check:
            for kept, live in zip(self._kept, self._live, strict=True):
                live.copy_(kept)
