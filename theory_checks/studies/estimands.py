"""Join the cells of a scenario's estimands, for a claim about all of them together."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from theory_checks.arrays import Array
from theory_checks.errors import UsageError
from theory_checks.replications import ESTIMATOR, Fits, Scenario
from theory_checks.studies.cells import Cell
from theory_reports.document import grouped

_ESTIMAND = "estimand"


def join_estimands(cells: Sequence[Cell]) -> list[Cell]:
    """Return a cell for each scenario of one method's `cells`, with the interval limits of every estimand."""
    groups = grouped(cells, lambda cell: _remove_estimand(cell.table.scenario))
    return [_join_cells(scenario, group) for scenario, group in groups.items()]


def require_joinable(cells: Sequence[Cell], is_paired: bool) -> None:
    """Raise UsageError unless an imported table says which of its intervals belong together."""
    if not is_paired or not any(_ESTIMAND in cell.table.scenario.theta for cell in cells):
        raise UsageError(
            "The claim simultaneous-coverage needs to know which intervals belong together. Name the column of "
            f"estimands {_ESTIMAND!r} and list it in by, and pass the column that identifies a data set as replication."
        )


def _remove_estimand(scenario: Scenario) -> Scenario:
    return Scenario(None, tuple(item for item in scenario.parameters if item[0] != _ESTIMAND))


def _join_cells(scenario: Scenario, cells: list[Cell]) -> Cell:
    """A replication that lacks a row for some estimand gets NaN there, and so counts as a failed fit."""
    first = cells[0]
    replications, first_rows = np.unique(np.concatenate([cell.replication for cell in cells]), return_index=True)

    def align_columns(columns: Sequence[Array]) -> Array:
        table = np.full((len(replications), len(cells)), np.nan)
        for index, (cell, column) in enumerate(zip(cells, columns, strict=True)):
            table[np.searchsorted(replications, cell.replication), index] = column[:, 0]
        return table

    names = [name for name in first.fits.columns if name in ("estimate", "low", "high")]
    columns = {name: align_columns([cell.fits.column(name) for cell in cells]) for name in names}
    causes = np.empty(len(replications), object)
    for cell in cells:
        if (recorded := cell.fits.incidents.get("failed")) is not None:
            has_cause = recorded.astype(bool)
            causes[np.searchsorted(replications, cell.replication[has_cause])] = recorded[has_cause]
    truths = [cell.table.truth for cell in cells if cell.table.truth is not None]
    table = replace(
        first.table,
        scenario=scenario,
        fits={ESTIMATOR: Fits(len(replications), columns, {"failed": causes})},
        numbers=np.concatenate([cell.table.numbers for cell in cells])[first_rows],
        truth=align_columns(truths) if truths else None,
        truth_se=None,
        estimands=tuple(str(cell.table.scenario.theta.get(_ESTIMAND)) for cell in cells),
    )
    return replace(first, table=table, replication=replications)
