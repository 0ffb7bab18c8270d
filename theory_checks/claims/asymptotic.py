"""What the asymptotic claims have in common."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import ClassVar, Self

import numpy as np

from theory_checks.arrays import Array
from theory_checks.claims.claim import (
    ConvergenceRule,
    EstimatorClaim,
    Pilot,
    Rule,
    ScenarioContext,
)
from theory_checks.claims.shared.bound import try_compute_bound
from theory_checks.inference.effects import Effect
from theory_checks.inference.intervals import (
    HEAVY_TAIL_INDEX,
    Interval,
    compute_hill_index,
    compute_quantile_interval,
    compute_robust_sd,
)
from theory_checks.inference.look import Estimand, Look
from theory_checks.settings import MEAN_THRESHOLDS, Thresholds

MAX_NORMAL_DISTANCE = 0.05
"""The Berry–Esseen distance within which a mean counts as near its limit: the margin of normality."""
_PILOT_REPLICATIONS = 100
_PILOT_SIZES = (64, 512)
_PILOT_DISCOUNT = 0.7
"""A pilot can overstate a spread by a third, and a unit that is too large would widen the margin."""


_MIN_DECLINE_RATE = 0.25
"""A distance that falls as fast as n to the minus this is converging. A regular estimator has the rate 0.5."""
_MIN_HEAVY_TAILED_DECLINE_RATE = 0.1
"""Without a variance, the law of large numbers is slow."""
_MIN_OFFSET_GROWTH = 1.5
"""A fixed offset grows √8 times beside the spread between the two rungs, and a vanishing one shrinks."""


class Reach(Enum):
    """Whether a sound estimator would be near its limit at this n."""

    NOT_REACHED = auto()
    REACHED = auto()
    DEPENDS_ON_ESTIMATOR = auto()


@dataclass(frozen=True, eq=False)
class Asymptotic(EstimatorClaim):
    """A claim whose effects should tend to 0. It has none where a rung is too degenerate to measure."""

    rule: Rule = ConvergenceRule()
    units: Array | None = None
    """The scale of each estimand's distance. Without it, each has its own spread."""

    margin: ClassVar[float] = 0.05

    def get_pilots(self, context: ScenarioContext) -> list[Pilot]:
        return [Pilot(self.estimator, self.target, n, _PILOT_REPLICATIONS) for n in _PILOT_SIZES]

    def bind(self, context: ScenarioContext, pilots: Sequence[Look]) -> Self:
        """The unit is σ₁: the Cramér–Rao sd, unless there is none or the estimator is too inefficient for it."""
        first, second = map(_estimate_unit_spread, pilots)
        # Take the smaller, or a spread that does not shrink with n would give an ever larger unit.
        own = np.where(np.isfinite(first), np.minimum(first, second), 0)
        bound = try_compute_bound(context.with_size(_PILOT_SIZES[0]), self.target)
        units = np.maximum(np.sqrt(_PILOT_SIZES[0] * bound.variances), own / 2) if bound else _PILOT_DISCOUNT * own
        return replace(self, units=units)

    @abstractmethod
    def compute_distances(self, look: Look, x: Estimand, unit: float) -> list[Effect]: ...

    def compute_effects(self, look: Look) -> list[Effect]:
        units = [compute_robust_sd(x) for x in look.table.errors()] if self.units is None else self.units
        if not all(unit > 0 for unit in units):
            return []
        return [effect for x in look.estimands() for effect in self.compute_distances(look, x, units[x.position])]

    def build_distance(self, look: Look, x: Estimand, unit: float, name: str, size: Interval, unit_name: str) -> Effect:
        margin = (
            look.settings.resolve_thresholds(Thresholds(MEAN_THRESHOLDS.tolerance, self.margin)).margin
            + _compute_allowance(look, x) / unit
        )
        return Effect(name, size, unit_name, Thresholds(margin, margin), side="above", component=x.name)

    def get_slowest_rate(self, look: Look) -> float:
        is_heavy = any((compute_hill_index(errors) or 0) >= HEAVY_TAIL_INDEX for errors in look.table.errors())
        return _MIN_HEAVY_TAILED_DECLINE_RATE if is_heavy else _MIN_DECLINE_RATE

    def find_objection(self, top: Look, lower: Look, bottom: Look) -> str:
        """Object to a median error that grows beside the spread. Though small in σ₁, it can be most of a target."""
        assert self.units is not None
        for x, before in zip(top.estimands(), lower.estimands(), strict=True) if len(lower.table) else ():
            offset = abs(compute_quantile_interval(x.errors, 0.5, top.alpha))
            forgiven = _compute_allowance(top, x) + top.settings.get_tolerance(0) * self.units[x.position]
            grows = offset.value * compute_robust_sd(before.errors) > _MIN_OFFSET_GROWTH * abs(
                np.median(before.errors)
            ) * compute_robust_sd(x.errors)
            if offset.low > forgiven and grows:
                return f"the median error, {np.median(x.errors):.3g}, is growing beside the estimator's own spread"
        return ""

    def assess_reach(self, context: ScenarioContext) -> Reach:
        """Whether the model lets an ideal estimator be near its limit at this n."""
        bound = try_compute_bound(context, self.target)
        for row in bound.coefficients if bound else ():
            assert bound
            if (bound.information.compute_berry_esseen_bound(row, context.scenario.n) or 0) > MAX_NORMAL_DISTANCE:
                return Reach.NOT_REACHED
        return Reach.DEPENDS_ON_ESTIMATOR


def _estimate_unit_spread(pilot: Look) -> Array:
    """Return √n times the spread of the errors, or infinity where it cannot be measured."""
    errors = pilot.table.errors()
    if len(pilot.table) < _PILOT_REPLICATIONS // 2:
        return np.full(len(errors), np.inf)
    return np.array([np.sqrt(pilot.table.scenario.n) * compute_robust_sd(row) or np.inf for row in errors])


def _compute_allowance(look: Look, x: Estimand) -> float:
    return look.settings.get_allowance(float(np.mean(np.abs(x.truth))))
