"""The Poisson family: f(x) = λˣ exp(−λ)/x!."""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln, xlogy

from theory_estimators.arithmetic import count_over
from theory_estimators.families.family import Family, Matrix, Size, Vector
from theory_estimators.validation import NON_NEGATIVE, Array, Domain


@dataclass(frozen=True)
class Poisson(Family):
    """At rate 0 the derivatives are one-sided."""

    parameters = ("rate",)
    domains = (NON_NEGATIVE,)
    support = Domain("whole numbers from 0 up", low=0, closed=True, whole=True)

    def _sample(self, rng: np.random.Generator, size: Size, rate: Array) -> Array:
        return rng.poisson(rate, size).astype(np.float64)

    def _moments(self, rate: Array) -> Vector:
        return rate, rate

    def _loglikelihood(self, x: Array, rate: Array) -> Array:
        return xlogy(x.sum(-1), rate) - x.shape[-1] * rate - gammaln(x + 1).sum(-1)

    def _score(self, x: Array, rate: Array) -> Vector:
        return [count_over(x.sum(-1), rate) - x.shape[-1]]

    def _observed_information(self, x: Array, rate: Array) -> Matrix:
        return [[count_over(x.sum(-1), rate**2)]]

    def _unit_information(self, rate: Array) -> Matrix:
        return [[count_over(1, rate)]]

    def _mle(self, x: Array) -> Vector:
        return [x.mean(-1)]

    def _mle_variance(self, n: int, rate: Array) -> Vector:
        return [rate / n]
