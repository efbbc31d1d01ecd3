"""Columns of ids: their order, and the signs that they are damaged."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from recproof.data.blocks import count_codes, gather
from recproof.errors import InputError

Fail = Callable[[str, int | None], InputError]  # from a cause and the index of its row, if it has one
Coded = tuple[NDArray[Any], NDArray[np.int32]]  # a column's texts, each once, and each row's position among them

MAX_ID_LENGTH = 500  # ids are stored at the width of the longest
_DAMAGE = {
    r"\d([.,]\d+)?[eE]\+(1[1-9]|[2-9]\d)": "a long number that a spreadsheet rounded",
    r"#(N/A|REF!|VALUE!|DIV/0!|NAME\?|NUM!)": "a spreadsheet's error",
}
_EXACT_BELOW = {"FLOAT": 2**24, "DOUBLE": 2**53}


class Ids(NamedTuple):
    """A column of text as its sorted distinct values and each row's position among them; -1 for an empty cell."""

    names: NDArray[np.str_]
    codes: NDArray[np.int32]

    def among(self, rows: NDArray[np.integer]) -> "Ids":
        """The ids of these rows, none of them empty, without those that only other rows have."""
        codes = gather(self.codes, rows)
        used = count_codes(codes, len(self.names)) > 0
        return Ids(self.names[used], gather(np.cumsum(used, dtype=np.int32) - 1, codes))

    def rows_with(self, name: str) -> NDArray[np.intp]:
        code = self.names.searchsorted(name)
        return np.flatnonzero(self.codes == code if name in self.names[code : code + 1] else [])


def as_text(column: str, kind: str) -> str:
    """SQL for an id, given the column's SQL type. pandas turns whole numbers into floats around a gap."""
    text = f"{column}::varchar"
    return f"regexp_replace(nullif({text}, 'nan'), '\\.0$', '')" if kind in _EXACT_BELOW else text


def sort_ids(texts: NDArray[np.str_], codes: NDArray[np.int32]) -> Ids:
    """From texts in any order, and each row's position among them, which is overwritten."""
    width = np.strings.str_len(texts).max(initial=1)
    keys = texts = np.concatenate([[""], texts], dtype=f"U{width}", casting="unsafe")
    letters = texts.view(np.uint32).reshape(-1, width)
    if letters.max() < 256:  # Bytes sort faster than text, and integers faster still.
        padded = np.zeros((len(texts), max(width, 8)), np.uint8)
        padded[:, :width] = letters
        keys = padded.view(f"S{width}" if width > 8 else ">u8").ravel()
    distinct, order = np.unique(keys, return_inverse=True)
    names = np.empty(len(distinct), texts.dtype)
    names[order] = texts
    return Ids(names[1:], gather((order[1:] - 1).astype(np.int32), codes, codes))


def runaway(texts: NDArray[Any]) -> int | None:
    """The position of a text that is too long for an id, or has a line break in it."""
    if texts.dtype != object:
        suspects: Iterable[int] = np.flatnonzero(np.strings.find(texts, "\n") >= 0).tolist()
    elif max(map(len, texts), default=0) > MAX_ID_LENGTH or "\n" in "".join(texts):
        suspects = range(len(texts))
    else:
        return None
    return next((n for n in suspects if len(texts[n]) > MAX_ID_LENGTH or "\n" in texts[n].strip()), None)


def merged(ids: Ids, kind: str) -> Iterator[tuple[str, str, int]]:
    """Each id that may stand for several, since digits or cells were lost before we got them: it, why, and a row."""
    if kind in _EXACT_BELOW and len(ids.names):
        sizes = np.abs(ids.names.astype(np.float64))
        if sizes.max() >= _EXACT_BELOW[kind]:
            name = str(ids.names[sizes.argmax()])
            yield name, "a floating-point number too long to have kept its digits", ids.rows_with(name)[0]
    for name in ids.names[(np.strings.find(ids.names, "+") > 0) | np.strings.startswith(ids.names, "#")].tolist():
        for pattern, cause in _DAMAGE.items():
            if re.fullmatch(pattern, name) and len(rows := ids.rows_with(name)) > 1:
                yield name, cause, rows[0]
