"""Where a call's arrays live: in NumPy, or as tensors on one device. Each primitive is written once against this."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from recproof.errors import InputError
from recproof.ops import _native

# A NumPy array or a tensor; naming the second would import torch.
Array = Any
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

    def dtype_name(self, array: Array) -> str:
        return _NUMPY_NAMES.get(array.dtype) or array.dtype.name

    def empty(self, shape: Sequence[int], dtype: str) -> Array:
        return np.empty(shape, dtype)

    def convert(self, value: Any, dtype: str | None = None) -> Array:
        """`value` as a contiguous array of this space, copied only if it must be."""
        return np.asarray(value, dtype, order="C")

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

    def launch(self, kernel: str, *arguments: Any) -> None:
        getattr(_native.host, kernel)(0, self.scratch, *arguments)

    def scratch(self, size: int) -> Array:
        return self.empty((size,), "uint8")

    def float_name(self, *arrays: Array) -> str:
        """The type that a call computes in: float64 if one of these arrays is, else float32."""
        for array in arrays:
            if array is not None and self.dtype_name(array) == "float64":
                return "float64"
        return "float32"

    def floats(self, value: Any, name: str, shape: tuple[int | None, ...], dtype: str | None = None) -> Array:
        """A checked array of float32 or float64. None in `shape` allows any length."""
        array = self.convert(value)
        found = self.dtype_name(array)
        if not found.startswith(("float", "bfloat", "int", "uint", "bool")):
            raise InputError(f"{name} must hold real numbers, not {found}")
        _check_shape(array, name, shape)
        dtype = dtype or ("float64" if found == "float64" else "float32")
        return array if found == dtype else self.convert(array, dtype)

    def integers(self, value: Any, name: str, shape: tuple[int | None, ...] = (None,)) -> Array:
        """A checked array of int64."""
        array = self.convert(value)
        found = self.dtype_name(array)
        if not found.startswith(("int", "uint")) and 0 not in array.shape:
            raise InputError(f"{name} must hold integers, not {found}")
        _check_shape(array, name, shape)
        return array if found == "int64" else self.convert(array, "int64")


_NUMPY_NAMES = {np.dtype(name): name for name in ("float32", "float64", "int32", "int64")}  # dtype.name is slow
NUMPY = Space()


def launch_on_cpu(kernel: str, *arguments: Any) -> None:
    """Run a kernel that only the CPU back ends have."""
    getattr(_native.cpu, kernel)(0, NUMPY.scratch, *arguments)


def _check_shape(array: Array, name: str, shape: tuple[int | None, ...]) -> None:
    found = array.shape
    if found == shape:
        return
    fits = len(found) == len(shape)
    for size, wanted in zip(found, shape, strict=False):
        fits = fits and (wanted is None or size == wanted)
    if not fits:
        expected = ", ".join("any" if size is None else str(size) for size in shape)
        raise InputError(f"{name} must have shape ({expected}), not {tuple(found)}")


def space_of(*arguments: Any) -> Space:
    """Tensors decide where a call runs, and must agree; its other arrays are copied there."""
    device = None
    for argument in arguments:
        if argument is not None and is_tensor(array := getattr(argument, "indptr", argument)):
            if device is not None and array.device != device:
                raise InputError(f"the arguments are on different devices: {device} and {array.device}")
            device = array.device
    return NUMPY if device is None else tensors_on(device)


def tensors_on(device: Any) -> Space:
    from recproof.ops._torch import Tensors

    return Tensors(device)


def choose(name: str, value: object, choices: Sequence[object]) -> int:
    """The position of an option's value, which is how kernels take it."""
    if value not in choices:
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return choices.index(value)


def whole_number(name: str, value: Any, least: int = 0) -> int:
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or not least <= value < 2**31:
        raise InputError(f"{name} must be a whole number from {least} to 2**31 - 1, not {value!r}")
    return int(value)


def philox_key(seed: Any) -> int:
    """A seed of up to 64 bits as the signed integer that kernels take; None draws a fresh one."""
    if seed is None:
        return int(np.random.default_rng().integers(2**63))
    if not isinstance(seed, int | np.integer) or not 0 <= seed < 2**64:
        raise InputError(f"seed must be a whole number from 0 to 2**64 - 1, not {seed!r}")
    return int(seed) - (2**64 if seed >= 2**63 else 0)


def random_state(space: Space, seed: Any) -> tuple[Array | None, int]:
    """The key and the seed that a random kernel adds together. Without a seed, tensors follow torch's generator."""
    if seed is None and space.tensors:
        # A key drawn by torch, on the device, is fresh in each replay of a CUDA graph and never merged by the compiler.
        return space.xp.randint(2**62, (1,), device=space.device), 0
    return None, philox_key(seed)
