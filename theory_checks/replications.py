"""Scenarios, and the table of replications. Simulations and files fill it; measures and claims read it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from theory_checks.arrays import Array, are_close
from theory_reports import document
from theory_reports.failures import FailureKind
lazy from theory_checks.values import build_label, compute_digest
lazy from theory_reports.migration import parse_cause

ESTIMATOR = "estimator"
REFERENCE = "reference"
COLUMNS = {
    "estimate": "point estimate",
    "se": "standard error",
    "low": "interval",
    "high": "interval",
    "pvalue": "p-value",
    "truth_rank": "rank of the truth",
}
TIMED_PREFIX = "timed:"
"""It starts the name of a column that depends on a fit's duration, and so differs when the fit is repeated."""
MAX_ESTIMATE = 1e150
"""An estimate beyond this has diverged. Its square is still a float."""
TRUTH_REPEATS = 20
"""The fewest repeats behind a simulated truth and its standard error. A convention."""
_BATCH_RELATIVE_TOLERANCE = 1e-14
"""About 45 units in the last place, for a sum that a batch evaluates in another order. A convention."""
_BATCH_SD_TOLERANCE = 1e-9
"""The same allowance for a value near 0, as a fraction of the sd of its column. A convention."""
_FITS_OVERHEAD_BYTES = 1000
_SCALAR_TYPES = (str, float, int, np.bool_, Real)

Theta = dict[str, Any]
"""Parameter values by name."""
Rows = Array | slice


@dataclass(frozen=True, slots=True)
class Scenario:
    """A sample size and parameter values of any type. Scenarios are equal, and hash alike, if their content is.

    The content is read on construction, so a value must not be mutated afterwards.
    """

    n: int | Any
    """None in a table of results, which has its sample size among the parameters, if at all. The annotation has Any in
    place of None, as in typeshed, because a simulated scenario always has a size."""
    parameters: tuple[tuple[str, Any], ...] = field(compare=False)
    choices: tuple[tuple[str, str], ...] = field(default=(), compare=False, repr=False, kw_only=True)
    """For each parameter that is a Hypothesis strategy, the text from which it builds the value again."""
    _identity: tuple[tuple[str, Any], ...] = field(init=False, repr=False)
    """`parameters`, with a _Digest for each value that is not a number, text or a boolean."""

    def __post_init__(self) -> None:
        if self.n is not None and self.n < 1:
            raise ValueError(f"n must be positive or None, not {self.n}")
        identity = tuple((name, _identify_value(name, value)) for name, value in self.parameters)
        object.__setattr__(self, "_identity", identity)

    @classmethod
    def of(cls, n: int | None, theta: Theta) -> Scenario:
        return cls(None if n is None else int(n), tuple(theta.items()))

    @property
    def theta(self) -> Theta:
        return dict(self.parameters)

    @property
    def labels(self) -> dict[str, Any]:
        """The parameters as reports show them: a number, text or a boolean as itself, any other value as short text."""
        labels = {}
        for (name, value), (_, identity) in zip(self.parameters, self._identity, strict=True):
            if not isinstance(identity, _Digest):
                labels[name] = value
            elif value is None and self.n is None:  # An empty cell of a table.
                labels[name] = None
            else:
                labels[name] = build_label(value, identity.text)
        return labels

    def replace_parameter(self, name: str, value: Any) -> Scenario:
        return Scenario.of(self.n, self.theta | {name: value})

    def get_seed_values(self) -> list[tuple[str, Any]]:
        """Return the parameters in the form whose `repr` is hashed into seeds. Changing it changes every sample."""
        seed_values: list[tuple[str, Any]] = []
        for name, identity in self._identity:
            if isinstance(identity, _Digest):
                seed_values.append((name, [identity.text]))
            elif isinstance(identity, str):
                seed_values.append((name, identity))
            else:
                seed_values.append((name, float(identity)))
        return seed_values

    def record(self) -> document.Point:
        parameters = {name: "missing" if label is None else label for name, label in self.labels.items()}
        return document.Point(n=self.n, parameters=parameters, choices=dict(self.choices))

    def where(self) -> document.Where:
        if self.n is None:
            return self.labels
        return {"n": self.n, "parameters": self.labels}

    def __str__(self) -> str:
        return str(self.record())


class _Digest(NamedTuple):
    text: str


def _identify_value(name: str, value: Any) -> Any:
    if isinstance(value, _SCALAR_TYPES):
        return value
    return _Digest(compute_digest(name, value))


@dataclass(frozen=True, slots=True)
class Failure:
    """The cause of a failed fit or a warning. Code branches on `kind` and `exception_type`, never on the text."""

    kind: FailureKind
    description: str
    """A clause that can follow "the estimator"."""
    exception_type: str = ""
    location: str = ""
    """Where the exception was raised, if that is known."""

    def __str__(self) -> str:
        return self.description


def to_failure(cause: Failure | str) -> Failure:
    """Return `cause` as a Failure. An imported table has its causes as text."""
    return cause if isinstance(cause, Failure) else Failure(*parse_cause(str(cause)))


def compute_wald_interval(estimate: Array, se: Array, critical: Array | float) -> dict[str, Array]:
    """Return the columns `low` and `high`. A failed fit has no interval: an infinite one would count as covering."""
    is_usable = (np.abs(estimate) <= MAX_ESTIMATE) & (se >= 0) & (se <= MAX_ESTIMATE)
    half_width = critical * np.where(is_usable, se, np.nan)
    return {"low": estimate - half_width, "high": estimate + half_width}


@dataclass(frozen=True, eq=False)
class Fits:
    """One method's output on each replication."""

    size: int
    columns: dict[str, Array]
    """Each has a row for a replication, and a column for an estimand. A fit that raised is a row of NaN."""
    incidents: dict[str, Array] = field(default_factory=dict)
    """By kind, such as "failed" or "warned": the cause in each replication, or None."""
    names: tuple[str, ...] = ()
    """What the method calls the estimands, where the target only numbers them."""

    @classmethod
    def of(cls, values: Array) -> Fits:
        # Always use one memory layout, since the order of a sum decides its last bit.
        return cls(len(values), {"estimate": np.ascontiguousarray(values, dtype=float).reshape(len(values), -1)})

    @classmethod
    def failed(cls, size: int, cause: Failure) -> Fits:
        """Return `size` failed fits."""
        return cls(size, {}, {"failed": np.array([cause] * size, dtype=object)})

    @classmethod
    def concatenate(cls, parts: Sequence[Fits]) -> Fits:
        if len(parts) == 1:
            return parts[0]
        widths = {name: column.shape[1] for part in parts for name, column in part.columns.items()}
        kinds = dict.fromkeys(kind for part in parts for kind in part.incidents)
        return cls(
            sum(part.size for part in parts),
            {name: np.concatenate([part.column(name, width) for part in parts]) for name, width in widths.items()},
            {kind: np.concatenate([x.incidents.get(kind, np.empty(x.size, object)) for x in parts]) for kind in kinds},
            next((part.names for part in parts if part.names), ()),
        )

    def __getitem__(self, rows: Rows) -> Fits:
        size = len(range(self.size)[rows]) if isinstance(rows, slice) else len(rows)
        columns = {name: column[rows] for name, column in self.columns.items()}
        incidents = {kind: causes[rows] for kind, causes in self.incidents.items()}
        return Fits(size, columns, incidents, self.names)

    def column(self, name: str = "estimate", width: int = 1) -> Array:
        """Return the column `name`. If there is none, return NaN for each of `width` estimands."""
        if name in self.columns:
            return self.columns[name]
        return np.full((self.size, width), np.nan)

    def matches(self, expected: Fits) -> bool:
        """Whether the columns equal those of `expected`, apart from the rounding that a batch can change."""
        if self.columns.keys() != expected.columns.keys():
            return False
        tolerances = _BATCH_RELATIVE_TOLERANCE, _BATCH_SD_TOLERANCE
        return all(are_close(self.columns[name], column, *tolerances) for name, column in expected.columns.items())

    def failures(self, required_columns: Sequence[str]) -> Array | None:
        """Return each replication's Failure, or None if its `required_columns` are usable. None if all are."""
        causes = None
        # In reverse, so that a replication keeps its first cause.
        for cause, is_unusable in reversed(list(self._find_unusable_cells(required_columns))):
            if is_unusable.any():
                if causes is None:
                    causes = np.empty(self.size, object)
                causes[is_unusable.any(axis=1)] = cause
        if causes is not None and (recorded := self.incidents.get("failed")) is not None:
            has_cause = causes.astype(bool) & recorded.astype(bool)
            failures = {cause: to_failure(cause) for cause in set(recorded[has_cause])}
            causes[has_cause] = [failures[cause] for cause in recorded[has_cause]]
        return causes

    def _find_unusable_cells(self, required_columns: Sequence[str]) -> Iterator[tuple[Failure, Array]]:
        """Yield each possible cause, with a mask of the cells to which it applies."""
        invalid = partial(Failure, FailureKind.INVALID)
        for name in required_columns:
            column = self.column(name)
            noun = COLUMNS[name]
            if not -MAX_ESTIMATE < column.min(initial=0) <= column.max(initial=0) < MAX_ESTIMATE:
                yield Failure(FailureKind.MISSING, f"returned NaN or nothing as its {noun}"), np.isnan(column)
                if name in ("estimate", "se"):  # An interval may be open at either end.
                    yield invalid(f"returned infinity as its {noun}"), np.isinf(column)
                    has_diverged = np.abs(column) > MAX_ESTIMATE
                    yield invalid(f"returned a value beyond {MAX_ESTIMATE:g} as its {noun}"), has_diverged
            if name == "se":
                yield invalid("returned a negative standard error"), column < 0
            elif name == "high":
                yield invalid("returned a lower limit above the upper"), self.column("low") > column
            elif name == "pvalue":
                yield invalid("returned a p-value outside [0, 1]"), (column < 0) | (column > 1)

    @property
    def nbytes(self) -> int:
        return sum(x.nbytes for x in (*self.columns.values(), *self.incidents.values())) + _FITS_OVERHEAD_BYTES


@dataclass(frozen=True, eq=False)
class Replications:
    """One scenario's table: each method's fits on the same samples, and the truth."""

    scenario: Scenario
    fits: dict[str, Fits]
    """By the method's role: ESTIMATOR, REFERENCE, or a statistic that a claim asked for, such as "score"."""
    numbers: Array
    """Each row's number in its stream or its file."""
    truth: Array | None = None
    """A column for each estimand, with one row for all the replications or one for each."""
    estimands: tuple[str | None, ...] = (None,)
    """Their names, where there are several."""
    stream: str = ""
    """The name of the random stream. Empty for a file."""
    truth_se: Array | None = None
    """For each estimand, the standard error of a simulated truth."""
    probabilities: Array | None = None
    """Each row's probability, where the table lists every possible outcome in place of random ones."""
    controls: Array | None = None
    """Control variates: functions of each sample whose mean is zero."""
    centred_on: int | None = None
    """The number of other samples on which the controls' means were measured, unless they are known."""

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, rows: Rows) -> Replications:
        def select_rows(values: Array | None) -> Array | None:
            if values is None or len(values) != len(self) or len(values) == 1:
                return values
            return values[rows]

        return replace(
            self,
            fits={name: fits[rows] for name, fits in self.fits.items()},
            numbers=self.numbers[rows],
            truth=select_rows(self.truth),
            probabilities=select_rows(self.probabilities),
            controls=select_rows(self.controls),
        )

    def __add__(self, other: Replications) -> Replications:
        truth = self.truth
        if truth is not None and len(truth) > 1:
            truth = np.concatenate([truth, other.truth])
        controls = None
        if self.controls is not None and other.controls is not None:
            controls = np.concatenate([self.controls, other.controls])
        return replace(
            self,
            fits={name: Fits.concatenate([fits, other.fits[name]]) for name, fits in self.fits.items()},
            numbers=np.concatenate([self.numbers, other.numbers]),
            truth=truth,
            controls=controls,
        )

    def values(self, method: str = ESTIMATOR, column: str = "estimate") -> Array:
        """Return a row for each estimand, and a column for each replication."""
        return self.fits[method].column(column, len(self.estimands)).T

    def errors(self, method: str = ESTIMATOR, column: str = "estimate") -> Array:
        """Return `values` minus the truth."""
        assert self.truth is not None
        return self.values(method, column) - self.truth.T
