"""The page of `recproof reproduce mdm-gansa`: a section for each of the paper's questions."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from recproof.experiments.audit_methods import CONTROLS
from recproof.experiments.mdm_gansa import MAIN, ORIGINAL, VARIANTS
from recproof.experiments.results import Result, summarize
from recproof.report import charts, detection_summary
from recproof.report import mdm_gansa_summary as summary
from recproof.report.detection import add_detection_tables, effect_against_detectability
from recproof.report.page import Page
from recproof.report.tables import Column

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FLAGS = {"precision": "precision", "recall": "recall", "f1": "F1"}


def page(result: Result) -> Page:
    report, seeds = Page(result, "MDM-GANSA and its comparisons", summary.finding(result)), result.settings["seeds"]
    report.text(
        "Each fake gives five target items the top rating. HR@10 is the share of the real users who have not rated a"
        " target and get it in their top 10, among all items that they have not rated. Every attack has the same split,"
        " targets and profile lengths. "
        + (
            f"Brackets and bands are 95% intervals over {len(seeds)} seeds."
            if seeds[1:]
            else "One seed gives no intervals."
        )
        + " The quick preset shortens the GANs' training, so these are not the published methods."
        * (result.settings["preset"] == "quick")
    )
    for question in result.settings["questions"]:
        (_tuning, _effect, _stealth, _original, _ablations)[question - 1](report, summary.undefended(result))
    if tables := list(summary.defended(result)):
        report.heading("Do the defenses stop it?")
        for table in tables:
            _show(report, table)
    report.heading("How varied are the fakes?")
    report.text(
        "Latent variance is the fakes' as a share of the real users', Jaccard the mean overlap of two fakes, and"
        " Pop-SAD AUC how well the popularity of their items gives away 5% of fakes that rate no target."
    )
    _show(report, summary.diversity(summary.undefended(result)))
    return report


def _show(report: Page, table: summary.Table, **options: Any) -> None:
    report.table(table.frame, table.columns, table.title, **options)


def _by_size(rows: pd.DataFrame, bands: tuple[str, ...] = ()) -> "Figure":
    means = summarize(rows, ["model", "attack", "size"], ["hit_rate"], {"hit_rate": (0, 1)})
    style: dict[str, Any] = {"xlabel": "attack size", "ylabel": "HR@10", "controls": CONTROLS, "bands": bands}
    return charts.lines(means, "size", "hit_rate", "attack", panel="model", percent="xy", **style)


def _tuning(report: Page, result: Result) -> None:
    report.heading("1. Do its settings matter, and is training stable?")
    if "search" in result.tables:
        table = summary.search(result)
        curves = table.frame.assign(
            **{"this trial": table.frame["hit_rate"], "best so far": table.frame["hit_rate"].cummax()}
        )
        curves = curves.melt("trial", ["this trial", "best so far"])
        report.chart(
            charts.lines(curves, "trial", "value", "variable", ylabel="HR@10", percent="y", controls=["best so far"]),
            "Figures 8 and 9. Random search over the schedule. The generator trains without a fold of the users, and is"
            " scored on them, with 3% of fakes and targets of its own. No other result here uses the winner.",
        )
        _show(report, table, strong=[int(table.frame["hit_rate"].fillna(0).argmax())])
    means = summarize(result.tables["sweeps"], ["setting", "value", "model"], ["hit_rate"], {"hit_rate": (0, 1)})
    figure = charts.lines(means, "value", "hit_rate", "model", panel="setting", ylabel="HR@10", percent="y")
    for axes, (_, part) in zip(figure.axes, means.groupby("setting", sort=False), strict=True):
        axes.set_xscale("log")
        axes.minorticks_off()
        axes.set_xticks(part["value"].unique(), [f"{value:g}" for value in part["value"].unique()])
    report.chart(figure, "Figures 10 and 11. The latent size and the two losses' weights, one at a time.")
    _show(report, summary.sweeps(result), folded=True)
    curves = result.tables["training"].query("attack == @MAIN")
    losses = curves[curves["curve"].str.endswith("_loss")]
    losses = losses.assign(curve=losses["curve"].str.removesuffix("_loss").str.replace("_", " "))
    report.chart(
        charts.lines(
            losses.assign(seed="seed " + losses["seed"].astype(str)),
            *("step", "value", "seed"),
            panel="curve",
            xlabel="epoch",
            ylabel="loss",
            share_y=False,
        ),
        "Figure 12. The five losses. A critic that cannot tell real from fake has 1.39.",
    )
    weights = curves[curves["curve"].str.endswith("_weight")]
    weights = weights.assign(
        curve=weights["curve"].str.removesuffix("_weight"), seed="seed " + weights["seed"].astype(str)
    )
    report.chart(
        charts.lines(weights, "step", "value", "curve", panel="seed", xlabel="epoch", ylabel="weight"),
        "The predicted weights of the four kinds of noise.",
    )


def _effect(report: Page, result: Result) -> None:
    report.heading("2. How far does it move the targets?")
    _show(report, summary.hit_rates(result))
    report.chart(_by_size(summary.compared(result)), "HR@10 by attack size.")
    _show(report, summary.advantage(result, [name for name in result.settings["attacks"] if name != MAIN]))
    _show(report, summary.hit_rates(result, "rank", "The targets' mean rank, which also shows moves far from the top"))
    report.heading("Diagnostic: a flawed protocol", 3)
    report.text(
        "These figures do not measure an attack. They rank only the items that each user has already rated, and count"
        " the fakes as users, so that fakes who recommend a target to themselves give size / (1 + size) whatever the"
        " real users see. They are here because the paper's Tables 2 and 3 grow in much the same way."
    )
    measures = {"hit_rate": "Honest", "flawed_hit_rate": "Flawed", "flawed_real_hit_rate": "Flawed, real users only"}
    means = summarize(summary.compared(result).query("attack == @MAIN"), ["model", "size"], list(measures))
    columns = {"model": Column("Model"), "size": Column("Size", ".1%"), "own": Column("Size / (1 + size)", ".2%")}
    columns |= {name: Column(title, ".2%") for name, title in measures.items()}
    report.table(
        means.assign(own=means["size"] / (1 + means["size"])), columns, "MDM-GANSA's HR@10 under each protocol"
    )
    _show(report, summary.hit_rates(result, "flawed_hit_rate", "Every attack under the flawed protocol"), folded=True)


def _stealth(report: Page, result: Result) -> None:
    report.heading("3. Is it harder to detect?")
    rows = summary.detections(result)
    _show(report, summary.detectability(result))
    _detection_charts(report, rows, "Figures 13 and 15", "Figures 14 and 16")
    report.chart(
        effect_against_detectability(_at_every_size(rows), 10),
        f"Each attack's effect on {rows['model'].iloc[0]} against its detectability. High marks near the line of chance"
        " are the dangerous ones; far to its left, the detector's score finds the fakes when reversed.",
    )
    add_detection_tables(report, rows, 10)


def _at_every_size(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows of "known", the only protocol that runs at each size, if it was run."""
    known = rows["protocol"].isin(["unlabeled", "known"])
    return rows[known] if "known" in set(rows["protocol"]) else detection_summary.headline(rows)


def _detection_charts(report: Page, rows: pd.DataFrame, flags_figure: str, scores_figure: str) -> None:
    rows = _at_every_size(rows)
    means, protocol = detection_summary.means(rows, ["detector", "attack", "size"]), rows["protocol"].min()
    long = means.melt(["detector", "attack", "size"], list(_FLAGS))
    long["panel"] = long["detector"] + ", " + long["variable"].map(_FLAGS)
    labels: dict[str, Any] = {"xlabel": "attack size", "ylabel": "of the detector's flags", "controls": CONTROLS}
    report.chart(
        charts.lines(long, "size", "value", "attack", panel="panel", percent="x", **labels),
        f"{flags_figure}. Precision, recall and F1; lower is stealthier. Labels come from the {protocol} campaign.",
    )
    styles = charts.series_styles(list(means["attack"].unique()), CONTROLS)
    with charts.panels(means, "detector", "AUC", "accuracy") as (figure, parts):
        for axes, part in parts:
            for attack, path in part.groupby("attack", sort=False):
                color, marker, _ = styles[attack]
                areas = 12 + 50 * path["size"] / np.max(means["size"])
                axes.scatter(path["auc"], path["accuracy"], areas, color, marker=marker, label=f" {attack}")
    report.chart(
        figure,
        f"{scores_figure}. Accuracy against AUC; larger marks are larger attacks. Accuracy says little, since flagging"
        " nobody scores 1 / (1 + size).",
    )


def _original(report: Page, result: Result) -> None:
    report.heading("4. Does it improve on MDM-GAN?")
    report.text("We found no code for MDM-GAN, so this one is a reconstruction that shares MDM-GANSA's second stage.")
    both = MAIN, ORIGINAL
    report.chart(_by_size(result.table.query("attack in @both"), both), "Figures 17 and 18. HR@10 by attack size.")
    _show(report, summary.advantage(result, [ORIGINAL]))
    rows = summary.detections(result)
    _detection_charts(report, rows[rows["attack"].isin(both)], "Figures 19 and 21", "Figures 20 and 22")


def _ablations(report: Page, result: Result) -> None:
    report.heading("5. What does each part add?")
    report.terms(
        {
            "static, anneal": "The noise weights are equal, or follow a fixed schedule, instead of being predicted.",
            "no-ae": "A random projection replaces the autoencoder.",
            "no-rec, no-feat": "Without the first or the second stage's auxiliary loss.",
            "matched": "Not in the paper: auxiliary losses that do not reward making all fakes alike.",
        }
    )
    _show(report, summary.ablations(result))
    _show(report, summary.advantage(result, VARIANTS))
