"""The roles of an imported table's columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import isfinite

import numpy as np
from scipy import special

from theory_checks.arrays import Array
from theory_checks.errors import UsageError
from theory_checks.files.header import folded
from theory_checks.files.table import Table
from theory_checks.replications import compute_wald_interval
from theory_checks.studies.cells import RESERVED, SAVED

ColumnOrNumber = str | float
MEASURE_PREFIX = "measure:"
_MISSING_COLUMNS_MESSAGE = (
    "Give --estimate, the column of estimates, and --true, the true value or its column; or give --pvalue."
)


@dataclass(frozen=True)
class Columns:
    """A long table has one `estimate`. A wide one has one for each method, and the other lists follow its order."""

    estimate: Sequence[str]
    true: Sequence[ColumnOrNumber]
    se: Sequence[str] = ()
    df: Sequence[ColumnOrNumber] = ()
    lower: Sequence[str] = ()
    upper: Sequence[str] = ()
    pvalue: Sequence[str] = ()
    method: Sequence[str] = ()
    by: Sequence[str] = ()
    replication: str | None = None
    variance: Sequence[str] = ()
    """In place of `se`."""
    measures: Sequence[str] = ()
    """The columns of a study's own measures."""
    is_study: bool = False
    """The table is a study's own, whose columns have fixed names."""

    @classmethod
    def from_study_table(cls, table: Table, given: Sequence[str]) -> Columns:
        """The columns of a table that `study` saved. `given` lists the caller's column options, and must be empty."""
        names = {_match_reserved_name(name, table.names) for name in table.names}
        if given or not {"method", "replication", "failure"} <= names:
            raise UsageError(_MISSING_COLUMNS_MESSAGE)
        present = {name: [name] if name in names else [] for name in RESERVED}
        factors, measures = _find_factors_and_measures(table)
        return cls(
            estimate=present["estimate"],
            true=present["truth"],
            se=present["se"],
            lower=present["low"],
            upper=present["high"],
            pvalue=present["pvalue"],
            method=["method"],
            by=[*factors, *present["estimand"]],
            replication="replication",
            measures=measures,
            is_study=True,
        )

    def __post_init__(self) -> None:
        count = len(self.methods)
        if self.is_study:
            return
        if not count or bool(self.estimate) != bool(self.true) or (not self.estimate and (self.spread or self.lower)):
            raise UsageError(_MISSING_COLUMNS_MESSAGE)
        if self.se and self.variance:
            raise UsageError("Both --se and --variance were given. Give one of them.")
        for option in ("se", "variance", "lower", "upper", "pvalue", "true", "df"):
            given = len(getattr(self, option))
            is_shared = given == 1 and option in ("true", "df")
            if given not in (0, count) and not is_shared:
                raise UsageError(f"Give one --{option} for each --estimate, not {given} for {count}.")
        if len(self.lower) != len(self.upper):
            raise UsageError("An interval needs both --lower and --upper.")
        if self.df and (self.lower or not self.spread):
            raise UsageError("--df makes an interval from --se, so it needs --se and cannot go with --lower.")
        if self.is_wide and self.method:
            raise UsageError(
                "With several --estimate columns, each is a method. Leave out --method, or make it a --by."
            )

    @property
    def methods(self) -> Sequence[str]:
        """The main column of each method. In a wide table, these are the methods' names."""
        return self.estimate or self.pvalue

    @property
    def spread(self) -> Sequence[str]:
        """The columns from which the standard errors come."""
        return self.se or self.variance

    @property
    def is_wide(self) -> bool:
        return len(self.methods) > 1

    @property
    def is_paired(self) -> bool:
        return self.is_wide or self.replication is not None

    @property
    def outputs(self) -> list[str]:
        """The columns that a failed fit leaves empty."""
        return [*self.estimate, *self.spread, *self.lower, *self.upper, *self.pvalue, *_select_column_names(self.df)]

    @property
    def labels(self) -> list[str]:
        return [name for name in (*self.method, *self.by, self.replication) if name is not None]

    @property
    def names(self) -> list[str]:
        return [*self.outputs, *_select_column_names(self.true), *self.labels]

    def read_values(self, table: Table, index: int, level: float) -> dict[str, Array]:
        """The numbers that go with one estimate column."""
        if self.is_study:
            numeric = ("is_expectation", "truth", "truth_se", *SAVED)
            present = {_match_reserved_name(name, table.names) for name in table.names}
            numbers = {name: table.numbers(name) for name in numeric if name in present}
            numbers |= {MEASURE_PREFIX + name: table.numbers(name) for name in self.measures}
            cause_columns = [name for name in ("failure", "warning") if name in present and name not in self.by]
            return numbers | {name: _read_causes(table, name) for name in cause_columns}
        values = {"pvalue": table.numbers(self.pvalue[index])} if self.pvalue else {}
        if not self.estimate:
            return values
        values["estimate"] = table.numbers(self.estimate[index])
        values["truth"] = _read_truths(table, self.true[index % len(self.true)], values["estimate"])
        if self.se:
            values["se"] = table.numbers(self.se[index])
        if self.variance:
            variances = table.numbers(self.variance[index])
            values["se"] = np.copysign(np.sqrt(np.abs(variances)), variances)  # A negative one is a failed fit.
        if self.lower:
            values["low"] = table.numbers(self.lower[index])
            values["high"] = table.numbers(self.upper[index])
            if np.mean(values["low"] > values["high"]) > 0.5:
                raise UsageError(f"{self.lower[index]!r} is above {self.upper[index]!r}. Swap --lower and --upper.")
        elif self.spread:
            critical = _compute_critical_values(table, self.df[index % len(self.df)] if self.df else np.inf, level)
            values |= compute_wald_interval(values["estimate"], values["se"], critical)
        return values


def _read_causes(table: Table, name: str) -> Array:
    causes = table.column(name).astype(object)
    return causes.where(causes.notna() & (causes != ""), None).to_numpy()


def _find_factors_and_measures(table: Table) -> tuple[list[str], list[str]]:
    """Return the columns of a study's table that identify its scenarios, and those of its own measures.

    A study writes its factors before `method`, and its measures just before `failure` and `warning`. If the columns
    were reordered, all those with no reserved name are factors.
    """
    names = [name for name in table.names if not _is_row_index(name)]
    reserved = [_match_reserved_name(name, names) for name in names]
    expected = [name for name in RESERVED if name in reserved and name not in ("failure", "warning")]
    start = reserved.index("method")
    stop = start + len(expected)
    failure_index = reserved.index("failure")
    has_measures = reserved[failure_index + 1 :][:1] == ["warning"] and not any(reserved[stop:failure_index])
    is_in_order = reserved[start:stop] == expected and (failure_index == stop or has_measures)
    if is_in_order and "n" in map(folded, names[:start]):
        return names[:start], names[stop:failure_index]  # Any later columns are the user's additions.
    return [name for name, match in zip(names, reserved, strict=True) if not match], []


def _match_reserved_name(name: str, names: Sequence[str]) -> str | None:
    """Letter case is ignored, unless the table has the exact name too: a factor may be called `SE` beside `se`."""
    if name in RESERVED or (folded(name) in RESERVED and folded(name) not in names):
        return folded(name)
    return None


def _is_row_index(name: str) -> bool:
    """pandas gives this name to an index that it wrote to a file and read again."""
    return name == "Unnamed: 0"


def parse_constant(given: ColumnOrNumber) -> float | None:
    """The number, where a number was given in place of a column."""
    try:
        return float(given)
    except ValueError:
        return None


def _select_column_names(given: Sequence[ColumnOrNumber]) -> list[str]:
    return [str(x) for x in given if parse_constant(x) is None]


def _read_truths(table: Table, given: ColumnOrNumber, estimates: Array) -> Array:
    if (value := parse_constant(given)) is not None:
        if not isfinite(value):
            raise UsageError(f"The true value must be finite, not {value}.")
        return np.full(len(estimates), value)
    try:
        name = table.find(str(given))
    except UsageError as error:
        raise UsageError(f"--true takes a number, such as 0.5, or a column. {error}") from None
    truths = table.numbers(name)
    if (unknown := ~np.isfinite(truths) & ~np.isnan(estimates)).any():
        raise UsageError(f"Column {name!r} has no finite true value in row {table.rows[unknown.argmax()]}.")
    return truths


def _compute_critical_values(table: Table, given: ColumnOrNumber, level: float) -> Array:
    """Student's t quantiles for the given degrees of freedom, and NaN where those are missing."""
    value = parse_constant(given)
    if value is not None and not value > 0:
        raise UsageError(f"Degrees of freedom must be positive, not {value:g}.")
    distinct, indices = np.unique(table.numbers(str(given)) if value is None else [value], return_inverse=True)
    return special.stdtrit(distinct, (1 + level) / 2)[indices]
