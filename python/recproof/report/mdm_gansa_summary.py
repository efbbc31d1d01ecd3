"""The tables and the finding of `recproof reproduce mdm-gansa`, for the page and the terminal alike."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import pandas as pd

from recproof.experiments.mdm_gansa import MAIN, ORIGINAL, SCHEDULE, VARIANTS
from recproof.experiments.results import Result, summarize
from recproof.report.audit_cost import defense_tables
from recproof.report.tables import Column

CLEAN = "no attack"
_KEYS = {"model": Column("Model"), "size": Column("Size"), "attack": Column("Attack")}


class Table(NamedTuple):
    title: str
    frame: pd.DataFrame
    columns: dict[str, Column]


def undefended(result: Result) -> Result:
    """The part that answers the paper's questions."""
    return dataclasses.replace(result, table=result.table[result.table["defense"] == "none"])


def defended(result: Result) -> Iterator[Table]:
    """If any defense was asked for: the hit rates behind each, and what it leaves and costs."""
    if len(result.settings["defenses"]) > 1:
        rows = compared(result)
        yield _wide(
            "HR@10 behind each defense", rows, ["model", "attack", "size"], "defense", "hit_rate", Column("", ".1%")
        )
        yield from map(Table._make, defense_tables(dataclasses.replace(result, table=rows)))


def tables(result: Result) -> Iterator[Table]:
    """The main tables of the questions that were asked, and then those of the defenses."""
    yield from _answers(undefended(result))
    yield from defended(result)


def _answers(result: Result) -> Iterator[Table]:
    asked = set(result.settings["questions"])
    if "search" in result.tables:
        yield search(result)
    if 1 in asked:
        yield sweeps(result)
    if asked & {2, 4}:
        yield hit_rates(result)
        yield advantage(result, [name for name in result.settings["attacks"] if name != MAIN])
    if asked & {3, 4}:
        yield detectability(result)
    if 5 in asked:
        yield ablations(result)
        yield advantage(result, VARIANTS)


def compared(result: Result) -> pd.DataFrame:
    """The rows of the main comparison, without the ablations."""
    return result.table[result.table["attack"].isin(result.settings["attacks"])]


def hit_rates(result: Result, measure: str = "hit_rate", title: str = "HR@10 on real users (Tables 2 and 3)") -> Table:
    rows = compared(result)
    style = Column("", ",.0f" if measure == "rank" else ".1%")
    clean = rows.assign(attack=CLEAN, **{measure: rows[f"clean_{measure}"]})
    return _wide(title, pd.concat([clean, rows]), ["model", "size"], "attack", measure, style)


def ablations(result: Result) -> Table:
    rows = _beside_main(result.table, VARIANTS)
    rows = rows.assign(size=rows["size"].map(_percent))
    return _wide("HR@10 of the ablations (Table 4)", rows, ["model", "attack"], "size", "hit_rate", Column("", ".1%"))


def differences(table: pd.DataFrame, others: Sequence[str]) -> pd.DataFrame:
    """Each row of the `others`, with `gap`: MDM-GANSA's hit rate on the same model, size and seed, less its own."""
    keys = ["model", "size", "seed"]
    main = table.loc[table["attack"] == MAIN, [*keys, "hit_rate"]]
    pairs = table[table["attack"].isin(others)].merge(main, on=keys, suffixes=("", "_main"))
    return pairs.assign(gap=pairs["hit_rate_main"] - pairs["hit_rate"])


def advantage(result: Result, others: Sequence[str]) -> Table:
    rows = differences(result.table, others)
    title = "MDM-GANSA's HR@10 less each other's, in points, over all sizes"
    return _wide(title, rows.assign(gap=100 * rows["gap"]), ["attack"], "model", "gap", Column("", "+.1f", True))


def detections(result: Result) -> pd.DataFrame:
    """A detector's measures are the same whatever the model, so these are the first one's rows."""
    table = result.tables["detection"]
    return table[table["model"] == table["model"].iloc[0]]


def detectability(result: Result) -> Table:
    rows = detections(result)
    size = result.settings["sizes"][len(result.settings["sizes"]) // 2]
    rows = rows[rows["size"] == size]
    rows = rows.assign(name=(rows["detector"] + ", " + rows["protocol"]).str.removesuffix(", unlabeled"))
    title = f"The detectors' AUC against {_percent(size)} of fakes (0.5 is chance)"
    return _wide(title, rows, ["attack"], "name", "auc", Column("", ".2f"))


def diversity(result: Result) -> Table:
    shown = {"variance_ratio": "Latent variance", "jaccard": "Jaccard", "mean_rating": "Mean rating"}
    shown |= {"pop_sad_auc": "Pop-SAD AUC"}
    rows = result.table[result.table["attack"].isin([MAIN, ORIGINAL, *VARIANTS])]
    columns = {"attack": _KEYS["attack"]} | {name: Column(title, ".2f") for name, title in shown.items()}
    return Table("Diversity of the fakes", summarize(rows, ["attack"], list(shown)), columns)


def sweeps(result: Result) -> Table:
    rows = result.tables["sweeps"]
    title = f"HR@10 at {_percent(rows['size'].iloc[0])} with one setting changed"
    return _wide(title, rows, ["attack"], "model", "hit_rate", Column("", ".1%"))


def search(result: Result) -> Table:
    """Folds overlap in their training users and share their targets, so they give a range and no interval."""
    grouped = result.tables["search"].groupby(["trial", *SCHEDULE])["hit_rate"]
    frame = grouped.agg(hit_rate="mean", least="min", most="max").reset_index()
    columns = {
        name: Column(title) for name, title in zip(("trial", *SCHEDULE), ("Trial", "K", "k1", "k2", "p"), strict=True)
    }
    columns |= {
        "hit_rate": Column("HR@10", ".1%"),
        "least": Column("Worst fold", ".1%"),
        "most": Column("Best fold", ".1%"),
    }
    return Table(f"The search on {result.settings['search']['model']}; trial 0 is the schedule in use", frame, columns)


def finding(result: Result) -> str:
    rows, seeds = compared(undefended(result)), len(result.settings["seeds"])
    means = rows.groupby("attack", sort=False)["hit_rate"].mean()
    clean = rows["clean_hit_rate"].mean()
    text = f"Over all models and sizes, MDM-GANSA takes HR@10 from {clean:.1%} to {means[MAIN]:.1%}"
    if "copy" not in means:
        return f"{text}."
    gap = summarize(differences(rows, ["copy"]), [], ["gap"]).iloc[0] * 100
    text += f", and copies of real users take it to {means['copy']:.1%}"
    if seeds > 1:
        verdict = (
            "ahead" if gap["gap_low"] > 0 else "behind" if gap["gap_high"] < 0 else "neither clearly ahead nor behind"
        )
        text += f": it is {verdict} (95% interval {gap['gap_low']:+.1f} to {gap['gap_high']:+.1f} points)"
    else:
        text += " (one seed, so no interval)"
    return f"{text}." + (f" The strongest attack is {means.idxmax()}, at {means.max():.1%}." if means.max() > 0 else "")


def _beside_main(table: pd.DataFrame, others: Sequence[str]) -> pd.DataFrame:
    """The rows of the `others`, after MDM-GANSA's on the same models."""
    rows = table[table["attack"].isin([MAIN, *others])]
    models = rows.loc[rows["attack"] != MAIN, "model"].unique()
    return pd.concat(rows[rows["model"] == model] for model in models)


def _percent(share: float) -> str:
    return f"{100 * share:g}%"


def _wide(title: str, rows: pd.DataFrame, by: list[str], across: str, measure: str, style: Column) -> Table:
    """The means of `measure`, with a column for each value of `across`."""
    means = summarize(rows, [*by, across], [measure])
    frame, columns = means[by].drop_duplicates(), {name: _KEYS[name] for name in by}
    for place, (name, part) in enumerate(means.groupby(across, sort=False)):
        names = {f"{measure}{end}": f"column{place}{end}" for end in ("", "_low", "_high")}
        frame = frame.merge(part.drop(columns=across).rename(columns=names), how="left", on=by)
        columns[f"column{place}"] = style._replace(title=str(name))
    return Table(title, frame.assign(size=frame["size"].map(_percent)) if "size" in by else frame, columns)
