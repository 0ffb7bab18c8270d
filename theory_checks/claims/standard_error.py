"""√E(SE²) is the estimator's real sd."""

from math import sqrt

import numpy as np

from theory_checks.arrays import Array
from theory_checks.claims.claim import EstimatorClaim, SequentialRule
from theory_checks.inference.effects import Effect
from theory_checks.inference.look import Estimand, Look
from theory_checks.inference.scan import Score, compute_relative_excess
from theory_checks.settings import VARIANCE_THRESHOLDS, Thresholds

_EFFECT = "error of the SE"
_UNIT = "of the real sd"
_MIN_VARIATION = 0.1
"""A squared SE whose coefficient of variation is below this is too steady for its tail to matter."""
_MIN_VARIANCE_RATIO = 1e-4
"""A scan cannot tell an SE that is 100 times too large from a larger one."""


class StandardError(EstimatorClaim):
    name = "standard-error"
    statement = "The reported standard error, in root mean square, is the estimator's real standard deviation."
    formula = r"\sqrt{\operatorname{E}\,\mathrm{SE}^2} = \operatorname{sd} T"
    rule = SequentialRule()
    columns = ("estimate", "se")
    measure_names = ("empirical-se", "model-se", "model-se-error")
    supports_tables = True
    has_scores = True

    def compute_effects(self, look: Look) -> list[Effect]:
        return [_compute_effect(look, estimand) for estimand in look.estimands()]

    def compute_scores(self, look: Look) -> list[Score]:
        """A score's mean is 1 less the real variance over the reported one."""
        thresholds = look.settings.resolve_thresholds(VARIANCE_THRESHOLDS)
        thresholds = Thresholds(2 * thresholds.tolerance, 2 * thresholds.margin)  # For a variance.
        scores = []
        for estimand, se in zip(look.estimands(), look.table.values(column="se"), strict=True):
            values = -compute_relative_excess(look.evidence.compute_squares(estimand.errors), se**2)
            scores.append(Score(_EFFECT, values, _UNIT, thresholds, "both", estimand.name, 2, _convert_score))
        return scores


def _convert_score(means: Array) -> Array:
    return np.maximum(1 - means, _MIN_VARIANCE_RATIO) ** -0.5 - 1


def _compute_effect(look: Look, estimand: Estimand) -> Effect:
    evidence = look.evidence
    thresholds = look.settings.resolve_thresholds(VARIANCE_THRESHOLDS)
    reported = look.table.values(column="se")[estimand.position] ** 2
    squares = evidence.compute_squares(estimand.errors)
    error = evidence.bound_ratio(reported, squares).transform(lambda ratio: sqrt(ratio) - 1)
    reported_se, real_sd = (sqrt(max(evidence.estimate_mean(values)[0], 0)) for values in (reported, squares))
    detail = f"the standard error is {reported_se:.3g} (root mean square), and the estimates' sd is {real_sd:.3g}"
    # An unseen tail only raises a mean square, so it cannot excuse the side that is already too large.
    warning = None if error.high < -thresholds.tolerance else evidence.check_tail(squares, "the squared error")
    if not warning and error.low <= thresholds.tolerance and reported.std() > _MIN_VARIATION * reported.mean():
        warning = evidence.check_tail(reported, "the squared standard error")
    return Effect(_EFFECT, error, _UNIT, thresholds, detail, component=estimand.name, warning=warning)
