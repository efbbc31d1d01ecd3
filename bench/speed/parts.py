"""The parts of the benchmark, and the file that keeps their latest rows."""

import platform
import re
from functools import partial
from importlib import import_module
from pathlib import Path

import pandas as pd

from bench.speed import methods
from bench.speed.rows import CORES
from recproof.ops import _native

STORED = Path(__file__).with_name("results.csv")
PARTS = ("primitives", "overhead", "libraries", *methods.REGISTRIES, "audit", "commands", "scale")
COLUMNS = ["part", "name", "primitive", "input", "work", "ms", "other", "other_ms", "relation", "over_copy"]
COLUMNS += ["passes", "note", "processor"]


def contents(part):
    """The names in a part, and what yields the rows of one, given the inputs and that name."""
    if part in methods.REGISTRIES:
        return list(methods.REGISTRIES[part]), partial(methods.measure, part)
    module = import_module(f"bench.speed.{part}")
    return module.NAMES, module.measure


def processor():
    name = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    level = {"v3": " with AVX2", "v4": " with AVX-512"}.get(_native.cpu_levels[-1], "")
    return f"{CORES} cores of {name[1] if name else platform.machine()}{level}"


def read(path=STORED):
    if not path.exists():
        return pd.DataFrame(columns=COLUMNS)
    texts = ["primitive", "input", "work", "note"]
    return pd.read_csv(path, dtype={"passes": "boolean"} | dict.fromkeys(texts, str)).fillna(dict.fromkeys(texts, ""))


def store(path, part, name, rows):
    """Replace the rows of one name. Rows of names that the part no longer has go too."""
    old, places = read(path).to_dict("records"), {name: place for place, name in enumerate(contents(part)[0])}
    kept = [row for row in old if row["part"] != part or (row["name"] != name and row["name"] in places)]
    labels = {"part": part, "name": name, "processor": processor()}
    rows = kept + [row | labels for row in rows]
    rows.sort(key=lambda row: (PARTS.index(row["part"]), places[row["name"]] if row["part"] == part else 0))
    pd.DataFrame(rows, columns=COLUMNS).to_csv(path, index=False, float_format="%.4g")
