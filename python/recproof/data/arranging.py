"""Put rows of (user, item) in the order of a CSR matrix, with one row left of each repeated pair."""

from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from recproof.data.blocks import blocks, compress, count_codes, gather
from recproof.data.ids import Fail, Ids

Duplicates = Literal["latest", "last", "first", "error"]

KEY_BITS = 63


class Arranged(NamedTuple):
    origin: NDArray[np.int32]  # the row that each rated cell takes its rating from
    indices: NDArray[np.int32]
    indptr: NDArray[np.int64]


def arrange(users: Ids, items: Ids, times: NDArray[np.float64] | None, duplicates: Duplicates, fail: Fail) -> Arranged:
    if sum(len(part).bit_length() for part in (users.names, items.names, users.codes)) <= KEY_BITS:
        order = _stable_order(users, items)
    else:
        by_item = _stable_order(items)
        order = gather(by_item, _stable_order(Ids(users.names, gather(users.codes, by_item))))
    indices, indptr = gather(items.codes, order), np.append(0, count_codes(users.codes, len(users.names)).cumsum())
    new = np.ones(len(order) + 1, bool)  # whether a pair differs from the one before it
    np.not_equal(indices[1:], indices[:-1], out=new[1:-1])
    new[indptr] = True
    if new.all():
        return Arranged(order, indices, indptr)
    if duplicates == "error":
        row = order[~new[:-1]].min()
        pair = f"user {str(users.names[users.codes[row]])!r} rates item {str(items.names[items.codes[row]])!r}"
        raise fail(f"{pair} again; {(~new).sum()} such repeats in all", row)
    if duplicates == "latest" and times is not None:
        involved = np.flatnonzero(~(new[:-1] & new[1:]))
        rows = order[involved]
        if (unread := np.isinf(times[rows])).any():
            cause = "cannot read this time, which decides between repeats; write dates as 2024-01-31 or set duplicates="
            raise fail(cause + "'last'", rows[unread].min())
        order[involved] = rows[np.lexsort((np.nan_to_num(times[rows], nan=-np.inf), new[involved].cumsum()))]
    return Arranged(*compress(new[:-1] if duplicates == "first" else new[1:], [order, indices], indptr))


def _stable_order(*columns: Ids) -> NDArray[np.int32]:
    """Sorting the codes and the row number as one integer is several times faster than `argsort`."""
    count = len(columns[0].codes)
    keys = np.arange(count)
    for block in blocks(count):
        shift = count.bit_length()
        for ids in reversed(columns):
            keys[block] |= ids.codes[block].astype(np.int64) << shift
            shift += len(ids.names).bit_length()
    keys.sort()
    return np.bitwise_and(keys, (1 << count.bit_length()) - 1, out=np.empty(count, np.int32), casting="unsafe")
