"""Layers and training-loop pieces shared by every method that runs on torch."""

from recproof.nn.dropout import Dropout
from recproof.nn.layers import SparseLinear, WideLinear, glorot, mlp, pick
from recproof.nn.product import matmul
from recproof.nn.replay import Replayer
from recproof.nn.training import EarlyStopping, adam, capturable, check_finite, descend, frozen, minibatches, seeded

__all__ = [
    "Dropout",
    "EarlyStopping",
    "Replayer",
    "SparseLinear",
    "WideLinear",
    "adam",
    "capturable",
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
