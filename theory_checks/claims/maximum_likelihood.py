"""No fit is less likely than the truth, or than a maximum near it."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from theory_checks import heartbeat
from theory_checks.arrays import Array
from theory_checks.claims.claim import (
    EstimatorClaim,
    EverySampleRule,
    Pilot,
    Rule,
    ScenarioContext,
)
from theory_checks.claims.shared.likelihood_search import best_within, height_at_fit, nearby_gain, rounding_error
from theory_checks.errors import ModelError, NotApplicableError
from theory_checks.inference.effects import Effect
from theory_checks.inference.intervals import Interval
from theory_checks.inference.look import Look
from theory_checks.introspection import describe_exception
from theory_checks.methods.calls import Calls
from theory_checks.methods.estimator import Estimator
from theory_checks.methods.method import Draws, Method
from theory_checks.models.generated import Generated
from theory_checks.models.iid import Iid
from theory_checks.models.model import Model
from theory_checks.models.target import build_parameter_target
from theory_checks.replications import ESTIMATOR, Fits, Scenario
from theory_checks.settings import Thresholds

_DEFAULT_TOLERANCE = 0.01
"""In log-likelihood, which puts a fit within 0.14 standard errors of the maximum."""
_MIN_TOLERANCE = 1e-9
_PILOT_REPLICATIONS = 3
_JUDGED, _NO_MAXIMUM, _ROUNDED = range(3)
_OBSTACLES = {
    _NO_MAXIMUM: "the likelihood rises from the fit towards an edge of the parameter space",
    _ROUNDED: "the log-likelihood's own rounding error is as large as the deficit. Give a larger tolerance",
}


@dataclass(frozen=True)
class Deficits(Method):
    """Each fit's log-likelihood below the truth's, the same below a nearby maximum, and any obstacle to judging it."""

    source: Method = field()
    positions: tuple[int, ...]
    """Which of the source's estimands is each unknown parameter."""
    tolerance: float
    atol: float
    rtol: float

    def __call__(self, draws: Draws) -> Fits:
        assert draws.fits
        fits = draws.fits.column("estimate", max(self.positions) + 1)[:, list(self.positions)]
        # A failed fit keeps a deficit of 0, so that the estimator's own cause of failure is the one reported.
        deficits, calls = np.zeros((len(fits), 3)), Calls(len(fits))
        for row in np.flatnonzero(np.isfinite(fits).all(axis=1)).tolist():
            heartbeat.call[1] = draws.start + row
            deficits[row] = self._deficits(draws.model, draws.scenario, draws.samples[row], fits[row])
            if deficits[row, 0] == np.inf:
                values = ", ".join(f"{name}={x:.6g}" for name, x in zip(draws.model.unknown, fits[row], strict=True))
                calls.record_unreadable(f"gave a fit with zero likelihood ({values})", row)
            elif deficits[row, 2] == _NO_MAXIMUM:
                calls.record_incident("no-maximum", _OBSTACLES[_NO_MAXIMUM], row)
        return Fits(len(deficits), {"estimate": deficits}, calls.incidents)

    def _deficits(self, model: Model, scenario: Scenario, sample: Any, fit: Array) -> tuple[float, float, int]:
        theta = scenario.theta

        # A generator's domain is unknown. If a range and its fit are non-negative, the parameter may be a variance.
        is_open = isinstance(model, Generated)
        is_positive = np.array([is_open and model.axes[name].low >= 0 for name in model.unknown]) & (fit >= 0)

        likelihood = model.bind_likelihood(sample, theta)

        def surface(values: Array) -> float:
            if (values[is_positive] < 0).any():
                return -np.inf
            height = likelihood.compute_height(values)
            return -np.inf if np.isnan(height) else height

        try:
            truth = model.loglikelihood(sample, theta)
        except Exception as error:
            raise ModelError(f"its log-likelihood raised {describe_exception(error)}") from error
        units = model.get_units(theta)
        if self.atol or self.rtol:
            fit = best_within(surface, fit, self.atol + self.rtol * np.abs(fit))
        height = height_at_fit(surface, fit, units)
        if height == -np.inf:
            return np.inf, 0, _JUDGED
        if height == np.inf or truth == np.inf:
            return 0, 0, _NO_MAXIMUM
        below_truth = truth - height if truth - height > self.tolerance else 0
        gain = 0 if below_truth else nearby_gain(surface, fit, height, units, scenario.n, self.tolerance)
        if gain is None:
            return 0, 0, _NO_MAXIMUM
        if self.tolerance < below_truth + gain < self.tolerance + 4 * rounding_error(surface, fit, units):
            return 0, 0, _ROUNDED
        return below_truth, gain, _JUDGED


@dataclass(frozen=True, eq=False)
class MaximumLikelihood(EstimatorClaim):
    rule: Rule = EverySampleRule(early_looks=(3, 12, 36), early_stop_ratio=1.0)
    deficits: Deficits | None = None
    widened: dict[Model, Estimator] = field(default_factory=dict)
    """For each model, the estimator with all the parameters as its target, where the claim's is only some."""

    name = "maximum-likelihood"
    statement = "No fit is less likely than the true parameters, or than a maximum found near it."
    formula = r"\ell(\hat\theta) = \max_\theta \ell(\theta)"

    def get_pilots(self, context: ScenarioContext) -> list[Pilot]:
        """If the target is only some of the parameters, a pilot shows whether the estimator returns them all."""
        model = context.model
        model.require_likelihood()
        if self._parameter_components(context) or not (self.target.layouts and isinstance(self.estimator, Estimator)):
            return []
        target = build_parameter_target(model, model.unknown)
        estimator = self.widened.setdefault(model, replace(self.estimator, target=target))
        return [Pilot(estimator, None, context.scenario.n, _PILOT_REPLICATIONS, is_independent=False)]

    def bind(self, context: ScenarioContext, pilots: Sequence[Look]) -> Self:
        unknown = context.model.unknown
        estimator = self.estimator
        indices = self._parameter_components(context)
        if pilots and pilots[0].table.fits[ESTIMATOR].columns:
            estimator = self.widened[context.model]
            indices = tuple(range(len(unknown)))
        if not indices:
            names = ", ".join(unknown)
            raise NotApplicableError(f"the likelihood needs an estimate of every unknown parameter ({names})")
        settings = context.settings
        tolerance = settings.get_tolerance(_DEFAULT_TOLERANCE) or _MIN_TOLERANCE
        return replace(self, deficits=Deficits(estimator, indices, tolerance, settings.atol, settings.rtol))

    def get_methods(self) -> dict[str, Method]:
        assert self.deficits
        return {ESTIMATOR: self.deficits.source, "deficits": self.deficits}

    def compute_effects(self, look: Look) -> list[Effect]:
        assert self.deficits
        below_truth, below_maximum, obstacles = look.table.values("deficits")
        deficits, tolerance = np.maximum(below_truth, below_maximum), self.deficits.tolerance
        row, short = int(deficits.argmax()), int(np.sum(deficits > tolerance))
        rival = "the true parameters" if below_truth[row] else "a maximum nearby"
        detail = f"{short} of {len(deficits)} fits fall short, and the worst is less likely than {rival}"
        size, thresholds = Interval.exactly(deficits[row]), Thresholds(tolerance, tolerance)
        effect = Effect(
            "largest deficit", size, "in log-likelihood", thresholds, detail if short else "", "above", row=row
        )
        caveat = "Some fits were left out, because rounding in the log-likelihood is as large as their deficit."
        return [replace(effect, caveat=caveat) if np.any(obstacles == _ROUNDED) else effect]

    def count_unjudged_samples(self, look: Look) -> Counter[str]:
        return Counter(_OBSTACLES[obstacle] for obstacle in look.table.values("deficits")[2] if obstacle != _JUDGED)

    def validate_model(self, context: ScenarioContext) -> None:
        """The information raises ModelError if a generator's log-likelihood has the wrong sign."""
        if isinstance(context.model, Generated):
            with suppress(NotApplicableError):
                context.get_information()
        super().validate_model(context)

    def _parameter_components(self, context: ScenarioContext) -> tuple[int, ...]:
        """Which component of the target is each unknown parameter. A point where they all differ shows it."""
        model, theta = context.model, context.scenario.theta
        if not self.target.is_exact:
            return ()
        if self.target.layouts:
            has_all = set(model.unknown) <= set(self.target.names)
            return tuple(self.target.names.index(name) for name in model.unknown) if has_all else ()
        moved = {name: theta[name] + model.unit(name, theta) / (7.3 + i) for i, name in enumerate(model.unknown)}
        values = self.target.at(Scenario.of(context.scenario.n, theta | moved))
        matches = [np.flatnonzero(np.isclose(values, x, rtol=1e-13, atol=0)) for x in moved.values()]
        if isinstance(model, Iid) and len(values) > len(moved):
            raise NotApplicableError(f"the target has more than the unknown parameters ({', '.join(model.unknown)})")
        return tuple(int(match[0]) for match in matches) if all(match.size for match in matches) else ()
