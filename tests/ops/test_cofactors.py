import numpy as np
import pytest
import scipy.sparse as sp
from threadpoolctl import threadpool_limits

from recproof.errors import InputError
from recproof.ops.cofactors import fit_cofactors
from tests.ops.samples import assert_close, sparse


@pytest.mark.parametrize("factors", [3, 16, 40])
def test_against_plain_sgd(cpu_level, factors):
    """On a diagonal no two entries share a row or a column, so their order cannot matter."""
    values, strengths = np.array([1, 5, 4, 2, 3.5]), np.array([0.1, 1, 0.5, 0.3, 0.9])
    matrices = sp.diags_array(values), sp.diags_array(strengths)
    start, fit = (fit_cofactors(*matrices, factors=factors, epochs=epochs, rate=0.05) for epochs in (0, 9))
    assert all(part.min() > 0 and part.max() < 0.05 for part in start)
    p, q, g, w, c = (part.astype(float) for part in start)
    for _ in range(9):
        error = (values - (p * q).sum(1))[:, None]
        p, q = p + 0.05 * (error * q - 0.8 * p), q + 0.05 * (error * p - 0.4 * q)
        pull = 0.05 * (strengths - (p * g).sum(1) - w - c)
        p, g, w, c = p + pull[:, None] * g, g + pull[:, None] * p, w + pull, c + pull
    for found, expected in zip(fit, (p, q, g, w, c), strict=True):
        assert_close(found, expected)


def test_the_seed_alone_decides(cpu_level):
    ratings, links, fits = sparse(400, 300), sparse(400, 400, seed=1) / 5, []
    for threads, seed in [(1, 0), (3, 0), (1, 1)]:
        with threadpool_limits(threads):
            fits.append(np.concatenate(fit_cofactors(ratings, links, epochs=3, seed=seed), axis=None))
    assert np.array_equal(fits[0], fits[1])
    assert not np.array_equal(fits[0], fits[2])


@pytest.mark.parametrize(
    ("links", "rate", "words"),
    [
        (sparse(20, 20), 5, "diverged"),
        (sparse(19, 20), 0.01, "a row for each"),
        (sp.csr_array((20, 20)), 0.01, "entry"),
    ],
)
def test_bad_input_raises(links, rate, words):
    with pytest.raises(InputError, match=words):
        fit_cofactors(sparse(20, 20), links, rate=rate)
