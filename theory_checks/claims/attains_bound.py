"""Unbiased, with variance at the Cramér–Rao bound."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from theory_checks.claims.claim import Claim, ScenarioContext
from theory_checks.claims.shared.bound import Bound, compute_bound
from theory_checks.claims.unbiased import Unbiased
from theory_checks.inference.effects import Effect, Outcome
from theory_checks.inference.look import Look, ReliabilityWarning
from theory_checks.inference.measures import Performance, Value, build_measure
from theory_checks.methods.method import Method
from theory_checks.methods.statistics import Score
from theory_checks.settings import VARIANCE_THRESHOLDS
from theory_reports.document import Measure

_TOO_GOOD = (
    "no estimator that is unbiased near this point can beat the bound: if it uses a parameter's true value, "
    "list that parameter in known"
)


@dataclass(frozen=True, eq=False)
class AttainsBound(Unbiased):
    bound: Bound | None = None

    name = "attains-bound"
    statement = "The estimator is unbiased, and its variance is the Cramér–Rao bound."
    formula = r"\operatorname{E} T = \tau(\theta), \quad \operatorname{Var} T = \tau'(\theta)^2 / J(\theta)"
    supports_tables = False
    has_scores = False

    def bind(self, context: ScenarioContext, pilots: Sequence[Look]) -> Self:
        return replace(self, bound=compute_bound(context, self.target))

    def get_methods(self) -> dict[str, Method]:
        return super().get_methods() | {"score": Score()}

    def get_scan_claim(self) -> Claim:
        return Unbiased(self.estimator, self.target)

    def compute_effects(self, look: Look) -> list[Effect]:
        """For an unbiased T, Var(T − IF) is Var T less the bound, and is far sharper than a variance ratio."""
        assert self.bound
        evidence, settings, effects = look.evidence, look.settings, super().compute_effects(look)
        for x, influence, bound in zip(look.estimands(), self.bound.influence(look), self.bound.variances, strict=True):
            squares, thresholds = (
                evidence.compute_squares(x.errors) / bound,
                settings.resolve_thresholds(VARIANCE_THRESHOLDS),
            )
            remainder = evidence.bound_mean(evidence.compute_squares(x.errors - influence) / bound, like=squares)
            excess = self.bound.widened(remainder, look.alpha, power=2)
            # If the bias changes with θ, the two estimates differ, and only the plain ratio is right.
            ratio = self.bound.widened(evidence.bound_mean(squares), look.alpha, relative=True) - 1
            if not ratio.low <= excess.value <= ratio.high or effects[x.position].excess.low > thresholds.tolerance:
                excess = ratio
            thresholds = thresholds.widened(settings.get_allowance(x.truth) ** 2 / bound)
            variance = (1 + excess.value) * bound
            detail = f"the variance of the estimates is {variance:.4g}, and the bound is {bound:.4g}"
            # A heavy tail can only add to the excess, so it casts no doubt on a refutation.
            warning = None if excess.low > thresholds.tolerance else evidence.check_tail(squares, "the squared error")
            if excess is ratio and ratio.low < -thresholds.margin and not warning:
                is_final = ratio.high < -thresholds.margin and effects[x.position].outcome == Outcome.HOLDS
                warning = ReliabilityWarning(_TOO_GOOD if is_final else "it may be well below the bound", is_final)
            effects.append(
                Effect("excess variance", excess, "of the bound", thresholds, detail, "above", x.name, warning)
            )
        return effects

    def compute_measures(self, look: Look) -> list[Measure]:
        assert self.bound
        measures = super().compute_measures(look)
        for x, bound in zip(look.estimands(), self.bound.variances, strict=True):
            performance = Performance(look, x)
            efficiency = performance.ratio(np.full(len(x.errors), bound), x.errors**2)
            value = Value(bound, bound * self.bound.information.error)
            measures.append(build_measure(look, "cramer-rao-bound", value, x.name))
            measures.append(build_measure(look, "efficiency", efficiency, x.name))
        return measures
