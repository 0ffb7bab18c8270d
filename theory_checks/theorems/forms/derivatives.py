"""A supplied score or Hessian equals the numerical derivative of the log-likelihood, on every sample."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import IntEnum
from math import inf, sqrt
from typing import NamedTuple, Self

import numpy as np

from theory_checks import heartbeat
from theory_checks.arrays import Array
from theory_checks.claims.claim import Claim, Diagnostics, EverySampleRule, ScenarioContext
from theory_checks.errors import ModelError, NotApplicableError
from theory_checks.inference.effects import Effect, Outcome, ScenarioResult
from theory_checks.inference.intervals import Interval
from theory_checks.inference.look import Look
from theory_checks.methods.method import Draws, Method
from theory_checks.models.differences import (
    Stencil,
    compute_central_gradient,
    compute_hessian,
    compute_second_differences,
    get_epsilon,
    measure_stencil,
    refine_derivative,
)
from theory_checks.models.likelihood import DERIVATIVE_ORDERS, SampleLikelihood, get_values
from theory_checks.models.model import Model
from theory_checks.models.scores import draw_samples
from theory_checks.replications import Fits, Scenario
from theory_checks.settings import Thresholds

_TOLERANCES = frozendict(score=1e-4, hessian=1e-3)
"""Relative gaps. They admit a piece that is itself a finite difference, and refute n - 1 for n up to 1,000."""
_ROUNDING_FACTOR = 10
"""A piece may lose half of its digits and this factor to cancellation: 3e-3 in float32, and 1e-7 in float64."""
_ERROR_FACTOR = 4
"""A gap counts only beyond this multiple of the numerical derivative's estimated error. A convention."""
_MAX_ALLOWANCE = 0.05
"""An entry whose numerical derivative is less accurate than this is not judged. It is the margin of a variance."""
_SUFFICIENT_ACCURACY = 1e-3
"""Refinement stops once the allowance is this fraction of the gap."""
_PATTERN_TOLERANCE = 0.02
"""The relative gap within which a wrong output is described as negated or reordered. It bears on no verdict."""
_DISPLACEMENT_LIMITS = (1, 3)
"""The second point is this many standard errors from the truth in each parameter, where an MLE would be."""
_MAX_DISPLACEMENT = 0.25
"""As a fraction of a parameter's unit."""
_SAMPLES_PER_SCENARIO = 4
_DIAGNOSTIC_SAMPLES = 60
_NONZERO_Z = 5
_ZERO_Z = 3
"""A hint calls a mean score non-zero beyond the first z-score, and zero within the second."""


class Pattern(IntEnum):
    """What else is known about a wrong output."""

    NONE = 0
    NEGATED = 1
    REORDERED = 2
    MATCHES_HESSIAN = 3


class Comparison(NamedTuple):
    """The entry that is furthest from the numerical derivative, at one point."""

    gap: float = 0.0
    flat_index: int = 0
    actual: float = 0.0
    expected: float = 0.0
    pattern: int = Pattern.NONE
    is_judged: bool = False


@dataclass(frozen=True)
class DerivativeGaps(Method):
    """Compares `piece` with finite differences, at the true parameters and at a second point."""

    piece: str
    tolerance: float

    @np.errstate(all="ignore")
    def __call__(self, draws: Draws) -> Fits:
        rows = []
        for replication, sample in enumerate(draws.samples, draws.start):
            heartbeat.call[1] = replication
            rows.append(self._compare_sample(draws, sample, np.random.default_rng([draws.key, replication])))
        comparisons, points, slopes = (np.array(column, dtype=float) for column in zip(*rows, strict=True))
        columns = {"estimate": np.zeros((len(rows), 1)), "comparison": comparisons, "point": points, "slopes": slopes}
        return Fits(len(rows), columns)

    def _compare_sample(
        self, draws: Draws, sample: object, rng: np.random.Generator
    ) -> tuple[Comparison, Array, Array]:
        """Return the worse comparison, its point, and both scores and the curvature at the truth."""
        model = draws.model
        theta = draws.scenario.theta
        likelihood = model.bind_likelihood(sample, theta)
        truth = get_values(theta, model.unknown)
        units = model.get_units(theta)
        likelihood.require_height(truth)
        stencil = measure_stencil(likelihood.compute_height, truth, units)
        at_truth = self._compare_point(likelihood, truth, stencil)
        slopes = np.full(3 * len(truth), np.nan)
        if self.piece == "score" and stencil.is_interior:
            slopes = _compute_slopes(likelihood, truth, stencil)
        if at_truth.gap > self.tolerance:
            return at_truth, truth, slopes
        distances = np.fmin(rng.uniform(*_DISPLACEMENT_LIMITS, len(truth)) * stencil.scales, _MAX_DISPLACEMENT * units)
        point = truth + rng.choice([-1, 1], len(truth)) * distances
        for index, name in enumerate(model.unknown):
            axis = model.axes[name]
            if axis.is_range and point[index] not in axis:
                point[index] = np.clip(2 * truth[index] - point[index], axis.low, axis.high)
        away = self._compare_point(likelihood, point, measure_stencil(likelihood.compute_height, point, units))
        if (away.gap > self.tolerance, away.is_judged, away.gap) > (False, at_truth.is_judged, at_truth.gap):
            return away, point, slopes
        return at_truth, truth, slopes

    def _compare_point(self, likelihood: SampleLikelihood, point: Array, stencil: Stencil) -> Comparison:
        """One finite difference can show agreement. A disagreement must survive smaller steps."""
        if not stencil.is_interior:
            return Comparison()
        surface = likelihood.compute_height
        actual = likelihood.compute_derivative(self.piece, point)
        if self.piece == "score":
            expected = compute_central_gradient(surface, point, stencil)
            units = np.fmax(1 / stencil.scales, np.abs(expected))
        else:
            expected = compute_hessian(surface, point, stencil)
            units = np.fmax(1 / np.outer(stencil.scales, stencil.scales), np.abs(expected))
        epsilon = max(get_epsilon(actual), min(stencil.noise, float(np.finfo(np.float32).eps)))
        rounding = _ROUNDING_FACTOR * sqrt(epsilon)
        gaps = np.nan_to_num(np.abs(actual - expected) / units, nan=inf, posinf=inf) - rounding
        is_judged = True
        for index in np.argsort(-gaps, axis=None, kind="stable").tolist():
            entry = tuple(map(int, np.unravel_index(index, gaps.shape)))
            if gaps[entry] <= self.tolerance:
                return Comparison(max(gaps[entry], 0), index, actual[entry], expected[entry], is_judged=is_judged)
            value, allowance = _refine_entry(likelihood, point, stencil, entry, actual[entry])
            distance = abs(actual[entry] - value) if np.isfinite(actual[entry]) else inf
            gap = (distance - allowance) / units[entry] - rounding
            if gap > self.tolerance:
                pattern = self._detect_pattern(likelihood, point, stencil, expected, units)
                return Comparison(gap, index, actual[entry], value, pattern, is_judged=True)
            is_judged &= bool(allowance <= _MAX_ALLOWANCE * units[entry])
        return Comparison(is_judged=is_judged)

    def _detect_pattern(
        self, likelihood: SampleLikelihood, point: Array, stencil: Stencil, expected: Array, units: Array
    ) -> Pattern:
        actual = likelihood.compute_derivative(self.piece, point)
        if np.all(np.abs(actual + expected) < _PATTERN_TOLERANCE * (np.abs(expected) + _PATTERN_TOLERANCE * units)):
            return Pattern.NEGATED
        if self.piece != "score":
            return Pattern.NONE
        is_same_set = np.allclose(np.sort(actual), np.sort(expected), rtol=_PATTERN_TOLERANCE**2, atol=0)
        if is_same_set and not np.array_equal(actual.argsort(), expected.argsort()):
            return Pattern.REORDERED
        with suppress(ModelError, NotApplicableError):
            hessian = likelihood.compute_derivative("hessian", point)
            slopes = compute_central_gradient(lambda x: likelihood.compute_derivative("score", x), point, stencil)
            limits = _TOLERANCES["hessian"] * (1 / np.outer(stencil.scales, stencil.scales) + np.abs(hessian))
            numerical = compute_hessian(likelihood.compute_height, point, stencil)
            if np.all(np.abs(hessian - slopes) < limits) and np.any(np.abs(hessian - numerical) > 2 * limits):
                return Pattern.MATCHES_HESSIAN
        return Pattern.NONE


def _refine_entry(
    likelihood: SampleLikelihood, point: Array, stencil: Stencil, entry: tuple[int, ...], actual: float
) -> tuple[float, float]:
    """Return the most accurate numerical derivative, and the gap that its error could explain."""
    best_value = np.nan
    allowance = inf
    for value, error in refine_derivative(likelihood.compute_height, point, stencil, entry):
        if _ERROR_FACTOR * error < allowance:
            best_value = value
            allowance = _ERROR_FACTOR * error
        if allowance < _SUFFICIENT_ACCURACY * abs(actual - best_value):
            break
    return best_value, allowance


def _require_piece(model: Model, scenario: Scenario, piece: str) -> None:
    """Raise MissingPieceError if a likelihood object does not implement `piece`. The samples show any other fault."""
    with suppress(ModelError):
        [sample] = draw_samples(model, np.random.default_rng(0), scenario, 1)
        model.bind_likelihood(sample, scenario.theta).compute_derivative(
            piece, get_values(scenario.theta, model.unknown)
        )


def _compute_slopes(likelihood: SampleLikelihood, point: Array, stencil: Stencil) -> Array:
    supplied = likelihood.compute_derivative("score", point)
    numerical = compute_central_gradient(likelihood.compute_height, point, stencil)
    curvature = compute_second_differences(likelihood.compute_height, point, stencil.central_steps)
    return np.concatenate([supplied, numerical, curvature])


@dataclass(frozen=True, eq=False)
class MatchesLoglikelihood(Claim):
    piece: str
    """Either "score" or "hessian"."""
    names: tuple[str, ...] = ()
    tolerance: float = 0.0
    rule = EverySampleRule(min_per_scenario=_SAMPLES_PER_SCENARIO, min_total=0, early_looks=())

    def bind(self, context: ScenarioContext, pilots: Sequence[Look]) -> Self:
        context.derive(_require_piece, context.model, context.scenario, self.piece)
        tolerance = context.settings.get_tolerance(_TOLERANCES[self.piece]) + context.settings.rtol
        return replace(self, names=context.model.unknown, tolerance=tolerance)

    def get_methods(self) -> dict[str, Method]:
        return {"gaps": DerivativeGaps(self.piece, self.tolerance)}

    def compute_effects(self, look: Look) -> list[Effect]:
        comparisons = self._read_comparisons(look)
        row = max(range(len(comparisons)), key=lambda index: comparisons[index].gap)
        worst = comparisons[row]
        entry = np.unravel_index(int(worst.flat_index), (len(self.names),) * DERIVATIVE_ORDERS[self.piece])
        component = ", ".join(self.names[index] for index in entry)
        if len(entry) > 1:
            component = f"({component})"
        detail = self._describe_mismatch(look, row, worst, component) if worst.gap > self.tolerance else ""
        thresholds = Thresholds(self.tolerance, self.tolerance)
        size = Interval.exactly(worst.gap)
        return [Effect("relative gap", size, "", thresholds, detail, "above", component if detail else None, row=row)]

    def count_unjudged_samples(self, look: Look) -> Counter[str]:
        reason = "the log-likelihood is too noisy, or too near a boundary, for a numerical derivative"
        return Counter(reason for comparison in self._read_comparisons(look) if not comparison.is_judged)

    def count_diagnostic_replications(self, result: ScenarioResult) -> int:
        return _DIAGNOSTIC_SAMPLES if self.piece == "score" and result.outcome == Outcome.SUSPECT else 0

    def diagnose(self, look: Look, result: ScenarioResult) -> Diagnostics:
        """Two pieces disagree, and the sampler can show which of them is wrong."""
        slopes = look.table.values("gaps", "slopes")
        z_scores = slopes.mean(axis=1) / slopes.std(axis=1) * sqrt(slopes.shape[1])
        supplied, numerical, curvature = z_scores.reshape(3, -1)
        if np.all(curvature > _NONZERO_Z):
            return Diagnostics(["loglikelihood curves upwards at the truth, so it is the negative log-likelihood."])
        for piece, wrong, other in (("score", supplied, numerical), ("loglikelihood", numerical, supplied)):
            if np.any(is_wrong := (np.abs(wrong) > _NONZERO_Z) & (np.abs(other) < _ZERO_Z)):
                name = self.names[is_wrong.argmax()]
                return Diagnostics([f"The defect is in {piece}: only its slope in {name} has a non-zero mean."])
        return Diagnostics()

    def _read_comparisons(self, look: Look) -> list[Comparison]:
        return [Comparison(*row) for row in look.table.values("gaps", "comparison").T.tolist()]

    def _describe_mismatch(self, look: Look, row: int, worst: Comparison, component: str) -> str:
        point = look.table.values("gaps", "point")[:, row]
        location = ""
        if not np.array_equal(point, get_values(look.table.scenario.theta, self.names)):
            values = ", ".join(f"{name}={value:.6g}" for name, value in zip(self.names, point, strict=True))
            location = f" when it is evaluated at {values}"
        detail = (
            f"{self.piece} returns {worst.actual:.6g} for {component}{location}, "
            f"but the numerical derivative of loglikelihood is {worst.expected:.6g}"
        )
        match Pattern(int(worst.pattern)):
            case Pattern.NEGATED:
                return f"{detail}: every entry has the opposite sign"
            case Pattern.REORDERED:
                return f"{detail}: the entries are not in the order of the parameters ({', '.join(self.names)})"
            case Pattern.MATCHES_HESSIAN:
                return f"{detail}: score and hessian agree with each other, so loglikelihood may be the defective piece"
        if abs(worst.actual + worst.expected) < _PATTERN_TOLERANCE * abs(worst.expected):
            return f"{detail}: this entry has the opposite sign"
        return detail
