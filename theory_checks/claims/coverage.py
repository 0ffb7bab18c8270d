"""The interval covers at least as often as it says."""

from dataclasses import replace

import numpy as np
from scipy import special

from theory_checks.claims.claim import (
    Diagnostics,
    EstimatorClaim,
    SequentialRule,
)
from theory_checks.claims.figures import ZIP_INTERVAL_COUNT, build_zip_plots
from theory_checks.inference.effects import Effect, Outcome, ScenarioResult
from theory_checks.inference.look import Estimand, Look
from theory_checks.inference.measures import Performance
from theory_checks.inference.scan import Score, Side, build_rate_score
from theory_checks.settings import get_probability_thresholds
from theory_reports.document import PROBABILITY_UNIT


class Coverage(EstimatorClaim):
    name = "coverage"
    statement = "The interval covers the target at least as often as its nominal level."
    formula = r"\operatorname{P}(L \le \tau(\theta) \le U) \ge 1 - \alpha"
    rule = SequentialRule(bounded=True)
    columns = ("low", "high")
    measure_names = ("coverage", "interval-width")
    supports_tables = True
    has_scores = True
    two_sided = False

    def compute_effects(self, look: Look) -> list[Effect]:
        return [compute_coverage_effect(look, x) for x in look.estimands()]

    def compute_scores(self, look: Look) -> list[Score]:
        level = look.settings.level
        thresholds = look.settings.resolve_thresholds(get_probability_thresholds(level))
        side: Side = "both" if self.two_sided else "below"
        return [
            build_rate_score(
                "coverage error", Performance(look, x).covers(x.truth), level, thresholds, side, x.name, "coverage"
            )
            for x in look.estimands()
        ]

    def count_diagnostic_replications(self, result: ScenarioResult) -> int:
        return ZIP_INTERVAL_COUNT

    def diagnose(self, look: Look, result: ScenarioResult) -> Diagnostics:
        table = look.table
        hints: list[str] = []
        if result.outcome == Outcome.SUSPECT and len(table):
            hints += filter(None, (_explain_misses(look, estimand) for estimand in look.estimands()))
            z = special.ndtri((1 + look.settings.level) / 2)
            if np.allclose(table.values(column="high") - table.values(), z * table.values(column="se"), atol=0):
                hints.append(
                    f"The interval judged is the estimate ± {z:.3g} SE. To judge another, return a tc.Estimate."
                )
        return Diagnostics(hints, zip_plots=build_zip_plots(look))


def _explain_misses(look: Look, estimand: Estimand) -> str:
    """Say so if the interval would cover well enough once it was moved by the median error of its midpoint."""
    performance = Performance(look, estimand)
    offset = np.median((performance.column("low") + performance.column("high")) / 2 - estimand.truth)
    miss_rate = 1 - performance.covers(estimand.truth).mean()
    moved_miss_rate = 1 - performance.covers(estimand.truth + offset).mean()
    nominal_rate = 1 - look.settings.level
    if not np.isfinite(offset) or miss_rate < 2 * nominal_rate:
        return ""
    subject = f"The interval for {estimand.name}" if estimand.name else "The interval"
    if moved_miss_rate - nominal_rate < (miss_rate - nominal_rate) / 2:
        return f"{subject} misses mainly because it is off centre, by {offset:+.2g}: reduce the estimator's bias."
    return f"{subject} is too narrow: it would still miss too often if it were centred."


def compute_coverage_effect(look: Look, x: Estimand) -> Effect:
    level, of = look.settings.level, f" for {x.name}" if x.name else ""
    coverage = look.evidence.bound_proportion(Performance(look, x).covers(x.truth))
    detail = f"the interval covers {coverage.value:.2%} of the time, where {100 * level:g}% was claimed"
    is_wide = coverage.low > level and 1 - coverage.value < (1 - level) / 10
    where = f" at {look.table.scenario}" if str(look.table.scenario) else ""
    caveat = f"The interval{of} is far wider than it need be: it covers {coverage.value:.2%} of the time{where}."
    thresholds = look.settings.resolve_thresholds(get_probability_thresholds(level))
    effect = Effect("coverage error", coverage - level, PROBABILITY_UNIT, thresholds, detail, "below", x.name)
    return replace(effect, caveat=caveat) if is_wide else effect
