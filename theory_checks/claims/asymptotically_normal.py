"""The standardised error tends to N(0, 1)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import sqrt
from typing import Self

import numpy as np
from scipy import optimize, special

from theory_checks.arrays import Array
from theory_checks.claims.asymptotic import Asymptotic, Reach
from theory_checks.claims.claim import (
    MIN_LARGE_SAMPLES,
    ConvergenceRule,
    Diagnostics,
    Pilot,
    Rule,
    ScenarioContext,
)
from theory_checks.claims.figures import build_sampling_figures
from theory_checks.claims.shared.bound import Bound, compute_bound, try_compute_bound
from theory_checks.inference.effects import Effect, ScenarioResult
from theory_checks.inference.intervals import (
    Interval,
    compute_kolmogorov_distance,
    compute_kolmogorov_interval,
    compute_proportion_interval,
    compute_quantile_interval,
)
from theory_checks.inference.look import Estimand, Look
from theory_checks.methods.method import Method
from theory_checks.methods.statistics import Score
from theory_checks.models.iid import Iid

_PEAK_DENSITY = 1 / sqrt(2 * np.pi)


@dataclass(frozen=True, eq=False)
class AsymptoticallyNormal(Asymptotic):
    rule: Rule = ConvergenceRule(tries_small_n=True)
    at_bound: bool = False
    """Standardise by the Cramér–Rao sd, and not by the scale that fits best."""
    bound: Bound | None = None
    """Set where the influence function is known to be nearly normal, so that it can bound the distance."""

    name = "asymptotically-normal"
    statement = "In large samples the error is normal, and centred on zero."
    formula = r"(T_n - \tau) / s_n \to N(0, 1)"

    def get_pilots(self, context: ScenarioContext) -> list[Pilot]:
        return []

    def bind(self, context: ScenarioContext, pilots: Sequence[Look]) -> Self:
        units = np.sqrt(compute_bound(context, self.target).variances) if self.at_bound else None
        bound = try_compute_bound(context, self.target) if isinstance(context.model, Iid) else None
        n = context.scenario.n
        is_near = bound and any(
            (bound.information.compute_berry_esseen_bound(x, n) or 1) < self.margin for x in bound.coefficients
        )
        return replace(self, units=units, bound=bound if is_near else None)

    def get_methods(self) -> dict[str, Method]:
        return super().get_methods() | ({"score": Score()} if self.bound else {})

    def compute_distances(self, look: Look, x: Estimand, unit: float) -> list[Effect]:
        z, alpha = np.sort(x.errors / unit), look.alpha
        size = compute_kolmogorov_interval(self._distance(z), len(z), alpha)
        if self.at_bound:
            # With the scale fixed, the true distance is reached at one place, and a binomial interval bounds it there.
            slack = compute_proportion_interval(len(z) // 2, len(z), alpha).width / 2
            size = Interval(size.value, size.low, min(size.high, size.value + slack))
        if size.low <= self.margin < size.high and (coupled := self._bound_by_influence(look, x)) < size.high:
            size = Interval(min(size.value, coupled), min(size.low, coupled), coupled)
        # The distance stops at 1, so it cannot show that a large bias is falling. The shift can.
        shift = abs(compute_quantile_interval(z, 0.5, alpha)) / (1 / _PEAK_DENSITY)
        if shift.low > size.low:
            size = Interval(shift.value, shift.low, max(shift.high, size.high))
        return [self.build_distance(look, x, unit, "Kolmogorov distance from the normal", size, "")]

    def get_slowest_rate(self, look: Look) -> float:
        # On skewed data the central limit theorem is slow to start.
        return 0.05

    def assess_reach(self, context: ScenarioContext) -> Reach:
        """The sample mean must be near its limit too."""
        if not isinstance(context.model, Iid):
            return Reach.REACHED
        quadrature = context.derive(context.model.quadrature, context.scenario)
        if (
            not quadrature.compute_berry_esseen_bound(quadrature.finite(quadrature.nodes), context.scenario.n)
            <= self.margin
        ):
            return Reach.NOT_REACHED
        return super().assess_reach(context)

    def count_diagnostic_replications(self, result: ScenarioResult) -> int:
        return MIN_LARGE_SAMPLES

    def diagnose(self, look: Look, result: ScenarioResult) -> Diagnostics:
        return Diagnostics(figures=build_sampling_figures(look, self.units))

    def _distance(self, z: Array) -> float:
        def at_scale(log_scale: float) -> float:
            return compute_kolmogorov_distance(special.ndtr(z / np.exp(log_scale)))

        if self.at_bound:
            return at_scale(0)
        return optimize.minimize_scalar(at_scale, bounds=(-3, 3), options={"xatol": 1e-3}).fun

    def _bound_by_influence(self, look: Look, x: Estimand) -> float:
        """An upper bound on the distance, from the influence function's distance and the estimator's gap from it."""
        bound = self.bound
        ideal = bound and bound.information.compute_berry_esseen_bound(
            bound.coefficients[x.position], look.table.scenario.n
        )
        unseen = compute_proportion_interval(0, len(look.table), look.alpha).high
        if not bound or not ideal or ideal + unseen > self.margin:
            return np.inf
        gap = np.abs(x.errors - bound.influence(look)[x.position]).max()
        return ideal + unseen + _PEAK_DENSITY * gap / sqrt(bound.variances[x.position])
