"""Finite differences of a log-likelihood, with steps that are scaled to its curvature and its rounding error."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import combinations
from math import comb, inf, sqrt
from typing import Any

import numpy as np

from theory_checks.arrays import Array

type Surface = Callable[[Array], Any]
"""A log-likelihood, or an array of them, as a function of the unknown parameters. Not finite outside its domain."""

_FIRST_STEP = 0.25
"""The first step that is tried, as a fraction of the parameter's unit. A convention."""
_MAX_STEP_REDUCTIONS = 11
"""A point that is within 0.25 / 4**11 = 6e-8 units of the edge of the domain counts as on it."""
_NOISE_SPACING = 3e-4
"""In standard errors. A smooth function's fourth differences are then below 1e-14, so they measure rounding."""
_NOISE_POINT_COUNT = 9
_NOISE_ORDER = 4
_FORWARD_STEP_FACTOR = 2
"""A forward difference errs by h / 2 + 2 * noise / h standard errors, which is least at h = 2 * sqrt(noise)."""
_CENTRAL_STEP_FACTOR = 3
"""A second difference errs by about h² / 20 + 4 * noise / h², which is least at h = 3 * noise ** (1 / 4)."""
_FIRST_REFINEMENT_FACTOR = 8
_REFINEMENT_COUNT = 14
"""A refinement halves the step so many times, from 8 times the central step to a thousandth of it."""
_NOISE_GAIN = 8
"""Richardson extrapolation of a difference amplifies the function's noise by at most this factor."""


@dataclass(frozen=True, eq=False)
class Stencil:
    """The steps for the finite differences of one log-likelihood near one point."""

    scales: Array
    """Each parameter's conditional standard error, at most its unit. NaN on the edge of the domain."""
    max_steps: Array
    """Steps that stay inside the domain."""
    noise: float
    """The sd of the log-likelihood's rounding error."""

    @property
    def is_interior(self) -> bool:
        return bool(np.isfinite(self.scales).all() and np.isfinite(self.noise))

    @property
    def forward_steps(self) -> Array:
        return self.get_steps(_FORWARD_STEP_FACTOR * sqrt(self.noise))

    @property
    def central_steps(self) -> Array:
        return self.get_steps(_CENTRAL_STEP_FACTOR * self.noise**0.25)

    def get_steps(self, standard_errors: float) -> Array:
        """Return powers of two, which can be added to a float32 parameter without rounding."""
        return 2.0 ** np.floor(np.log2(np.minimum(standard_errors * self.scales, self.max_steps)))


def measure_stencil(surface: Surface, point: Array, units: Array) -> Stencil:
    """Measure the curvature and the noise of a scalar `surface` at `point`."""
    centre = surface(point)
    pairs = [_measure_scale(surface, point, centre, direction) for direction in np.diag(units)]
    scales, max_steps = np.array(pairs).T * units
    if not np.isfinite(scales).all():
        return Stencil(scales, max_steps, inf)
    spacing = np.minimum(_NOISE_SPACING * scales, max_steps / _NOISE_POINT_COUNT)
    values = np.array([surface(point + index * spacing) for index in range(_NOISE_POINT_COUNT)])
    # The kth differences of independent errors have comb(2k, k) times their variance (Moré and Wild, 2011).
    variance = np.mean(np.diff(values, _NOISE_ORDER) ** 2) / comb(2 * _NOISE_ORDER, _NOISE_ORDER)
    rounding = get_epsilon(values) * max(abs(centre), 1) / 2
    return Stencil(scales, max_steps, float(np.maximum(np.sqrt(variance), rounding)))


def get_epsilon(values: Array) -> float:
    """Return the machine epsilon of `values`. A float32 result keeps its short mantissa when it is converted."""
    with np.errstate(over="ignore"):
        is_single = np.array_equal(values, values.astype(np.float32), equal_nan=True)
    return float(np.finfo(np.float32 if is_single else np.float64).eps)


def _measure_scale(surface: Surface, point: Array, centre: float, direction: Array) -> tuple[float, float]:
    """Return the standard error along `direction` and a step inside the domain, as multiples of `direction`."""
    step = _FIRST_STEP
    for _ in range(_MAX_STEP_REDUCTIONS):
        drop = abs(surface(point + step * direction) + surface(point - step * direction) - 2 * centre)
        if drop <= 1:
            return step / max(sqrt(drop), step), step
        step *= max(0.5 / sqrt(drop), 0.01) if np.isfinite(drop) else 0.25
    return np.nan, np.nan


def compute_forward_gradient(surface: Surface, point: Array, stencil: Stencil) -> Array:
    """Return the gradient along a new last axis, from one call for each parameter and one at `point`."""
    steps = stencil.forward_steps
    centre = surface(point)
    return np.stack([surface(point + step) - centre for step in np.diag(steps)], axis=-1) / steps


def compute_central_gradient(surface: Surface, point: Array, stencil: Stencil) -> Array:
    steps = stencil.central_steps
    return np.stack([surface(point + step) - surface(point - step) for step in np.diag(steps)], axis=-1) / (2 * steps)


def compute_second_differences(surface: Surface, point: Array, steps: Array) -> Array:
    """Return the diagonal of the Hessian along a new last axis."""
    centre = surface(point)
    differences = [surface(point + step) + surface(point - step) - 2 * centre for step in np.diag(steps)]
    return np.stack(differences, axis=-1) / steps**2


def compute_hessian(surface: Surface, point: Array, stencil: Stencil) -> Array:
    """Return the Hessian along two new last axes."""
    steps = stencil.central_steps
    moves = np.diag(steps)
    centre = surface(point)
    diagonal = np.stack([surface(point + move) + surface(point - move) - 2 * centre for move in moves], axis=-1)
    hessian = diagonal[..., None] * np.eye(len(point))
    for i, j in combinations(range(len(point)), 2):
        joint = surface(point + moves[i] + moves[j]) + surface(point - moves[i] - moves[j]) - 2 * centre
        hessian[..., i, j] = hessian[..., j, i] = (joint - diagonal[..., i] - diagonal[..., j]) / 2
    return hessian / np.outer(steps, steps)


def refine_derivative(
    surface: Surface, point: Array, stencil: Stencil, entry: tuple[int, ...]
) -> Iterator[tuple[float, float]]:
    """Yield estimates of one entry of the gradient or the Hessian, each with its error, as the step shrinks."""
    steps = np.minimum(_FIRST_REFINEMENT_FACTOR * stencil.central_steps, stencil.get_steps(inf))
    centre = surface(point)
    differences: list[Array] = []
    for _ in range(_REFINEMENT_COUNT):
        differences.append(_compute_difference(surface, point, centre, steps, entry))
        if len(differences) >= 4:
            slopes, kinks = np.array(differences[-4:]).T
            extrapolated = (4 * slopes[1:] - slopes[:-1]) / 3
            truncation = np.abs(np.diff(extrapolated)).max()
            rounding = _NOISE_GAIN * stencil.noise / np.prod(2 * steps[list(entry)])
            # The one-sided slopes differ in proportion to the step, unless there is a kink at the point itself.
            kink = abs(2 * kinks[2] - kinks[1])
            if np.isfinite(error := truncation + rounding + kink):
                yield float(extrapolated[1]), float(error)
        steps = steps / 2


def _compute_difference(surface: Surface, point: Array, centre: float, steps: Array, entry: tuple[int, ...]) -> Array:
    """Return a central difference and, for a first derivative, half the gap between the one-sided ones."""
    moves = np.diag(steps)[list(entry)]
    size = np.prod(steps[list(entry)])
    if len(set(entry)) == 2:
        first, second = moves
        corners = [a * b * surface(point + a * first + b * second) for a in (1, -1) for b in (1, -1)]
        return np.array([sum(corners) / (4 * size), 0])
    above = surface(point + moves[0]) - centre
    below = surface(point - moves[0]) - centre
    if len(entry) == 2:
        return np.array([(above + below) / size, 0])
    return np.array([above - below, above + below]) / (2 * size)
