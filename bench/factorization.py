"""Five-fold RMSE and MAE of the factor models: python bench/factorization.py FILE [--models svd,nmf]"""

import argparse

import numpy as np

from recproof.data import folds, load
from recproof.metrics import rating_error
from recproof.models import MODELS


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    parser.add_argument("--models", default="svd,nmf")
    options = parser.parse_args()
    ratings = load(options.file)
    for name in options.models.split(","):
        errors = [rating_error(MODELS.create(name).fit(train), test) for train, test in folds(ratings, 5, seed=0)]
        print(f"{name}: five-fold", ", ".join(f"{key} {np.mean([e[key] for e in errors]):.4f}" for key in errors[0]))


if __name__ == "__main__":
    main()
