import numpy as np
from scipy.sparse import csr_array

from recproof.attacks import ATTACKS
from recproof.attacks.profiles import draw_templates
from recproof.data import demo, load


def test_copies_are_parts_of_different_real_users():
    train = demo(80, 400, 8000)
    real = np.delete(train.matrix.toarray(), 5, axis=1)
    fakes = np.delete(ATTACKS.create("copy").fit(train).generate([5], np.full(40, 25), 0).toarray(), 5, axis=1)
    sources = [np.flatnonzero(((real == fake) | (fake == 0)).all(1)).item() for fake in fakes]
    assert len(set(sources)) == 40


def test_templates_have_enough_ratings_or_else_are_the_longest_unused():
    available = np.array([3, 0, 9, 5, 7, 2])
    draws = [draw_templates(np.random.default_rng(seed), available, [2, 20, 8]).tolist() for seed in range(40)]
    assert {tuple(draw) for draw in draws} == {(0, 2, 4), (3, 2, 4), (5, 2, 4)}
    assert np.bincount(draw_templates(np.random.default_rng(0), available, [1] * 10)).tolist() == [2, 0, 2, 2, 2, 2]


def test_short_and_identical_templates_are_filled_up():
    train = load(csr_array(np.tile([4, 2, 0, 0, 0, 0, 0, 0], (6, 1))))
    attack = ATTACKS.create("copy").fit(train)
    longer = attack.generate([7], np.full(3, 5), 0).toarray()
    assert (longer[:, :2] == [4, 2]).all()
    assert np.count_nonzero(longer) == 18
    assert len(np.unique(attack.generate([7], np.full(6, 2), 0).toarray(), axis=0)) == 6
