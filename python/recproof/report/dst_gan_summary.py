"""The tables and the finding of the DST-AttentiveGAN experiments, for the page and the terminal alike."""

import pandas as pd

from recproof.experiments.results import Result, summarize
from recproof.report.tables import Column

MAIN = "ndcg@10"
# A part of a method, the model that has it, and the model that differs only in lacking it.
CONTRASTS = (
    ("The confidence (Eq. 7)", "dst-gan", "dst-gan-no-confidence"),
    ("The critic", "dst-gan", "dst-gan-no-critic"),
    ("Attention in the critic", "self-attentive-gan", "dst-gan-no-confidence"),
    ("Per-rating evidence and dropout, in place of Eq. 7", "dst-gan-weights", "dst-gan"),
    ("AACF's adversarial rounds", "aacf", "hard-bpr"),
    ("WGANRS's synthetic ratings", "wganrs", "hard-bpr"),
)
CONTRAST_COLUMNS = {
    "part": Column("Part"),
    "model": Column("With"),
    "control": Column("Without"),
    "gain": Column("Change in NDCG@10", "+.4f", interval=True),
}
_NAMES = {"hr": "HR", "ndcg": "NDCG", "precision": "P"}


def ranking_columns(result: Result, *, intervals: bool = False) -> dict[str, Column]:
    """With `intervals` on every measure; otherwise on NDCG@10 alone."""
    columns = {"model": Column("Model")}
    for name in result.table.filter(regex=r"^(hr|ndcg|precision)@").columns:
        measure, k = name.split("@")
        columns[name] = Column(f"{_NAMES[measure]}@{k}", ".3f", intervals or name == MAIN)
    return columns | {"mae": Column("MAE", ".3f", intervals), "rmse": Column("RMSE", ".3f", intervals)}


def title(result: Result) -> str:
    negatives = result.settings["negatives"]
    return f"Ranking among {negatives} sampled negatives" if negatives else "Full ranking"


def contrasts(result: Result) -> pd.DataFrame:
    """What each part adds, from differences paired by seed."""
    scores = result.table.pivot(index="seed", columns="model", values=MAIN)
    rows = [
        {"part": part, "model": model, "control": control, "seed": seed, "gain": gain}
        for part, model, control in CONTRASTS
        if model in scores and control in scores
        for seed, gain in (scores[model] - scores[control]).items()
    ]
    return summarize(pd.DataFrame(rows), ["part", "model", "control"], ["gain"]) if rows else pd.DataFrame()


def finding(result: Result) -> str:
    scores = result.table.groupby("model", sort=False)[MAIN].mean()
    best = str(scores.idxmax())
    sentence = f"{best} ranks best, with NDCG@10 {scores[best]:.3f}"
    if "dst-gan" in scores and best != "dst-gan":
        sentence += f"; dst-gan has {scores['dst-gan']:.3f}"
    if {"dst-gan", "dst-gan-no-confidence"} <= set(scores.index) and best != "dst-gan-no-confidence":
        sentence += f", and {scores['dst-gan-no-confidence']:.3f} without its confidence"
    return sentence + "."
