"""From values to positions along an axis, and the ticks that fit on it."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from math import asinh, ceil, floor, inf, log10

from theory_reports.charts.plot import Axis
from theory_reports.formatting import number

Tick = tuple[float, str]
# Differences of numbers larger than this overflow, so they are drawn at the edge.
MAX_ESTIMATE = 1e300
DECADE_STRIDES = (1, 2, 3, 4, 6, 10, 20, 50, 100)


@dataclass(frozen=True)
class Scale:
    axis: Axis
    transform: Callable[[float], float]
    least: float
    most: float
    """The extremes of the data."""
    low: float
    high: float
    """The ends of the axis, transformed and padded."""

    def share(self, value: float) -> float:
        """How far along the axis a value lies, from 0 to 1."""
        share = (self.transform(value) - self.low) / (self.high - self.low)
        return 0 if share < 0 else 1 if share > 1 else share

    def ticks(self, length: float, room: Callable[[str], float]) -> list[Tick]:
        """The densest set of round values whose labels, each needing `room`, do not collide."""
        if self.axis.ticks_from == inf:
            return []
        low = max(self.low, self.transform(self.axis.ticks_from))
        for candidates in self._tick_sets():
            ticks = [(self.share(x), text) for x, text in candidates if low <= self.transform(x) <= self.high]
            fits = all((b - a) * length >= (room(s) + room(t)) / 2 for (a, s), (b, t) in pairwise(ticks))
            if fits and len(ticks) > 1:
                return ticks
        names = self.axis.categories
        return [(self.share(self.least), names[0] if names else number(self.least, 4))]

    def _tick_sets(self) -> Iterator[list[Tick]]:
        if names := self.axis.categories:
            every: list[Tick] = list(enumerate(names))
            yield from (every[::stride] for stride in range(1, len(names)))
            return
        if self.axis.scale != "linear":
            yield from ([(x, _power_text(x)) for x in values] for values in self._powers())
        if self.most > self.least:
            yield from _round_steps(self.least, self.most)

    def _powers(self) -> Iterator[list[float]]:
        symmetric = self.axis.scale == "symlog"
        first = floor(log10(self.axis.linear_below if symmetric else self.least))
        last = ceil(log10(max(-self.least, self.most, self.axis.linear_below if symmetric else 0)))
        if not symmetric and last - first <= 3:
            yield [multiple * 10.0**k for k in range(first, last + 1) for multiple in (1, 2, 5)]
        for stride in DECADE_STRIDES:
            powers = [10.0**k for k in range(first, last + 1) if k % stride == 0]
            # The powers nearest to zero may have no room beside it.
            mirrored = ([*(-x for x in reversed(powers[skip:])), 0, *powers[skip:]] for skip in range(3))
            yield from mirrored if symmetric else [powers]


def get_extremes(values: Iterable[float]) -> list[float]:
    """Return the few `values` that determine a scale of any kind. Panels that share an axis include only these."""
    drawable = [value for value in values if -MAX_ESTIMATE < value < MAX_ESTIMATE]
    positive = [value for value in drawable if value > 1 / MAX_ESTIMATE]
    return [extreme(group) for group in (drawable, positive) if group for extreme in (min, max)]


def fit(axis: Axis, values: Iterable[float]) -> Scale:
    transform = _transform(axis)
    if axis.categories:
        last = len(axis.categories) - 1
        return Scale(axis, transform, 0, last, -0.6, last + 0.6)
    floor_ = 1 / MAX_ESTIMATE if axis.scale == "log" else -MAX_ESTIMATE
    usable = [value for value in (*values, *axis.include) if floor_ < value < MAX_ESTIMATE] or [1]
    least, most = min(usable), max(usable)
    low, high = transform(least), transform(most)
    if high - low <= max(1e-13 * abs(high), 1 / MAX_ESTIMATE):
        most, padding = least, max(abs(high), 1)
    else:
        padding = 0.05 * (high - low)
    return Scale(axis, transform, least, most, low - padding, high + padding)


def _transform(axis: Axis) -> Callable[[float], float]:
    if axis.scale == "log":
        return lambda value: log10(value) if value > 0 else -inf
    if axis.scale == "symlog":
        return lambda value: asinh(max(-MAX_ESTIMATE, min(value / axis.linear_below, MAX_ESTIMATE)))
    return float


def _round_steps(least: float, most: float) -> Iterator[list[Tick]]:
    exponent = floor(log10(most - least)) - 1
    for step in (multiple * 10.0**exponent for multiple in (2, 5, 10, 20, 50)):
        digits = max(1, floor(log10(max(-least, most, step))) - exponent + 1)
        indices = range(floor(least / step), ceil(most / step) + 1)
        if len(indices) <= 9:
            yield [(i * step, number(i * step, max(digits, 3))) for i in indices]


def _power_text(value: float) -> str:
    return number(value) if value == 0 or 0.01 <= abs(value) <= 5000 else f"{value:.0e}"
