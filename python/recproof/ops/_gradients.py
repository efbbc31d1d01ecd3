"""Autograd for the operators. Each backward pass is made of operators too, so torch.compile can trace it.

A rule takes what has no gradient as one tuple, because each argument of a Function costs time.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.autograd import Function

from recproof.ops._torch import space_for
from recproof.ops.combine_evidence import _combine_evidence, _combine_evidence_backward
from recproof.ops.masked_linear_loss import _masked_linear_loss, _masked_linear_loss_backward
from recproof.ops.masked_loss import _masked_loss, _masked_loss_backward
from recproof.ops.noise import _mixture_noise, _mixture_noise_backward
from recproof.ops.pairs import _pair_dots, _pair_spmm
from recproof.ops.sampled_linear import _sampled_linear
from recproof.ops.spmm import _spmm
from recproof.ops.top_k import _top_k

Rest = tuple[Any, ...]


def call(function: Callable[..., Any], *arguments: Any) -> Any:
    return space_for(arguments[0], arguments[0].device).run(function, *arguments)


def _differentiate(function: Callable[..., Any], inputs: tuple[Any, ...], *rest: Any) -> Tensor:
    return space_for(inputs[0], inputs[0].device).differentiate(function, inputs, *rest)


def _tensor(narrowed: Any) -> Tensor:
    return narrowed if isinstance(narrowed, Tensor) else torch.from_numpy(narrowed)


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
    def forward(ctx: Any, weights: Tensor, rest: Rest) -> Tensor:
        _, key, ctx.seed, ctx.settings = rest
        ctx.save_for_backward(key)
        return call(_mixture_noise, weights, *rest)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (key,) = ctx.saved_tensors
        return _last(call, _mixture_noise_backward, grad.contiguous(), key, ctx.seed, ctx.settings), None


class _Spmm(Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor, dense: Tensor, rest: Rest) -> Tensor:
        indptr, indices, rows, ctx.cols, ctx.transpose = rest
        ctx.save_for_backward(values, dense if ctx.needs_input_grad[0] else None, indptr, indices, rows)
        return call(_spmm, values, dense, *rest)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        values, dense, indptr, indices, rows = ctx.saved_tensors
        grad = grad.contiguous()
        values_grad = dense_grad = None
        if ctx.needs_input_grad[0]:
            by_row, by_col = (dense, grad) if ctx.transpose else (grad, dense)
            if rows is not None:
                by_row = by_row.new_zeros(indptr.shape[0] - 1, by_row.shape[1]).index_put((rows,), by_row, True)
            values_grad = _differentiate(_sampled_linear, (by_row, by_col, None), indptr, indices)
        if ctx.needs_input_grad[1]:
            dense_grad = _differentiate(_spmm, (values, grad), indptr, indices, rows, ctx.cols, not ctx.transpose)
        return values_grad, dense_grad, None


class _SampledLinear(Function):
    @staticmethod
    def forward(ctx: Any, hidden: Tensor, weight: Tensor, bias: Tensor | None, rest: Rest) -> Tensor:
        ctx.save_for_backward(hidden, weight, *rest)
        return call(_sampled_linear, hidden, weight, bias, *rest)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        hidden, weight, indptr, indices = ctx.saved_tensors
        grad, needs = grad.contiguous(), ctx.needs_input_grad

        def times(dense: Tensor, transpose: bool) -> Tensor:
            return _differentiate(_spmm, (grad, dense), indptr, indices, None, weight.shape[0], transpose)

        return (
            times(weight, False) if needs[0] else None,
            times(hidden, True) if needs[1] else None,
            times(hidden.new_ones(hidden.shape[0], 1), True)[:, 0] if needs[2] else None,
            None,
        )


def _pair_gradients(
    ctx: Any, grad: Tensor, left: Tensor, right: Tensor, rows: Tensor, cols: Tensor
) -> tuple[Tensor | None, Tensor | None]:
    needs = ctx.needs_input_grad
    return (
        _differentiate(_pair_spmm, (grad, right), rows, cols, left.shape[0]) if needs[0] else None,
        _differentiate(_pair_spmm, (grad, left), cols, rows, right.shape[0]) if needs[1] else None,
    )


class _PairDots(Function):
    @staticmethod
    def forward(ctx: Any, left: Tensor, right: Tensor, rest: Rest) -> Tensor:
        pairs = [_tensor(numbers) for numbers in rest]
        ctx.save_for_backward(left, right, *pairs)
        return call(_pair_dots, left, right, *pairs)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        return *_pair_gradients(ctx, grad.contiguous(), *ctx.saved_tensors), None


class _PairSpmm(Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor, dense: Tensor, rest: Rest) -> Tensor:
        pairs = [_tensor(numbers) for numbers in rest[:2]]
        ctx.save_for_backward(values, dense, *pairs)
        return call(_pair_spmm, values, dense, *pairs, rest[2])

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        values, dense, rows, cols = ctx.saved_tensors
        grad, needs = grad.contiguous(), ctx.needs_input_grad
        return (
            _differentiate(_pair_dots, (grad, dense), rows, cols) if needs[0] else None,
            _differentiate(_pair_spmm, (values, grad), cols, rows, dense.shape[0]) if needs[1] else None,
            None,
        )


class _TopK(Function):
    @staticmethod
    def forward(ctx: Any, users: Tensor, items: Tensor, rest: Rest) -> tuple[Tensor, Tensor]:
        indices, scores = call(_top_k, users, items, *rest)
        ctx.save_for_backward(users, items, indices, scores)
        return indices, scores

    @staticmethod
    def backward(ctx: Any, _: Tensor, grad: Tensor) -> tuple[Tensor | None, ...]:
        users, items, indices, scores = ctx.saved_tensors
        if items.shape[0] == 0:
            return torch.zeros_like(users), torch.zeros_like(items), None
        # Padding and infinite scores pass nothing on, and factors that are not finite make only such scores.
        grad, cols = grad.where(scores.isfinite(), 0).contiguous(), indices.clamp(min=0).int()
        rows = torch.arange(users.shape[0], dtype=cols.dtype, device=cols.device)[:, None].expand_as(cols).contiguous()
        return *_pair_gradients(ctx, grad, users.nan_to_num(0, 0, 0), items.nan_to_num(0, 0, 0), rows, cols), None


class _MaskedLoss(Function):
    @staticmethod
    def forward(ctx: Any, prediction: Tensor, rest: Rest) -> tuple[Tensor]:
        unobserved_weight, _, *against = rest
        loss, factor = call(_masked_loss, prediction, *rest)
        ctx.save_for_backward(prediction, factor, *against[:-2])
        ctx.unobserved_weight, ctx.numbers = unobserved_weight, against[-2:]
        return (loss,)

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        prediction, factor, *target = ctx.saved_tensors
        arguments = prediction, ctx.unobserved_weight, upstream, factor, *target, *ctx.numbers
        return _last(call, _masked_loss_backward, *arguments), None


class _MaskedLinearLoss(Function):
    @staticmethod
    def forward(ctx: Any, hidden: Tensor, weight: Tensor, bias: Tensor | None, rest: Rest) -> tuple[Tensor]:
        against = rest[2:]
        loss, factor, *slope = call(_masked_linear_loss, hidden, weight, bias, *rest)
        ctx.save_for_backward(hidden, weight, bias, factor, slope[0] if slope else None, *against[:-2])
        ctx.numbers = against[-2:]
        return (loss,)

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


class _CombineEvidence(Function):
    @staticmethod
    def forward(ctx: Any, reliable: Tensor, noisy: Tensor, rest: Rest) -> Tensor:
        ctx.save_for_backward(reliable, noisy)
        (ctx.rule,) = rest
        return call(_combine_evidence, reliable, noisy, *rest)

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        return *_last(call, _combine_evidence_backward, *ctx.saved_tensors, ctx.rule, upstream.contiguous()), None


RULES: dict[str, type[Function]] = {
    "_mixture_noise": _Noise,
    "_spmm": _Spmm,
    "_sampled_linear": _SampledLinear,
    "_pair_dots": _PairDots,
    "_pair_spmm": _PairSpmm,
    "_top_k": _TopK,
    "_masked_loss": _MaskedLoss,
    "_masked_linear_loss": _MaskedLinearLoss,
    "_combine_evidence": _CombineEvidence,
}
