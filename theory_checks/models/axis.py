"""The values that one parameter, or n, may take."""

from dataclasses import dataclass
from functools import cached_property
from math import isfinite
from numbers import Integral, Real
from textwrap import shorten
from typing import Any, TypeGuard

import numpy as np

from theory_checks.arrays import Array, to_list
from theory_checks.errors import UsageError
lazy from theory_checks.models.strategies import StrategySource
lazy from theory_checks.values import compute_digest

GRID = 100
LARGEST_N = 10_000_000
_MIN_WIDE_RANGE = 1000
"""A range that holds 0 and is wider than this is spaced like a logarithm on each side."""
_ROUNDING_OFFSETS = np.array([-1, 0, 1]) / 2000
"""A quantile is rounded by at most this fraction of the axis."""
_POWERS = [10.0**k for k in range(-30, 31)]


@dataclass(frozen=True)
class Axis:
    values: tuple[Any, ...]
    """Numbers in ascending order, or text and booleans as they were listed. At most GRID of them."""
    simplest: Any
    is_range: bool = False

    @property
    def low(self) -> float:
        return self.values[0]

    @property
    def high(self) -> float:
        return self.values[-1]

    @property
    def is_numeric(self) -> bool:
        return not any(isinstance(x, str | bool) for x in self.values)

    @property
    def holds_numbers(self) -> bool:
        """Whether every value is a number or an array of numbers, and so can be estimated."""
        return self.is_numeric

    def coerce_value(self, x: Any) -> Any:
        """Convert a value from a report or the command line to this axis's type. None if that is impossible."""
        if not self.is_numeric or isinstance(x, str):
            return next((value for value in self.values if str(value) == str(x) or value == x), None)
        if isinstance(self.simplest, int):
            return int(x) if float(x).is_integer() else None
        return float(x)

    def at(self, index: int) -> float:
        """The value for a grid index. Index 0 is the simplest, and the rest run from low to high."""
        return self.values[(index - 1) * len(self.values) // (GRID - 1)] if index else self.simplest

    def get_quantile(self, fraction: float) -> Any:
        """Return the value at this fraction of the axis, rounded to few digits.

        A range is measured half on a linear scale and half on its grid's, which may be logarithmic.
        """
        if not self.is_range:
            return self.values[min(int(fraction * len(self.values)), len(self.values) - 1)]
        if fraction in (0, 1):
            return self.high if fraction else self.low
        below, value, above = np.interp(fraction + _ROUNDING_OFFSETS, self._fractions, self.values).tolist()
        if isinstance(self.low, int):
            return round(value)
        return min(max(_roundest(value, min(value - below, above - value)), self.low), self.high)

    def get_fraction(self, value: Any) -> float:
        """Return the inverse of `get_quantile`."""
        if self.is_range:
            return float(np.interp(value, self.values, self._fractions))
        index = next((index for index, each in enumerate(self.values) if each is value), None)
        return ((self.values.index(value) if index is None else index) + 0.5) / len(self.values)

    @cached_property
    def _fractions(self) -> Array:
        values = np.array(self.values, float)
        linear = (values - self.low) / (self.high - self.low)
        if self.low * self.high > 0:
            return (linear + np.log(values / self.low) / np.log(self.high / self.low)) / 2
        if self.high - self.low > _MIN_WIDE_RANGE:
            stretched = np.arcsinh(values)
            return (linear + (stretched - stretched[0]) / (stretched[-1] - stretched[0])) / 2
        return linear

    def get_shrink_path(self, value: Any) -> list[Any]:
        """The simplest value, some round ones in between, and then `value`. Shrinking tries them in this order."""
        if not self.is_numeric:
            return list(dict.fromkeys([self.simplest, value]))
        low, high = sorted([self.simplest, value])
        between = [x for x in self.values if low < x < high]
        if self.is_range and not isinstance(value, int):
            powers = [x for x in between if abs(x) in _POWERS]
            between = powers if len(powers) > 1 else [x for x in between if _digits(x) == 1] or between
        ordered = sorted(between, key=lambda x: abs(x - self.simplest))
        return list(dict.fromkeys([self.simplest, *ordered, value]))

    def __contains__(self, value: float) -> bool:
        return self.low <= value <= self.high if self.is_range else value in self.values

    def __str__(self) -> str:
        if self.is_range:
            return f"{_short(self.low)} to {_short(self.high)}"
        return ", ".join(map(_short, self.values))


_DEFAULT_STRATEGY_VALUE_COUNT = 25
"""For a model outside an audit. An audit draws as many values as its setting `points`, from its own seed."""
_MAX_STRATEGY_DESCRIPTION_LENGTH = 120
type _Source = StrategySource
"""An alias is lazy. A dataclass evaluates its annotations, which would import Hypothesis in every worker."""


@dataclass(frozen=True, eq=False, kw_only=True)
class StrategyAxis(Axis):
    """Values that Hypothesis drew from a strategy, simplest first. Any other value of the strategy is valid too."""

    source: _Source
    description: str

    __eq__ = object.__eq__  # The values may be arrays.
    __hash__ = object.__hash__

    @classmethod
    def draw(cls, source: StrategySource, seed: int, count: int) -> StrategyAxis:
        values = source.draw_values(seed, min(count, GRID - 1))
        description = shorten(repr(source.strategy), _MAX_STRATEGY_DESCRIPTION_LENGTH, placeholder=" ...")
        return cls(tuple(values), values[0], source=source, description=description)

    @property
    def is_numeric(self) -> bool:
        return all(isinstance(x, Real) and not isinstance(x, bool) for x in self.values)

    @property
    def low(self) -> Any:
        return min(self.values) if self.is_numeric else self.values[0]

    @property
    def high(self) -> Any:
        return max(self.values) if self.is_numeric else self.values[-1]

    @property
    def holds_numbers(self) -> bool:
        try:
            return all(np.asarray(x).dtype.kind in "fiu" for x in self.values)
        except ValueError:  # A ragged sequence.
            return False

    def get_choices(self, value: Any) -> str:
        """Return the text from which the strategy builds `value` again."""
        return self.source.choices_by_digest[self._compute_digest(value)]

    def get_fraction(self, value: Any) -> float:
        """Return the middle of the value's share of the list, or 0 for a value that is not listed."""
        digest = self._compute_digest(value)
        return (self._digests.index(digest) + 0.5) / len(self.values) if digest in self._digests else 0.0

    @cached_property
    def _digests(self) -> list[str]:
        return list(map(self._compute_digest, self.values))

    def _compute_digest(self, value: Any) -> str:
        return compute_digest(self.source.name, value)

    def __contains__(self, value: Any) -> bool:
        return self._compute_digest(value) in self.source.choices_by_digest

    def __str__(self) -> str:
        return f"drawn by Hypothesis from {self.description}"


def is_strategy(value: object) -> TypeGuard[Any]:
    """Whether `value` is a Hypothesis strategy. This does not import Hypothesis."""
    return any(ancestor.__name__ == "SearchStrategy" for ancestor in type(value).__mro__)


def reject_strategies(axes: dict[str, Axis]) -> None:
    """Raise UsageError if a parameter of a study is a strategy."""
    for name, axis in axes.items():
        if isinstance(axis, StrategyAxis):
            raise UsageError(
                f"{name} is a Hypothesis strategy, and a study runs only listed values. List the values of {name}, "
                "or search the strategy with tc.audit."
            )


def build_parameter_axis(name: str, given: object, *, integer: bool = False) -> Axis:
    """A tuple is a range, a list is a set of values, and a number is fixed. A `range` is one of whole numbers."""
    if is_strategy(given):
        raise UsageError(f"{name} cannot be a Hypothesis strategy: only a parameter of tc.model can. Give a range.")
    if isinstance(given, range) and given.step == 1 and len(given) > 1:
        return build_parameter_axis(name, (given[0], given[-1]), integer=True)
    numbers = _numbers(name, given, integer)
    if not isinstance(given, tuple):
        values = sorted(set(numbers))
    elif len(numbers) != 2 or numbers[0] > numbers[1]:
        raise UsageError(f"{name}={given!r} is not a range. Write (low, high), or a list for a set of values.")
    else:
        values = _integer_grid(int(numbers[0]), int(numbers[1])) if integer else _grid(*numbers)
    if len(values) >= GRID:
        raise UsageError(f"{name} has {len(values)} values, and the limit is {GRID - 1}. Give a range instead.")
    simplest = values[0] if integer else min(values, key=_complexity)
    return Axis(tuple(values), simplest, isinstance(given, tuple) and len(values) > 1)


def build_factor_axis(name: str, given: object) -> Axis:
    """For a user's generator, whose parameters may be text or booleans. A whole number arrives as it was written."""
    if is_strategy(given):
        return StrategyAxis.draw(StrategySource(name, given), 0, _DEFAULT_STRATEGY_VALUE_COUNT)
    items = list(given) if isinstance(given, list | np.ndarray) else [given]
    if items and any(isinstance(x, str | bool | np.bool_) for x in items):
        if not all(isinstance(x, str | Real | np.bool_) for x in items):
            raise UsageError(f"{name}={given!r} must hold numbers, text or booleans.")
        values = tuple(dict.fromkeys(x.item() if isinstance(x, np.generic) else x for x in items))
        return Axis(values, values[0])
    return build_parameter_axis(
        name, given, integer=isinstance(given, range) or all(isinstance(x, Integral) for x in items)
    )


def build_size_axis(given: object) -> Axis:
    axis = build_parameter_axis("n", given, integer=True)
    if axis.low < 1 or axis.high > LARGEST_N:
        raise UsageError(f"n={given!r} is outside the limits: n runs from 1 to {LARGEST_N:,}.")
    return axis


def _numbers(name: str, given: object, integer: bool) -> list[float]:
    items = to_list(given)
    if not items or not all(isinstance(x, Real) and isfinite(x) for x in items):
        raise UsageError(f"{name}={given!r} must be a finite number, a range (low, high) or a list of numbers.")
    if integer and any(x != int(x) for x in items):
        raise UsageError(f"{name}={given!r} must hold whole numbers.")
    return [int(x) if integer else float(x) for x in items]


def _integer_grid(low: int, high: int) -> list[float]:
    if high - low < GRID - 1:
        return list(range(low, high + 1))
    spread = np.geomspace(low, high, 75) if low > 0 else np.linspace(low, high, 75)
    # Round numbers and their odd neighbours are where code changes its method.
    landmarks = [x for k in range(1, 8) for x in (10**k, 10**k + 1)] + [low + 1, high - 1]
    return sorted({x for x in [*map(round, spread), *landmarks] if low <= x <= high})


def _grid(low: float, high: float) -> list[float]:
    if low == high:
        return [low]
    if low * high > 0 and not 0.1 < high / low < 10:
        spread = np.geomspace(low, high, 64)
    elif low * high <= 0 and high - low > _MIN_WIDE_RANGE:
        spread = np.sinh(np.linspace(np.arcsinh(low), np.arcsinh(high), 64))
    else:
        spread = np.linspace(low, high, 64)
    inner = {_roundest(x, abs(gap) / 2) for x, gap in zip(spread[1:-1], np.diff(spread), strict=False)}
    smallest = min(map(abs, inner - {0.0}), default=1.0)
    powers = [sign * x for x in _POWERS if x >= smallest for sign in (1, -1) if low <= sign * x <= high]
    landmarks = [0.0, 0.5, 1.0, *powers[:30]]
    return sorted(x for x in {low, high, *inner, *landmarks} if low <= x <= high)


def _short(x: Any) -> str:
    if isinstance(x, str | bool):
        return str(x)
    return f"{x:g}" if float(f"{x:g}") == x else f"{x:.10g}"


def _roundest(x: float, slack: float) -> float:
    """The number with the fewest significant digits within `slack` of x."""
    return next(y for digits in range(1, 18) if abs((y := float(f"{x:.{digits}g}")) - x) <= slack)


def _digits(x: float) -> int:
    return next(digits for digits in range(1, 18) if float(f"{x:.{digits}g}") == x)


def _complexity(x: float) -> tuple[int, int, float]:
    """A sort key: 0, 1 and 0.5 come first, then numbers with few digits, then those near 1."""
    return {0: 0, 1: 1, 0.5: 2}.get(x, 3), _digits(x), abs(np.log(abs(x))) if x else 0
