"""Quadrature points and weights for a density of any location and scale."""

from collections.abc import Callable
from math import inf, isfinite

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from theory_estimators.validation import REAL, Array, DataError

Logdensity = Callable[[Array], ArrayLike]

_SPACING = 1 / 16  # in log distance; the trapezoid rule converges exponentially on this scale
_REACH = 700  # exp(±700) is about all that float64 holds
_RECENTRINGS = 12
_LOST_MASS = 1e-7
_HEAVIEST_POINT = 0.2


def on_outcomes(logdensity: Logdensity, outcomes: ArrayLike) -> tuple[Array, Array]:
    points = REAL.check(outcomes, "outcomes")
    return _complete(points, np.exp(logdensity(points)))


def on_interval(logdensity: Logdensity, low: float, high: float) -> tuple[Array, Array]:
    """Points crowd around a centre, which moves to the highest density seen until all the mass is found."""
    if not low < high:
        raise DataError(f"the interval must have low < high, but is {(low, high)}")
    centre = (low + high) / 2 if isfinite(high - low) else np.clip(0, low + 1, high - 1)
    for _ in range(_RECENTRINGS):
        points, widths = np.hstack([_between(centre, low), _between(centre, high)])
        inside = (low < points) & (points < high)
        points, widths = points[inside], widths[inside]
        heights = np.fmax(logdensity(points), -inf)  # far in the tails a formula may give NaN
        weights = np.exp(heights) * widths
        # A peak that only a few points touch can total 1 by chance.
        if abs(weights.sum() - 1) < _LOST_MASS and weights.max() < _HEAVIEST_POINT:
            break
        centre = points[heights.argmax()]
    return _complete(points, weights)


def _between(centre: float, end: float) -> Array:
    """Points, and the width that each stands for."""
    t = np.arange(-_REACH, _REACH, _SPACING)
    if not isfinite(end):
        return np.array([centre + np.sign(end) * np.exp(t), np.exp(t) * _SPACING])
    gone, left = expit(t), expit(-t)
    return np.array([centre * left + end * gone, abs(end - centre) * gone * left * _SPACING])


def _complete(points: Array, weights: Array) -> tuple[Array, Array]:
    if not abs(weights.sum() - 1) < _LOST_MASS:
        raise DataError(
            f"the density's total is {weights.sum():.9g}, not 1: keep its constants, "
            "and give its whole support as `interval` or, if it is discrete, as `outcomes`"
        )
    matter = weights > 1e-30
    return points[matter], weights[matter]
