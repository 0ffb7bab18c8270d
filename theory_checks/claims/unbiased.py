"""E T = τ(θ)."""

from dataclasses import replace

import numpy as np

from theory_checks.arrays import Array
from theory_checks.claims.claim import (
    Diagnostics,
    EstimatorClaim,
    SequentialRule,
)
from theory_checks.claims.figures import build_sampling_figures
from theory_checks.inference.effects import Effect, Outcome, ScenarioResult, format_estimate, format_target
from theory_checks.inference.intervals import Interval, compute_mean_interval
from theory_checks.inference.look import Estimand, Look
from theory_checks.inference.measures import is_rounding_of
from theory_checks.inference.scan import Score, standardise_errors
from theory_checks.methods.estimator import Estimator
from theory_checks.settings import MEAN_THRESHOLDS, Thresholds


class Unbiased(EstimatorClaim):
    name = "unbiased"
    statement = "The estimator's mean is the target."
    formula = r"\operatorname{E} T = \tau(\theta)"
    rule = SequentialRule()
    measure_names = ("bias", "relative-bias", "empirical-se", "mse")
    supports_tables = True
    has_scores = True

    def compute_effects(self, look: Look) -> list[Effect]:
        return [compute_bias_effect(look, x) for x in look.estimands()]

    def compute_scores(self, look: Look) -> list[Score]:
        scores = []
        for estimand in look.estimands():
            values, scale = standardise_errors(_compute_errors(look, estimand))
            scores.append(Score("bias", values, "sd", _get_thresholds(look, estimand, scale), component=estimand.name))
        return scores

    def count_diagnostic_replications(self, result: ScenarioResult) -> int:
        is_drawn = result.outcome == Outcome.SUSPECT or isinstance(self.estimator, Estimator)
        return 500 if is_drawn else 0

    def diagnose(self, look: Look, result: ScenarioResult) -> Diagnostics:
        return Diagnostics(figures=build_sampling_figures(look))


def compute_bias_effect(look: Look, estimand: Estimand) -> Effect:
    evidence = look.evidence
    errors = _compute_errors(look, estimand)
    if not evidence.is_exact and not np.ptp(errors):
        return _compute_constant_bias(look, estimand, float(errors[0]))
    bias = evidence.bound_mean(errors)
    unit = evidence.compute_unit(errors) or abs(bias.value) or 1.0
    truth = float(np.mean(estimand.truth))
    mean = format_estimate(truth + bias.value, bias.mcse, truth)
    detail = f"the mean of the estimates is {mean}, where it should be {format_target(truth, unit)}"
    size = evidence.standardise_mean(bias, errors, unit)
    effect = Effect("bias", size, "sd", _get_thresholds(look, estimand, unit), detail, component=estimand.name)
    if unit < evidence.compute_sd(errors):
        row = int(np.abs(errors - np.median(errors)).argmax())
        detail = f"{detail}, and one wild fit gave {estimand.estimates[row]:.6g}"
        effect = replace(effect, unit="robust sd", detail=detail, row=row)
    if evidence.is_exact and effect.outcome == Outcome.SUSPECT:
        return replace(effect, warning=evidence.check_unlisted_outcomes(errors))
    return replace(effect, warning=evidence.check_tail(errors, "the error"))


def _compute_errors(look: Look, estimand: Estimand) -> Array:
    """A constant estimate that equals the truth in its own precision has no error."""
    errors = estimand.errors
    is_rounded = is_rounding_of(estimand.estimates[0], np.ravel(estimand.truth)[0])
    if not np.ptp(errors) and (is_rounded or abs(errors[0]) <= np.max(look.settings.get_allowance(estimand.truth))):
        return np.zeros(len(errors))
    return errors


def _get_thresholds(look: Look, estimand: Estimand, unit: float) -> Thresholds:
    allowance = look.settings.get_allowance(float(np.mean(np.abs(estimand.truth))))
    return look.settings.resolve_thresholds(MEAN_THRESHOLDS).widened(allowance / unit)


def _compute_constant_bias(look: Look, estimand: Estimand, error: float) -> Effect:
    """There is no sd, so the bias is in the target's units.

    A count of a rare event looks constant too. So the interval allows for an unseen outcome as large as the estimate,
    of the target or of 1, whichever is largest.
    """
    truth = float(np.mean(estimand.truth))
    detail = f"the output was constant: every estimate is {truth + error:.6g}, and the target is {truth:.6g}"
    scale = max(abs(truth), abs(truth + error), 1.0)
    size = compute_mean_interval(np.full(len(look.table), error), look.alpha, scale) if error else Interval.exactly(0)
    thresholds = _get_thresholds(look, estimand, scale)
    thresholds = Thresholds(thresholds.tolerance * scale, thresholds.margin * scale)
    effect = Effect("bias", size, "in the target's units", thresholds, detail, component=estimand.name)
    if not error or effect.outcome == Outcome.SUSPECT:
        return effect
    return replace(effect, warning=look.evidence.check_tail(estimand.errors, "the error"))
