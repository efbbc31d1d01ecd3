"""The page of an audit."""

import pandas as pd

from recproof.experiments.audit_methods import CONTROLS
from recproof.experiments.audit_tables import KEYS
from recproof.experiments.results import Result, summarize
from recproof.experiments.trial import Trial
from recproof.metrics.catalog import HEAD
from recproof.report import charts
from recproof.report.audit_answers import answers, gate, headline
from recproof.report.audit_cost import defense_tables
from recproof.report.audit_summary import (
    columns,
    finding,
    plural,
    ranked_attacks,
    sections,
    skipped,
    strongest,
    victims,
)
from recproof.report.detection import add_detection
from recproof.report.ladder import add_ladder
from recproof.report.page import Page
from recproof.report.tables import Column

_DIAGNOSTICS = {
    "variance_ratio": (
        "Variance ratio",
        "The spread of the generated codes over that of real users; near 0 is collapse.",
    ),
    "jaccard": ("Jaccard", "The mean overlap between the items of two fakes."),
    "mean_rating": ("Mean rating", "Of the fakes, without the targets."),
    "pop_sad_auc": ("Pop-SAD AUC", "How well a popularity-based detector finds them; 0.5 is chance."),
}
_VARIED = {
    "mixed": " The fakes mix two rating levels on the targets.",
    "split": " Each fake rates only one of the targets.",
}
_COST = (
    "The first rung at which the targets' mean hit rate crosses the line, on a ladder from 0.25% to 10% of the users"
    " whose every rung keeps the fakes of the one below. In each seed the attack that did best in the tables above"
    " climbs; behind a defense, so do the best one without it and the one that it flags least. If an attack in those"
    " tables crossed with fewer fakes, that number counts."
)


def page(result: Result) -> Page:
    report, summary = Page(result, "Shilling attack audit", headline(result)), result.summary()
    summary["victim"] = victims(summary)
    if cards := answers(result):
        report.cards(cards)
    if "failures" in result.tables:
        report.text(gate(result))
    for line in skipped(result):
        report.text(line)
    if "cost" in result.tables:
        add_ladder(report)
        report.heading("How far each attack goes")
    if report.finding != finding(result):
        report.text(finding(result))
    _curves(report, summary)
    if len(result.settings["defenses"]) > 1:
        report.heading("What each defense leaves, and what it costs")
        report.text("The worst case is the attack and size with the largest mean lift. Changes are paired by seed.")
        for title, frame, shown in defense_tables(result):
            report.heading(title, 3)
            report.table(frame, shown)
    report.heading("Every attack and size")
    report.text("Brackets hold 95% intervals over the seeds. The strongest attack comes first.")
    for title, clean, part in sections(result):
        report.heading(title, 3)
        report.text(clean)
        report.table(part, columns(result), strong=[strongest(part).name])
    if "detection" in result.tables:
        report.heading("The detectors")
        add_detection(report, result.tables["detection"], result.settings["k"], ranked_attacks(summary))
    _audience(report, summary)
    _targets(report, summary)
    _diagnostics(report, summary)
    _method(report)
    return report


def _curves(report: Page, summary: pd.DataFrame) -> None:
    k, worst = report.result.settings["k"], strongest(summary)["attack"]
    clean = summary.drop_duplicates(["victim", "attack"]).assign(size=0.0)
    for end in ("", "_low", "_high"):
        clean[f"hit_rate{end}"] = clean[f"clean_hit_rate{end}"]
    order = ranked_attacks(summary)
    figure = charts.lines(
        pd.concat([clean, summary]),
        "size",
        "hit_rate",
        "attack",
        panel="victim",
        xlabel="Fake accounts, as a share of real users",
        ylabel=f"Real users with a target in their top {k}",
        percent="xy",
        order=order,
        controls=CONTROLS,
        bands=[worst],
    )
    figure.axes[0].set_ylim(0, min(1.02, max(figure.axes[0].get_ylim()[1], 0.05)))
    seeds = len(report.result.settings["seeds"])
    caption = (
        f"Hit rate against attack size, over {plural(seeds, 'seed')}; the legend lists the strongest attack first."
    )
    if seeds > 1:
        caption += f" Shading is the 95% interval of {worst}."
    report.chart(figure, caption + " Dashed lines are controls." * any(name in order for name in CONTROLS))


def _audience(report: Page, summary: pd.DataFrame) -> None:
    if "audience_hit_rate" in summary:
        report.heading("Among the intended audience")
        report.text("These attacks aim at one segment of the users. This is the hit rate within it.")
        shown = {"victim": Column("Model"), "attack": Column("Attack"), "fakes": Column("Fakes", ",")}
        shown |= {"clean_audience_hit_rate": Column("Clean"), "audience_hit_rate": Column("Attacked", interval=True)}
        report.table(summary.dropna(subset="audience_hit_rate"), shown | {"hit_rate": Column("Attacked, all users")})


def _targets(report: Page, summary: pd.DataFrame) -> None:
    worst, table = strongest(summary), report.result.tables["targets"]
    rows = table[(table[list(KEYS)] == worst[list(KEYS)]).all(axis=1)].sort_values("raters", ascending=False)
    report.heading("Target by target")
    shown = {"item": Column("Item"), "seed": Column("Seed"), "raters": Column("Real ratings", ",")}
    shown |= {"clean_hit_rate": Column("Clean HR"), "hit_rate": Column("Attacked HR")}
    shown |= {"clean_rank": Column("Clean rank", ",.0f"), "rank": Column("Attacked rank", ",.0f")}
    attack = f"{worst['attack']} with {plural(worst['fakes'], 'fake account')}, on {worst['victim']}"
    if len(rows) > 10:
        with charts.panels(rows, None, "Real ratings of the target", "Hit rate") as (figure, [(axes, _)]):
            raters = rows["raters"].clip(lower=0.8)
            axes.vlines(raters, rows["clean_hit_rate"], rows["hit_rate"], color=charts.COLORS[0], lw=1, alpha=0.25)
            axes.plot(raters, rows["hit_rate"], "o", color=charts.COLORS[0], label="attacked")
            axes.plot(raters, rows["clean_hit_rate"], "o", color=charts.GRAYS[1], mfc="white", label="clean")
            axes.set(xscale="log", ylim=(-0.03, 1.03))
            axes.minorticks_off()
            axes.xaxis.set_major_formatter("{x:,g}")
            charts.as_percent(axes, "y")
        report.chart(figure, f"Each target of each seed against its popularity, under {attack}.")
    report.table(
        rows, shown | {"shift": Column("Shift", "+z.2f")}, f"The targets under {attack}", folded=len(rows) > 10
    )


def _diagnostics(report: Page, summary: pd.DataFrame) -> None:
    table, names = report.result.table, report.result.manifest["diagnostics"]
    if names:
        report.heading("Diversity of the generated profiles")
        report.text(
            "A generator that has collapsed makes profiles that are much alike, which a detector finds easily."
            " These are means over the seeds and sizes."
        )
        means = summarize(table.dropna(subset=names, how="all"), ["attack"], names)
        titles = {name: _DIAGNOSTICS[name][0] if name in _DIAGNOSTICS else name for name in names}
        report.table(means, {"attack": Column("Attack")} | {name: Column(title) for name, title in titles.items()})
        report.terms(dict(_DIAGNOSTICS[name] for name in names if name in _DIAGNOSTICS))


def _method(report: Page) -> None:
    settings = report.result.settings
    k, targets = settings["k"], settings["targets"]
    drawn = f"{plural(targets, 'drawn target')}" if isinstance(targets, int) else f"the targets {', '.join(targets)}"
    methods = [attack["settings"] for attack in settings["attacks"].values()]
    varied = [words for name, words in _VARIED.items() if all(method.get(name) for method in methods)]
    report.heading("How this was measured")
    report.text(
        f"Each seed holds out {Trial.test_share:.0%} of the real ratings and attacks {drawn},"
        f" {'all at once' if settings['joint'] else 'one at a time'}. Fakes join the training ratings only. The model"
        " is trained from scratch with and without them, on the same split and seed, and is told nothing about them."
        f"{''.join(varied)} A low figure means that these attacks failed, not that no attack can succeed."
    )
    report.terms(
        {
            f"HR@{k}": f"The share of real users with the target in their top {k}, among those who have not rated it,"
            " averaged over the targets. Every item that a user has not rated competes. Fakes are never counted.",
            "Lift": "Attacked minus clean hit rate, paired by seed.",
            "Rank": "The target's mean position among a user's unrated items.",
            "Shift": "The change in the target's predicted rating, on the data's own scale.",
            "RMSE, NDCG": f"The attacked model's error and NDCG@{k} on the real users' held-out ratings.",
            "Caught, flagged": "The shares of the fakes and of the real users whom a defense accuses.",
            "Coverage, tail": f"The share of the items that are in anyone's top {k}, and the share of the lists"
            f" that goes to items outside the most-rated {HEAD:.0%}.",
            "Controls": "copy adds the targets to real users' profiles, which is the best that imitation can do."
            " targets-only rates nothing else.",
        }
        | ({"Cost to break": _COST} if "cost" in settings else {})
    )
