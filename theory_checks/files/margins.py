"""Rows of a text file or a sheet that are not data: blank rows, repeated headers and closing notes."""

import re
from dataclasses import replace

import numpy as np

from theory_checks.files.table import Table

CLOSING = re.compile(r"#( .*)?|(```|(source|notes?):).*|(grand )?(totals?|sum|mean|average|median|sd):?", re.IGNORECASE)
_MAX_CLOSING = 20


def tidied(table: Table) -> Table:
    frame = table.frame
    bare = np.ones(len(frame), dtype=bool)  # Rows with nothing but blanks and headings.
    for position, name in enumerate(frame.columns):
        nothing = ("", name.lower())
        bare[bare] = [str(x).strip().lower() in nothing for x in frame.iloc[bare, position].tolist()]
    dropped = bare.copy()
    dropped[bare] = [any(str(x).strip() for x in row) for row in frame[bare].to_numpy()]
    notes: list[str] = []
    for position in np.flatnonzero(~bare)[::-1][:_MAX_CLOSING]:
        column, cell = next((i, x) for i, x in enumerate(frame.iloc[position]) if str(x).strip())
        # A method may be called "mean", but not just once.
        if not CLOSING.fullmatch(word := str(cell).strip()) or (frame.iloc[:, column] == cell).sum() > 1:
            break
        dropped[position] = True
        notes.insert(0, f"Row {table.rows[position]} ({word[:40]!r}) was taken for a footer, and left out.")
    return replace(table, frame=frame[~dropped], blank=bare[~dropped], notes=notes)
