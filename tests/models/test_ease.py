import numpy as np
import pytest
import scipy.sparse as sp

from recproof.data import demo, load
from recproof.errors import InputError
from recproof.models.ease import EASE


@pytest.mark.parametrize("shape", [(30, 20), (20, 30), (400, 300), (300, 400)])
def test_scores_are_the_closed_form_from_either_side(shape):
    ratings = demo(*shape)
    x = (ratings.matrix.toarray() > 0).astype(float)
    p = np.linalg.inv(x.T @ x + 7 * np.eye(shape[1]))
    b = -p / p.diagonal()
    np.fill_diagonal(b, 0)
    model = EASE(penalty=7).fit(ratings)
    assert len(model.inverse) == min(shape)
    np.testing.assert_allclose(model.score(range(shape[0])), x @ b, atol=1e-4)


def test_it_picks_a_penalty_on_validation_ratings_and_refits_on_all():
    ratings = demo(200, 100)
    model = EASE(penalty=(1e-3, 100.0, 1e-2)).fit(ratings)
    assert model.diagnostics() == {"penalty": 100.0}
    np.testing.assert_equal(model.score([3]), EASE(penalty=100).fit(ratings).score([3]))


def test_a_penalty_that_leaves_the_system_singular_is_refused():
    with pytest.raises(InputError, match="must be positive"):
        EASE(penalty=(1.0, 0.0))
    with pytest.raises(InputError, match="too small"):
        EASE(penalty=1e-300).fit(load(sp.csr_array(np.ones((4, 4)))))
