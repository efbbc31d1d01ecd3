"""Each command as a process of its own, from start-up to its last file. The papers' experiments run a small grid."""

import shlex
import subprocess
import sys
import tempfile
import uuid
from functools import partial
from pathlib import Path

from bench.speed.plain_attacks import HEURISTICS
from bench.speed.rows import Duel
from recproof.cli import COMMANDS

_SCRIPT = "-m bench.speed.plain_commands {} DATA OUT"
_START = "reference", "importing NumPy and scipy.sparse", "-c 'import numpy, scipy.sparse'"
_LIBRARIES = "reference", "importing torch, pandas and Matplotlib", "-c 'import torch, pandas, matplotlib.figure'"
_PLOTS = "reference", "importing pandas and Matplotlib", "-c 'import pandas, matplotlib.figure'"
# A command's arguments, then how the other side relates to it, that side's name, and its arguments to Python.
LINES = {
    "--help": ("", *_START),
    "list": ("", *_START),
    "doctor": ("", *_START),
    "bench": ("spmm --shapes tiny", *_LIBRARIES),
    "audit": (
        f"DATA --attacks {','.join(HEURISTICS)} --seeds 1 --out OUT",
        *("peer", "pandas, Cornac and NumPy, with no report", _SCRIPT.format("audit")),
    ),
    "scan": ("DATA --out OUT", "reference", "pandas reading the file", _SCRIPT.format("read")),
    "denoise": ("DATA --out OUT", "reference", "pandas reading and writing the file", _SCRIPT.format("copy")),
    "groups": ("DATA --out OUT", "peer", "pandas, scikit-learn and Cornac", _SCRIPT.format("groups")),
    "reproduce mdm-gansa": (
        "demo --questions 2 --models svd --attacks average --sizes 0.03 --schedule 1,2,2,1 --out OUT",
        *_LIBRARIES,
    ),
    "reproduce dst-gan": ("demo --subset 300x300 --models dst-gan --no-noise --out OUT", *_LIBRARIES),
    "reproduce noise": ("demo --kinds flip --rates 0.1 --seeds 1 --out OUT", *_PLOTS),
    "reproduce mc-gsa": ("demo --folds 2 --lengths 5 --rules mup-usr --cluster-shares 5% --out OUT", *_PLOTS),
}
NAMES = ["--help", *COMMANDS]


def measure(inputs, name):
    arguments, relation, other, theirs = LINES[name]
    with tempfile.TemporaryDirectory() as folder:
        data = Path(folder) / "ratings.csv"
        if "DATA" in arguments:
            inputs.get("ml-1m").ratings.to_frame().to_csv(data, index=False, float_format="%g")

        def python(line):
            paths = {"DATA": data, "OUT": Path(folder) / f"{uuid.uuid4()}.csv"}
            command = [sys.executable, *(paths.get(word, word) for word in shlex.split(line))]
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

        ours, others = partial(python, f"-m recproof {name} {arguments}"), {other: partial(python, theirs)}
        found = Duel(arguments and f"`{arguments}`", ours, others, None, relation).run(3 * inputs.seconds)
    yield {"input": "ml-1m" if "DATA" in arguments else "demo" if "demo" in arguments else ""} | found
