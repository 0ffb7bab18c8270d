"""E T → τ."""

from dataclasses import dataclass, replace

import numpy as np

from theory_checks.claims.asymptotic import Asymptotic
from theory_checks.claims.claim import MIN_LARGE_SAMPLES, ConvergenceRule, Rule
from theory_checks.inference.effects import Effect
from theory_checks.inference.look import Estimand, Look


@dataclass(frozen=True, eq=False)
class AsymptoticallyUnbiased(Asymptotic):
    rule: Rule = ConvergenceRule(min_replications=MIN_LARGE_SAMPLES, tests_trend=True)

    name = "asymptotically-unbiased"
    statement = "The bias tends to zero as n grows."
    formula = r"\operatorname{E} T_n \to \tau(\theta)"
    margin = 0.02

    def compute_distances(self, look: Look, x: Estimand, unit: float) -> list[Effect]:
        bias, truth = look.evidence.bound_mean(x.errors), np.mean(x.truth)
        detail = f"the mean of the estimates is {truth + bias.value:.6g}, and the target is {truth:.6g}"
        return [replace(self.build_distance(look, x, unit, "bias", abs(bias / unit), "σ₁"), detail=detail)]
