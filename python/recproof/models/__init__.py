"""Recommenders, a file and a line each."""

from recproof.protocols import Model
from recproof.registry import Registry

MODELS = Registry(Model, __name__)
MODELS.add("svd", "svd:SVD", "Biased matrix factorization by SGD", tiny={"rank": 4, "epochs": 5})
MODELS.add("popularity", "popularity:Popularity", "The most-rated items, the same for everyone")
