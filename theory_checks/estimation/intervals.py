"""The confidence interval to report for each family: exact where a pivot exists, and otherwise by profile likelihood.

Every function takes samples along the last axis.
"""

from collections.abc import Callable
from functools import lru_cache
from math import inf, log1p, sqrt

import numpy as np
from scipy import special, stats
from scipy.optimize.elementwise import bracket_root, find_root

import theory_estimators as te
from theory_checks.arrays import Array
from theory_estimators.families.gamma_shape import model_gap, sample_gap, solve_shape

type Limits = tuple[Array, Array]

_LOG_GAPS = np.linspace(-75, 8, 8000)
"""Spans log(log x̄ − mean log x) for doubles. Linear interpolation on it errs by about 1e-5 of an interval's width."""
_MAX_DOUBLINGS = 30
_STIRLING_SHAPE = 1e4
"""From here, two terms of Stirling's series are exact to 1e-14, and the direct formula loses digits."""


def compute_interval(family: te.Family, name: str, x: Array, level: float) -> Limits:
    """Return the limits for the parameter `name`. The gamma family also accepts the name "mean"."""
    tail = (1 - level) / 2
    size = x.shape[-1]
    match family:
        case te.Normal() if name == "mean":
            half_width = stats.t.isf(tail, size - 1) * x.std(-1, ddof=1) / sqrt(size)
            return x.mean(-1) - half_width, x.mean(-1) + half_width
        case te.Normal():
            squares = size * x.var(-1)
            return squares / stats.chi2.isf(tail, size - 1), squares / stats.chi2.ppf(tail, size - 1)
        case te.Binomial():
            return _compute_clopper_pearson(x.sum(-1), size * family.trials, tail)
        case te.Poisson():
            total = x.sum(-1)
            low = np.where(total > 0, special.gammaincinv(total, tail), 0)
            return low / size, special.gammainccinv(total + 1, tail) / size
        case te.Exponential():
            return x.sum(-1) / stats.gamma.isf(tail, size), x.sum(-1) / stats.gamma.ppf(tail, size)
        case te.Uniform():
            # The shortest interval from the pivot max/upper.
            return x.max(-1), x.max(-1) / (1 - level) ** (1 / size)
    return _compute_gamma_profile(name, x, tail)


def _compute_clopper_pearson(successes: Array, trials: int, tail: float) -> Limits:
    failures = trials - successes
    low = np.where(successes > 0, special.betaincinv(successes, failures + 1, tail), 0)
    high = np.where(failures > 0, special.betainccinv(successes + 1, failures, tail), 1)
    return low, high


def _compute_gamma_profile(name: str, x: Array, tail: float) -> Limits:
    mean = x.mean(-1)
    gap = sample_gap(x, mean)
    mle = solve_shape(gap)
    limits = []
    with np.errstate(all="ignore"):
        for direction, boundary in ((-1, 0), (1, inf)):
            offset = np.interp(np.log(gap), _LOG_GAPS, _tabulate_offsets(name, x.shape[-1], tail, direction))
            shape, log_ratio = _PROFILES[name](offset, mle, gap)
            fitted_mean = mean * np.exp(-log_ratio)
            limit = {"shape": shape, "scale": fitted_mean / shape, "mean": fitted_mean}[name]
            limits.append(np.where(np.isnan(offset), boundary, limit))
    return limits[0], limits[1]


@lru_cache(maxsize=16)
def _tabulate_offsets(name: str, size: int, tail: float, direction: int) -> Array:
    """Return the offset of one limit at each of _LOG_GAPS, or NaN where the limit is beyond the range of a double.

    The offset depends on a sample only through its gap, so a simulation need not search for a root on each.
    """

    def compute_excess(distance: Array, mle: Array, gap: Array, threshold: Array) -> Array:
        shape, log_ratio = _PROFILES[name](direction * distance, mle, gap)
        return _compute_loglikelihood(shape, gap, log_ratio) - threshold

    gaps = np.exp(_LOG_GAPS)
    mles = solve_shape(gaps)
    # The chi-squared cutoff under-covers in small samples. This one is exact for a normal mean, and tends to it.
    max_drop = log1p(stats.t.isf(tail, size - 1) ** 2 / (size - 1)) / 2
    arguments = mles, gaps, _compute_loglikelihood(mles, gaps, np.zeros_like(gaps)) - max_drop
    bracket = bracket_root(compute_excess, 0, 1 / sqrt(size), xmin=0, args=arguments, maxiter=_MAX_DOUBLINGS).bracket
    root = find_root(compute_excess, bracket, args=arguments)
    return np.where(root.success, direction * root.x, np.nan)


def _compute_loglikelihood(shape: Array, gap: Array, log_ratio: Array) -> Array:
    """Return the gamma log-likelihood per observation, up to a constant. `log_ratio` is log(x̄ / the model's mean)."""
    stirling = np.log(shape / (2 * np.pi)) / 2 - 1 / (12 * shape)
    height = np.where(shape < _STIRLING_SHAPE, shape * (np.log(shape) - 1) - special.gammaln(shape), stirling)
    return height - shape * (gap + np.expm1(log_ratio) - log_ratio)


# Each returns the (shape, log_ratio) that maximizes the likelihood at one value of its parameter.
# That value is the MLE at offset 0, and increases with the offset.


def _trace_shape_profile(offset: Array, mle: Array, gap: Array) -> tuple[Array, Array]:
    return mle * np.exp(offset), np.zeros_like(gap)


def _trace_scale_profile(offset: Array, mle: Array, gap: Array) -> tuple[Array, Array]:
    shape = mle * np.exp(-offset)
    return shape, gap - model_gap(shape)[0]


def _trace_mean_profile(offset: Array, mle: Array, gap: Array) -> tuple[Array, Array]:
    return solve_shape(gap + np.expm1(-offset) + offset), -offset


_PROFILES: dict[str, Callable[[Array, Array, Array], tuple[Array, Array]]] = {
    "shape": _trace_shape_profile,
    "scale": _trace_scale_profile,
    "mean": _trace_mean_profile,
}
