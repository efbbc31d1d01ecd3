"""Files that appear whole or not at all, and tables that a spreadsheet opens safely."""

import fcntl
import json
import os
import threading
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from recproof.data import Ratings
from recproof.data.spreadsheet import escape
from recproof.errors import InputError

_LOCK, _PARTIALS = ".lock", f".*.{'?' * 32}.partial"
_claimed = threading.local()


def check_writable(folder: Path) -> None:
    """Refuse a folder that cannot be written to, or could not be created."""
    nearest = next(place for place in (folder, *folder.absolute().parents) if os.path.exists(place))
    if not nearest.is_dir():
        raise InputError(f"cannot create the folder {folder}: {nearest} is a file")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise InputError(f"cannot write to the folder {folder}")


@contextmanager
def claim(folder: Path) -> Iterator[None]:
    """Keep other runs out of `folder`, and clear what a killed one left half written. A thread may claim it again."""
    check_writable(folder)
    mine, lock = vars(_claimed).setdefault("locks", set()), folder.resolve() / _LOCK
    if lock in mine:
        yield
        return
    with _writing(lock):
        folder.mkdir(parents=True, exist_ok=True)
        file = lock.open("ab")  # Open for writing, as a lock on NFS must be.
    with file:
        with _writing(lock):
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise InputError(f"another run is using {folder}; wait for it, or choose another folder") from None
            for pattern in (_PARTIALS, f"cells/{_PARTIALS}"):
                for partial in folder.glob(pattern):
                    partial.unlink(missing_ok=True)
        mine.add(lock)
        try:
            yield
        finally:
            mine.remove(lock)
            fcntl.flock(file, fcntl.LOCK_UN)  # Closing would not do it if a forked child still has the file.


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A file to write, which then replaces `path` in one step. It creates the folder."""
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex}.partial")
    with _writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield partial
            _sync(partial)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as partial:
        partial.write_bytes(text.encode())


def write_texts(texts: Mapping[Path, str], remove: Sequence[Path] = ()) -> None:
    """Replace these files in order, but only once all are on the disk, so that a full one costs none of the old."""
    with ExitStack() as stack:
        for path, text in reversed(list(texts.items())):
            partial = stack.enter_context(replacing(path))
            partial.write_bytes(text.encode())
            _sync(partial)
        for path in remove:
            path.unlink(missing_ok=True)


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from error


def _sync(path: Path) -> None:
    with path.open("rb") as file:
        os.fsync(file.fileno())


def check_output(path: Path, ratings: Ratings | None, force: bool, also_read: Any = None) -> None:
    """Refuse to write over the file that `ratings` came from, or `also_read`, or over any other without `force`."""
    check_writable(path.parent)
    if path.is_dir():
        raise InputError(f"{path} is a folder; name a file to write")
    if path.exists():
        for source in (None if ratings is None else ratings.source, also_read):
            read = Path(source).expanduser() if isinstance(source, str | os.PathLike) else None
            if read and read.exists() and path.samefile(read):
                raise InputError(f"{path} is the input; choose another output")
        if not force:
            raise InputError(f"{path} exists; choose another output, or replace it with --force")


def to_json(value: Any, **options: Any) -> str:
    """JSON that takes NumPy values too."""
    return json.dumps(value, default=_plain, **options)


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    raise TypeError(f"{type(value).__name__} is not a JSON value")


def spreadsheet_safe(table: pd.DataFrame) -> pd.DataFrame:
    """The table with an apostrophe before any text that a spreadsheet would run as a formula."""
    safe = table.copy(deep=False)
    for name in table.select_dtypes(exclude=["number", "bool"]):
        codes, values = pd.factorize(table[name])
        escaped = [escape(value) if isinstance(value, str) else value for value in values.tolist()]
        safe[name] = np.array([*escaped, None], object)[codes]
    return safe.rename(columns=lambda name: escape(str(name)))


def to_csv(table: pd.DataFrame) -> str:
    return spreadsheet_safe(table).to_csv(index=False, lineterminator="\n")


def read_csv(path: Path, dtypes: Mapping[str, str]) -> pd.DataFrame:
    """The inverse of `to_csv`, given each column's type."""
    # Python's own parser reads floats back to the bit, which pandas' does not in every version.
    floats = {name: dtype for name, dtype in dtypes.items() if dtype.startswith("float")}
    types = dict(dtypes) | dict.fromkeys(floats, "object")
    table = pd.read_csv(path, header=0, names=list(dtypes), dtype=types, keep_default_na=False, na_values=[""])
    table = table.astype(floats)
    for name in table.select_dtypes(exclude=["number", "bool"]):
        if table[name].notna().any():
            table[name] = table[name].str.removeprefix("'")
    return table
