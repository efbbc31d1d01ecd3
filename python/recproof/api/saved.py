"""What is kept on disk: results, trained attacks and their fakes."""

import dataclasses
import os
from pathlib import Path
from typing import Any

from recproof.data import Injected, load
from recproof.experiments.options import RunOptions
from recproof.experiments.results import Result, read_result
from recproof.experiments.saved_fakes import write_fakes
from recproof.ops import resolve_device
from recproof.protocols import Attack
from recproof.report import render


def save_attack(attack: Attack, path: str | os.PathLike[str], *, force: bool = False) -> None:
    """Write a learned attack's settings and trained networks to one file, which holds no pickle and no rating."""
    from recproof.experiments.saved_attacks import write_attack  # It imports torch.

    write_attack(attack, Path(path), force)


def load_attack(path: str | os.PathLike[str], ratings: Any, *, device: str = "auto") -> Attack:
    """The attack that `save_attack` wrote, ready to generate. `ratings` are the ones that it was fitted to."""
    from recproof.experiments.saved_attacks import read_attack

    return read_attack(Path(path), load(ratings), resolve_device(device))


def save_fakes(poisoned: Injected, folder: str | os.PathLike[str], *, force: bool = False) -> None:
    """Write what `Ratings.inject` returned as ratings.csv, and labels.csv with 1 for each fake and 0 for the rest."""
    write_fakes(poisoned, Path(folder), force)


def load_result(folder: str | os.PathLike[str]) -> Result:
    """The result that a run or `Result.save` left in `folder`."""
    return dataclasses.replace(read_result(folder), render=render)


def publish(result: Result, options: RunOptions) -> Result:
    """Give a result its report, and save it if the run has a folder."""
    result = dataclasses.replace(result, render=render)
    if options.out is not None:
        result.save(options.out, force=options.force)
    return result
