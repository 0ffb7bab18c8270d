"""The normal family: f(x) = exp(−(x − μ)²/(2σ²))/√(2πσ²). The second parameter is the variance σ²."""

from dataclasses import dataclass

import numpy as np

from theory_estimators.arithmetic import deviations, mean_square, sum_of_squares
from theory_estimators.families.family import Family, Matrix, Size, Vector
from theory_estimators.validation import POSITIVE, REAL, Array


@dataclass(frozen=True)
class Normal(Family):
    """Mean and variance both unknown."""

    parameters = ("mean", "variance")
    domains = (REAL, POSITIVE)
    support = REAL

    def _sample(self, rng: np.random.Generator, size: Size, mean: Array | float, variance: Array | float) -> Array:
        x = rng.standard_normal(size)
        x *= np.sqrt(variance)
        x += mean
        return x

    def _moments(self, mean: Array, variance: Array) -> Vector:
        return mean, variance

    def _loglikelihood(self, x: Array, mean: Array | float, variance: Array | float) -> Array:
        return -x.shape[-1] / 2 * (np.log(2 * np.pi * variance) + mean_square(x, mean) / variance)

    def _score(self, x: Array, mean: Array, variance: Array) -> Vector:
        residuals = deviations(x, mean)
        return residuals.sum(-1) / variance, (sum_of_squares(residuals) / variance - x.shape[-1]) / (2 * variance)

    def _observed_information(self, x: Array, mean: Array, variance: Array) -> Matrix:
        n, residuals = x.shape[-1], deviations(x, mean)
        cross = residuals.sum(-1) / variance**2
        return [n / variance, cross], [cross, (sum_of_squares(residuals) / variance - n / 2) / variance**2]

    def _unit_information(self, mean: Array, variance: Array) -> Matrix:
        return [1 / variance, 0], [0, 1 / (2 * variance**2)]

    def _mle(self, x: Array) -> Vector:
        mean = x.mean(-1)
        return mean, mean_square(x, mean)

    def _mle_variance(self, n: int, mean: Array, variance: Array) -> Vector:
        return variance / n, 2 * variance**2 / n
