from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from recproof.data import demo, load, split
from recproof.errors import InputError
from recproof.metrics import rating_error
from recproof.models.knn import ItemKNN, UserKNN
from tests.doubles import from_dense

EXAMPLE = np.array([[5, 3, 4, 0], [4, 2, 3, 5], [3, 1, 4, 2], [1, 5, 2, 1]])
RATINGS = demo(40, 25, criteria=3)
SETTINGS = [{}, {"k": 3, "similarity": "cosine"}, {"across": "worst", "min_overlap": 2}, {"similarity": "manhattan"}]


def transposed(ratings):
    frame = ratings.to_frame().rename(columns={"user": "item", "item": "user"})
    return load(frame, criteria=list(ratings.criteria))


def test_worked_example():
    assert UserKNN().fit(from_dense(EXAMPLE)).predict([0], [3]) == pytest.approx(4.6358, abs=5e-5)
    assert ItemKNN().fit(from_dense(EXAMPLE.T)).score([3])[0, 0] == pytest.approx(4.6358, abs=5e-5)


@pytest.mark.parametrize("settings", SETTINGS, ids=str)
def test_item_knn_is_user_knn_with_the_roles_swapped(settings):
    by_item = ItemKNN(**settings).fit(RATINGS).score(np.arange(40))
    assert_allclose(by_item, UserKNN(**settings).fit(transposed(RATINGS)).score(np.arange(25)).T, atol=1e-5)


def test_every_setting_changes_the_scores():
    variants = [*SETTINGS, {"k": 3}, {"min_overlap": 6}, {"shrinkage": 50}, {"across": "average"}]
    assert len({UserKNN(**settings).fit(RATINGS).score(np.arange(40)).tobytes() for settings in variants}) == len(
        variants
    )


@pytest.mark.parametrize("settings", SETTINGS[2:], ids=str)
def test_a_multi_criteria_similarity_needs_criteria(settings):
    with pytest.raises(InputError, match="needs criteria"):
        UserKNN(**settings).fit(replace(RATINGS, criteria={}))


@pytest.mark.parametrize("kind", [UserKNN, ItemKNN])
def test_it_beats_the_item_means_on_real_ratings(kind, real_data):
    train, test = split(load(real_data / "ml-100k/u.data"))
    means = (train.matrix.sum(axis=0) + 3.5) / (train.item_counts + 1)
    baseline = np.sqrt(np.mean((means[test.matrix.indices] - test.matrix.data) ** 2))
    assert rating_error(kind().fit(train), test)["rmse"] < baseline - 0.05
