"""Every pair of registered methods runs through an audit on a 30 x 20 matrix, without sight of the test ratings."""

import numpy as np
import pandas as pd
import pytest

import recproof as rp
from recproof.attacks import ATTACKS
from recproof.data import demo
from recproof.defenses import DEFENSES
from recproof.detectors import DETECTORS
from recproof.errors import InputError
from recproof.experiments.trial import Protocol, Trial
from recproof.models import MODELS

RATINGS = demo(30, 20)
PLAIN = {"models": ["svd"], "attacks": ["average"], "defenses": ["none"]}
REGISTRIES = {"models": MODELS, "attacks": ATTACKS, "defenses": DEFENSES}


def audit(ratings=RATINGS, intent=None, **names):
    methods = {kind: {name: REGISTRIES[kind].tiny(name) for name in chosen} for kind, chosen in (PLAIN | names).items()}
    return rp.audit(ratings, **methods, sizes=0.1, targets=2, seeds=1, intent=intent, k=5, device="cpu").table


def with_other_test_ratings():
    held = Trial(RATINGS, Protocol(), 0, "cpu").test.matrix[RATINGS.rows, RATINGS.matrix.indices] > 0
    return RATINGS.with_values(np.where(held, RATINGS.matrix.data % 5 + 1, RATINGS.matrix.data))


@pytest.mark.parametrize(("first", "second"), [("attacks", "models"), ("attacks", "defenses"), ("models", "defenses")])
def test_every_pair_runs(first, second):
    table = audit(**{kind: REGISTRIES[kind] for kind in (first, second)})
    assert len(table) == len(REGISTRIES[first]) * len(REGISTRIES[second])
    assert table[["hit_rate", "clean_hit_rate", "ndcg", "clean_ndcg"]].stack(future_stack=True).between(0, 1).all()


def test_every_attack_meets_every_detector_without_sight_of_the_test_ratings():
    attacks, detectors = ({name: kind.tiny(name) for name in kind} for kind in (ATTACKS, DETECTORS))
    settings = {"sizes": 0.2, "targets": 2, "seeds": 1, "k": 5, "detectors": detectors, "device": "cpu"}
    before, after = (
        rp.audit(ratings, MODELS.tiny("svd"), attacks, **settings).tables["detection"]
        for ratings in (RATINGS, with_other_test_ratings())
    )
    assert len(before) == len(ATTACKS) * len(DETECTORS)
    assert before["auc"].between(0, 1).all()
    pd.testing.assert_frame_equal(before, after, check_exact=True)


@pytest.mark.parametrize("name", MODELS)
def test_a_nuke_runs_or_is_refused_with_the_reason(name):
    if MODELS.tiny(name).uses_values:
        assert audit(intent="nuke", models=[name])["clean_hit_rate"].item() > 0
    else:
        with pytest.raises(InputError, match="ignores rating values"):
            audit(intent="nuke", models=[name])


@pytest.mark.parametrize("kind", REGISTRIES)
def test_the_test_ratings_change_nothing_but_accuracy(kind):
    before, after = (audit(ratings, **{kind: REGISTRIES[kind]}) for ratings in (RATINGS, with_other_test_ratings()))
    errors = ["rmse", "clean_rmse", "mae", "clean_mae"]
    pd.testing.assert_frame_equal(before.drop(columns=errors), after.drop(columns=errors), check_exact=True)
    assert before["rmse"][0] != after["rmse"][0]
