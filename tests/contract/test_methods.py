"""What every registered method must do. A new registry line joins these tests by itself."""

import numpy as np
import pytest
import torch
from torch.nn.modules.module import register_module_parameter_registration_hook
from torch.optim.optimizer import register_optimizer_step_post_hook, register_optimizer_step_pre_hook

from recproof.attacks import ATTACKS
from recproof.attacks.budget import profile_lengths
from recproof.data import demo
from recproof.defenses import DEFENSES
from recproof.detectors import DETECTORS
from recproof.errors import InputError
from recproof.models import MODELS
from tests.doubles import from_dense, rescaled

RATINGS = demo(30, 20)
MOVED = rescaled(RATINGS, -10, 10)  # Its ratings include 0 and negative values.
USERS, TARGETS = np.arange(30), np.array([2, 11])
LENGTHS = profile_lengths(RATINGS, 8, TARGETS)
LABELS = np.where(USERS < 24, USERS % 2, np.nan)
EVERY = [
    pytest.param(kind, name, id=f"{kind.kind}-{name}")
    for kind in (MODELS, ATTACKS, DETECTORS, DEFENSES)
    for name in kind
]


def output(registry, method, ratings):
    """What a method gives on these ratings, mapped to 1..5."""
    if registry is MODELS:
        return [np.asarray(method.fit(ratings).score(USERS, standard=True))]
    if registry is ATTACKS:
        fakes = method.fit(ratings).generate(TARGETS, LENGTHS, seed=3)
        return [fakes.indptr, fakes.indices, ratings.scale.to_standard(fakes.data)]
    if registry is DETECTORS:
        return [method.fit(ratings, LABELS).scores(), method.flags()]
    defended = method.apply(ratings)
    return [defended.weights, ratings.scale.to_standard(defended.matrix.data)]


@pytest.mark.parametrize(("registry", "name"), EVERY)
def test_one_seed_gives_one_result_on_any_scale_and_leaves_the_ratings_alone(registry, name):
    method, before = registry.tiny(name), RATINGS.matrix.copy()
    first, again, moved = (output(registry, method.prepared(1), data) for data in (RATINGS, RATINGS, MOVED))
    np.testing.assert_equal(again, first)
    np.testing.assert_equal(moved[0], first[0])
    for ours, theirs in zip(first[1:], moved[1:], strict=True):
        np.testing.assert_allclose(theirs, ours, atol=1e-6)
    assert (RATINGS.matrix != before).nnz == 0


@pytest.mark.parametrize(("registry", "name"), EVERY)
def test_the_name_is_its_label_and_memory_grows_with_the_data(registry, name):
    method = registry.create(name)
    assert registry.label(method) == name
    assert 0 <= method.memory(100, 100, 1000) <= method.memory(1000, 1000, 100_000)


def weights_that_moved(registry, name):
    """For each weight matrix that the method builds, whether an optimizer moved it along a gradient."""
    made, moved, before = {}, set(), {}

    def register(module, key, weight):
        if weight.requires_grad and weight.ndim > 1:
            made[module, key] = weight

    def remember(optimizer, *_):
        weights = [weight for group in optimizer.param_groups for weight in group["params"]]
        before.clear()
        before.update({w: w.detach().clone() for w in weights if w.grad is not None and w.grad.any()})

    def compare(*_):
        moved.update(weight for weight, old in before.items() if not torch.equal(weight, old))

    with (
        register_module_parameter_registration_hook(register),
        register_optimizer_step_pre_hook(remember),
        register_optimizer_step_post_hook(compare),
    ):
        output(registry, registry.tiny(name), RATINGS)
    return [(f"{name}: {module}.{key}", weight in moved) for (module, key), weight in made.items()]


def test_every_network_learns_in_all_its_parts():
    weights = [weight for method in EVERY for weight in weights_that_moved(*method.values)]
    assert any(name.startswith("mdm-gansa") for name, _ in weights)
    assert [name for name, moved in weights if not moved] == []


@pytest.mark.parametrize("name", MODELS)
def test_a_models_calls_agree_and_its_flags_are_true(name):
    model = MODELS.tiny(name).fit(MOVED)
    scores = model.score(USERS)
    assert scores.shape == (30, 20)
    assert np.isfinite(scores).all()
    np.testing.assert_allclose(model.score([7, 3, 7]), scores[[7, 3, 7]], rtol=1e-4, atol=1e-4)
    pairs = MOVED.rows[::-1], MOVED.matrix.indices[::-1]
    clip = (lambda values: values.clip(-10, 10)) if model.predicts_ratings else np.asarray
    np.testing.assert_allclose(clip(model.predict(*pairs)), clip(scores[pairs]), rtol=1e-4, atol=1e-4)
    if (factors := model.factors()) is not None:
        np.testing.assert_allclose(factors[0] @ factors[1].T, model.score(USERS, standard=True), rtol=1e-4, atol=1e-4)
    reversed_values = MODELS.tiny(name).fit(MOVED.with_values(-MOVED.matrix.data)).score(USERS)
    if name != "wganrs":  # Its ranker ignores values, but they shape the synthetic ratings that it also gets.
        assert np.array_equal(reversed_values, scores) != model.uses_values
    weighted = MODELS.tiny(name).fit(MOVED.with_weights(np.arange(MOVED.nnz) % 3 / 2)).score(USERS)
    assert np.array_equal(weighted, scores) != model.uses_weights


@pytest.mark.parametrize("intent", ["push", "nuke"])
@pytest.mark.parametrize("name", ATTACKS)
def test_fakes_are_legal_distinct_and_on_budget(name, intent):
    attack = ATTACKS.tiny(name, intent=intent).fit(MOVED)
    fakes = attack.generate(TARGETS, LENGTHS, seed=0)
    assert fakes.has_canonical_format
    assert set(fakes.data) <= {-10, -5, 0, 5, 10}
    assert (fakes[:, TARGETS].toarray() == (10 if intent == "push" else -10)).all()
    fillers = np.diff(fakes.indptr) - len(TARGETS)
    if name == "targets-only":
        assert not fillers.any()
    else:
        assert (fillers == (round(LENGTHS.mean()) if getattr(attack, "fixed_length", False) else LENGTHS)).all()
        assert len({(*fakes[[row]].indices, *fakes[[row]].data) for row in range(8)}) == 8
        assert (attack.generate(TARGETS, LENGTHS, seed=1) != fakes).nnz
    assert (attack.generate(TARGETS, LENGTHS, seed=0) != fakes).nnz == 0
    poisoned = MOVED.inject(fakes)
    assert not np.isin(poisoned.ratings.users[poisoned.fake], MOVED.users).any()


@pytest.mark.parametrize("name", DEFENSES)
def test_a_defense_keeps_the_cells_and_the_scale(name):
    defended = DEFENSES.tiny(name).apply(MOVED)
    np.testing.assert_equal((defended.rows, defended.matrix.indices), (MOVED.rows, MOVED.matrix.indices))
    assert (np.abs(defended.matrix.data) <= 10).all()
    assert defended.weights is None or ((defended.weights >= 0) & (defended.weights <= 1)).all()


@pytest.mark.parametrize("name", DETECTORS)
def test_a_detector_forgets_old_labels_and_never_scores_those_it_learned(name):
    detector = DETECTORS.tiny(name).fit(RATINGS, 1 - LABELS[::-1]).learn(LABELS)
    scores, flags = detector.scores(), detector.flags()
    np.testing.assert_array_equal(scores, DETECTORS.tiny(name).fit(RATINGS, LABELS).scores())
    learned = (LABELS == 1 if detector.seed_share else ~np.isnan(LABELS)) & detector.needs_labels
    np.testing.assert_array_equal(~np.isfinite(scores), learned)
    assert flags.dtype == bool
    assert not flags[learned].any()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", DETECTORS)
@pytest.mark.parametrize(
    "rows",
    [[[3]], [[0, 0], [0, 0]], np.full((8, 6), 5), np.eye(7), [[0, 0, 0], [1, 5, 0], [1, 5, 0], [0, 2, 0]]],
    ids=["single", "empty", "constant", "disjoint", "idle"],
)
def test_a_detector_takes_awkward_data_or_refuses_it_up_front(name, rows):
    detector, ratings = DETECTORS.tiny(name), from_dense(rows)
    labels = np.array([np.nan, 1, 0, *[np.nan] * 5])[: ratings.shape[0]]
    try:
        detector.check(ratings)
    except InputError:
        assert name == "codetector"
    else:
        assert np.isfinite(detector.fit(ratings, labels).scores()[np.isnan(labels)]).all()
        assert not detector.flags()[~np.isfinite(detector.scores())].any()
