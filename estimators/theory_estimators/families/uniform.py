"""The uniform family on (0, θ): f(x) = 1/θ for 0 ≤ x ≤ θ."""

from dataclasses import dataclass

import numpy as np

from theory_estimators.families.family import Family, Matrix, Size, Vector
from theory_estimators.validation import NON_NEGATIVE, POSITIVE, Array, DataError


@dataclass(frozen=True)
class Uniform(Family):
    """Not regular. The score and the observed information are formal derivatives of −n log θ."""

    parameters = ("upper",)
    domains = (POSITIVE,)
    support = NON_NEGATIVE
    regular = False

    def _sample(self, rng: np.random.Generator, size: Size, upper: Array) -> Array:
        x = rng.random(size)
        x *= upper
        return x

    def _moments(self, upper: Array) -> Vector:
        return upper / 2, upper**2 / 12

    def _loglikelihood(self, x: Array, upper: Array) -> Array:
        return np.where(x.max(-1) <= upper, -x.shape[-1] * np.log(upper), -np.inf)[()]

    def _score(self, x: Array, upper: Array) -> Vector:
        return [-x.shape[-1] / upper]

    def _observed_information(self, x: Array, upper: Array) -> Matrix:
        return [[-x.shape[-1] / upper**2]]

    def _unit_information(self, upper: Array) -> Matrix:
        raise DataError(
            "Uniform has no expected information: regularity needs a support that does not depend on the parameter, "
            "and (0, upper) does"
        )

    def _mle(self, x: Array) -> Vector:
        return [x.max(-1)]

    def _mle_variance(self, n: int, upper: Array) -> Vector:
        return [n / (n + 2) * (upper / (n + 1)) ** 2]

    def _moment_estimate(self, x: Array) -> Vector:
        return [2 * x.mean(-1)]

    def _moment_variance(self, n: int, upper: Array) -> Vector:
        return [upper**2 / (3 * n)]
