from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import recproof as rp
from recproof.attacks import ATTACKS
from recproof.cli import run
from recproof.data import demo
from recproof.defenses import DEFENSES
from recproof.protocols import Defense, Verdict
from recproof.report import render
from tests.doubles import ItemMean, from_dense, rescaled

RATINGS = demo(60, 40, criteria=2)
POISONED = RATINGS.inject(ATTACKS.create("love-hate").fit(RATINGS).generate([7, 8, 9], [10] * 12, 0))
FAKES = POISONED.ratings.users[POISONED.fake].tolist()
GRID = {"rules": ["mup-nnz"], "lengths": [3], "filler_shares": [0.2], "cluster_shares": [0.1], "folds": 2}


class Oracle(Defense):
    def _apply(self, ratings):
        return Verdict(np.isin(ratings.users, RATINGS.users)[ratings.rows])


class Accuses:
    """A user's own defense. It names the fakes, and leaves every weight alone."""

    def apply(self, ratings):
        self.fake = ~np.isin(ratings.users, RATINGS.users)
        return ratings

    def flags(self):
        return self.fake


@pytest.mark.parametrize("defense", [Oracle(), Accuses()])
@pytest.mark.parametrize("strategy", ["average", "least-misery", "approval"])
def test_without_the_fakes_the_lists_are_those_of_clean_data(defense, strategy):
    clean = rp.recommend_groups(RATINGS, groups=5, strategy=strategy)
    defended = rp.recommend_groups(POISONED.ratings, groups=5, strategy=strategy, defense=defense)
    pd.testing.assert_frame_equal(defended.table, clean.table)
    pd.testing.assert_frame_equal(defended.members, clean.members)
    assert defended.removed == tuple(sorted(FAKES))


def test_a_removed_member_has_no_vote_and_a_group_of_such_has_no_list():
    members = {"mixed": ["03", "04", *FAKES], "fakes": FAKES[:2]}
    attacked, defended = (rp.recommend_groups(POISONED.ratings, members, n=3, defense=d) for d in ("none", Oracle()))
    assert set(attacked.table.query("group == 'mixed'")["item"]) == {"07", "08", "09"}
    pd.testing.assert_frame_equal(defended.table, rp.recommend_groups(RATINGS, {"mixed": ["03", "04"]}, n=3).table)
    assert "removes 12 of the accounts" in defended.notes[-2]
    assert "1 of the groups with no member and no list ('fakes')" in defended.notes[-1]
    with pytest.raises(rp.InputError, match="removes every member"):
        rp.recommend_groups(POISONED.ratings, {"fakes": FAKES}, defense=Oracle())


def test_a_distrusted_rating_is_no_vote_but_its_item_stays_rated():
    class DoubtsFives(Defense):
        def _apply(self, ratings):
            return Verdict(ratings.matrix.data < 5)

    ratings = from_dense([[5, 2, 0], [1, 2, 3], [1, 2, 3]])
    settings = {"members": {"one": ["0"]}, "model": ItemMean(0), "defense": DoubtsFives()}
    assert rp.recommend_groups(ratings, **settings, skip_rated_by="none").table["score"].tolist() == [3, 2, 1]
    assert rp.recommend_groups(ratings, **settings).table["item"].tolist() == ["2"]


@pytest.mark.parametrize("name", DEFENSES)
def test_every_defense_gives_lists_that_ignore_the_scale(name):
    lists = (
        rp.recommend_groups(data, groups=3, n=2, model=ItemMean(), defense=DEFENSES.tiny(name)).table
        for data in (rescaled(RATINGS, 1, 5), rescaled(RATINGS, 0, 100))
    )
    np.testing.assert_allclose(*(table["score"] for table in lists), rtol=1e-3)


def test_in_the_papers_experiment_removing_the_fakes_removes_the_whole_lift():
    result = rp.reproduce_mc_gsa(RATINGS, defenses=["none", Oracle()], device="cpu", **GRID)
    bare, defended = (rows for _, rows in result.table.groupby("defense", sort=False))
    assert bare["avg_hr_lift"].mean() > 0.02
    assert (defended[["avg_hr_lift", "wrv_lift", "users_with_fakes", "flagged", "caught"]] == [0, 0, 0, 0, 1]).all(
        axis=None
    )
    assert "user-knn behind Oracle, 10% fake accounts" in render(result)


def test_a_saved_result_without_defenses_has_a_page():
    result = rp.reproduce_mc_gsa(RATINGS, scenarios=["S1"], device="cpu", **GRID)
    tests = {"tests": result.tables["tests"].drop(columns="defense")}
    old = replace(result, table=result.table.drop(columns=["defense", "caught", "flagged"]), tables=tests)
    assert render(old) == render(result)


def test_the_commands(tmp_path, capsys):
    file = str(tmp_path / "ratings.csv")
    POISONED.ratings.to_frame().to_csv(file, index=False)
    assert run(["groups", file, "--groups", "4", "--defense", "pca-remove"]) == 0
    assert "pca-remove removes 7 of the accounts" in capsys.readouterr().err
    grid = ["--scenarios", "S1", "--rules", "mup-nnz", "--lengths", "3", "--filler-shares", "20%", "--folds", "2"]
    assert run(["reproduce", "mc-gsa", file, *grid, "--cluster-shares", "10%", "--defenses", "none,evidence"]) == 0
    assert "Fakes removed" in capsys.readouterr().out
