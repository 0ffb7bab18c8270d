"""Small array operations that the estimators share. Observations lie along the last axis."""

import numpy as np

from theory_estimators.validation import Array


def deviations(x: Array, centre: Array | float) -> Array:
    """Each sample minus its own centre."""
    return x - np.asarray(centre)[..., None]


def sum_of_squares(x: Array) -> Array:
    return np.einsum("...i,...i->...", x, x)


def mean_square(x: Array, centre: Array | float) -> Array:
    """Σ(x − centre)²/n. Subtracting before squaring keeps the digits that a large mean would cancel."""
    return sum_of_squares(deviations(x, centre)) / x.shape[-1]


def count_over(count: Array | float, divisor: Array) -> Array:
    """count/divisor with 0/0 = 0, since an outcome that was never seen adds no term to the log-likelihood."""
    with np.errstate(divide="ignore"):
        return count / np.where(count == 0, 1, divisor)
