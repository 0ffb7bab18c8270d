"""Asymptotic statements that no audit makes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import sqrt
from typing import Self

import numpy as np

from theory_checks.arrays import Array
from theory_checks.claims.asymptotic import Asymptotic
from theory_checks.claims.claim import Pilot, ScenarioContext
from theory_checks.inference.effects import Effect
from theory_checks.inference.intervals import compute_kolmogorov_distance, compute_kolmogorov_interval
from theory_checks.inference.look import Estimand, Look


class VanishingMse(Asymptotic):
    def compute_distances(self, look: Look, x: Estimand, unit: float) -> list[Effect]:
        mse = look.evidence.bound_mean((x.errors / unit) ** 2)
        return [self.build_distance(look, x, unit, "root MSE", mse.transform(_root), "σ₁")]


class VanishingVariance(Asymptotic):
    def compute_distances(self, look: Look, x: Estimand, unit: float) -> list[Effect]:
        variance = look.evidence.bound_mean(look.evidence.compute_squares(x.errors / unit))
        return [self.build_distance(look, x, unit, "sd", variance.transform(_root), "σ₁")]


def _root(x: float) -> float:
    return sqrt(max(x, 0))


@dataclass(frozen=True, eq=False, kw_only=True)
class LimitLaw(Asymptotic):
    """n(τ − T)/τ tends to the distribution with this cdf."""

    cdf: Callable[[Array], Array]

    def get_pilots(self, context: ScenarioContext) -> list[Pilot]:
        return []

    def bind(self, context: ScenarioContext, pilots: Sequence[Look]) -> Self:
        return replace(self, units=self.target.at(context.scenario) / context.scenario.n)

    def compute_distances(self, look: Look, x: Estimand, unit: float) -> list[Effect]:
        size = compute_kolmogorov_interval(
            compute_kolmogorov_distance(self.cdf(np.sort(-x.errors / unit))), len(x.errors), look.alpha
        )
        return [self.build_distance(look, x, unit, "Kolmogorov distance from the limit", size, "")]
