import numpy as np
import pytest

import recproof as rp
from recproof.data import demo
from recproof.protocols import Defense, Verdict
from recproof.report import render
from recproof.report.audit_answers import gate
from recproof.report.audit_cost import defense_worth
from tests.doubles import Favors, ItemMean

RATINGS = demo(200, 150, 4000)


class Removes(Defense):
    """It accuses this share of the fakes, and this many real users."""

    fakes: float = 1.0
    real: int = 0

    def _apply(self, ratings):
        fakes = np.flatnonzero(~np.isin(ratings.users, RATINGS.users))
        self.flagged = np.isin(ratings.users, RATINGS.users[: self.real])
        self.flagged[fakes[: round(self.fakes * len(fakes))]] = True
        return Verdict(~self.flagged[ratings.rows])

    def flags(self):
        return self.flagged


def audit(defenses, ratings=RATINGS, **changes):
    settings = {"models": ItemMean(), "attacks": "average", "sizes": [0.05, 0.1], "seeds": 2, "cost": True}
    return rp.audit(ratings, defenses=defenses, **settings | changes, device="cpu")


def test_a_perfect_defense():
    result = audit({"guard": Removes()})
    row, (count, caught, defense) = result.tables["cost"].iloc[0], rp.answers(result).values()
    assert count.startswith(f"{row['fakes']:.0f}, or {row['fakes'] / 2:g}% of the users. To put a target in the top 10")
    assert "Behind guard: not reached with up to 20 accounts." in count
    assert caught.startswith("Yes. Of the strongest attack, average, guard flags 100% at 10 and 100% at 20 fakes.")
    assert caught.endswith("It flags no real user.")
    assert defense.startswith('Use "guard". ')
    assert "Behind guard, none moves it at 10 or 20 fakes. With no attack, it changes RMSE by +0.0%" in defense


def test_a_useless_defense_is_not_recommended():
    _, caught, defense = rp.answers(audit({"guard": Removes(fakes=0)})).values()
    assert caught.startswith("No. ")
    assert defense.startswith("None of those tried. ")


def test_a_defense_that_misses_one_attack_has_gaps():
    class MissesShortProfiles(Removes):
        def _apply(self, ratings):
            self.fakes = float(ratings.user_counts[~np.isin(ratings.users, RATINGS.users)].max(initial=0) > 5)
            return super()._apply(ratings)

    result = audit(MissesShortProfiles(), attacks=["average", "copy", "targets-only"], sizes=0.1)
    _, caught, defense = rp.answers(result).values()
    assert "targets-only" in caught
    assert "helps, with gaps" in defense
    assert "It stops 2 of the 3 campaigns that worked." in defense


def test_a_cheap_defense_beats_a_costly_one_that_does_as_well_and_a_price_is_named():
    result = audit({"none": "none", "harsh": Removes(real=150), "fair": Removes()}, cost=False)
    assert list(rp.answers(result).values())[-1].startswith('Use "fair". ')
    rmse = result.table.groupby("defense")["clean_rmse"].mean()
    change = defense_worth(result).set_index("defense").loc["harsh", "rmse_change"]
    assert change == pytest.approx(rmse["harsh"] / rmse["none"] - 1)
    _, caught, defense = rp.answers(audit({"harsh": Removes(real=150)})).values()
    assert "up to 75.00% of the real users, and 75.00% when there is no attack" in caught
    assert defense.startswith('Use "harsh", at a price. ')


def test_no_defense_is_recommended_where_no_attack_works():
    assert list(rp.answers(audit({"guard": Removes()}, models=Favors())).values())[-1].startswith("None, against")


@pytest.mark.parametrize(
    "changes",
    [
        {"models": [ItemMean(), "svd(rank=2)"], "attacks": ["copy", "average(intent=nuke)"], "cost_by": "popularity"},
        {"ratings": rp.load(RATINGS.to_frame()[["user", "item"]]), "models": None, "detectors": "pca"},
        {"targets": ["003", "077"], "joint": False, "cost_by": "target", "cost_share": 1},
    ],
    ids=["both intents", "implicit", "separate"],
)
def test_every_kind_of_audit_has_three_answers_and_a_page(changes):
    result = audit(["hide-rare", "evidence"], seeds=1, **changes)
    assert len(rp.answers(result)) == 3
    assert "nan" not in " ".join(rp.answers(result).values())
    assert render(result).count("<section>") == 3


def test_sizes_that_round_to_one_count_are_one_campaign():
    guard, attacks = {"guard": Removes(fakes=0)}, ["average", "copy"]
    alike, single = (audit(guard, attacks=attacks, sizes=sizes) for sizes in ([0.1, 0.101], 0.1))
    assert rp.answers(alike) == rp.answers(single)


def test_the_gate_calls_a_nukes_harm_a_fall():
    assert "or a nuke's fall, is above 0" in gate(audit("none", intent="nuke", cost=False, fail_above=0))
