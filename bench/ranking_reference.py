"""The ranking models under RecBole's MovieLens 1M protocol: python bench/ranking_reference.py RATINGS [MODEL ...]

Ratings of at least 3, users and items with at least ten of them, and a random 80/10/10 split of each user's. A model
stops on validation NDCG@10; the test ranks every item outside the user's training and validation parts.
"""

import argparse
import time
from typing import NamedTuple

from recproof.data import Ratings, holdout, load, split
from recproof.metrics import Ranker, ranking_accuracy
from recproof.models import MODELS


class Parts(NamedTuple):
    train: Ratings
    validation: Ratings
    test: Ratings
    ranker: Ranker

    def accuracy(self, model) -> dict[str, float]:
        return ranking_accuracy(self.ranker.top(model, 10), self.test)


def protocol(ratings: Ratings, seed: int) -> Parts:
    ratings = ratings.keep(ratings.matrix.data >= 3)
    while min(ratings.user_counts.min(), ratings.item_counts.min()) < 10:
        ratings = ratings.select_users(ratings.user_counts >= 10).select_items(ratings.item_counts >= 10)
    print(f"{ratings.shape[0]:,} users, {ratings.shape[1]:,} items, {ratings.nnz:,} interactions")
    held = holdout(ratings, 0.1, per_user=True, seed=seed)
    seen = ratings.keep(~held)
    return Parts(*split(seen, 1 / 9, per_user=True, seed=seed + 1), ratings.keep(held), Ranker(seen, seed))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ratings")
    parser.add_argument("models", nargs="*", default=["popularity", "bpr", "neumf", "ngcf", "lightgcn"])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    parts = protocol(load(options.ratings), options.seed)
    MODELS.tiny("bpr").prepared(0, options.device).fit(parts.test)  # Loads what torch's optimizers import.
    print("| Model | Recall@10 | NDCG@10 | Best epoch | CPU seconds | Seconds |\n|---|---|---|---|---|---|")
    for name in options.models:
        model = MODELS.resolve(name).prepared(options.seed, options.device)
        cpu, wall = time.process_time(), time.perf_counter()
        model.fit_validated(parts.train, parts.validation) if hasattr(model, "fit_validated") else model.fit(
            parts.train
        )
        times = f"{time.process_time() - cpu:.1f} | {time.perf_counter() - wall:.1f}"
        found, epoch = parts.accuracy(model), model.diagnostics().get("epochs", "")
        print(f"| {name} | {found['recall']:.4f} | {found['ndcg']:.4f} | {epoch} | {times} |", flush=True)


if __name__ == "__main__":
    main()
