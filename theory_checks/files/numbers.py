"""Numbers, as programs and people in different countries write them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from theory_checks.errors import UsageError

MISSING = re.compile(r"|\.[a-z]?|-|[-+]?nan|n/?a|<na>|null|none|missing|#(n/a|div/0!|value!|num!|ref!|name\?|null!)")
NUMBER = {  # by decimal mark
    mark: re.compile(rf"[-+]?((\d+|[1-9]\d?\d?([{other} '’]\d{{3}})+)([{mark}]\d*)?|[{mark}]\d+)(e[-+]?\d+)?")
    for mark, other in (".,", ",.")
}
_EVIDENCE = 2_000
_GAPS = dict.fromkeys(["", "NA", "."], "nan")
_WORDS = {"true": 1.0, "false": 0.0, "∞": np.inf, "+∞": np.inf, "-∞": -np.inf}


def to_numbers(column: pd.Series, decimal: str | None, elsewhere: Counter[str]) -> NDArray[np.float64]:
    """NaN where a value is missing. `elsewhere` counts the decimal marks in the rest of the table."""
    if column.dtype.kind in "fiub":
        return column.to_numpy(dtype=float, na_value=np.nan)
    mark = decimal or _decimal_mark(column, elsewhere)
    cells = column.tolist()
    with suppress(TypeError, ValueError):  # Most columns hold plain numbers, and need not be read cell by cell.
        if "_" not in (text := " ".join(cells)) and (mark == "." or not re.search(r"\.\d", text)):
            plain = cells if mark == "." else [x.replace(",", ".") for x in cells]
            return np.array([float(_GAPS.get(x, x)) for x in plain])
    values = [_number(x, mark) if isinstance(x, str) else np.nan if pd.isna(x) else _number(str(x), ".") for x in cells]
    if None in values:
        cell, row = str(cells[values.index(None)]).strip(), column.index[values.index(None)]
        cause = f"a number with {mark!r} as its decimal mark" if marks_shown([cell]) else "a number"
        raise UsageError(f"Column {column.name!r} has {cell[:60]!r} in row {row}, which is not {cause}.")
    return np.array(values, dtype=float)


def marks_shown(cells: Iterable[object]) -> Counter[str]:
    """The decimal marks of those cells that can be read in only one way."""
    readings = ([mark for mark in ".," if _number(cell, mark) is not None] for cell in cells if isinstance(cell, str))
    return Counter(marks[0] for marks in readings if len(marks) == 1)


def _number(cell: str, mark: str) -> float | None:
    try:
        if "_" not in cell and (mark == "." or "." not in cell):
            return float(cell.replace(mark, "."))
    except ValueError:
        pass
    text = unicodedata.normalize("NFKC", cell).replace("−", "-").strip().lower()
    if NUMBER[mark].fullmatch(text) or text in ("-inf", "-infinity"):
        return float(re.sub(rf"[^-+\w{mark}]", "", text).replace(mark, "."))
    return np.nan if MISSING.fullmatch(text) else _WORDS.get(text)


def _decimal_mark(column: pd.Series, elsewhere: Counter[str]) -> str:
    marked = list(islice((x for x in column.tolist() if isinstance(x, str) and ("." in x or "," in x)), _EVIDENCE))
    if shown := marks_shown(marked):
        return max(".,", key=shown.__getitem__)
    doubtful = [x for x in marked if re.search(r"\d[.,]\d{3}\s*$", x)]
    commas = any("," in x for x in doubtful)
    if not doubtful or (not commas and set(elsewhere) != {","}):
        return "."
    if len(elsewhere) == 1 and commas:
        return next(iter(elsewhere))
    raise UsageError(
        f"Column {column.name!r} has {doubtful[0]!r} in row {(column == doubtful[0]).idxmax()}, where the mark may set "
        "off decimals or thousands. Say which is the decimal mark: --decimal ',' or --decimal '.'"
    )
