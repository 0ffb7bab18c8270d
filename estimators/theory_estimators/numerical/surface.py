"""Evaluate a log-likelihood safely at any θ, and choose step sizes for it."""

from collections.abc import Callable, Sequence
from math import inf, isfinite, sqrt

import numpy as np
from numpy.typing import ArrayLike

from theory_estimators.validation import REAL, Array, DataError

Function = Callable[[Array], ArrayLike]
Surface = Callable[[Array], float]
Bounds = Sequence[tuple[float | None, float | None]]


def as_point(theta: ArrayLike, name: str) -> Array:
    point = np.array(REAL.check(theta, name), ndmin=1)
    if point.ndim > 1:
        raise DataError(f"{name} must be one vector of parameters, but has shape {point.shape}")
    return point


def probe(function: Function, theta: Array) -> Array:
    """The function's value, or NaN where it refuses the parameters."""
    try:
        return np.asarray(function(theta.copy()), dtype=np.float64)
    except ValueError, ArithmeticError:
        return np.array(np.nan)


def as_surface(loglikelihood: Function, start: Array, bounds: Bounds | None = None) -> Surface:
    """The log-likelihood, with −∞ wherever it is undefined or out of bounds. Errors at the start are not hidden."""
    limits = np.array([(None, None)] * len(start) if bounds is None else bounds, dtype=np.float64)
    if limits.shape != (len(start), 2):
        raise DataError(f"bounds must be one (low, high) pair for each of the {len(start)} parameters")
    low, high = limits.T

    def outside(theta: Array) -> bool:
        return bool(((theta < low) | (theta > high)).any())  # None became NaN, which excludes nothing

    def surface(theta: Array) -> float:
        value = -inf if outside(theta) else probe(loglikelihood, theta).item()
        return value if isfinite(value) else -inf

    if outside(start):
        raise DataError(f"the start {start} is outside the bounds {bounds}")
    if REAL.check(loglikelihood(start.copy()), f"the function's value at {start}").size > 1:
        raise DataError("the log-likelihood must be one number: sum it over the observations")
    return surface


def axes(theta: Array) -> Array:
    """A first guess at a step along each parameter, one to a row."""
    return np.diag(np.where(theta == 0, 1, abs(theta)) / 100)


def step_for(change: Callable[[Array], float], direction: Array, target: float) -> Array:
    """The multiple of `direction` that makes a change of about `target`, or else the longest that makes less.

    The change is in the log-likelihood, so the step does not depend on the units of the data.
    """
    short, long, length = 0.0, inf, 1.0
    for _ in range(40):
        ratio = change(length * direction) / target
        if 1 / 4 < ratio < 4:
            return length * direction
        short, long = (length, long) if ratio < 1 else (short, length)
        if long < 2 * short:
            break
        length /= sqrt(min(max(ratio, 1e-6), 1e6))
        if not short < length < long:
            length = sqrt(short * long)
    return short * direction
