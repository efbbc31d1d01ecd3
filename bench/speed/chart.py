"""One chart of every ratio to a peer or a baseline: a line for each primitive and method, and a mark for each input."""

import matplotlib
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

_PANELS = [
    {"primitives": "Primitives", "detectors": "Detectors", "defenses": "Defenses"},
    {"audit": "A whole audit", "models": "Models", "commands": "Commands", "libraries": "Against other libraries"},
    {"attacks": "Attacks"},
]
_MARKS = {
    "ML-1M": {"marker": "o", "color": "#0b5cad", "markersize": 5, "zorder": 3},
    "wide, sparse and skewed": {"marker": "o", "color": "#e08a1e", "markersize": 3.5},
    "tiny": {"marker": "x", "color": "#8a8a8a", "markersize": 3.5},
}
_TICKS = 0.1, 0.3, 1, 2, 5, 20, 100


def draw(table, configuration, path):
    table = table[table["relation"].isin(["peer", "baseline"])]
    table = table[(table["part"] != "primitives") | (table["name"] == configuration)]
    table = table.assign(
        label=table["primitive"].where(table["part"] == "primitives", table["name"]),
        ratio=table["other_ms"] / table["ms"],
        mark=table["input"].map({"ml-1m": "ML-1M", "tiny": "tiny"}).fillna("wide, sparse and skewed"),
    )
    style = {"font.size": 8, "svg.hashsalt": "recproof", "svg.fonttype": "none"}
    with matplotlib.rc_context(style):
        figure = Figure((11, 6.6), layout="constrained")
        for axes, titles in zip(figure.subplots(1, len(_PANELS)), _PANELS, strict=True):
            _panel(axes, table, titles)
        handles = [Line2D([], [], linestyle="", label=name, **mark) for name, mark in _MARKS.items()]
        figure.legend(handles=handles, loc="outside upper center", ncols=len(handles), frameon=False)
        figure.supxlabel("Times as fast as the fastest peer or baseline", fontsize=9)
        figure.savefig(path, metadata={"Date": None})


def _panel(axes, table, titles):
    labels = []
    for part, title in titles.items():
        labels.append(title)
        for label, rows in table[table["part"] == part].groupby("label", sort=False):
            for name, marked in rows.groupby("mark"):
                axes.plot(marked["ratio"].clip(0.06, 250), [len(labels)] * len(marked), linestyle="", **_MARKS[name])
            labels.append(label)
    axes.set(xscale="log", xlim=(0.05, 300), ylim=(len(labels) - 0.5, -0.5))
    axes.set_xticks(_TICKS, [f"{tick:g}x" for tick in _TICKS])
    for text in axes.set_yticks(range(len(labels)), labels):
        text.label1.set_fontweight("bold" if text.label1.get_text() in titles.values() else "normal")
    axes.minorticks_off()
    axes.tick_params(length=0)
    axes.grid(axis="y", color="#eeeeee")
    axes.axvline(1, color="#444444", linewidth=0.8)
    axes.axvline(2, color="#444444", linewidth=0.8, linestyle="--")
    axes.spines[:].set_visible(False)
