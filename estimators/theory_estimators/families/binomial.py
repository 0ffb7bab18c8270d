"""The binomial family with m known trials: f(x) = C(m, x) pˣ (1 − p)ᵐ⁻ˣ."""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln, xlog1py, xlogy

from theory_estimators.arithmetic import count_over
from theory_estimators.families.family import Family, Matrix, Size, Vector
from theory_estimators.validation import PROBABILITY, SAMPLE_SIZE, Array, Domain


@dataclass(frozen=True)
class Binomial(Family):
    """At p = 0 and p = 1 the derivatives are one-sided."""

    trials: int

    parameters = ("p",)
    domains = (PROBABILITY,)

    def __post_init__(self) -> None:
        object.__setattr__(self, "trials", int(SAMPLE_SIZE.check(self.trials, "trials")))

    @property
    def support(self) -> Domain:
        return Domain(f"whole numbers from 0 to {self.trials}", low=0, high=self.trials, closed=True, whole=True)

    def _sample(self, rng: np.random.Generator, size: Size, p: Array) -> Array:
        return rng.binomial(self.trials, p, size).astype(np.float64)

    def _moments(self, p: Array) -> Vector:
        return self.trials * p, self.trials * p * (1 - p)

    def _loglikelihood(self, x: Array, p: Array) -> Array:
        successes, failures = self._counts(x)
        return self._log_arrangements(x) + xlogy(successes, p) + xlog1py(failures, -p)

    def _score(self, x: Array, p: Array) -> Vector:
        successes, failures = self._counts(x)
        return [count_over(successes, p) - count_over(failures, 1 - p)]

    def _observed_information(self, x: Array, p: Array) -> Matrix:
        successes, failures = self._counts(x)
        return [[count_over(successes, p**2) + count_over(failures, (1 - p) ** 2)]]

    def _unit_information(self, p: Array) -> Matrix:
        return [[count_over(self.trials, p * (1 - p))]]

    def _mle(self, x: Array) -> Vector:
        return [x.mean(-1) / self.trials]

    def _mle_variance(self, n: int, p: Array) -> Vector:
        return [p * (1 - p) / (n * self.trials)]

    def _counts(self, x: Array) -> tuple[Array, Array]:
        successes = x.sum(-1)
        return successes, x.shape[-1] * self.trials - successes

    def _log_arrangements(self, x: Array) -> Array | float:
        return (gammaln(self.trials + 1) - gammaln(x + 1) - gammaln(self.trials + 1 - x)).sum(-1)
