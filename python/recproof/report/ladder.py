"""The ladder's part of an audit's page."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from recproof.experiments.ladder import rung_counts
from recproof.experiments.results import Result
from recproof.report import charts
from recproof.report.audit_cost import cost_table, overall
from recproof.report.audit_summary import victims
from recproof.report.page import Page

_COLORS = (charts.COLORS[1], charts.COLORS[0], *charts.COLORS[2:])


def add_ladder(report: Page) -> None:
    result = report.result
    if len(overall(result, "ladder")):
        report.chart(
            ladder_chart(result),
            "Each line is one seed's strongest attack, which adds accounts until it crosses the dashed line.",
        )
    report.table(*cost_table(result), "The cost to break: the median over the seeds, and their range.")


def ladder_chart(result: Result) -> Figure:
    """A panel for each model and defense, and in it each seed's climb."""
    settings, users = result.settings, result.manifest["data"]["users"]
    rungs = overall(result, "ladder")
    push = rungs["intent"] == "push"
    rungs = rungs.assign(
        victim=victims(rungs), reach=rungs["hit_rate"].where(push, rungs["clean_hit_rate"] - rungs["hit_rate"])
    )
    moved = (
        "with a target in" if push.all() else "who gain or lose a target in" if push.any() else "who lose a target from"
    )
    labels = f"Fake accounts among {users:,} real users", f"Users {moved} their top {settings['k']}"
    share, counts = settings["cost"]["share"], rung_counts(users)
    with charts.panels(rungs, "victim", *labels) as (figure, parts):
        for axes, part in parts:
            color = _COLORS[list(settings["defenses"]).index(part["defense"].iloc[0]) % len(_COLORS)]
            for _, climbs in part.groupby("seed"):
                _draw_best(axes, climbs, color)
            axes.axhline(share, color=charts.GRAYS[0], ls="--", lw=1)
            axes.set(xscale="log", xlim=(counts[0] / 1.2, counts[-1] * 1.2))
            axes.minorticks_off()
            ticks = counts[:: 1 if len(parts) <= 2 and counts[-1] < 1000 else 3]
            axes.set_xticks(ticks, [f"{count:,}" for count in ticks])
            charts.as_percent(axes, "y")
        figure.axes[0].set_ylim(min(0, rungs["reach"].min()), 1.1 * max(rungs["reach"].max(), 1.5 * share))
    return figure


def _draw_best(axes: Axes, climbs: pd.DataFrame, color: str) -> None:
    """Of one seed's attacks, the one that crossed first, or else came closest."""
    crossed = climbs[climbs["crossed"]].sort_values(["fakes", "reach"], ascending=[True, False])
    attack = crossed["attack"].iloc[0] if len(crossed) else climbs["attack"].iloc[int(climbs["reach"].argmax())]
    climb = climbs[climbs["attack"] == attack]
    axes.plot(climb["fakes"], climb["reach"], color=color, lw=1.5, alpha=0.6, marker="o", ms=2.5)
    axes.plot(crossed["fakes"][:1], crossed["reach"][:1], "o", color=color, mec="white", ms=8, zorder=3)
