"""An audit's three answers in plain words: how many fakes it takes, whether they are caught, and what to do."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from recproof.experiments.ladder import rung_counts
from recproof.experiments.results import Result
from recproof.report.audit_cost import LEFT, PRICES, cheapest_campaigns, defense_worth, overall
from recproof.report.audit_summary import NOTICEABLE, caught, finding, percent, plural, strongest, victims

NO_DEFENSE = "None of those tried"


class Answer(NamedTuple):
    question: str
    short: str
    details: list[str]

    @property
    def text(self) -> str:
        return " ".join([f"{self.short}.", *self.details])


def answers(result: Result) -> list[Answer]:
    """Those that the audit measured."""
    worth = defense_worth(result)
    return [answer for answer in (_how_many(result), _caught(result, worth), _which_defense(result, worth)) if answer]


def headline(result: Result) -> str:
    """The cheapest break of an undefended model in one sentence; without one, the strongest attack."""
    if "cost" not in result.tables or not np.isfinite((row := _weakest(result))["fakes"]):
        return finding(result)
    verb = "is" if row["fakes"] == 1 else "are"
    return f"On {row['model']}, {plural(int(row['fakes']), 'fake account')} {verb} enough to {_aim(result, row)}."


def gate(result: Result) -> str:
    """Whether the audit passed its `fail_above`."""
    limit, rows = result.manifest["fail_above"], result.tables["failures"]
    where = " or ".join("undefended" if name == "none" else f"behind {name}" for name in limit["defenses"])
    if rows.empty:
        return f"Passed: no attack's mean lift, {where}, is above {limit['lift']:g}."
    worst, change = rows.iloc[0], "lift" if (rows["intent"] == "push").all() else "lift, or a nuke's fall,"
    return (
        f"Failed: the mean {change} is above {limit['lift']:g} in {plural(len(rows), 'row')}, {where}. The worst is"
        f" {worst['lift']:+.3f}, from {worst['attack']} with {plural(worst['fakes'], 'fake account')} on"
        f" {victims(rows).iloc[0]}."
    )


def _weakest(result: Result) -> Any:
    return overall(result, "cost").query("defense == 'none'").sort_values("fakes", kind="stable").iloc[0]


def _aim(result: Result, row: Any) -> str:
    where = f"the top {result.settings['k']} of {100 * result.settings['cost']['share']:g}% of real users"
    return f"put a target in {where}" if row["intent"] == "push" else f"take a target out of {where}"


def _how_many(result: Result) -> Answer | None:
    if "cost" not in result.tables:
        return None
    cost, weakest = overall(result, "cost"), _weakest(result)
    counts = rung_counts(result.manifest["data"]["users"])
    if not weakest["seeds"]:
        short = "No target qualifies"
    elif weakest["status"] == "not reached":
        short = f"Not reached with {counts[-1]:,}"
    else:
        short = f"{weakest['fakes']:,.0f}{_or_fewer(weakest, counts)}, or {100 * weakest['size']:.2g}% of the users"
    details = []
    for _, rows in cost.groupby(["model", "intent"], sort=False):
        details += [
            f"To {_aim(result, row)} on {row['model']}: {_cost(row, counts)}."
            if row["defense"] == "none"
            else f"Behind {row['defense']}: {_cost(row, counts)}."
            for _, row in rows.sort_values("defense", key=lambda names: names != "none", kind="stable").iterrows()
        ]
    if (left_out := weakest["left_out"]) and weakest["seeds"]:
        why = "there without fakes" if weakest["intent"] == "push" else "with less than that to lose"
        details.append(f"This leaves out {left_out} of the seeds' {left_out + weakest['targets']} targets, {why}.")
    return Answer("How many fakes does it take?", short, details)


def _or_fewer(row: Any, counts: list[int]) -> str:
    return " or fewer" * bool(1 < row["fakes"] == counts[0])


def _cost(row: Any, counts: list[int]) -> str:
    if not row["seeds"]:
        return "every target is there without fakes" if row["intent"] == "push" else "no target has that much to lose"
    held, top = row["seeds"] - row["reached"], plural(counts[-1], "account")
    if not row["reached"]:
        return f"not reached with up to {top}"
    if row["status"] == "not reached":
        return (
            f"not reached with up to {top} in {held} of {row['seeds']} seeds, but elsewhere with as few as"
            f" {row['fewest']:,.0f} of {row['attack']}"
        )
    if held:
        spread = f"from {row['fewest']:,.0f}; not reached in {held} of {row['seeds']} seeds"
    elif row["fewest"] < row["most"]:
        spread = f"{row['fewest']:,.0f} to {row['most']:,.0f} over {row['seeds']} seeds"
    else:
        spread = "in every seed" if row["seeds"] > 1 else "in a single trial"
    return f"{plural(int(row['fakes']), 'account')}{_or_fewer(row, counts)} of the {row['attack']} attack ({spread})"


def _caught(result: Result, worth: pd.DataFrame) -> Answer | None:
    """By the best of the defenses that accuse accounts, and by the detectors."""
    question, found = "Would they be caught?", [caught(result)] if "detection" in result.tables else []
    judges = worth.dropna(subset="caught") if "caught" in worth else worth[:0]
    if judges.empty:
        return Answer(question, "It depends on the detector", found) if found else None
    summary, worst = result.summary(), strongest(worth)
    alike = (judges["model"] == worst["model"]) & (judges["intent"] == worst["intent"])
    judge = _best(judges[alike], worst["harm"])
    rows = summary[(summary[["model", "intent", "defense"]] == judge[["model", "intent", "defense"]]).all(axis=1)]
    main = rows[rows["attack"] == worst["attack"]]
    shares = [f"{percent(row.caught)} at {row.fakes:,}" for row in main.drop_duplicates("fakes").itertuples()]
    details = [f"Of the strongest attack, {worst['attack']}, {judge['defense']} flags {_listed(shares)} fakes."]
    small, large = main["caught"].iloc[0], main["caught"].iloc[-1]
    if "cost" in result.tables:
        cheapest = cheapest_campaigns(result, judge["defense"])
        cheapest = cheapest[(cheapest["model"] == worst["model"]) & (cheapest["intent"] == worst["intent"])]
        if len(cheapest):
            small = cheapest["caught"].mean()
            details[0] += f" Of the fewest that break {worst['model']} it flags {percent(small)}."
    hidden = rows[rows["size"] == rows["size"].max()].sort_values("caught", kind="stable").iloc[0]
    if hidden["caught"] < min(large, 0.9):
        details.append(f"Hardest to see is {hidden['attack']}: {percent(hidden['caught'])} at {hidden['fakes']:,}.")
    most, clean = rows["flagged"].max(), judge["clean_flagged"]
    wronged = f"up to {most:.2%} of the real users, and {clean:.2%} when there is no attack"
    details.append(f"It flags {wronged if most or clean else 'no real user'}.")
    if min(small, large) >= 0.5:
        short = "Yes" if min(small, large, hidden["caught"]) >= 0.9 and _broken(result, judge) is None else "Mostly"
    else:
        short = "Only in larger numbers" if large >= 0.5 else "Mostly not" if max(small, large) >= 0.1 else "No"
    return Answer(question, short, details + found)


def _costly(row: Any) -> bool:
    return any(row.get(f"{name}_change", 0) / bound > 1 for name, (_, bound) in PRICES.items())


def _best(defenses: pd.DataFrame, undefended: float) -> Any:
    """The one with the least harm in its worst case, down to what is enough. A costly one must do twice as well."""
    rows, enough = (row for _, row in defenses.iterrows()), max(LEFT * undefended, NOTICEABLE)
    return min(rows, key=lambda row: (max(row["harm"], enough) * (1 + _costly(row)), row["harm"]))


def _which_defense(result: Result, worth: pd.DataFrame) -> Answer | None:
    shorts, details = [], []
    for _, rows in worth.sort_values("harm", ascending=False, kind="stable").groupby(["model", "intent"], sort=False):
        undefended = rows["defense"] == "none"
        if undefended.any() and not undefended.all():
            bare = rows[undefended].iloc[0]
            short, paragraphs = _advice(result, bare, _best(rows[~undefended], bare["harm"]))
            shorts.append(short)
            details += paragraphs
    return Answer("Which defense, and at what cost?", shorts[0], details) if shorts else None


def _advice(result: Result, bare: Any, best: Any) -> tuple[str, list[str]]:
    """For one model, from its worst case and its cost to break, without a defense and behind the best."""
    name, before, after = best["defense"], _broken(result, bare), _broken(result, best)
    sizes = f"at {_listed([f'{count:,}' for count in result.table['fakes'].unique()], 'or')} fakes"
    if bare["harm"] < NOTICEABLE:
        effect = f"On {bare['model']}, no attack moves the targets {sizes}."
        if before is None:
            return "None, against these attacks", [effect]
        effect += (
            f" The ladder breaks it {_seeds(before)}; behind {name}, {'never' if after is None else _seeds(after)}."
        )
        short = f'Use "{name}"' if after is None or after["fewest"] > before["most"] else NO_DEFENSE
    else:
        left = f"{best['attack']} with {plural(best['fakes'], 'fake')} takes it {_move(best)}"
        effect = f"On {bare['model']}, the worst attack takes a target {_move(bare)} of real users' lists."
        effect += f" Behind {name}, {left if best['harm'] >= NOTICEABLE else f'none moves it {sizes}'}."
        if best["harm"] >= NOTICEABLE and best["worked"] > 1:
            effect += f" It stops {best['stopped']:.0f} of the {best['worked']:.0f} campaigns that worked."
        if after is not None:
            effect += f" The model still breaks {_seeds(after)}."
        short = _verdict(
            bare, best, no_dearer=before is not None and after is not None and after["fakes"] <= before["fakes"]
        )
    prices = [(title, best.get(f"{key}_change")) for key, (title, _) in PRICES.items()]
    changes = [f"{title} by {change:+z.1%}" for title, change in prices if pd.notna(change)]
    short += ", at a price" * (short != NO_DEFENSE and _costly(best))
    return short, [effect, f"With no attack, it changes {_listed(changes)}."] if changes else [effect]


def _verdict(bare: Any, best: Any, no_dearer: bool) -> str:
    """`no_dearer` says that the defense does not raise the cost to break."""
    name, removed = best["defense"], 1 - best["harm"] / bare["harm"]
    if removed >= 0.5:
        return f'"{name}" stops only larger campaigns' if no_dearer else f'Use "{name}"'
    stops_most = 2 * best["stopped"] >= best["worked"] > 0 and best["harm"] < bare["harm"] + NOTICEABLE
    return f'"{name}" helps, with gaps' if removed >= LEFT or stops_most else NO_DEFENSE


def _broken(result: Result, victim: Any) -> Any:
    """The cost to break this row's model behind its defense; None unless some seed crossed."""
    if "cost" not in result.tables:
        return None
    keys, cost = ["model", "intent", "defense"], overall(result, "cost")
    row = cost[(cost[keys] == victim[keys]).all(axis=1)].iloc[0]
    return row if row["reached"] else None


def _seeds(cost: Any) -> str:
    return f"in {cost['reached']} of {plural(cost['seeds'], 'seed')}, with as few as {cost['fewest']:,.0f}"


def _move(row: Any) -> str:
    return f"from {percent(row['clean_hit_rate'])} to {percent(row['hit_rate'])}"


def _listed(parts: list[str], last: str = "and") -> str:
    return f" {last} ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))
