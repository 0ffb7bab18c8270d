"""Maximum likelihood for any log-likelihood: Nelder–Mead gets close, then Newton's method refines and checks."""

from dataclasses import dataclass
from math import inf

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy.optimize import minimize

from theory_estimators.numerical.derivatives import expand
from theory_estimators.numerical.surface import Bounds, Function, Surface, as_point, as_surface, axes, step_for
from theory_estimators.validation import Array, DataError

_TOLERANCES = (0.1, 1e-4, 1e-10)  # of Nelder–Mead; the next is tried only if Newton's method fails
_RESTARTS = 10
_NEWTON_STEPS = 9


@dataclass(frozen=True, eq=False)
class Fit:
    """The outcome of a search. Unless it converged, `value` is the best point seen and `standard_error` is NaN."""

    value: Array
    standard_error: Array
    converged: bool
    message: str


@dataclass(frozen=True, eq=False)
class LikelihoodFit(Fit):
    loglikelihood: float


@np.errstate(all="ignore")
def maximise_likelihood(loglikelihood: Function, start: ArrayLike, bounds: Bounds | None = None) -> LikelihoodFit:
    """A local maximum of `loglikelihood(theta)`, with standard errors from the observed information.

    `bounds` has a (low, high) pair for each parameter, with None for no limit. `converged` means an interior point
    with zero score and positive-definite information.
    """
    theta = as_point(start, "start")
    surface = as_surface(loglikelihood, theta, bounds)
    for tolerance in _TOLERANCES:
        theta = _climb(surface, theta, tolerance)
        try:
            top, standard_error = _summit(surface, theta)
        except DataError as error:
            reason = f"no regular maximum was found: {error}"
        else:
            message = "the score is zero and the information is positive definite"
            return LikelihoodFit(top, standard_error, True, message, surface(top))
    return LikelihoodFit(theta, np.full_like(theta, np.nan), False, reason, surface(theta))


def _climb(surface: Surface, theta: Array, tolerance: float) -> Array:
    """Nelder–Mead, restarted with new step sizes for as long as it gains much."""
    for _ in range(_RESTARTS):
        theta, gain = _simplex(surface, theta, tolerance)
        if gain < 100 * tolerance:
            break
    return theta


def _simplex(surface: Surface, theta: Array, tolerance: float) -> tuple[Array, float]:
    height, k = surface(theta), len(theta)

    def change(step: Array) -> float:
        return abs(max(surface(theta + step), surface(theta - step)) - height) if step.any() else inf

    steps = np.array([step_for(change, axis, max(0.25, 1e-6 * abs(height))) for axis in axes(theta)])
    options = {"initial_simplex": np.eye(k + 1, k, -1), "xatol": tolerance, "fatol": tolerance / 100}
    found = minimize(lambda z: height - surface(theta + z @ steps), np.zeros(k), method="Nelder-Mead", options=options)
    return theta + found.x @ steps, -found.fun


def _summit(surface: Surface, theta: Array) -> tuple[Array, Array]:
    """The maximum near θ and its standard errors, or an error that says which condition fails."""
    directions, standard_error, distance = axes(theta), np.zeros_like(theta), inf
    for _ in range(_NEWTON_STEPS):
        local = expand(surface, theta, directions)
        spreads = 1 / np.sqrt(np.diag(local.information))
        standardised = np.nan_to_num(local.information * np.outer(spreads, spreads), posinf=0, neginf=0)
        curvatures, principal = np.linalg.eigh(standardised)
        if curvatures[0] < 1e-10:
            raise DataError("the information is not positive definite, so the point is a saddle or on a flat ridge")
        move = np.linalg.solve(local.information, local.score)
        theta = theta + move @ local.steps
        if surface(theta) == -inf:
            raise DataError("the log-likelihood rises towards the edge of the region where it is finite")
        # Uncorrelated directions, each one standard error long. Along these a narrow ridge is measured accurately.
        directions = (principal / np.sqrt(curvatures)).T * spreads @ local.steps
        previous, standard_error = standard_error, np.linalg.norm(directions, axis=0)
        # The information predates the move, so the move must be tiny. Two small ones in a row allow for rounding.
        close_enough, distance = 1e-3 if distance < 1e-3 else 1e-4, abs(move).max()
        # Where the information is singular at the top, the standard errors keep growing on the way there.
        if distance < close_enough and (abs(previous / standard_error - 1) < 0.01).all():
            return theta, standard_error
        directions /= 100
    raise DataError("Newton's method does not settle: the maximum may be at infinity, or have singular information")
