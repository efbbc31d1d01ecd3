"""Tables of two columns that say something of users: their labels, or their groups."""

import re
from collections.abc import Container
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recproof.data.names import matches, words
from recproof.data.readers import open_table
from recproof.data.table import Table

_FAKE = re.compile(r"\b(label|fake|spam|fraud|attack|bot|shill|malicious|suspicious|suspect|banned|flag|anomal|sybil)")
_REAL = re.compile(r"real|genuine|legit|honest|human|\b(not?|non)\b")


def read_columns(
    source: Any, first: str, second: str, *, users: Container[str] = ()
) -> tuple[NDArray[np.str_], NDArray[np.str_], list[str]]:
    """The columns with these two roles ("user", "group", "label") as text, and notes on how they were read.

    They are found by their names, or else by their order if the table has no other columns. A row without a label is
    skipped, and any other empty cell raises. A first row that looks like a header is data if it has one of the `users`
    in the place of that column's name.
    """
    roles = first, second
    with open_table(source, roles) as table:
        found: list[int | None] = []
        for role in roles:
            found.append(table.find(role, found, by_option=False))
        free = [c for c, name in enumerate(table.columns) if c not in found and _is_column(table, c, name)]
        if None in found and len(free) != found.count(None):
            raise table.error(f"expected the columns {first}, {second}, but found {table.listing()}")
        chosen = {role: free.pop(0) if column is None else column for role, column in zip(roles, found, strict=True)}
        names = {role: table.columns[column] for role, column in chosen.items()}
        headless = table.named and found[roles.index("user")] is None and names["user"] in users
        if "label" in roles and table.named and not headless and found[roles.index("label")] is None:
            _check_label_name(table, names["label"])
        ids = dict(zip(roles, table.fetch(list(chosen.values()))[0], strict=True))
        filled = (ids[first].codes >= 0) | (ids[second].codes >= 0)
        kept = filled & (ids["label"].codes >= 0) if "label" in roles else filled
        for role in roles:
            if (empty := kept & (ids[role].codes < 0)).any():
                raise table.error(f"the {role} is empty", int(empty.argmax()))
        if not (headless or kept.any()):
            raise table.error(f"it has no {'labels' if filled.any() else 'rows'}")
        cells = [ids[role].names[ids[role].codes[kept]] for role in roles]
        if headless:
            cells = [np.append(names[role], rest) for role, rest in zip(roles, cells, strict=True)]
            table.columns = [f"column{c + 1}" for c in range(len(table.columns))]
        table.count("rows without a label skipped", int(filled.sum() - kept.sum()))
        return cells[0], cells[1], table.describe(chosen)


def short_name(source: Any, otherwise: str) -> str:
    """What to call a source in a message."""
    return Path(source).name if isinstance(source, str | Path) else otherwise


def _is_column(table: Table, column: int, name: str) -> bool:
    """Whether it could have a role here: the empty margin of a sheet cannot, nor can the items of a ratings file."""
    if table.named and matches("item", [name]):
        return False
    return any(table.sample[column]) or (table.named and bool(name))


def _check_label_name(table: Table, name: str) -> None:
    """Under a name like `verified`, 1 may mean the opposite of fake."""
    real = _REAL.search(words(name))
    if real or not _FAKE.search(words(name)):
        doubt = "seems to mark real accounts" if real else "may mark fake accounts or real ones"
        raise table.error(f"the column {name} {doubt}; give a column label with 1 for fake")
