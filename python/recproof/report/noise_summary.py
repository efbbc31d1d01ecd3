"""What the page and the terminal both say about a noise study."""

from collections.abc import Iterator

import pandas as pd

from recproof.experiments.noise import BOUNDS, CLEAN, CONTROLS, KEYS
from recproof.experiments.results import summarize
from recproof.report.tables import Column

COLUMNS = {
    "defense": Column("Defense"),
    "auc": Column("AUC", interval=True),
    "average_precision": Column("AP"),
    "repair_rmse": Column("Repair"),
    "damage_rmse": Column("Damage"),
    "rmse": Column("RMSE", ".4f"),
    "won_back": Column("Won back", ".0%", interval=True),
    "cost": Column("Cost", "+.2%", interval=True),
    "ndcg": Column("NDCG@10", ".4f"),
    "hit_rate": Column("Hit rate"),
    "lift_removed": Column("Lift removed", ".0%"),
}


def means(table: pd.DataFrame) -> pd.DataFrame:
    """A row per kind, rate and defense, with intervals over the seeds."""
    return summarize(table, KEYS, list(COLUMNS)[1:], BOUNDS)


def sections(summary: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    for (kind, _), part in summary.groupby(["kind", "rate"], sort=False):
        yield "Clean ratings" if kind == CLEAN else f"{kind}, {100 * part['rate'].iloc[0]:g}%", part


def finding(summary: pd.DataFrame) -> str:
    """The defense that leaves the model most accurate over all the noise, by RMSE or else by NDCG."""
    noisy = summary[summary["kind"] != CLEAN]
    measure, sign = ("rmse", 1) if summary["rmse"].notna().any() else ("ndcg", -1)
    scores = noisy.groupby("defense", sort=False)[measure].mean().dropna()
    defended = scores.drop(list(CONTROLS), errors="ignore")
    if defended.empty:
        return "No defense was measured under noise."
    best, title = str((sign * defended).idxmin()), COLUMNS[measure].title
    clean = summary[summary["kind"] == CLEAN].set_index("defense")[measure]
    verdict = f"{best} is the best defense"
    if sign * scores[best] >= sign * scores["none"]:
        verdict = f"no defense helps; {best} does the least harm"
    return (
        f"Averaged over the noise, {verdict}, with {title} {scores[best]:.4f} against"
        f" {scores['none']:.4f} undefended; on clean ratings it has {clean[best]:.4f} against {clean['none']:.4f}."
    )
