"""Performance measures and their Monte Carlo errors, after Morris, White and Crowther (2019)."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from math import hypot, isnan, nan, sqrt
from typing import NamedTuple

import numpy as np

from theory_checks.arrays import Array
from theory_checks.inference.look import Estimand, Look
from theory_checks.replications import ESTIMATOR, REFERENCE
from theory_reports.document import Measure, Where
from theory_reports.measures import RATE


def is_rounding_of(returned: Array | float, value: Array | float) -> Array:
    """Whether a returned number is `value` in single precision, and so equal to it as far as its maker could tell."""
    with np.errstate(over="ignore"):
        rounded = np.asarray(value, np.float32).astype(float)
    return (returned == rounded) & np.isfinite(rounded) & (rounded != 0)


def find_rejections(pvalues: Array, alpha: float) -> Array:
    return (pvalues <= alpha) | is_rounding_of(pvalues, alpha)


class Value(NamedTuple):
    value: float
    mcse: float


@dataclass(frozen=True, eq=False)
class Performance:
    """One estimand's replications, with the arithmetic that the measures share."""

    look: Look
    estimand: Estimand
    null: float = 0.0
    """Power is the share of intervals that exclude it."""

    def column(self, name: str, method: str = ESTIMATOR) -> Array:
        return self.look.table.values(method, name)[self.estimand.position]

    @cached_property
    def errors(self) -> Array:
        return self.estimand.errors

    @cached_property
    def squares(self) -> Array:
        return self.look.evidence.compute_squares(self.errors)

    @property
    def reference_errors(self) -> Array:
        return self.column("estimate", REFERENCE) - self.estimand.truth

    def mean(self, values: Array) -> Value:
        return Value(*self.look.evidence.estimate_mean(values))

    def share(self, hits: Array) -> Value:
        share = self.look.evidence.compute_average(hits)
        return Value(share, 0 if self.look.evidence.is_exact else sqrt(share * (1 - share) / len(hits)))

    def covers(self, value: Array | float) -> Array:
        above, below = self.find_misses(value)
        return ~(above | below)

    def find_misses(self, value: Array | float) -> tuple[Array, Array]:
        """Return where the interval lies above the value, and where it lies below."""
        allowance = self.look.settings.get_allowance(value)
        low = self.column("low")
        high = self.column("high")
        is_above = (low - allowance > value) & ~is_rounding_of(low, value)
        return is_above, (high + allowance < value) & ~is_rounding_of(high, value)

    def ratio(self, numerator: Array, denominator: Array) -> Value:
        """The ratio of two means, with its error by the delta method."""
        top, bottom = self.mean(numerator).value, self.mean(denominator).value
        if not bottom:
            return Value(nan, nan)
        return Value(top / bottom, self.mean(numerator - top / bottom * denominator).mcse / bottom)

    @property
    def as_simsum(self) -> bool:
        """Whether to use Stata's Monte Carlo errors, which assume normal estimates and can be far too small."""
        return self.look.settings.mcse == "simsum"


def _root(square: Value) -> Value:
    value = nan if isnan(square.value) else sqrt(max(square.value, 0))
    return Value(value, square.mcse / (2 * value) if value else 0)


def _percent_gain(ratio: Value) -> Value:
    """Without the rounding error of a ratio that is exactly 1."""
    return Value(*(100 * x if abs(x) > 1e-13 or isnan(x) else 0.0 for x in (ratio.value - 1, ratio.mcse)))


def _median(values: Array) -> Value:
    """The median. Its rank has sd √R/2, so the quantiles 1/√R to either side lie two standard errors away."""
    reach = min(1 / sqrt(len(values)), 0.5)
    low, median, high = np.quantile(values, [0.5 - reach, 0.5, 0.5 + reach])
    return Value(median, (high - low) / 4 if len(values) >= 4 else nan)


def _bias(x: Performance) -> Value:
    bias, truth_se = x.mean(x.errors), x.look.table.truth_se
    return bias if truth_se is None else Value(bias.value, hypot(bias.mcse, truth_se[x.estimand.position]))


def _relative_bias(x: Performance) -> Value | None:
    truth = x.estimand.truth
    return x.mean(x.errors / truth) if np.all(truth > 0) or np.all(truth < 0) else None


def _empirical_se(x: Performance) -> Value:
    sd = _root(x.mean(x.squares))
    return Value(sd.value, sd.value / sqrt(2 * max(len(x.errors) - 1, 1))) if x.as_simsum else sd


def _model_se_error(x: Performance) -> Value:
    ratio = _root(x.ratio(x.column("se") ** 2, x.squares))
    if x.as_simsum:
        errors = (np.divide(y.mcse, y.value) for y in (_root(x.mean(x.column("se") ** 2)), _empirical_se(x)))
        ratio = Value(ratio.value, ratio.value * hypot(*errors))
    return _percent_gain(ratio)


def _relative_precision(x: Performance) -> Value:
    ratio = x.ratio(x.look.evidence.compute_squares(x.reference_errors), x.squares)
    if x.as_simsum:
        # simsum divides by R − 2, where the paper has R − 1.
        unexplained = max(1 - np.corrcoef(x.errors, x.reference_errors)[0, 1] ** 2, 0) * (ratio.value != 1)
        ratio = Value(ratio.value, 2 * ratio.value * sqrt(unexplained / max(len(x.errors) - 2, 1)))
    return _percent_gain(ratio)


def _rejection_rate(alpha: float, x: Performance) -> Value:
    return x.share(find_rejections(x.column("pvalue"), alpha))


MEASURES: dict[str, Callable[[Performance], Value | None]] = {
    "mean-estimate": lambda x: x.mean(x.estimand.estimates),
    "median-estimate": lambda x: _median(x.estimand.estimates),
    "bias": _bias,
    "relative-bias": _relative_bias,
    "empirical-se": _empirical_se,
    "mse": lambda x: x.mean(x.errors**2),
    "rmse": lambda x: _root(x.mean(x.errors**2)),
    "reference-mse": lambda x: x.mean(x.reference_errors**2),
    "relative-precision": _relative_precision,
    "mean-model-variance": lambda x: x.mean(x.column("se") ** 2),
    "median-model-variance": lambda x: _median(x.column("se") ** 2),
    "model-se": lambda x: _root(x.mean(x.column("se") ** 2)),
    "model-se-error": _model_se_error,
    "interval-width": lambda x: x.mean(x.column("high") - x.column("low")),
    "coverage": lambda x: x.share(x.covers(x.estimand.truth)),
    "bias-eliminated-coverage": lambda x: x.share(x.covers(x.estimand.truth + x.errors.mean())),
    "power": lambda x: x.share(~x.covers(x.null)),
    "rank-below-half": lambda x: x.share(x.column("truth_rank") < 0.5),
    "rank-in-middle-half": lambda x: x.share(abs(x.column("truth_rank") - 0.5) < 0.25),
}


def compute_measures(look: Look, names: Iterable[str], where: Where | None = None, null: float = 0.0) -> list[Measure]:
    """The named measures of each estimand, at the look's scenario unless `where` says otherwise."""
    alphas = look.settings.alphas
    rates = {f"{RATE}-{x:g}" if len(alphas) > 1 else RATE: partial(_rejection_rate, x) for x in alphas}
    names = [name for given in names for name in (rates if given == RATE else [given])]
    with np.errstate(all="ignore"):
        return [
            build_measure(look, name, value, estimand.name, where)
            for estimand in look.estimands()
            for performance in [Performance(look, estimand, null)]
            for name in names
            if (value := (rates.get(name) or MEASURES[name])(performance))
        ]


def build_measure(look: Look, name: str, x: Value, estimand: str | None = None, where: Where | None = None) -> Measure:
    where = look.table.scenario.where() if where is None else where
    return Measure(name=name, value=x.value, mcse=x.mcse, where=where, component=estimand)
