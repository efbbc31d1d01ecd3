"""Time and peak memory from 2.5 to 25 million synthetic ratings, each in a fresh process. It reads Linux's /proc."""

import multiprocessing
import re
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import duckdb
import pandas as pd

import recproof as rp
from bench.loading import parse
from bench.speed.rows import row, timed
from recproof import ops
from recproof.data import demo

MOST_GB = 6
_CALLS = {
    "load": rp.load,
    "audit": lambda ratings: rp.audit(ratings, attacks="average", sizes=0.01, seeds=1, device="cpu"),
    "scan": rp.scan,
    "denoise": rp.denoise,
    "neighbors": lambda ratings: ops.neighbors(ratings, 50, metric="cosine"),
}
NAMES = list(_CALLS)


def _written(ratings, path):
    columns = {"user": ratings.rows, "item": ratings.matrix.indices, "rating": ratings.matrix.data.astype("int8")}
    duckdb.from_df(pd.DataFrame(columns)).write_csv(str(path))
    return path


def _arithmetic(name, ratings):
    """In proportion to the operations that the work needs."""
    users, items = ratings.shape
    if name == "audit":  # 20 epochs of 8 operations for each factor and training rating, then 2 for each score.
        return 20 * 8 * 0.9 * ratings.nnz + 2 * users * items
    return (ratings.item_counts**2).sum() if name == "neighbors" else ratings.nnz


def _run(name, size, folder):
    """Seconds, arithmetic, and the process's peak in GB."""
    small, ratings = demo(200, 100), demo(*size)
    work = _arithmetic(name, ratings)
    if name == "load":
        small, ratings = _written(small, folder / "small.csv"), _written(ratings, folder / "large.csv")
    _CALLS[name](small)  # Imports are not timed.
    Path("/proc/self/clear_refs").write_text("5")  # The peak starts again.
    seconds = timed(lambda: _CALLS[name](ratings))[0]
    return seconds, work, int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / 1e9


def measure(inputs, name):
    """The large input's time stands beside the small one's, multiplied by the growth of the arithmetic."""
    sizes = [(16_000, 6_000, 2_500_000), (160_000, 60_000, 25_000_000)]
    if name == "neighbors":
        sizes = [(37_500, 15_000, 300_000), (150_000, 60_000, 1_200_000)]
    if inputs.tiny:
        sizes = [(100, 50, 1000), (200, 100, 4000)]
    fresh = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1)
    with tempfile.TemporaryDirectory() as folder, fresh:
        runs = [fresh.submit(_run, name, size, Path(folder)).result() for size in sizes]
        (short, little, _), (long, much, peak) = runs
        shared = {"input": "{:,} x {:,}, {:,} ratings".format(*sizes[1])}
        other, expected = f"{short:.2f} s for {sizes[0][2]:,} ratings, x {much / little:.1f}", short * much / little
        passes = bool(long <= expected and peak <= MOST_GB)
        yield shared | row(f"peak {peak:.1f} GB", long, other, expected, "reference") | {"passes": passes}
        if name == "load":
            parsing = timed(lambda: parse(Path(folder) / "large.csv", ",", []))[0]
            other = "DuckDB parsing it, with ids as integers"
            yield shared | row("", long, other, parsing, "reference") | {"passes": long <= 1.5 * parsing}
