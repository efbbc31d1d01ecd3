"""How much data `Ratings` can hold, checked before the work starts."""

from recproof.errors import InputError
from recproof.memory import free_memory

MAX_COUNT = 2**31 - 1  # of users, of items and of ratings: indices have 32 bits
# Measured peaks of `load`, in bytes, where rows are both skipped and merged.
_PER_ROW, _PER_NUMBER, _PER_NUMBERED_ID = 44, 8, 100


def check_rows(name: str, rows: int, numbers: int) -> None:
    """Refuse a table of about so many rows, each with two ids and so many numbers."""
    _check(name, f"about {round(rows, 2 - len(str(rows))):,} rows", rows, rows * (_PER_ROW + _PER_NUMBER * numbers))


def check_matrix(users: int, items: int, ratings: int) -> None:
    size = f"{users:,} users, {items:,} items and {ratings:,} ratings"
    _check("matrix", size, max(users, items, ratings), ratings * _PER_ROW + (users + items) * _PER_NUMBERED_ID)


def _check(name: str, size: str, count: int, needed: int) -> None:
    if count > MAX_COUNT:
        raise InputError(f"{name}: it has {size}, and the limit is {MAX_COUNT:,}; use a part of it")
    if needed > (limit := free_memory()):
        raise InputError(
            f"{name}: it has {size}, which need {needed / 1e9:,.2f} GB, and"
            f" {limit / 1e9:,.2f} GB are left here; use a part of it"
        )
