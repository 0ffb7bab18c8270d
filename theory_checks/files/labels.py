"""Columns that say which method or scenario a row belongs to."""

import re
import unicodedata
from dataclasses import dataclass, field, replace
from math import isfinite

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from theory_checks.errors import UsageError
from theory_checks.files.header import folded
from theory_reports.document import grouped

Label = str | int | float | None
_NUMBER = re.compile(r"[-+]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)(e[-+]?[0-9]+)?", re.IGNORECASE)
_WHOLE = re.compile(r"^(-?[0-9]+)[.,]00?$")
_MAYBE_THOUSANDS = re.compile(r"[-+]?[1-9][0-9]{0,2},[0-9]{3}")


@dataclass(frozen=True)
class Labels:
    codes: NDArray[np.intp]
    """For each row, a position in `levels`."""
    levels: list[Label]
    lookalikes: list[list[str]] = field(default_factory=list)
    """Groups of levels that differ only in form, such as t and T."""


def to_labels(column: pd.Series) -> Labels:
    """Labels that are spelled differently stay apart, except that 50.0 is 50."""
    codes, values = pd.factorize(column, use_na_sentinel=False)
    # Not iterating over the Index keeps a float32 a float32, which prints as it was typed.
    texts = ["" if pd.isna(x) else _tidy(x) for x in values.to_numpy()]
    merged, spellings = pd.factorize(np.array([_WHOLE.sub(r"\1", text) for text in texts], dtype=object))
    alike = grouped(spellings, meaning)
    levels = [_value(x) if len(alike[meaning(x)]) == 1 else x or None for x in spellings]
    lookalikes = [group for group in alike.values() if len(group) > 1]
    counts = dict(zip(spellings, np.bincount(merged[codes]), strict=True))
    for rare, *_, usual in (sorted(group, key=counts.__getitem__) for group in lookalikes):
        if counts[rare] == 1 < counts[usual]:  # One row is a slip of the hand, not a method or a scenario.
            row = column.index[np.argmax(spellings[merged[codes]] == rare)]
            raise UsageError(f"Column {column.name!r} has {rare!r} in row {row} only, and {usual!r} elsewhere. Fix it.")
    return Labels(merged[codes], levels, lookalikes)


def escaped(label: object) -> str:
    """A label for a CSV file. Text gets a leading quote if a spreadsheet would run it, or a reader would change it."""
    if not isinstance(label, str):
        return str(label)
    return f"'{label}" if label.startswith(tuple("=+-@'")) or _value(_tidy(label)) != label else label


def own_labels(column: pd.Series, is_text: bool, is_file: bool) -> Labels:
    """Read the labels of a study's own table. In a file of any format, the quote that `escaped` adds is removed."""
    if is_text:
        labels = to_labels(column)
    else:
        codes, values = pd.factorize(column, use_na_sentinel=False)
        labels = Labels(codes, [None if pd.isna(x) else x for x in values.tolist()])
    if not is_file:
        return labels
    written = column.iloc[np.unique(labels.codes, return_index=True)[1]]
    levels = [cell[1:] if _is_escaped(cell) else level for cell, level in zip(written, labels.levels, strict=True)]
    return replace(labels, levels=levels)


def _is_escaped(cell: object) -> bool:
    return isinstance(cell, str) and cell.startswith("'") and escaped(cell[1:]) == cell


def _tidy(label: object) -> str:
    return " ".join(unicodedata.normalize("NFC", str(label)).split())


def meaning(label: object) -> Label:
    """What two spellings of one label have in common."""
    return _value(folded(label).rstrip("."))


def _value(text: str) -> Label:
    numeric = _NUMBER.fullmatch(text) and not _MAYBE_THOUSANDS.fullmatch(text)
    if numeric and isfinite(number := float(text.replace(",", "."))):
        return int(text) if text.isdigit() else int(number) if number.is_integer() and abs(number) < 1e15 else number
    return text or None
