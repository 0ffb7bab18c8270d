"""Statements about an estimator's mean and mean square."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import hypot
from typing import ClassVar, Literal, Self, cast

import numpy as np

from theory_checks.arrays import Array
from theory_checks.claims.claim import (
    EstimatorClaim,
    ScenarioContext,
    SequentialRule,
)
from theory_checks.claims.shared.bound import compute_bound
from theory_checks.claims.unbiased import Unbiased, compute_bias_effect
from theory_checks.inference.effects import Effect
from theory_checks.inference.intervals import Interval
from theory_checks.inference.look import Look
from theory_checks.inference.measures import Value, build_measure, compute_measures
from theory_checks.settings import VARIANCE_THRESHOLDS, Thresholds, get_probability_thresholds
from theory_checks.theorems.bundled import Bundled
from theory_checks.theorems.terms import ClosedForm
from theory_checks.theorems.truth import Truth, get_truth
from theory_reports.document import Measure


@dataclass(frozen=True, eq=False, kw_only=True)
class _WithClosedForms(EstimatorClaim):
    truth: Truth = None  # type: ignore[assignment]
    rule = SequentialRule()

    def bind(self, context: ScenarioContext, pilots: Sequence[Look]) -> Self:
        return replace(self, truth=get_truth(context.model, context.scenario))


def mean_square_effect(look: Look, name: str, errors: Array, claimed: float) -> Effect:
    squares = errors**2 / claimed
    ratio = look.evidence.bound_mean(squares)
    detail = f"the {name} is {ratio.value * claimed:.5g}, where {claimed:.5g} was claimed"
    thresholds, warning = (
        look.settings.resolve_thresholds(VARIANCE_THRESHOLDS),
        look.evidence.check_tail(squares, "the squared error"),
    )
    return Effect(f"error of the {name}", ratio - 1, "of the claimed value", thresholds, detail, warning=warning)


@dataclass(frozen=True, eq=False, kw_only=True)
class MeanSquare(_WithClosedForms):
    """E(T − target)² has a closed form. About the estimator's own mean, that is its variance."""

    equals: ClosedForm
    quantity: str = "variance"

    def compute_effects(self, look: Look) -> list[Effect]:
        [x] = look.estimands()
        return [mean_square_effect(look, self.quantity, x.errors, self.equals(self.truth))]


def _mean_ratios(look: Look, exact_mean: float | None) -> list[Measure]:
    """The estimator's mean as a multiple of the target, for the chart of a theorem about bias."""
    [x] = look.estimands()
    ratios = {"mean-ratio": Value(*look.evidence.estimate_mean(x.estimates / x.truth))}
    ratios |= {} if exact_mean is None else {"exact-mean-ratio": Value(float(exact_mean / x.truth), 0)}
    return [*(build_measure(look, *pair) for pair in ratios.items()), *compute_measures(look, ["bias", "empirical-se"])]


@dataclass(frozen=True, eq=False, kw_only=True)
class Biased(_WithClosedForms):
    """E T is not the target, but has a closed form of its own."""

    mean: ClosedForm

    def compute_effects(self, look: Look) -> list[Effect]:
        [x] = look.estimands()
        return [
            replace(compute_bias_effect(look, x._replace(truth=self.mean(self.truth))), name="gap from the exact mean")
        ]

    def compute_measures(self, look: Look) -> list[Measure]:
        return _mean_ratios(look, self.mean(self.truth))


@dataclass(frozen=True, eq=False, kw_only=True)
class StrictlyBelow(_WithClosedForms):
    """E T < target. It is refuted if the gap is shown to be under half of what theory gives."""

    gap: ClosedForm | None = None
    """Without it, T is a root with E T² ≤ target², so the gap is at least E(T − target)² / (2·target)."""
    quantity: str = "mean of the estimates"

    direction: ClassVar[str] = "below"

    def compute_effects(self, look: Look) -> list[Effect]:
        [x], evidence = look.estimands(), look.evidence
        gap = self.gap(self.truth) if self.gap else evidence.compute_average(x.errors**2) / (2 * x.truth)
        difference, unit = evidence.bound_mean(x.errors), evidence.compute_sd(x.errors) or 1.0
        measured = f"the {self.quantity} is {x.truth + difference.value:.6g}"
        detail = f"{measured}, and should be about {gap:.3g} {self.direction} {x.truth:.6g}"
        thresholds, warning = Thresholds(-gap / 2 / unit, 0), evidence.check_tail(x.estimates, "the estimate")
        wrong_side: Literal["above", "below"] = "above" if self.direction == "below" else "below"
        return [Effect("difference", difference / unit, "sd", thresholds, detail, wrong_side, warning=warning)]

    def compute_measures(self, look: Look) -> list[Measure]:
        return _mean_ratios(look, None) if self.quantity == StrictlyBelow.quantity else []


class StrictlyAbove(StrictlyBelow):
    """E T > target, by `gap`."""

    direction = "above"


@dataclass(frozen=True, eq=False)
class AtLeastBound(Unbiased):
    """Unbiased, with variance no smaller than the Cramér–Rao bound."""

    bound: float = 0.0
    has_scores = False

    def bind(self, context: ScenarioContext, pilots: Sequence[Look]) -> Self:
        """The bound comes from scipy's density, not from the family under test."""
        model = cast(Bundled, context.model)
        context.derive(model.require_sound, context.scenario)
        by_scipy = replace(context, model=model.reference)
        return replace(self, bound=compute_bound(by_scipy, self.target).variances.item())

    def compute_effects(self, look: Look) -> list[Effect]:
        [x] = look.estimands()
        ratio, thresholds = (
            look.evidence.bound_mean(x.errors**2 / self.bound),
            look.settings.resolve_thresholds(VARIANCE_THRESHOLDS),
        )
        detail = f"the variance is {ratio.value * self.bound:.5g}, and the bound is {self.bound:.5g}"
        return [
            *super().compute_effects(look),
            Effect("excess variance", ratio - 1, "of the bound", thresholds, detail, "below"),
        ]

    def compute_measures(self, look: Look) -> list[Measure]:
        return [*super().compute_measures(look), build_measure(look, "cramer-rao-bound", Value(self.bound, 0))]


@dataclass(frozen=True, eq=False, kw_only=True)
class Decomposition(_WithClosedForms):
    """MSE = bias² + variance. On one set of replications that is algebra, so each side has half of them."""

    bias: ClosedForm
    variance: ClosedForm
    measure_names = Unbiased.measure_names

    def compute_effects(self, look: Look) -> list[Effect]:
        halves = (replace(look, table=look.table[start::2]) for start in (0, 1))
        first, second = (look, look) if look.evidence.is_exact else halves
        [x], [y] = first.estimands(), second.estimands()
        bias, variance = self.bias(self.truth), self.variance(self.truth)
        mse, spread = bias**2 + variance, mean_square_effect(first, "variance", x.errors - bias, variance)
        left = mean_square_effect(second, "MSE", y.errors, mse)
        mean, squares = first.evidence.bound_mean(x.errors), (spread.size + 1) / (1 / variance)
        # The squares are about the claimed mean, so they exceed the variance by the mean's own error.
        right = (mean.value**2 + squares.value - (mean.value - bias) ** 2) / mse
        gap = left.size.value + 1 - right
        half_width = hypot(left.size.width, (2 * abs(bias) * mean.width + squares.width) / mse) / 2
        size = Interval(gap, gap - half_width, gap + half_width, left.size.mcse + squares.mcse / mse)
        return [
            compute_bias_effect(first, x._replace(truth=x.truth + bias)),
            spread,
            left,
            Effect("MSE less bias² and variance", size, "of the MSE", left.thresholds, warning=left.warning),
        ]


@dataclass(frozen=True, eq=False, kw_only=True)
class Chebyshev(_WithClosedForms):
    """P(|T − τ| ≥ ε) ≤ MSE/ε². The MSE is the closed form: with the simulated one this could not fail."""

    mse: ClosedForm
    rule = SequentialRule(bounded=True)

    def compute_effects(self, look: Look) -> list[Effect]:
        [x], root_mse, effects = look.estimands(), np.sqrt(self.mse(self.truth)), []
        for multiple in (1.5, 3):
            share, ceiling = look.evidence.bound_proportion(np.abs(x.errors) >= multiple * root_mse), multiple**-2
            detail = f"{share.value:.2%} of the errors reach {multiple} √MSE, and at most {ceiling:.2%} may"
            thresholds = look.settings.resolve_thresholds(get_probability_thresholds(ceiling))
            component = f"ε = {multiple} √MSE"
            effects.append(Effect("excess probability", share - ceiling, "", thresholds, detail, "above", component))
        return effects
