import os
import subprocess
import sys

import pytest

from recproof import ops
from recproof.errors import InputError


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


def test_an_unknown_device_raises():
    with pytest.raises(InputError, match="auto, cpu or cuda"):
        ops.resolve_device("gpu")


@pytest.mark.slow
def test_the_first_call_on_tensors_may_be_compiled():
    """It then imports the torch layer while it is traced."""
    done = python(
        "import torch\n"
        "from recproof import ops\n"
        "x, pairs = torch.ones(3, 2, requires_grad=True), torch.tensor([0, 2])\n"
        "print(torch.compile(ops.pair_dots, fullgraph=True, backend='aot_eager')(x, x, pairs, pairs).tolist())"
    )
    assert done.stdout == "[2.0, 2.0]\n", done.stderr
