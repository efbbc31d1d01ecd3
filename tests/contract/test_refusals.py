"""A missing GPU, a diverging fit and an unknown id are errors through every interface, and no sampler hangs."""

import dataclasses
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import recproof as rp
from recproof import cli, ops
from recproof.attacks import ATTACKS
from recproof.data import demo
from recproof.defenses import DEFENSES
from recproof.detectors import DETECTORS
from recproof.errors import InputError
from recproof.models import MODELS
from recproof.ops import _native
from tests.contract.test_methods import EVERY, RATINGS, output
from tests.doubles import from_dense

AUDIT = ["audit", "--seeds", "1", "--sizes", "10%", "--attacks", "average"]


@pytest.fixture
def ratings_file(tmp_path):
    RATINGS.to_frame().to_csv(tmp_path / "ratings.csv", index=False)
    return str(tmp_path / "ratings.csv")


def assert_one_line(arguments, message, capsys):
    assert cli.run(arguments) == 2
    last = capsys.readouterr().err.splitlines()[-1]
    assert last.startswith("recproof: error: ")
    assert message in last


@pytest.mark.parametrize(
    ("built", "driver", "cards", "message"),
    [
        (False, 13000, 1, "this build has no CUDA kernels"),
        (True, 0, 0, "no NVIDIA driver"),
        (True, 12080, 1, "supports CUDA 12, and this build needs 13"),
        (True, 13000, 0, "no GPU is visible"),
        (True, 13000, 1, "install a CUDA build of torch"),
    ],
)
def test_asking_for_a_missing_gpu_names_the_cause(
    monkeypatch, capsys, tmp_path, ratings_file, built, driver, cards, message
):
    module = SimpleNamespace(driver_version=lambda: driver, runtime_version=13000, device_count=lambda: cards)
    monkeypatch.setattr(_native, "is_built", lambda name: built)
    monkeypatch.setattr(_native, "load", lambda name, load=_native.load: module if name == "_cuda" else load(name))
    monkeypatch.setattr(_native, "cuda", _native.cuda.__wrapped__)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert ops.resolve_device("auto") == "cpu"
    for call in (ops.CSR, rp.audit, rp.denoise, rp.recommend_groups, rp.reproduce_dst_gan, rp.reproduce_mdm_gansa):
        with pytest.raises(InputError, match=message):
            call(RATINGS, device="cuda")
    for registry, name in (case.values for case in EVERY):
        if (method := registry.tiny(name).prepared(0, "cuda")).uses_gpu:
            with pytest.raises(InputError, match=message):
                output(registry, method, RATINGS)
    for command in ("audit", "denoise", "groups", "reproduce dst-gan", "reproduce mdm-gansa", "reproduce mc-gsa"):
        out = ["--out", str(tmp_path / "out.csv")]
        assert_one_line([*command.split(), ratings_file, "--device", "cuda", *out], message, capsys)
    assert not (tmp_path / "out.csv").exists()


def saturated(users):
    """The first so many users have rated everything."""
    dense = RATINGS.matrix.toarray()
    dense[:users] = np.random.default_rng(0).integers(1, 6, dense[:users].shape)
    return from_dense(dense, RATINGS.scale)


@pytest.mark.parametrize(("registry", "name"), EVERY)
def test_users_who_rated_everything_hang_nothing(registry, name):
    results = output(registry, registry.tiny(name), saturated(2))
    assert all(np.isfinite(result[-1]).all() for result in results if result is not None)


@pytest.mark.parametrize("name", MODELS)
def test_a_model_fits_a_full_matrix_or_refuses_it_up_front(name):
    model, ratings = MODELS.tiny(name), saturated(30)
    try:
        model.check(ratings)
    except InputError:
        return
    assert np.isfinite(model.fit(ratings).score([0, 29])).all()


def test_a_user_who_rated_everything_in_an_audit(tmp_path):
    saturated(2).to_frame().to_csv(tmp_path / "full.csv", index=False)
    arguments = [
        str(tmp_path / "full.csv"),
        "--targets",
        "2",
        "--models",
        "bpr(epochs=2)",
        "--out",
        str(tmp_path / "a"),
    ]
    assert cli.run([*AUDIT, *arguments]) == 0
    assert np.isfinite(rp.load_result(tmp_path / "a").table["hit_rate"]).all()


def learning_rates():
    for registry in (MODELS, ATTACKS, DETECTORS, DEFENSES):
        for name in registry:
            for field in dataclasses.fields(registry.tiny(name)):
                if field.name == "rate" or field.name.endswith("_rate"):
                    yield pytest.param(registry, name, field.name, id=f"{name}-{field.name}")


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(("registry", "name", "rate"), list(learning_rates()))
def test_a_diverging_fit_raises(registry, name, rate):
    with pytest.raises(InputError, match="diverged"):
        output(registry, registry.tiny(name, **{rate: 1e30}), RATINGS)


@pytest.mark.parametrize("model", ["svd(rate=1e30)", "bpr(rate=1e30)"])
def test_a_diverging_fit_ends_an_audit(model, ratings_file, tmp_path, capsys):
    arguments = [ratings_file, "--targets", "2", "--models", model, "--out", str(tmp_path / "out")]
    assert_one_line([*AUDIT, *arguments], "diverged", capsys)


@pytest.mark.parametrize("name", MODELS)
def test_a_model_refuses_unknown_numbers(name):
    model = MODELS.tiny(name).fit(RATINGS)
    for users, items in [([30], [0]), ([-1], [0]), ([0], [20]), ([0], [-1]), (["0"], [0])]:
        with pytest.raises(InputError, match="must be numbers from 0"):
            model.predict(users, items)
    with pytest.raises(InputError, match="must be numbers from 0"):
        model.score([30])


def test_an_unknown_id_raises(ratings_file, tmp_path, capsys):
    for call in (RATINGS.user_index, RATINGS.item_index, lambda ids: rp.audit(demo(30, 20), targets=ids)):
        with pytest.raises(InputError, match="nobody"):
            call(["nobody"])
    assert_one_line([*AUDIT, ratings_file, "--target-ids", "nobody", "--out", str(tmp_path / "out")], "nobody", capsys)
