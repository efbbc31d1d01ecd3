"""Where a call's arrays live: in NumPy, or as tensors on one device. Each primitive is written once against this.

Every call of a primitive passes through here several times and should take microseconds, so the usual case comes first.
"""

import math
import os
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from recproof.errors import InputError
from recproof.ops import _native

# A NumPy array or a tensor; naming the second would import torch.
Array = Any
# None allows any length, and None for the whole any shape.
Shape = tuple[int | None, ...] | None
Function = TypeVar("Function", bound=Callable[..., Any])

OPERATORS: list[tuple[str, Callable[..., Any]]] = []


def operator(schema: str) -> Callable[[Function], Function]:
    """Declare ``_name(space, *arguments)``, which allocates outputs and launches kernels, as ``recproof::name``.

    The same function serves NumPy, torch and torch's shape inference, where launches do nothing. So it takes checked,
    contiguous arrays, never reads their contents, and returns only new arrays.
    """

    def declare(function: Function) -> Function:
        OPERATORS.append((schema, function))
        return function

    return declare


def is_tensor(value: object) -> bool:
    return hasattr(value, "is_cuda")


class Space:
    """NumPy. ``_torch.Tensors`` overrides what differs for torch."""

    tensors = False
    device: Any = "cpu"
    xp: Any = np
    array_type: Any = np.ndarray
    scratch: Any = None  # gives a kernel so many bytes; without it they come from the heap

    def dtype_name(self, array: Array) -> str:
        return _NUMPY_NAMES.get(array.dtype) or array.dtype.name

    def empty(self, shape: Sequence[int], dtype: str) -> Array:
        try:
            return np.empty(shape, dtype)
        except ValueError as error:
            raise too_large(shape) from error

    def convert(self, value: Any, dtype: str | None = None) -> Array:
        """`value` as a contiguous array of this space, copied only if it must be."""
        return np.asarray(value, dtype, "C")

    def narrow(self, numbers: Array) -> Array:
        """int64 as int32, where a number that does not fit is out of range for any array.

        On the CPU the result is in NumPy even for a tensor: kernels take either, and a tensor is slower to make.
        """
        out = np.empty(numbers.shape, np.int32)
        _native.cpu.narrow(0, None, numbers, out.size, out)
        return out

    def repeat(self, values: Array, counts: Array) -> Array:
        return np.repeat(values, counts)

    def needs_gradient(self, *arrays: Array | None) -> bool:
        return False

    def kept_transpose(self, indptr: Array, indices: Array, cols: int) -> tuple[Array, Array, Array] | None:
        """The indptr, indices and entry order of the transpose, where keeping one beats walking the columns."""
        return None

    def run(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Call an operator, without gradients."""
        return function(self, *arguments)

    def differentiate(self, function: Callable[..., Any], inputs: tuple[Array | None, ...], *rest: Any) -> Any:
        """Call an operator, with gradients for its first arguments, the `inputs`. ``_gradients`` has the rules."""
        return function(self, *inputs, *rest)

    def launch(self, kernel: str, *arguments: Any) -> None:
        getattr(_native.host, kernel)(0, self.scratch, *arguments)

    def floats(self, value: Any, name: str, shape: Shape, dtype: str | None = None) -> Array:
        """A checked array of `dtype`: by default float64 if it is that, else float32."""
        if not isinstance(value, self.array_type):
            return self.convert(NUMPY.floats(_in_numpy(value, name), name, shape, dtype))
        found = self.dtype_name(value)
        if found != "float32" and not found.startswith(("float", "bfloat", "int", "uint", "bool")):
            raise InputError(f"{name} must hold real numbers, not {found}")
        _check_shape(value, name, shape)
        return self.convert(value, dtype or ("float64" if found == "float64" else "float32"))

    def factors(
        self, left: Any, right: Any, names: tuple[str, str], rows: tuple[int | None, int | None] = (None, None)
    ) -> tuple[Array, Array]:
        """Two checked tables of one width and type: float64 if either is."""
        first = self.floats(left, names[0], (rows[0], None))
        second = self.floats(right, names[1], (rows[1], first.shape[1]))
        if first.dtype == second.dtype:
            return first, second
        return self.convert(left, "float64"), self.convert(right, "float64")

    def integers(self, value: Any, name: str, shape: Shape = (None,), dtype: str = "int64") -> Array:
        """A checked array of int64, or of int32 as `narrow` makes it."""
        if not isinstance(value, self.array_type):
            return self.convert(NUMPY.integers(_in_numpy(value, name), name, shape, dtype))
        found = self.dtype_name(value)
        if found != dtype and not found.startswith(("int", "uint")) and 0 not in value.shape:
            raise InputError(f"{name} must hold integers, not {found}")
        _check_shape(value, name, shape)
        if dtype == "int64" or found == "int32":
            return self.convert(value, dtype)
        return self.narrow(self.convert(value, "int64"))


_NUMPY_NAMES = {np.dtype(name): name for name in ("float32", "float64", "int32", "int64")}  # dtype.name is slow
_REAL = int, float, np.integer, np.floating
NUMPY = Space()


def launch_on_cpu(kernel: str, *arguments: Any) -> None:
    """Run a kernel that only the CPU back ends have."""
    getattr(_native.cpu, kernel)(0, NUMPY.scratch, *arguments)


def too_large(shape: Sequence[int]) -> MemoryError:
    return MemoryError(f"an array of shape {tuple(shape)} does not fit")


def _in_numpy(value: Any, name: str) -> Array:
    try:
        return np.asarray(value)
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"{name} must be an array: {error}") from error


def _check_shape(array: Array, name: str, shape: Shape) -> None:
    if shape is None:
        return
    found, axis = array.shape, 0
    if len(found) == len(shape):
        for wanted in shape:
            if wanted is not None and found[axis] != wanted:
                break
            axis += 1
        else:
            return
    expected = ", ".join("any" if size is None else str(size) for size in shape)
    raise InputError(f"{name} must have shape ({expected}), not {tuple(found)}")


def space_of(*arguments: Any) -> Space:
    """Tensors decide where a call runs, and must agree; its other arrays are copied there."""
    first = None
    for argument in arguments:
        if argument is not None and hasattr(array := getattr(argument, "offsets", argument), "is_cuda"):
            if first is None:
                first, device = array, array.device
            elif array.device != device:
                raise InputError(f"the arguments are on different devices: {device} and {array.device}")
    if first is None:
        return NUMPY
    import recproof.ops._torch as tensors  # three times as fast as `from ... import`

    return tensors.space_for(first, device)


def tensors_on(device: Any) -> Space:
    import torch

    return space_of(torch.empty(0, device=device))


def choose(name: str, value: object, choices: Sequence[object]) -> int:
    """The position of an option's value, which is how kernels take it."""
    if not (value is None or isinstance(value, str)) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return choices.index(value)


def whole_number(name: str, value: Any, least: int = 0) -> int:
    if (type(value) is int or isinstance(value, np.integer)) and least <= value < 2**31:
        return int(value)
    raise InputError(f"{name} must be a whole number from {least} to 2**31 - 1, not {value!r}")


def finite_number(name: str, value: Any, least: float = -math.inf) -> float:
    if isinstance(value, _REAL) and -math.inf < value < math.inf and value >= least:
        return float(value)
    raise InputError(f"{name} must be a finite number{'' if least == -math.inf else f' from {least}'}, not {value!r}")


def philox_key(seed: Any) -> int:
    """A seed of up to 64 bits as the signed integer that kernels take; None draws a fresh one."""
    if seed is None:
        return int.from_bytes(os.urandom(8), signed=True)
    if not isinstance(seed, (int, np.integer)) or not 0 <= seed < 2**64:
        raise InputError(f"seed must be a whole number from 0 to 2**64 - 1, not {seed!r}")
    return int(seed) - (2**64 if seed >= 2**63 else 0)


def random_state(space: Space, seed: Any) -> tuple[Array | None, int]:
    """The key and the seed that a random kernel adds together. Without a seed, tensors follow torch's generator."""
    if seed is None and space.tensors:
        # A key drawn by torch, on the device, is fresh in each replay of a CUDA graph and never merged by the compiler.
        return space.xp.randint(2**62, (1,), device=space.device), 0
    return None, philox_key(seed)
