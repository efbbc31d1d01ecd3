"""SQL that turns a column's cells into numbers or times. An empty cell gives NaN, and an unreadable one infinity."""

import re

import numpy as np
from numpy.typing import NDArray

from recproof.data.layout import MISSING

NUMERIC = re.compile(r"U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|FLOAT|DOUBLE|DECIMAL.*|BOOLEAN")
TEMPORAL = re.compile(r"DATE|TIMESTAMP.*")
_DATES = ["%d.%m.%Y", "%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y"]  # those that have only one reading
_CLOCKS = ["", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p"]
_DAY_OR_MONTH_FIRST = r"^\s*(\d\d?)[-/](\d\d?)[-/](\d{4})"


def number(column: str, kind: str) -> str:
    """As float32, given the column's SQL type."""
    if NUMERIC.fullmatch(kind):
        return f"coalesce(try_cast({column} as float), if({column} is null, 'nan', 'inf')::float)"
    text = f"{column}::varchar"
    ambiguous = f"regexp_full_match(trim({text}), '-?[1-9]\\d*,000')"  # "1,000" is one or a thousand
    comma = f"try_cast(replace(trim(if({ambiguous}, null, {text})), ',', '.') as float)"
    return f"coalesce(try_cast({text} as float), {comma}, {_unread(text)}::float)"


def time_readings(column: str, kind: str, sample: list[str]) -> list[str]:
    """As float64, with dates in Unix seconds. Dates like 01/02/2024 have two readings, for `settle` to choose from."""
    if kind != "VARCHAR":
        return [f"coalesce({f'epoch({column})' if TEMPORAL.fullmatch(kind) else column}::double, 'nan'::double)"]
    # The year must come first: DuckDB would take 01/02/03 for a day in the year 1.
    iso = f"epoch(try_cast(if(regexp_matches({column}, '^\\s*\\d{{4}}'), {column}, null) as timestamptz))"
    rest = [f"epoch(try_strptime(trim({column}), {[date + clock for clock in _CLOCKS for date in _DATES]}))"]
    if any(re.match(_DAY_OR_MONTH_FIRST, cell) for cell in sample):
        dotted = [f"regexp_replace({column}, '{_DAY_OR_MONTH_FIRST}', '{o}.\\3')" for o in ("\\1.\\2", "\\2.\\1")]
        rest = [rest[0].replace(f"trim({column})", f"trim({text})") for text in dotted]
    return [f"coalesce(try_cast({column} as double), {iso}, {sql}, {_unread(column)}::double)" for sql in rest]


def settle(readings: list[NDArray[np.float64]]) -> NDArray[np.float64]:
    """The only reading that fits the whole column, as 31/01/2024 makes it; else just the cells on which both agree."""
    fitting = readings if len(readings) == 1 else [times for times in readings if not np.isinf(times).any()]
    if len(fitting) == 1:
        return fitting[0]
    first, second = readings
    return np.where((first == second) | np.isnan(first), first, np.inf)


def _unread(text: str) -> str:
    spellings = ", ".join(f"'{word}'" for word in MISSING)
    return f"if(lower(trim(coalesce({text}, ''))) in ({spellings}), 'nan', 'inf')"
