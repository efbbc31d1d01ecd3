"""Charts of long tables, in the report's style. A column `y` is drawn with `y_low` and `y_high` where they exist."""

import io
import re
import textwrap
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

COLORS = ("#2563b0", "#d9622b", "#23916b", "#b5338a", "#c79a00", "#6f4fc4", "#2aa3c2", "#8a5a34", "#7a9a1f", "#c22f3e")
MARKERS = "osD^vP<>Xh*"
GRAYS = ("#30353d", "#8b929c")
_STYLE: dict[Any, Any] = {
    "font.size": 10,
    "font.family": "sans-serif",
    "text.parse_math": False,
    "text.color": "#1c2128",
    "svg.fonttype": "none",
    "svg.hashsalt": "recproof",
    "figure.labelsize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#a9b0ba",
    "axes.labelcolor": "#4b535e",
    "axes.titlesize": 10.5,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.axisbelow": True,
    "grid.color": "#e6e9ed",
    "xtick.color": "#4b535e",
    "ytick.color": "#4b535e",
    "legend.frameon": False,
}


@contextmanager
def panels(
    frame: pd.DataFrame, by: str | None, xlabel: str, ylabel: str, share_y: bool = True
) -> Iterator[tuple[Figure, list[tuple[Axes, pd.DataFrame]]]]:
    """A figure with a titled panel for each value of `by`, to draw on; labeled artists get one legend."""
    parts = [(str(name), part) for name, part in frame.groupby(by, sort=False)] if by else [("", frame)]
    columns = min(len(parts), 2 if len(parts) == 4 else 3)
    rows = -(-len(parts) // columns)
    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=(9.6, 4.2 if len(parts) == 1 else 0.5 + 2.9 * rows), layout="constrained")
        axes = figure.subplots(rows, columns, sharey=share_y, squeeze=False).ravel()
        for panel, (title, _) in zip(axes, parts, strict=False):
            panel.set_title(textwrap.fill(title, 78 // columns))
        if len(parts) == 1:
            axes[0].set(xlabel=xlabel, ylabel=ylabel)
        else:
            figure.supxlabel(xlabel)
            figure.supylabel(ylabel)
        for panel in axes[len(parts) :]:
            panel.remove()
        yield figure, [(panel, part) for panel, (_, part) in zip(axes, parts, strict=False)]
        legend = {
            label: art for panel in figure.axes for art, label in zip(*panel.get_legend_handles_labels(), strict=True)
        }
        if legend:
            figure.legend(legend.values(), legend, loc="outside right upper")


def lines(
    frame: pd.DataFrame,
    x: str,
    y: str,
    series: str,
    *,
    panel: str | None = None,
    xlabel: str = "",
    ylabel: str = "",
    percent: str = "",
    order: Sequence[str] | None = None,
    controls: Collection[str] = (),
    bands: Collection[str] | None = None,
    share_y: bool = True,
) -> Figure:
    """A curve for each value of `series`, in `order` or else as they come in the frame.

    `percent` names the axes that show shares: "x", "y" or "xy". `controls` are dashed and gray. `bands` limits the
    series whose intervals are shaded.
    """
    names = list(order or frame[series].unique())
    styles = series_styles(names, controls)
    with panels(frame, panel, xlabel or x, ylabel or y, share_y) as (figure, parts):
        for axes, part in parts:
            for name in (name for name in names if name in set(part[series])):
                curve = part[part[series] == name].sort_values(x)
                color, marker, dashes = styles[name]
                marker = marker if len(curve) <= 15 else ""
                axes.plot(curve[x], curve[y], color=color, marker=marker, ms=4.5, lw=1.7, ls=dashes, label=f" {name}")
                if f"{y}_low" in curve and (bands is None or name in bands):
                    axes.fill_between(curve[x], curve[f"{y}_low"], curve[f"{y}_high"], color=color, alpha=0.12, lw=0)
            if part[x].nunique() <= 7:
                axes.set_xticks(part[x].unique())
            as_percent(axes, percent)
    return figure


def bars(
    frame: pd.DataFrame,
    x: str,
    y: str,
    series: str | None = None,
    *,
    panel: str | None = None,
    xlabel: str = "",
    ylabel: str = "",
    percent: str = "",
    controls: Collection[str] = (),
    reference: tuple[str, float] | None = None,
    share_y: bool = True,
) -> Figure:
    """A bar for each value of `x` and of `series`. `reference` is a labeled level, such as chance."""
    names = list(frame[series].unique()) if series else [""]
    styles, width = series_styles(names, controls), 0.8 / len(names)
    with panels(frame, panel, xlabel, ylabel or y, share_y) as (figure, parts):
        for axes, part in parts:
            places = {value: index for index, value in enumerate(part[x].unique())}
            for index, name in enumerate(names):
                rows = part[part[series] == name] if series else part
                at = np.array([places[value] for value in rows[x]]) + (index + 0.5) * width - 0.4
                axes.bar(at, rows[y], width * 0.92, color=styles[name][0], label=f" {name}" if series else None)
                if f"{y}_low" in rows:
                    axes.vlines(at, rows[f"{y}_low"], rows[f"{y}_high"], color=GRAYS[0], lw=1)
            if reference:
                axes.axhline(reference[1], color=GRAYS[0], ls="--", lw=1, label=f" {reference[0]}")
            labels = [str(value) for value in places]
            crowded = max(map(len, labels)) * len(labels) > 80 / min(len(parts), 3)
            axes.set_xticks(range(len(labels)), labels, rotation=35 * crowded, ha="right" if crowded else "center")
            as_percent(axes, percent)
    return figure


def to_svg(figure: Figure) -> str:
    """The figure as an element for an HTML page, which needs no prolog or namespaces, and sets the size itself."""
    text = io.StringIO()
    with matplotlib.rc_context(_STYLE):
        figure.savefig(text, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    tag, rest = text.getvalue().split("<svg", 1)[1].split(">", 1)
    tag = re.sub(r' (xmlns\S*|width|height)="[^"]*"', "", tag)
    return f'<svg role="img"{tag}>{rest}'


def series_styles(names: list[Any], controls: Collection[str]) -> dict[Any, tuple[str, str, str]]:
    """The color, marker and dashes of each series."""
    styles = {}
    for colors, dashes, chosen in ((COLORS, "-", False), (GRAYS, "--", True)):
        for index, name in enumerate(name for name in names if (name in controls) == chosen):
            styles[name] = colors[index % len(colors)], MARKERS[index % len(MARKERS)], dashes
    return styles


def as_percent(axes: Axes, percent: str) -> None:
    """Label the named axes, "x", "y" or "xy", in percent."""
    for name in percent:
        getattr(axes, f"{name}axis").set_major_formatter(FuncFormatter(lambda value, _: f"{100 * value:g}%"))
