"""Pool the evidence of neighbouring points of a scan: the worst windows, a bound, a region and curves.

Each point has a position in the unit cube, with one coordinate for each axis that varies. A window is an interval of
one coordinate. benchmarks/calibration/ranges.py measures what these constants find.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import log, sqrt
from typing import Literal, NamedTuple

import numpy as np
from scipy import special

from theory_checks.arrays import Array
from theory_checks.inference.effects import round_up
from theory_checks.inference.intervals import SEARCH_LEVEL
from theory_checks.settings import Thresholds

type Side = Literal["both", "above", "below"]

_MAX_DEPTH = 7
"""The narrowest window is 1/128 of an axis."""
_STEPS_PER_WIDTH = 4
"""Windows of one width overlap by three quarters."""
_MAX_SHARED_WIDTH = 0.5
"""Two windows are distinct candidates if they share less than this of the narrower one."""
_BOUND_PARTS = {1: "the whole range", 2: "any half of one range", 8: "any eighth"}
_SIGNIFICANT_Z = 3.0
_CURVE_BIN_COUNT = 16
_MIN_POINTS_PER_BIN = 2


@dataclass(frozen=True)
class Score:
    """A number for each replication whose mean is 0 under a claim. Its scale does not depend on the scenario."""

    name: str
    values: Array
    unit: str
    thresholds: Thresholds
    side: Side = "both"
    component: str | None = None
    variance: float = 1.0
    """Under the claim, for normal errors. A window's variance is taken to be at least this."""
    to_effect: Callable[[Array], Array] = np.asarray
    """An increasing function from the mean score to the effect, if they differ."""
    ideal: tuple[str, float] | None = None
    """The quantity that a curve shows, and its value where the effect is 0."""


def build_rate_score(
    name: str, hits: Array, claimed: float, thresholds: Thresholds, side: Side, component: str | None, quantity: str
) -> Score:
    variance = claimed * (1 - claimed)
    return Score(
        name, hits - claimed, "in probability", thresholds, side, component, variance, ideal=(quantity, claimed)
    )


def standardise_errors(errors: Array) -> tuple[Array, float]:
    """Divide each error by the sd of the others, which keeps a mean of 0 however skewed they are.

    Also return the typical scale. Where the others are constant, the size of the errors serves.
    """
    count = len(errors)
    squares = (errors - errors.mean()) ** 2
    variances = (squares.sum() - squares * count / (count - 1)) / (count - 2)
    fallback = float(np.sqrt(np.mean(errors**2))) or 1.0
    scales = np.where(variances > 1e-12 * squares.max(), np.sqrt(np.abs(variances)), fallback)
    return errors / scales, float(np.median(scales))


def compute_relative_excess(values: Array, references: Array) -> Array:
    """Return `values - references` over the mean of the other replications' references."""
    others = (references.sum() - references) / (len(references) - 1)
    scales = np.where(others > 0, others, (values + references).mean() or 1.0)
    return (values - references) / scales


class Window(NamedTuple):
    axis: int
    low: float
    high: float
    score_index: int
    sign: int
    z: float
    """The standard errors by which its mean exceeds the tolerance."""

    @property
    def width(self) -> float:
        return self.high - self.low

    @property
    def adjusted_z(self) -> float:
        """`z` less what the best of so many windows of this width gains by chance."""
        return self.z - sqrt(2 * log(1 / self.width))

    def overlaps(self, other: Window) -> bool:
        shared_width = min(self.high, other.high) - max(self.low, other.low)
        return self.axis == other.axis and shared_width >= _MAX_SHARED_WIDTH * min(self.width, other.width)


class Means(NamedTuple):
    """For each group of points and each score."""

    values: Array
    errors: Array
    tolerances: Array


@dataclass(frozen=True, eq=False)
class ScanTable:
    """A row for each point, and a column for each score."""

    scores: Sequence[Score]
    """Those of one point, for their descriptions."""
    positions: Array
    counts: Array
    sums: Array
    square_sums: Array
    tolerances: Array

    @classmethod
    def from_scores(cls, positions: Sequence[Array], scores: Sequence[Sequence[Score]]) -> ScanTable:
        values = [np.array([score.values for score in point_scores]) for point_scores in scores]
        return cls(
            scores[0],
            np.array(positions),
            np.array([matrix.shape[1] for matrix in values]),
            np.array([matrix.sum(axis=1) for matrix in values]),
            np.array([(matrix**2).sum(axis=1) for matrix in values]),
            np.array([[score.thresholds.tolerance for score in point_scores] for point_scores in scores]),
        )

    def compute_means(self, groups: Array) -> Means:
        """`groups` has a row of booleans for each group. An empty group has an infinite error."""
        weights = groups.astype(float)
        counts = (weights @ self.counts)[:, None]
        divisors = np.maximum(counts, 1)
        means = weights @ self.sums / divisors
        variances = np.maximum(weights @ self.square_sums / divisors - means**2, [x.variance for x in self.scores])
        errors = np.where(counts > 0, np.sqrt(np.maximum(variances, 1e-300) / divisors), np.inf)
        return Means(means, errors, weights @ (self.tolerances * self.counts[:, None]) / divisors)

    def compute_z(self, groups: Array) -> tuple[Array, Array, Array]:
        """Return each group's largest z over the scores, with that score's index and the sign of its mean."""
        means = self.compute_means(groups)
        signs = self._get_signs(means.values)
        z = np.where(np.isfinite(means.errors), (signs * means.values - means.tolerances) / means.errors, -np.inf)
        rows = np.arange(len(z))
        indices = z.argmax(axis=1)
        return z[rows, indices], indices, signs[rows, indices]

    def rank_windows(self, included: Array | None = None) -> list[Window]:
        """Return the windows of every axis, worst first. With `included`, only those points count."""
        bounds = _list_window_bounds()
        windows: list[Window] = []
        for axis, coordinates in enumerate(self.positions.T):
            groups = (bounds[:, :1] <= coordinates) & (coordinates <= bounds[:, 1:])
            z, indices, signs = self.compute_z(groups if included is None else groups & included)
            rows = zip(*bounds.T.tolist(), indices.tolist(), signs.tolist(), z.tolist(), strict=True)
            windows += (Window(axis, *row) for row in rows)
        return sorted(windows, key=lambda window: -window.z)

    def select_points(self, axis: int, low: float, high: float) -> Array:
        return (low <= self.positions[:, axis]) & (self.positions[:, axis] <= high)

    def compute_contrast(self, first: Array, second: Array, score_index: int, sign: int) -> float:
        """Return the standard errors by which the first group of points is worse than the second."""
        means = self.compute_means(np.array([first, second]))
        values = means.values[:, score_index]
        return float(sign * (values[0] - values[1]) / np.hypot(*means.errors[:, score_index]))

    def describe_bound(self) -> str:
        """State what the scan shows about the mean effect over the whole range, and over its parts."""
        clauses = []
        score_index = None
        for part_count, label in _BOUND_PARTS.items():
            means = self.compute_means(self._split_axes(part_count))
            if not np.isfinite(means.errors).all():
                break
            half_widths = -special.ndtri(SEARCH_LEVEL / 2) * means.errors
            lows = (means.values - half_widths).min(axis=0)
            highs = (means.values + half_widths).max(axis=0)
            bounds = [_bound_effect(*each) for each in zip(self.scores, lows, highs, strict=True)]
            if score_index is None:
                score_index = int(np.argmax(np.divide(bounds, [x.thresholds.margin for x in self.scores])))
            if np.isfinite(bounds[score_index]):
                clauses.append(f"{_format_bound(self.scores[score_index], bounds[score_index])} over {label}")
        if not clauses or score_index is None:
            return ""
        score = self.scores[score_index]
        name = f"{score.name} of {score.component}" if score.component else score.name
        return f"On {self.counts.sum():,} samples across the ranges, the average {name} is {', '.join(clauses)}."

    def find_region(self, score_index: int, sign: int) -> list[tuple[float, float]]:
        """Return the interval of each axis within which the score shows a defect."""
        region = [(0.0, 1.0)] * self.positions.shape[1]
        included = np.ones(len(self.counts), bool)
        remaining_axes = list(range(len(region)))
        while remaining_axes:
            intervals = {axis: self._find_interval(axis, included, score_index, sign) for axis in remaining_axes}
            masks = {axis: self.select_points(axis, *interval) for axis, interval in intervals.items()}
            contrasts = {
                axis: self.compute_contrast(included & mask, included & ~mask, score_index, sign)
                for axis, mask in masks.items()
            }
            axis = max(contrasts, key=contrasts.__getitem__)
            if contrasts[axis] < _SIGNIFICANT_Z:
                break
            region[axis] = intervals[axis]
            included &= masks[axis]
            remaining_axes.remove(axis)
        return region

    def is_defect_everywhere(self, score_index: int, sign: int, part_count: int) -> bool:
        means = self.compute_means(self._split_axes(part_count))
        z = (sign * means.values - means.tolerances) / means.errors
        return bool((z[:, score_index] > _SIGNIFICANT_Z).all())

    def compute_curve(self, axis: int, score_index: int) -> tuple[Array, Array, Array, Array]:
        """Return the centre of each bin of an axis, and the effect there with its 95% interval."""
        bin_count = int(np.clip(len(self.counts) // _MIN_POINTS_PER_BIN, 1, _CURVE_BIN_COUNT))
        groups = self._split_axis(axis, bin_count)
        is_filled = groups.any(axis=1)
        means = self.compute_means(groups[is_filled])
        values = means.values[:, score_index]
        half_widths = special.ndtri(0.975) * means.errors[:, score_index]
        to_effect = self.scores[score_index].to_effect
        centres = (np.arange(bin_count)[is_filled] + 0.5) / bin_count
        return centres, to_effect(values), to_effect(values - half_widths), to_effect(values + half_widths)

    def _get_signs(self, means: Array) -> Array:
        sides = np.array([{"above": 1, "below": -1, "both": 0}[score.side] for score in self.scores])
        return np.where(sides, sides, np.where(means < 0, -1, 1))

    def _split_axis(self, axis: int, part_count: int) -> Array:
        parts = np.minimum(self.positions[:, axis] * part_count, part_count - 1).astype(int)
        return parts == np.arange(part_count)[:, None]

    def _split_axes(self, part_count: int) -> Array:
        return np.concatenate([self._split_axis(axis, part_count) for axis in range(self.positions.shape[1])])

    def _find_interval(self, axis: int, included: Array, score_index: int, sign: int) -> tuple[float, float]:
        """Find where the mean is over half of its peak, then extend that to wherever it exceeds the margin."""
        order = np.flatnonzero(included)[np.argsort(self.positions[included, axis])]
        sums = sign * self.sums[order, score_index]
        counts = self.counts[order]
        margin = self.scores[score_index].thresholds.margin

        def select(start: int, stop: int) -> Array:
            return np.isin(np.arange(len(self.counts)), order[start:stop])

        wide_start, wide_stop = _find_largest_sum(sums - margin * counts)
        start, stop = wide_start, wide_stop
        for _ in range(3):  # The height and the interval depend on each other, and settle in a few rounds.
            height = sums[start:stop].sum() / counts[start:stop].sum()
            start, stop = _find_largest_sum(sums - height / 2 * counts)
        core = select(start, stop)
        start = min(start, wide_start)
        stop = max(stop, wide_stop)
        coordinates = self.positions[order, axis]
        # An end that is not shown to be better belongs to the region.
        is_low_open = self.compute_contrast(core, select(0, start), score_index, sign) < _SIGNIFICANT_Z
        is_high_open = self.compute_contrast(core, select(stop, len(order)), score_index, sign) < _SIGNIFICANT_Z
        return 0.0 if is_low_open else coordinates[start], 1.0 if is_high_open else coordinates[stop - 1]


def select_distinct_windows(windows: Sequence[Window], count: int) -> list[Window]:
    selected: list[Window] = []
    for window in windows:
        if len(selected) == count:
            break
        if not any(window.overlaps(other) for other in selected):
            selected.append(window)
    return selected


def _list_window_bounds() -> Array:
    bounds = []
    for depth in range(_MAX_DEPTH + 1):
        width = 2.0**-depth
        starts = np.arange(_STEPS_PER_WIDTH * (2**depth - 1) + 1) * width / _STEPS_PER_WIDTH
        bounds.append(np.column_stack([starts, starts + width]))
    return np.concatenate(bounds)


def _find_largest_sum(values: Array) -> tuple[int, int]:
    """Return the start and the stop of the non-empty slice with the largest sum."""
    totals = np.concatenate([[0], values.cumsum()])
    stop = int((totals[1:] - np.minimum.accumulate(totals[:-1])).argmax()) + 1
    return int(totals[:stop].argmin()), stop


def _bound_effect(score: Score, low: float, high: float) -> float:
    """Return how far the effect may be on a side that the claim does not allow."""
    low, high = score.to_effect(np.array([low, high]))
    return max({"above": high, "below": -low, "both": max(high, -low)}[score.side], 0)


def _format_bound(score: Score, bound: float) -> str:
    number = f"{round_up(bound):g}" if bound else "0"
    relation = {"both": f"within ±{number}", "above": f"at most {number}", "below": f"at least -{number}"}[score.side]
    return f"{relation} {score.unit}".rstrip()
