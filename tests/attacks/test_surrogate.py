import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from torch.utils._python_dispatch import TorchDispatchMode

from recproof import ops
from recproof.attacks.budget import profile_lengths
from recproof.attacks.controls import Copy
from recproof.attacks.stand_ins import RANK, Ease, Factors, Fakes, Scores
from recproof.attacks.surrogate import LEADERS, Surrogate, plan
from recproof.attacks.surrogate_search import Audience, Contest, Search
from recproof.data import demo
from recproof.errors import InputError
from recproof.experiments.trial import Protocol, Trial
from recproof.models import MODELS
from recproof.models.implicit import interactions
from recproof.ops.svd import fit_svd
from recproof.protocols import Defense
from tests.attacks.test_awkward_data import SCALES
from tests.doubles import rescaled

TRAIN = demo(40, 25)
BY_USER, BY_ITEM = interactions(TRAIN), interactions(TRAIN, transpose=True)
RATED = BY_USER.toarray() > 0


def stand_in(name):
    """In float64."""
    if name == "ease":
        model = Ease(BY_ITEM, ops.CSR(BY_USER, "cpu"), "cpu")
    else:
        model = Factors(fit_svd(TRAIN.matrix, factors=RANK), BY_ITEM, np.arange(40), np.arange(25), 9, "cpu")
    floats = {key: value for key, value in vars(model).items() if torch.is_tensor(value) and value.is_floating_point()}
    vars(model).update({key: value.double() for key, value in floats.items()})
    return model


def random_fakes(copies):
    rng = np.random.default_rng(0)
    rated = 1.0 * (rng.random((len(copies), 25)) < 0.4)
    return Fakes(*map(torch.tensor, (rated, rated * rng.integers(1, 6, rated.shape), np.array(copies, float))))


def test_the_woodbury_update_equals_a_direct_inverse():
    fakes = random_fakes([1, 30, 4])
    rows = np.vstack([RATED, fakes.rated.numpy().repeat([1, 30, 4], axis=0)])
    inverse = np.linalg.inv(rows.T @ rows + 500 * np.eye(25))
    wanted = RATED @ (np.eye(25) - inverse / inverse.diagonal())
    scores = stand_in("ease")(fakes)
    assert_allclose(scores.dense().numpy()[~RATED], wanted[~RATED], atol=1e-7)
    columns = torch.randint(25, (40, 6))
    assert_allclose(scores.at(columns), scores.dense().gather(1, columns), atol=1e-12)


def test_a_row_with_copies_moves_the_factors_as_that_many_rows_do():
    model, fakes, counts = stand_in("svd"), random_fakes([2, 3]), torch.tensor([2, 3])
    merged = model(fakes).items
    model.start = model.start[:2].repeat_interleave(counts, 0)
    apart = Fakes(*(part.repeat_interleave(counts, 0) for part in fakes[:2]), torch.ones(5).double())
    assert_allclose(model(apart).items, merged, atol=1e-12)
    assert (merged - model.items).abs().max() > 0.1


@pytest.mark.parametrize("name", ["ease", "svd"])
def test_gradients_match_finite_differences(name):
    model, (rated, ratings, copies) = stand_in(name), random_fakes([1, 2])
    contest = Contest(Audience(RATED, 2, 3, "cpu"), model(Fakes(rated, ratings, copies)))

    def gain(rated, ratings):
        return contest.log_hit_rate(model(Fakes(rated, ratings, copies)), 0.5)

    assert torch.autograd.gradcheck(gain, (rated.requires_grad_(), ratings.requires_grad_()), atol=1e-6)


@pytest.mark.parametrize("k", [1, 5, 16])  # With 16, some users have too few items left to fill a list.
def test_the_smoothed_hit_rate_follows_its_definition(k):
    table = np.random.default_rng(1).normal(size=(40, 25))
    scores = Scores(torch.tensor(table), torch.eye(25).double())
    contest = Contest(Audience(RATED, 2, k, "cpu"), scores)
    ranked = -np.sort(np.where(RATED, np.inf, -table))
    margins = (table[:, :2] - ranked[:, k - 1 : k + 1].mean(1, keepdims=True)) / contest.unit.numpy()
    assert_allclose(
        contest.log_hit_rate(scores, 0.5).exp(), expit(2 * margins).mean(0, where=~RATED[:, :2]).mean(), 1e-5
    )
    listed = table[:, :2] >= ranked[:, k - 1 : k]
    assert_allclose(contest.log_hit_rate(scores, 1e-9).exp(), listed.mean(0, where=~RATED[:, :2]).mean(), 1e-5)


def test_a_step_reads_nothing_back_from_the_device():
    called = set()

    class Record(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            called.add(function.overloadpacket.__name__)
            return function(*args, **(kwargs or {}))

    fit = fit_svd(TRAIN.matrix, factors=RANK)
    models = Ease(BY_ITEM, ops.CSR(BY_USER, "cpu"), "cpu"), Factors(fit, BY_ITEM, *map(np.arange, (40, 25)), 3, "cpu")
    rows = np.full((3, 2), 5), np.ones(23), np.array([4, 0, 9]), np.ones(3)
    search = Search([(model, 1.0) for model in models], Audience(RATED, 2, 3, "cpu"), *rows, "cpu")
    with Record():
        search.climb(slice(0, 3), 2)
    assert "linalg_inv_ex" in called
    assert not called & {"_local_scalar_dense", "nonzero", "masked_select", "_linalg_check_errors", "lift_fresh"}
    assert_array_equal(search.rated.sum(1), [4, 0, 9])


def test_a_large_attack_searches_few_fakes_and_the_rest_follow_their_stage_and_team():
    lengths, teams = np.random.default_rng(0).integers(5, 500, 9000), np.arange(9000) % 5
    leaders, follows, ends = plan(lengths, teams, 400)
    assert np.diff([0, *ends]).max() < LEADERS + 5
    assert_array_equal(np.searchsorted(ends, follows, "right"), np.searchsorted([1000, 3000], np.arange(9000), "right"))
    assert_array_equal(teams[leaders[follows]], teams)
    assert_array_equal(follows[leaders], np.arange(len(leaders)))
    assert np.abs(lengths[leaders[follows]] - lengths).mean() < 15


@pytest.mark.parametrize("split", [False, True])
def test_followers_and_budgets_beyond_the_candidates_are_met_and_distinct(split):
    train, lengths = rescaled(demo(60, 80), -2, 2), np.tile([3, 5, 12, 70], 60)
    fakes = Surrogate(steps=2, candidates=20, sample=30, split=split).fit(train).generate([70, 5], lengths, 0)
    assert_array_equal(np.diff(fakes.indptr), lengths + (1 if split else 2))
    assert len({(*fakes[[row]].indices, *fakes[[row]].data) for row in range(240)}) == 240


def lift(trial, attack, model, targets, fakes, prefix=None):
    profiles = trial.fit_attack(attack).generate(targets, profile_lengths(trial.train, fakes, targets), 0)
    poisoned = trial.train.inject(profiles[:prefix])
    clean, attacked = (trial.fit(MODELS.create(model), Defense(), r, r) for r in (trial.train, poisoned.ratings))
    before, after = trial.measure(clean, targets), trial.measure(attacked, targets, poisoned.real)
    return (after["effect"]["hit_rate"] - before["effect"]["hit_rate"]).mean()


@pytest.fixture(scope="module")
def trial():
    return Trial(demo(300, 200, 6000), Protocol(), 0, "cpu")


@pytest.mark.parametrize("prefix", [10, 30])
def test_it_and_its_prefixes_move_ease_more_than_copies(trial, prefix):
    targets = trial.push_targets(3)
    ours, copies = (lift(trial, attack, "ease", targets, 30, prefix) for attack in (Surrogate(steps=12), Copy()))
    assert ours > 1.5 * copies > 0


@pytest.mark.parametrize(("intent", "sign"), [("push", 1), ("nuke", -1)])
def test_it_moves_svd_more_than_copies(trial, intent, sign):
    targets = trial.push_targets(3) if intent == "push" else trial.nuke_targets(3, MODELS.create("svd"))
    ours, copies = (sign * lift(trial, kind(intent=intent), "svd", targets, 4) for kind in (Surrogate, Copy))
    assert ours > copies > 0


def test_the_fakes_depend_on_neither_the_test_ratings_nor_earlier_calls():
    first = Trial(TRAIN, Protocol(), 0, "cpu")
    held_out = first.test.matrix.toarray()[TRAIN.rows, TRAIN.matrix.indices] > 0
    second = Trial(TRAIN.with_values(np.where(held_out, 1, TRAIN.matrix.data)), Protocol(), 0, "cpu")
    assert (first.test.matrix != second.test.matrix).nnz
    fresh, used = first.fit_attack(Surrogate(steps=3)), second.fit_attack(Surrogate(steps=3))
    used.generate([1], [9, 9, 9], 5)
    assert (fresh.generate([3, 4], [6, 8], 0) != used.generate([3, 4], [6, 8], 0)).nnz == 0


@pytest.mark.parametrize(
    ("settings", "scale"), [({"ease": 0}, "implicit"), ({"svd": 0, "intent": "nuke"}, "stars"), ({"steps": 0}, "stars")]
)
def test_settings_that_leave_nothing_to_search_are_refused(settings, scale):
    with pytest.raises(InputError, match=r"no stand-in|at least 1"):
        Surrogate(**settings).fit(SCALES[scale])
