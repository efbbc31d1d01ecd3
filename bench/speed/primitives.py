"""The rows of `recproof bench`, from a process for each instruction set and thread count."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd

from recproof import bench
from recproof.ops import _native

CONFIGURATIONS = {"avx512-2": ("v4", 2), "avx512-1": ("v4", 1), "avx2-2": ("v3", 2), "avx2-1": ("v3", 1)}
NAMES = [name for name, (level, _) in CONFIGURATIONS.items() if level in _native.cpu_levels]


def measure(inputs, name):
    options = ["spmm", "--tiny"] if inputs.tiny else ["--data", inputs.data]
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder) / "rows.csv"
        command = [sys.executable, "-m", "recproof", "bench", *options, "--device", "cpu", "--out", out]
        subprocess.run(command, env=os.environ | bench.switches(*CONFIGURATIONS[name]), check=True, capture_output=True)
        table = pd.read_csv(out)
    names = {"primitive": "primitive", "shape": "input", "input": "work", "peer": "other", "peer_ms": "other_ms"}
    table = table[[*names, "ms", "over_copy", "passes"]].rename(columns=names)
    return table.assign(relation="peer").to_dict("records")
