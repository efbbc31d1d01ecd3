"""The page of `recproof reproduce dst-gan`."""

from typing import TYPE_CHECKING

import pandas as pd

from recproof.experiments.results import Result, summarize
from recproof.report import charts, dst_gan_summary
from recproof.report.noise import add_noise_study
from recproof.report.page import Page
from recproof.report.tables import Column

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def page(result: Result) -> Page:
    report = Page(result, "DST-AttentiveGAN and its comparisons", dst_gan_summary.finding(result))
    _ranking(report, result)
    if "levels" in result.tables:
        _denoising(report, result)
    if "noise" in result.tables:
        add_noise_study(report, result.tables["noise"])
    return report


def _ranking(report: Page, result: Result) -> None:
    summary, seeds = result.summary(), len(result.settings["seeds"])
    report.heading(f"{dst_gan_summary.title(result)} (Tables 2-4)")
    report.text(
        "A fifth of each user's ratings is held out, and each of them counts as relevant. HR is the share of users with"
        " a hit. A network chooses its number of epochs on an eighth of its training ratings, then refits on them all. "
        + (f"Brackets are 95% intervals over {seeds} splits." if seeds > 1 else "One split gives no intervals.")
        + " The quick preset cuts cfgan and wganrs short." * (result.settings["preset"] == "quick")
    )
    report.table(summary, dst_gan_summary.ranking_columns(result), strong=[int(summary[dst_gan_summary.MAIN].argmax())])
    report.chart(charts.bars(summary, "model", dst_gan_summary.MAIN, ylabel="NDCG@10"))
    if seeds > 1:
        report.table(summary, dst_gan_summary.ranking_columns(result, intervals=True), "All intervals", folded=True)
    costs = summary.merge(summarize(result.tables["times"], ["model"], ["seconds"]))
    columns = {"model": Column("Model"), "epochs": Column("Epochs", ".0f"), "seconds": Column("Seconds to fit", ".1f")}
    report.table(costs, columns, "Training cost", folded=True)
    if len(contrasts := dst_gan_summary.contrasts(result)):
        report.heading("What each part adds")
        report.table(contrasts, dst_gan_summary.CONTRAST_COLUMNS, "Differences on the same split and seed.")


def _denoising(report: Page, result: Result) -> None:
    """Figures 2-5, from the first fit in denoising mode."""
    first = result.tables["levels"].iloc[:1][["model", "seed"]]
    levels = result.tables["levels"].merge(first)
    levels["rating"] = levels["rating"].map("{:g}".format)
    report.heading("Denoising (Figures 2-5)")
    report.text(f"From {first['model'].item()}, on the training ratings of the first split.")
    if "history" in result.tables and len(history := result.tables["history"].merge(first)):
        names = [f"{part}_{measure}" for measure in ("mae", "mse") for part in ("training", "validation")]
        curves = history.melt("epoch", names, value_name="error")
        curves[["part", "measure"]] = curves["variable"].str.split("_", expand=True)
        curves["measure"] = curves["measure"].str.upper()
        report.chart(
            charts.lines(curves, "epoch", "error", "part", panel="measure", share_y=False),
            "Figure 2. Error by epoch, on the ratings being reconstructed and on held-out ones.",
        )
    shares = levels.melt("rating", ["original", "denoised"], var_name="ratings", value_name="share")
    report.chart(
        charts.bars(shares, "rating", "share", "ratings", xlabel="rating", ylabel="share of the ratings", percent="y"),
        "Figures 3 and 5. The ratings before and after denoising, each at its nearest level.",
    )
    report.chart(
        _boxes(levels.dropna(subset="median")),
        "Figure 4. Confidence by rating: median, quartiles, whiskers within 1.5 IQR, and the extremes as points.",
    )


def _boxes(levels: pd.DataFrame) -> "Figure":
    names = {"rating": "label", "median": "med", "low_whisker": "whislo", "high_whisker": "whishi"}
    boxes = [
        {names.get(str(name), str(name)): value for name, value in box.items()}
        | {"fliers": [box["least"], box["most"]]}
        for box in levels.to_dict("records")
    ]
    with charts.panels(levels, None, "rating", "confidence") as (figure, [(axes, _)]):
        axes.bxp(boxes, medianprops={"color": charts.COLORS[0], "linewidth": 2}, flierprops={"markersize": 3})
    return figure
