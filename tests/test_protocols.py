import numpy as np
import pytest
import scipy.sparse as sp

from recproof import protocols
from recproof.errors import InputError
from recproof.protocols import Attack, Defense, Detector, Model, Verdict
from tests.doubles import Table, from_dense, rescaled

STARS = from_dense([[1, 0, 5], [0, 3, 4]])
PERCENT = rescaled(STARS, 0, 100)


class Recorder(Model):
    weighted: bool = False

    @property
    def uses_weights(self):
        return self.weighted

    def _fit(self, ratings):
        self.seen = ratings


class Flat(Attack):
    def _fit(self, train):
        pass

    def _generate(self, targets, lengths, rng):
        return sp.csr_array(np.full((len(lengths), 3), [0.2, 3.4, 2.0]))


class Fixed(Defense):
    def _apply(self, ratings):
        return Verdict(np.array([1, 0.2, 0.5, 0]), np.array([1, 4.5, 3, 7]))


def test_a_model_fits_on_1_to_5_and_predicts_on_the_data_scale():
    assert Recorder().fit(PERCENT).seen.matrix.data.tolist() == [1, 5, 3, 4]
    model = Table(scores=np.array([[1, 3, 6], [2, 2, 2]]), rates=True).fit(PERCENT)
    assert model.score([0]).tolist() == [[0, 50, 125]]
    assert model.score([0], standard=True).tolist() == [[1, 3, 6]]
    assert model.predict([1, 0], [0, 2]).tolist() == [25, 125]


@pytest.mark.parametrize("factored", [False, True])
def test_pairs_agree_with_rows_across_batches(factored, monkeypatch):
    monkeypatch.setattr(protocols, "SCORE_BATCH_CELLS", 30)
    rng = np.random.default_rng(0)
    scores, users, items = rng.integers(9, size=(23, 7)), rng.integers(23, size=700), rng.integers(7, size=700)
    model = Table(scores=scores, factored=factored).fit(from_dense(np.ones((23, 7))))
    np.testing.assert_array_equal(model.predict(users, items), scores[users, items])


@pytest.mark.parametrize("users", [[2], [-1], [0.5], ["0"]])
def test_an_unknown_user_raises(users):
    with pytest.raises(InputError, match="from 0 to 1"):
        Table(scores=np.ones((2, 3))).fit(STARS).score(users)


def test_prepared_leaves_the_original_alone():
    model = Recorder()
    copy = model.prepared(7, "cuda").fit(STARS)
    assert (copy.seed, copy.device, model.seed, hasattr(model, "seen")) == (7, "cuda", 0, False)
    assert copy.settings() == {"weighted": False}


@pytest.mark.parametrize(("intent", "target"), [("push", 100), ("nuke", 0)])
def test_an_attack_writes_targets_and_rounds_to_the_scale(intent, target):
    fakes = Flat(intent=intent).fit(PERCENT).generate([2], [2], seed=0)
    assert (fakes.indices.tolist(), fakes.data.tolist()) == ([0, 1, 2], [0, 50, target])


@pytest.mark.parametrize(("targets", "lengths"), [([3], [1]), ([1, 1], [1]), ([0], [3]), ([0], [-1])])
def test_impossible_campaigns_raise(targets, lengths):
    with pytest.raises(InputError):
        Flat().fit(STARS).generate(targets, lengths, seed=0)


def test_a_defense_maps_its_corrections_back_and_multiplies_weights():
    defended = Fixed().apply(PERCENT.with_weights([0.5, 1, 1, 1]))
    assert defended.matrix.data.tolist() == [0, 87.5, 50, 100]
    assert defended.weights.tolist() == pytest.approx([0.5, 0.2, 0.5, 0])


def test_low_weights_are_dropped_only_for_a_model_without_weights():
    assert Fixed().train(Recorder(weighted=True), STARS).seen.weights.tolist() == pytest.approx([1, 0.2, 0.5, 0])
    seen = Fixed().train(Recorder(), STARS).seen
    assert (seen.matrix.toarray().tolist(), seen.weights) == ([[1, 0, 0], [0, 3, 0]], None)
    assert Defense().train(Recorder(), STARS.with_weights([0.1] * 4)).seen.nnz == 4


def test_a_supervised_detector_needs_labels():
    class Supervised(Detector):
        needs_labels = True

    with pytest.raises(InputError, match="labeled"):
        Supervised().fit(STARS)
