"""Find the sample size at which a test reaches a power."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from math import ceil, floor, sqrt
from typing import Any, cast

import numpy as np
from scipy import special

from theory_checks.checks import AuditCheck
from theory_checks.claims.claim import EstimatorClaim
from theory_checks.errors import ModelError, UsageError
from theory_checks.inference.intervals import compute_proportion_interval
from theory_checks.inference.look import Look
from theory_checks.replications import Scenario
from theory_checks.settings import Settings
from theory_checks.simulation.context import SimulationContext, run_steps
from theory_checks.simulation.preflight import run_preflight
from theory_checks.simulation.simulator import ReplicationError, Simulator
from theory_checks.simulation.streams import Stream
from theory_checks.simulation.workers.executor import Executor

Rejections = dict[float, tuple[int, int]]
"""The rejections and the calls at each value."""
_ROUNDS = ((0.08, 1.3), (0.2, 1.25), (0.45, 1.15), (1, 1.1))
"""For each round: its share of the remaining calls, and the factor between the guess and the two sizes tried."""
_FIT_WINDOW = 1.5
"""The power curve is fitted only to the sizes within this factor of the guess."""
_MAX_STEP = 2
"""One round changes the guess by at most this factor."""
_BISECTION_RATIO = 1.2
"""The bisection ends when its bounds are within this factor, which is less than the first round's."""
_BISECTION_CALL_DIVISOR = 100
"""Each step of the bisection makes `max_calls` over this many calls."""
MIN_CALLS = 500
"""It gives each step of the bisection five calls."""
_FAILURE_LEVEL = 1e-3
"""The level of the test that the failure rate exceeds `allow_failures`."""
INTERVAL_LEVEL = 0.05


@dataclass(frozen=True)
class SampleSize:
    """What `sample_size` found. It is true only if the range holds the answer."""

    n: int | None
    """The smallest sample size that has the power, or None if that lies outside the range."""
    interval: tuple[int | None, int | None]
    """A 95% interval for it. An end that lies outside the range is None."""
    estimator_calls: int
    reason: str
    curve: dict[int, tuple[float, int]]
    """At each size that was tried: the rejection rate, and its replications."""

    def __bool__(self) -> bool:
        return self.n is not None

    def __repr__(self) -> str:
        return self.reason


class PowerSimulator:
    """Simulates a test's rejections, and accumulates them for each value of one quantity: n, or a parameter."""

    def __init__(
        self,
        check: AuditCheck,
        settings: Settings,
        executor: Executor,
        name: str,
        build_scenario: Callable[[Any], Scenario],
    ) -> None:
        self.name = name
        self.calls = Counter[float]()
        self.rejections = Rejections()
        self._check = check
        self._settings = settings
        self._simulator = Simulator(executor, settings.call_timeout)
        self._build_scenario = build_scenario

    def estimate_power(self, value: float, additional_calls: int) -> float:
        self.calls[value] += additional_calls
        stream = Stream(self._settings.seed, self._check.model, self._build_scenario(value), "sizing")
        context = SimulationContext(self._simulator, stream, self._settings)
        claim = cast(EstimatorClaim, self._check.claim)
        point = f"{self.name}={value:.10g}"
        try:
            if not self.rejections:
                run_steps(run_preflight(claim, context, True), self._simulator)
            look = run_steps(context.get_look(claim, self.calls[value]), self._simulator)
        except (ReplicationError, ModelError) as error:
            raise UsageError(f"At {point}, the simulation broke: {getattr(error, 'cause', error)}.") from None
        if look.has_excess_failures(_FAILURE_LEVEL):
            raise UsageError(f"At {point}, {look.describe_failure()}. Change the range, or raise allow_failures.")
        # A study whose test fails finds nothing, so a failed fit counts against the power.
        rejection_count = _count_rejections(look, self._settings.alphas[0])
        self.rejections[value] = rejection_count, self.calls[value]
        return rejection_count / self.calls[value]

    def get_curve(self) -> dict[Any, tuple[float, int]]:
        return {value: (hits / count, count) for value, (hits, count) in sorted(self.rejections.items())}


def _count_rejections(look: Look, alpha: float) -> int:
    return int(np.sum(look.table.values(column="pvalue") <= alpha))


def find_sample_size(check: AuditCheck, settings: Settings, executor: Executor) -> SampleSize:
    """Bisect for a first guess. Then repeatedly simulate on both sides of it, and fit a probit curve in √n."""
    if varying := [name for name, axis in check.model.axes.items() if len(axis.values) > 1]:
        raise UsageError(f"A sample size is for one alternative. Give {varying[0]} one value, or a prior.")
    if not check.sizes.is_range or len(settings.alphas) > 1 or settings.max_calls < MIN_CALLS:
        raise UsageError(
            f"A sample size needs a range such as n=(5, 500), one alpha, and max_calls of {MIN_CALLS} or more."
        )
    low = int(check.sizes.low)
    high = int(check.sizes.high)
    theta = {name: axis.simplest for name, axis in check.model.axes.items()}
    simulator = PowerSimulator(check, settings, executor, "n", lambda n: Scenario.of(n, theta))

    def select_sizes(centre: float, factor: float) -> tuple[float, float]:
        return max(min(floor(centre / factor), ceil(centre) - 1), low), min(ceil(centre * factor), high)

    guess = _bisect_size(simulator, low, high, settings)
    crossing, (smaller, larger) = refine_crossing(simulator, guess, (low, high), select_sizes, float, settings)
    last_size = larger if crossing[0] > low else smaller
    return _build_sample_size(crossing, simulator, low, high, settings, last_size)


def refine_crossing(
    simulator: PowerSimulator,
    guess: float,
    bounds: tuple[float, float],
    select_values: Callable[[float, float], tuple[float, float]],
    to_size: Callable[[float], float],
    settings: Settings,
) -> tuple[tuple[float, float, float], tuple[float, float]]:
    """Spend the remaining calls near `guess`. Return the crossing with its interval, and the last two values tried.

    The guess, the bounds and the crossing are sizes: the probit of the power is linear in their square root.
    `select_values(centre, factor)` gives the values to try on both sides of a size, and `to_size` converts one back.
    """
    for share, factor in _ROUNDS:
        centre = min(max(guess, bounds[0]), bounds[1])
        values = select_values(centre, factor)
        calls_per_value = int(share * (settings.max_calls - simulator.calls.total()) / 2)
        for value in values:
            simulator.estimate_power(value, calls_per_value)
        nearby = {
            to_size(value): counts
            for value, counts in simulator.rejections.items()
            if value in values or 1 / _FIT_WINDOW <= to_size(value) / centre <= _FIT_WINDOW
        }
        crossing = _fit_crossing(nearby, settings.power)
        guess = min(max(crossing[0], centre / _MAX_STEP), centre * _MAX_STEP)
    return crossing, values


def _bisect_size(simulator: PowerSimulator, low: float, high: float, settings: Settings) -> float:
    while high / low > _BISECTION_RATIO or not simulator.rejections:
        middle = sqrt(low * high)
        if simulator.estimate_power(round(middle), settings.max_calls // _BISECTION_CALL_DIVISOR) < settings.power:
            low = middle
        else:
            high = middle
    return sqrt(low * high)


def _fit_crossing(rejections: Rejections, power: float) -> tuple[float, float, float]:
    """The n at which the fitted curve has the power, with its 95% profile-likelihood interval."""
    sizes = np.array(list(rejections))
    hits, counts = np.array(list(rejections.values())).T
    # The grid is finest at the median size, and extends to a million times that in each direction.
    crossings = np.median(sizes) * np.exp(np.sinh(np.linspace(-12, 12, 1201) / 3) / 2)
    slopes = np.geomspace(0.05, 50, 80)[:, None, None]
    z = special.ndtri(power) + slopes * (np.sqrt(sizes / crossings[:, None]) - 1)
    profile = (special.log_ndtr(z) @ hits + special.log_ndtr(-z) @ (counts - hits)).max(axis=0)
    inside = crossings[profile >= profile.max() - special.chdtri(1, INTERVAL_LEVEL) / 2]
    return crossings[profile.argmax()], inside[0], inside[-1]


def _build_sample_size(
    crossing: tuple[float, float, float],
    simulator: PowerSimulator,
    low: int,
    high: int,
    settings: Settings,
    last_size: float,
) -> SampleSize:
    n, lower, upper = (ceil(size) if low <= ceil(size) <= high else None for size in crossing)
    calls = simulator.calls.total()
    goal = f"power {settings.power:g} at α={settings.alphas[0]:g}"
    if n is None:
        power = compute_proportion_interval(*simulator.rejections[last_size], INTERVAL_LEVEL)
        adverb, advice = ("only", "Raise") if crossing[0] > low else ("already", "Lower")
        reason = (
            f"The smallest n with {goal} was not found from {low:,} to {high:,}: at n={last_size:,} the power "
            f"is {adverb} {power.value:.3f} (95% interval {power.low:.3f} to {power.high:.3f}). {advice} the range."
        )
    else:
        interval = f"{lower or f'under {low}'} to {upper or f'over {high}'}"
        reason = f"n={n} gives {goal} (95% interval for n: {interval}), from {calls:,} calls. "
        reason += "A test that rejects too often looks powerful, so audit its size at that n too."
    return SampleSize(n, (lower, upper), calls, reason, simulator.get_curve())
