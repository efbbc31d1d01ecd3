"""CUDA graphs, imitated on the CPU: a step's operations are recorded once, then repeated on the same memory.

As on a card, a replay runs none of the step's Python, so it misses whatever does not change in place, and a capture
fails on anything that would make the host wait for the device or send it data.
"""

from types import SimpleNamespace

import torch
from torch.optim.optimizer import register_optimizer_step_post_hook, register_optimizer_step_pre_hook
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

aten = torch.ops.aten


class NotCapturableError(Exception):
    pass


class NoHostReads(TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        if getattr(function, "__name__", "") in ("numpy", "tolist", "cpu", "__array__"):
            raise NotCapturableError(function.__name__)
        return function(*args, **(kwargs or {}))


class Tape(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.entries, self.in_optimizer = [], False

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        if self.waits(operator, args):
            raise NotCapturableError(operator)
        result = operator(*args, **(kwargs or {}))
        tensors = [leaf for leaf in tree_leaves(result) if torch.is_tensor(leaf)]
        if not (operator.is_view or torch.Tag.inplace_view in operator.tags or operator.namespace == "profiler"):
            outputs = [] if operator._schema.is_mutable else tensors
            self.entries.append((operator, *tree_map_only(torch.Tensor, alias, (args, kwargs or {}, outputs))))
        return result

    def waits(self, operator, args):
        if operator is aten.lift_fresh.default:  # Data from the host. Optimizers count their steps so on the CPU alone.
            return not self.in_optimizer
        if operator.overloadpacket in (aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_):
            return any(index is not None and index.dtype == torch.bool for index in args[1])
        on_the_data = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape} & set(operator.tags)
        return bool(on_the_data) or "linalg_solve" in operator.name()

    @torch.no_grad()
    def play(self):
        for operator, args, kwargs, outputs in self.entries:
            results = [leaf for leaf in tree_leaves(operator(*args, **kwargs)) if torch.is_tensor(leaf)]
            for output, result in zip(outputs, results, strict=False):
                output.copy_(result)


def alias(tensor):
    """The same memory, safe from later changes to the tensor's shape."""
    return tensor.new_empty(0).set_(tensor.untyped_storage(), tensor.storage_offset(), tensor.shape, tensor.stride())


class CpuGraphs:
    """Stands where `CudaGraphs` does. Recording runs the step, so the replay that follows it at once does nothing."""

    def __init__(self):
        self.tapes, self.replays = [], 0

    def warm_up(self, work):
        return work()

    def capture(self, work):
        tape, runs = Tape(), []
        with (
            register_optimizer_step_pre_hook(lambda *_: setattr(tape, "in_optimizer", True)),
            register_optimizer_step_post_hook(lambda *_: setattr(tape, "in_optimizer", False)),
            NoHostReads(),
            tape,
        ):
            output = work()
        self.tapes.append(tape)

        def run():
            if runs:
                tape.play()
                self.replays += 1
            runs.append(None)

        return SimpleNamespace(replay=run, reset=tape.entries.clear), output
