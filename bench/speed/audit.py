"""A whole audit of the heuristic attacks against SVD, beside the same grid scripted on Cornac and NumPy."""

import cProfile
import pstats
from functools import partial

import numpy as np

import recproof as rp
from bench.speed import plain_audit
from bench.speed.plain_attacks import HEURISTICS
from bench.speed.rows import CORES, row, timed
from recproof.experiments.targets import push_targets
from recproof.experiments.trial import Protocol, Trial

NAMES = ["heuristics"]
SIZES = 0.01, 0.03, 0.05
GOAL = 5
# How far the two may differ on average, over the attacks and sizes. Their fakes and starting factors are other draws.
TOLERANCES = {"hit_rate": 0.05, "rmse": 0.01, "ndcg": 0.005}


def measure(inputs, _):
    """The script is handed our splits and targets. A new process starts each time for each job, on both sides."""
    from joblib.externals.loky import get_reusable_executor

    ratings, seeds = inputs.get("ml-1m").ratings, 1 if inputs.tiny else 5
    targets, trials = push_targets(ratings, 5, "all", 0), [Trial(ratings, Protocol(), s, "cpu") for s in range(seeds)]
    ours = partial(rp.audit, attacks=HEURISTICS, sizes=SIZES, device="cpu")
    ours("demo", seeds=1)  # Imports are not the audit's work.
    ours = partial(ours, ratings, targets=ratings.items[targets].tolist())
    splits = [(trial.train.matrix, trial.test.matrix) for trial in trials]
    theirs, expected = timed(lambda: plain_audit.audit(splits, HEURISTICS, SIZES, targets))

    profile = cProfile.Profile()
    total = timed(lambda: profile.runcall(ours, seeds=1))[0]
    kernels = sum(own for (*_, name), (_, _, own, *_) in pstats.Stats(profile).stats.items() if "ops._cpu" in name)
    notes = {1: f"{1 - kernels / total:.0%} of it outside the kernels"}
    for jobs in [1] if inputs.tiny else sorted({1, CORES}):
        seconds, result = timed(partial(ours, seeds=seeds, jobs=jobs))
        found, script = (table.groupby(["attack", "size"])[[*TOLERANCES]].mean() for table in (result.table, expected))
        gaps = (found - script).abs().mean()
        assert np.all(gaps < (5 if inputs.tiny else 1) * np.array([*TOLERANCES.values()])), gaps
        work = f"{len(expected)} fits" + f", --jobs {jobs}" * (jobs > 1)
        note = notes.get(jobs, f"hit rates within {gaps['hit_rate']:.3f} of the script's on average")
        yield {"input": "ml-1m", "note": note} | row(work, seconds, "Cornac and NumPy", theirs, "peer", GOAL)
    get_reusable_executor().shutdown()
