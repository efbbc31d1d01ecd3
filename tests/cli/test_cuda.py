"""Each command, briefly, on a GPU. `make gpu-check` runs this on generated data."""

import numpy as np
import pytest
import torch

import recproof as rp
from recproof import cli, nn
from recproof.attacks import ATTACKS
from recproof.data import demo
from recproof.defenses import DEFENSES
from recproof.models import MODELS
from tests.ops.conftest import require_gpu

COMMANDS = [
    "audit demo --seeds 1 --sizes 3% --attacks average,mdm-gansa-matched",
    "audit demo --seeds 1 --sizes 3% --attacks average --detectors pca,rating-features",
    "groups demo --strategy copeland --aggregation-function user",
    "groups demo --strategy simple-count --model svd --grouping centered-kmeans",
    "reproduce dst-gan demo --subset 200x300 --models ease,dst-gan,dst-gan-denoise --no-noise",
    "reproduce mdm-gansa demo --questions 2,3,4,5 --models svd --attacks average --sizes 3% --schedule 2,2,2,2",
    "reproduce mc-gsa demo --folds 2 --rules mup-nnz --lengths 5 --filler-shares 5%",
]


@pytest.fixture(autouse=True)
def _gpu():
    require_gpu()


@pytest.mark.parametrize("command", COMMANDS)
def test_command(command, tmp_path):
    out = tmp_path / "out"
    assert cli.run([*command.split(), "--device", "cuda", "--out", str(out)]) == 0
    assert out.exists()


@pytest.mark.parametrize("method", ["confidence", "dst-gan(epochs=2)"])
def test_denoise(method, capsys):
    """Without --out, which needs DuckDB: the GPU check runs in whatever environment the card comes with."""
    assert cli.run(["denoise", "demo", "--method", method, "--device", "cuda"]) == 0
    assert "have a confidence below" in capsys.readouterr().out


def test_gradients_of_often_repeated_picks_agree_to_the_bit():
    table = torch.randn(200, 4, device="cuda", requires_grad=True)
    indices, upstream = torch.randint(200, (50_000,), device="cuda").int(), torch.randn(50_000, 4, device="cuda")
    first, *others = (torch.autograd.grad(nn.pick(table, indices), table, upstream)[0] for _ in range(5))
    assert all(torch.equal(first, other) for other in others)


@pytest.mark.parametrize(
    ("kind", "registry", "name"),
    [
        pytest.param(kind, registry, name, id=f"{kind}-{name}")
        for kind, registry in {"models": MODELS, "attacks": ATTACKS, "defenses": DEFENSES}.items()
        for name in registry
    ],
)
def test_method_gives_one_result(kind, registry, name):
    grid = {"models": ["svd"], "attacks": ["average"], kind: [registry.tiny(name)]}
    first, second = (
        rp.audit(demo(60, 50, criteria=2), sizes=[0.1], targets=2, seeds=1, device="cuda", **grid).table
        for _ in range(2)
    )
    assert np.isfinite(first["hit_rate"]).all()
    assert first.equals(second)
