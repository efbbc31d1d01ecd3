"""Poisoned ratings and their labels as files, which `recproof scan RATINGS --labels LABELS` reads."""

import json
import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from recproof.data import Injected
from recproof.errors import InputError
from recproof.experiments.audit import Audit
from recproof.experiments.cells import Shared
from recproof.experiments.files import check_output, to_csv, write_text
from recproof.experiments.grid import Grid, digest
from recproof.experiments.large_csv import write_large_csv
from recproof.experiments.results import Result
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
        result, rows, shared = super().run_on(grid), [], Shared()
        campaigns = result.table[["seed", "attack", "size", "targets"]].drop_duplicates()
        for seed, attack, size, ids in campaigns.sort_values("seed", kind="stable").itertuples(index=False):
            for items in self.campaigns(self.ratings.item_index(json.loads(ids)).tolist()):
                folder = self._folder(seed, attack, size, items)
                if not self._saved(folder):  # Its cells were kept from an earlier run, or ran on a cluster.
                    write_fakes(super().poison(seed, attack, size, items, shared)[1], self.out / folder, force=True)
                targets = json.dumps(self.ratings.items[list(items)].tolist(), ensure_ascii=False)
                rows.append({"attack": attack, "size": size, "seed": seed, "targets": targets, "folder": folder})
        result.tables["fakes"] = pd.DataFrame(rows)
        return result

    def poison(
        self, seed: int, attack: str, size: float, items: tuple[int, ...], shared: Shared
    ) -> tuple[Attack, Injected, dict[str, Any]]:
        made, folder = super().poison(seed, attack, size, items, shared), self._folder(seed, attack, size, items)
        if not (self.remote or self._saved(folder)):
            write_fakes(made[1], self.out / folder, force=True)
        return made

    def _folder(self, seed: int, attack: str, size: float, items: tuple[int, ...]) -> str:
        """It ends in a hash of all that the fakes depend on, so that other settings never meet these files."""
        key = [self.ratings.digest, self.device, self.protocol.settings(), self.described["attacks"][attack], items]
        name = re.sub(r"[^\w-]+", "-", attack)[:60].strip("-")
        return f"fakes/{name}-{self.count(size)}-seed{seed}-{digest(key)[:8]}"

    def _saved(self, folder: str) -> bool:
        return all((self.out / folder / name).exists() for name in (RATINGS, LABELS))
