"""`tc.model`: data from the user's own generator."""

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from math import sqrt
from typing import Any, Self

import numpy as np

from theory_checks import heartbeat
from theory_checks.arrays import Array, copy_sample, to_list
from theory_checks.errors import ModelError, NotApplicableError, UsageError
from theory_checks.introspection import get_function_name, get_signature
from theory_checks.models.axis import build_factor_axis
from theory_checks.models.likelihood import (
    FunctionLikelihood,
    Likelihood,
    ObjectLikelihood,
    SampleLikelihood,
    call_piece,
    sum_terms,
)
from theory_checks.models.model import (
    Information,
    Model,
    compute_axis_unit,
    compute_relative_error,
    draw_from_priors,
    select_priors,
)
from theory_checks.replications import Scenario, Theta

CONTROL_COUNT = 24
"""The number of control variates for each generated sample. A convention."""
_INFORMATION_TOLERANCE = 0.01
"""The relative standard error at which the simulation of the information stops. A convention."""
_MAX_Z_SCORE = 8
"""A mean counts as zero within this many standard errors. A convention, wide enough for skewed terms."""
_NEGATED_CURVATURE_RATIO = -0.5
"""E I / Var U is 1 for a log-likelihood and -1 for its negative. This threshold between them is a convention."""

# The budget for simulating the information, by convention.
_INITIAL_OBSERVATIONS = 200_000
_MAX_OBSERVATIONS = 20_000_000
_MIN_SAMPLES = 100
_MAX_INITIAL_SAMPLES = 2000
_MAX_SAMPLES = 20_000
_BATCH_SIZE = 10


class Sample(tuple[Any, ...]):
    """What a generator returns when each sample has a truth of its own. Leave `target` out.

    Parameters
    ----------
    *data
        The estimator's arguments.
    truth
        A number, a sequence or a dict: a sample effect, say, or the next observation. The estimator never sees it.
    """

    truth: Any = None
    drawn: Mapping[str, Any] = {}
    """The parameters that the priors drew for it."""
    noise: list[float]
    """Its control variates, where they were recorded."""

    def __new__(cls, *data: Any, truth: Any) -> Self:
        sample = super().__new__(cls, data)
        sample.truth = truth
        return sample


@dataclass(frozen=True, eq=False)
class Generated(Model):
    generate: Callable[..., Any]
    likelihood: Likelihood | None
    expected_information: Callable[..., Any] | None = None

    def draw(self, rng: np.random.Generator, scenario: Scenario, rows: int) -> list[Sample]:
        return [self.sample(rng, scenario.n, scenario.theta) for _ in range(rows)]

    def sample(self, rng: np.random.Generator, n: int, theta: Theta) -> Sample:
        drawn = draw_from_priors(self.priors, rng) if self.priors else {}
        data = self.generate(rng, n, **theta, **drawn)
        # A copy: a generator may fill the same array or frame each time.
        sample = tuple.__new__(Sample, copy_sample(data if isinstance(data, tuple) else (data,)))
        if drawn:
            sample.drawn = drawn
        if type(data) is Sample:
            sample.truth = data.truth if isinstance(data.truth, float) else copy.deepcopy(data.truth)
        if isinstance(rng, NoiseRecorder):
            sample.noise = rng.pop_controls()
        return sample

    def require_likelihood(self) -> None:
        super().require_likelihood()
        if self.likelihood is None:
            raise NotApplicableError("the model has no likelihood; give tc.model a loglikelihood")

    def loglikelihood(self, sample: tuple[Any, ...], theta: Theta) -> float:
        assert self.likelihood is not None
        return float(sum_terms(self.likelihood.compute_loglikelihood(sample, theta, self.unknown)))

    @property
    def pieces(self) -> tuple[str, ...]:
        pieces = self.likelihood.pieces if self.likelihood else ()
        return (*pieces, "information") if self.expected_information else pieces

    def bind_likelihood(self, sample: tuple[Any, ...], theta: Theta) -> SampleLikelihood:
        assert self.likelihood is not None
        return self.likelihood.bind(sample, theta, self.unknown)

    def compute_expected_information(self, scenario: Scenario) -> Array | None:
        if self.expected_information is None:
            return None
        function = partial(self.expected_information, scenario.n, **scenario.theta)
        matrix = call_piece("information", function, self.unknown, order=2)
        if not np.isfinite(matrix).all():
            raise ModelError("information returned a value that is not finite")
        return matrix

    def loglikelihoods(self, samples: list[Sample], theta: Theta) -> Array:
        return np.array([self.loglikelihood(sample, theta) for sample in samples])

    def unit(self, name: str, theta: Theta) -> float:
        return compute_axis_unit(self.axes[name], theta[name])

    def information(self, scenario: Scenario) -> Information:
        """Estimate the information by simulation, and check the identities that a regular model satisfies."""
        self.require_likelihood()
        scores, observed = self._simulate_derivatives(scenario)
        if not _has_mean_zero(scores):
            raise NotApplicableError(
                "the score's mean is not zero: the support moves, or loglikelihood does not fit the data"
            )
        if np.any(np.diag(observed.mean(axis=0)) < _NEGATED_CURVATURE_RATIO * scores.var(axis=0)):
            raise ModelError("loglikelihood curves upwards at the truth. Is it the negative log-likelihood?")
        if not _has_mean_zero(scores[:, :, None] * scores[:, None, :] - observed):
            raise NotApplicableError("Var U is not E I: loglikelihood has a kink, or does not fit the data")
        return Information(observed.mean(axis=0), error=compute_relative_error(observed))

    def _simulate_derivatives(self, scenario: Scenario) -> tuple[Array, Array]:
        """Return scores and observed informations. Their count doubles until it meets the tolerance or the budget."""
        rng = np.random.default_rng(scenario.n)
        sample_count = int(np.clip(_INITIAL_OBSERVATIONS // scenario.n, _MIN_SAMPLES, _MAX_INITIAL_SAMPLES))
        max_sample_count = np.clip(_MAX_OBSERVATIONS // scenario.n, _MIN_SAMPLES, _MAX_SAMPLES)
        batches: list[tuple[Array, Array]] = []
        while True:
            for start in range(_BATCH_SIZE * len(batches), sample_count, _BATCH_SIZE):
                heartbeat.call[1] = start
                batches.append(self.derivatives(self.draw(rng, scenario, _BATCH_SIZE), scenario.theta))
            scores, observed = map(np.concatenate, zip(*batches, strict=True))
            if not np.isfinite(observed).all():
                raise NotApplicableError("the log-likelihood is not finite near the true parameters")
            sample_count *= 2
            if compute_relative_error(observed) < _INFORMATION_TOLERANCE or sample_count > max_sample_count:
                return scores, observed

    def describe(self) -> str:
        return f"data from {self.name}"


def model(
    generate: Callable[..., Any],
    /,
    *,
    loglikelihood: Callable[..., Any] | None = None,
    score: Any = None,
    hessian: Any = None,
    information: Any = None,
    likelihood: Any = None,
    known: Sequence[str] = (),
    **parameters: Any,
) -> Generated:
    """Data from your own generator.

    Parameters
    ----------
    generate
        `generate(rng, n, **parameters)` returns the estimator's argument, a tuple of arguments or a `tc.Sample`.
    loglikelihood
        With `loglikelihood(*data, **parameters)`, the claims about the likelihood, the bound and efficiency apply too.
    score, hessian
        The derivatives of `loglikelihood`, for `tc.verify`. They take the same arguments, and return a vector and a
        matrix in the order of the unknown parameters, or dicts by name.
    information
        `information(n, **parameters)` returns the expected information, for `tc.verify`.
    likelihood
        In place of `loglikelihood` and its derivatives: `likelihood(*data)` returns an object with `loglike(params)`,
        and any of `score` and `hessian`, as a model of statsmodels does.
    known
        The parameters that the estimator is told.
    **parameters
        Each is a range `(low, high)`, a list of numbers or text, one value, a frozen distribution as its prior,
        or a Hypothesis strategy.
    """
    if not callable(generate):
        raise UsageError(f"tc.model needs a function generate(rng, n, **parameters), not {generate!r}.")
    pieces = {"score": score, "hessian": hessian, "information": information, "likelihood": likelihood}
    # A generator may have a parameter with one of these names, and its range is not callable.
    parameters |= {name: value for name, value in pieces.items() if value is not None and not callable(value)}
    functions = {name: value for name, value in pieces.items() if callable(value)}
    try:
        get_signature(generate).bind_partial("rng", "n", **parameters)
    except TypeError as error:
        call = ", ".join(["rng", "n", *(f"{name}=..." for name in parameters)])
        signature = f"{get_function_name(generate)}{get_signature(generate)}"
        raise UsageError(f"{signature} cannot be called with ({call}): {error}.") from None
    known = to_list(known)
    if undeclared := set(known) - set(parameters):
        raise UsageError(
            f"known names {', '.join(sorted(undeclared))}, but the parameters are {', '.join(parameters)}."
        )
    priors = select_priors(parameters)
    axes = {name: build_factor_axis(name, given) for name, given in parameters.items() if name not in priors}
    unknown = tuple(name for name, axis in axes.items() if name not in known and axis.holds_numbers)
    expected_information = functions.pop("information", None)
    if expected_information and not (loglikelihood or functions):
        raise UsageError("information is checked against a log-likelihood. Pass loglikelihood too.")
    resolved = _resolve_likelihood(loglikelihood, functions)
    name = get_function_name(generate)
    return Generated(name, axes, unknown, generate, resolved, expected_information, priors=priors)


def _resolve_likelihood(loglikelihood: Any, functions: dict[str, Callable[..., Any]]) -> Likelihood | None:
    """`functions` holds those of `score`, `hessian` and `likelihood` that were passed."""
    if "likelihood" in functions:
        if loglikelihood is not None or len(functions) > 1:
            raise UsageError("likelihood supplies loglikelihood, score and hessian. Pass either it or those functions.")
        return ObjectLikelihood(functions["likelihood"])
    if loglikelihood is None and not functions:
        return None
    if not callable(loglikelihood):
        raise UsageError(f"loglikelihood must be a function of (*data, **parameters), not {loglikelihood!r}.")
    return FunctionLikelihood({"loglikelihood": loglikelihood, **functions})


def _has_mean_zero(values: Array) -> bool:
    limits = _MAX_Z_SCORE * values.std(axis=0) / np.sqrt(len(values))
    return bool(np.all(np.abs(values.mean(axis=0)) <= limits))


class NoiseRecorder(np.random.Generator):
    """A generator that draws what a plain one would, and computes control variates from its draws.

    Only what came before a draw decides which controls it gets, so each keeps its mean of zero.
    """

    def __init__(self, bit_generator: np.random.BitGenerator) -> None:
        super().__init__(bit_generator)
        self.controls: list[float] = []
        self.previous_draws: dict[int, Array] = {}
        """The standardised previous draws, one to a column, by their length."""

    def pop_controls(self) -> list[float]:
        """Return the controls of the draws since the last call, padded with zeros to CONTROL_COUNT."""
        controls = self.controls
        self.controls = []
        self.previous_draws = {}
        return (controls + [0.0] * CONTROL_COUNT)[:CONTROL_COUNT]

    def normal(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        return self._record_draw(super().normal(loc, scale, size), loc, np.square(scale))

    def standard_normal(self, *arguments: Any, **options: Any) -> Any:
        return self._record_draw(super().standard_normal(*arguments, **options), 0, 1)

    def uniform(self, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
        return self._record_draw(
            super().uniform(low, high, size), np.add(low, high) / 2, np.subtract(high, low) ** 2 / 12
        )

    def random(self, *arguments: Any, **options: Any) -> Any:
        return self._record_draw(super().random(*arguments, **options), 0.5, 1 / 12)

    def exponential(self, scale: Any = 1.0, size: Any = None) -> Any:
        return self._record_draw(super().exponential(scale, size), scale, np.square(scale))

    def poisson(self, lam: Any = 1.0, size: Any = None) -> Any:
        return self._record_draw(super().poisson(lam, size), lam, lam, is_count=True)

    def binomial(self, n: Any, p: Any, size: Any = None) -> Any:
        mean = np.multiply(n, p)
        return self._record_draw(super().binomial(n, p, size), mean, mean * np.subtract(1, p), is_count=True)

    def _record_draw(self, drawn: Any, mean: Any, variance: Any, is_count: bool = False) -> Any:
        if len(self.controls) >= CONTROL_COUNT or np.ndim(drawn) not in (1, 2):
            return drawn
        variances = np.zeros(drawn.shape) + np.asarray(variance)
        total_variance = float(variances.sum())
        # A count of rare events is nearly always 0, so its control would not average to zero in the samples seen.
        min_variance = 1 if is_count else 0
        if not total_variance > min_variance:
            return drawn
        noise = (drawn - np.asarray(mean)) / sqrt(total_variance)
        variances = variances / total_variance
        self.controls += [noise.sum(), (np.vdot(noise, noise) - 1) * sqrt(noise.size / 2)]
        previous_draws = self.previous_draws.get(len(noise), np.empty((len(noise), 0)))
        if noise.ndim == 1:
            products = noise @ previous_draws
            self.controls += [*products, *(products**2 - variances @ previous_draws**2)]
        self.previous_draws[len(noise)] = np.column_stack([previous_draws, noise * sqrt(noise.size)])[:, :CONTROL_COUNT]
        return drawn
