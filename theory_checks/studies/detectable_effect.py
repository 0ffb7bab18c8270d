"""Find the value of a parameter at which a test reaches a power."""

from dataclasses import dataclass
from math import ceil, floor, sqrt

import numpy as np
from scipy import special

from theory_checks.checks import AuditCheck
from theory_checks.errors import UsageError, build_unknown_name_error
from theory_checks.inference.intervals import compute_proportion_interval
from theory_checks.replications import Scenario
from theory_checks.settings import Settings
from theory_checks.simulation.workers.executor import Executor
from theory_checks.studies.sample_size import INTERVAL_LEVEL, MIN_CALLS, PowerSimulator, Rejections, refine_crossing

_END_CALL_DIVISOR = 30
"""Each end of the range gets `max_calls` over this many calls, to show in which direction the power rises."""
_BISECTION_CALL_DIVISOR = 100
_BISECTION_STEPS = 8
_MIN_RELATIVE_DISTANCE = 1e-6
"""The bisection starts at this share of the range. Its steps narrow the ratio of its bounds to 1.06."""
_MAX_RELATIVE_SPAN = 20
"""The power rises from alpha to the goal within this many widths of the range. A convention."""


@dataclass(frozen=True)
class DetectableEffect:
    """What `find_detectable_effect` found. It is true only if the range holds the answer."""

    effect: float | None
    """The parameter's value at which the test has the power, or None if that lies outside the range."""
    interval: tuple[float | None, float | None]
    """A 95% interval for it. An end that lies outside the range is None."""
    estimator_calls: int
    reason: str
    curve: dict[float, tuple[float, int]]
    """At each value that was tried: the rejection rate, and its replications."""

    def __bool__(self) -> bool:
        return self.effect is not None

    def __repr__(self) -> str:
        return self.reason


@dataclass(frozen=True)
class _Scale:
    """Converts between values and squared distances from `origin`, which play the part of sample sizes."""

    origin: float
    direction: int

    def to_size(self, value: float) -> float:
        return (value - self.origin) ** 2

    def to_value(self, size: float) -> float:
        return self.origin + self.direction * sqrt(size)


def search_effect(parameter: str, check: AuditCheck, settings: Settings, executor: Executor) -> DetectableEffect:
    """Bisect for a first guess. Then repeatedly simulate on both sides of it, and fit a probit curve in the effect."""
    _validate_arguments(parameter, check, settings)
    axis = check.model.axes[parameter]
    theta = {name: other.simplest for name, other in check.model.axes.items()}
    is_integer = isinstance(axis.simplest, int)
    simulator = PowerSimulator(
        check, settings, executor, parameter, lambda x: Scenario.of(int(check.sizes.low), theta | {parameter: x})
    )
    powers = {x: simulator.estimate_power(x, settings.max_calls // _END_CALL_DIVISOR) for x in (axis.low, axis.high)}
    weak, strong = sorted(powers, key=lambda x: (powers[x], abs(x)))
    direction = 1 if strong > weak else -1

    def snap_value(value: float) -> float:
        return min(max(round(value) if is_integer else float(value), axis.low), axis.high)

    near = _MIN_RELATIVE_DISTANCE * abs(strong - weak)
    far = abs(strong - weak)
    for _ in range(_BISECTION_STEPS):
        middle = sqrt(near * far)
        value = snap_value(weak + direction * middle)
        if simulator.estimate_power(value, settings.max_calls // _BISECTION_CALL_DIVISOR) < settings.power:
            near = middle
        else:
            far = middle
    distance, offset = _fit_first_guess(simulator.rejections, weak, abs(strong - weak), settings)
    distance = max(distance, is_integer)
    scale = _Scale(weak - direction * offset, direction)

    def select_values(centre: float, factor: float) -> tuple[float, float]:
        low, high = sorted([scale.to_value(centre / factor), scale.to_value(centre * factor)])
        if is_integer:
            return snap_value(floor(low)), snap_value(ceil(high))
        return snap_value(low), snap_value(high)

    bounds = scale.to_size(weak), scale.to_size(strong)
    crossing, _ = refine_crossing(simulator, (offset + distance) ** 2, bounds, select_values, scale.to_size, settings)
    values: list[float | None] = []
    for size in crossing:
        value = scale.to_value(size)
        if is_integer:
            value = direction * ceil(direction * value)
        values.append(value if bounds[0] <= size <= bounds[1] else None)
    nearer_end = strong if crossing[0] > bounds[0] else weak
    return _build_result(values, direction, nearer_end, crossing[0] > bounds[0], simulator, check, settings)


def _validate_arguments(parameter: str, check: AuditCheck, settings: Settings) -> None:
    axes = check.model.axes
    if parameter not in axes:
        raise build_unknown_name_error("parameter", parameter, axes)
    if not axes[parameter].is_range:
        raise UsageError(f"Give {parameter} the range to search in the model, as in {parameter}=(0, 2).")
    if varying := [name for name, axis in axes.items() if name != parameter and len(axis.values) > 1]:
        raise UsageError(f"Only {parameter} may vary. Give {varying[0]} one value, or a prior.")
    if len(check.sizes.values) > 1 or len(settings.alphas) > 1 or settings.max_calls < MIN_CALLS:
        raise UsageError(f"A detectable effect needs one n, one alpha, and max_calls of {MIN_CALLS} or more.")


def _fit_first_guess(rejections: Rejections, weak: float, width: float, settings: Settings) -> tuple[float, float]:
    """Fit a probit line to all the rejections so far, since any one step of the bisection can err.

    Return how far from `weak` it reaches the power, and how far beyond `weak` it would fall to alpha.
    """
    distances = np.abs(np.array(list(rejections)) - weak)
    hits, counts = np.array(list(rejections.values())).T
    crossings = width * np.geomspace(_MIN_RELATIVE_DISTANCE, 1, 400)
    spans = width * np.geomspace(_MIN_RELATIVE_DISTANCE, _MAX_RELATIVE_SPAN, 200)
    z_null, z_goal = special.ndtri([settings.alphas[0], settings.power])
    z = z_goal + abs(z_goal - z_null) * (distances - crossings[:, None]) / spans[:, None, None]
    loglikelihoods = special.log_ndtr(z) @ hits + special.log_ndtr(-z) @ (counts - hits)
    span_index, crossing_index = np.unravel_index(loglikelihoods.argmax(), loglikelihoods.shape)
    distance = float(crossings[crossing_index])
    return distance, max(float(spans[span_index]) - distance, 0)


def _build_result(
    values: list[float | None],
    direction: int,
    nearer_end: float,
    is_too_weak: bool,
    simulator: PowerSimulator,
    check: AuditCheck,
    settings: Settings,
) -> DetectableEffect:
    effect, *limits = values
    lower, upper = limits[::direction]
    name = simulator.name
    axis = check.model.axes[name]
    calls = simulator.calls.total()
    goal = f"power {settings.power:g} at α={settings.alphas[0]:g} and n={check.sizes}"
    if effect is None:
        power = compute_proportion_interval(*simulator.rejections[nearer_end], INTERVAL_LEVEL)
        reason = (
            f"The value of {name} with {goal} was not found from {axis}: at {name}={nearer_end:g} the power is "
            f"{'only' if is_too_weak else 'already'} {power.value:.3f} (95% interval {power.low:.3f} to "
            f"{power.high:.3f}). Change the range. The power must rise from one end of it to the other."
        )
    else:
        lower_text = f"under {axis.low:g}" if lower is None else f"{lower:.4g}"
        upper_text = f"over {axis.high:g}" if upper is None else f"{upper:.4g}"
        reason = (
            f"{name}={effect:.4g} gives {goal} (95% interval for {name}: {lower_text} to {upper_text}), from "
            f"{calls:,} calls. A test that rejects too often looks powerful, so audit its size too."
        )
    return DetectableEffect(effect, (lower, upper), calls, reason, simulator.get_curve())
