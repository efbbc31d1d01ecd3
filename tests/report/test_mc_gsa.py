from dataclasses import replace

import pytest

import recproof as rp
from recproof.data import demo
from recproof.report import render
from recproof.report.mc_gsa_summary import setups

SMALL = {"rules": ["mup-nnz"], "lengths": [3], "filler_shares": [0.1, 0.2], "cluster_shares": [0.1], "folds": 3}


@pytest.fixture(scope="module")
def result():
    return rp.reproduce_mc_gsa(replace(demo(60, 40, criteria=2), name="<b>mine</b>"), device="cpu", **SMALL)


def with_lifts(result, lifts, rest, clean=None):
    strategies = result.table["strategy"]
    lift, before = strategies.map(lifts).fillna(rest), strategies.map(clean or {}).fillna(0.02)
    table = result.table.assign(clean_avg_hr=before, avg_hr=before + lift, avg_hr_lift=lift)
    return next(setups(replace(result, table=table)))


def test_the_finding_names_the_smallest_and_the_largest_lift(result):
    setup = with_lifts(result, {"borda": 0.01, "approval": 0.01, "least-misery": 0.3}, 0.1)
    assert setup.finding() == (
        "On this data approval resists best: 10% fake accounts move the targets' share of its lists from 2.0% to 3.0%."
    )
    assert setup.weakest() == (
        "The largest lift is under least-misery, from 2.0% to 32%. A list in random order holds 7.5% targets."
    )
    assert setup.close_to_best() == ["borda"]
    assert with_lifts(result, {}, 0).finding().startswith("No strategy gave way")


def test_a_strategy_that_is_unmoved_but_shows_many_targets_does_not_stand_alone(result):
    setup = with_lifts(result, {"approval": 0, "borda": 0.01}, 0.1, clean={"approval": 0.07})
    assert setup.finding().endswith("from 7.0% to 7.0%. But borda shows the fewest targets under attack, 3.0%.")


def test_the_page_has_the_papers_tables_and_figures(result):
    html = render(result)
    assert "<b>mine" not in html
    assert html.count("<svg") == 3
    assert [html.count(f"(Tables {numbers})") for numbers in ("4-7", "8-11", "12-19")] == [2, 2, 6]
    assert all(part in html for part in ("Figures 3-4", "Figures 5-6", "Where the fakes landed", "With random groups"))
    cell = result.table.query("scenario == 'S2' and grouping == 'kmeans' and filler_share == 0.2")
    cell = cell.query("attack == 'gsagen-loose-average' and strategy not in ['borda', 'copeland']")
    assert all(f">{cell[name].mean():.4f}<" in html for name in ("wrv", "clean_wrv", "chance_wrv", "nwrv", "avg_hr"))


def test_the_smallest_grid_and_several_setups_have_a_page():
    narrow = {"strategies": ["borda"], "groupings": ["random"], "sizes": [0.05, 0.1], "filler_shares": [0.2]}
    html = render(rp.reproduce_mc_gsa(demo(30, 20), attacks="average", device="cpu", **SMALL | narrow))
    assert html.count("Where the fakes landed") == 2
    assert "Figures 5-6" not in html
