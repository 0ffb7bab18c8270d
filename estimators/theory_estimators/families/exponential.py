"""The exponential family with scale β: f(x) = exp(−x/β)/β."""

from dataclasses import dataclass

import numpy as np

from theory_estimators.families.family import Family, Matrix, Size, Vector
from theory_estimators.validation import NON_NEGATIVE, POSITIVE, Array


@dataclass(frozen=True)
class Exponential(Family):
    """The scale is the mean; the rate is its reciprocal."""

    parameters = ("scale",)
    domains = (POSITIVE,)
    support = NON_NEGATIVE

    def _sample(self, rng: np.random.Generator, size: Size, scale: Array) -> Array:
        x = rng.standard_exponential(size)
        x *= scale
        return x

    def _moments(self, scale: Array) -> Vector:
        return scale, scale**2

    def _loglikelihood(self, x: Array, scale: Array) -> Array:
        return -x.shape[-1] * np.log(scale) - x.sum(-1) / scale

    def _score(self, x: Array, scale: Array) -> Vector:
        return [(x.sum(-1) / scale - x.shape[-1]) / scale]

    def _observed_information(self, x: Array, scale: Array) -> Matrix:
        return [[(2 * x.sum(-1) / scale - x.shape[-1]) / scale**2]]

    def _unit_information(self, scale: Array) -> Matrix:
        return [[1 / scale**2]]

    def _mle(self, x: Array) -> Vector:
        return [x.mean(-1)]

    def _mle_variance(self, n: int, scale: Array) -> Vector:
        return [scale**2 / n]
