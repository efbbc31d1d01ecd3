"""Trained generators on disk: one NumPy archive, with a JSON header and the networks' arrays, and no pickle."""

import json
import zipfile
from pathlib import Path

import numpy as np

from recproof.attacks import ATTACKS
from recproof.attacks.generative import GenerativeAttack
from recproof.data import Ratings
from recproof.errors import InputError
from recproof.experiments.files import check_output, replacing, to_json
from recproof.protocols import Attack

FORMAT = 1
HEADER = "recproof-attack"


def write_attack(attack: Attack, path: Path, force: bool) -> None:
    name = ATTACKS.label(attack).partition("(")[0]
    if (
        not isinstance(attack, GenerativeAttack)
        or name not in ATTACKS
        or type(ATTACKS.create(name)) is not type(attack)
    ):
        raise InputError(f"only recproof's learned attacks can be saved, and {type(attack).__name__} is not one")
    attack.require(hasattr(attack, "fitted_to"), "fit it before saving it")
    check_output(path, None, force, attack.source)
    values, arrays = attack.state()
    attack.require(bool(arrays), "it trains for given targets, so call generate before saving it")
    header = {"format": FORMAT, "attack": name, "settings": attack.settings(), "seed": attack.seed}
    arrays[HEADER] = np.frombuffer(to_json(header | {"data": attack.fitted_to, "values": values}).encode(), np.uint8)
    with replacing(path) as partial, partial.open("wb") as file:
        np.savez(file, **arrays)  # type: ignore[arg-type]


def read_attack(path: Path, train: Ratings, device: str) -> Attack:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            arrays = dict(archive)
        header = json.loads(arrays.pop(HEADER).tobytes())
        if header["format"] != FORMAT:
            raise InputError(
                f"{path} has format {header['format']}, and this version of recproof reads format {FORMAT}"
            )
        if header["data"] != train.digest:
            raise InputError(f"{path} was trained on other ratings than {train.name}; pass the ones it was fitted to")
        attack = ATTACKS.create(header["attack"], **header["settings"]).prepared(header["seed"], device)
        if not isinstance(attack, GenerativeAttack):
            raise TypeError
        return attack.restore(train, header["values"], arrays)
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from error
    except (zipfile.BadZipFile, AttributeError, EOFError, LookupError, RuntimeError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged, or is not an attack that recproof saved") from error
