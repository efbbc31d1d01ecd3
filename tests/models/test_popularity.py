from recproof.models.popularity import Popularity
from tests.doubles import from_dense


def test_counts_ratings_or_their_weights():
    ratings = from_dense([[1, 0, 0], [1, 5, 0]])
    assert Popularity().fit(ratings).score([1]).tolist() == [[2, 1, 0]]
    assert Popularity().fit(ratings.with_weights([0.5, 0, 1])).predict([0, 0], [0, 1]).tolist() == [0.5, 1]
