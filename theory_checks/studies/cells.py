"""A study's replications: a cell for each scenario and method."""

from dataclasses import dataclass, field, replace

import numpy as np

from theory_checks.arrays import Array
from theory_checks.errors import StopReason
from theory_checks.methods.estimator import Estimator
from theory_checks.replications import ESTIMATOR, REFERENCE, Fits, Replications, Scenario
from theory_reports.document import Where

Label = str | int | float | None
MAX_CELLS = 20_000
OUTPUTS = ("estimate", "se", "low", "high", "pvalue", "truth_rank")
_RANKS = ("rerun_rank", "likelihood_truth_rank", "likelihood_rerun_rank", "data_truth_rank", "data_rerun_rank")
SAVED = (*OUTPUTS, "kept_draws", *_RANKS)
"""The outputs, and what else it takes to judge a posterior's ranks."""
RESERVED = ("method", "replication", "estimand", "is_expectation", "truth", "truth_se", *SAVED, "failure", "warning")
"""The columns of a table of replications, after its factors."""


@dataclass(frozen=True, eq=False)
class CellSource:
    """What was simulated for a cell."""

    scenario: Scenario
    method: Estimator
    estimand_index: int


@dataclass(frozen=True, eq=False)
class Cell:
    """One method's replications of one estimand in one scenario."""

    method: Label
    table: Replications
    replication: Array
    """The number of the data set behind each row, by which methods are paired."""
    expectation: str = ""
    """The name of a `tc.expectation`, if the cell holds its values in place of the method's own output."""
    distortion: str = ""
    """How floating-point error distorts the scenario's data. If set, the cell cannot refute a claim."""
    measures: dict[str, Array] = field(default_factory=dict)
    """The user's own measures by name, with a value for each replication."""
    measure_errors: dict[str, Array] = field(default_factory=dict)
    """For each of those that raised an exception: the cause in each replication, or None."""
    source: CellSource | None = None
    """None for an imported table."""

    @property
    def fits(self) -> Fits:
        return self.table.fits[ESTIMATOR]

    def failures(self) -> Array | None:
        """The cause of each failed fit. A fit fails if it lacks an output that the method gives in others."""
        if self.has_only_measures:
            causes = self.fits.incidents.get("failed")
            return causes if causes is not None and any(causes) else None
        return self.fits.failures([name for name in OUTPUTS if name in self.fits.columns] or ["estimate"])

    @property
    def has_only_measures(self) -> bool:
        return bool(self.measures) and not self.fits.columns and self.table.truth is None

    def where(self, method_column: str | None) -> Where:
        method = {method_column: self.method} if method_column else {}
        return {**method, **self.table.scenario.theta}

    def paired_with(self, reference: Cell) -> Replications:
        """One table with the fits of both methods, for the replications that they share."""
        own = self.table
        reference_table = reference.table
        if self.replication is not reference.replication:
            _, rows, others = np.intersect1d(
                self.replication, reference.replication, assume_unique=True, return_indices=True
            )
            own = own[rows]
            reference_table = reference_table[others]
        fits = reference_table.fits[ESTIMATOR]
        if own.truth is not None and own.truth is not reference_table.truth and "estimate" in fits.columns:
            # In a wide table each method may have its own truth.
            fits = replace(fits, columns={"estimate": fits.column() + (own.truth - reference_table.truth)})
        return replace(own, fits={ESTIMATOR: own.fits[ESTIMATOR], REFERENCE: fits})


@dataclass(frozen=True)
class Cells:
    """All the cells of a study or an imported table."""

    cells: list[Cell]
    method_column: str | None = "method"
    notes: list[str] = field(default_factory=list)
    stop_reason: StopReason | None = None
    """Why some replications are missing, if the run stopped early."""

    @property
    def methods(self) -> list[Label]:
        return list(dict.fromkeys(cell.method for cell in self.cells))

    @property
    def measure_names(self) -> list[str]:
        return list(dict.fromkeys(name for cell in self.cells for name in cell.measures))


def select_estimand(table: Replications, index: int) -> Replications:
    """Return one estimand's truth, and each method's SAVED columns for it."""
    selected = slice(index, index + 1)
    fits = {}
    for role, method_fits in table.fits.items():
        columns = {
            name: np.ascontiguousarray(x[:, selected]) for name, x in method_fits.columns.items() if name in SAVED
        }
        fits[role] = Fits(len(table), columns, method_fits.incidents)
    return replace(
        table,
        fits=fits,
        truth=None if table.truth is None else np.ascontiguousarray(table.truth[:, selected]),
        truth_se=None if table.truth_se is None else table.truth_se[selected],
        estimands=(None,),
    )
