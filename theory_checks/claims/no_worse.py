"""The MSE is no larger than the reference's, on the same samples."""

from collections.abc import Iterator

from theory_checks.arrays import Array
from theory_checks.claims.claim import EstimatorClaim, SequentialRule
from theory_checks.inference.effects import Effect
from theory_checks.inference.look import Look
from theory_checks.inference.scan import Score, compute_relative_excess
from theory_checks.replications import REFERENCE
from theory_checks.settings import VARIANCE_THRESHOLDS

_EFFECT = "excess MSE"
_UNIT = "of the reference's"


class NoWorse(EstimatorClaim):
    name = "no-worse"
    statement = "The estimator's mean squared error is no larger than the reference's."
    formula = r"\operatorname{E}(T - \tau)^2 \le \operatorname{E}(T_\mathrm{ref} - \tau)^2"
    rule = SequentialRule()
    measure_names = ("bias", "empirical-se", "mse", "reference-mse", "relative-precision")
    compares = True
    supports_tables = True
    has_scores = True

    def compute_effects(self, look: Look) -> list[Effect]:
        evidence = look.evidence
        thresholds = look.settings.resolve_thresholds(VARIANCE_THRESHOLDS)
        effects = []
        for name, squares, reference_squares in _pair_squared_errors(look):
            excess = evidence.bound_ratio(squares, reference_squares) - 1
            mse, reference_mse = (evidence.estimate_mean(values)[0] for values in (squares, reference_squares))
            detail = f"the MSE is {mse:.3g}, and the reference's is {reference_mse:.3g}"
            # An unseen tail only raises an MSE, so it matters only on the side that appears to be smaller.
            if excess.low > thresholds.tolerance:
                warning = evidence.check_tail(reference_squares, "the reference's squared error")
            else:
                warning = evidence.check_tail(squares, "the squared error")
            effects.append(Effect(_EFFECT, excess, _UNIT, thresholds, detail, "above", name, warning))
        return effects

    def compute_scores(self, look: Look) -> list[Score]:
        thresholds = look.settings.resolve_thresholds(VARIANCE_THRESHOLDS)
        return [
            Score(_EFFECT, compute_relative_excess(squares, references), _UNIT, thresholds, "above", name, variance=0)
            for name, squares, references in _pair_squared_errors(look)
        ]


def _pair_squared_errors(look: Look) -> Iterator[tuple[str | None, Array, Array]]:
    table = look.table
    return zip(table.estimands, table.errors() ** 2, table.errors(REFERENCE) ** 2, strict=True)
