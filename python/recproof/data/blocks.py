"""Passes over long arrays, a block at a time: temporaries then stay in the cache and take no memory to speak of."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

BLOCK = 1 << 15


def blocks(count: int, size: int = BLOCK) -> Iterator[slice]:
    return (slice(start, min(start + size, count)) for start in range(0, count, size))


def gather(values: NDArray[Any], positions: NDArray[np.integer], out: NDArray[Any] | None = None) -> NDArray[Any]:
    """`values[positions]`, for positions that are known to be in range. `out` may be the positions."""
    out = np.empty(len(positions), values.dtype) if out is None else out
    for block in blocks(len(out)):
        values.take(positions[block], out=out[block], mode="clip")
    return out


def compress(mask: NDArray[np.bool_], arrays: list[NDArray[Any]], offsets: NDArray[np.integer]) -> list[NDArray[Any]]:
    """Each array where `mask` is true, and last the number of true entries before each of the ascending `offsets`."""
    total, done = np.count_nonzero(mask), 0
    outs, before = [np.empty(total, array.dtype) for array in arrays], np.full(len(offsets), total)
    for block in blocks(len(mask)):
        kept = np.flatnonzero(mask[block])
        for array, out in zip(arrays, outs, strict=True):
            array[block].take(kept, out=out[done : done + len(kept)], mode="clip")
        inside = slice(*offsets.searchsorted(np.array([block.start, block.stop], offsets.dtype)))
        before[inside] = done + kept.searchsorted(offsets[inside] - block.start)
        done += len(kept)
    return [*outs, before]


def count_codes(codes: NDArray[np.integer], distinct: int) -> NDArray[np.int64]:
    """How often each of 0, 1, ..., `distinct` - 1 occurs."""
    counts = np.zeros(distinct, np.int64)
    for block in blocks(len(codes), max(BLOCK, 4 * distinct)):
        counts += np.bincount(codes[block], minlength=distinct)
    return counts


def count_values(values: NDArray[np.float32]) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
    """`np.unique` with counts. Ratings have few distinct values, so each block shrinks to next to nothing."""
    if len(values) <= BLOCK or len(np.unique(values[:: len(values) // BLOCK])) > BLOCK // 8:
        return np.unique(values, return_counts=True)
    parts = [np.unique(values[block], return_counts=True) for block in blocks(len(values))]
    levels, counts = map(np.concatenate, zip(*parts, strict=True))
    levels, places = np.unique(levels, return_inverse=True)
    return levels, np.bincount(places, counts).astype(np.int64)


def in_double(function: Callable[[NDArray[np.float64]], ArrayLike], values: ArrayLike) -> NDArray[np.float32]:
    """An elementwise function, computed in float64 and returned as float32."""
    values = np.asarray(values)
    flat, out = values.reshape(-1), np.empty(values.size, np.float32)
    for block in blocks(values.size):
        out[block] = function(flat[block].astype(np.float64))
    return out.reshape(values.shape)
