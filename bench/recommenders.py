"""Accuracy on a random tenth of the ratings, and the cost of a fit: python bench/recommenders.py RATINGS [MODEL ...]"""

import argparse
import time

import pandas as pd

from recproof.data import demo, load, split
from recproof.metrics import Ranker, ranking_accuracy, rating_error
from recproof.models import MODELS

DEFAULT = ["popularity", "svd", "nmf", "ease", "bpr", "lightgcn", "ngcf", "neumf"]


def measured(model, ratings):
    train, test = split(ratings, 0.1, seed=model.seed)
    cpu, wall = time.process_time(), time.perf_counter()
    model.fit(train)
    times = {"cpu_seconds": time.process_time() - cpu, "seconds": time.perf_counter() - wall}
    return rating_error(model, test) | ranking_accuracy(Ranker(train, model.seed).top(model, 10), test) | times


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ratings")
    parser.add_argument("models", nargs="*", default=DEFAULT)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    ratings, means = load(options.ratings), {}
    MODELS.tiny("bpr").prepared(0, options.device).fit(demo(30, 20))  # Loads what torch's optimizers import.
    for name in options.models:
        models = (MODELS.resolve(name).prepared(seed, options.device) for seed in range(options.seeds))
        means[name] = pd.DataFrame(measured(model, ratings) for model in models).mean()
    print(pd.DataFrame(means).T.round(3).to_string())


if __name__ == "__main__":
    main()
