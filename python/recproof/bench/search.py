"""How long MDM-GANSA's whole search takes, projected from one of its ten folds: they all train the same schedules."""

import time
from collections.abc import Iterator, Sequence
from typing import Any

from recproof.attacks import ATTACKS
from recproof.bench.setup import Setup
from recproof.data import demo
from recproof.experiments.grid import Grid
from recproof.experiments.mdm_gansa import MAIN, PRESETS, SCHEDULE, TARGETS
from recproof.experiments.mdm_search import Search
from recproof.experiments.options import RunOptions
from recproof.models import MODELS

TARGET_SECONDS = 180  # for MovieLens 1M on an H100
JOBS = (1, 4)  # Several processes share the card, so that one's work on the host hides behind another's training.


def run(setup: Setup) -> Iterator[dict[str, Any]]:
    """A row for each number of jobs. Starting them, with a few very short fits each, is counted once."""
    plan = PRESETS["paper"]
    ratings = setup.data or (demo(60, 50) if setup.tiny else demo(6040, 3706, 1_000_209))
    create = ATTACKS.tiny if setup.tiny else ATTACKS.create
    model = (MODELS.tiny if setup.tiny else MODELS.create)("svd")

    def search(schedule: Sequence[int], space: Sequence[Sequence[int]], trials: int) -> Search:
        settings: dict[str, Any] = dict(zip(SCHEDULE, schedule, strict=True))
        attack = create(MAIN, **settings)
        named = dict(zip(SCHEDULE, space, strict=True))
        return Search(ratings, attack, model, named, trials=trials, folds=plan.folds, targets=TARGETS, seed=0)

    short = search((1, 4, 4, 1), [[1], [3], [3], [1]], 1)
    full = plan.schedule, plan.space, plan.trials
    whole = search((2, 1, 1, 1), [[1, 2], [2], [2], [1]], 2) if setup.tiny else search(*full)
    for count in JOBS:
        with RunOptions(device=setup.device, jobs=count) as options:
            began = time.perf_counter()
            grid = Grid("search", ratings, {}, options)
            short.table(grid, range(count))
            started = time.perf_counter()
            fits = len(whole.table(grid, [0]))
            start, sample = started - began, time.perf_counter() - started
        seconds = start + whole.folds * sample
        yield {
            "jobs": count,
            "start_s": start,
            "sampled_fits": fits,
            "sample_s": sample,
            "fits": whole.folds * fits,
            "projected_s": seconds,
            "passes": seconds <= TARGET_SECONDS,
        }
