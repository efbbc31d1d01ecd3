"""What `scan` flags without labels, in clean files and under attack: python bench/scan.py DATA... [--seeds N]."""

import argparse
import dataclasses
import itertools
import resource
import time

import numpy as np
import pandas as pd

import recproof as rp
from recproof.attacks import ATTACKS
from recproof.data import demo
from recproof.experiments.trial import Protocol, Trial

CAMPAIGNS = [(0.03, 5), (0.01, 5), (0.03, 1)]  # The share of fakes and the number of targets.


def campaigns(ratings: rp.Ratings, attacks: list[str], seeds: range) -> pd.DataFrame:
    rows = []
    for seed, name in itertools.product(seeds, attacks):
        trial = Trial(ratings, Protocol(), seed, "cpu")
        attack = trial.fit_attack(ATTACKS.resolve(name))
        for size, count in CAMPAIGNS:
            targets = trial.push_targets(count)
            poisoned = trial.poison(attack, targets, round(size * ratings.shape[0]))
            frame = rp.scan(poisoned.ratings)
            fake = frame["user"].isin(poisoned.ratings.users[poisoned.fake])
            named = np.isin(ratings.items[targets], [item["item"] for item in frame.attrs["items"]])
            found = {"fakes flagged": frame["flagged"][fake].mean(), "real flagged": frame["flagged"][~fake].mean()}
            rows.append({"size": size, "targets": count, "attack": name} | found | {"targets named": named.mean()})
    return pd.DataFrame(rows).groupby(["size", "targets", "attack"], sort=False).mean().sort_index()


def load(source: str) -> rp.Ratings:
    if source != "25m":
        return rp.load(source)
    ratings = demo(160_000, 60_000, 25_000_000)
    return dataclasses.replace(ratings, timestamps=np.random.default_rng(0).uniform(0, 3e8, ratings.nnz))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="+", help='files, or "25m" for synthetic ratings with random timestamps')
    parser.add_argument("--attacks", default="random,love-hate,copy")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    for ratings in map(load, options.data):
        rp.scan("demo")
        start = time.process_time()
        flagged = rp.scan(ratings)["flagged"]
        print(f"\n{ratings.describe()}\nClean: {flagged.sum()} flagged, in {time.process_time() - start:.2f} s of CPU")
        print(f"Peak memory so far: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9:.1f} GB")
        if options.seeds:
            seeds = range(options.seed, options.seed + options.seeds)
            print(campaigns(ratings, options.attacks.split(","), seeds).to_string(float_format="%.3f"))


if __name__ == "__main__":
    main()
