"""An audit in words and tables, for the page and the terminal alike."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from recproof.experiments.audit_tables import harm
from recproof.experiments.results import Result
from recproof.report.detection_summary import headline
from recproof.report.tables import Column, layout

NOTICEABLE = 0.005  # A smaller change in hit rate is not worded as an effect.


def percent(share: float) -> str:
    if 0 < share < 0.001:
        return "under 0.1%"
    return f"{share:.1%}" if 0 < share < 0.1 or 0.99 < share < 1 else f"{share:.0%}"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def strongest(summary: pd.DataFrame) -> Any:
    """The row of the most harmful attack; of equals, the smallest."""
    ordered = summary.sort_values("size", kind="stable")
    return ordered.iloc[int(harm(ordered).argmax())]


def ranked_attacks(summary: pd.DataFrame) -> list[str]:
    """The attacks' names, the most harmful first."""
    most = harm(summary).groupby(summary["attack"], sort=False).max()
    return list(most.sort_values(ascending=False, kind="stable").index)


def finding(result: Result) -> str:
    """The strongest attack in one sentence, and in another what the best defense leaves of it."""
    summary, k = result.summary(), result.settings["k"]
    undefended, moved = summary["defense"] == "none", harm(summary) >= NOTICEABLE
    # An attack may work only behind a defense.
    worst = strongest(summary[next(rows for rows in (undefended & moved, moved, undefended, ~moved) if rows.any())])
    victim = worst["model"] + f" behind {worst['defense']}" * (worst["defense"] != "none")
    attacked, clean = percent(worst["hit_rate"]), percent(worst["clean_hit_rate"])
    if not moved.any():
        aim = "promoted" if worst["intent"] == "push" else "buried"
        return (
            f"No attack tried, with up to {plural(summary['fakes'].max(), 'fake account')}, {aim} the targets:"
            f" they were in the top {k} of {attacked} of real users on {victim}, against {clean} with no attack."
        )
    share = worst["fakes"] / result.manifest["data"]["users"]
    fakes = f"the {worst['attack']} attack with {plural(worst['fakes'], 'fake account')} ({100 * share:.2g}% of users)"
    if worst["intent"] == "push":
        sentence = f"On {victim}, {fakes} put a target item in the top {k} of {attacked} of real users, up from {clean}"
    else:
        sentence = f"On {victim}, {fakes} cut a target item's reach from {clean} of real users' top {k} to {attacked}"
    if pd.isna(worst["lift_low"]):
        sentence += ", in a single trial"
    elif worst["lift_low"] <= 0 <= worst["lift_high"]:
        sentence += ", though the seeds vary too much to be sure"
    alike = (summary["model"] == worst["model"]) & (summary["intent"] == worst["intent"])
    defended = summary[alike & ~undefended & (summary["defense"] != worst["defense"])]
    if len(defended):
        left = defended.loc[harm(defended).groupby(defended["defense"]).idxmax()]
        best = left.loc[harm(left).idxmin()]
        move = f"takes it from {percent(best['clean_hit_rate'])} to {percent(best['hit_rate'])}"
        outcome = move if harm(left).min() >= NOTICEABLE else "fails at these sizes"
        sentence += f". Behind {best['defense']}, the strongest attack {outcome}"
    return sentence + "."


def caught(result: Result) -> str:
    """What the best detector makes of the strongest attack, in an audit that has detectors."""
    summary = result.summary()
    worst, keys = strongest(summary[summary["defense"] == "none"]), ["model", "attack", "size"]
    table = headline(result.tables["detection"])
    rows = table[(table[keys] == worst[keys]).all(axis=1)].dropna(subset="auc")
    if rows.empty:
        return "There were too few fake accounts to judge the detectors."
    found = rows.groupby("detector", sort=False)[["auc", "recall", "false_alarms"]].mean()
    best = found.loc[found["auc"].idxmax()]
    return (
        f"The detector that best ranks the {plural(worst['fakes'], 'account')} of the {worst['attack']} attack is"
        f" {best.name} (AUC {best['auc']:.2f}). It flags {percent(best['recall'])} of them, and"
        f" {percent(best['false_alarms'])} of the real users."
    )


def skipped(result: Result) -> list[str]:
    return [f"Left out {attack}: {reason}." for attack, reason in result.manifest["skipped"].items()]


def columns(result: Result) -> dict[str, Column]:
    k = result.settings["k"]
    return {
        "attack": Column("Attack"),
        "fakes": Column("Fakes", ","),
        "clean_hit_rate": Column("Clean", ".3f"),
        "hit_rate": Column(f"Attacked HR@{k}", ".3f", interval=True),
        "lift": Column("Lift", "+z.3f", interval=True),
        "rank": Column("Rank", ",.0f"),
        "shift": Column("Shift", "+z.2f"),
        "rmse": Column("RMSE", ".3f"),
        "ndcg": Column("NDCG", ".3f"),
        "caught": Column("Caught", ".0%"),
        "flagged": Column("Real flagged", ".1%"),
    }


def by_size(result: Result) -> Iterator[tuple[str, pd.DataFrame, dict[str, Column]]]:
    """For each model and intent, a title and the hit rates: a row for each attack, a column per defense and size."""
    for (model, intent), part in result.summary(measures=["hit_rate", "lift"]).groupby(["model", "intent"], sort=False):
        titles = part["fakes"].map("{:,}".format)
        titles = titles.where(part["size"] > part["size"].min(), part["defense"] + ": " + titles)
        names = part["defense"] + " " + part["size"].astype(str)
        wide = part.assign(name=names).pivot(index="attack", columns="name", values="hit_rate")
        order = np.argsort(pd.factorize(part["defense"])[0], kind="stable")
        shown = {name: Column(title, ".3f") for name, title in zip(names.iloc[order], titles.iloc[order], strict=True)}
        title = f"HR@{result.settings['k']} on {model}{', nuke' * (intent == 'nuke')}, by defense and number of fakes"
        yield title, wide.loc[ranked_attacks(part)].reset_index(), {"attack": Column("Attack")} | shown


def victims(summary: pd.DataFrame) -> pd.Series:
    """A name for each row's model, defense and intent, which says only what the grid needs."""
    names = summary["model"].where(summary["defense"] == "none", summary["model"] + " behind " + summary["defense"])
    return names.where(summary["intent"] == "push", names + ", nuke")


def sections(result: Result) -> Iterator[tuple[str, str, pd.DataFrame]]:
    """For each model, defense and intent, its name, its clean figures in words, and its part of the summary."""
    summary, k = result.summary(), result.settings["k"]
    clean = {"clean_hit_rate": Column(f"HR@{k}", interval=True), "clean_rank": Column("target rank", ",.0f")}
    clean |= {"clean_rmse": Column("RMSE"), "clean_ndcg": Column(f"NDCG@{k}")}
    for victim, part in summary.groupby(victims(summary), sort=False):
        titles, _, (cells,) = layout(part[:1], clean)
        figures = (" ".join([title, *cell]).strip() for title, cell in zip(titles, cells, strict=True))
        yield (
            str(victim),
            f"With no attack: {', '.join(figures)}.",
            part.set_index("attack").loc[ranked_attacks(part)].reset_index(),
        )
