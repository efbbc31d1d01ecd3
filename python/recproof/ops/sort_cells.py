"""A list of cells in the order of a CSR matrix, on the CPU."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from recproof.errors import InputError
from recproof.ops._space import NUMPY, launch_on_cpu, whole_number


class Sorted(NamedTuple):
    order: NDArray[np.int32]  # each entry's place in the list
    indices: NDArray[np.int32]
    indptr: NDArray[np.int64]


def sort_cells(rows: Any, cols: Any, shape: tuple[int, int]) -> Sorted:
    """By row and then by column. Repeats stay, in the order that they had."""
    if not isinstance(shape, tuple) or len(shape) != 2:
        raise InputError(f"shape must be two numbers, not {shape!r}")
    height, width = (whole_number("shape", size) for size in shape)
    rows = NUMPY.integers(rows, "rows", dtype="int32")
    cols, count = NUMPY.integers(cols, "cols", rows.shape, "int32"), whole_number("the number of cells", len(rows))
    found = Sorted(NUMPY.empty((count,), "int32"), NUMPY.empty((count,), "int32"), NUMPY.empty((height + 1,), "int64"))
    launch_on_cpu("sort_cells", (rows, cols, count, height, width), found.indptr, found.indices, found.order)
    return found
