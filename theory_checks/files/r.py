"""The data frames in an R file. Only their plain columns are converted, so that nothing else can get in the way."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
lazy import rdata

from theory_checks.errors import require_extra
lazy from theory_checks.files.r_parser import parse_r_file


def read_frames(path: Path) -> dict[str, pd.DataFrame]:
    require_extra("r", "rdata", "Reading R files")

    def members(x: Any) -> dict[str, Any]:
        """Of a pairlist or a named list."""
        found = {}
        while x and x.info.type.name == "LIST":
            found[values(x.tag)], x = x.value
        return dict(zip(attribute(x, "names"), x.value, strict=False)) if x and x.info.type.name == "VEC" else found

    def values(x: Any) -> Any:
        return rdata.conversion.convert(replace(x, attributes=None), default_encoding=parsed.extra.encoding or "utf-8")

    def attribute(x: Any, name: str) -> Any:
        return values(found) if (found := members(x.attributes).get(name)) else []

    def column(x: Any, rows: int) -> pd.Series:
        if x.info.type.name not in ("LGL", "INT", "REAL", "STR") or len(x.value) != rows:
            return pd.Series([()] * rows)
        if "integer64" in attribute(x, "class"):  # Its bits are kept in doubles, and the least integer is NA.
            return pd.Series([None if n == -(2**63) else n for n in x.value.view(np.int64).tolist()], dtype=object)
        cells = pd.Series(values(x))
        return cells.map(dict(enumerate(attribute(x, "levels"), 1))) if "factor" in attribute(x, "class") else cells

    def frame(x: Any) -> pd.DataFrame:
        names = attribute(x, "row.names")  # Those from 1 to n are stored as NA and ±n.
        rows = abs(names[1]) if np.ma.is_masked(names) else len(names)
        return pd.DataFrame(dict(enumerate(column(y, rows) for y in x.value))).set_axis(attribute(x, "names"), axis=1)

    parsed = parse_r_file(path)
    top = parsed.object
    objects = {path.stem: top} if "data.frame" in attribute(top, "class") else members(top)
    return {str(name): frame(x) for name, x in objects.items() if "data.frame" in attribute(x, "class")}
