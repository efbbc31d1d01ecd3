"""Recommending to groups."""

import os
from typing import Any, Literal

from recproof.data import load
from recproof.data.criteria import with_demo_criteria
from recproof.experiments.group_lists import GroupLists, make_lists
from recproof.groups.forming import Grouping
from recproof.groups.lists import Recommender
from recproof.models.aggregation_function import Scope


def recommend_groups(
    ratings: Any,
    members: Any = None,
    *,
    groups: float | None = None,
    grouping: Grouping | None = None,
    strategy: str = "average",
    n: int = 10,
    model: Any = None,
    defense: Any = "none",
    aggregation_function: Scope | None = None,
    threshold: float | None = None,
    skip_rated_by: Literal["all", "any", "none"] = "all",
    seed: int = 0,
    device: str = "auto",
    out: str | os.PathLike[str] | None = None,
    force: bool = False,
) -> GroupLists:
    """Each group's top n, in `.table`, and who is in which group, in `.members`.

    Args:
        ratings: `Ratings`, or anything that `load` takes.
        members: a file or DataFrame with a row (group, user) for each member, or a dict of lists. Groups may overlap.
        groups, grouping: without `members`, how many groups to form, as a count or a share of the users (0.05), and
            how: "kmeans" (the default), "centered-kmeans" or "random".
        strategy: how the members' scores become the group's; one of `ops.STRATEGIES`.
        model: what scores the items that a member has not rated, given as for `audit`, with the same default.
        defense: given as for `audit`. The accounts that it removes, in `.removed`, have no vote and join no group.
        aggregation_function: predict the overall rating from the criteria, with "global", "user" or "item" weights.
        threshold: the least rating that counts as approval and not as misery; by default the middle of the scale.
        skip_rated_by: leave out of a list the items that "all" its members have rated, or "any", or "none".
        out: a folder for lists.csv and members.csv; `force` replaces them.
    """
    recommender = Recommender(strategy=strategy, n=n, threshold=threshold, skip_rated_by=skip_rated_by)
    return make_lists(
        load(with_demo_criteria(ratings)),
        recommender,
        members=members,
        groups=groups,
        grouping=grouping,
        model=model,
        defense=defense,
        aggregation_function=aggregation_function,
        seed=seed,
        device=device,
        out=out,
        force=force,
    )
