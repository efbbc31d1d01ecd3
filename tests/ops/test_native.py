import os
import subprocess
import sys
from types import SimpleNamespace

import pytest
import torch

from recproof import ops
from recproof.errors import InputError
from recproof.ops import _native


def python(code, **variables):
    return subprocess.run([sys.executable, "-c", code], env=os.environ | variables, capture_output=True, text=True)


def test_numpy_calls_load_no_heavy_library():
    done = python(
        "import sys, numpy as np, scipy.sparse as sp\n"
        "from recproof import ops\n"
        "ops.top_k_scores(ops.spmm(sp.eye_array(3), ops.mixture_noise((3, 2), np.ones(4))), 1)\n"
        "print(sorted({'torch', 'pandas', 'duckdb', 'sklearn', 'matplotlib'} & set(sys.modules)))"
    )
    assert done.stdout == "[]\n", done.stderr


def test_the_level_can_be_chosen():
    code = "from recproof.ops import _native; print(_native.cpu.__name__)"
    assert python(code, RECPROOF_CPU_LEVEL="baseline").stdout == "recproof.ops._cpu_baseline\n"
    assert "this processor runs only baseline" in python(code, RECPROOF_CPU_LEVEL="v9").stderr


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
def test_asking_for_a_missing_gpu_names_the_cause(monkeypatch, built, driver, cards, message):
    module = SimpleNamespace(driver_version=lambda: driver, runtime_version=13000, device_count=lambda: cards)
    monkeypatch.setattr(_native, "is_built", lambda name: built)
    monkeypatch.setattr(_native, "load", lambda name: module)
    monkeypatch.setattr(_native, "cuda", _native.cuda.__wrapped__)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert ops.resolve_device("auto") == "cpu"
    with pytest.raises(InputError, match=message):
        ops.resolve_device("cuda")


def test_an_unknown_device_raises():
    with pytest.raises(InputError, match="auto, cpu or cuda"):
        ops.resolve_device("gpu")
