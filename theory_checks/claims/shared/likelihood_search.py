"""A local search for parameters that are more likely than a fit."""

from collections.abc import Callable
from itertools import count, product

import numpy as np
from scipy import optimize

from theory_checks.arrays import Array
from theory_checks.models.model import STEP, compute_numerical_derivatives
from theory_checks.settings import ROUNDING

Surface = Callable[[Array], float]
"""A log-likelihood, -inf outside its domain."""

_FAR = 10.0
"""A search that goes further than this many of a parameter's units has left the fit's neighbourhood."""


def best_within(surface: Surface, fit: Array, accuracy: Array) -> Array:
    """The most likely parameters that the fit's declared accuracy leaves possible."""
    box = [(-1, 1)] * len(fit)
    search = optimize.minimize(lambda x: -surface(fit + x * accuracy), 0 * fit, method="Powell", bounds=box)
    return max(fit, fit + search.x * accuracy, key=surface)


def height_at_fit(surface: Surface, fit: Array, units: Array) -> float:
    """The log-likelihood at the fit, or beside it if rounding has put it just outside the support."""
    height = surface(fit)
    if height > -np.inf or len(fit) > 6:
        return height
    nudge = ROUNDING * np.maximum(np.abs(fit), units)
    return max(surface(fit + nudge * signs) for signs in product((-1, 0, 1), repeat=len(fit)))


def rounding_error(surface: Surface, fit: Array, units: Array) -> float:
    """How far the log-likelihood strays from a parabola, as the last two digits of the fit change."""
    steps = np.arange(0, 64, 3)
    heights = np.array([surface(fit + step * np.spacing(np.maximum(np.abs(fit), units))) for step in steps])
    if not np.isfinite(heights).all():
        return 0
    rises = heights - heights[0]
    return float(np.ptp(rises - np.polyval(np.polyfit(steps, rises, 2), steps)))


def nearby_gain(surface: Surface, fit: Array, height: float, units: Array, n: int, tolerance: float) -> float | None:
    """The rise from the fit to an interior maximum near it, or None if the likelihood rises to an edge."""
    errors = units / np.sqrt(n)

    def rise(displacement: Array) -> float:
        return surface(fit + displacement * errors) - height

    origin = np.zeros(len(fit))
    if (gain := _newton_gain(rise, origin)) < tolerance / 4:
        return gain

    def has_left(place: Array) -> bool:
        """More likely than the fit, and far from it or at an edge."""
        is_far = np.abs(place).max() > _FAR * np.sqrt(n)
        return rise(place) > tolerance and (is_far or not np.isfinite(_around(rise, place)).all())

    best, converged = _climb(rise, origin, tolerance / 20, has_left)
    if rise(best) <= tolerance:
        return max(rise(best), 0)
    if not has_left(best):
        best, converged = _climb(rise, best, 1e-9, has_left)
    return rise(best) if converged and not has_left(best) and _is_peak(rise, best) else None


def _newton_gain(rise: Surface, origin: Array) -> float:
    """The gain of a Newton step. The differences are wide, so that a kink is not taken for a peak."""
    score, information = compute_numerical_derivatives(
        lambda step: np.array(rise(step * 0.1 / STEP)), origin + 0.1 / STEP
    )
    if not np.isfinite(information).all() or np.linalg.eigvalsh(information)[0] <= 0:
        return np.inf
    return float(score @ np.linalg.solve(information, score) / 2)


def _climb(rise: Surface, start: Array, accuracy: float, has_left: Callable[[Array], bool]) -> tuple[Array, bool]:
    """A Nelder–Mead search, and whether it converged. It stops early on a pole or a ridge, by `has_left`."""
    iterations = count(1)

    def watch(place: Array) -> None:
        if next(iterations) % (30 * len(start)) == 0 and has_left(place):
            raise StopIteration

    simplex = np.vstack([start, start + 0.3 * np.eye(len(start))])
    options = {"initial_simplex": simplex, "fatol": accuracy, "xatol": 10 * accuracy**0.5, "maxfev": 300 * len(start)}
    search = optimize.minimize(lambda x: -rise(x), start, method="Nelder-Mead", options=options, callback=watch)
    return search.x, bool(search.success)


def _around(rise: Surface, place: Array) -> list[float]:
    return [rise(place + sign * step) for step in 0.01 * np.eye(len(place)) for sign in (1, -1)]


def _is_peak(rise: Surface, best: Array) -> bool:
    """Whether the surface is lower on every side, and well lower further along the way that the search came."""
    top = rise(best)
    return bool(np.isfinite(top) and max(_around(rise, best)) < top + 1e-6 and rise(1.5 * best) < top - top / 50)
