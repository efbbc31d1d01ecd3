"""Put rows of (user, item) in the order of a CSR matrix, with one row left of each repeated pair."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

from recproof.data.blocks import compress
from recproof.data.ids import Fail, Ids
from recproof.ops.sort_cells import Sorted, sort_cells

Duplicates = Literal["latest", "last", "first", "error"]


def arrange(users: Ids, items: Ids, times: NDArray[np.float64] | None, duplicates: Duplicates, fail: Fail) -> Sorted:
    """Its `order` has the row that each rated cell takes its rating from."""
    order, indices, indptr = found = sort_cells(users.codes, items.codes, (len(users.names), len(items.names)))
    new = np.ones(len(order) + 1, bool)  # whether a pair differs from the one before it
    np.not_equal(indices[1:], indices[:-1], out=new[1:-1])
    new[indptr] = True
    if new.all():
        return found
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
    return Sorted(*compress(new[:-1] if duplicates == "first" else new[1:], [order, indices], indptr))
