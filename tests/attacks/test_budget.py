import numpy as np
import pytest

from recproof.attacks.budget import profile_lengths
from recproof.data import demo
from recproof.errors import InputError


def test_lengths_are_those_of_real_users_and_nest():
    train = demo(200, 300)
    lengths = profile_lengths(train, 3000, [0], seed=1)
    assert set(lengths) <= set(train.user_counts)
    assert lengths.mean() == pytest.approx(train.user_counts.mean(), rel=0.05)
    assert profile_lengths(train, 7, [0], seed=1).tolist() == lengths[:7].tolist()
    assert profile_lengths(train, 2, [0], fixed=True).tolist() == [60, 60]


def test_lengths_leave_fillers_and_unrated_items():
    assert set(profile_lengths(demo(20, 30, 20), 9, [0])) == {5}
    assert set(profile_lengths(demo(5, 10, 50), 9, [0, 1])) == {6}
    with pytest.raises(InputError, match="items beside the targets"):
        profile_lengths(demo(5, 5, 20), 3, np.arange(2))
