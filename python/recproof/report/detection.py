"""The detectors' part of a page."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from recproof.experiments.audit_methods import CONTROLS
from recproof.report import charts
from recproof.report.detection_summary import columns, headline, means, sections
from recproof.report.page import Page
from recproof.report.tables import Column

_PROTOCOLS = {
    "unlabeled": "The detector needs no labels, and scores every account of the audited campaign.",
    "new": "It learns from half of the real users and an earlier campaign of the same attack on other targets, and"
    " scores the other half and a new campaign. Each campaign is generated from its own half. The real users scored"
    " count double, so that precision is that of the whole data.",
    "known": "It learns from four fifths of all accounts and scores the rest, five times over. The fakes share their"
    " targets and generator across folds, so this is an upper bound.",
    "unknown": "As new, but the earlier campaign comes from the heuristic attacks of other families.",
}


def add_detection(report: Page, table: pd.DataFrame, k: int, order: Sequence[str] | None = None) -> None:
    """`table` is an audit's `tables["detection"]`, and `order` lists its attacks for the legend."""
    for model, part in table.groupby("model", sort=False):
        report.chart(
            effect_against_detectability(part, k, order),
            f"Each attack's effect on {model} against its detectability; larger marks are larger attacks. High marks"
            " near the dotted line of chance are the dangerous ones. Far to the left of it, the detector's score finds"
            " the fakes when reversed.",
        )
    largest = headline(table[table["size"] == table["size"].max()])
    figure = charts.bars(
        means(largest, ["attack", "detector"]), "attack", "auc", "detector", ylabel="AUC", reference=("chance", 0.5)
    )
    report.chart(figure, f"Every detector against {largest['fakes'].max():,} fake accounts, with 95% intervals.")
    add_detection_tables(report, table, k)


def add_detection_tables(report: Page, table: pd.DataFrame, k: int) -> None:
    """Every measure at every size, what each means, and the controls."""
    for title, part in sections(table, every_size=True):
        report.table(part, columns(k), title, folded=len(part) > 12 or part["size"].max() < table["size"].max())
    report.terms(
        {name.capitalize(): text for name, text in _PROTOCOLS.items() if name in set(table["protocol"])}
        | {
            "AUC, AP": "The area under the ROC curve, and average precision, of the scores.",
            "Recall at 1%": "The share of fakes found if 1% of the real users may be accused.",
            "Oracle": "Precision and recall when exactly as many accounts are accused as there are fakes, a number"
            " that no detector knows.",
            "Precision, recall, F1": "Of the detector's own flags. False alarms are the real users among them, as a"
            " share of all real users.",
            "HR after, NDCG after": "Of the model trained again without the flagged accounts, real ones included.",
        }
    )
    report.heading("Controls", 3)
    report.text(
        "With the labels shuffled, or with random real users called fake in clean data, there is nothing to find:"
        " both AUCs should be near 0.5."
    )
    shown = {"detector": Column("Detector"), "permuted_auc": Column("Shuffled labels", ".2f", interval=True)}
    shown |= {"relabeled_auc": Column("Real users called fake", ".2f", interval=True)}
    report.table(means(table, ["detector"]), shown | {"clean_flagged": Column("Flagged in clean data", ".1%")})


def effect_against_detectability(table: pd.DataFrame, k: int, order: Sequence[str] | None = None) -> Figure:
    """For one model's rows: a panel per detector, and in it a path for each attack through its sizes."""
    summary = means(headline(table))
    summary["effect"] = (summary["hit_rate"] - summary["clean_hit_rate"]) * np.where(summary["intent"] == "push", 1, -1)
    names = list(order or summary["attack"].unique())
    styles, labels = charts.series_styles(names, CONTROLS), ("The detector's AUC", f"HR@{k} moved by")
    with charts.panels(summary, "detector", *labels) as (figure, parts):
        for axes, part in parts:
            for name in names:
                path, (color, marker, dashes) = part[part["attack"] == name].sort_values("size"), styles[name]
                axes.plot(path["auc"], path["effect"], color=color, ls=dashes, lw=1, alpha=0.5)
                areas = 12 + 70 * path["size"] / table["size"].max()
                axes.scatter(
                    path["auc"],
                    path["effect"],
                    areas,
                    color,
                    marker=marker,
                    ec="white",
                    lw=0.5,
                    zorder=3,
                    label=f" {name}",
                )
            axes.axvline(0.5, color=charts.GRAYS[1], ls=":", lw=1)
            axes.axhline(0, color=charts.GRAYS[1], lw=0.5)
            axes.set_xlim(np.fmin(summary["auc"].min(), 0.5) - 0.05, 1.05)
            charts.as_percent(axes, "y")
    return figure
