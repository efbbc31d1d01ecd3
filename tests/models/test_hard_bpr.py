import numpy as np
import pytest
import scipy.sparse as sp
import torch

from recproof.data import load
from recproof.models import MODELS
from tests.models.losses import RATED, RATINGS, ROWS, assert_same_loss


@pytest.mark.parametrize("room", [None, int(RATED[ROWS].sum()), 200])
def test_with_enough_candidates_each_rating_meets_the_best_unrated_item(room):
    model = MODELS.tiny("hard-bpr", candidates=1000, penalty=0.3).fit(RATINGS)
    users, items = model.ranker.users, model.ranker.items
    terms = []
    for user in ROWS:
        scores = items[:, :-1] @ users[user] + items[:, -1]
        rival = scores.masked_fill(RATED[user] > 0, -torch.inf).argmax()
        for item in RATED[user].nonzero()[:, 0]:
            squares = users[user].square().sum() + items[[item, rival], :].square().sum()
            terms.append(-(scores[item] - scores[rival]).sigmoid().log() + 0.15 * squares)
    assert_same_loss(model._loss(ROWS, room), torch.stack(terms).mean(), model.ranker)


def test_a_user_who_rated_everything_has_no_negative_and_no_loss():
    ratings = load(sp.csr_array(np.array([[1, 2, 3], [4, 0, 0], [0, 5, 0]], np.float32)))
    model = MODELS.tiny("hard-bpr").fit(ratings)
    assert model._loss(torch.tensor([0])) == 0
    assert np.isfinite(model.score([0, 1, 2])).all()
