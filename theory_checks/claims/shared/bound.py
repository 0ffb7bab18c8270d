"""The Cramér–Rao bound, and the influence function IF = τ′J⁻¹U that attains it."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from theory_checks.arrays import Array
from theory_checks.claims.claim import ScenarioContext
from theory_checks.errors import ModelError, NotApplicableError
from theory_checks.inference.intervals import Interval
from theory_checks.inference.look import Look
from theory_checks.models.model import Information
from theory_checks.models.target import Target
from theory_checks.replications import Scenario


@dataclass(frozen=True, eq=False)
class Bound:
    information: Information
    coefficients: Array
    variances: Array

    def influence(self, look: Look) -> Array:
        return self.coefficients @ look.table.values("score")

    def widened(self, size: Interval, alpha: float, power: int = 1, relative: bool = False) -> Interval:
        """A distance from IF in Cramér–Rao sd, or a `power` of one, widened by the error of a simulated information."""
        if not self.information.error:
            return size
        error = -special.ndtri(alpha / 2) * self.information.error
        if relative:
            return Interval(size.value, size.low * max(1 - error, 0), size.high * (1 + error), size.mcse)
        low, high = (max(x, 0) ** (1 / power) for x in (size.low, size.high))
        return Interval(size.value, max(low - error, 0) ** power, (high + error) ** power, size.mcse)


def compute_bound(context: ScenarioContext, target: Target) -> Bound:
    scenario = context.scenario
    target.at(scenario)
    information = context.get_information()
    gradient = context.model.gradient(lambda theta: target.at(Scenario.of(scenario.n, theta)), scenario.theta)
    coefficients = information.solve(gradient)
    variances = np.sum(coefficients * gradient, axis=1)
    if not np.all(variances > 0):
        raise NotApplicableError("the target does not move with an unknown parameter, so its Cramér–Rao bound is 0")
    return Bound(information, coefficients, variances)


def try_compute_bound(context: ScenarioContext, target: Target) -> Bound | None:
    try:
        return compute_bound(context, target)
    except NotApplicableError, ModelError:
        return None
