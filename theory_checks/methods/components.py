"""Store every part that an output returned, for each of its components, so that two estimators can be compared."""

from dataclasses import dataclass

import numpy as np

from theory_checks.arrays import Array
from theory_checks.methods.columns import Output
from theory_checks.replications import Fits

PARTS = ("estimate", "se", "low", "high", "pvalue")
_PREFIX = "component:"
"""Starts the key of a component's column in Fits. The column holds the PARTS, then a flag for each that was returned.

With a column for each component, outputs whose names, order or length vary between samples can share one table.
"""


@dataclass(frozen=True)
class Component:
    values: dict[str, Array]
    """Each part that was returned on some sample, with a value for each sample."""

    def get_part(self, part: str) -> Array:
        """Return the part's values, with 0 where they are absent or not finite."""
        values = self.values.get(part, np.nan)
        return np.where(np.isfinite(values), values, 0.0)


def encode_components(output: Output, tables: dict[str, Array], indices: dict[str, int]) -> dict[str, Array]:
    """Return a column for each component in `indices`. `tables` holds the stacked outputs of the form of `output`."""
    row_count = len(next(iter(tables.values())))
    columns = {}
    for name, index in indices.items():
        column = np.zeros((row_count, 2 * len(PARTS)))
        for offset, part in enumerate(PARTS):
            is_returned = part in tables and (part, index) not in output.not_returned
            column[:, offset] = tables[part][:, index] if is_returned else np.nan
            column[:, len(PARTS) + offset] = is_returned
        columns[_PREFIX + name] = column
    return columns


def decode_components(fits: Fits, estimands: tuple[str | None, ...]) -> dict[str, Component]:
    """Return the components by name. For a method that encodes none, they are the `estimands` in its own columns."""
    components = {}
    for key, column in fits.columns.items():
        if key.startswith(_PREFIX):
            is_returned = (column[:, len(PARTS) :] == 1).any(axis=0)
            values = {part: column[:, offset] for offset, part in enumerate(PARTS) if is_returned[offset]}
            components[key.removeprefix(_PREFIX)] = Component(values)
    return components or {
        f"[{index}]": Component({part: fits.columns[part][:, index] for part in PARTS if part in fits.columns})
        for index in range(len(estimands))
    }
