import numpy as np

from recproof.data import demo, split
from recproof.metrics.sampled import sampled_top
from recproof.models import MODELS

TRAIN, TEST = split(demo(40, 60), 0.2, per_user=True)
MODEL = MODELS.tiny("svd").fit(TRAIN)


def test_the_list_is_the_test_items_and_that_many_unrated_ones_by_score():
    scores, seen, held = MODEL.score(range(40)), TRAIN.matrix.toarray() > 0, TEST.matrix.toarray() > 0
    for negatives in (3, 1000):
        for user, top in enumerate(sampled_top(MODEL, TRAIN, TEST, 60, negatives, seed=0)):
            listed = top[top >= 0]
            assert not seen[user, listed].any()
            assert held[user, listed].sum() == held[user].sum()
            assert (~held[user, listed]).sum() == min(negatives, (~seen[user] & ~held[user]).sum())
            assert (np.diff(scores[user, listed]) <= 0).all()
