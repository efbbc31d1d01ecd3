"""Time the denoisers on a ratings file, and the default one on synthetic ratings of growing size."""

import argparse
import resource
import time

from recproof.data import demo, load
from recproof.defenses import DEFENSES
from recproof.experiments.noise import DEFAULT_DEFENSES


def report(name, ratings, repeats):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        DEFENSES.create(name).judge(ratings)
        times.append(time.perf_counter() - start)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"{name:20} {ratings.nnz:>12,} ratings {sorted(times)[repeats // 2]:8.3f} s   process peak {peak:.1f} GB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", help="a ratings file; without it, 2.5 and 25 million synthetic ratings")
    if data := parser.parse_args().data:
        ratings = load(data)
        for name in DEFAULT_DEFENSES:
            report(name, ratings, 3)
    else:
        report("confidence", demo(16_000, 6_000, 2_500_000), 1)
        report("confidence", demo(160_000, 60_000, 25_000_000), 1)
