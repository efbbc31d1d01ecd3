"""Layers and training-loop pieces shared by every method that runs on torch."""

from recproof.nn.dropout import Dropout
from recproof.nn.layers import SparseLinear, WideLinear, glorot, mlp, pick
from recproof.nn.product import matmul
from recproof.nn.training import EarlyStopping, adam, check_finite, descend, frozen, minibatches, seeded

__all__ = [
    "Dropout",
    "EarlyStopping",
    "SparseLinear",
    "WideLinear",
    "adam",
    "check_finite",
    "descend",
    "frozen",
    "glorot",
    "matmul",
    "minibatches",
    "mlp",
    "pick",
    "seeded",
]
