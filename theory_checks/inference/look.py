"""One look at a table of replications: the failed fits are set aside, and the rest give intervals for means.

benchmarks/calibration measures the error rates that the constants here give.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import exp, hypot, inf, nan, sqrt
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from theory_checks.arrays import Array
from theory_checks.inference.intervals import (
    HEAVY_TAIL_INDEX,
    MAX_TAIL_SIZE,
    Interval,
    compute_hill_index,
    compute_mean_interval,
    compute_proportion_interval,
    get_tail_size,
)
from theory_checks.models.iid import NEGLIGIBLE_PROBABILITY
from theory_checks.replications import ESTIMATOR, REFERENCE, Failure, Replications
from theory_checks.settings import Settings
from theory_reports.document import SampleAddress

CONTROL_FITTING_ROWS = 4000
"""The coefficients of the control variates come from so many replications, in two halves."""
_ROWS_PER_CONTROL = 10
_MAX_CONTROL_MEAN_Z = 6
"""A control whose average is this many standard errors from 0 rests on unseen outcomes, and is dropped."""
_RIDGE = 1e-8
"""The controls have variance near 1, so this affects only one that did not vary in a half."""
_MIN_REPLICATIONS_FOR_PERMANENT_WARNING = 64_000
"""On fewer, the square of a light-tailed error can look very heavy-tailed."""
_TAIL_INDEX_Z = 2
"""A tail prevents a pass if its index is so many standard errors above that of an infinite variance."""
_PERMANENT_HILL_INDEX = 0.8
_OUTLIER_RATIO = 5
"""An sd this many times the winsorised one is made of a few outliers."""
_WINSORISED_DIVISOR = 100
"""The furthest hundredth of the values is winsorised."""
_MAX_LOG_RATIO = 50
_EDGE_PROBABILITY = 1000 * NEGLIGIBLE_PROBABILITY
"""An enumeration leaves out outcomes rarer than NEGLIGIBLE, so its sums are exact only to about this."""
_MAX_EDGE_SHARE = 0.01
"""If the rarest listed outcomes hold this share of the mean square, the unlisted ones may matter."""
_NEGLIGIBLE_FAILURE_SHARE = 1e-9
"""Only an enumeration can meet a share of failed fits so small."""
_MAX_FAILURE_MARGIN = 0.02
"""A pass shows the share of failed fits to be within this of `allow_failures`, as for any probability."""


@dataclass(frozen=True)
class ReliabilityWarning:
    """Why an interval for a mean is not to be trusted yet."""

    reason: str
    is_permanent: bool = False
    """More replications will not remove it."""
    blocks_failure: bool = True
    """If false, it only prevents a pass: the interval already allows for what it warns of."""


@dataclass(frozen=True, eq=False)
class Evidence:
    """Independent replications, judged at the two-sided level `alpha`."""

    alpha: float
    controls: Array | None = None
    centred_on: int | None = None
    """The number of samples on which the controls' means were measured, unless they are known."""
    is_exact = False

    def compute_average(self, values: Array) -> float:
        return float(values.mean())

    def compute_sd(self, values: Array) -> float:
        return float(values.std(ddof=1))

    def compute_squares(self, values: Array) -> Array:
        """Return squared deviations whose mean is the variance."""
        if self.controls is not None:
            return (values - self.bound_mean(values).value) ** 2
        return (values - values.mean()) ** 2 * np.divide(len(values), len(values) - 1)

    def estimate_mean(self, values: Array) -> tuple[float, float]:
        """Return the mean and its Monte Carlo error. Without controls this is much quicker than an interval."""
        if self.controls is not None or self.is_exact:
            interval = self.bound_mean(values)
            return interval.value, interval.mcse
        mean = float(values.mean())
        if len(values) < 2:
            return mean, nan
        deviations = values - mean
        return mean, sqrt(deviations @ deviations / (len(values) - 1) / len(values))

    def compute_unit(self, values: Array) -> float:
        """Return the sd, or a multiple of the winsorised sd if a few outliers have inflated it."""
        sd = self.compute_sd(values)
        if np.abs(values - values.mean()).max() <= _OUTLIER_RATIO * sd:
            return sd
        middle = len(values) // 2
        distances = np.abs(values - np.partition(values, middle)[middle])
        last_kept = len(values) - 2 - len(values) // _WINSORISED_DIVISOR
        winsorised = np.minimum(distances, np.partition(distances, last_kept)[last_kept])
        return min(sd, _OUTLIER_RATIO * sqrt(np.mean(winsorised**2))) or sd

    def bound_mean(self, values: Array, like: Array | None = None) -> Interval:
        """Return an interval for the mean. For a difference that may nearly vanish, `like` is one of its terms."""
        spread = float((values if like is None else like).std())
        plain = compute_mean_interval(values, self.alpha, spread)
        if like is None and np.abs(values - plain.value).max() > _OUTLIER_RATIO * spread:
            plain = _exclude_same_side_tails(plain, values, self.alpha)
        if (residuals := self._subtract_controls(values)) is None:
            return plain
        controlled = compute_mean_interval(residuals, self.alpha, spread)
        if self.centred_on:
            controlled = _add_error(controlled, compute_mean_interval(values, self.alpha, size=self.centred_on))
        if not controlled.width < plain.width:
            return plain
        if np.ptp(residuals) <= spread or (compute_hill_index(residuals) or inf) < HEAVY_TAIL_INDEX:
            return controlled
        return plain

    def standardise_mean(self, mean: Interval, values: Array, unit: float) -> Interval:
        """Divide `mean` by `unit`, which estimates the spread of `values`, and add that estimate's error."""
        size = mean / unit
        squares = compute_mean_interval(((values - values.mean()) / unit) ** 2, self.alpha)
        factor = sqrt(squares.high / squares.value) if squares.value else 1
        shift = size.value * (factor - 1)
        low = size.low / factor if size.low > 0 else size.low + min(shift, 0)
        high = size.high / factor if size.high < 0 else size.high + max(shift, 0)
        # The two errors are correlated for skewed values, so they are added and not combined in quadrature.
        unit_mcse = squares.mcse / (2 * squares.value) if squares.value else 0
        return Interval(size.value, low, high, size.mcse + abs(size.value) * unit_mcse)

    def bound_ratio(self, numerator: Array, denominator: Array) -> Interval:
        """Return an interval for E numerator / E denominator, from paired positive values, on the log scale."""
        unit = self.bound_mean(denominator).value
        if unit <= 0:
            return Interval.exactly(inf if self.compute_average(numerator) > 0 else 1.0)
        ratio = max(1 + self.bound_mean(numerator - denominator, like=denominator).value / unit, 0)
        if not ratio:
            return Interval(0, 0, self.bound_mean(numerator, like=denominator).high / unit)
        error = self.bound_mean((numerator / ratio - denominator) / unit, like=denominator / unit)
        # Unseen outcomes add to one of the means, and so move the ratio in proportion and not exponentially.
        normal_factor = 1 if self.is_exact else exp(min(-special.ndtri(self.alpha / 2) * error.mcse, _MAX_LOG_RATIO))
        low_factor = max(1 + (error.value - error.low), normal_factor)
        high_factor = max(1 + (error.high - error.value), normal_factor)
        return Interval(ratio, ratio / low_factor, ratio * high_factor, ratio * error.mcse)

    def bound_proportion(self, hits: Array) -> Interval:
        return compute_proportion_interval(int(hits.sum()), len(hits), self.alpha)

    def check_tail(self, values: Array, name: str) -> ReliabilityWarning | None:
        hill_index = compute_hill_index(values)
        tail_size = get_tail_size(len(values))
        is_long_run = len(values) >= _MIN_REPLICATIONS_FOR_PERMANENT_WARNING
        if hill_index is None:
            usual = f"{name} was {np.median(values):.6g}"
            reason = f"{usual} on all but {tail_size} or fewer of the samples, so rare outcomes decide its mean"
            return ReliabilityWarning(reason, is_long_run and not np.ptp(values))
        if hill_index * (1 - _TAIL_INDEX_Z / sqrt(tail_size)) <= HEAVY_TAIL_INDEX:
            return None
        reason = (
            f"{name} is heavy-tailed (Hill index {hill_index:.2f} ± {hill_index / sqrt(tail_size):.2f}), "
            "so a few extreme values decide its mean"
        )
        # On a few distinct values the index measures their spacing, and more replications do decide it.
        is_permanent = is_long_run and hill_index > _PERMANENT_HILL_INDEX and len(np.unique(values)) > MAX_TAIL_SIZE
        return ReliabilityWarning(reason, is_permanent, blocks_failure=False)

    def check_unlisted_outcomes(self, errors: Array) -> ReliabilityWarning | None:
        """Return a further reason not to believe that the mean of `errors` differs from 0."""
        return None

    def _subtract_controls(self, values: Array) -> Array | None:
        """Return the values less their regression on the controls. Cross-fitting leaves the mean unchanged."""
        if self.controls is None:
            return None
        first, second = self._regression_matrices
        control_count, half = first.shape
        controls = self.controls[:, :control_count]
        first_fitted = controls[:half] @ (second @ values[half : 2 * half])
        rest_fitted = controls[half:] @ (first @ values[:half])
        return values - np.concatenate([first_fitted, rest_fitted])

    @cached_property
    def _regression_matrices(self) -> list[Array]:
        """For each half of the first replications, the matrix that regresses on its controls."""
        assert self.controls is not None
        half = min(len(self.controls), CONTROL_FITTING_ROWS) // 2
        controls = self.controls[: 2 * half, : half // _ROWS_PER_CONTROL]
        return [_compute_regression_matrix(fold) for fold in np.split(controls, 2)]


def _exclude_same_side_tails(interval: Interval, values: Array, alpha: float) -> Interval:
    """Truncating the upper tail only lowers a mean, so it cannot explain a mean that is too high, and vice versa."""
    tail_size = get_tail_size(len(values))
    ends = np.partition(values, [tail_size, -tail_size - 1])[[tail_size, -tail_size - 1]]
    without_upper = np.minimum(values, ends[1])
    without_lower = np.maximum(values, ends[0])
    low = interval.low
    high = interval.high
    # Where most values are equal, the cut leaves no spread from which to judge the unseen outcomes.
    if ends[0] < ends[1]:
        low = max(low, compute_mean_interval(without_upper, alpha / 10, float(without_upper.std())).low)
        high = min(high, compute_mean_interval(without_lower, alpha / 10, float(without_lower.std())).high)
    return replace(interval, low=low, high=high)


def _add_error(interval: Interval, independent: Interval) -> Interval:
    value = interval.value
    error = max(independent.high - independent.value, independent.value - independent.low)
    below = hypot(value - interval.low, error)
    above = hypot(interval.high - value, error)
    return Interval(value, value - below, value + above, hypot(interval.mcse, independent.mcse))


def _compute_regression_matrix(controls: Array) -> Array:
    means = controls.mean(axis=0)
    centred = controls - means
    centred *= (len(controls) * means) ** 2 <= _MAX_CONTROL_MEAN_Z**2 * np.einsum("ij,ij->j", centred, centred)
    gram = centred.T @ centred + _RIDGE * len(controls) * np.eye(controls.shape[1])
    return np.linalg.solve(gram, centred.T)


@dataclass(frozen=True, eq=False, kw_only=True)
class ExactEvidence(Evidence):
    """Every outcome, with its probability."""

    weights: Array
    is_exact = True

    def compute_average(self, values: Array) -> float:
        mean = float(self.weights @ values)
        return mean if abs(mean) > _EDGE_PROBABILITY * (self.weights @ np.abs(values)) else 0.0

    def compute_sd(self, values: Array) -> float:
        return float(np.sqrt(self.compute_average(self.compute_squares(values))))

    def compute_unit(self, values: Array) -> float:
        return self.compute_sd(values)

    def compute_squares(self, values: Array) -> Array:
        return (values - self.compute_average(values)) ** 2

    def bound_mean(self, values: Array, like: Array | None = None) -> Interval:
        return Interval.exactly(self.compute_average(values))

    def standardise_mean(self, mean: Interval, values: Array, unit: float) -> Interval:
        return mean / unit

    def bound_proportion(self, hits: Array) -> Interval:
        return self.bound_mean(hits)

    def check_tail(self, values: Array, name: str) -> None:
        return None

    def check_unlisted_outcomes(self, errors: Array) -> ReliabilityWarning | None:
        squares = errors**2
        edge_mean_square = self.compute_average(squares * (self.weights < _EDGE_PROBABILITY))
        is_negligible = abs(self.compute_average(errors)) < NEGLIGIBLE_PROBABILITY
        if is_negligible or edge_mean_square > _MAX_EDGE_SHARE * self.compute_average(squares):
            return ReliabilityWarning("outcomes too rare to be listed could make up the difference")
        return None


class Estimand(NamedTuple):
    """One estimand's estimates, and its true value."""

    position: int
    name: str | None
    estimates: Array
    truth: Any
    """A number, or one for each replication."""

    @property
    def errors(self) -> Array:
        return self.estimates - self.truth


@dataclass(frozen=True)
class FailedFits:
    """The failed fits of a table. The cause, the culprit and the number are those of the first."""

    count: int
    share: float
    cause: Failure
    culprit: str
    number: int


@dataclass(frozen=True, eq=False)
class Look:
    table: Replications
    """The replications whose fits succeeded."""
    size: int
    """The number of replications, including those that failed."""
    alpha: float
    settings: Settings
    failure: FailedFits | None = None

    @classmethod
    def from_table(cls, table: Replications, columns: Sequence[str], alpha: float, settings: Settings) -> Look:
        """Set aside the replications where a fit lacks one of the `columns`, or another statistic lacks its value."""
        causes = {name: x for name in table.fits if (x := find_failures(table, name, columns)) is not None}
        if not causes:
            return cls(table, len(table), alpha, settings)
        has_failed = np.logical_or.reduce([method_causes.astype(bool) for method_causes in causes.values()])
        row = int(has_failed.argmax())
        count = int(has_failed.sum())
        share = count / len(table) if table.probabilities is None else float(table.probabilities[has_failed].sum())
        name = next(name for name in causes if causes[name][row])
        culprit = REFERENCE if name == REFERENCE else ESTIMATOR
        failure = FailedFits(count, share, causes[name][row], culprit, int(table.numbers[row]))
        # Among the successful fits, the control variates no longer have mean zero.
        successful = replace(table[np.flatnonzero(~has_failed)], controls=None)
        return cls(successful, len(table), alpha, settings, failure)

    @cached_property
    def evidence(self) -> Evidence:
        if (probabilities := self.table.probabilities) is None:
            return Evidence(self.alpha, self.table.controls, self.table.centred_on)
        return ExactEvidence(0, weights=probabilities / probabilities.sum())

    def estimands(self, method: str = ESTIMATOR) -> Iterator[Estimand]:
        table = self.table
        for index, (name, estimates) in enumerate(zip(table.estimands, table.values(method), strict=True)):
            truth = np.zeros(1) if table.truth is None else table.truth[:, index]
            yield Estimand(index, name, estimates, float(truth[0]) if len(truth) == 1 else truth)

    def has_excess_failures(self, level: float) -> bool:
        """Whether more fits are shown to fail than `allow_failures` allows, by a test at this level."""
        if not self.failure or self.failure.share < _NEGLIGIBLE_FAILURE_SHARE:
            return False
        allowed = self.settings.allow_failures
        return not allowed or not len(self.table) or self._bound_failure_share(level).low > allowed

    @property
    def is_failure_rate_undecided(self) -> bool:
        """Some fits failed, and their share is not yet shown to be near `allow_failures` or under it."""
        allowed = self.settings.allow_failures
        max_share = allowed + min(allowed, _MAX_FAILURE_MARGIN) + _NEGLIGIBLE_FAILURE_SHARE
        return bool(self.failure) and self._bound_failure_share(self.alpha).high > max_share

    def describe_failure(self) -> str:
        failure = self.failure
        assert failure
        share = f"{100 * failure.share:.3g}%"
        count = f"{failure.count:,} of {self.size:,} replications ({share})"
        if self.table.probabilities is not None:
            count = f"{share} of the samples"
        row = f", in row {failure.number}" if failure.number and not self.table.stream else ""
        return f"the {failure.culprit} failed on {count}; on the first{row}, it {failure.cause}"

    def get_address(self, number: int) -> SampleAddress | None:
        """Return what it takes to draw one replication again. None for a file's rows."""
        if not self.table.stream:
            return None
        return SampleAddress(point=self.table.scenario.record(), stream=self.table.stream, replication=number)

    def _bound_failure_share(self, alpha: float) -> Interval:
        assert self.failure
        if self.table.probabilities is not None:
            return Interval.exactly(self.failure.share)
        return compute_proportion_interval(self.failure.count, self.size, alpha)


def find_failures(table: Replications, method: str, columns: Sequence[str]) -> Array | None:
    return table.fits[method].failures(columns if method in (ESTIMATOR, REFERENCE) else ["estimate"])
