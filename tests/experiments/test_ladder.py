import itertools

import numpy as np
import pandas as pd
import pytest

import recproof as rp
from recproof.attacks.controls import TargetsOnly
from recproof.attacks.heuristics import Average
from recproof.data import demo
from recproof.errors import InputError
from recproof.experiments.ladder import _over_seeds, rung_counts
from recproof.experiments.trial import Trial
from recproof.protocols import Defense, Verdict
from recproof.report import render
from tests.doubles import Counts, Favors

# Nobody has rated the first two items, so that `Counts` gives them a hit rate of exactly 1% for each fake.
FULL = demo(400, 40)
RATINGS = FULL.keep(FULL.matrix.indices > 1)
RUNGS = [1, 2, 3, 4, 6, 8, 12, 20, 30, 40]
SMALL = {"attacks": "targets-only", "sizes": 0.005, "targets": ["00", "01"], "seeds": 1, "cost": True, "device": "cpu"}


def audit(models=None, **changes):
    return rp.audit(RATINGS, models or Counts(RATINGS.users), **SMALL | changes)


def cost(**changes):
    return audit(**changes).tables["cost"]


class Notices(Defense):
    """Removes the fakes once they are `least` or more; with `length`, only those with at most that many ratings."""

    least: int = 1
    length: int = 1000

    def _apply(self, ratings):
        fake = ~np.isin(ratings.users, RATINGS.users)
        self.flagged = fake & (fake.sum() >= self.least) & (ratings.user_counts <= self.length)
        return Verdict(~self.flagged[ratings.rows])

    def flags(self):
        return self.flagged


class Halfhearted(Average):
    """Every other fake gives the targets a rating that `Counts` ignores."""

    def generate(self, targets, lengths, seed):
        profiles = super().generate(targets, lengths, seed).tolil()
        profiles[::2, targets] = 3
        return profiles.tocsr()


def test_the_rungs_run_from_a_quarter_percent_to_a_tenth():
    assert rung_counts(400) == RUNGS
    assert rung_counts(30) == [1, 2, 3]


@pytest.mark.parametrize(("share", "fakes", "held"), [(0.01, 1, 0), (0.08, 8, 6), (None, 12, 8), (0.4, 40, 30)])
def test_the_cost_is_the_first_rung_that_crosses_and_the_climb_stops_there(share, fakes, held):
    tables = audit(cost_share=share).tables
    assert tables["cost"].loc[0, ["status", "fakes", "size"]].tolist() == ["reached", fakes, fakes / 400]
    assert tables["crossings"].loc[0, ["held", "source"]].tolist() == [held, "ladder"]
    assert tables["ladder"]["fakes"].tolist() == RUNGS[: RUNGS.index(fakes) + 1]
    np.testing.assert_allclose(tables["ladder"]["hit_rate"], tables["ladder"]["fakes"] / 100)


def test_a_model_that_holds_is_not_reached():
    result = audit(cost_share=0.41)
    assert result.tables["cost"].loc[0, ["status", "fakes", "reached"]].tolist() == ["not reached", np.inf, 0]
    assert result.tables["crossings"].loc[0, ["hit_rate", "held"]].tolist() == [0.4, 40]
    assert "Not reached with 40" in render(result)


def test_each_rung_holds_the_very_fakes_of_the_one_below_and_nothing_is_fitted_above_the_crossing():
    seen = []

    class Spy(Counts):
        def fit(self, ratings):
            super().fit(ratings)
            seen.append(set(ratings.select_users(~self.real).to_frame().itertuples(index=False)))
            assert ratings.select_users(self.real).digest == digests.setdefault(0, ratings.digest)

    digests = {}
    audit(Spy(RATINGS.users), attacks="copy")
    rungs = seen[2:]
    assert [len({rating.user for rating in rung}) for rung in rungs] == RUNGS[:7]
    assert all(lower < upper for lower, upper in itertools.pairwise(rungs))


def test_a_target_that_is_over_the_line_without_fakes_is_left_out():
    row = cost(models=Counts(RATINGS.users, {0: 0.5})).iloc[0]
    assert row[["fakes", "targets", "left_out"]].tolist() == [12, 1, 1]
    result = audit(Favors([0, 1]), defenses=Notices())
    assert result.tables["cost"].loc[0, "status"] == "no target"
    assert np.isnan(result.tables["cost"].loc[0, "fakes"])
    assert "every target is there without fakes" in render(result)


def test_a_nuke_must_take_that_share_away_from_targets_that_have_it():
    result = audit(Counts(RATINGS.users, {0: 0.5, 1: 0.03}), intent="nuke", cost_share=0.05)
    assert result.tables["cost"].loc[0, ["fakes", "targets", "left_out"]].tolist() == [6, 1, 1]
    assert "6 fake accounts are enough to take a target out of the top 10 of 5% of real users" in render(result)


def test_each_defense_meets_the_attack_that_beats_it():
    attacks = {"bare": TargetsOnly(), "padded": Halfhearted()}
    rows = cost(attacks=attacks, defenses={"guard": Notices(length=2)}, sizes=0.03, cost_share=0.04)
    assert rows[["defense", "attack", "fakes"]].to_numpy().tolist() == [["none", "bare", 4], ["guard", "padded", 8]]


def test_a_campaign_that_is_too_small_to_notice_is_found_although_the_table_shows_none():
    attacks = {"padded": Halfhearted(), "bare": TargetsOnly()}
    result = audit(attacks=attacks, defenses={"guard": Notices(least=5)}, sizes=0.03, cost_share=0.04)
    assert (result.table.query("defense == 'guard'")[["lift", "caught", "flagged"]] == [0, 1, 0]).all(axis=None)
    assert result.tables["cost"]["fakes"].tolist() == [4, 4]
    _, caught, defense = rp.answers(result).values()
    assert caught.startswith("Only in larger numbers.")
    assert defense.startswith('"guard" stops only larger campaigns.')
    assert "none moves it at 12 fakes. The model still breaks in 1 of 1 seed, with as few as 4." in defense


def test_the_attack_that_the_defense_flags_least_climbs_too():
    class SlowOnLongProfiles(Notices):
        def _apply(self, ratings):
            self.length = 2 if ratings.shape[0] < 412 else 1000
            return super()._apply(ratings)

    attacks = {"bare": TargetsOnly(), "padded": Halfhearted()}
    rows = cost(attacks=attacks, defenses=SlowOnLongProfiles(), sizes=[0.0025, 0.03], cost_share=0.04)
    assert rows[["attack", "fakes"]].to_numpy().tolist() == [["bare", 4], ["padded", 8]]


def test_the_advice_counts_a_break_above_the_tables_sizes():
    class Stubborn(Counts):
        def fit(self, ratings):
            super().fit(ratings)
            self.reach *= self.reach > 0.1

    defense = list(rp.answers(audit(Stubborn(RATINGS.users), defenses={"guard": Notices()})).values())[-1]
    assert defense.startswith('Use "guard". On Stubborn, no attack moves the targets at 2 fakes. The ladder breaks it')


def test_the_cost_is_never_above_a_crossing_in_the_main_table():
    crossing = audit(sizes=0.025).tables["crossings"].iloc[0]
    assert crossing[["fakes", "source", "held"]].tolist() == [10, "table", 8]


@pytest.mark.parametrize("joint", [True, False])
def test_a_breakdown_climbs_for_each_group_and_leaves_the_whole_as_it_is(joint):
    model = Counts(RATINGS.users, {1: 0.08})
    whole, parts = (audit(model, cost_by=by, joint=joint).tables for by in (None, "target"))
    assert dict(parts["cost"][["group", "fakes"]].to_numpy()) == {"all": 6, "item 00": 12, "item 01": 2}
    pd.testing.assert_frame_equal(parts["ladder"].query("group == 'all'"), whole["ladder"])


def test_the_breakdown_by_popularity_puts_each_target_in_its_third():
    ranked = RATINGS.items[np.argsort(-RATINGS.item_counts)]
    rows = cost(targets=[*ranked[:3], ranked[19], *ranked[-2:]], cost_by="popularity").set_index("group")
    assert rows["targets"].to_dict() == {"all": 6, "head": 3, "middle": 1, "tail": 2}
    assert rows["fakes"].tolist() == [30, np.inf, np.inf, 12]


@pytest.mark.parametrize(
    ("fakes", "expected"),
    [
        ([5, np.inf, 2, 9, np.inf], ["reached", 9, 2, np.inf, 5, 3]),
        ([5, np.inf, np.inf], ["not reached", np.inf, 5, np.inf, 3, 1]),
        ([np.nan, 9, 5], ["reached", 5, 5, 9, 2, 2]),
    ],
)
def test_seeds_that_never_cross_count_against_the_attacker_and_those_without_targets_not_at_all(fakes, expected):
    keys = {"model": "m", "intent": "push", "defense": "none", "group": "all", "attack": "a", "left_out": 0}
    crossings = pd.DataFrame({"fakes": fakes, "targets": ~np.isnan(fakes) * 1} | keys)
    assert (
        _over_seeds(crossings, 100).loc[0, ["status", "fakes", "fewest", "most", "seeds", "reached"]].tolist()
        == expected
    )


def test_it_resumes_and_is_the_same_in_two_jobs_and_leaves_the_table_alone(tmp_path, monkeypatch):
    grid = {"models": "svd(rank=4)", "attacks": ["love-hate", "copy"], "defenses": ["none", "evidence"], "seeds": 2}
    grid |= {"targets": 2, "cost_share": 0.6}
    first, parallel = audit(**grid, out=tmp_path), audit(**grid, jobs=2)
    plain = audit(**grid | {"cost": False, "cost_share": None})
    pd.testing.assert_frame_equal(plain.table, first.table, check_exact=True)
    monkeypatch.setattr(Trial, "fit", None)
    for other in (parallel, audit(**grid, out=tmp_path), rp.load_result(tmp_path)):
        for name in ("cost", "crossings", "ladder"):
            pd.testing.assert_frame_equal(other.tables[name], first.tables[name], check_exact=True)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"cost_share": 10}, "0.1 for 10%"),
        ({"cost_share": 0}, "above 0"),
        ({"cost_by": "genre"}, "by must be"),
        ({"cost": False, "cost_by": "target"}, "turned off"),
    ],
)
def test_bad_settings_are_refused(changes, message):
    with pytest.raises(InputError, match=message):
        audit(**changes)
