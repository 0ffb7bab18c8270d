"""The normal family with known variance: U(μ) = Σ(x − μ)/σ², and I = J = n/σ²."""

from dataclasses import dataclass

import numpy as np

from theory_estimators.arithmetic import deviations
from theory_estimators.families.family import Family, Matrix, Size, Vector
from theory_estimators.families.normal import Normal
from theory_estimators.validation import POSITIVE, REAL, Array


@dataclass(frozen=True)
class NormalMean(Family):
    """Only the mean is unknown."""

    variance: float

    parameters = ("mean",)
    domains = (REAL,)
    support = REAL

    def __post_init__(self) -> None:
        POSITIVE.check(self.variance, "variance")

    def _sample(self, rng: np.random.Generator, size: Size, mean: Array) -> Array:
        return Normal()._sample(rng, size, mean, self.variance)

    def _moments(self, mean: Array) -> Vector:
        return mean, self.variance

    def _loglikelihood(self, x: Array, mean: Array) -> Array:
        return Normal()._loglikelihood(x, mean, self.variance)

    def _score(self, x: Array, mean: Array) -> Vector:
        return [deviations(x, mean).sum(-1) / self.variance]

    def _observed_information(self, x: Array, mean: Array) -> Matrix:
        return [[x.shape[-1] / self.variance]]

    def _unit_information(self, mean: Array) -> Matrix:
        return [[1 / self.variance]]

    def _mle(self, x: Array) -> Vector:
        return [x.mean(-1)]

    def _mle_variance(self, n: int, mean: Array) -> Vector:
        return [self.variance / n]
