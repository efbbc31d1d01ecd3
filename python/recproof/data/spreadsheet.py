"""The apostrophe that keeps a spreadsheet from running a cell of our CSV files as a formula."""

import re

# A spreadsheet runs a cell that starts with one of these. The apostrophe is the escape, so it is escaped too.
_FORMULA = re.compile(r"^(?!-\d+\Z)(?=[=+\-@\t\r'])")


def escape(text: str) -> str:
    return _FORMULA.sub("'", text)


def unescape(cells: list[str]) -> list[str]:
    """The texts that `escape` made this column from. Any other column stays as it is, so two ids never become one."""
    texts = [cell.removeprefix("'") for cell in cells]
    return texts if list(map(escape, texts)) == cells else cells
