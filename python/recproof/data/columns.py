"""Decide which columns are the user, the item, the rating, the time and the criteria. Doubt is an error."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from recproof.data.blocks import count_values
from recproof.data.ids import Ids
from recproof.data.layout import MISSING, is_date, is_number
from recproof.data.names import NOT_A_RATING, OTHER_DATE, ROW_NUMBER, plain, words
from recproof.data.scale import Scale, find_outlier
from recproof.data.table import Table

WIDE = "if it is a wide sheet with a column per item, reshape it to a row per rating (pandas.melt)"
MAX_UNNAMED_CRITERIA = 12
LEAST_TIME = 1e7  # 20240131 and Unix times are larger
_CLOCK_TIME = re.compile(r"([6-9]|1\d|2[01])\d{8}(\d{3})*(\.\d+)?|(19|20)\d\d[01]\d[0-3]\d(\d{6})?")  # Unix or 20240131


class Columns(NamedTuple):
    user: int
    item: int
    rating: int | None  # None: implicit feedback
    time: int | None
    criteria: list[int]  # as asked for, or else the candidates, which must still pass `is_criterion`


def choose_columns(
    table: Table, user: str | None, item: str | None, rating: str | None, criteria: Sequence[str] | None
) -> Columns:
    """The columns that the caller named, and the others by their names or, without a header, by their order."""
    implicit = rating == "none" and "none" not in table.columns
    given = {"user": user, "item": item, "rating": None if implicit else rating}
    roles = {role: table.position(name) for role, name in given.items() if name is not None}
    asked = [table.position(name) for name in criteria or ()]
    if len({*roles.values(), *asked}) < len(roles) + len(asked):
        raise table.error("one column is named for two purposes")

    def free() -> list[int]:
        return [c for c in range(len(table.columns)) if c not in (*roles.values(), *asked)]

    for role in ("user", "item", "time", *(() if implicit else ("rating",))):
        if role not in roles and (found := table.find(role, [*roles.values(), *asked])) is not None:
            roles[role] = found
    for role in ("user", "item"):
        if role not in roles:
            rest = [c for c in free() if any(table.sample[c])]
            if not rest or table.named:
                wide = f"; {WIDE}" * (sum(_is_numeric(table.sample[c]) for c in rest) > 2 - len(roles))
                raise table.error(f"found no {role} among the columns {table.listing()}; set {role}= (--{role}){wide}")
            roles[role] = rest[0]
    times = [c for c in free() if _is_time(table.sample[c])]
    # Large numbers under an unknown name may be anything; dates are dates.
    dated = [c for c in times if not table.named or not _is_numeric(table.sample[c])]
    dated = [c for c in dated if not OTHER_DATE.search(words(table.columns[c]))]
    if "time" not in roles and (len(dated) == 1 or (dated and not table.named)):
        roles["time"] = dated[0]
    others = [c for c in free() if c not in times and not _is_filler(table, c, roles["user"])]
    if "rating" not in roles and not implicit:
        if others and not table.named:
            roles["rating"] = others.pop(0)
            if others and len(halves := table.sample[others[0]]) > 11 and set(halves) - {"", "0"} == {"5"}:
                raise table.error(
                    f"{table.columns[others[0]]} looks like the ratings' decimals, cut off at a comma; quote them, "
                    "or else set rating= (--rating)"
                )
        elif others or asked:
            raise table.error(
                f"found no rating among the columns {table.listing()}; set rating= (--rating) to one of them, "
                "or to 'none' for implicit feedback"
            )
    if criteria is None and "rating" in roles:
        asked = [
            c for c in others if _is_numeric(table.sample[c]) and not NOT_A_RATING.fullmatch(words(table.columns[c]))
        ]
    return Columns(roles["user"], roles["item"], roles.get("rating"), roles.get("time"), asked)


def is_criterion(values: NDArray[np.float32], scale: Scale) -> bool:
    """Whether a column that nobody named varies over the ratings' scale, as a counter or a flag does not.

    A stray value or some text in it is a fault to report, and no reason to drop the column.
    """
    levels, counts = count_values(values)
    finite = np.isfinite(levels)
    if counts[np.isinf(levels)].sum() >= counts[finite].sum():
        return False
    levels, counts = levels[finite], counts[finite]
    if (stray := find_outlier(levels, counts)) is not None:
        levels = levels[levels != stray]
    low, high = scale.low, scale.high
    for usual_low, usual_high, least_high in ((1, 5, 1), (1, 10, 7), (0, 100, 70)):  # few ratings may miss an end
        if low >= 0 and least_high < high <= usual_high:
            low, high = min(low, usual_low), usual_high
    flag = set(levels[:3].tolist()) <= {0, 1} and scale.high > 1
    if len(levels) < 2 or scale.implicit or flag or levels[0] < np.float32(low) or levels[-1] > np.float32(high):
        return False
    return scale.step is None or (Scale.infer(levels).step or 0) > 0.4 * min(scale.step, 1)  # prices have cents


def refuse_wide(table: Table, columns: Columns, users: Ids, items: Ids) -> None:
    """Without a header, several columns of numbers may be items rather than criteria, or follow a row number."""
    extra = sum(any(table.sample[c]) for c in columns.criteria)
    rows = np.count_nonzero(users.codes >= 0)
    if extra and 4 < rows == len(users.names):
        sign = "each row starts with a new id"
    elif extra > MAX_UNNAMED_CRITERIA or (extra and rows > len(users.names) * len(items.names)):
        sign = "all its columns look like ratings"
    else:
        return
    raise table.error(f"{sign}; {WIDE}, or else set user=, item= and rating= from {table.listing()}")


def refuse_leading(table: Table, columns: Columns, users: Ids) -> None:
    """Without a header, a first column of times or row numbers would shift the user and the item by one."""
    cells = [cell for cell in table.sample[columns.user] if cell]
    if sum(map(any, table.sample)) < 3:
        return
    if all(map(is_date, cells)) or (columns.time is None and all(map(_CLOCK_TIME.fullmatch, cells))):
        kind = "times"
    elif all(map(str.isdigit, cells)) and 11 < len(users.names) == np.count_nonzero(users.codes >= 0):
        kind = "row numbers"
    else:
        return
    name = table.columns[columns.user]
    raise table.error(f"{name} looks like {kind}; set user=, item= and rating= (--user, ...) from {table.listing()}")


def refuse_counter(table: Table, column: int, values: NDArray[np.float32], scale: Scale) -> None:
    """A column that nobody named as the rating must not look like a time or, without a header, a count."""
    running = (
        len(values) > 11 and scale.step == 1 and scale.high - scale.low + 1 == len(values) == len(np.unique(values))
    )
    if scale.low >= LEAST_TIME or (not table.named and (scale.high > 100 or running)):
        raise table.error(
            f"{table.columns[column]!r} reaches {scale.high:g}, like a count or a time; set rating= (--rating) to one "
            f"of {table.listing()}, or to 'none' for implicit feedback"
        )


def _is_numeric(cells: list[str]) -> bool:
    """Mostly numbers, if anything."""
    filled = [cell for cell in cells if cell.lower() not in MISSING]
    return not filled or sum(map(is_number, filled)) > len(filled) / 2


def _is_time(cells: list[str]) -> bool:
    """Mostly dates, or numbers as large as times are."""
    filled = [cell for cell in cells[:50] if cell]
    large = sum(float(cell.replace(",", ".")) >= LEAST_TIME if is_number(cell) else is_date(cell) for cell in filled)
    return large > len(filled) / 2


def _is_filler(table: Table, column: int, user: int) -> bool:
    """Whether a column only numbers the rows, or is the empty margin of a sheet."""
    name, cells = plain(table.columns[column]), table.sample[column]
    if not table.named:
        return column < user and not any(cells)
    if name:
        return bool(ROW_NUMBER.fullmatch(name))
    return not any(cells) or (all(map(str.isdigit, cells)) and len(set(cells)) == len(cells))
