import numpy as np

from recproof.data import demo
from recproof.defenses import DEFENSES
from recproof.metrics import Ranker
from recproof.models import MODELS


def test_factors_rank_as_the_hidden_scores_do():
    ratings = demo(60, 50)
    model = DEFENSES.create("hide-rare", share=0.3).train(MODELS.tiny("svd"), ratings)
    hidden, ranker = ratings.item_counts < 18, Ranker(ratings)
    targets = np.array([hidden.argmax(), hidden.argmin()])
    top, standing = ranker.place(model, 40, targets)
    assert 0 < hidden.sum() < 50
    assert not hidden[top[top >= 0]].any()
    model.factors = lambda: None
    np.testing.assert_equal((top, tuple(standing)), ranker.place(model, 40, targets))
