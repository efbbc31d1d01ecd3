"""The apostrophe that keeps a spreadsheet from running a cell of our CSV files as a formula."""

import re

from recproof.data.sql import quoted

# A spreadsheet runs a cell that starts with one of these. The apostrophe is the escape, so it is escaped too.
_START, _NEGATIVE = r"[=+\-@\t\r']", "-[0-9]+"
_FORMULA = re.compile(rf"^(?!{_NEGATIVE}\Z)(?={_START})")


def escape(text: str) -> str:
    return _FORMULA.sub("'", text)


def escape_sql(text: str) -> str:
    """`escape` for DuckDB, around an expression."""
    runs = f"regexp_matches({text}, {quoted('^' + _START)}) and not regexp_full_match({text}, {quoted(_NEGATIVE)})"
    return f"if({runs}, {quoted(chr(39))} || {text}, {text})"


def unescape(cells: list[str]) -> list[str]:
    """The texts that `escape` made this column from. Any other column stays as it is, so two ids never become one."""
    texts = [cell.removeprefix("'") for cell in cells]
    return texts if list(map(escape, texts)) == cells else cells
