"""The masked losses as torch computes them on dense float64 arrays."""

import numpy as np
import torch
from torch.nn import functional

from tests.ops.samples import spread, stored

LOSSES = {
    "mse": functional.mse_loss,
    "mae": functional.l1_loss,
    "huber": functional.huber_loss,
    "bce": functional.binary_cross_entropy_with_logits,
}
FORMS = [(kind, activation) for kind in LOSSES for activation in (None, "sigmoid", "relu")][:-1]


def reference(
    prediction, target, kind="mse", activation=None, unobserved_weight=0.0, weights=None, rows=None, reduction="mean"
):
    weight = np.where(stored(target), 1.0 if weights is None else spread(target, weights), unobserved_weight)
    batch = slice(None) if rows is None else rows
    weight, values = torch.tensor(weight[batch]), torch.tensor(spread(target, target.data)[batch])
    if activation and kind != "bce":
        prediction = getattr(torch, activation)(prediction)
    total = (weight * LOSSES[kind](prediction, values, reduction="none")).sum()
    return total / weight.sum() if reduction == "mean" and weight.sum() > 0 else total


def leaves(*arrays):
    return [torch.tensor(array, dtype=torch.float64, requires_grad=True) for array in arrays]
