"""Wide dense products at the processor's full speed."""

from typing import Any

import torch
from torch import Tensor

# torch hands float32 products to MKL, which leaves AVX-512 unused on AMD processors. oneDNN, also inside torch, uses
# it on all of them, at the same precision.
_ONEDNN = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"
_LEAST_WORK = 1 << 23  # Multiplications below which oneDNN's cost per call outweighs its speed.


def _multiply(a: Tensor, b: Tensor) -> Tensor:
    b = b if b.is_contiguous() or b.T.is_contiguous() else b.contiguous()
    return torch.ops.mkldnn._linear_pointwise.default(a.contiguous(), b.T, None, "none", [], "")


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, a: Tensor, b: Tensor) -> Tensor:
        ctx.save_for_backward(a, b)
        return _multiply(a, b)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, Tensor | None]:
        a, b = ctx.saved_tensors
        for_a = matmul(grad, b.T) if ctx.needs_input_grad[0] else None
        if not ctx.needs_input_grad[1]:
            return for_a, None
        return for_a, matmul(a.T, grad) if b.is_contiguous() else matmul(grad.T, a).T  # In b's own layout.


def matmul(a: Tensor, b: Tensor) -> Tensor:
    """`a @ b` for two matrices, differentiable any number of times.

    Pass a weight that this step does not train detached: its gradient is computed whenever it requires one.
    """
    if _ONEDNN and a.is_cpu and a.dtype == b.dtype == torch.float32 and a.numel() * b.shape[1] >= _LEAST_WORK:
        tracked = torch.is_grad_enabled() and (a.requires_grad or b.requires_grad)
        return _Product.apply(a, b) if tracked else _multiply(a, b)
    return a @ b
