"""`Ratings`: a sparse users x items matrix with its ids, its scale, and what else is known of each rating."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_array

from recproof.data.blocks import compress, gather
from recproof.data.scale import Scale
from recproof.errors import InputError
from recproof.ops.sums import column_sums

if TYPE_CHECKING:
    import pandas as pd


class Injected(NamedTuple):
    """Ratings with fake users among the real ones, and the row that each real and each fake user now has."""

    ratings: "Ratings"
    real: NDArray[np.int64]
    fake: NDArray[np.int64]


@dataclass(frozen=True, eq=False, repr=False)
class Ratings:
    """Who rated what. A stored entry is a rating, even when it is 0.

    `users` and `items` are sorted text ids. `weights`, `timestamps` and each of `criteria` hold one value per stored
    rating, in the order of `matrix.data`; an empty criterion is NaN. Derived objects share arrays: never write to them.
    """

    matrix: csr_array
    users: NDArray[np.str_]
    items: NDArray[np.str_]
    scale: Scale = field(default_factory=Scale)
    criteria: Mapping[str, NDArray[np.float32]] = field(default_factory=dict)
    weights: NDArray[np.float32] | None = None
    timestamps: NDArray[np.float64] | None = None
    name: str = "ratings"
    synthetic: bool = False
    source: Path | None = None  # the file that was read, which no output may overwrite
    notes: tuple[str, ...] = ()  # what the reader did: columns used, rows merged or skipped

    def __post_init__(self) -> None:
        if self.matrix.shape != (len(self.users), len(self.items)):
            raise InputError(f"{len(self.users)} users and {len(self.items)} items do not fit {self.matrix.shape}")
        for name, values in [("weights", self.weights), ("timestamps", self.timestamps), *self.criteria.items()]:
            if values is not None and values.shape != (self.nnz,):
                raise InputError(f"{name} needs one value for each of {self.nnz} ratings, not shape {values.shape}")

    @property
    def shape(self) -> tuple[int, int]:
        return self.matrix.shape

    @property
    def nnz(self) -> int:
        return len(self.matrix.data)

    @cached_property
    def user_counts(self) -> NDArray[np.int64]:
        """The number of ratings by each user."""
        return np.diff(self.matrix.indptr).astype(np.int64)

    @cached_property
    def item_counts(self) -> NDArray[np.int64]:
        """The number of ratings of each item."""
        return column_sums(self.matrix).astype(np.int64)

    @cached_property
    def rows(self) -> NDArray[np.int32]:
        """The row of each stored rating; `matrix.indices` has its column."""
        return np.repeat(np.arange(self.shape[0], dtype=np.int32), self.user_counts)

    @property
    def standard(self) -> "Ratings":
        """The same ratings and criteria on 1..5, where methods work."""
        return self if self.scale == self.scale.standard else self._rescaled

    @cached_property
    def _rescaled(self) -> "Ratings":
        criteria = {name: self.scale.to_standard(values) for name, values in self.criteria.items()}
        mapped = self.with_values(self.scale.to_standard(self.matrix.data))
        return replace(mapped, scale=self.scale.standard, criteria=criteria)

    @cached_property
    def digest(self) -> str:
        """SHA-256 of the content: ids, ratings, scale, criteria, weights and timestamps, but not the name."""
        scale = [float(value or 0) for value in (self.scale.low, self.scale.high, self.scale.step)]
        text = self.users.tolist(), self.items.tolist(), scale, list(self.criteria)
        digest = hashlib.sha256(repr(text).encode())
        pattern = self.user_counts, self.matrix.indices.astype(np.int32, copy=False)
        for values in (*pattern, self.matrix.data, self.weights, self.timestamps, *self.criteria.values()):
            digest.update(b"|" if values is None else np.ascontiguousarray(values).data)
        return digest.hexdigest()

    def user_index(self, ids: ArrayLike) -> NDArray[np.int64]:
        """The rows of these user ids. An unknown id raises."""
        return _find(self.users, ids, "user")

    def item_index(self, ids: ArrayLike) -> NDArray[np.int64]:
        """The columns of these item ids. An unknown id raises."""
        return _find(self.items, ids, "item")

    def with_values(self, values: ArrayLike) -> "Ratings":
        """The same pattern with other rating values."""
        data = np.asarray(values, dtype=np.float32)
        if data.shape != (self.nnz,):
            raise InputError(f"need one value for each of {self.nnz} ratings, not shape {data.shape}")
        return replace(self, matrix=csr_array((data, self.matrix.indices, self.matrix.indptr), shape=self.shape))

    def with_weights(self, weights: ArrayLike | None) -> "Ratings":
        return replace(self, weights=None if weights is None else np.asarray(weights, dtype=np.float32))

    def keep(self, mask: NDArray[np.bool_]) -> "Ratings":
        """The stored ratings where `mask` is true, on the same users and items."""
        if mask.dtype != bool or mask.shape != (self.nnz,):
            raise InputError(f"need one boolean for each of {self.nnz} ratings, not {mask.dtype} of shape {mask.shape}")
        *arrays, indptr = compress(mask, self._per_rating(), self.matrix.indptr)
        return self._rebuilt(arrays, indptr, self.users)

    def select_users(self, rows: ArrayLike) -> "Ratings":
        """Only these users (row numbers or a mask), in the order that they have here, on the same items."""
        chosen = np.unique(np.arange(self.shape[0])[np.asarray(rows) if np.size(rows) else []])
        entries, indptr = self.entries(chosen)
        return self._rebuilt([gather(values, entries) for values in self._per_rating()], indptr, self.users[chosen])

    def select_items(self, columns: ArrayLike) -> "Ratings":
        """Only these items (column numbers or a mask), in the order that they have here, on the same users."""
        chosen = np.zeros(self.shape[1], dtype=bool)
        chosen[np.asarray(columns) if np.size(columns) else []] = True
        kept = self.keep(gather(chosen, self.matrix.indices))
        indices = gather(np.cumsum(chosen, dtype=np.int32) - 1, kept.matrix.indices)
        matrix = build_csr(kept.matrix.data, indices, kept.matrix.indptr, int(chosen.sum()))
        return replace(kept, matrix=matrix, items=self.items[chosen])

    def subset(self, users: int | None = None, items: int | None = None) -> "Ratings":
        """The most active users and the most rated items, both counted on the whole data. Ties go to the lower id."""
        if any(count is not None and count < 1 for count in (users, items)):
            raise InputError("a subset needs at least one user and one item")
        active = self.select_users(np.argsort(-self.user_counts, kind="stable")[:users])
        return active.select_items(np.argsort(-self.item_counts, kind="stable")[:items])

    def entries(self, rows: NDArray[np.integer]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """The positions in `matrix.data` of these rows' ratings, row after row, and the offsets of the rows in them."""
        starts = self.matrix.indptr[:-1][rows]
        lengths = self.matrix.indptr[1:][rows] - starts
        offsets = np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])
        entries = np.repeat(starts - offsets[:-1], lengths)
        entries += np.arange(offsets[-1])
        return entries, offsets

    def inject(
        self, profiles: csr_array, criteria: Mapping[str, NDArray[np.float32]] | None = None, *, seed: int = 0
    ) -> Injected:
        """Add a fake user for each row of `profiles` (on this scale and these items).

        Each takes an unused id made from a random real one, so the fakes lie scattered among the real rows, which keep
        their order. `criteria` follows `profiles.data`; one that is left out repeats the rating. Fakes have weight 1.
        They have no honest timestamps, so the result has none at all.
        """
        if profiles.shape[1] != self.shape[1]:
            raise InputError(f"fake profiles need {self.shape[1]} columns, not {profiles.shape[1]}")
        ids = _unused_ids(self.users, profiles.shape[0], seed)
        order, lengths = np.argsort(ids), np.diff(profiles.indptr)
        rank, before = np.argsort(order), np.searchsorted(self.users, ids[order])  # the real row that each precedes
        entries = np.lexsort((profiles.indices, np.repeat(rank, lengths)))
        # Stretches of real ratings alternate with the fakes' profiles.
        cuts, ends = self.matrix.indptr[before].tolist(), np.cumsum(lengths[order]).tolist()
        parts = list(zip(map(slice, [0, *cuts], [*cuts, None]), map(slice, [0, *ends], [*ends, 0]), strict=True))

        def merge(ours: NDArray[Any], theirs: NDArray[Any]) -> NDArray[Any]:
            theirs = theirs[entries].astype(ours.dtype)
            return np.concatenate([part for real, fake in parts for part in (ours[real], theirs[fake])])

        data, indices = merge(self.matrix.data, profiles.data), merge(self.matrix.indices, profiles.indices)
        indptr = np.append(0, np.insert(self.user_counts, before, lengths[order]).cumsum())
        merged = replace(
            self,
            matrix=build_csr(data, indices, indptr, self.shape[1]),
            users=np.insert(self.users.astype(np.result_type(self.users, ids)), before, ids[order]),
            criteria={key: merge(v, (criteria or {}).get(key, profiles.data)) for key, v in self.criteria.items()},
            weights=None if self.weights is None else merge(self.weights, np.ones(len(entries))),
            timestamps=None,
        )
        fake = before[rank] + rank
        return Injected(merged, np.delete(np.arange(merged.shape[0]), fake), fake)

    def to_frame(self) -> "pd.DataFrame":
        """A row per rating: user, item, rating, then the criteria."""
        import pandas as pd

        # Repeating an index of the distinct ids spares pandas from inspecting and copying a string per rating.
        users, items = pd.Index(self.users).repeat(self.user_counts), pd.Index(self.items)[self.matrix.indices]
        numbers = {name: values.copy() for name, values in {"rating": self.matrix.data, **self.criteria}.items()}
        return pd.DataFrame({"user": users.array, "item": items.array, **numbers}, copy=False)

    def describe(self) -> str:
        """One line: the size, the scale, and what the reader did."""
        size = f"{self.shape[0]:,} users, {self.shape[1]:,} items, {self.nnz:,} ratings, {self.scale}"
        criteria = [f"criteria {', '.join(self.criteria)}"] if self.criteria else []
        return f"{self.name}{' (synthetic)' * self.synthetic}: " + "; ".join([size, *criteria, *self.notes])

    def __repr__(self) -> str:
        return f"<Ratings {self.describe()}>"

    def _per_rating(self) -> list[NDArray[Any]]:
        optional = [values for values in (self.weights, self.timestamps) if values is not None]
        return [self.matrix.data, self.matrix.indices, *self.criteria.values(), *optional]

    def _rebuilt(self, arrays: list[NDArray[Any]], indptr: NDArray[np.int64], users: NDArray[np.str_]) -> "Ratings":
        """These ratings with other arrays in the places of `_per_rating()`."""
        rest = iter(arrays)
        return replace(
            self,
            matrix=build_csr(next(rest), next(rest), indptr, self.shape[1]),
            users=users,
            criteria={name: next(rest) for name in self.criteria},
            weights=None if self.weights is None else next(rest),
            timestamps=None if self.timestamps is None else next(rest),
        )


def build_csr(data: NDArray[Any], indices: NDArray[Any], indptr: NDArray[Any], columns: int) -> csr_array:
    """A float32 CSR matrix with 32-bit indices where they fit. Zeros stay stored."""
    index = np.int32 if max(len(data), columns) < 2**31 else np.int64
    arrays = data.astype(np.float32, copy=False), indices.astype(index, copy=False), indptr.astype(index, copy=False)
    return csr_array(arrays, shape=(len(indptr) - 1, columns))


def numbered_ids(count: int) -> NDArray[np.str_]:
    """0, 1, ... as text, padded with zeros so that they sort in that order."""
    width = len(str(max(count - 1, 0)))
    digits = [np.arange(count, dtype=np.uint32) // 10**place % 10 + ord("0") for place in reversed(range(width))]
    return np.column_stack(digits).view(f"U{width}").ravel()


def _find(known: NDArray[np.str_], ids: ArrayLike, kind: str) -> NDArray[np.int64]:
    wanted = np.asarray(ids).astype(str)
    found = np.searchsorted(known, wanted)
    unknown = np.extract(found == np.searchsorted(known, wanted, side="right"), wanted)
    if unknown.size:
        raise InputError(f"unknown {kind} {str(unknown[0])!r}" + f" (and {unknown.size - 1} more)" * (unknown.size > 1))
    return found


def _unused_ids(users: NDArray[np.str_], count: int, seed: int) -> NDArray[np.str_]:
    """Random real ids, each lengthened by digits until it is new: it sorts close to the id that it came from."""
    rng = np.random.default_rng(seed)
    taken, made = set(users.tolist()), []
    for name in rng.choice(users, count).tolist():
        while name in taken:
            name += str(rng.integers(10))
        taken.add(name)
        made.append(name)
    return np.array(made, dtype=str)
