"""Two-sided confidence intervals at very small levels, and measures of spread and tail weight."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from math import exp, inf, log, sqrt

import numpy as np
from scipy import special

from theory_checks.arrays import Array
from theory_checks.settings import ROUNDING

SEARCH_LEVEL = 2e-3
"""The two-sided level of a search in one scenario, so that a defect at the margin passes once in 1,000 runs."""
MAX_TAIL_SIZE = 50
"""The number of extreme values in Hill's index, whose relative standard error is then 1/√50."""
HEAVY_TAIL_INDEX = 0.5
"""The Hill index from which the variance is infinite."""
NORMAL_IQR = 1.349
"""The interquartile range of the standard normal distribution."""
_VALUES_PER_TAIL_VALUE = 10
_MIN_TIES_AT_BOUND = 10
"""If the largest value occurs this often, the values are bounded counts and the tail is not heavy."""
_TIE_RTOL = 1e-9
_UNSEEN_RATIO = 3.0
"""Outcomes not yet seen are assumed to lie within this multiple of the furthest one seen.
benchmarks/calibration/false_passes.py measures how well that holds."""
_MAX_TAIL_INDEX = 0.8
"""The mean of a tail diverges at an index of 1, so it is capped at 5 times the furthest value."""
_MAX_LOG_UNSEEN_RATIO = 9
"""It only prevents an overflow. benchmarks/calibration/tables.py measures both limits."""
_DOMINANT_SHARE = 0.03
"""Unless one value holds this share of the sum of squares, the tail is too light for its index to matter."""


@dataclass(frozen=True)
class Interval:
    value: float
    low: float
    high: float
    mcse: float = 0.0

    @classmethod
    def exactly(cls, value: float) -> Interval:
        return cls(value, value, value)

    @property
    def width(self) -> float:
        return self.high - self.low

    def __add__(self, shift: float) -> Interval:
        return Interval(self.value + shift, self.low + shift, self.high + shift, self.mcse)

    def __sub__(self, shift: float) -> Interval:
        return self + -shift

    def __truediv__(self, unit: float) -> Interval:
        return Interval(self.value / unit, self.low / unit, self.high / unit, self.mcse / unit)

    def __or__(self, other: Interval) -> Interval:
        """Return this interval, widened to contain the other."""
        return Interval(self.value, min(self.low, other.low), max(self.high, other.high), self.mcse)

    def __abs__(self) -> Interval:
        return Interval(abs(self.value), max(self.low, -self.high, 0), max(-self.low, self.high), self.mcse)

    def transform(self, increasing: Callable[[float], float]) -> Interval:
        value = increasing(self.value)
        return Interval(value, increasing(self.low), increasing(self.high), increasing(self.value + self.mcse) - value)


def compute_mean_interval(values: Array, alpha: float, spread: float = 0.0, size: int | None = None) -> Interval:
    """Return Student's interval, widened on each side for skew and for outcomes not yet seen.

    Those are taken to lie within a few times the furthest one seen on that side, or `spread` if that is further.
    With `size`, it is the interval that so many replications like these would give.
    """
    size = size or len(values)
    mean = float(values.mean())
    deviations = values - mean
    squares = deviations * deviations
    variance = float(squares.sum()) / (len(values) - 1)
    z = -float(special.stdtrit(size - 1, alpha / 2))
    skew_shift = 0.0
    if variance:  # Hall's correction of the t statistic.
        skew_shift = (2 * z * z + 1) * float(squares @ deviations) / len(values) / (6 * variance * size)

    unseen_ratio = _UNSEEN_RATIO
    if squares.max() > _DOMINANT_SHARE * squares.sum():
        unseen_ratio = max(_UNSEEN_RATIO, _extrapolate_tail(values))

    def compute_half_width(furthest: float) -> float:
        """Return that of the empirical likelihood interval, if mass may be put as far out as `bound`."""
        bound = unseen_ratio * max(furthest, spread)
        if bound * z > sqrt(variance * size):
            return z * z * bound / (2 * size) + variance / (2 * bound)
        return z * sqrt(variance / size)

    below = compute_half_width(-float(deviations.min())) + max(-skew_shift, 0)
    above = compute_half_width(float(deviations.max())) + max(skew_shift, 0)
    return Interval(mean, mean - below, mean + above, sqrt(variance / size))


def _extrapolate_tail(values: Array) -> float:
    """Return the mean of a Pareto tail beyond the furthest value, as a multiple of that value: 1 / (1 - index).

    Where that mean does not exist, return the geometric mean, exp(index). The index is Hill's, plus its standard error.
    """
    index = (compute_hill_index(values) or 0) * (1 + 1 / sqrt(get_tail_size(len(values))))
    return max(1 / (1 - min(index, _MAX_TAIL_INDEX)), exp(min(index, _MAX_LOG_UNSEEN_RATIO)))


def compute_proportion_interval(hit_count: int, size: int, alpha: float) -> Interval:
    """Return the Clopper–Pearson interval."""
    share = hit_count / size
    miss_count = size - hit_count
    low = float(special.betaincinv(hit_count, miss_count + 1, alpha / 2)) if hit_count else 0.0
    high = float(special.betainccinv(hit_count + 1, miss_count, alpha / 2)) if miss_count else 1.0
    return Interval(share, low, high, sqrt(share * (1 - share) / size))


def compute_quantile_interval(values: Array, probability: float, alpha: float) -> Interval:
    """Return an interval from order statistics, which is exact for any distribution."""
    size = len(values)
    ordered = np.concatenate([[-inf], np.sort(values), [inf]])
    low_rank = _find_lower_rank(size, probability, alpha)
    high_rank = size + 1 - _find_lower_rank(size, 1 - probability, alpha)
    quantile = ordered[int(np.ceil(probability * size))]
    return Interval(float(quantile), float(ordered[low_rank]), float(ordered[high_rank]))


@lru_cache(maxsize=1024)
def _find_lower_rank(size: int, probability: float, alpha: float) -> int:
    return int(np.sum(special.bdtr(np.arange(size), size, probability) <= alpha / 2))


def compute_kolmogorov_distance(sorted_cdf: Array, probabilities: Array | None = None) -> float:
    """Return a sample's distance from a distribution function. Its values may have unequal probabilities."""
    size = len(sorted_cdf)
    steps = np.arange(size + 1) / size if probabilities is None else np.concatenate([[0], probabilities.cumsum()])
    return float(max((steps[1:] - sorted_cdf).max(), (sorted_cdf - steps[:-1]).max()))


def compute_kolmogorov_interval(distance: float, size: int, alpha: float) -> Interval:
    """Return the interval that the Dvoretzky–Kiefer–Wolfowitz inequality gives."""
    half_width = sqrt(log(2 / alpha) / (2 * size))
    return Interval(distance, max(distance - half_width, 0), distance + half_width)


def get_tail_size(size: int) -> int:
    return max(min(MAX_TAIL_SIZE, size // _VALUES_PER_TAIL_VALUE), 1)


def compute_hill_index(values: Array) -> float | None:
    """Return the tail index of the distances from the median, or None while too few of them are non-zero."""
    middle = len(values) // 2
    tail_size = get_tail_size(len(values))
    distances = np.abs(values - np.partition(values, middle)[middle])
    tail = np.partition(distances, -tail_size - 1)[-tail_size - 1 :]
    if tail[0] <= 0:
        return None
    if np.sum(tail >= tail.max() * (1 - _TIE_RTOL)) >= _MIN_TIES_AT_BOUND:
        return 0.0
    return float(np.log(tail[1:] / tail[0]).mean())


def compute_robust_sd(values: Array) -> float:
    """Return a scale that exists without a variance: from the quartiles, or the sd where they are tied."""
    low, high = np.quantile(values, [0.25, 0.75])
    if high - low > ROUNDING * abs(low):
        return float(high - low) / NORMAL_IQR
    return float(np.std(values - low))
