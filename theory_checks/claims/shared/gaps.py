"""The largest gap between two sets of estimates that should be equal, beyond what rounding explains."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from theory_checks.arrays import Array
from theory_checks.inference.effects import Effect
from theory_checks.inference.intervals import Interval, compute_robust_sd
from theory_checks.inference.look import Estimand, Look
from theory_checks.models.target import Target
from theory_checks.settings import ROUNDING, Thresholds

ESTIMATE_GAP = "largest gap"
"""The name of the effect that compares two estimates. Baselines match effects by name."""
ACCURACY = 1e-6
"""The relative accuracy of an optimiser, for a value that has no sampling variation to serve as a unit."""
_FAR = 10
"""An estimate is far out at this many sd from the median."""


@dataclass(frozen=True)
class Gaps:
    sizes: Array
    """The gap on each sample, less the allowance for rounding."""
    unit: str
    is_exact: bool = False
    """Whether the values are constant, so that no tolerance in sd applies."""

    def exceeds(self, tolerance: float) -> Array:
        """Return, for each sample, whether its gap is beyond `tolerance`."""
        return self.sizes > (0 if self.is_exact else tolerance)


def compute_data_rounding(look: Look, magnitude: str = "magnitude") -> Array:
    """How far rounding each sample can move a smooth estimator, in units of its sd."""
    largest, spread = look.table.values(magnitude)
    spread = np.where(spread > ROUNDING * largest, spread, spread.max() or largest.max() or 1)
    return ROUNDING * np.sqrt(look.table.scenario.n) * largest / spread


def compute_shape_rounding(target: Target, rounding: Array) -> Array:
    """The rounding error of a skewness or kurtosis. At the smallest n they are constants, with no sd to use."""
    return 16 * rounding * (target.label in ("skew", "kurtosis"))


def compute_largest_gap(
    look: Look, x: Estimand, expected: Array, allowance: Array, rounding: Array, tolerance: float
) -> Effect:
    """The effect of the worst sample. `allowance` is in the estimates' units, `rounding` and `tolerance` in sd."""
    other_sds = (compute_robust_sd(y.estimates) for y in look.estimands() if y.position != x.position)
    gaps = measure_gaps_in_sd(x.estimates, expected, allowance, rounding, other_sds)
    return build_gap_effect(gaps, x.estimates, expected, look.settings.get_tolerance(tolerance), x.name)


def measure_gaps_in_sd(
    actual: Array, expected: Array, allowance: Array, rounding: Array, other_sds: Iterable[float]
) -> Gaps:
    """Return the gaps in units of the values' sd. `other_sds` are those of the output's other estimands."""
    # Use the smaller sd, so that an estimator's own noise does not widen its tolerance.
    sd = min(filter(None, (compute_robust_sd(actual), compute_robust_sd(expected))), default=0.0)
    median = np.median(expected)
    distance = np.abs(expected - median)
    if _is_mostly_one_value(actual) or _is_mostly_one_value(expected):
        # Its sd may be that of an optimiser's noise, so the value and the other estimands set the accuracy.
        larger_sds = [other for other in other_sds if other > sd / ACCURACY]
        allowance = allowance + ACCURACY * (np.abs(expected) * (not sd) + min(larger_sds, default=0))
    excess = np.abs(actual - expected) - allowance - (sd + distance) * rounding
    if not sd:
        return Gaps(excess / np.where(expected, np.abs(expected), 1), "of the value", is_exact=True)
    # Where both are outliers, the fit is ill-conditioned, and a gap matters only relative to that distance.
    outlier_unit = np.minimum(distance, np.abs(actual - median)) / _FAR
    return Gaps(excess / np.maximum(sd, outlier_unit), "sd")


def build_gap_effect(
    gaps: Gaps, actual: Array, expected: Array, tolerance: float, estimand: str | None, part: str | None = None
) -> Effect:
    """Return the effect of the sample with the largest gap. `part` names what was compared, unless the estimate."""
    row = int(gaps.sizes.argmax())
    size = Interval.exactly(max(float(gaps.sizes[row]), 0))
    limit = 0.0 if gaps.is_exact else tolerance
    name = f"largest gap in the {part}" if part else ESTIMATE_GAP
    suffix = f" as the {part}" if part else ""
    detail = f"one sample gives {actual[row]:.12g}{suffix}, where {expected[row]:.12g} was expected"
    return Effect(name, size, gaps.unit, Thresholds(limit, limit or ROUNDING), detail, "above", estimand, row=row)


def _is_mostly_one_value(values: Array) -> bool:
    return not np.ptp(np.quantile(values, [0.25, 0.75]))
