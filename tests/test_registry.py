import numpy as np
import pytest

from recproof.attacks import ATTACKS
from recproof.errors import InputError
from recproof.models import MODELS
from recproof.models.svd import SVD
from tests.doubles import ItemMean, from_dense


def test_labels_name_what_differs_from_the_registered_settings():
    specs = [
        "svd",
        SVD(rank=8, seed=3),
        "svd( epochs=2, rate=1e-2 )",
        "tests.doubles:ItemMean(shrinkage=5)",
        ItemMean(),
    ]
    methods = MODELS.resolve_all(specs)
    assert list(methods) == ["svd", "svd(rank=8)", "svd(epochs=2, rate=0.01)", specs[3], "ItemMean"]
    assert methods[specs[3]].wrapped.shrinkage == 5
    assert list(ATTACKS.resolve_all("average(intent=nuke)")) == ["average(intent='nuke')"]
    assert list(MODELS.resolve_all({"mine": "svd"})) == ["mine"]


@pytest.mark.parametrize(
    ("specs", "message"),
    [
        ("sdv", "unknown model 'sdv'; choose from svd"),
        ("svd(factors=3)", "no setting 'factors'"),
        ("svd(3)", "cannot read the settings"),
        ("svd(rank=len('a'))", "cannot read the settings"),
        ("nowhere.module:make", "cannot load nowhere.module:make"),
        ("tests.doubles:missing", "cannot load"),
        (object(), "lacks fit and score"),
        (SVD, r"write SVD\(\)"),
        (["svd", SVD()], "two models are called svd"),
        ([], "at least one model"),
    ],
)
def test_bad_specs_are_refused(specs, message):
    with pytest.raises(InputError, match=message):
        MODELS.resolve_all(specs)


def test_an_own_model_cannot_spoil_the_ratings_or_give_the_wrong_shape():
    class Careless:
        def fit(self, ratings):
            ratings.matrix.data[:] = 1

        def score(self, users):
            return np.zeros(3)

    ratings = from_dense([[2, 0, 5]])
    model = MODELS.resolve(Careless()).fit(ratings)
    assert ratings.matrix.data.tolist() == [2, 5]
    with pytest.raises(InputError, match=r"Careless: score gave shape \(3,\)"):
        model.score([0])


def test_an_own_attack_must_give_legal_ratings():
    class Fractional:
        def fit(self, train):
            pass

        def generate(self, targets, lengths, seed):
            return np.array([[5, 3.3, 0]])

    with pytest.raises(InputError, match="off the data's scale"):
        ATTACKS.resolve(Fractional()).fit(from_dense([[2, 0, 5]])).generate([0], [1], 0)
