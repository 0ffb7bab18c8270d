"""A table whose errors name the column and the row."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from difflib import get_close_matches

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from theory_checks.errors import UsageError
from theory_checks.files.header import HEAD, folded
from theory_checks.files.numbers import marks_shown, to_numbers

_LISTED = 30


@dataclass(frozen=True, eq=False)
class Table:
    name: str
    frame: pd.DataFrame
    """Its index holds the row numbers: a spreadsheet's, or from 1 where there is no header row."""
    decimal: str | None = None
    separator: str = ""
    blank: NDArray[np.bool_] | None = None
    """The rows of a text file or a sheet that hold nothing."""
    notes: list[str] = field(default_factory=list)
    codes: pd.DataFrame | None = None
    """The numbers behind Stata's value labels."""
    is_file: bool = False

    def __post_init__(self) -> None:
        self.frame.columns = pd.Index([str(name).strip() for name in self.frame.columns])

    @property
    def rows(self) -> NDArray[np.int64]:
        return self.frame.index.to_numpy()

    @property
    def names(self) -> list[str]:
        return [name for name in self.frame.columns if name]

    def without_blank_rows(self, outputs: Collection[str] = ()) -> Table:
        """In a table that has no columns but `outputs`, a blank row is how missing values look, so it stays."""
        if self.blank is None or not self.blank.any() or (outputs and set(self.names) == set(map(self.find, outputs))):
            return self
        return replace(self, frame=self.frame[~self.blank], blank=None)

    def find(self, name: str) -> str:
        """The table's own spelling of a column's name."""
        matches = [x for x in self.names if x == name] or [x for x in self.names if folded(x) == folded(name)]
        if len(matches) > 1:
            raise UsageError(f"{self.name} has {len(matches)} columns called {name!r}. Rename all but one.")
        if not matches:
            raise self._no_column(name)
        return matches[0]

    def column(self, name: str) -> pd.Series:
        column = self.frame[self.find(name)]
        if any(map(pd.api.types.is_list_like, column.head(HEAD))):
            raise UsageError(f"Column {column.name!r} does not hold one number or label in each row.")
        return column

    def numbers(self, name: str) -> NDArray[np.float64]:
        """NaN where a value is missing."""
        head = self.frame.head(HEAD).to_numpy(dtype=object).ravel()
        european = self.separator == ";" and any(re.search(r"\d,\d", cell) for cell in head)
        column = self.column(name) if self.codes is None else self.codes[self.find(name)]
        return to_numbers(column, self.decimal, marks_shown(head) or Counter("," * european))

    def _no_column(self, name: str) -> UsageError:
        if not self.names:
            return UsageError(f"{self.name} has no column {name!r}, nor any row that names its columns.")
        listing = ", ".join(x[:40] for x in self.names[:_LISTED]) + ", …" * (len(self.names) > _LISTED)
        advice = " The file is not UTF-8: give --encoding, such as cp1252." if "\\x" in listing else ""
        spellings = {folded(x): x[:40] for x in self.names}
        nearest = spellings[get_close_matches(folded(name), spellings, n=1, cutoff=0)[0]]
        return UsageError(f"{self.name} has no column {name!r}. The nearest is {nearest!r}. It has: {listing}.{advice}")
