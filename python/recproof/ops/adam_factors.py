"""The training loop of Leg-UP's surrogate, on the CPU."""

import torch
from torch import Tensor

from recproof.errors import RangeError
from recproof.ops._space import NUMPY, Array, finite_number, is_tensor, launch_on_cpu, tensors_on, whole_number
from recproof.ops.csr import Sparse, as_csr, pattern


def adam_factors(
    ratings: Sparse,
    start: Tensor,
    batch: int,
    runs: Array,
    *,
    rate: float,
    decay: float,
    betas: tuple[float, float],
    epsilon: float,
) -> Tensor:
    """Factors without biases by Adam, one step on the summed squared error of each of the `runs` of `batch` users.

    `start` holds the users' factors and then the items'. Returns them trained, stacked with Adam's two moments.
    """
    space = tensors_on("cpu")
    csr, runs = as_csr(ratings, space), NUMPY.integers(runs, "runs")
    if ((runs < 0) | (runs >= -(-csr.shape[0] // whole_number("batch", batch, 1)))).any():
        raise RangeError("a run of users is out of range")
    start = space.floats(start.cpu() if is_tensor(start) else start, "start", (sum(csr.shape), None), "float32")
    state = torch.stack([start, *torch.zeros(2, *start.shape)])
    model = *state, start.shape[1], finite_number("rate", rate, 0), decay, *betas, epsilon
    rows = pattern(csr.offsets, csr.sorted_indices, None, csr.shape[1])
    launch_on_cpu("adam_factors", rows, csr.sorted_values(space, "float32"), batch, runs, len(runs), model)
    return state
