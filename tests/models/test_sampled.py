"""BPR, LightGCN, NGCF and NeuMF, against dense versions of their formulas."""

import numpy as np
import pytest
import torch
from torch.nn.functional import binary_cross_entropy_with_logits, leaky_relu, logsigmoid, normalize

import recproof as rp
from recproof import ops
from recproof.data import demo, split
from recproof.errors import InputError
from recproof.metrics import Ranker, ranking_accuracy
from recproof.models import MODELS, neural, sampled
from tests.doubles import from_dense
from tests.ops.conftest import device  # noqa: F401
from tests.ops.test_torch import Recorder

NAMES = ["bpr", "lightgcn", "ngcf", "neumf"]
RATINGS = demo(30, 20)
USERS = np.arange(30)


def dense_graph(ratings):
    rated = torch.tensor(ratings.matrix.toarray() > 0).float()
    graph = torch.block_diag(rated, rated.T).roll(len(rated), 1)
    scale = graph.sum(1).clamp(min=1).rsqrt()
    return scale[:, None] * graph * scale


def dense_scores(name, network, graph):
    table = network.table
    if name == "neumf":
        users, items = table[:30, None].expand(30, 20, -1), table[None, 30:].expand(30, 20, -1)
        first = torch.cat([network.from_user.weight, network.from_item.weight], 1)
        hidden = torch.cat([users[..., 4:], items[..., 4:]], 2) @ first.T + network.from_user.bias
        for layer in network.tower:
            hidden = layer(hidden.relu())
        return (users * items)[..., :4] @ network.product_weight + hidden[..., 0]
    if name == "lightgcn":
        table = (table + graph @ table + graph @ graph @ table) / 3
    elif name == "ngcf":
        stages, loops = [table], graph + torch.eye(50, device=graph.device)
        for layer in network.layers:
            e = stages[-1]
            mixed = loops @ e @ layer.of_sum + (graph @ e * e) @ layer.of_product + layer.bias
            stages.append(normalize(leaky_relu(mixed, 0.2)))
        table = torch.cat(stages, 1)
    return table[:30] @ table[30:].T


@pytest.mark.parametrize("name", NAMES)
def test_scores_loss_and_gradients_follow_the_formulas(name, device):  # noqa: F811
    model = MODELS.tiny(name, negatives=2, patience=None).prepared(0, device).fit(RATINGS)
    graph, network = dense_graph(RATINGS).to(device), model.network.eval()
    torch.testing.assert_close(model.score(USERS, standard=True), dense_scores(name, model.averaged, graph))

    users, items = (index[0] for index in ops.sample_pairs(model.x, negatives=2, seed=0))
    scores = dense_scores(name, network, graph)[users, items]
    if name == "neumf":
        expected = binary_cross_entropy_with_logits(scores, scores.new_tensor([[1], [0], [0]]).expand_as(scores))
    else:
        expected = -logsigmoid(scores[0] - scores[1:]).mean()
    found, weights = model._loss(users, items), list(network.parameters())
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(torch.autograd.grad(found, weights), torch.autograd.grad(expected, weights))


def test_the_penalty_is_its_mean_over_the_samples():
    model = MODELS.tiny("bpr", penalty=0.5).fit(RATINGS)
    users, items = (index[0].numpy() for index in ops.sample_pairs(model.x, negatives=2000, seed=0))
    drawn = np.bincount(items[0], minlength=20) + np.bincount(items[1:].ravel(), minlength=20) / 2000
    expected = 0.5 * np.r_[np.bincount(users[0], minlength=30), drawn] / RATINGS.nnz
    np.testing.assert_allclose(model.decay[:, 0], expected, rtol=0.02)
    lengths = [MODELS.tiny("bpr", penalty=p, epochs=30).fit(RATINGS).factors()[0].norm() for p in (0, 1)]
    assert lengths[1] < lengths[0] / 2


def test_averaging_weighs_recent_steps_most():
    def table(epochs, averaging):
        return MODELS.tiny("bpr", epochs=epochs, patience=None, averaging=averaging).fit(RATINGS).factors()[0]

    torch.testing.assert_close(table(2, 0.5), (table(1, 0.5) + table(2, 0)) / 2)


@pytest.mark.parametrize("name", NAMES)
def test_it_finds_planted_communities_and_one_seed_gives_one_result(name, device):  # noqa: F811
    odds = np.where(np.arange(80)[:, None] % 4 == np.arange(60) % 4, 0.8, 0.02)
    train, test = split(from_dense(np.random.default_rng(0).random(odds.shape) < odds), 0.2, per_user=True)
    first, again = (MODELS.create(name, rank=8, epochs=40).prepared(0, device).fit(train) for _ in range(2))
    assert ranking_accuracy(Ranker(train).top(first, 10), test)["recall"] > 0.8  # Chance is 0.2.
    np.testing.assert_array_equal(first.score(USERS), again.score(USERS))


@pytest.mark.parametrize("name", NAMES)
def test_a_threshold_drops_lower_ratings_and_allows_a_nuke(name):
    model = MODELS.tiny(name, threshold=4)
    liked = MODELS.tiny(name).fit(RATINGS.keep(RATINGS.matrix.data >= 4))
    np.testing.assert_array_equal(model.fit(RATINGS).score(USERS), liked.score(USERS))
    grid = {"attacks": ["average"], "sizes": 0.1, "targets": 2, "seeds": 1, "k": 5, "device": "cpu"}
    assert rp.audit(RATINGS, models=[model], intent="nuke", **grid).table["clean_hit_rate"].item() > 0


def test_a_threshold_keeps_the_ratings_that_a_denoiser_barely_moved():
    nudged = RATINGS.with_values(RATINGS.matrix.data - 0.01)
    before, after = (MODELS.tiny("bpr", threshold=4).fit(ratings).score(USERS) for ratings in (RATINGS, nudged))
    np.testing.assert_array_equal(after, before)


@pytest.mark.parametrize("name", NAMES)
def test_users_who_rated_everything_or_nothing(name):
    ratings = from_dense([[1, 2, 3, 0], [0, 0, 0, 0], [1, 0, 0, 0], [5, 5, 5, 5]])
    assert np.isfinite(MODELS.tiny(name).fit(ratings).score(np.arange(4))).all()
    with pytest.raises(InputError, match="some items but not all"):
        MODELS.tiny(name).fit(from_dense([[1, 2], [3, 4]]))
    with pytest.raises(InputError, match="at least 4 of 5"):
        MODELS.tiny(name, threshold=4).check(from_dense([[1, 0], [3, 2]]))


@pytest.mark.parametrize("name", NAMES)
def test_given_validation_it_keeps_the_best_weights(name):
    train, validation = split(RATINGS, 0.3, per_user=True)
    model = MODELS.tiny(name, epochs=15, rate=0.3).fit_validated(train, validation)
    ndcg = ranking_accuracy(Ranker(train).top(model, 10), validation)["ndcg"]
    assert ndcg == max(epoch["validation_ndcg"] for epoch in model.history)


def test_a_large_validation_ranks_one_sample_of_the_users(monkeypatch):
    monkeypatch.setattr(neural, "LEAST_USERS", 7)
    monkeypatch.setattr(sampled.SampledModel, "validated_cells", 1)
    train, validation = split(RATINGS, 0.3, per_user=True)
    model = MODELS.tiny("bpr").fit_validated(train, validation)
    rows = model._validated_users(validation)
    assert len(rows) == 7
    ndcg = ranking_accuracy(Ranker(train).top(model, 10), validation.keep(np.isin(validation.rows, rows)))["ndcg"]
    assert ndcg == max(epoch["validation_ndcg"] for epoch in model.history)


@pytest.mark.parametrize("name", ["bpr", "neumf"])
def test_lists_ranked_on_the_device_are_the_hosts(name, device):  # noqa: F811
    model, ranker = MODELS.tiny(name).prepared(0, device).fit(RATINGS), Ranker(RATINGS)
    np.testing.assert_array_equal(ranker.top(model, 3), ranker.place(model, 3, np.array([0]))[0])


@pytest.mark.parametrize("name", NAMES)
def test_a_diverging_fit_raises(name):
    with pytest.raises(InputError, match="diverged"):
        MODELS.tiny(name, rate=1e30, epochs=5).fit(RATINGS)


@pytest.mark.parametrize(
    "settings", [{"threshold": 8}, {"negatives": 0}, {"widths": ()}, {"dropout": 1}, {"betas": (0.5, 1)}]
)
def test_bad_settings_are_refused(settings):
    with pytest.raises(InputError, match="NeuMF"):
        MODELS.create("neumf", **settings)


@pytest.mark.parametrize("name", NAMES)
def test_it_runs_on_its_primitives(name):
    with Recorder() as recorder:
        MODELS.tiny(name, patience=None).fit(RATINGS)
    graph = {"spmm"} if name in ("lightgcn", "ngcf") else set()
    called = {operator.name().removeprefix("recproof::") for operator in recorder.calls}
    assert called == {"sample_pairs", "pair_dots", "pair_spmm"} | graph
