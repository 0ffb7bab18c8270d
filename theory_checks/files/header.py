"""Find the row that names the columns, beneath any title."""

import re
import unicodedata
from collections.abc import Collection, Sequence

HEAD = 200
"""How many rows are searched."""
_NO_NAME = re.compile(r"[-+.,\d\s]*(e[-+]?\d+)?")


def folded(text: object) -> str:
    """A name without the differences that people do not mean: letter case, spacing and Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", str(text)).casefold().split())


def likeness(cells: Sequence[object], wanted: Collection[str]) -> tuple[int, int]:
    """How much a row is like the header: the wanted names that it holds, then its names of any kind."""
    names = {folded(cell) for cell in cells}
    return len(names & set(map(folded, wanted))), sum(not _NO_NAME.fullmatch(name) for name in names)


def header_position(rows: Sequence[Sequence[object]], wanted: Collection[str]) -> int:
    return max(range(len(rows)), key=lambda position: likeness(rows[position], wanted))
