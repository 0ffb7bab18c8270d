"""The normal family with known mean: U(σ²) = (Σ(x − μ)²/σ² − n)/(2σ²), and J = n/(2σ⁴)."""

from dataclasses import dataclass

import numpy as np

from theory_estimators.arithmetic import mean_square
from theory_estimators.families.family import Family, Matrix, Size, Vector
from theory_estimators.families.normal import Normal
from theory_estimators.validation import POSITIVE, REAL, Array


@dataclass(frozen=True)
class NormalVariance(Family):
    """Only the variance is unknown. The method of moments matches the second moment about the known mean."""

    mean: float

    parameters = ("variance",)
    domains = (POSITIVE,)
    support = REAL

    def __post_init__(self) -> None:
        REAL.check(self.mean, "mean")

    def _sample(self, rng: np.random.Generator, size: Size, variance: Array) -> Array:
        return Normal()._sample(rng, size, self.mean, variance)

    def _moments(self, variance: Array) -> Vector:
        return self.mean, variance

    def _loglikelihood(self, x: Array, variance: Array) -> Array:
        return Normal()._loglikelihood(x, self.mean, variance)

    def _score(self, x: Array, variance: Array) -> Vector:
        return [x.shape[-1] * (mean_square(x, self.mean) - variance) / (2 * variance**2)]

    def _observed_information(self, x: Array, variance: Array) -> Matrix:
        return [[x.shape[-1] * (mean_square(x, self.mean) / variance - 0.5) / variance**2]]

    def _unit_information(self, variance: Array) -> Matrix:
        return [[1 / (2 * variance**2)]]

    def _mle(self, x: Array) -> Vector:
        return [mean_square(x, self.mean)]

    def _mle_variance(self, n: int, variance: Array) -> Vector:
        return [2 * variance**2 / n]
