"""T → τ in probability."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import stats

from theory_checks.arrays import Array
from theory_checks.claims.asymptotic import Asymptotic
from theory_checks.claims.claim import ConvergenceRule, Rule
from theory_checks.inference.effects import Effect
from theory_checks.inference.intervals import compute_quantile_interval
from theory_checks.inference.look import Estimand, Look
from theory_checks.settings import Thresholds

_WILD, _FEW = 100, 0.02
"""An error is wild at 100 times the median one. If over 2% are, their share must be falling."""
_REGULAR_RATE = 0.5
_MIN_RATE_RATIO = 0.75
"""An estimator that uses at most 8,000 observations falls at 0.66 of the regular rate up to the first top rung.
On 75 replications, a regular one is below this ratio once in 40 looks, and then takes another look."""


@dataclass(frozen=True, eq=False)
class Consistent(Asymptotic):
    rule: Rule = ConvergenceRule(tests_trend=True)

    name = "consistent"
    statement = "The estimate converges to the target as n grows."
    formula = r"\operatorname{P}(|T_n - \tau(\theta)| \ge \varepsilon) \to 0"

    def compute_distances(self, look: Look, x: Estimand, unit: float) -> list[Effect]:
        errors, truth = x.errors / unit, float(np.mean(x.truth))
        spread = compute_quantile_interval(np.abs(errors), 0.9, look.alpha)
        tail = self.build_distance(look, x, unit, "90% quantile of the error", spread, "σ₁")
        # Without this, an estimator that converges to 1.03 times the truth would pass.
        offset = self.build_distance(
            look, x, unit, "median error", abs(compute_quantile_interval(errors, 0.5, look.alpha)), "σ₁"
        )
        thresholds = look.settings.resolve_thresholds(Thresholds(0.005, self.margin)).widened(
            look.settings.get_allowance(truth) / unit
        )
        detail = f"the median estimate is {np.median(x.estimates):.6g}, and the target is {truth:.6g}"
        return [replace(tail, detail=detail), replace(offset, thresholds=thresholds, detail=detail)]

    def find_objection(self, top: Look, lower: Look, bottom: Look) -> str:
        for x, before in zip(top.estimands(), lower.estimands(), strict=True) if len(lower.table) else ():
            now, then = (np.abs(y.errors - np.median(y.errors)) for y in (x, before))
            reach = _WILD * np.median(np.abs(x.errors)) + top.settings.get_allowance(np.abs(x.truth))
            wild, earlier = (float(np.mean(np.abs(y.errors) > reach)) for y in (x, before))
            if wild > max(_FEW, earlier / 2):
                return f"{wild:.0%} of the estimates are wild, and {earlier:.0%} were at n={lower.table.scenario.n:,}"
            varies = np.median(now) > top.settings.get_allowance(np.mean(np.abs(x.truth)))
            if varies and stats.mannwhitneyu(now, then, alternative="less").pvalue > top.alpha:
                return f"the error is not shown to have fallen since n={lower.table.scenario.n:,}"
        if len(lower.table) and len(bottom.table):
            earlier_rates = np.minimum(_measure_decline_rates(bottom, lower), _REGULAR_RATE)
            if np.any(_measure_decline_rates(lower, top) < _MIN_RATE_RATIO * earlier_rates):
                size = lower.table.scenario.n
                return f"the error has fallen more slowly since n={size:,} than before, as if some data were ignored"
        return super().find_objection(top, lower, bottom)


def _measure_decline_rates(smaller: Look, larger: Look) -> Array:
    """Return the power of n at which each estimand's spread falls. It is NaN where rounding hides the spread."""
    spreads = []
    for look in (smaller, larger):
        errors = look.table.errors()
        distances = np.abs(errors - np.median(errors, axis=1, keepdims=True))
        # The furthest tenth is winsorised, since the errors may have no mean.
        spread = np.minimum(distances, np.quantile(distances, 0.9, axis=1, keepdims=True)).mean(axis=1)
        allowances = [look.settings.get_allowance(np.mean(np.abs(x.truth))) for x in look.estimands()]
        spreads.append(np.where(np.median(distances, axis=1) > allowances, spread, np.nan))
    return np.log(spreads[0] / spreads[1]) / np.log(larger.table.scenario.n / smaller.table.scenario.n)
