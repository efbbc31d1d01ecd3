"""The page of a noise study."""

from typing import Any

import pandas as pd

from recproof.experiments.noise import CLEAN, CONTROLS
from recproof.experiments.results import Result
from recproof.report import charts
from recproof.report.noise_summary import COLUMNS, finding, means, sections
from recproof.report.page import Page

_CHARTS = {
    "auc": "Detection: how well low confidence picks out the corrupted ratings. 0.5 is chance.",
    "rmse": "The model's error on clean test ratings.",
    "ndcg": "The model's ranking of the test items rated 4 or more on 1..5.",
    "hit_rate": "The share of real users with an attack's target in their top 10.",
}
_TERMS = {
    "AUC, AP": "Area under the ROC curve and average precision of 1 - confidence against the corrupted ratings.",
    "Repair, Damage": "RMSE from the denoised value to the true one, on the changed ratings and on the others.",
    "Won back": "The share of the RMSE lost to the noise that the defense regains; empty where under 0.2% was lost.",
    "Cost": "The relative change in RMSE from defending clean ratings.",
    "Lift removed": "The share of an attack's gain in hit rate that the defense takes away.",
    "drop-random": "A control: removes as many ratings as were corrupted, at random.",
    "drop-corrupted": "A control that is told the answer: removes exactly the corrupted ratings.",
}


def page(result: Result) -> Page:
    report = Page(result, "Noise study", finding(means(result.table)))
    add_noise_study(report, result.table)
    return report


def add_noise_study(report: Page, table: pd.DataFrame) -> None:
    """Add the charts and tables for `NoiseStudy.table` to any page."""
    summary = means(table)
    report.heading("Denoising under injected noise")
    report.text(
        "A fifth of the ratings is held out and stays clean. The rest is corrupted, defended, and given to one model."
        " No defense is told the kind of noise or its rate. Brackets and bands are 95% intervals over the seeds."
    )
    clean, noisy = summary[summary["kind"] == CLEAN], summary[summary["kind"] != CLEAN]
    curves = pd.concat([*(clean.assign(kind=kind) for kind in noisy["kind"].unique()), noisy])
    for measure, caption in _CHARTS.items():
        drawn = curves.dropna(subset=measure)
        if measure == "auc":
            drawn = drawn[~drawn["defense"].isin(CONTROLS)]
        if len(drawn):
            labels: dict[str, Any] = {"xlabel": "Rate of noise", "ylabel": COLUMNS[measure].title, "percent": "x"}
            figure = charts.lines(drawn, "rate", measure, "defense", panel="kind", controls=CONTROLS, **labels)
            report.chart(figure, caption)
    report.terms(_TERMS)
    for title, part in sections(summary):
        report.table(part, COLUMNS, title, folded=part["kind"].iloc[0] != CLEAN)
