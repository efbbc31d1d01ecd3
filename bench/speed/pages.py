"""The tables and the chart in docs/, from the stored rows."""

import re
from pathlib import Path

from bench.speed import chart
from bench.speed.primitives import CONFIGURATIONS
from recproof.bench import overhead

DOCS = Path(__file__).parents[2] / "docs"
TABLES, CHART, MANUAL = "benchmark-tables.md", "benchmarks.svg", "benchmarks.md"
MAIN = next(iter(CONFIGURATIONS))
_TITLES = {
    "audit": "A whole audit",
    "libraries": "Against other libraries",
    "models": "Models",
    "attacks": "Attacks",
    "detectors": "Detectors",
    "defenses": "Defenses",
    "commands": "Commands",
    "scale": "Large inputs",
}
_OPENING = """# Benchmark tables

Written by `python -m bench.speed` from `bench/speed/results.csv`. [Benchmarks](benchmarks.md) has the
inputs and the method. A ratio is the other side's time over ours. **Bold** misses its goal; a ratio in parentheses is
to a reference cost, which does other work.
"""
# The manual's table: a label, and the part, name and start of the work of its row on ML-1M.
HEADLINES = {
    "An audit of six attacks against SVD": ("audit", "heuristics", ""),
    "Training SVD": ("models", "svd", ""),
    "Training NMF": ("models", "nmf", ""),
    "Training BPR": ("models", "bpr", ""),
    "User-kNN": ("models", "user-knn", ""),
    "Nearest users": ("libraries", "neighbors", ""),
    "k-means": ("libraries", "kmeans", ""),
    "LightGCN": ("libraries", "lightgcn", "to NDCG"),
    "DST-AttentiveGAN": ("models", "dst-gan", ""),
    "The default denoiser": ("defenses", "confidence", ""),
}


def duration(ms):
    value, unit = (ms / 1e3, "s") if ms >= 999.5 else (ms, "ms") if ms >= 0.9995 else (ms * 1e3, "µs")
    return f"{_digits(value, 3)} {unit}"


def ratio(row):
    text = _digits(row["other_ms"] / row["ms"], 2) + "x"
    text = f"({text})" if row["relation"] == "reference" else text
    return f"**{text}**" if row["passes"] is False else text


def _digits(value, count):
    return f"{value:,.0f}" if value >= 10**count - 0.5 else f"{value:#.{count}g}".rstrip(".")


def _table(header, lines):
    rule = [
        "---:" if name in ("recproof", "Its time", "Ratio", "x copy") or "AVX" in name else "---" for name in header
    ]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in (header, rule, *lines))


def _sides(row):
    return duration(row["ms"]), row["other"], duration(row["other_ms"]), ratio(row)


_SIDES = "recproof", "Against", "Its time", "Ratio"


def _primitives(rows):
    """The first configuration in full, and the ratios of the others."""
    keys, others = ("primitive", "input", "work"), list(CONFIGURATIONS)[1:]
    ratios = {(row["name"], *map(row.get, keys)): ratio(row) for row in rows}
    lines = [
        [f"`{row['primitive']}`", row["input"], row["work"], *_sides(row), _digits(row["over_copy"], 2)]
        + [ratios.get((name, *map(row.get, keys)), "") for name in others]
        for row in rows
        if row["name"] == MAIN
    ]
    header = ["Primitive", "Input", "Work", *_SIDES, "x copy", "AVX-512, 1", "AVX2, 2", "AVX2, 1"]
    opening = (
        'With AVX-512 on two threads. "x copy" is our time over that of copying as many bytes as the work must move.\n'
        "The last three columns are the ratios with other instructions and thread counts.\n"
    )
    return f"{opening}\n{_table(header, lines)}"


def _tiny_calls(rows):
    lines = {}
    for row in rows:
        text = _digits(1e3 * row["ms"], 2)
        lines.setdefault(row["primitive"], {})[row["work"]] = f"**{text}**" if row["passes"] is False else text
    header = ["Primitive", *overhead.FORMS.values()]
    opening = (
        "Microseconds for a call on 8 x 16 ratings, as `recproof bench --overhead` prints them. The goal is 10, or 25\n"
        "with autograd. The last column passes a SciPy matrix, which each call checks; the others pass an `ops.CSR`.\n"
    )
    return f"{opening}\n{_table(header, ([f'`{name}`', *cells.values()] for name, cells in lines.items()))}"


def tables(table):
    def rows(part):
        return table[table["part"] == part].to_dict("records")

    def section(part, title, text):
        return f"## {title}\n\nOn {' or '.join(dict.fromkeys(row['processor'] for row in rows(part)))}.\n\n{text}"

    sections = [_OPENING]
    for part, title in _TITLES.items():
        lines = [
            [f"`{row['name']}`", row["input"], "; ".join(filter(None, (row["work"], row["note"]))), *_sides(row)]
            for row in rows(part)
        ]
        sections.append(section(part, title, _table(["Name", "Input", "Work", *_SIDES], lines)))
    sections.append(section("primitives", "Primitives", _primitives(rows("primitives"))))
    sections.append(section("overhead", "Tiny calls", _tiny_calls(rows("overhead"))))
    return "\n".join(sections)


def headlines(table):
    lines = [
        [f"{label}: {row['work']}", *_sides(row)]
        for label, (part, name, work) in HEADLINES.items()
        for row in table.to_dict("records")
        if (row["part"], row["name"], row["input"]) == (part, name, "ml-1m") and row["work"].startswith(work)
    ]
    return _table(["Work on ML-1M", *_SIDES], lines)


def write(table, folder):
    """The manual keeps its text; its table stands between two comments."""
    (folder / TABLES).write_text(tables(table))
    chart.draw(table, MAIN, folder / CHART)
    between = r"(?s)(?<=<!-- bench.speed -->\n).*(?=<!-- end -->)"
    (folder / MANUAL).write_text(re.sub(between, lambda _: f"\n{headlines(table)}\n", (DOCS / MANUAL).read_text()))
