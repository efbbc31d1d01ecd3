"""The cost to break and the defenses' worth as tables, for the page and the terminal alike."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from recproof.experiments.audit_tables import harm
from recproof.experiments.ladder import ALL, rung_counts
from recproof.experiments.results import Result, summarize
from recproof.report.audit_summary import strongest, victims
from recproof.report.tables import MISSING, Column

WORKS, LEFT = 0.05, 0.1  # A campaign works from this lift up, and is stopped if at most this share of it is left.

# What a defense may change on clean data, by name: its title, and the relative change beyond which it is costly.
PRICES = {
    "rmse": ("RMSE", 0.01),
    "ndcg": ("NDCG", -0.02),
    "coverage": ("catalog coverage", -0.05),
    "tail_share": ("the tail's share", -0.05),
}


def overall(result: Result, name: str) -> pd.DataFrame:
    """A table of the cost to break, without the breakdown."""
    return result.tables[name][result.tables[name]["group"] == ALL]


def cost_table(result: Result) -> tuple[pd.DataFrame, dict[str, Column]]:
    cost = result.tables["cost"]
    rows: list[Any] = list(cost.itertuples())
    shown = cost.assign(
        victim=victims(cost),
        count=[_count(row.fakes) if row.seeds else "no target" for row in rows],
        size=cost["size"].where(np.isfinite(cost["size"])),
        range=[_spread(row) if row.seeds else MISSING for row in rows],
        broken=[f"{row.reached} of {row.seeds}" for row in rows],
        group=cost["group"] if cost["group"].nunique() > 1 else None,
        left_out=cost["left_out"] if cost["left_out"].any() else None,
    )
    columns = {"victim": Column("Model"), "group": Column("Targets"), "count": Column("Fake accounts")}
    columns |= {"size": Column("Of users", ".2%"), "range": Column("Over the seeds"), "broken": Column("Seeds broken")}
    return shown, columns | {"attack": Column("Attack"), "left_out": Column("Targets left out")}


def _spread(row: Any) -> str:
    ends = dict.fromkeys(map(_count, (row.fewest, row.most)))
    return " to ".join(ends)


def broken_by_rung(result: Result) -> tuple[pd.DataFrame, dict[str, Column]]:
    """A chart in text: for each rung, a mark for each seed, which is filled once that seed is broken."""
    rows, counts = [], rung_counts(result.manifest["data"]["users"])
    crossings = overall(result, "crossings").query("targets > 0")
    for victim, seeds in crossings.groupby(victims(crossings), sort=False):
        broken = {str(count): int((seeds["fakes"] <= count).sum()) for count in counts}
        marks = {name: "#" * n + "." * (len(seeds) - n) if len(seeds) <= 8 else str(n) for name, n in broken.items()}
        rows.append({"victim": victim} | marks)
    return pd.DataFrame(rows), {"victim": Column("Fake accounts")} | {str(n): Column(f"{n:,}") for n in counts}


def cheapest_campaigns(result: Result, defense: str) -> pd.DataFrame:
    """What was measured behind `defense` on the very campaigns that first broke each undefended model and seed."""
    keys = ["model", "intent", "seed", "attack", "fakes"]
    behind = pd.concat([overall(result, "ladder").assign(source="ladder"), result.table.assign(source="table")])
    first = overall(result, "crossings").query("defense == 'none'")[[*keys, "source"]]
    return (
        behind[behind["defense"] == defense]
        .astype({"fakes": float})
        .merge(first.astype({"attack": str, "source": str}))
    )


def defense_worth(result: Result) -> pd.DataFrame:
    """For each model, intent and defense: its worst row of the summary, with `harm`, and its price on clean data.

    `worked` counts the attacks and sizes that work without a defense, and `stopped` those of them that this one stops.
    A price, such as `ndcg_change`, is the paired difference from no defense, relative to the undefended mean.
    """
    table, summary, by = result.table, result.summary(), ["model", "intent", "defense"]
    worst = pd.DataFrame([strongest(part) for _, part in summary.groupby(by, sort=False)])
    worst["harm"] = harm(worst)
    harms = summary.assign(harm=harm(summary)).drop_duplicates([*by, "attack", "fakes"])  # Sizes may round alike.
    worked = harms[(harms["defense"] == "none") & (harms["harm"] >= WORKS)]
    both = harms.merge(
        worked[["model", "attack", "size", "harm"]], on=["model", "attack", "size"], suffixes=("", "_none")
    )
    stopped = both.assign(stopped=both["harm"] <= LEFT * both["harm_none"]).groupby(by)["stopped"]
    worst = worst.join(stopped.agg(stopped="sum", worked="size"), on=by)
    names = [name for name in PRICES if f"clean_{name}" in table and "none" in set(table["defense"])]
    clean = table.drop_duplicates([*by, "seed"])
    pairs = clean.merge(clean.query("defense == 'none'"), "left", ["model", "intent", "seed"], suffixes=("", "_none"))
    for name in names:
        mean = pairs.groupby(by)[f"clean_{name}_none"].transform("mean")
        change = (pairs[f"clean_{name}"] - pairs[f"clean_{name}_none"]) / mean.where(mean > 0)
        pairs[f"{name}_change"] = change.where(pairs["defense"] != "none")
    return worst.merge(summarize(pairs, by, [f"{name}_change" for name in names]), on=by)


def defense_tables(result: Result) -> Iterator[tuple[str, pd.DataFrame, dict[str, Column]]]:
    """A title, rows and columns, for what each defense leaves, and for its price if "none" ran too."""
    worth = defense_worth(result)
    worth["victim"] = victims(worth)
    columns = {"victim": Column("Model"), "attack": Column("Attack"), "fakes": Column("Fakes", ",")}
    columns |= {"lift": Column("Lift", "+z.3f", True), "caught": Column("Caught", ".0%")}
    yield "The worst case behind each defense", worth, columns | {"flagged": Column("Real flagged", ".2%")}
    if "ndcg_change" in worth:
        columns = {"victim": Column("Model"), "clean_flagged": Column("Flagged", ".2%")}
        titles = zip(PRICES, ("RMSE", "NDCG", "Coverage", "Tail"), strict=True)
        columns |= {f"{name}_change": Column(title, "+z.1%", True) for name, title in titles}
        yield "The price with no attack, relative to no defense", worth[worth["defense"] != "none"], columns


def _count(fakes: float) -> str:
    return f"{fakes:,.0f}" if np.isfinite(fakes) else "not reached"
