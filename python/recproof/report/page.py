"""A report under construction. Every string is escaped, so ids and file names stay text."""

import json
from collections.abc import Collection, Mapping, Sequence
from importlib.resources import files
from typing import TYPE_CHECKING, Any

import jinja2
import pandas as pd
from markupsafe import Markup

from recproof.experiments.results import Result
from recproof.report.charts import to_svg
from recproof.report.tables import Column, layout

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Page:
    """Opens with `finding`, one plain sentence, and closes with the data, settings and versions of the run."""

    def __init__(self, result: Result, title: str, finding: str) -> None:
        self.result, self.title, self.finding = result, title, finding
        self.blocks: list[dict[str, Any]] = []

    def heading(self, text: str, level: int = 2) -> None:
        self.blocks.append({"kind": "heading", "text": text, "level": level})

    def text(self, text: str) -> None:
        self.blocks.append({"kind": "text", "text": text})

    def cards(self, cards: Sequence[tuple[str, str, Sequence[str]]]) -> None:
        """Side by side, each a question, its answer in a few words, and paragraphs."""
        self.blocks.append({"kind": "cards", "cards": cards})

    def terms(self, meanings: Mapping[str, str]) -> None:
        """A list of terms, each with its meaning."""
        self.blocks.append({"kind": "terms", "meanings": meanings})

    def chart(self, figure: "Figure", caption: str = "") -> None:
        self.blocks.append({"kind": "chart", "svg": Markup(to_svg(figure)), "caption": caption})

    def table(
        self,
        frame: pd.DataFrame,
        columns: Mapping[str, Column] | None = None,
        caption: str = "",
        *,
        strong: Collection[int] = (),
        folded: bool = False,
    ) -> None:
        """Show `columns` of the frame, or all. `strong` marks rows by position; `folded` hides it under its caption."""
        table = layout(frame, columns)
        self.blocks.append({"kind": "table", "table": table, "caption": caption, "strong": strong, "folded": folded})

    def html(self) -> str:
        manifest = self.result.manifest
        record = {name: manifest[name] for name in ("settings", "data", "device", "threads_per_cell", "versions")}
        source = files(__package__).joinpath("page.html").read_text("utf-8")
        template = jinja2.Template(source, autoescape=True, trim_blocks=True, lstrip_blocks=True)
        return template.render(page=self, manifest=manifest, record=json.dumps(record, indent=2, ensure_ascii=False))
