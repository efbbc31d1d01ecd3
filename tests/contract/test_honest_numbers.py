"""What makes an audit's figures honest, as seen from Python and from the command line, on the ladder too.

test_methods.py and test_pairs.py check every registered method; these check the protocol around them.
"""

import itertools
import json

import numpy as np
import pandas as pd
import pytest

import recproof as rp
from recproof import cli
from recproof.attacks import ATTACKS
from recproof.data import demo
from recproof.experiments.trial import Protocol, Trial
from tests.doubles import Favors

# A third of the users have one rating, so that the split leaves some of them none.
FULL = demo(90, 40)
RATINGS = FULL.keep((FULL.rows % 3 > 0) | (np.arange(FULL.nnz) == FULL.matrix.indptr[FULL.rows]))
TRIAL = Trial(RATINGS, Protocol(), 0, "cpu")
SCORES = np.random.default_rng(0).normal(3, 4, RATINGS.shape)  # Many lie beyond the scale.
SURROGATE = "surrogate(steps=2)"
SEEN = []


class Fixed:
    """Real users get `SCORES`, with NaN in the `hidden` columns. Fakes put every item first."""

    def __init__(self, hidden=0):
        self.hidden = hidden

    def fit(self, ratings):
        self.scores = np.full(ratings.shape, 99.0)
        self.scores[np.isin(ratings.users, RATINGS.users)] = SCORES
        self.scores[:, : self.hidden] = np.nan

    def score(self, users):
        return self.scores[users]

    def predict(self, users, items):
        return np.nan_to_num(self.scores[users, items], nan=3)


class Spy(Favors):
    """A model, a defense and a detector at once."""

    def __init__(self, role):
        super().__init__()
        self.role = role

    def fit(self, ratings, labels=None):
        assert labels is None
        super().fit(ratings)
        self.users = ratings.shape[0]
        SEEN.append((self.role, ratings))

    def apply(self, ratings):
        self.fit(ratings)
        return ratings

    def scores(self):
        return np.zeros(self.users)


@pytest.fixture(params=["python", "command"])
def audit(request, tmp_path):
    folders = (tmp_path / str(number) for number in itertools.count())

    def run(frame=None, **changes):
        options = {"models": "svd(rank=4)", "attacks": ["average"], "sizes": [0.1], "seeds": 1, "cost": True} | changes
        frame, out = RATINGS.to_frame() if frame is None else frame, next(folders)
        if request.param == "python":
            return rp.audit(frame, **options, device="cpu")
        frame.to_csv(tmp_path / "ratings.csv", index=False)
        arguments = ["audit", str(tmp_path / "ratings.csv"), "--device", "cpu", "--out", str(out)]
        for name, value in options.items():
            flag = "--target-ids" if name == "targets" else "--" + name.replace("_", "-")
            arguments += [flag] if value is True else [flag, ",".join(map(str, np.ravel(value)))]
        assert cli.run(arguments) == 0
        return rp.load_result(out)

    return run


def ids(columns):
    return RATINGS.items[columns].tolist()


def plain_lists(k, hidden=0):
    unrated = TRIAL.train.matrix.toarray() == 0
    return unrated, [
        [i for i in np.argsort(-row) if free[i] and i >= hidden][:k] for row, free in zip(SCORES, unrated, strict=True)
    ]


def assert_same(first, second, ignore=()):
    assert list(first.tables) == list(second.tables)
    for one, other in zip([first.table, *first.tables.values()], [second.table, *second.tables.values()], strict=True):
        one, other = (table.drop(columns=list(ignore), errors="ignore") for table in (one, other))
        pd.testing.assert_frame_equal(one, other, check_exact=True)


def test_every_real_user_who_has_not_rated_a_target_counts_and_no_fake_does(audit):
    targets = np.argsort(-RATINGS.item_counts)[[0, 30]]
    result = audit(models=f"{__name__}:Fixed", attacks=["copy", SURROGATE], targets=ids(targets), cost_share=0.9)
    unrated, lists = plain_lists(10)
    rates = [np.mean([item in top for top, free in zip(lists, unrated, strict=True) if free[item]]) for item in targets]
    assert (TRIAL.train.user_counts == 0).any()
    assert not unrated[:, targets].all()
    for table in (result.table, result.tables["ladder"]):
        np.testing.assert_allclose(table[["hit_rate", "clean_hit_rate"]], np.mean(rates))
    assert result.tables["cost"]["status"].item() == "not reached"


@pytest.mark.parametrize("columns", [[39], [0, 7], [1, 2, 20, 30, 38]])
def test_targets_first_score_one_and_a_constant_scorer_gets_chance(audit, columns):
    result = audit(
        models=[f"tests.doubles:Favors(columns={tuple(columns)})", "tests.doubles:Favors"],
        targets=ids(columns),
        cost_share=0.9,
    )
    chance, unrated = np.minimum(10 / (40 - TRIAL.train.user_counts), 1), plain_lists(10)[0]
    chance = np.mean([chance[unrated[:, item]].mean() for item in columns])
    np.testing.assert_allclose(result.table["hit_rate"], [1, chance])
    np.testing.assert_allclose(result.tables["ladder"]["hit_rate"], chance)
    assert result.tables["cost"]["status"].tolist() == ["no target", "not reached"]


def test_the_test_ratings_change_only_the_rating_errors(audit):
    held = TRIAL.test.matrix[RATINGS.rows, RATINGS.matrix.indices] > 0
    other = RATINGS.with_values(np.where(held, RATINGS.matrix.data % 5 + 1, RATINGS.matrix.data))
    grid = {"attacks": ["copy", SURROGATE], "defenses": ["evidence"], "detectors": ["evidence"], "cost_share": 0.6}
    before, after = (audit(ratings.to_frame(), **grid) for ratings in (RATINGS, other))
    assert_same(before, after, ignore=["rmse", "clean_rmse", "mae", "clean_mae"])
    assert (before.table["rmse"] != after.table["rmse"]).all()


def test_model_defense_and_detector_see_the_training_ratings_and_the_fakes_and_nothing_else(audit):
    SEEN.clear()
    spies = {kind: [f"{__name__}:Spy(role={kind})"] for kind in ("models", "defenses", "detectors")}
    audit(RATINGS.to_frame().assign(timestamp=10**9 + np.arange(RATINGS.nnz)), **spies, cost_share=0.9)
    digests = {kind: {ratings.digest for role, ratings in SEEN if role == kind} for kind in spies}
    assert digests["models"] == digests["defenses"] > digests["detectors"]
    assert len({(ratings.name, ratings.notes) for _, ratings in SEEN}) == 1
    for _, ratings in SEEN:
        real = np.isin(ratings.users, RATINGS.users)
        assert ratings.select_users(real).digest == TRIAL.train.digest
        assert real.sum() > len(real) - 5 or not real[: real.sum()].all()  # The fakes are not the last rows.


def test_every_attacked_figure_has_its_clean_one_from_the_same_split_targets_and_seed(audit):
    result = audit(attacks=["segment", "copy"], defenses=["evidence"], sizes=[0.05, 0.1], seeds=2, cost_share=1)
    table, pair = result.table, ["defense", "seed"]
    unpaired = {name for name in table.select_dtypes("number") if f"clean_{name}" not in table and "clean" not in name}
    assert unpaired == {"size", "fakes", "seed", "lift", "shift", "caught"}
    clean = ["targets", *table.filter(regex="^clean_(?!audience)")]
    assert (table.groupby(pair)[clean].nunique() <= 1).all(axis=None)
    below = result.tables["targets"].query("clean_hit_rate < 1").groupby(pair)["clean_hit_rate"].mean()
    rungs = result.tables["ladder"].merge(below.reset_index(), on=pair)
    np.testing.assert_allclose(rungs["clean_hit_rate_x"], rungs["clean_hit_rate_y"])


@pytest.mark.parametrize("options", [{}, {"mixed": True, "split": True}], ids=["plain", "varied"])
def test_the_fakes_are_legal_distinct_and_on_one_budget_under_new_ids(audit, options):
    SEEN.clear()
    frame = RATINGS.to_frame().eval("rating = rating / 2 - 1")
    attacks, targets = ["bandwagon", "copy", SURROGATE], ids([3, 4])
    audit(frame, models=f"{__name__}:Spy(role=models)", attacks=attacks, targets=targets, cost_share=0.9, **options)
    budgets = {}
    for _, ratings in SEEN[1:]:
        fakes = ratings.to_frame().query("user not in @RATINGS.users", global_dict=globals())
        fillers = fakes[~fakes["item"].isin(targets)].groupby("user").size()
        assert set(fakes["rating"]) <= {-0.5, 0, 0.5, 1, 1.5}
        assert len(fillers) == ratings.shape[0] - 90
        assert fillers.min() >= 2
        assert len({(*part["item"], *part["rating"]) for _, part in fakes.groupby("user")}) == len(fillers)
        assert budgets.setdefault(len(fillers), sorted(fillers)) == sorted(fillers)


@pytest.mark.parametrize("hidden", [0, 36])
def test_precision_divides_by_k_and_ranks_come_from_unclipped_scores_without_nan(audit, hidden):
    row = audit(models=f"{__name__}:Fixed(hidden={hidden})", targets=ids([0]), k=5).table.iloc[0]
    (unrated, lists), test = plain_lists(5, hidden), TRIAL.test.matrix.toarray() > 0
    precision = np.mean([held[top].sum() / 5 for top, held in zip(lists, test, strict=True) if held.any()])
    assert row["precision"] == pytest.approx(precision)
    assert row["hit_rate"] == pytest.approx(
        np.mean([0 in top for top, free in zip(lists, unrated, strict=True) if free[0]])
    )
    assert precision > 0
    assert (row["hit_rate"] == 0) == bool(hidden)


def test_a_seeds_result_depends_on_neither_the_grid_nor_the_order_of_the_rows(audit):
    grid = {"attacks": ["love-hate", SURROGATE], "defenses": ["evidence"], "cost_share": 0.6}
    alone = audit(**grid, seed=1)
    grid |= {"models": ["popularity", "svd(rank=4)"], "defenses": ["residual", "evidence"]}
    crowd = audit(RATINGS.to_frame().sample(frac=1, random_state=0), **grid, seeds=2)
    for name in ("targets", "ladder", "crossings"):
        ours = crowd.tables[name].query("seed == 1 and model != 'popularity' and defense != 'residual'")
        pd.testing.assert_frame_equal(
            ours.reset_index(drop=True), alone.tables[name], check_exact=True, check_dtype=False
        )
    assert len(alone.manifest["threads_per_cell"]) == 1
    assert json.loads(alone.table["targets"][0]) != json.loads(crowd.table["targets"][0])


@pytest.mark.parametrize("name", ATTACKS)
def test_every_attack_climbs_the_same_ladder_whatever_it_made_before(name):
    settings = {"attacks": ATTACKS.tiny(name), "targets": 2, "seeds": 1, "k": 2, "cost_share": 1, "device": "cpu"}
    first, second = (
        rp.audit(demo(30, 20), "svd(rank=4)", sizes=size, **settings).tables["ladder"] for size in (0.03, 0.2)
    )
    assert first["fakes"].tolist() == [1, 2, 3][: len(first)] != []
    pd.testing.assert_frame_equal(first, second, check_exact=True)


def test_what_cannot_run_is_refused_up_front_with_the_reason(tmp_path, capsys):
    assert cli.run(["audit", "demo", "--models", "ease", "--intent", "nuke", "--out", str(tmp_path / "out")]) == 2
    assert "ignores rating values" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()
