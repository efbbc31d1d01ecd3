"""What attacks share in building profiles: item statistics, fillers, templates, and keeping the fakes distinct."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, vstack

from recproof.attacks.budget import MIN_FILLERS
from recproof.data import Ratings, Scale, build_csr
from recproof.data.blocks import blocks
from recproof.errors import InputError
from recproof.ops.sort_cells import sort_cells
from recproof.ops.sums import column_sums, row_sums

MAX_REDRAWS = 200

Draw = Callable[[NDArray[np.int64], int], csr_array]


def overall_moments(train: Ratings) -> tuple[float, float]:
    """The mean and standard deviation of all ratings."""
    if not train.nnz:
        raise InputError("an attack needs at least one training rating")
    values = train.matrix.data
    mean = row_sums(train, None, values).sum() / train.nnz
    squares = sum(np.einsum("i,i", *[values[block] - mean] * 2) for block in blocks(train.nnz))
    return float(mean), float(np.sqrt(squares / train.nnz))


def item_moments(train: Ratings) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Each item's mean and standard deviation; those of all ratings for an item with fewer than two."""
    mean, deviation = overall_moments(train)
    values, counts = train.matrix.data, train.item_counts
    first, second = (
        column_sums(train, None, v) / np.maximum(counts, 1) for v in (values, np.square(values, dtype=float))
    )
    return np.where(counts < 2, mean, first), np.where(counts < 2, deviation, np.sqrt(np.maximum(second - first**2, 0)))


def most_rated(train: Ratings, without: NDArray[np.integer]) -> NDArray[np.int64]:
    """All other items, the most rated first; ties go to the lower column."""
    others, most = np.delete(np.arange(train.shape[1]), without), train.item_counts.max(initial=0)
    behind = (most - train.item_counts[others]).astype(np.min_scalar_type(most))  # NumPy sorts 16 bits by radix.
    return others[behind.argsort(kind="stable")]


def assemble(items: int, *parts: tuple[NDArray[np.integer], NDArray[np.integer], Any]) -> csr_array:
    """Profiles from parts that share no cell, each (its length in each fake, its columns fake by fake, its values)."""
    fakes = len(parts[0][0])
    rows = np.concatenate([np.arange(fakes, dtype=np.int32).repeat(lengths) for lengths, _, _ in parts])
    columns = np.concatenate([columns for _, columns, _ in parts], dtype=np.int32)
    values = np.concatenate([np.broadcast_to(values, columns.shape) for _, columns, values in parts], dtype=np.float32)
    order, indices, indptr = sort_cells(rows, columns, (fakes, items))
    return build_csr(values.take(order), indices, indptr, items)


def shared_items(
    selected: NDArray[np.int64], lengths: NDArray[np.int64], others: int
) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    """How many of the `selected` items each budget takes, and a fakes x selected mask of which: the first ones.

    A budget leaves room for fillers, unless the `others` that they can come from are too few.
    """
    counts = np.minimum(np.maximum(lengths - MIN_FILLERS, lengths - others), len(selected)).clip(0)
    return counts, np.arange(len(selected)) < counts[:, None]


def distinct(draw: Draw, count: int, scale: Scale) -> csr_array:
    """`count` profiles, rounded to `scale`, of which no two are equal.

    `draw(fakes, attempt)` gives rows with sorted columns for these fakes; it is asked again for those that repeat.
    """
    seen: set[bytes] = set()
    parts, position = [], np.zeros(count, np.int64)
    pending, made = np.arange(count), 0
    for attempt in range(MAX_REDRAWS):
        block = draw(pending, attempt)
        block.data = scale.round(block.data)
        parts.append(block)
        position[pending] = made + np.arange(len(pending))
        made += len(pending)
        cells = np.column_stack([block.indices.astype(np.int32), block.data.view(np.int32)]).tobytes()
        repeated, ends = [], (np.int64(8) * block.indptr).tolist()
        for fake, start, stop in zip(pending.tolist(), ends, ends[1:], strict=False):
            if (key := cells[start:stop]) in seen:
                repeated.append(fake)
            seen.add(key)
        if not repeated:
            return vstack(parts, format="csr")[position] if attempt else block
        pending = np.array(repeated)
    raise InputError(
        f"there are too few items for {count} distinct fake profiles; use a smaller attack or fewer targets"
    )


def draw_templates(
    rng: np.random.Generator, available: NDArray[np.integer], lengths: Sequence[int] | NDArray[np.integer]
) -> NDArray[np.int64]:
    """A real user for each fake, without replacement: a random one with enough ratings, else the longest unused.

    `available` counts each user's usable ratings. The longest budgets choose first. Users come up again only once
    all have served.
    """
    shuffled = rng.permutation(len(available))
    ranked = shuffled[np.argsort(available[shuffled], kind="stable")]
    ranked = ranked[available[ranked] >= min(available.max(), 1)].tolist()
    templates = np.empty(len(lengths), np.int64)
    unused: list[int] = []
    for fake in np.argsort(lengths, kind="stable")[::-1]:
        unused = unused or ranked.copy()
        first = min(bisect_left(unused, lengths[fake], key=available.__getitem__), len(unused) - 1)
        templates[fake] = unused.pop(rng.integers(first, len(unused)))
    return templates
