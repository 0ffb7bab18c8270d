"""Estimators that assume no family: x̄, S², S, σ̂² and S/√n."""

import numpy as np
from numpy.typing import ArrayLike

from theory_estimators.arithmetic import deviations, sum_of_squares
from theory_estimators.validation import REAL, Array, DataError, as_samples


@np.errstate(invalid="ignore", over="ignore")
def sample_mean(x: ArrayLike, axis: int = -1) -> Array:
    """x̄ = Σx/n."""
    samples = as_samples(x, axis)
    return _finite(samples.mean(-1), samples)


def sample_variance(x: ArrayLike, axis: int = -1) -> Array:
    """S² = Σ(x − x̄)²/(n − 1)."""
    return _variance(x, axis, ddof=1)


def sample_sd(x: ArrayLike, axis: int = -1) -> Array:
    """S = √S²."""
    return np.sqrt(sample_variance(x, axis))


def ml_variance(x: ArrayLike, axis: int = -1) -> Array:
    """σ̂² = Σ(x − x̄)²/n."""
    return _variance(x, axis, ddof=0)


def mean_standard_error(x: ArrayLike, axis: int = -1) -> Array:
    """S/√n."""
    return np.sqrt(sample_variance(x, axis) / np.shape(x)[axis])


@np.errstate(invalid="ignore", over="ignore")
def _variance(x: ArrayLike, axis: int, ddof: int) -> Array:
    samples = as_samples(x, axis, at_least=ddof + 1)
    squares = sum_of_squares(deviations(samples, samples.mean(-1)))
    return _finite(squares / (samples.shape[-1] - ddof), samples)


def _finite(result: Array, samples: Array) -> Array:
    """Refuse data that are not finite. They show in the result, which is n times cheaper to check."""
    if not np.isfinite(result).all():
        REAL.check(samples, "the data")
        raise DataError("the data are too large: the result overflows float64")
    return result
