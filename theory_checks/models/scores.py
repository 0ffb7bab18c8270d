"""The score and the information of a model in one scenario, and the regularity conditions under which they exist."""

from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import dataclass, replace
from math import ceil

import numpy as np

from theory_checks import heartbeat
from theory_checks.arrays import Array
from theory_checks.errors import ModelError, NotApplicableError
from theory_checks.introspection import describe_exception
from theory_checks.models.differences import (
    Stencil,
    Surface,
    compute_forward_gradient,
    compute_hessian,
    compute_second_differences,
    measure_stencil,
)
from theory_checks.models.likelihood import DERIVATIVE_ORDERS, MissingPieceError, SampleLikelihood, get_values
from theory_checks.models.model import Information, Model, Samples, compute_relative_error
from theory_checks.replications import Scenario

_PROBE_OBSERVATIONS = 1000
"""A support that moves past 1% of the mass is missed in so many observations with probability 4e-5."""
_PROBE_SAMPLE_LIMITS = (4, 50)
_ROUNDING_PROBE_DRAWS = 2**15
_MIN_ROUNDED_DRAWS = 3
"""A share of 1e-4, which changes the variance of a score by about half of its tolerance."""
_SUPPORT_SHIFT = 0.1
"""The change in a parameter, as a fraction of its unit, at which the supports are compared. A convention."""
_KINK_STEP = 0.2
"""In standard errors. Halving it changes a smooth curvature by about 0.2² / n, and one at a kink by 10 / sqrt(n)."""
_MAX_CURVATURE_CHANGE = 0.1
"""A larger relative change shows a kink. It lies between those two values for n from 2 to 10,000."""
_KINK_NOISE_GAIN = 20
"""Eight sd of the noise in a second difference, which has sqrt(6) times the function's noise."""
_INFORMATION_TOLERANCE = 0.007
"""The relative standard error of a simulated information. At 3.5 of them it takes a sixth of efficiency's margin."""
_INFORMATION_BATCH_SIZE = 20
_MAX_INFORMATION_SAMPLES = 400


@dataclass(frozen=True, eq=False)
class Differentiator(ABC):
    """Computes the derivatives of a model's log-likelihood at the true parameters, with a row for each sample."""

    scenario: Scenario
    names: tuple[str, ...]
    min_score_sds: Array
    """The least unit for each score, so that a parameter with almost no information does not magnify noise."""

    @abstractmethod
    def compute_scores(self, model: Model, samples: Samples) -> Array: ...

    @abstractmethod
    def compute_observed_information(self, model: Model, samples: Samples) -> Array: ...

    @abstractmethod
    def compute_moments(self, model: Model, samples: Samples, start: int) -> tuple[Array, Array]:
        """Return unbiased estimates of Var U and of E I. `start` is the index of the first sample in its stream."""

    def require_smoothness(self) -> None:  # noqa: B027
        """Raise NotApplicableError if the log-likelihood has no second derivative."""


@dataclass(frozen=True, eq=False)
class _NumericalDifferentiator(Differentiator):
    stencil: Stencil
    kinked_names: tuple[str, ...]

    @property
    def point(self) -> Array:
        return get_values(self.scenario.theta, self.names)

    def require_smoothness(self) -> None:
        if self.kinked_names:
            raise NotApplicableError(
                f"the log-likelihood has a kink in {', '.join(self.kinked_names)}, so it has no second derivative "
                "and the model is not regular"
            )


@dataclass(frozen=True, eq=False)
class _ObservationDifferentiator(_NumericalDifferentiator):
    """For independent observations: one call of the density serves many samples."""

    def compute_scores(self, model: Model, samples: Array) -> Array:
        return self._compute_terms(model, samples).sum(axis=1)

    def compute_observed_information(self, model: Model, samples: Array) -> Array:
        surface = self._build_surface(model, samples)
        return -compute_hessian(lambda values: surface(values).sum(axis=1), self.point, self.stencil)

    def compute_moments(self, model: Model, samples: Array, start: int) -> tuple[Array, Array]:
        # The products of different observations' scores have mean zero, and would only add noise.
        terms = self._compute_terms(model, samples)
        return terms.transpose(0, 2, 1) @ terms, self.compute_observed_information(model, samples)

    def _compute_terms(self, model: Model, samples: Array) -> Array:
        return compute_forward_gradient(self._build_surface(model, samples), self.point, self.stencil)

    def _build_surface(self, model: Model, samples: Array) -> Surface:
        theta = self.scenario.theta
        # A draw that is rounded onto a pole has no finite derivatives. _require_unrounded_draws shows them to be rare.
        is_rounded = model.log_density(samples, theta) == np.inf

        def compute_terms(values: Array) -> Array:
            terms = model.log_density(samples, theta | dict(zip(self.names, values, strict=True)))
            return np.where(is_rounded, 0, terms)

        return compute_terms


@dataclass(frozen=True, eq=False)
class _SampleDifferentiator(_NumericalDifferentiator):
    """For any data: the model's own score and Hessian if it has them, and otherwise finite differences."""

    pieces: tuple[str, ...]
    pilot_information: Array
    """A rough E I, which stands in for the Hessians that are skipped."""

    HESSIAN_STRIDE = 4
    """A Hessian is costly and varies much less than UUᵀ, so only one sample in this many gets one."""

    def compute_scores(self, model: Model, samples: Samples) -> Array:
        return np.array([self._compute_score(self._bind(model, sample)) for sample in samples])

    def compute_observed_information(self, model: Model, samples: Samples) -> Array:
        return np.array([self._compute_information(self._bind(model, sample)) for sample in samples])

    def compute_moments(self, model: Model, samples: Samples, start: int) -> tuple[Array, Array]:
        scores = []
        informations = []
        for index, sample in enumerate(samples, start):
            heartbeat.call[1] = index
            likelihood = self._bind(model, sample)
            scores.append(self._compute_score(likelihood))
            if index % self.HESSIAN_STRIDE:
                informations.append(self.pilot_information)
            else:
                deviation = self._compute_information(likelihood) - self.pilot_information
                informations.append(self.pilot_information + self.HESSIAN_STRIDE * deviation)
        return np.einsum("ki,kj->kij", scores, scores), np.array(informations)

    def _bind(self, model: Model, sample: object) -> SampleLikelihood:
        return model.bind_likelihood(sample, self.scenario.theta)

    def _compute_score(self, likelihood: SampleLikelihood) -> Array:
        if "score" in self.pieces:
            return likelihood.compute_derivative("score", self.point)
        score = compute_forward_gradient(likelihood.compute_height, self.point, self.stencil)
        if not np.isfinite(score).all():
            likelihood.require_height(self.point)
        return score

    def _compute_information(self, likelihood: SampleLikelihood) -> Array:
        if "hessian" in self.pieces:
            return -likelihood.compute_derivative("hessian", self.point)
        return -compute_hessian(likelihood.compute_height, self.point, self.stencil)


@np.errstate(all="ignore")
def build_differentiator(model: Model, scenario: Scenario) -> Differentiator:
    """Raise NotApplicableError if the true parameters are on a boundary, or if the support moves with them."""
    model.require_likelihood()
    rng = np.random.default_rng(scenario.n)
    if model.is_iid:
        _require_unrounded_draws(model, rng, scenario)
    sample_count = int(np.clip(ceil(_PROBE_OBSERVATIONS / scenario.n), *_PROBE_SAMPLE_LIMITS))
    samples = draw_samples(model, rng, scenario, sample_count)
    likelihoods = [model.bind_likelihood(sample, scenario.theta) for sample in samples]
    point = get_values(scenario.theta, model.unknown)
    for likelihood in likelihoods:
        likelihood.require_height(point)
    _require_fixed_support(model, rng, scenario, likelihoods)
    units = model.get_units(scenario.theta)
    stencils = [measure_stencil(x.compute_height, point, units) for x in likelihoods[: _PROBE_SAMPLE_LIMITS[0]]]
    stencil = Stencil(
        np.median([x.scales for x in stencils], axis=0),
        np.min([x.max_steps for x in stencils], axis=0),
        float(np.quantile([x.noise for x in stencils], 0.5, method="lower")),
    )
    if not stencil.is_interior:
        index = int(np.isnan(stencil.scales).argmax())
        raise NotApplicableError(f"{model.unknown[index]}={point[index]:g} is on the boundary of the parameter space")
    is_kinked = _detect_kinks(likelihoods, point, stencil)
    kinked_names = tuple(name for name, flag in zip(model.unknown, is_kinked, strict=True) if flag)
    if model.is_iid:
        return _ObservationDifferentiator(scenario, model.unknown, 1 / units, stencil, kinked_names)
    pieces = tuple(piece for piece in DERIVATIVE_ORDERS if _has_piece(likelihoods[0], piece, point))
    differentiator = _SampleDifferentiator(
        scenario, model.unknown, 1 / units, stencil, kinked_names, pieces, np.empty(0)
    )
    observed = differentiator.compute_observed_information(model, samples)
    return replace(differentiator, pilot_information=observed.mean(axis=0))


def draw_samples(model: Model, rng: np.random.Generator, scenario: Scenario, count: int) -> Samples:
    try:
        return model.draw(rng, scenario, count)
    except Exception as error:
        raise ModelError(f"drawing a sample raised {describe_exception(error)}") from error


def _has_piece(likelihood: SampleLikelihood, piece: str, point: Array) -> bool:
    try:
        likelihood.compute_derivative(piece, point)
    except MissingPieceError:
        return False
    return True


def _require_unrounded_draws(model: Model, rng: np.random.Generator, scenario: Scenario) -> None:
    """Raise NotApplicableError if continuous draws pile up on an extreme value, where their scores are wrong."""
    support = model.get_support(scenario.theta)
    if not support or support.is_discrete:
        return
    [draws] = draw_samples(model, rng, Scenario.of(_ROUNDING_PROBE_DRAWS, scenario.theta), 1)
    for extreme in (draws.min(), draws.max()):
        count = np.sum(draws == extreme)
        # At a true point mass the density is a probability. Rounding piles draws up where it is far above 1.
        if count >= _MIN_ROUNDED_DRAWS and model.log_density(np.array([extreme]), scenario.theta)[0] > 0:
            raise NotApplicableError(f"{count / len(draws):.2%} of the draws are rounded to exactly {extreme:.9g}")


def _require_fixed_support(
    model: Model, rng: np.random.Generator, scenario: Scenario, likelihoods: list[SampleLikelihood]
) -> None:
    """Raise NotApplicableError if a sample that is possible at one parameter value is impossible at another."""
    point = get_values(scenario.theta, model.unknown)
    for name, shift in zip(model.unknown, _SUPPORT_SHIFT * np.diag(model.get_units(scenario.theta)), strict=True):
        for moved in (point + shift, point - shift):
            if all(np.isfinite(likelihood.compute_height(moved)) for likelihood in likelihoods):
                continue
            theta = scenario.theta | dict(zip(model.unknown, moved.tolist(), strict=True))
            # If the model's own samples are impossible at `moved`, it is outside the parameter space.
            with suppress(ModelError):
                [sample] = draw_samples(model, rng, Scenario.of(scenario.n, theta), 1)
                model.bind_likelihood(sample, theta).require_height(moved)
                raise NotApplicableError(f"the support moves with {name}, so the model is not regular")


def _detect_kinks(likelihoods: list[SampleLikelihood], point: Array, stencil: Stencil) -> Array:
    """Return, for each parameter, whether the curvature depends on the step at a large and at a small step."""
    steps = stencil.get_steps(_KINK_STEP)
    curvatures = np.array(
        [[compute_second_differences(x.compute_height, point, steps / k) for k in (1, 2, 4)] for x in likelihoods]
    )
    wide, narrow = np.moveaxis(np.diff(curvatures, axis=1), 1, 0)
    # A smooth function's change falls to a quarter when the step is halved, so this combination cancels it.
    changes = np.abs(wide - 4 * narrow) / 4 - _KINK_NOISE_GAIN * stencil.noise / (steps / 4) ** 2
    return np.any(changes > _MAX_CURVATURE_CHANGE * np.abs(curvatures[:, 0]).mean(axis=0), axis=0)


@np.errstate(all="ignore")
def estimate_information(model: Model, scenario: Scenario) -> Information:
    """Return the model's own expected information if it has one, and otherwise the mean observed information."""
    differentiator = build_differentiator(model, scenario)
    differentiator.require_smoothness()
    if (matrix := model.compute_expected_information(scenario)) is not None:
        return Information(matrix)
    rng = np.random.default_rng(scenario.n)
    batches = []
    for start in range(0, _MAX_INFORMATION_SAMPLES, _INFORMATION_BATCH_SIZE):
        heartbeat.call[1] = start
        samples = draw_samples(model, rng, scenario, _INFORMATION_BATCH_SIZE)
        batches.append(differentiator.compute_observed_information(model, samples))
        observed = np.concatenate(batches)
        if not np.isfinite(observed).all():
            raise NotApplicableError("the log-likelihood is not finite near the true parameters")
        if (error := compute_relative_error(observed)) < _INFORMATION_TOLERANCE:
            break
    return Information(observed.mean(axis=0), error=error)
