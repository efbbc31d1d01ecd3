"""Layers and training-loop pieces shared by every method that runs on torch."""

from recproof.nn.layers import SparseLinear, glorot, mlp
from recproof.nn.training import EarlyStopping, adam, check_finite, descend, minibatches, seeded

__all__ = [
    "EarlyStopping",
    "SparseLinear",
    "adam",
    "check_finite",
    "descend",
    "glorot",
    "minibatches",
    "mlp",
    "seeded",
]
