"""The gamma family with shape α and scale β: f(x) = x^(α − 1) exp(−x/β)/(Γ(α) β^α)."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import digamma, gammaln, zeta

from theory_estimators.arithmetic import mean_square
from theory_estimators.families.family import Family, Matrix, Size, Vector
from theory_estimators.families.gamma_shape import model_gap, sample_gap, solve_shape
from theory_estimators.validation import POSITIVE, REAL, Array, DataError


@dataclass(frozen=True)
class Gamma(Family):
    """Shape and scale both unknown. The trigamma function ψ′(α) is computed as ζ(2, α)."""

    parameters = ("shape", "scale")
    domains = (POSITIVE, POSITIVE)
    support = POSITIVE

    def _sample(self, rng: np.random.Generator, size: Size, shape: Array, scale: Array) -> Array:
        x = rng.standard_gamma(shape, size)
        x *= scale
        return x

    def _moments(self, shape: Array, scale: Array) -> Vector:
        return shape * scale, shape * scale**2

    def _loglikelihood(self, x: Array, shape: Array, scale: Array) -> Array:
        # Written about the mean αβ, because the usual terms are of size α log α and nearly cancel.
        return x.shape[-1] * (_log_height(shape) - shape * sample_gap(x, shape * scale)) - np.log(x).sum(-1)

    def _score(self, x: Array, shape: Array, scale: Array) -> Vector:
        n = x.shape[-1]
        return np.log(x).sum(-1) - n * (digamma(shape) + np.log(scale)), (x.sum(-1) / scale - n * shape) / scale

    def _observed_information(self, x: Array, shape: Array, scale: Array) -> Matrix:
        n = x.shape[-1]
        return [n * zeta(2, shape), n / scale], [n / scale, (2 * x.sum(-1) / scale - n * shape) / scale**2]

    def _unit_information(self, shape: Array, scale: Array) -> Matrix:
        return [zeta(2, shape), 1 / scale], [1 / scale, shape / scale**2]

    def _mle(self, x: Array) -> Vector:
        mean = x.mean(-1)
        shape = solve_shape(_require_spread(x, sample_gap(x, mean)))
        return shape, mean / shape

    def _mle_variance(self, n: int, shape: Array, scale: Array) -> Vector:
        _, excess = model_gap(shape)
        return shape / (n * excess), scale**2 * zeta(2, shape) / (n * excess)

    def _moment_estimate(self, x: Array) -> Vector:
        mean = x.mean(-1)
        return _with_moments(mean, _require_spread(x, mean_square(x, mean)))

    def _moment_variance(self, n: int, shape: Array, scale: Array) -> Vector:
        return 2 * shape * (shape + 1) / n, scale**2 * (2 + 3 / shape) / n


def gamma_mle(x: ArrayLike, axis: int = -1) -> tuple[Array, Array]:
    """The maximum likelihood (shape, scale)."""
    shape, scale = np.moveaxis(Gamma().mle(x, axis).value, -1, 0)
    return shape, scale


def gamma_from_moments(m1: ArrayLike, m2: ArrayLike) -> tuple[Array, Array]:
    """The (shape, scale) for which E X = m1 and E X² = m2."""
    mean = POSITIVE.check(m1, "m1")
    return _with_moments(mean, POSITIVE.check(REAL.check(m2, "m2") - mean**2, "the variance m2 − m1²"))


def _log_height(shape: Array) -> Array:
    """α log α − α − log Γ(α), by Stirling's series where the difference would lose digits."""
    stirling = np.log(shape / (2 * np.pi)) / 2 - (1 - 1 / (30 * shape**2)) / (12 * shape)
    return np.where(shape < 100, shape * (np.log(shape) - 1) - gammaln(shape), stirling)


def _with_moments(mean: Array, variance: Array) -> tuple[Array, Array]:
    scale = variance / mean
    return mean / scale, scale


def _require_spread(x: Array, spread: Array) -> Array:
    """Refuse a constant sample, even one to which rounding in x̄ has given some spread."""
    suspects = x[x[..., 0] == x[..., -1]]
    if (spread <= 0).any() or (np.ptp(suspects, axis=-1) == 0).any():
        raise DataError("Gamma data must not be constant: the estimate of the shape would be infinite")
    if not np.isfinite(spread).all():
        raise DataError("Gamma data span too wide a range for float64")
    return spread
