"""What commands print: results on standard output, notes and progress on standard error. Nothing is markup."""

import logging
import re
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

if TYPE_CHECKING:
    import pandas as pd
    from rich.progress import Progress

    from recproof.report.tables import Column


def printable(text: str) -> str:
    """One line in which control characters, such as those of an escape sequence in an id, are spelled out."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], re.sub(r"\s*\n\s*", " ", text))


def say(text: str = "") -> None:
    print(printable(text), flush=True)


def note(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


@contextmanager
def notes_shown() -> Iterator[None]:
    """Print what the package logs, such as the memory that a large method will take."""
    logger, handler = logging.getLogger("recproof"), logging.StreamHandler()
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)


def print_table(frame: "pd.DataFrame", columns: "Mapping[str, Column] | None" = None, title: str = "") -> None:
    """A table that is never cut to the terminal's width, so that no figure is lost."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    from recproof.report.tables import layout

    titles, numeric, rows = layout(frame, columns)
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    for heading, number in zip(titles, numeric, strict=True):
        table.add_column(Text(printable(heading)), justify="right" if number else "left")
    widths = [max(len(interval) for _, interval in column) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = zip(row, widths, strict=True)
        table.add_row(*(Text.assemble(printable(v), (f" {i:>{w}}" if w else "", "dim")) for (v, i), w in cells))
    console = Console(width=1000)
    console.print()
    if title:
        console.print(Text(printable(title), "bold"))
    console.print(table)


def print_saved(out: Path | None) -> None:
    say(f"Report: {out / 'report.html'}" if out else "Add --out DIR to keep these results and get an HTML report.")


class ProgressBars:
    """A run's `progress`: a bar on a terminal, and elsewhere a line every ten seconds and at the end of each stage."""

    _live: ClassVar["Progress | None"] = None

    def __init__(self) -> None:
        self.task: Any = None
        self.printed = time.monotonic()

    def __call__(self, stage: str, done: int, total: int) -> None:
        if not sys.stderr.isatty():
            if done == total or time.monotonic() > self.printed + 10:
                note(f"{stage}: {done}/{total}")
                self.printed = time.monotonic()
            return
        from rich import progress
        from rich.console import Console

        if ProgressBars._live is None:
            name = progress.TextColumn("{task.description:<16}", markup=False)
            columns = name, progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeElapsedColumn()
            ProgressBars._live = progress.Progress(*columns, console=Console(stderr=True), refresh_per_second=2)
            self.task = ProgressBars._live.add_task(stage, total=total)
            ProgressBars._live.start()
        ProgressBars._live.update(self.task, completed=done)
        if done == total:
            self.stop()

    @classmethod
    def stop(cls) -> None:
        """End the bar, if one is showing, and give the terminal its cursor back."""
        if cls._live is not None:
            cls._live.stop()
            cls._live = None
