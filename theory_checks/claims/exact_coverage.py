"""The interval covers as often as it says, and misses equally often on each side."""

from dataclasses import replace

from theory_checks.arrays import Array
from theory_checks.claims.coverage import Coverage, compute_coverage_effect
from theory_checks.inference.effects import Effect
from theory_checks.inference.look import Estimand, Look
from theory_checks.inference.measures import Performance
from theory_checks.inference.scan import Score, build_rate_score
from theory_checks.settings import Thresholds, get_probability_thresholds


class ExactCoverage(Coverage):
    name = "exact-coverage"
    statement = (
        "The interval covers the target at its nominal level, no less and no more, and misses equally on each side."
    )
    formula = r"\operatorname{P}(\tau < L) = \operatorname{P}(\tau > U) = \alpha / 2"
    in_survey = False
    two_sided = True

    def compute_effects(self, look: Look) -> list[Effect]:
        tail = (1 - look.settings.level) / 2
        thresholds = _get_tail_thresholds(look)
        effects = []
        for estimand in look.estimands():
            effects.append(replace(compute_coverage_effect(look, estimand), side="both", caveat=""))
            for side, misses in _find_misses(look, estimand).items():
                share = look.evidence.bound_proportion(misses)
                detail = f"the interval lies {side} the truth {share.value:.2%} of the time, where {tail:.2%} is right"
                name = f"error of the misses {side}"
                effects.append(
                    Effect(name, share - tail, "in probability", thresholds, detail, component=estimand.name)
                )
        return effects

    def compute_scores(self, look: Look) -> list[Score]:
        tail = (1 - look.settings.level) / 2
        thresholds = _get_tail_thresholds(look)
        scores = super().compute_scores(look)
        for estimand in look.estimands():
            for side, misses in _find_misses(look, estimand).items():
                name = f"error of the misses {side}"
                scores.append(build_rate_score(name, misses, tail, thresholds, "both", estimand.name, f"misses {side}"))
        return scores


def _get_tail_thresholds(look: Look) -> Thresholds:
    return look.settings.resolve_thresholds(get_probability_thresholds(look.settings.level)).halved()


def _find_misses(look: Look, estimand: Estimand) -> dict[str, Array]:
    above, below = Performance(look, estimand).find_misses(estimand.truth)
    return {"above": above, "below": below}
