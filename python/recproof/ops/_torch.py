"""Runs the operators on tensors, and registers them with torch. Imported when the first tensor arrives."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch.utils.weak import WeakTensorKeyDictionary

from recproof.errors import InputError
from recproof.ops import _native
from recproof.ops._space import OPERATORS, Array, Space

_DTYPES = {str(dtype).removeprefix("torch."): dtype for dtype in vars(torch).values() if isinstance(dtype, torch.dtype)}
_NAMES = {dtype: name for name, dtype in _DTYPES.items()}
_transposes = WeakTensorKeyDictionary()  # by the indices tensor, for as long as that lives


def needs_gradient(*tensors: torch.Tensor | None) -> bool:
    if torch.is_grad_enabled():
        for tensor in tensors:
            if tensor is not None and tensor.requires_grad:
                return True
    return False


def transpose(indptr: torch.Tensor, indices: torch.Tensor, cols: int) -> tuple[Array, Array, Array]:
    """The indptr, indices and entry order of a pattern's transpose, without waiting for the device."""
    columns, order = indices.sort(stable=True)
    starts = torch.searchsorted(columns, torch.arange(cols + 1, dtype=columns.dtype, device=columns.device))
    return starts, torch.searchsorted(indptr[1:], order, right=True, out_int32=True), order


class Tensors(Space):
    tensors = True
    xp = torch

    def __init__(self, device: torch.device | str) -> None:
        self.device = torch.empty(0, device=device).device if isinstance(device, str) else device

    def dtype_name(self, array: Array) -> str:
        return _NAMES[array.dtype]

    def empty(self, shape: Sequence[int], dtype: str) -> Array:
        return torch.empty(shape, dtype=_DTYPES[dtype], device=self.device)

    def convert(self, value: Any, dtype: str | None = None) -> Array:
        if not isinstance(value, torch.Tensor):
            array = np.require(value, dtype, ["C", "W"])
            # A reversed axis of length 1 counts as contiguous, but torch refuses its negative stride.
            value = torch.from_numpy(array.copy() if min(array.strides, default=0) < 0 else array).to(self.device)
        elif value.layout != torch.strided:
            raise InputError(f"expected a dense tensor, not {value.layout}")
        elif dtype is not None and value.dtype != _DTYPES[dtype]:
            value = value.to(_DTYPES[dtype])
        return value.contiguous()

    def repeat(self, values: Array, counts: Array) -> Array:
        return torch.repeat_interleave(values, counts)

    def needs_gradient(self, *arrays: Array | None) -> bool:
        return needs_gradient(*arrays)

    def run(self, function: Callable[..., Any], *arguments: Any) -> Any:
        if torch.is_grad_enabled():
            arguments = tuple(a.detach() if isinstance(a, torch.Tensor) and a.requires_grad else a for a in arguments)
        return call(function, *arguments)

    def launch(self, kernel: str, *arguments: Any) -> None:
        _running(self.device).launch(kernel, *arguments)


class _Cpu(Tensors):
    launch = Space.launch

    def empty(self, shape: Sequence[int], dtype: str) -> Array:
        tensor = torch.empty(shape, dtype=_DTYPES[dtype], device=self.device)
        if tensor.nbytes >= 1 << 22:
            _native.cpu.advise_huge_pages(tensor.data_ptr(), tensor.nbytes)
        return tensor


class _Cuda(Tensors):
    def launch(self, kernel: str, *arguments: Any) -> None:
        # torch.cuda's public forms of these two calls would take longer than the launch.
        index = self.device.index
        if index == torch._C._cuda_getDevice():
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


@functools.cache
def _running(device: torch.device) -> Tensors:
    if device.type not in ("cpu", "cuda"):
        raise InputError(f"recproof.ops runs on cpu and cuda, not on {device.type}")
    return _Cpu(device) if device.type == "cpu" else _Cuda(device)


def call(function: Callable[..., Any], *arguments: Any) -> Any:
    """Run an operator: through torch's dispatcher when something may be tracing, else directly, in half the time."""
    if (
        torch.compiler.is_compiling()
        or type(arguments[0]) not in (torch.Tensor, torch.nn.Parameter)
        or torch._C._len_torch_dispatch_stack()
        or torch._C._get_tracing_state()
    ):
        return getattr(torch.ops.recproof, function.__name__[1:]).default(*arguments)
    return function(_running(arguments[0].device), *arguments)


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
