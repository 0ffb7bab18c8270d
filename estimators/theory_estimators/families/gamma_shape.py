"""The gamma likelihood equation for the shape: log α − ψ(α) = log x̄ − mean(log x). Both sides are called the gap."""

import numpy as np

from theory_estimators.validation import Array

_SHIFT = 10  # from here up, the asymptotic series of ψ is exact to rounding
_BERNOULLI_NUMBERS = np.array([7 / 6, -691 / 2730, 5 / 66, -1 / 30, 1 / 42, -1 / 30, 1 / 6])
_ORDERS = np.arange(14, 0, -2)
_NEWTON_STEPS = 3


def sample_gap(x: Array, mean: Array) -> Array:
    """The mean of r − 1 − log r, for r = x/mean. No term is negative, so nearly equal values do not cancel."""
    ratio = x / mean[..., None]
    log_ratio = np.log(ratio)
    ratio -= 1
    ratio -= log_ratio
    return ratio.mean(-1)


def solve_shape(gap: Array) -> Array:
    """Newton's method in 1/α, where the equation is nearly linear, from a start that is within 1.5%."""
    shape = (3 - gap + np.sqrt((gap - 3) ** 2 + 24 * gap)) / (12 * gap)
    for _ in range(_NEWTON_STEPS):
        fitted, slope = model_gap(shape)
        shape = shape / (1 + (gap - fitted) / slope)
    return shape


def model_gap(shape: Array) -> tuple[Array, Array]:
    """log α − ψ(α), and αψ′(α) − 1, by the recurrence ψ(α + 1) = ψ(α) + 1/α and the asymptotic series.

    Taken from scipy's ψ and ψ′, both differences would cancel at large α, and would take several times as long.
    """
    terms = np.add.outer(np.arange(_SHIFT), shape)
    np.reciprocal(terms, out=terms)
    inverse = 1 / (shape + _SHIFT)
    square = inverse**2
    gap = inverse / 2 + square * np.polyval(_BERNOULLI_NUMBERS / _ORDERS, square)
    trigamma = square * (0.5 + inverse * np.polyval(_BERNOULLI_NUMBERS, square))
    return (
        gap + terms.sum(0) - np.log1p(_SHIFT / shape),
        shape * (trigamma + np.einsum("i...,i...->...", terms, terms)) - _SHIFT * inverse,
    )
