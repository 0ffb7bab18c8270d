"""Text with separated fields. Every cell stays text, and the index holds the row numbers."""

import csv
import re
from collections.abc import Collection, Iterator
from io import BytesIO, TextIOWrapper
from itertools import islice, zip_longest
from statistics import mode
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from theory_checks.errors import UsageError
from theory_checks.files.header import HEAD, header_position, likeness
from theory_checks.files.margins import CLOSING

ONE_COLUMN = "\x1f"
_TEXT = pd.StringDtype("python")


class Header(NamedTuple):
    names: list[str]
    row: int
    separator: str
    aligned: bool  # A run of spaces is one separator, so an empty cell cannot be seen.


def read_delimited(text: str, wanted: Collection[str]) -> tuple[pd.DataFrame, str]:
    """The cells beneath the header, and the separator."""
    text = text.replace("\r\n", "\n").replace("\r", "\n").replace("\0", "").rstrip(" \n") + "\n"
    if re.search(r'\\"[^"\s;,|]', text):  # R's write.table escapes a quote where others double it.
        text = text.replace('\\"', '""')
    lines = text.split("\n", HEAD)[:-1]
    headers = filter(None, (_header(lines, separator, wanted) for separator in "\t;,| " + ONE_COLUMN))
    names, row, separator, aligned = header = max(headers, key=lambda x: likeness(x.names, wanted))
    cells = _fields(text, separator, aligned)
    if len(cells) < text.count("\n") or text.count('"') % 2:  # A cell may run over several lines.
        for quoted in re.finditer(rf'(?<![^\n {separator}])"(?:[^"]|"")*+(" *(?=[\n{separator}]))?', text):
            if "\n" in quoted[0] and not quoted[1]:
                line = text.count("\n", 0, quoted.start()) + 1
                raise UsageError(f"Line {line} opens a quote that is never closed.")
    cells = cells.loc[row + 1 :]
    if len(names) > 1:  # A row of missing values still has its separators, so an empty line is only a gap.
        lone = cells[0][cells[1].isna()].fillna("")
        cells = cells.drop(lone.index[lone.str.strip() == ""])
    names = [""] * _has_row_names(cells.head(HEAD), "".join(lines[row : row + 1]), header) + names
    if (wide := cells.iloc[:, len(names) :].fillna("").map(str.strip).astype(bool).any(axis=1)).any():
        raise UsageError(f"Row {wide.idxmax()} has more fields than the header. Quote any that hold the separator.")
    if aligned and (short := ~cells[0][cells[len(names) - 1].isna()].map(CLOSING.fullmatch).astype(bool)).any():
        raise UsageError(f"Row {short.idxmax()} has fewer fields than the header. Write NA for a missing value.")
    return cells.iloc[:, : len(names)].fillna("").set_axis(names, axis=1), separator


def _header(lines: list[str], separator: str, wanted: Collection[str]) -> Header | None:
    cells = _fields("\n".join([*lines, ""]), separator, separator == " ")
    rows = [[x for x in row if isinstance(x, str)] for row in cells.to_numpy()]
    width = mode([len(row) for row in reversed(rows) if "".join(row).strip()] or [1])
    if separator == " ":  # Titles have spaces too, so the header must be about as wide as the data.
        rows = [row if width > 1 and abs(len(row) - width) <= 1 else [] for row in rows]
    names = rows[position := header_position(rows, wanted)]
    from_r = lines[position].strip() == separator.join(f'"{name}"' for name in names)
    if len(names) > 1 or separator == ONE_COLUMN or (from_r and re.match(f'"[^"]*"[{separator}]', lines[-1])):
        return Header(names, position + 1, separator, separator == " " and not from_r)
    return None


def _has_row_names(cells: pd.DataFrame, first_line: str, header: Header) -> bool:
    """R's write.table gives them no heading. But a decimal comma or a closing separator also adds a field."""
    longer = cells[cells.count(axis=1) == len(header.names) + 1]
    if longer.empty or len(longer) < len(cells) / 2:
        return False
    if re.match(rf'".*""$|"\d+".*[{header.separator}][-\d]', first_line):  # as only R quotes a row
        return True
    distinct = longer[0].nunique() == len(cells)
    if (longer[len(header.names)].str.strip() != "").any():
        return distinct and (header.separator != "," or first_line.startswith('"'))
    if distinct and not longer[0].str.contains(".", regex=False).any():
        raise UsageError(
            f"The rows have one more field than the header in row {header.row}, and the last is empty. If they start "
            "with row names, put a separator at the start of the header. If not, put one at its end."
        )
    return False


def _fields(text: str, separator: str, aligned: bool) -> pd.DataFrame:
    """NA where a row has ended."""
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    lines = TextIOWrapper(BytesIO((re.sub(r"(?<! ) +\n", "\n", text) if aligned else text).encode()), "utf-8")
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=aligned or separator != " ")
    # In blocks, or the garbage collector would visit a million lists again and again.
    blocks = iter(lambda: list(islice(rows, 2000)), [])
    columns: Iterator[list[Any]] = (list(zip_longest(*block)) or [(None,) * len(block)] for block in blocks)
    cells = pd.concat(pd.DataFrame(np.array(x, object).T, dtype=object) for x in columns)
    return cells.astype(_TEXT).set_axis(pd.RangeIndex(1, len(cells) + 1))
