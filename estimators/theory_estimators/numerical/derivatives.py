"""Finite differences, with step sizes chosen from how fast the function changes."""

from dataclasses import dataclass
from itertools import combinations
from math import inf

import numpy as np

from theory_estimators.numerical.surface import Function, Surface, probe, step_for
from theory_estimators.validation import Array, DataError

_DROP = 1e-4  # the second difference over a hundredth of a standard error
_EPSILON = np.finfo(np.float64).eps


@dataclass(frozen=True)
class Expansion:
    """ℓ(θ + z @ steps) ≈ ℓ(θ) + score @ z − z @ information @ z / 2."""

    steps: Array
    score: Array
    information: Array


def expand(surface: Surface, theta: Array, directions: Array) -> Expansion:
    """The quadratic through θ, with a step along each row of `directions`. Its error is of fourth order."""
    height = surface(theta)
    known: dict[bytes, float] = {}

    def rise(step: Array) -> float:
        if (key := step.tobytes()) not in known:
            known[key] = surface(theta + step) - height
        return known[key]

    drop = max(_DROP, 1e-10 * abs(height))  # stay well above rounding
    # Adding θ and taking it away leaves a step that θ's last digits can represent.
    steps = np.array([theta + _smooth_step(rise, direction, drop, height) - theta for direction in directions])
    score = np.array([(8 * (rise(step) - rise(-step)) - rise(2 * step) + rise(-2 * step)) / 12 for step in steps])
    information = np.diag([_curvature(rise, step) for step in steps])
    for i, j in combinations(range(len(steps)), 2):
        across = _curvature(rise, (steps[i] + steps[j]) / 2) - _curvature(rise, (steps[i] - steps[j]) / 2)
        information[i, j] = information[j, i] = across
    if not np.isfinite(information).all():
        raise _on_edge()
    return Expansion(steps, score, information)


def jacobian(function: Function, theta: Array, scales: Array) -> Array:
    """∂function/∂θ, with parameters along the last axis. `scales` are their standard errors, roughly."""
    return np.stack([_slope(function, theta, step) for step in np.diag(scales)], axis=-1)


def _smooth_step(rise: Surface, direction: Array, drop: float, height: float) -> Array:
    """A step over which the curvature is measured accurately."""
    # The second term limits the step at an inflection, where there is no curvature to go by.
    step = step_for(lambda step: max(abs(_fall(rise, 2 * step)) / 4, _DROP * abs(rise(step))), direction, drop)
    hemmed_in = not step.any() or _fall(rise, 4 * step) == inf
    if hemmed_in and abs(rise(step)) <= 1e-12 * abs(height):
        raise _on_edge()

    def error(length: float) -> float:
        return _misfit(rise, length * step) / length**2

    def accurate(length: float) -> bool:
        return _misfit(rise, length * step) <= 1e-5 * abs(_curvature(rise, length * step))

    length = 1.0
    while not accurate(length) and 0 < error(length / 2) < error(length):  # truncation wants a shorter step
        length /= 2
    if not accurate(length):  # rounding wants a longer one
        length = min(length, 4, 16, 64, key=error)
    step = length * step
    if _misfit(rise, step) > max(drop, abs(_curvature(rise, step))) / 50:
        raise DataError("the log-likelihood is not smooth here: it has a kink, a jump or too much rounding error")
    return step


def _fall(rise: Surface, step: Array) -> float:
    return -rise(step) - rise(-step)


def _misfit(rise: Surface, step: Array) -> float:
    """How far the curvature changes when the step is halved."""
    return abs(_curvature(rise, step) - 4 * _curvature(rise, step / 2))


def _curvature(rise: Surface, step: Array) -> float:
    """The second difference without its fourth-order term; zero if that leaves only rounding error."""
    curvature = (16 * _fall(rise, step) - _fall(rise, 2 * step)) / 12
    return 0.0 if abs(curvature) < 1e-6 * abs(_fall(rise, step)) else curvature


def _on_edge() -> DataError:
    return DataError("the parameters are on the edge of the region where the log-likelihood is finite")


def _slope(function: Function, theta: Array, direction: Array) -> Array:
    """The central difference at whichever of several step sizes has the least truncation and rounding error."""
    value = probe(function, theta)
    steps = theta + np.outer(0.5 ** np.arange(4, 36), direction) - theta
    differences = [probe(function, theta + step) - probe(function, theta - step) for step in steps]
    lengths = steps.sum(1)
    slopes = np.stack(np.broadcast_arrays(*differences), axis=-1) / (2 * lengths)
    errors = abs(np.diff(slopes)) + _EPSILON * abs(value)[..., None] / lengths[1:]
    best = np.where(np.isfinite(errors), errors, inf).argmin(-1, keepdims=True)
    return np.take_along_axis(slopes, best + 1, -1)[..., 0]
