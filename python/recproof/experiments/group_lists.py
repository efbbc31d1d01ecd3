"""Top-n lists for groups, from ratings to files."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from recproof import ops
from recproof.data import Ratings
from recproof.defenses import DEFENSES
from recproof.errors import InputError
from recproof.experiments.files import check_output, to_csv, write_texts
from recproof.experiments.grid import derive_seed
from recproof.experiments.resources import admit, check_memory
from recproof.groups.defending import defend
from recproof.groups.forming import Grouping, Groups, examples, form_groups, read_groups
from recproof.groups.lists import Recommender
from recproof.models import MODELS
from recproof.models.aggregation_function import AggregationFunction, Scope

LISTS, MEMBERS = "lists.csv", "members.csv"


@dataclass(frozen=True, eq=False)
class GroupLists:
    """`table` has a row for each place in each group's list, and `members` a row (group, user) for each member."""

    table: pd.DataFrame
    members: pd.DataFrame
    notes: tuple[str, ...]
    removed: tuple[str, ...]  # The accounts that the defense took out.
    ratings: Ratings
    members_file: Path | None = None

    def save(self, folder: str | os.PathLike[str], *, force: bool = False) -> None:
        """Write lists.csv and members.csv. Replacing either needs `force`, and an input is never replaced."""
        check_folder(Path(folder), self.ratings, self.members_file, force)
        write_texts({Path(folder) / MEMBERS: to_csv(self.members), Path(folder) / LISTS: to_csv(self.table)})

    def __repr__(self) -> str:
        return f"<GroupLists for {self.members['group'].nunique():,} groups on {self.ratings.name}>"


def check_folder(folder: Path, ratings: Ratings, members_file: Path | None, force: bool) -> None:
    for path in (folder / LISTS, folder / MEMBERS):
        check_output(path, ratings, force, members_file)


def make_lists(
    ratings: Ratings,
    recommender: Recommender,
    *,
    members: Any,
    groups: float | None,
    grouping: Grouping | None,
    model: Any,
    defense: Any,
    aggregation_function: Scope | None,
    seed: int,
    device: str,
    out: str | os.PathLike[str] | None,
    force: bool,
) -> GroupLists:
    """`recproof.recommend_groups`, which describes the arguments. All that can be refused is, before any fit."""
    device = ops.resolve_device(device)
    members_file = Path(members).expanduser().resolve() if isinstance(members, str | os.PathLike) else None
    if members is not None and (groups is not None or grouping is not None):
        raise InputError("members already says what the groups are; leave out groups and grouping")
    if out is not None:
        check_folder(Path(out), ratings, members_file, force)
    recommender.check(ratings)
    chosen = MODELS.resolve(model if model is not None else "popularity" if ratings.scale.implicit else "svd")
    label = MODELS.label(chosen)
    if aggregation_function is not None:
        chosen = AggregationFunction(model=chosen, scope=aggregation_function)
    guard = DEFENSES.resolve(defense)
    name = DEFENSES.label(guard)
    admit(ratings, {label: chosen} | ({} if name == "none" else {f"the defense {name}": guard}))

    def grouped(voters: Ratings) -> Groups:
        count = 0.05 if groups is None else groups
        return form_groups(voters, count, grouping or "kmeans", derive_seed(seed, "groups"), device)

    formed = grouped(ratings) if members is None else read_groups(members, ratings)
    check_memory("scoring the largest group", recommender.memory(formed, ratings.shape[1]))
    guard, notes = guard.prepared(derive_seed(seed, "defense"), device), formed.notes
    voters, fitted, given, trusted = defend(guard, chosen.prepared(derive_seed(seed, "model"), device), ratings)
    removed = ratings.users[~voters]
    if len(removed):  # Fakes must not shape the clusters either.
        formed = grouped(given) if members is None else formed.among(voters)
        notes += (
            f"{name} removes {len(removed):,} of the accounts, with their votes ({examples(removed)})",
            *formed.notes,
        )
    table = recommender.recommend(fitted, given, formed, device, trusted)
    lists = GroupLists(table, formed.to_frame(given.users), notes, tuple(removed.tolist()), ratings, members_file)
    if out is not None:
        lists.save(out, force=force)
    return lists
