"""The accuracy of group lists on ITM-Rec's real groups, against the ratings that the groups gave together.

    python bench/group_accuracy.py FOLDER    # with ratings.csv, group.csv and group_ratings.csv

Every recommender sees only the individual ratings, and runs with its default settings.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

import recproof as rp
from recproof.metrics import mean_interval, ranking_accuracy

LIKED = 4
VARIANTS = {
    **{f"svd, {strategy}": {"strategy": strategy} for strategy in rp.ops.STRATEGIES},
    **{
        f"{model}, average": {"model": model}
        for model in [
            "user-knn",
            *(f"user-knn(across={rule})" for rule in ("average", "worst")),
            *(f"user-knn(similarity={norm})" for norm in ("manhattan", "euclidean", "chebyshev")),
            *("item-knn", "ease"),
        ]
    },
    **{
        f"user-knn, {scope} function, average": {"model": "user-knn", "aggregation_function": scope}
        for scope in ("global", "user", "item")
    },
}


def measure(lists: np.ndarray, truth: rp.Ratings) -> pd.DataFrame:
    """For each group's list of all items: NDCG@10 for those it liked, and the order of those it rated."""
    liked, rows = truth.keep(truth.matrix.data >= LIKED), []
    for group, order in enumerate(lists):
        given = truth.matrix[[group]].toarray()[0, order]
        signs = np.sign(np.subtract.outer(given[given > 0], given[given > 0]))
        pairs = signs[np.triu(signs != 0)]
        top = ranking_accuracy(order[None], liked.select_users([group]))
        rows.append({"NDCG@10": top["ndcg"], "pairs in order": (pairs > 0).mean() if len(pairs) else np.nan})
    return pd.DataFrame(rows)


def main(folder: Path) -> None:
    ratings, truth = rp.load(folder / "ratings.csv"), rp.load(folder / "group_ratings.csv", user="GroupID")
    assert (truth.items == ratings.items).all(), "the groups' items are not the individuals'"
    items = ratings.shape[1]
    made = {
        name: rp.recommend_groups(ratings, folder / "group.csv", n=items, skip_rated_by="none", **options)
        for name, options in VARIANTS.items()
    }
    first = next(iter(made.values()))
    truth = truth.select_users(truth.user_index(first.members["group"].unique()))
    groups = truth.shape[0]
    print(ratings.describe(), *first.notes, f"{groups} groups gave {truth.nnz} ratings", "", sep="\n")

    means = ratings.matrix.sum(axis=0) / ratings.item_counts
    orders = {
        name: np.tile(np.argsort(-scores, kind="stable"), (groups, 1))
        for name, scores in {"popularity": ratings.item_counts, "item mean": means}.items()
    }
    orders |= {name: ratings.item_index(lists.table["item"]).reshape(groups, items) for name, lists in made.items()}
    predicted = {"item mean": np.tile(means, (groups, 1))}
    for name, lists in made.items():
        if name.endswith(", average") and "rating" in lists.table:
            predicted[name] = lists.table.pivot(index="group", columns="item", values="rating").to_numpy()

    baseline = measure(orders["popularity"], truth)
    print(
        "| Recommender | NDCG@10 | Over popularity | Pairs in order | Over popularity | RMSE |",
        "|---" * 6 + "|",
        sep="\n",
    )
    for name, order in orders.items():
        found, cells = measure(order, truth), [name]
        for metric in found:
            gain = "{:+.3f} [{:+.3f}, {:+.3f}]".format(*mean_interval(found[metric] - baseline[metric]))
            cells += [f"{found[metric].mean():.3f}", gain * (name != "popularity")]
        errors = predicted[name][truth.rows, truth.matrix.indices] - truth.matrix.data if name in predicted else None
        print("|", " | ".join([*cells, "" if errors is None else f"{np.sqrt(np.mean(errors**2)):.3f}"]), "|")
    print("\nGroups that count:", baseline.count().to_dict())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
