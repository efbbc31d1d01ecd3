"""Where an audit of the heuristic attacks against SVD spends its time: python bench/audit_profile.py DATA"""

import cProfile
import pstats
import sys
import time

import recproof as rp
from recproof.experiments.audit_methods import HEURISTICS


def main(path):
    ratings = rp.load(path)
    rp.audit("demo", attacks="average", sizes=0.01, seeds=1, device="cpu")  # Imports are not the audit's work.
    profile = cProfile.Profile()
    start = time.perf_counter()
    result = profile.runcall(rp.audit, ratings, attacks=HEURISTICS, seeds=1, device="cpu")
    total = time.perf_counter() - start
    own_times = {name: timing[2] for (_, _, name), timing in pstats.Stats(profile).stats.items()}
    kernels = {name.split(".")[-1].rstrip(">"): own for name, own in own_times.items() if "recproof.ops._cpu" in name}
    print(f"{ratings.describe()}\n{len(result.table)} attacked fits in {total:.2f} s, with the profiler on")
    for name, seconds in sorted(
        [*kernels.items(), ("all the rest", total - sum(kernels.values()))], key=lambda x: -x[1]
    ):
        print(f"{seconds:7.2f} s {seconds / total:5.0%}  {name}")


if __name__ == "__main__":
    main(sys.argv[1])
