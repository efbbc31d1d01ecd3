"""Training steps as CUDA graphs. A step is hundreds of short kernels, which Python launches slower than they run."""

import functools
import gc
import os
from collections import Counter
from collections.abc import Callable, Hashable
from typing import Any, Self

import torch
from torch import Tensor

from recproof.nn.training import descend

WARM_UP = 2  # Steps that run as they are, and so create the optimizers' state and the libraries' workspaces.


class CudaGraphs:
    """What `Replayer` needs of CUDA. Both calls use one side stream, since capture cannot use the default one."""

    @staticmethod
    def warm_up(work: Callable[[], Tensor]) -> Tensor:
        main, side = torch.cuda.current_stream(), _side_stream(torch.cuda.current_device())
        side.wait_stream(main)
        with torch.cuda.stream(side):
            output = work()
        main.wait_stream(side)
        return output

    @staticmethod
    def capture(work: Callable[[], Tensor]) -> tuple[torch.cuda.CUDAGraph, Tensor]:
        """Record `work` without running it. Returns its graph, and the tensor that each replay overwrites."""
        graph, side, collecting = torch.cuda.CUDAGraph(), _side_stream(torch.cuda.current_device()), gc.isenabled()
        gc.disable()  # Collecting an older graph would break the capture.
        try:
            with torch.cuda.graph(graph, stream=side, capture_error_mode="thread_local"):
                return graph, work()
        except BaseException:
            graph.reset()
            raise
        finally:
            if collecting:
                gc.enable()


@functools.cache
def _side_stream(device: int) -> torch.cuda.Stream:
    return torch.cuda.Stream(device)


RECORDERS: dict[str | None, Any] = {"cuda": CudaGraphs}  # By device. The tests add one for the CPU.


class Replayer:
    """`replay(step, *arguments)` returns `step(*arguments)`: on a GPU, from the third such call on, by a graph.

    Tensor arguments are copied into the graph's own. Their shapes, the other arguments and `step` itself choose the
    graph, so a short last batch gets a second one. Every call trains, the first two as well, and draws fresh numbers.

    A step returns one tensor without a gradient. It must not read a tensor on the host, and all else that it uses must
    be constant or change in place. Where `active`, a method takes its forms whose shapes do not depend on the data.
    Leaving the `with` block frees the graphs.
    """

    def __init__(self, device: str | None) -> None:
        """Without a device, every step runs as it is."""
        self.device, self.active = device, device in RECORDERS
        self._calls: Counter[Hashable] = Counter()
        self._graphs: dict[Hashable, tuple[list[Any], torch.cuda.CUDAGraph, Tensor]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        # A traceback may keep a graph, and freeing it later would free the cuBLAS workspace of another fit's graphs.
        for _own, graph, _output in self._graphs.values():
            graph.reset()
        self._calls.clear()
        self._graphs.clear()

    def __call__(self, step: Callable[..., Tensor], *arguments: Any) -> Tensor:
        if not self.active or os.environ.get("RECPROOF_CUDA_GRAPHS") == "0":
            return step(*arguments)
        key = step, *((a.shape, a.dtype) if isinstance(a, Tensor) else a for a in arguments)
        if key not in self._graphs:
            self._calls[key] += 1
            if self._calls[key] <= WARM_UP:
                return RECORDERS[self.device].warm_up(lambda: step(*arguments))
            own = [a.clone() if isinstance(a, Tensor) else a for a in arguments]
            graph, output = RECORDERS[self.device].capture(lambda: step(*own))
            self._graphs[key] = own, graph, output
        own, graph, output = self._graphs[key]
        for kept, given in zip(own, arguments, strict=True):
            if isinstance(given, Tensor):
                kept.copy_(given)
        graph.replay()
        return output.clone()

    def descend(self, optimizer: torch.optim.Optimizer, loss: Callable[..., Tensor], *arguments: Any) -> Tensor:
        """The step down `loss(*arguments)`, or down the sum of several losses, which are returned."""
        return self(_descend, optimizer, loss, *arguments)


def _descend(optimizer: torch.optim.Optimizer, loss: Callable[..., Tensor], *arguments: Any) -> Tensor:
    losses = loss(*arguments)
    descend(optimizer, losses.sum() if losses.ndim else losses)
    return losses.detach()
