"""MDM-GANSA's four diversity diagnostics and its training time: python bench/diversity.py DATA [--seeds N]."""

import argparse
import time

import pandas as pd

from recproof.attacks import ATTACKS
from recproof.data import load, split
from recproof.metrics.diversity import mean_jaccard


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    ratings = load(options.data)
    print(ratings.describe())
    rows = []
    for seed in range(options.seeds):
        train, _ = split(ratings, seed=seed)
        sample = train.matrix[seed :: max(train.shape[0] // 200, 1)]
        rows.append(
            {"profiles": "real users", "jaccard": mean_jaccard(sample), "mean_rating": train.matrix.data.mean()}
        )
        for name in ("mdm-gansa", "mdm-gansa-matched"):
            attack = ATTACKS.create(name, seed=seed, device=options.device)
            start = time.process_time()
            figures = {key: value for key, value in attack.fit(train).diagnostics().items() if isinstance(value, float)}
            rows.append({"profiles": name, **figures, "cpu_seconds": time.process_time() - start})
    print(
        pd.DataFrame(rows).groupby("profiles", sort=False).agg(["mean", "min", "max"]).T.to_string(float_format="%.3f")
    )


if __name__ == "__main__":
    main()
