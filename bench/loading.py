"""`load` beside DuckDB alone, which only parses the same file into arrays: python bench/loading.py FILE..."""

import argparse
import gzip
import resource
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import duckdb

from recproof.data import load
from recproof.data.layout import find_separator


def parse(path: Path, separator: str, types: list[str]) -> int:
    with duckdb.connect() as db:
        options = {"dtype": types} if types else {}
        return len(next(iter(db.read_csv(path, sep=separator, **options).fetchnumpy().values())))


def measure(path: Path, repeats: int) -> str:
    """A row of the table. The first load warms up, and gives the peak memory of the process."""
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt") as file:
        separator = find_separator(file.readlines(10_000))
    count = load(path).nnz
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    calls = [
        lambda: load(path).nnz,
        lambda: parse(path, separator, []),
        lambda: parse(path, separator, ["varchar"] * 2),
    ]
    times: list[list[float]] = [[] for _ in calls]
    for _ in range(repeats):
        for call, taken in zip(calls, times, strict=True):
            start = time.perf_counter()
            assert call() >= count
            taken.append(time.perf_counter() - start)
    ours, *theirs = (1000 * statistics.median(taken) for taken in times)
    others = " | ".join(f"{ms:,.0f} ms ({ours / ms:.1f}x)" for ms in theirs)
    return f"| {path.name} | {count:,} | {peak / 1e9:.1f} GB | {ours:,.0f} ms | {others} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    print("| File | Ratings | Peak | `load` | DuckDB, own types | DuckDB, ids as text |\n" + "|---" * 6 + "|")
    for path in options.files:
        with ProcessPoolExecutor(1) as process:
            print(process.submit(measure, path, options.repeats).result(), flush=True)


if __name__ == "__main__":
    main()
