"""`load` beside DuckDB alone, which only parses the same file into arrays: python bench/loading.py FILE..."""

import argparse
import gzip
import statistics
import time
from pathlib import Path

import duckdb

from recproof.data import load
from recproof.data.layout import find_separator


def parse(path: Path, separator: str, types: list[str]) -> int:
    with duckdb.connect() as db:
        options = {"dtype": types} if types else {}
        return len(next(iter(db.read_csv(path, sep=separator, **options).fetchnumpy().values())))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    print("| File | Ratings | `load` | DuckDB, ids as text | DuckDB, own types |\n|---|---|---|---|---|")
    for path in options.files:
        with (gzip.open if path.suffix == ".gz" else open)(path, "rt") as file:
            separator = find_separator(file.readlines(10_000))
        count = load(path).nnz
        assert count <= parse(path, separator, [])
        calls = [(load, path), (parse, path, separator, ["varchar"] * 2), (parse, path, separator, [])]
        times: list[list[float]] = [[] for _ in calls]
        for _ in range(options.repeats):
            for (call, *arguments), taken in zip(calls, times, strict=True):
                start = time.perf_counter()
                call(*arguments)
                taken.append(time.perf_counter() - start)
        print(
            f"| {path.name} | {count:,} | " + " | ".join(f"{1000 * statistics.median(t):.0f} ms" for t in times) + " |"
        )


if __name__ == "__main__":
    main()
