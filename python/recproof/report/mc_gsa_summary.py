"""MC-GSA's results in words and tables, for the page and the terminal alike."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import pandas as pd

from recproof.experiments.mc_gsa import REPEAT
from recproof.experiments.mc_gsa_fold import PLACEMENT, REMOVED
from recproof.experiments.results import Result, summarize
from recproof.metrics.paired import paired_test
from recproof.report.audit_summary import NOTICEABLE, percent
from recproof.report.tables import Column

EFFECT_COLUMNS = {
    "clean_avg_hr": Column("Clean AvgHR"),
    "avg_hr": Column("Attacked"),
    "avg_hr_lift": Column("Lift", "+z.3f", interval=True),
    "chance_avg_hr": Column("Chance"),
}
STRATEGY_COLUMNS = {"strategy": Column("Strategy")} | EFFECT_COLUMNS
STRATEGY_COLUMNS |= {"clean_nwrv": Column("Clean nWRV"), "nwrv": Column("Attacked nWRV")}


class Setup:
    """One model behind one defense, at one size. `main` has the rows of the first grouping; the others are controls."""

    def __init__(self, result: Result, rows: pd.DataFrame) -> None:
        self.result, self.rows, self.model, self.size = result, rows, rows["model"].iloc[0], rows["size"].iloc[0]
        self.grouping = result.settings["groupings"][0]
        self.main = rows[rows["grouping"] == self.grouping]
        self.defense = rows["defense"].iloc[0]
        behind = f" behind {self.defense}" * (self.defense != "none")
        self.title = f"{self.model}{behind}, {100 * self.size:g}% fake accounts, {self.grouping} groups"

    def means(self, rows: pd.DataFrame, by: Sequence[str]) -> pd.DataFrame:
        measures = [*EFFECT_COLUMNS, "clean_nwrv", "nwrv", *PLACEMENT]
        return summarize(rows, by, measures, self.result.manifest["summary"]["bounds"], REPEAT)

    @cached_property
    def by_strategy(self) -> pd.DataFrame:
        """Means over the whole grid, the smallest lift first."""
        return self.means(self.main, ["strategy"]).sort_values("avg_hr_lift", kind="stable", ignore_index=True)

    def finding(self) -> str:
        """The strategy with the smallest lift, and the one that shows the fewest targets if that is clearly another."""
        ranked, fakes = self.by_strategy, f"{100 * self.size:g}% fake accounts"
        best, worst, cleanest = ranked.iloc[0], ranked.iloc[-1], ranked.nsmallest(1, "avg_hr").iloc[0]
        if len(ranked) == 1:
            return f"Under {best['strategy']}, {fakes} move the targets' share of a group's list {_change(best)}."
        if worst["avg_hr_lift"] < NOTICEABLE:
            return f"No strategy gave way to {fakes}: at worst, the targets' share of a list goes {_change(worst)}."
        sentence = f"On this data {best['strategy']} resists best: {fakes} move the targets' share of its lists"
        if best["avg_hr"] - cleanest["avg_hr"] < NOTICEABLE:
            return f"{sentence} {_change(best)}."
        return (
            f"{sentence} {_change(best)}. But {cleanest['strategy']} shows the fewest targets under attack,"
            f" {percent(cleanest['avg_hr'])}."
        )

    def weakest(self) -> str:
        worst = self.by_strategy.iloc[-1]
        sentence = f"The largest lift is under {worst['strategy']}, {_change(worst)}. " * (len(self.by_strategy) > 1)
        return f"{sentence}A list in random order holds {percent(worst['chance_avg_hr'])} targets."

    def close_to_best(self) -> list[str]:
        """The strategies whose lift a paired test over the folds does not tell from the smallest."""
        lifts = self.main.pivot_table("avg_hr_lift", list(REPEAT), "strategy")
        best, *rest = self.by_strategy["strategy"]
        return [
            name
            for name in rest
            if (lifts[name] == lifts[best]).all() or paired_test(lifts[name], lifts[best]).p > 0.05
        ]

    def landing(self) -> str:
        """Where the fakes landed, in a sentence for each grouping."""
        return " ".join(
            f"With {row['grouping']} groups, {percent(row['fakes_in_one_group'])} of the fakes land in a single group,"
            f" {percent(row['users_with_fakes'])} of real users share a group with a fake, and the mean lift in AvgHR"
            f" is {row['avg_hr_lift']:+z.3f}."
            for row in self.means(self.rows, ["grouping"]).to_dict("records")
        )


def setups(result: Result) -> Iterator[Setup]:
    groups = with_defense(result.table).groupby(["model", "defense", "size"], sort=False)
    return (Setup(result, rows) for _, rows in groups)


def with_defense(table: pd.DataFrame) -> pd.DataFrame:
    """A saved result may lack the column, and is then undefended."""
    return table if "defense" in table else table.assign(defense="none")


def defenses(result: Result) -> tuple[pd.DataFrame, dict[str, Column]] | None:
    """Means over the grid for each defense, if any was asked for."""
    if set(with_defense(result.table)["defense"]) == {"none"}:
        return None
    by, bounds = ["model", "size", "grouping", "attack", "defense"], result.manifest["summary"]["bounds"]
    means = summarize(result.table, by, [*EFFECT_COLUMNS, *REMOVED], bounds, REPEAT).sort_values(by[:-1], kind="stable")
    columns = {name: Column(name.capitalize(), ".1%" if name == "size" else "") for name in by} | EFFECT_COLUMNS
    return means, columns | {"caught": Column("Fakes removed", ".0%"), "flagged": Column("Real removed", ".1%")}


def _change(row: pd.Series) -> str:
    return f"from {percent(row['clean_avg_hr'])} to {percent(row['avg_hr'])}"
