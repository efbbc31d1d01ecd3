"""Autograd for the operators. Each backward pass is made of operators too, so torch.compile can trace it.

The losses take what has no gradient as one tuple, because each argument of a Function costs time.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.autograd import Function

from recproof.ops._torch import call, needs_gradient
from recproof.ops.combine_evidence import _combine_evidence, _combine_evidence_backward
from recproof.ops.masked_linear_loss import _masked_linear_loss, _masked_linear_loss_backward
from recproof.ops.masked_loss import _masked_loss, _masked_loss_backward
from recproof.ops.noise import _mixture_noise, _mixture_noise_backward
from recproof.ops.pairs import _pair_dots, _pair_spmm
from recproof.ops.sampled_linear import _sampled_linear
from recproof.ops.spmm import _spmm


class _Last(Function):
    @staticmethod
    def forward(ctx: Any, function: Callable[..., Any], *arguments: Any) -> Any:
        return function(*arguments)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> None:
        raise RuntimeError("this recproof primitive can be differentiated only once")


def _last(function: Callable[..., Any], *arguments: Any) -> Any:
    """A gradient that has none of its own. Unlike once_differentiable, it objects to a constant upstream too."""
    return _Last.apply(function, *arguments) if torch.is_grad_enabled() else function(*arguments)


def _scaled(slope: Tensor, scale: Tensor, *depends_on: Tensor | None) -> Tensor:
    return slope * scale


class _Noise(Function):
    @staticmethod
    def forward(ctx: Any, weights: Tensor, shape: list[int], key: Tensor | None, seed: int, settings: Any) -> Tensor:
        ctx.save_for_backward(key)
        ctx.seed, ctx.settings = seed, settings
        return call(_mixture_noise, weights, shape, key, seed, settings)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (key,) = ctx.saved_tensors
        return _last(call, _mixture_noise_backward, grad.contiguous(), key, ctx.seed, ctx.settings), *[None] * 4


class _Spmm(Function):
    @staticmethod
    def forward(
        ctx: Any,
        values: Tensor,
        dense: Tensor,
        indptr: Tensor,
        indices: Tensor,
        rows: Tensor | None,
        cols: int,
        transpose: bool,
    ) -> Tensor:
        ctx.save_for_backward(values, dense if ctx.needs_input_grad[0] else None, indptr, indices, rows)
        ctx.cols, ctx.transpose = cols, transpose
        return call(_spmm, values, dense, indptr, indices, rows, cols, transpose)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        values, dense, indptr, indices, rows = ctx.saved_tensors
        grad = grad.contiguous()
        values_grad = dense_grad = None
        if ctx.needs_input_grad[0]:
            by_row, by_col = (dense, grad) if ctx.transpose else (grad, dense)
            if rows is not None:
                by_row = by_row.new_zeros(indptr.shape[0] - 1, by_row.shape[1]).index_put((rows,), by_row, True)
            values_grad = sampled_linear(by_row, by_col, None, indptr, indices)
        if ctx.needs_input_grad[1]:
            dense_grad = spmm(values, grad, indptr, indices, rows, ctx.cols, not ctx.transpose)
        return values_grad, dense_grad, *[None] * 5


class _SampledLinear(Function):
    @staticmethod
    def forward(
        ctx: Any, hidden: Tensor, weight: Tensor, bias: Tensor | None, indptr: Tensor, indices: Tensor
    ) -> Tensor:
        ctx.save_for_backward(hidden, weight, indptr, indices)
        return call(_sampled_linear, hidden, weight, bias, indptr, indices)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        hidden, weight, indptr, indices = ctx.saved_tensors
        grad, needs = grad.contiguous(), ctx.needs_input_grad
        pattern = indptr, indices, None, weight.shape[0]
        return (
            spmm(grad, weight, *pattern, False) if needs[0] else None,
            spmm(grad, hidden, *pattern, True) if needs[1] else None,
            spmm(grad, hidden.new_ones(hidden.shape[0], 1), *pattern, True)[:, 0] if needs[2] else None,
            None,
            None,
        )


class _PairDots(Function):
    @staticmethod
    def forward(ctx: Any, left: Tensor, right: Tensor, rows: Tensor, cols: Tensor) -> Tensor:
        ctx.save_for_backward(left, right, rows, cols)
        return call(_pair_dots, left, right, rows, cols)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        left, right, rows, cols = ctx.saved_tensors
        grad, needs = grad.contiguous(), ctx.needs_input_grad
        return (
            pair_spmm(grad, right, rows, cols, left.shape[0]) if needs[0] else None,
            pair_spmm(grad, left, cols, rows, right.shape[0]) if needs[1] else None,
            None,
            None,
        )


class _PairSpmm(Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor, dense: Tensor, rows: Tensor, cols: Tensor, count: int) -> Tensor:
        ctx.save_for_backward(values, dense, rows, cols)
        return call(_pair_spmm, values, dense, rows, cols, count)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        values, dense, rows, cols = ctx.saved_tensors
        grad, needs = grad.contiguous(), ctx.needs_input_grad
        return (
            pair_dots(grad, dense, rows, cols) if needs[0] else None,
            pair_spmm(values, grad, cols, rows, dense.shape[0]) if needs[1] else None,
            *[None] * 3,
        )


class _MaskedLoss(Function):
    @staticmethod
    def forward(ctx: Any, prediction: Tensor, rest: tuple[Any, ...]) -> Tensor:
        unobserved_weight, mean, *against = rest
        loss, factor = call(_masked_loss, prediction, unobserved_weight, mean, *against)
        ctx.save_for_backward(prediction, factor, *against[:-2])
        ctx.unobserved_weight, ctx.numbers = unobserved_weight, against[-2:]
        return loss

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        prediction, factor, *target = ctx.saved_tensors
        arguments = prediction, ctx.unobserved_weight, upstream, factor, *target, *ctx.numbers
        return _last(call, _masked_loss_backward, *arguments), None


class _MaskedLinearLoss(Function):
    @staticmethod
    def forward(ctx: Any, hidden: Tensor, weight: Tensor, bias: Tensor | None, rest: tuple[Any, ...]) -> Tensor:
        with_slope, mean, *against = rest
        loss, factor, slope = call(_masked_linear_loss, hidden, weight, bias, with_slope, mean, *against)
        ctx.save_for_backward(hidden, weight, bias, factor, slope, *against[:-2])
        ctx.numbers = against[-2:]
        return loss

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        hidden, weight, bias, factor, slope, *target = ctx.saved_tensors
        scale, needs = upstream * factor, ctx.needs_input_grad
        hidden_grad = _last(_scaled, slope, scale, hidden, weight, bias) if needs[0] else None
        weight_grad = bias_grad = None
        if needs[1] or needs[2]:
            weight_grad, bias_grad = _last(
                call, _masked_linear_loss_backward, hidden, weight, bias, scale, *target, *ctx.numbers
            )
        return hidden_grad, weight_grad, bias_grad if needs[2] else None, None


class CombineEvidence(Function):
    @staticmethod
    def forward(ctx: Any, reliable: Tensor, noisy: Tensor, rule: int) -> Tensor:
        ctx.save_for_backward(reliable, noisy)
        ctx.rule = rule
        return call(_combine_evidence, reliable, noisy, rule)

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        return *_last(call, _combine_evidence_backward, *ctx.saved_tensors, ctx.rule, upstream.contiguous()), None


def mixture_noise(*arguments: Any) -> Tensor:
    return _Noise.apply(*arguments) if needs_gradient(arguments[0]) else call(_mixture_noise, *arguments)


def spmm(*arguments: Any) -> Tensor:
    return _Spmm.apply(*arguments) if needs_gradient(*arguments[:2]) else call(_spmm, *arguments)


def sampled_linear(*arguments: Any) -> Tensor:
    if needs_gradient(*arguments[:3]):
        return _SampledLinear.apply(*arguments)
    return call(_sampled_linear, *arguments)


def pair_dots(*arguments: Any) -> Tensor:
    return _PairDots.apply(*arguments) if needs_gradient(*arguments[:2]) else call(_pair_dots, *arguments)


def pair_spmm(*arguments: Any) -> Tensor:
    return _PairSpmm.apply(*arguments) if needs_gradient(*arguments[:2]) else call(_pair_spmm, *arguments)


def masked_loss(*arguments: Any) -> Tensor:
    return (
        _MaskedLoss.apply(arguments[0], arguments[1:])
        if needs_gradient(arguments[0])
        else call(_masked_loss, *arguments)[0]
    )


def masked_linear_loss(*arguments: Any) -> Tensor:
    if needs_gradient(*arguments[:3]):
        return _MaskedLinearLoss.apply(*arguments[:3], arguments[3:])
    return call(_masked_linear_loss, *arguments)[0]
