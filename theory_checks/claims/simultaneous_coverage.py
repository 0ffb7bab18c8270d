"""All the intervals cover together at least as often as they say."""

import numpy as np

from theory_checks.arrays import Array
from theory_checks.claims.claim import EstimatorClaim, SequentialRule
from theory_checks.inference.effects import Effect
from theory_checks.inference.look import Look
from theory_checks.inference.measures import Performance, build_measure
from theory_checks.inference.scan import Score, build_rate_score
from theory_checks.settings import Thresholds, get_probability_thresholds
from theory_reports.document import PROBABILITY_UNIT, Measure

EFFECT_NAME = "simultaneous coverage error"


class SimultaneousCoverage(EstimatorClaim):
    name = "simultaneous-coverage"
    statement = "All the intervals cover their targets together at least as often as the nominal level."
    formula = r"\operatorname{P}(L_j \le \tau_j(\theta) \le U_j \text{ for all } j) \ge 1 - \alpha"
    rule = SequentialRule(bounded=True)
    columns = ("low", "high")
    supports_tables = True
    in_survey = False
    has_scores = True

    def compute_effects(self, look: Look) -> list[Effect]:
        level = look.settings.level
        coverage = look.evidence.bound_proportion(compute_joint_hits(look))
        detail = (
            f"the {len(look.table.estimands)} interval(s) cover together {coverage.value:.2%} of the time, "
            f"where {100 * level:g}% was claimed"
        )
        return [Effect(EFFECT_NAME, coverage - level, PROBABILITY_UNIT, get_thresholds(look), detail, "below")]

    def compute_scores(self, look: Look) -> list[Score]:
        hits = compute_joint_hits(look)
        level = look.settings.level
        return [
            build_rate_score(EFFECT_NAME, hits, level, get_thresholds(look), "below", None, "simultaneous coverage")
        ]

    def compute_measures(self, look: Look) -> list[Measure]:
        share = Performance(look, next(look.estimands())).share(compute_joint_hits(look))
        return [build_measure(look, self.name, share)]


def compute_joint_hits(look: Look) -> Array:
    """Return, for each replication, whether every interval covers its estimand."""
    return np.all([Performance(look, estimand).covers(estimand.truth) for estimand in look.estimands()], axis=0)


def get_thresholds(look: Look) -> Thresholds:
    return look.settings.resolve_thresholds(get_probability_thresholds(look.settings.level))
