"""A family fitted to one column of data."""

from collections.abc import Callable
from dataclasses import dataclass
from math import log, sqrt
from typing import Any

import numpy as np
from scipy import stats

import theory_estimators as te
from theory_checks.arrays import Array
from theory_checks.errors import UsageError, build_unknown_name_error
from theory_checks.files.table import Table

SCIPY_NAMES = {"norm": "normal", "binom": "binomial", "expon": "exponential"}
MISFIT_LEVEL = 1e-3


@dataclass(frozen=True)
class Kind:
    """A family of the estimator library, and the same distribution in scipy's terms."""

    name: str
    family: te.Family
    scipy: Any
    keywords: Callable[..., dict[str, Any]]


def kind_of(name: str, trials: int | None) -> Kind:
    name = SCIPY_NAMES.get(name.lower(), name.lower())
    kinds = [
        Kind("normal", te.Normal(), stats.norm, lambda mean, variance: {"loc": mean, "scale": sqrt(variance)}),
        Kind("bernoulli", te.Bernoulli(), stats.bernoulli, lambda p: {"p": p}),
        Kind("binomial", te.Binomial(trials or 1), stats.binom, lambda p: {"n": trials, "p": p}),
        Kind("poisson", te.Poisson(), stats.poisson, lambda rate: {"mu": rate}),
        Kind("exponential", te.Exponential(), stats.expon, lambda scale: {"scale": scale}),
        Kind("gamma", te.Gamma(), stats.gamma, lambda shape, scale: {"a": shape, "scale": scale}),
        Kind("uniform", te.Uniform(), stats.uniform, lambda upper: {"scale": upper}),
    ]
    by_name = {kind.name: kind for kind in kinds}
    if name not in by_name:
        raise build_unknown_name_error("family", name, by_name)
    if (name == "binomial") != (trials is not None):
        raise UsageError("--trials, the number of trials behind each count, goes with the binomial family: give both.")
    return by_name[name]


@dataclass(frozen=True, eq=False)
class Fitted:
    kind: Kind
    sample: Array
    missing_rows: Array
    theta: dict[str, float]
    """The maximum likelihood estimates."""

    @property
    def keywords(self) -> dict[str, Any]:
        return self.kind.keywords(**self.theta)

    @property
    def degenerate(self) -> bool:
        """Whether the fit has no variance, as at p = 0."""
        return not self.kind.scipy.var(**self.keywords) > 0

    def misfit(self) -> str:
        """How the data plainly differ from the fit. Empty if they do not."""
        if self.degenerate:
            return ""
        distribution, size = self.kind.scipy(**self.keywords), len(self.sample)
        # The standard errors rest on the variance, which the distribution function shows poorly.
        ratio, freedom = self.sample.var() / distribution.var(), 2 * size / (distribution.stats("k") + 2 + 1 / size)
        low, high = stats.chi2.ppf([MISFIT_LEVEL / 2, 1 - MISFIT_LEVEL / 2], freedom) / freedom
        if size >= 20 and not min(low, 0.8) <= ratio <= max(high, 1.25):
            return f"The data's variance is {ratio:.3g} times the fitted one, which chance does not explain."
        values, counts = np.unique(self.sample, return_counts=True)
        below, reached = values - 1 if self.kind.family.support.whole else values, np.cumsum(counts) / size
        gaps = reached - distribution.cdf(values), reached - counts / size - distribution.cdf(below)
        distance, limit = np.abs(gaps).max(), sqrt(log(2 / MISFIT_LEVEL) / (2 * size))
        if distance > limit:
            return (
                f"The data's distribution function is {distance:.3g} from the fit, where chance explains {limit:.3g}."
            )
        return ""


def fit(table: Table, column: str, kind: Kind) -> Fitted:
    name, values = table.find(column), table.numbers(column)
    missing = np.isnan(values)
    sample, support = values[~missing], kind.family.support
    inside = (support.low <= sample) & (sample <= support.high) & (support.closed | (sample != support.low))
    if (outside := ~inside | np.isinf(sample) | support.whole & (sample != np.rint(sample))).any():
        value, row = sample[outside.argmax()], table.rows[~missing][outside.argmax()]
        raise UsageError(
            f"Column {name!r} has {value:.10g} in row {row}, but {kind.name} data must be {support.description}."
        )
    if len(sample) < 2:
        raise UsageError(f"An estimate and its error need 2 values or more, and column {name!r} has {len(sample)}.")
    if not support.whole and sample.min() == sample.max():
        raise UsageError(f"Every value in column {name!r} is {sample[0]:.10g}, which {kind.name} data cannot be.")
    try:
        theta = kind.family.mle(sample).value
    except te.DataError as error:
        raise UsageError(f"Column {name!r} cannot be fitted: {error}.") from error
    return Fitted(kind, sample, table.rows[missing], dict(zip(kind.family.parameters, theta.tolist(), strict=True)))
