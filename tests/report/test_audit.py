import dataclasses
import re

import numpy as np
import pytest

import recproof as rp
from recproof.data import demo
from recproof.report import render
from recproof.report.audit_summary import finding
from tests.doubles import Favors, ItemMean

RATINGS = demo(120, 90)


def audit(ratings=RATINGS, **changes):
    settings = {"models": ItemMean(), "attacks": ["average", "copy"], "sizes": [0.02, 0.1], "seeds": 3}
    return rp.audit(ratings, **settings | changes, device="cpu")


def test_the_page_opens_with_the_finding_and_needs_no_other_file():
    result = audit()
    html, worst = render(result), result.summary().sort_values("lift").iloc[-1]
    sentence = re.search("<h1>(.*)</h1>", html)[1]
    assert sentence.startswith(f"On ItemMean, the {worst['attack']} attack with 12 fake accounts (10% of users) put")
    assert f"of {worst['hit_rate']:.0%} of real users" in sentence
    assert html.index("<h1>") < html.index("<svg") < html.index("<table")
    assert "These ratings are synthetic" in html
    assert not re.search(r"https?:|<script|<link|src=", html)


def test_ids_and_names_stay_text():
    nasty = "<b>$x^{</b>&"
    ratings = dataclasses.replace(RATINGS, name=nasty, items=np.char.add(nasty, RATINGS.items))
    html = render(audit(ratings, models={nasty: ItemMean()}, attacks={nasty: "segment"}, targets=ratings.items[:2]))
    assert "<b>" not in html
    assert f"<td>&lt;b&gt;$x^{{&lt;/b&gt;&amp;{RATINGS.items[0]}</td>" in html


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"models": Favors()}, "No attack tried, with up to 12 fake accounts"),
        ({"intent": "nuke"}, "cut a target item"),
        ({"seeds": 1}, "in a single trial"),
        ({"seeds": 2, "sizes": 0.03}, "vary too much to be sure"),
        ({"defenses": {"none": "none", "guard": "none"}}, "Behind guard, the strongest attack"),
    ],
)
def test_the_finding_says_no_more_than_was_measured(changes, words):
    result = audit(**changes)
    assert words in finding(result)
    assert words in render(result)


def test_a_nuke_that_backfires_is_not_said_to_move_nothing():
    result = audit(intent="nuke")
    result.table[["clean_hit_rate", "hit_rate", "lift"]] = 0.2, 0.6, 0.4
    assert "buried the targets: they were in the top 10 of 60% of real users on ItemMean, against 20%" in finding(
        result
    )


def test_an_attack_that_works_only_behind_a_defense_is_the_finding():
    result = audit(defenses={"none": "none", "guard": "none"})
    result.table.loc[result.table["defense"] == "none", "lift"] = 0.0
    assert finding(result).startswith("On ItemMean behind guard, the")
    assert "Behind none" not in finding(result)
