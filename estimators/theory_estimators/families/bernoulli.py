"""The Bernoulli family: f(x) = pˣ (1 − p)¹⁻ˣ."""

from dataclasses import dataclass, field

import numpy as np

from theory_estimators.families.binomial import Binomial
from theory_estimators.families.family import Size
from theory_estimators.validation import Array


@dataclass(frozen=True)
class Bernoulli(Binomial):
    """The binomial with one trial, which allows two short cuts."""

    trials: int = field(default=1, init=False, repr=False)

    def _sample(self, rng: np.random.Generator, size: Size, p: Array) -> Array:
        x = rng.random(size)
        return np.less(x, p, out=x)

    def _log_arrangements(self, x: Array) -> float:
        return 0
