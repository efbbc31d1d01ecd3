"""Runs the operators on tensors, and registers them with torch. Imported when the first tensor arrives."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch.compiler import is_compiling
from torch.jit import is_tracing
from torch.utils.weak import WeakTensorKeyDictionary

from recproof.errors import InputError
from recproof.ops import _native
from recproof.ops._space import OPERATORS, Array, Space, too_large

_DTYPES = {str(dtype).removeprefix("torch."): dtype for dtype in vars(torch).values() if isinstance(dtype, torch.dtype)}
_NAMES = {dtype: name for name, dtype in _DTYPES.items()}
_PLAIN = torch.Tensor, torch.nn.Parameter
_CPU = torch.device("cpu")
_spaces: dict[torch.device, "Tensors"] = {}
_transposes = WeakTensorKeyDictionary()  # by the indices tensor, for as long as that lives


def transpose(indptr: torch.Tensor, indices: torch.Tensor, cols: int) -> tuple[Array, Array, Array]:
    """The indptr, indices and entry order of a pattern's transpose, without waiting for the device."""
    columns, order = indices.sort(stable=True)
    starts = torch.searchsorted(columns, torch.arange(cols + 1, dtype=columns.dtype, device=columns.device))
    return starts, torch.searchsorted(indptr[1:], order, right=True, out_int32=True), order


class Tensors(Space):
    tensors = True
    xp = torch
    array_type = torch.Tensor

    def __init__(self, device: torch.device) -> None:
        self.device = device

    def dtype_name(self, array: Array) -> str:
        return _NAMES[array.dtype]

    def empty(self, shape: Sequence[int], dtype: str) -> Array:
        return torch.empty(size=shape, dtype=_DTYPES[dtype], device=self.device)  # the keyword saves 0.4 us

    def convert(self, value: Any, dtype: str | None = None) -> Array:
        if not isinstance(value, torch.Tensor):
            array = np.asarray(value, dtype, "C")
            # NumPy calls an axis of length 0 or 1 contiguous whatever its stride, but torch refuses some strides.
            shared = array.flags.writeable and 1 not in array.shape and 0 not in array.shape
            value = torch.from_numpy(array if shared else array.copy())
            return value if self.device == _CPU else value.to(self.device)
        if value.layout is not torch.strided:
            raise InputError(f"expected a dense tensor, not {value.layout}")
        if dtype is not None and value.dtype is not _DTYPES[dtype]:
            value = value.to(dtype=_DTYPES[dtype])
        return value.contiguous()

    def narrow(self, numbers: Array) -> Array:
        return numbers.clamp(-1, 2**31 - 1).int()

    def repeat(self, values: Array, counts: Array) -> Array:
        return torch.repeat_interleave(values, counts)

    def needs_gradient(self, *arrays: Array | None) -> bool:
        if torch.is_grad_enabled():
            for array in arrays:
                if array is not None and array.requires_grad:
                    return True
        return False

    def differentiate(self, function: Callable[..., Any], inputs: tuple[Array | None, ...], *rest: Any) -> Any:
        if not self.needs_gradient(*inputs):
            return self.run(function, *inputs, *rest)
        import recproof.ops._gradients as gradients

        return gradients.RULES[function.__name__].apply(*inputs, rest)


class _Cpu(Tensors):
    narrow = Space.narrow

    def empty(self, shape: Sequence[int], dtype: str) -> Array:
        kind = _DTYPES[dtype]
        if (size := math.prod(shape) * kind.itemsize) < 1 << 20:
            return torch.empty(size=shape, dtype=kind, device=_CPU)
        # torch's aligned requests do not fit the blocks that they freed, so each call would write to cold memory.
        # NumPy's do, and it asks for huge pages.
        try:
            memory = np.empty(size + 64, np.uint8)
        except (MemoryError, ValueError) as error:
            raise too_large(shape) from error
        skipped = -memory.ctypes.data % 64
        return torch.from_numpy(memory[skipped : skipped + size].view(dtype).reshape(shape))


class _Cuda(Tensors):
    def scratch(self, size: int) -> Array:
        return self.empty((size,), "uint8")

    def launch(self, kernel: str, *arguments: Any) -> None:
        index = self.device.index
        if index == torch.cuda.current_device():
            # The public current_stream() would take longer than the launch. Inductor's code makes this call too.
            getattr(_native.cuda(), kernel)(torch._C._cuda_getCurrentRawStream(index), self.scratch, *arguments)
        else:
            with torch.cuda.device(index):
                self.launch(kernel, *arguments)

    def kept_transpose(self, indptr: Array, indices: Array, cols: int) -> tuple[Array, Array, Array] | None:
        # The column walk passes over all columns for every 1,024 rows, which suits minibatches only.
        if len(indptr) <= 2048:
            return None
        versions = id(indptr), cols, *(() if indices.is_inference() else (indptr._version, indices._version))
        kept = _transposes.get(indices)
        if kept is None or kept[0] != versions:
            kept = versions, transpose(indptr, indices, cols)
            if not torch.cuda.is_current_stream_capturing():  # a captured result holds nothing until it is replayed
                _transposes[indices] = kept
        return kept[1]


class _Shapes(Tensors):
    """Allocates outputs and launches nothing, for tracing."""

    def launch(self, kernel: str, *arguments: Any) -> None:
        pass


class _Traced(Tensors):
    """Calls the operators through torch's dispatcher, so that whatever is tracing sees them."""

    def run(self, function: Callable[..., Any], *arguments: Any) -> Any:
        if torch.is_grad_enabled():
            arguments = tuple(a.detach() if isinstance(a, torch.Tensor) and a.requires_grad else a for a in arguments)
        return getattr(torch.ops.recproof, function.__name__[1:]).default(*arguments)

    def differentiate(self, function: Callable[..., Any], inputs: tuple[Array, ...], *rest: Any) -> Any:
        if len(inputs) > 1 and inputs[0] is inputs[1]:  # the compiler refuses one tensor as two inputs of a rule
            inputs = inputs[0].view_as(inputs[0]), *inputs[1:]
        return super().differentiate(function, inputs, *rest)

    def launch(self, kernel: str, *arguments: Any) -> None:
        _running(self.device).launch(kernel, *arguments)


def _running(device: torch.device) -> Tensors:
    if device not in _spaces:
        if device.type not in ("cpu", "cuda"):
            raise InputError(f"recproof.ops runs on cpu and cuda, not on {device.type}")
        _spaces[device] = _Cpu(device) if device.type == "cpu" else _Cuda(device)
    return _spaces[device]


def space_for(tensor: torch.Tensor, device: torch.device) -> Tensors:
    """Unless something may be tracing, operators run directly, in half the dispatcher's time."""
    # No public call tells whether a dispatch mode is on.
    if is_compiling() or type(tensor) not in _PLAIN or torch._C._len_torch_dispatch_stack() or is_tracing():
        return _Traced(device)
    return _spaces.get(device) or _running(device)


def _entry(space: Callable[[torch.device], Tensors], function: Callable[..., Any]) -> Callable[..., Any]:
    """An operator's first argument is a tensor, and gives its device."""
    return lambda *arguments: function(space(arguments[0].device), *arguments)


_library = torch.library.Library("recproof", "DEF")
for _schema, _function in OPERATORS:
    _name = _function.__name__[1:]
    _library.define(_name + _schema, tags=(torch.Tag.needs_exact_strides,))
    for _key in ("CPU", "CUDA"):
        _library.impl(_name, _entry(_running, _function), _key)
    torch.library.register_fake(f"recproof::{_name}", _entry(_Shapes, _function), lib=_library)
