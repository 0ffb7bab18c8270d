"""Observed and expected information for any model, and the Cramér–Rao bound that follows."""

from collections.abc import Callable
from math import inf

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy.linalg import solve_triangular

from theory_estimators.numerical.derivatives import Expansion, expand, jacobian
from theory_estimators.numerical.quadrature import on_interval, on_outcomes
from theory_estimators.numerical.surface import Function, as_point, as_surface, axes
from theory_estimators.validation import REAL, SAMPLE_SIZE, Array, DataError


@np.errstate(all="ignore")
def observed_information(loglikelihood: Function, theta: ArrayLike) -> Array:
    """I(θ) = −∂²ℓ/∂θ², with shape (k, k)."""
    return _in_parameter_units(_along_axes(loglikelihood, as_point(theta, "theta")))


@np.errstate(all="ignore")
def expected_information(
    logdensity: Callable[[Array, Array], ArrayLike],
    theta: ArrayLike,
    n: int = 1,
    *,
    interval: tuple[float, float] = (-inf, inf),
    outcomes: ArrayLike | None = None,
) -> Array:
    """J(θ) = −n ∂²/∂θ′² E log f(X; θ′) at θ′ = θ, with shape (k, k).

    `logdensity(x, theta)` gives log f for each element of x. The expectation is an integral over `interval`, or for
    a discrete model a sum over `outcomes`.
    """
    truth, size = as_point(theta, "theta"), SAMPLE_SIZE.check(n, "n")

    def at_truth(x: Array) -> ArrayLike:
        return logdensity(x, truth)

    points, weights = on_interval(at_truth, *interval) if outcomes is None else on_outcomes(at_truth, outcomes)
    baseline = np.asarray(at_truth(points))
    local = _along_axes(lambda other: weights @ (logdensity(points, other) - baseline), truth)
    if (abs(local.score) > np.diag(local.information) / 10).any():
        raise DataError("the model is not regular: the score's mean is not zero, as when the support moves with theta")
    return size * _in_parameter_units(local)


@np.errstate(all="ignore")
def cramer_rao_bound(
    information: ArrayLike,
    gradient: ArrayLike | None = None,
    *,
    function: Function | None = None,
    theta: ArrayLike = (),
) -> Array:
    """τ′ J⁻¹ τ′ᵀ, the least variance of an unbiased estimator of τ(θ); J⁻¹ itself if no τ is given.

    Give τ′ as `gradient`, or τ as `function` with the `theta` at which to differentiate it. One τ gives a number,
    and m of them give an (m, m) matrix.
    """
    root = _cholesky(information)
    if function is not None:
        if gradient is not None:
            raise DataError("give either gradient or function, not both")
        point = _for_each_parameter(as_point(theta, "theta"), "theta", len(root))
        REAL.check(function(point), "the function's value")
        gradient = jacobian(function, point, 1 / np.linalg.norm(root, axis=1))
    slopes = np.eye(len(root)) if gradient is None else np.atleast_1d(REAL.check(gradient, "the gradient"))
    whitened = solve_triangular(root, _for_each_parameter(slopes, "the gradient", len(root)).T, lower=True)
    return whitened.T @ whitened


def _along_axes(loglikelihood: Function, theta: Array) -> Expansion:
    return expand(as_surface(loglikelihood, theta), theta, axes(theta))


def _in_parameter_units(local: Expansion) -> Array:
    lengths = np.diag(local.steps)
    return local.information / np.outer(lengths, lengths)


def _cholesky(information: ArrayLike) -> Array:
    """The Cholesky factor. Unlike a pivoted inverse, its accuracy does not depend on the parameters' units."""
    matrix = np.atleast_2d(REAL.check(information, "the information"))
    if matrix.shape != (len(matrix), len(matrix)):
        raise DataError(f"the information must be a square matrix, but has shape {matrix.shape}")
    scales = np.sqrt(np.diag(matrix))
    correlation = matrix / np.outer(scales, scales)
    if not np.allclose(correlation, correlation.T) or np.linalg.eigvalsh(correlation)[0] < 1e-14:
        raise DataError("the information must be symmetric and positive definite")
    return np.asarray(np.linalg.cholesky(matrix), dtype=np.float64)


def _for_each_parameter(values: Array, name: str, k: int) -> Array:
    if values.shape[-1] != k:
        raise DataError(f"{name} must have one entry for each of the {k} parameters, but has shape {values.shape}")
    return values
