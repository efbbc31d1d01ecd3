"""Poisoned ratings and their labels as files, which `recproof scan RATINGS --labels LABELS` reads."""

import json
import re
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from recproof.data import Injected
from recproof.errors import InputError
from recproof.experiments.audit import Audit
from recproof.experiments.cells import Cell, Shared
from recproof.experiments.files import check_output, to_csv, write_text
from recproof.experiments.grid import Grid, digest
from recproof.experiments.large_csv import write_large_csv
from recproof.experiments.results import Result
from recproof.experiments.trial import Fakes
from recproof.protocols import Attack

RATINGS, LABELS = "ratings.csv", "labels.csv"


def write_fakes(poisoned: Injected, folder: Path, force: bool) -> None:
    """The labels go last, so they never stand beside other ratings than their own."""
    ratings = poisoned.ratings
    for name in (RATINGS, LABELS):
        check_output(folder / name, ratings, force)
    try:
        (folder / LABELS).unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"cannot write {folder / LABELS}: {error.strerror}") from error
    frame = ratings.to_frame()
    write_large_csv(folder / RATINGS, frame.drop(columns="rating") if ratings.scale.implicit else frame)
    labels = pd.DataFrame({"user": ratings.users, "label": np.isin(np.arange(ratings.shape[0]), poisoned.fake) * 1})
    write_text(folder / LABELS, to_csv(labels[ratings.user_counts > 0]))


class AuditThatSavesFakes(Audit):
    """Writes each campaign's training ratings under `fakes/` in the output folder; `tables["fakes"]` lists them."""

    def run_on(self, grid: Grid) -> Result:
        if grid.options.out is None:
            raise InputError("saving the fakes needs a folder; give one with --out")
        self.out, self.remote = Path(grid.options.out), grid.options.scheduler is not None
        self.build = grid.manifest["versions"]["build"]
        result, rows, missing = super().run_on(grid), [], {}
        campaigns = result.table[["seed", "attack", "size", "targets"]].drop_duplicates()
        for seed, attack, size, ids in campaigns.sort_values("seed", kind="stable").itertuples(index=False):
            for items in self.campaigns(self.ratings.item_index(json.loads(ids)).tolist()):
                folder = self._folder(seed, attack, size, items)
                if not self._saved(folder):  # Its cells were kept from an earlier run, or ran on a cluster.
                    remake = partial(self._remake, seed, attack, size, items)
                    missing[seed, folder] = Cell(folder, remake, (seed, attack))
                targets = json.dumps(self.ratings.items[list(items)].tolist(), ensure_ascii=False)
                rows.append({"attack": attack, "size": size, "seed": seed, "targets": targets, "folder": folder})
        remade = grid.run(list(missing.values()), "fakes") if missing else []
        for (seed, folder), (shape, parts, criteria) in zip(missing, remade, strict=True):
            criteria = criteria and {name: np.array(values) for name, values in criteria.items()}
            fakes = Fakes(csr_array(tuple(parts), tuple(shape), np.float32), criteria)
            write_fakes(self.trial(seed, grid.shared).inject(fakes), self.out / folder, force=True)
        result.tables["fakes"] = pd.DataFrame(rows)
        return result

    def _remake(self, seed: int, attack: str, size: float, items: tuple[int, ...], shared: Shared) -> Any:
        """As a cell, so that it has the device and the threads of the cells that measured these fakes."""
        generator = self.generator(seed, attack, shared)
        profiles, criteria = self.trial(seed, shared).fakes(generator, np.array(items), self.count(size))
        return profiles.shape, (profiles.data, profiles.indices, profiles.indptr), criteria

    def poison(
        self, seed: int, attack: str, size: float, items: tuple[int, ...], shared: Shared
    ) -> tuple[Attack, Injected, dict[str, Any]]:
        made, folder = super().poison(seed, attack, size, items, shared), self._folder(seed, attack, size, items)
        if not (self.remote or self._saved(folder)):
            write_fakes(made[1], self.out / folder, force=True)
        return made

    def _folder(self, seed: int, attack: str, size: float, items: tuple[int, ...]) -> str:
        """It ends in a hash of all that the fakes depend on, so that other settings or code never meet them."""
        run = self.build, self.ratings.digest, self.device, self.protocol.settings()
        key = [run, self.described["attacks"][attack], items]
        name = re.sub(r"[^\w-]+", "-", attack)[:60].strip("-")
        return f"fakes/{name}-{self.count(size)}-seed{seed}-{digest(key)[:8]}"

    def _saved(self, folder: str) -> bool:
        return all((self.out / folder / name).exists() for name in (RATINGS, LABELS))
