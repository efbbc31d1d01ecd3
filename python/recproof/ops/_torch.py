"""Runs the operators on tensors, and registers them with torch. Imported when the first tensor arrives."""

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
            value = torch.from_numpy(np.require(value, dtype, "CW")).to(self.device)
        elif value.layout != torch.strided:
            raise InputError(f"expected a dense tensor, not {value.layout}")
        elif dtype is not None and value.dtype != _DTYPES[dtype]:
            value = value.to(_DTYPES[dtype])
        return value.contiguous()

    def repeat(self, values: Array, counts: Array) -> Array:
        return torch.repeat_interleave(values, counts)

    def needs_gradient(self, *arrays: Array | None) -> bool:
        return needs_gradient(*arrays)

    def kept_transpose(self, indptr: Array, indices: Array, cols: int) -> tuple[Array, Array, Array] | None:
        # The CUDA column walk passes over all columns for every 1,024 rows, which suits minibatches only.
        if self.device.type != "cuda" or len(indptr) <= 2048:
            return None
        versions = (
            (id(indptr), cols) if indices.is_inference() else (id(indptr), cols, indptr._version, indices._version)
        )
        kept = _transposes.get(indices)
        if kept is None or kept[0] != versions:
            kept = versions, transpose(indptr, indices, cols)
            if not torch.cuda.is_current_stream_capturing():  # a captured result holds nothing until it is replayed
                _transposes[indices] = kept
        return kept[1]

    def run(self, function: Callable[..., Any], *arguments: Any) -> Any:
        if torch.is_grad_enabled():
            arguments = tuple(a.detach() if isinstance(a, torch.Tensor) and a.requires_grad else a for a in arguments)
        return getattr(torch.ops.recproof, function.__name__[1:]).default(*arguments)

    def launch(self, kernel: str, *arguments: Any) -> None:
        index = self.device.index
        if self.device.type == "cpu":
            super().launch(kernel, *arguments)
        elif index == torch.cuda.current_device():
            # torch.cuda.current_stream() would take longer than the launch.
            getattr(_native.cuda(), kernel)(torch._C._cuda_getCurrentRawStream(index), self.scratch, *arguments)
        else:
            with torch.cuda.device(index):
                self.launch(kernel, *arguments)


class Shapes(Tensors):
    """Allocates outputs and launches nothing, for tracing."""

    def launch(self, kernel: str, *arguments: Any) -> None:
        pass

    def kept_transpose(self, indptr: Array, indices: Array, cols: int) -> None:
        return None


def _entry(space: type[Tensors], function: Callable[..., Any]) -> Callable[..., Any]:
    """An operator's first argument is a tensor, and gives its device."""
    return lambda *arguments: function(space(arguments[0].device), *arguments)


_library = torch.library.Library("recproof", "DEF")
for _schema, _function in OPERATORS:
    _name = _function.__name__[1:]
    _library.define(_name + _schema, tags=(torch.Tag.needs_exact_strides,))
    for _key in ("CPU", "CUDA"):
        _library.impl(_name, _entry(Tensors, _function), _key)
    torch.library.register_fake(f"recproof::{_name}", _entry(Shapes, _function), lib=_library)
