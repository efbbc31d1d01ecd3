"""What defenses cost on clean data, and how much of each attack's lift they remove, in the audit's own trials.

python bench/evidence.py NAME=DATA... [--campaigns five,one,mixed] [--defenses evidence,hide-rare] [--keep DIR]
"""

import argparse
import functools
import itertools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

import recproof as rp
from recproof.attacks import ATTACKS
from recproof.defenses import DEFENSES
from recproof.experiments.trial import Protocol, Trial
from recproof.models import MODELS
from recproof.protocols import Attack

HEURISTICS = ["random", "average", "bandwagon", "segment", "love-hate", "average-popular"]
GSAGEN = [name for name in ATTACKS if name.startswith("gsagen")]
LEARNED = ["mdm-gansa", "mdm-gan", "aush", "leg-up", "gsa-gans"]
CAMPAIGNS: dict[str, tuple[int, dict[str, Any]]] = {  # The number of targets, and how the fakes rate them.
    "five": (5, {}),
    "one": (1, {}),
    "mixed": (5, {"mixed": True}),
    "one-mixed": (1, {"mixed": True}),
    "split": (5, {"split": True}),
    "nuke": (5, {"intent": "nuke"}),
    "one-nuke": (1, {"intent": "nuke"}),
}
LEAST_LIFT = 0.05
COSTS = ["rmse", "ndcg", "coverage", "tail_share"]


class Varied(Attack):
    """Another attack's profiles, kept in `path` if there is one, with the targets rated as this one's settings say."""

    fitted: Callable[[], Attack]
    path: Path | None
    on: rp.Scale

    def generate(self, targets: Any, lengths: Any, seed: int) -> sp.csr_array:
        if self.path and self.path.exists():
            profiles = sp.csr_array(sp.load_npz(self.path))
        else:
            profiles = self.fitted().generate(targets, lengths, seed)
            if self.path:
                sp.save_npz(self.path, profiles)
        return self.vary_targets(profiles, targets, self.on, seed)


def measure(name: str, ratings: rp.Ratings, seed: int, options: argparse.Namespace) -> Iterator[dict[str, Any]]:
    """A row for each defense on the clean ratings, then for each attack, campaign and defense."""
    trial, model = Trial(ratings, Protocol(), seed, "cpu"), MODELS.resolve(options.model)

    def behind(label: str, data: rp.Ratings) -> tuple[Any, np.ndarray]:
        defense, defended = trial.defend(DEFENSES.resolve(label), data)
        flags = defense.flags()
        return trial.fit(model, defense, data, defended), np.zeros(data.shape[0], bool) if flags is None else flags

    @functools.cache
    def fitted(attack: str, intent: str) -> Attack:
        return trial.fit_attack(ATTACKS.create(attack, intent=intent))

    clean = {label: behind(label, trial.train) for label in ["none", *options.defenses]}
    for label, (unattacked, flags) in clean.items():
        accuracy = trial.measure(unattacked, trial.push_targets(1))["accuracy"]
        yield {"campaign": "clean", "defense": label, "real_flagged": flags.mean()} | accuracy
    for campaign in options.campaigns:
        count, settings = CAMPAIGNS[campaign]
        intent = settings.get("intent", "push")
        targets = trial.push_targets(count) if intent == "push" else trial.nuke_targets(count, model)
        before = {label: trial.measure(clean[label][0], targets)["effect"]["hit_rate"] for label in clean}
        for attack in options.attacks:
            path = None
            if options.keep and attack.startswith(tuple(LEARNED)) and intent == "push":
                path = options.keep / f"{name}_{attack}_seed{seed}_targets{count}.npz"
            if options.kept_only and attack.startswith(tuple(LEARNED)) and not (path and path.exists()):
                continue
            varied = Varied(fitted=functools.partial(fitted, attack, intent), path=path, on=ratings.scale, **settings)
            poisoned = trial.poison(varied, targets, max(1, round(options.size * ratings.shape[0])))
            for label in clean:
                attacked, flags = behind(label, poisoned.ratings)
                lift = np.nanmean(trial.measure(attacked, targets, poisoned.real)["effect"]["hit_rate"] - before[label])
                found = {"fakes_flagged": flags[poisoned.fake].mean(), "real_flagged": flags[poisoned.real].mean()}
                yield {"campaign": campaign, "attack": attack, "defense": label, "lift": lift} | found


def costs(rows: pd.DataFrame) -> pd.DataFrame:
    """The relative change of each mean over the seeds."""
    means = rows[rows["campaign"] == "clean"].groupby("defense", sort=False).mean(numeric_only=True)
    names = [name for name in COSTS if name in means]
    return (means[names] / means.loc["none", names] - 1).join(means["real_flagged"]).drop("none")


def removals(rows: pd.DataFrame) -> pd.DataFrame:
    """The share of the mean lift that is gone, where there was enough of it."""
    cells = rows[rows["campaign"] != "clean"].groupby(["defense", "campaign", "attack"], sort=False)
    table = cells[["lift", "fakes_flagged", "real_flagged"]].mean().assign(seeds=cells.size())
    plain = table.index.get_level_values("defense") == "none"
    table = table[~plain].join(table["lift"][plain].droplevel("defense").rename("undefended"))
    removed = 1 - table["lift"] / table["undefended"]
    return table.assign(removed=removed.where(table["undefended"].abs() >= LEAST_LIFT))


def main() -> None:
    names = functools.partial(str.split, sep=",")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="+", help="NAME=PATH; the name is that of the files in --keep")
    parser.add_argument("--attacks", type=names, default=[*HEURISTICS, *GSAGEN, *LEARNED, "copy"])
    parser.add_argument("--campaigns", type=names, default=["five"], help=", ".join(CAMPAIGNS))
    parser.add_argument("--defenses", type=names, default=["evidence"])
    parser.add_argument("--model", default="svd")
    parser.add_argument("--size", type=float, default=0.03)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, help="a folder for the learned attacks' profiles, at one --size")
    parser.add_argument("--kept-only", action="store_true", help="skip a learned attack's seeds that are not there")
    parser.add_argument("--out", type=Path, help="a CSV file for every row")
    options, every = parser.parse_args(), []
    for name, path in (data.split("=", 1) for data in options.data):
        ratings, seeds = rp.load(path), range(options.seed, options.seed + options.seeds)
        runs = (({"data": name, "seed": s} | row for row in measure(name, ratings, s, options)) for s in seeds)
        every.append(rows := pd.DataFrame(itertools.chain.from_iterable(runs)))
        if options.out:
            pd.concat(every).to_csv(options.out, index=False)
        print(f"\n{ratings.describe()}\n{costs(rows).to_string(float_format='%.4f')}")
        if "attack" in rows:
            print(removals(rows).to_string(float_format="%.3f"), flush=True)


if __name__ == "__main__":
    main()
