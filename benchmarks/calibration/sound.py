"""Sound estimators. Those with an `axis` are called on many samples at once."""

import numpy as np
from scipy import special

from benchmarks.calibration.case import Estimator

Array = np.ndarray
Pair = tuple[Array, Array]


def variance(x: Array, axis: int = -1) -> Array:
    return x.var(axis, ddof=1)


def mean_and_se(x: Array, axis: int = -1) -> Pair:
    return x.mean(axis), np.sqrt(variance(x, axis=axis) / x.shape[axis])


def t_interval(x: Array, axis: int = -1, level: float = 0.95) -> Pair:
    mean, se = mean_and_se(x, axis)
    half_width = special.stdtrit(x.shape[axis] - 1, (1 + level) / 2) * se
    return mean - half_width, mean + half_width


def range_interval(x: Array, axis: int = -1) -> Pair:
    """Covers the median with probability 1 − 2^(1−n)."""
    return x.min(axis), x.max(axis)


def clopper_pearson(x: Array, axis: int = -1) -> Pair:
    n, k = x.shape[axis], x.sum(axis)
    low, high = special.betaincinv(k, n - k + 1, 0.025), special.betaincinv(k + 1, n - k, 0.975)
    return np.where(k > 0, low, 0), np.where(k < n, high, 1)


def exponential_rate(x: Array, axis: int = -1) -> Array:
    return (x.shape[axis] - 1) / x.sum(axis)


def first(x: Array, axis: int = -1) -> Array:
    return x.take(0, axis)


def second(x: Array, axis: int = -1) -> Array:
    return x.take(1, axis)


def share_above(threshold: float) -> Estimator:
    return lambda x, axis=-1: (x > threshold).mean(axis)


def power_of_3(x: Array, axis: int = -1) -> Array:
    return 3.0 ** x.sum(axis)


def skewed_regression(rng: np.random.Generator, n: int, slope: float) -> Pair:
    x = rng.exponential(size=n)
    return slope * x + rng.exponential(size=n) - 1, x


def least_squares(y: Array, x: Array) -> float:
    return x @ y / (x @ x)


def noisy_mean(x: Array, rng: np.random.Generator) -> float:
    return x.mean() + rng.laplace() / len(x)


def slow(rate: float) -> Estimator:
    """Bias and sd fall together, as in a smoother."""
    return lambda mean, contrast, n: mean + (1 + contrast) * n**-rate


def nearly_mean(mean: float, contrast: float, n: int) -> float:
    return mean + 5 / n


def slowly_efficient(mean: float, contrast: float, n: int) -> float:
    return mean + 2 * contrast * n**-0.7
