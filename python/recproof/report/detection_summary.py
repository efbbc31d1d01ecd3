"""An audit's table of detectors in summary, for the page and the terminal alike."""

from collections.abc import Iterator, Sequence

import pandas as pd

from recproof.experiments.detection import PROTOCOLS, UNLABELED
from recproof.experiments.results import summarize
from recproof.report.tables import Column

KEYS = ("model", "attack", "intent", "size", "fakes", "detector", "protocol")


def headline(table: pd.DataFrame) -> pd.DataFrame:
    """One protocol for each detector: a new campaign if that was run."""
    first = next((name for name in PROTOCOLS if name in set(table["protocol"])), UNLABELED)
    return table[table["protocol"].isin([UNLABELED, first])]


def means(table: pd.DataFrame, by: Sequence[str] = KEYS) -> pd.DataFrame:
    """Every measure's mean and interval over the seeds."""
    measures = [name for name in table.columns if name not in (*KEYS, "seed")]
    return summarize(table, by, measures, dict.fromkeys(measures, (0, 1)))


def columns(k: int, brief: bool = False) -> dict[str, Column]:
    shown = {
        "attack": Column("Attack"),
        "detector": Column("Detector"),
        "protocol": Column("Protocol"),
        "auc": Column("AUC", ".2f", interval=not brief),
        "average_precision": Column("AP", ".2f"),
        "recall_at_1pct": Column("Recall at 1%", ".2f"),
        "oracle_recall": Column("Oracle", ".2f"),
        "precision": Column("Precision", ".2f"),
        "recall": Column("Recall", ".2f"),
        "f1": Column("F1", ".2f"),
        "false_alarms": Column("False alarms", ".1%"),
        "hit_rate": Column(f"HR@{k}", ".3f"),
        "removed_hit_rate": Column("HR after", ".3f"),
        "removed_ndcg": Column("NDCG after", ".3f"),
    }
    left_out = ("average_precision", "recall_at_1pct", "oracle_recall", "precision", "f1") if brief else ()
    return {name: column for name, column in shown.items() if name not in left_out}


def sections(table: pd.DataFrame, every_size: bool = False) -> Iterator[tuple[str, pd.DataFrame]]:
    """For each model, and the largest size or each one, a title and the means."""
    summary = means(table if every_size else table[table["size"] == table["size"].max()])
    for _, part in summary.groupby(["model", "size"], sort=False):
        first = part.iloc[0]
        yield f"Detectors against {first['fakes']:,} fake accounts ({100 * first['size']:g}%), {first['model']}", part
