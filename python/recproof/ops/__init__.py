"""Fast sparse primitives for NumPy, SciPy and torch. Importing them does not import torch."""

import recproof.ops.count_ranks  # noqa: F401 (its operators are registered with the rest)
from recproof.ops._native import resolve_device
from recproof.ops.aggregate import STRATEGIES, aggregate
from recproof.ops.combine_evidence import combine_evidence
from recproof.ops.csr import CSR
from recproof.ops.dst_confidence import dst_confidence
from recproof.ops.kmeans import kmeans
from recproof.ops.knn_predict import knn_predict
from recproof.ops.masked_linear_loss import masked_linear_loss
from recproof.ops.masked_loss import masked_loss
from recproof.ops.neighbors import neighbors
from recproof.ops.noise import mixture_noise
from recproof.ops.pairs import pair_dots, pair_spmm
from recproof.ops.sample_pairs import sample_pairs
from recproof.ops.sampled_linear import sampled_linear
from recproof.ops.similarity import Similarity
from recproof.ops.spmm import spmm
from recproof.ops.top_k import top_k, top_k_scores

__all__ = [
    "CSR",
    "STRATEGIES",
    "Similarity",
    "aggregate",
    "combine_evidence",
    "dst_confidence",
    "kmeans",
    "knn_predict",
    "masked_linear_loss",
    "masked_loss",
    "mixture_noise",
    "neighbors",
    "pair_dots",
    "pair_spmm",
    "resolve_device",
    "sample_pairs",
    "sampled_linear",
    "spmm",
    "top_k",
    "top_k_scores",
]
