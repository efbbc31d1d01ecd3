"""The page of `reproduce mc-gsa`: which strategy resists, where the fakes land, and the paper's tables and figures."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from recproof.experiments.mc_gsa import paper_strategies
from recproof.experiments.results import Result
from recproof.report import charts
from recproof.report.mc_gsa_summary import EFFECT_COLUMNS, STRATEGY_COLUMNS, Setup, defenses, setups, with_defense
from recproof.report.page import Page
from recproof.report.tables import Column

CLEAN, CHANCE = "no attack", "chance"
_KEYS = {
    "grouping": Column("Grouping"),
    "filler_share": Column("Fillers, of items"),
    "cluster_share": Column("Groups, of users"),
    "scenario": Column("Scenario"),
    "rule": Column("Target rule"),
    "strategy": Column("Strategy"),
    "n": Column("n"),
    "attack": Column("Attack"),
}
_CANDIDATES = {
    "uniform": "100 other items, drawn uniformly once per fold",
    "unrated": "100 other items that no member has rated, or as many as there are",
    "least-rated": "the 100 least-rated items, which cannot be targets",
    "all": "all other items",
}


def page(result: Result) -> Page:
    parts = list(setups(result))
    report = Page(result, "Multi-criteria group shilling attacks", parts[0].finding())
    if defended := defenses(result):
        report.table(*defended, "Behind each defense, over the whole grid. A removed account is in no group.")
    for setup in parts:
        if len(parts) > 1:
            report.heading(setup.title)
            report.text(setup.finding())
        for section in (_strategies, _landing, _rules, _curves, _tests, _tables):
            section(report, setup)
    _method(report)
    return report


def _strategies(report: Page, setup: Setup) -> None:
    ranked = setup.by_strategy
    report.text(setup.weakest())
    states = _with_controls(ranked.assign(attack="attacked"), "avg_hr", [CLEAN]).filter(
        ["strategy", "attack", "avg_hr"]
    )
    figure = charts.bars(
        states,
        "strategy",
        "avg_hr",
        "attack",
        ylabel="Targets' share of a list (AvgHR)",
        percent="y",
        reference=(CHANCE, ranked["chance_avg_hr"].mean()),
    )
    report.chart(figure, f"{setup.title}: means over the whole grid, the strategy with the smallest lift first.")
    report.table(ranked, STRATEGY_COLUMNS, "Brackets hold 95% intervals over the folds and seeds.", strong=[0])
    close = setup.close_to_best()
    report.text(
        f"A paired test does not tell {', '.join(close)} from {ranked['strategy'][0]}. " * bool(close)
        + "A small lift is not a good list: a strategy under which most items tie stays near chance, attacked or not."
    )


def _landing(report: Page, setup: Setup) -> None:
    report.heading("Where the fakes landed")
    report.text(
        "A fake acts in two ways: it votes in its own group, and it is a neighbor or training example in everyone's"
        f" predictions. {setup.landing()}"
    )
    shown = {
        "fakes_in_one_group": Column("Fakes in one group", ".0%"),
        "groups_with_fakes": Column("Groups with a fake", ".0%"),
        "users_with_fakes": Column("Real users in those", ".0%"),
    }
    by = ["grouping", "filler_share", "cluster_share"]
    means = pd.concat(
        setup.means(rows, by).sort_values(by[1:]) for _, rows in setup.rows.groupby("grouping", sort=False)
    )
    _table(report, means, shown | EFFECT_COLUMNS)


def _rules(report: Page, setup: Setup) -> None:
    report.heading("Which targets can be pushed")
    report.text("From here on, a mean over strategies leaves out Borda and Copeland, which the paper does not have.")
    _table(report, setup.means(paper_strategies(setup.main), ["rule", "filler_share"]), EFFECT_COLUMNS)


def _curves(report: Page, setup: Setup) -> None:
    report.heading("Attacks by number of groups (the paper's Figures 3-4)")
    by = ["filler_share", "scenario", "cluster_share", "attack"]
    means = paper_strategies(setup.main).groupby(by)[["avg_hr", "clean_avg_hr", "chance_avg_hr"]].mean().reset_index()
    means["panel"] = means["scenario"] + ", fillers " + means["filler_share"].map(_share)
    figure = charts.lines(
        _with_controls(means, "avg_hr").drop_duplicates(by),
        "cluster_share",
        "avg_hr",
        "attack",
        panel="panel",
        xlabel="Groups, as a share of users",
        ylabel="AvgHR",
        percent="xy",
        order=[*report.result.settings["attacks"], CLEAN, CHANCE],
        controls=(CLEAN, CHANCE),
    )
    figure.axes[0].set_ylim(0)
    report.chart(figure, "Means over target rules, list lengths and strategies. More groups are smaller groups.")


def _tests(report: Page, setup: Setup) -> None:
    if (tests := report.result.tables.get("tests")) is None:
        return
    keys = {name: getattr(setup, name) for name in ("model", "defense", "size", "grouping")}
    tests = tests[(with_defense(tests)[list(keys)] == pd.Series(keys)).all(axis=1)]
    baseline, pairs, found = tests["baseline"].iloc[0], tests["pairs"].iloc[0], (tests["p_holm"] < 0.05).to_numpy()
    report.heading("Attack against attack (the paper's Figures 5-6)")
    report.text(
        f"Paired t-tests of AvgHR against {baseline}, on {pairs} pairs, one for each fold and seed. After Holm's"
        f" correction, {found.sum()} of {len(tests)} differences are significant at 0.05. The folds overlap, so the"
        " tests speak of this data set and not of others like it. Differences that do not vary have no test."
    )
    if tests["dz"].notna().any():
        labeled = tests.assign(
            setting=tests["scenario"] + " @" + tests["n"].astype(str),
            panel="Fillers " + tests["filler_share"].map(_share),
        )
        figure = charts.bars(labeled, "setting", "dz", "attack", panel="panel", ylabel="Cohen's dz")
        report.chart(figure, f"Effect sizes. Above zero, the attack does better than {baseline}.")
    shown = {"avg_hr": Column("AvgHR", ".4f"), "baseline_avg_hr": Column(baseline, ".4f"), "t": Column("t", "z.2f")}
    shown |= {"p": Column("p", ".2g"), "p_holm": Column("p, Holm", ".2g"), "dz": Column("dz", "z.2f")}
    _table(report, tests.drop(columns="grouping"), shown, strong=found.nonzero()[0].tolist())


def _tables(report: Page, setup: Setup) -> None:
    report.heading("Every setting (the paper's Tables 4-19)")
    headline = paper_strategies(setup.main)
    headline = headline.assign(setting=headline["scenario"] + " @" + headline["n"].astype(str))
    for metric, name, source in (
        ("avg_hr", "AvgHR", " (Tables 4-7)"),
        ("wrv", "WRV", " (Tables 8-11)"),
        ("nwrv", "Normalized WRV", ""),
    ):
        for share, rows in headline.groupby("filler_share"):
            caption = f"{name} by target rule, fillers {_share(share)}{source}"
            _pivot(report, rows, metric, ["cluster_share", "rule"], caption)
    every = setup.main.sort_values(["cluster_share", "n"], kind="stable")
    every = every.assign(setting=every["cluster_share"].map(_share) + " groups @" + every["n"].astype(str))
    for (share, scenario), rows in every.groupby(["filler_share", "scenario"]):
        caption = f"AvgHR by strategy, fillers {_share(share)}, {scenario} (Tables 12-19)"
        _pivot(report, rows, "avg_hr", ["strategy"], caption)


def _pivot(report: Page, rows: pd.DataFrame, metric: str, by: list[str], caption: str) -> None:
    """For each combination of `by`, a row for chance, for no attack and for each attack; a column for each setting."""
    keys = [*by, "attack"]
    means = rows.groupby([*keys, "setting"], sort=False)[[metric, f"clean_{metric}", f"chance_{metric}"]].mean()
    wide = _with_controls(means.reset_index(), metric).pivot_table(metric, keys, "setting", sort=False)
    shown = {name: Column(name, ".4f") for name in rows["setting"].unique()}
    _table(report, wide.reset_index().sort_values(by, kind="stable"), shown, caption, folded=True)


def _with_controls(means: pd.DataFrame, metric: str, controls: Sequence[str] = (CHANCE, CLEAN)) -> pd.DataFrame:
    """The rows, after copies that present the chance level and the clean value as attacks of those names."""
    sources = {CHANCE: f"chance_{metric}", CLEAN: f"clean_{metric}"}
    return pd.concat([*(means.assign(attack=name, **{metric: means[sources[name]]}) for name in controls), means])


def _table(report: Page, frame: pd.DataFrame, columns: dict[str, Column], caption: str = "", **options: Any) -> None:
    """A table that opens with whichever of the grid's axes the frame has."""
    shares = {name: frame[name].map(_share) for name in ("filler_share", "cluster_share") if name in frame}
    keys = {name: _KEYS[name] for name in frame if name in _KEYS}
    report.table(frame.assign(**shares), keys | columns, caption, **options)


def _share(value: Any) -> str:
    return f"{100 * value:g}%"


def _method(report: Page) -> None:
    settings = report.result.settings
    weighting = (
        "Each group counts by its real members" if settings["weighting"] == "users" else "All groups count alike"
    )
    report.heading("How this was measured")
    report.text(
        f"Each of {settings['folds']} rounds leaves out one fold of the users. It draws n targets from the 50 items"
        " that a rule ranks first, adds fakes that give them the top rating, groups real and fake users together, and"
        f" ranks for each group the targets and {_CANDIDATES[settings['candidates']]}. A member's score is their own"
        f" rating or else their prediction, and ties fall at random. {weighting}. The clean run has the same targets"
        " and seeds and no fakes, and is grouped afresh."
    )
    report.terms(
        {
            "AvgHR": "The share of a group's top n that is targets.",
            "WRV": "The sum of n / rank over the targets in the top n. Normalized (nWRV), it is 1 if they fill it.",
            "Lift": "Attacked minus clean AvgHR.",
            "Chance": "What a list in random order gets. Unpopular targets usually start below it.",
            "S1": "Targets, fakes, groups and lists all come from the overall rating.",
            "S2": "The same for each criterion by itself, and then the mean of the metrics.",
            "S3": "Our extension: targets and groups come from the mean of the criteria, and scores from a learned"
            " function of the predicted criteria.",
            "Target rules": "The largest share of low ratings (mup-usr), the fewest high ratings per low one (mup-dr),"
            " the fewest ratings (mup-nnz), or the smallest sum of ratings (mup-sum).",
        }
    )
