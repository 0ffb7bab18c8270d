"""What is true at a point, in the terms that a theorem's closed forms use."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from scipy import optimize

from theory_checks.arrays import Array
from theory_checks.replications import Scenario
from theory_checks.theorems.bundled import Bundled
from theory_estimators import Family


@dataclass(frozen=True)
class Truth:
    model: Bundled
    scenario: Scenario
    mean: float
    variance: float
    family: Family
    theta: Array
    """In the family's own parameters."""

    @property
    def sd(self) -> float:
        return self.variance**0.5

    @property
    def n(self) -> int:
        return self.scenario.n

    @property
    def bounds(self) -> list[tuple[float, float]]:
        return [(domain.low, domain.high) for domain in self.family.domains]

    @cached_property
    def units(self) -> Array:
        """For each parameter, a change that is large but stays inside its domain."""
        model, theta = self.model, self.scenario.theta
        return np.array([model.unit(name, theta) for name in model.unknown]) * np.abs(model.stretch(theta))

    @cached_property
    def score_sd(self) -> Array:
        """The unit of a gap in the score."""
        return np.sqrt(np.diag(self.family.expected_information(self.theta, self.n)))

    @property
    def information_unit(self) -> Array:
        return np.outer(self.score_sd, self.score_sd)

    @cached_property
    def scipy_information(self) -> Array:
        """J from scipy's density alone, in the family's parameters."""
        stretch = self.model.stretch(self.scenario.theta)
        return self.model.reference.information(self.scenario).matrix / np.outer(stretch, stretch)

    def is_interior(self, x: Array) -> Array:
        """Counts that all sit at one end of their support put the maximum on the boundary."""
        return (x.max(axis=-1) > self.support[0]) & (x.min(axis=-1) < self.support[1])

    @cached_property
    def support(self) -> tuple[float, float]:
        return self.model.distribution.call("support", self.scenario.theta)

    def shape_at(self, fit: Array) -> Array:
        """scipy's skewness and excess kurtosis, where the family's parameters are `fit`."""
        theta = self.scenario.theta

        def matching(i: int, name: str) -> float:
            return optimize.newton(lambda x: self.model.bound(theta | {name: x})[1][i] - fit[i], theta[name])

        shapes = {name: matching(i, name) for i, name in enumerate(self.model.unknown) if name not in ("loc", "scale")}
        return np.array(self.model.distribution.scipy.stats(**theta | shapes, moments="sk"))


@lru_cache(maxsize=512)
def get_truth(model: Bundled, scenario: Scenario) -> Truth:
    mean, variance = model.distribution.scipy.stats(**scenario.theta)
    family, natural = model.bound(scenario.theta)
    return Truth(model, scenario, float(mean), float(variance), family, np.array(natural))
