"""√n(T − τ) → N(0, the Cramér–Rao bound)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from theory_checks.claims.asymptotic import Asymptotic
from theory_checks.claims.claim import Pilot, ScenarioContext
from theory_checks.claims.shared.bound import Bound, compute_bound
from theory_checks.inference.effects import Effect
from theory_checks.inference.intervals import compute_quantile_interval
from theory_checks.inference.look import Estimand, Look
from theory_checks.methods.method import Method
from theory_checks.methods.statistics import Score


@dataclass(frozen=True, eq=False)
class AsymptoticallyEfficient(Asymptotic):
    """An efficient estimator is its influence function, plus a remainder that vanishes against the bound."""

    bound: Bound | None = None

    name = "asymptotically-efficient"
    statement = "In large samples the estimator is normal, with its variance at the Cramér–Rao bound."
    formula = r"\sqrt{n}\,(T_n - \tau) \to N(0,\ \tau'^2 / J_1)"
    margin = 0.02**0.5

    def get_pilots(self, context: ScenarioContext) -> list[Pilot]:
        return []

    def bind(self, context: ScenarioContext, pilots: Sequence[Look]) -> Self:
        bound = compute_bound(context, self.target)
        return replace(self, bound=bound, units=np.sqrt(bound.variances))

    def get_methods(self) -> dict[str, Method]:
        return super().get_methods() | {"score": Score()}

    def compute_distances(self, look: Look, x: Estimand, unit: float) -> list[Effect]:
        assert self.bound
        remainders = x.errors - self.bound.influence(look)[x.position]
        size = self.bound.widened(
            compute_quantile_interval(np.abs(remainders) / (1.645 * unit), 0.9, look.alpha), look.alpha
        )
        return [self.build_distance(look, x, unit, "distance from the efficient estimator", size, "Cramér–Rao sd")]
