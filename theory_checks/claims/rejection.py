"""How often a test rejects: its size and its power."""

from dataclasses import replace
from itertools import product
from typing import ClassVar, Literal

from theory_checks.claims.claim import (
    Diagnostics,
    EstimatorClaim,
    SequentialRule,
)
from theory_checks.claims.figures import build_uniform_figures
from theory_checks.inference.effects import Effect, Outcome, ScenarioResult
from theory_checks.inference.look import Estimand, Look
from theory_checks.inference.measures import Performance, find_rejections
from theory_checks.inference.scan import Score, build_rate_score
from theory_checks.settings import get_probability_thresholds
from theory_reports.document import PROBABILITY_UNIT


class Size(EstimatorClaim):
    name = "size"
    statement = "Under the null hypothesis, the test rejects no more often than its level."
    formula = r"\operatorname{P}(p \le \alpha) \le \alpha"
    rule = SequentialRule(bounded=True)
    columns = ("pvalue",)
    measure_names = ("rejection-rate",)
    supports_tables = True
    in_survey = False
    requires_target = False
    has_scores = True
    side: ClassVar[Literal["both", "above", "below"]] = "above"

    def compute_effects(self, look: Look) -> list[Effect]:
        return [self.effect(look, x, alpha) for x in look.estimands() for alpha in look.settings.alphas]

    def compute_scores(self, look: Look) -> list[Score]:
        scores = []
        for x, alpha in product(look.estimands(), look.settings.alphas):
            claimed = look.settings.power if self.side == "below" else alpha
            thresholds = look.settings.resolve_thresholds(get_probability_thresholds(claimed))
            rejections = find_rejections(Performance(look, x).column("pvalue"), alpha)
            name = f"error of the rejection rate at α={alpha:g}"
            scores.append(build_rate_score(name, rejections, claimed, thresholds, self.side, x.name, "rejection rate"))
        return scores

    def effect(self, look: Look, x: Estimand, alpha: float) -> Effect:
        effect = self.against(alpha, look, x, alpha)
        # An enumeration reaches outcomes so extreme that any p-value underflows.
        if (zeros := look.evidence.compute_average(Performance(look, x).column("pvalue") == 0)) < 1e-9:
            return effect
        remark = f"{100 * zeros:.2g}% of the p-values are exactly 0, which no valid p-value is"
        remark += " (one from random draws must count the observed sample: (hits + 1)/(draws + 1))"
        is_held = effect.outcome == Outcome.HOLDS
        return replace(effect, caveat=f"{remark}.") if is_held else replace(effect, detail=f"{effect.detail}; {remark}")

    def against(self, claimed: float, look: Look, x: Estimand, alpha: float) -> Effect:
        rate = look.evidence.bound_proportion(find_rejections(Performance(look, x).column("pvalue"), alpha))
        bound = {"above": "at most ", "below": "at least ", "both": ""}[self.side]
        detail = f"the test rejects {100 * rate.value:.3g}% of the time, where {bound}{100 * claimed:g}% was claimed"
        name, thresholds = (
            f"error of the rejection rate at α={alpha:g}",
            look.settings.resolve_thresholds(get_probability_thresholds(claimed)),
        )
        return Effect(name, rate - claimed, PROBABILITY_UNIT, thresholds, detail, self.side, x.name)

    def count_diagnostic_replications(self, result: ScenarioResult) -> int:
        return 0 if self.side == "below" else 4000

    def diagnose(self, look: Look, result: ScenarioResult) -> Diagnostics:
        return Diagnostics(figures=build_uniform_figures("pvalue", [look.table]))


class ExactSize(Size):
    name = "exact-size"
    statement = "Under the null hypothesis, the test rejects at its level, no more and no less."
    formula = r"\operatorname{P}(p \le \alpha) = \alpha"
    side = "both"


class Power(Size):
    name = "power"
    statement = "Under this alternative, the test rejects at least as often as the power asked for."
    formula = r"\operatorname{P}(p \le \alpha) \ge 1 - \beta"
    side = "below"

    def effect(self, look: Look, x: Estimand, alpha: float) -> Effect:
        return self.against(look.settings.power, look, x, alpha)
