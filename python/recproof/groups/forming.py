"""Who is in which group: clusters, random groups, or a membership file."""

import numbers
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, get_args

import numpy as np
from scipy.sparse import csr_array

from recproof import ops
from recproof.data import Ratings, numbered_ids, read_columns
from recproof.data.pairs import short_name
from recproof.errors import InputError
from recproof.protocols import to_numpy

if TYPE_CHECKING:
    import pandas as pd

Grouping = Literal["kmeans", "centered-kmeans", "random"]
GROUPINGS: tuple[Grouping, ...] = get_args(Grouping)


class Groups(NamedTuple):
    """`membership` is groups x users, with a 1 for each member. No group is empty; they may overlap."""

    membership: csr_array
    ids: np.ndarray
    notes: tuple[str, ...] = ()

    def among(self, users: np.ndarray) -> "Groups":
        """With only the users of this mask, numbered anew, and only the groups that still have a member."""
        matrix = self.membership[:, np.flatnonzero(users)]
        left = np.diff(matrix.indptr) > 0
        if not left.any():
            raise InputError("the defense removes every member of every group")
        note = f"that leaves {np.sum(~left):,} of the groups with no member and no list ({examples(self.ids[~left])})"
        return Groups(matrix[np.flatnonzero(left)], self.ids[left], (note,) * (not left.all()))

    def to_frame(self, users: np.ndarray) -> "pd.DataFrame":
        import pandas as pd

        groups = np.repeat(self.ids, np.diff(self.membership.indptr))
        return pd.DataFrame({"group": groups.astype(object), "user": users[self.membership.indices].astype(object)})


def share_of(total: int, share: float, least: int = 1) -> int:
    """That share of `total`, with halves rounded upward."""
    return max(least, int(share * total + 0.5 + 1e-9))


def label_users(ratings: Ratings, grouping: Grouping, count: int, seed: int, device: str = "cpu") -> np.ndarray:
    """A group number below `count` for each user.

    `kmeans` clusters the rows of ratings on 1..5 with 0 where there is none, as MC-GSA does; `centered-kmeans` first
    subtracts each user's mean from their ratings. `random` groups differ in size by at most one.
    """
    if grouping not in GROUPINGS:
        raise InputError(f"unknown grouping {grouping!r}; choose from {', '.join(GROUPINGS)}")
    if grouping == "random":
        return np.random.default_rng(seed).permutation(ratings.shape[0]) % count
    rows = ratings.standard
    if grouping == "centered-kmeans":
        means = np.bincount(rows.rows, rows.matrix.data, rows.shape[0]) / np.maximum(rows.user_counts, 1)
        rows = rows.with_values(rows.matrix.data - means[rows.rows])
    return to_numpy(ops.kmeans(prepare(rows.matrix, device), count, seed=seed)[0])


def form_groups(ratings: Ratings, groups: float, grouping: Grouping, seed: int, device: str = "cpu") -> Groups:
    """Divide the users into `groups` groups, the largest first. A fraction gives their number as a share of users."""
    users = ratings.shape[0]
    if isinstance(groups, numbers.Real) and 0 < groups < 1:
        groups = share_of(users, groups)
    if not (isinstance(groups, numbers.Real) and 1 <= groups <= users and groups % 1 == 0):
        raise InputError(f"groups must be a count from 1 to the {users:,} users, or a share below 1, not {groups!r}")
    labels = label_users(ratings, grouping, int(groups), seed, device)
    sizes = np.bincount(labels)
    largest = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    return Groups(membership(labels, np.arange(users), (len(sizes), users))[largest], numbered_ids(len(largest)))


def read_groups(members: Any, ratings: Ratings) -> Groups:
    """Groups from a file or DataFrame with a row (group, user) per member, or from a dict of lists of user ids.

    The first note says what was read. Members who have no ratings are left out and counted; if most have none, that is
    an error.
    """
    name = short_name(members, "members")
    if isinstance(members, Mapping):
        members = {
            group: list(users) if isinstance(users, Iterable) and not isinstance(users, str) else []
            for group, users in members.items()
        }
        if not members or not all(members.values()):
            raise InputError("members must give each group a list of at least one user id")
        import pandas as pd

        members = pd.DataFrame([(g, u) for g in members for u in members[g]], columns=["group", "user"], dtype=object)
    groups, users, read = read_columns(members, "group", "user", users=ratings.users)
    known = np.isin(users, ratings.users)
    unknown, named = np.unique(users[~known]), len(np.unique(users))
    absent = f"{len(unknown):,} of the {named:,} members have no ratings in {ratings.name} ({examples(unknown)})"
    if 2 * len(unknown) > named:
        raise InputError(f"{name}: {absent}; the two must use the same user ids")
    ids, rows = np.unique(groups[known], return_inverse=True)
    matrix = membership(rows, ratings.user_index(users[known]), (len(ids), ratings.shape[0]))
    read += [f"repeats merged: {len(rows) - matrix.nnz:,}"] * (len(rows) > matrix.nnz)
    notes = ["; ".join([f"{name}: {len(ids):,} groups, {named - len(unknown):,} members", *read])]
    notes += [f"{absent} and are left out"] if len(unknown) else []
    if len(emptied := np.setdiff1d(groups, ids)):
        notes.append(f"that leaves {len(emptied):,} of the groups with no member and no list ({examples(emptied)})")
    return Groups(matrix, ids, tuple(notes))


def membership(groups: np.ndarray, users: np.ndarray, shape: tuple[int, int]) -> csr_array:
    """Groups x users, from a pair of numbers for each member."""
    matrix = csr_array((np.ones(len(users), np.float32), (groups, users)), shape)
    matrix.data[:] = 1  # Someone who is listed twice is one member.
    return matrix


def prepare(matrix: csr_array, device: str) -> ops.CSR:
    """The matrix for the primitives: in NumPy on the CPU, which spares importing torch, and else on the device."""
    return ops.CSR(matrix, None if device == "cpu" else device)


def examples(ids: np.ndarray) -> str:
    return ", ".join([*map(repr, ids[:3].tolist()), *["..."] * (len(ids) > 3)])
