"""The base class of the models, with their priors, numerical scores and Fisher information."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any, ClassVar, NamedTuple

import numpy as np

from theory_checks.arrays import Array
from theory_checks.errors import NotApplicableError, UsageError
from theory_checks.introspection import describe_exception
from theory_checks.models.axis import Axis
from theory_checks.models.distributions import Quadrature
from theory_checks.models.likelihood import SampleLikelihood
from theory_checks.replications import Scenario, Theta
from theory_checks.settings import ROUNDING

MAX_PARAMETERS = 12
"""The most axes that a search covers. A convention."""
STEP = 1e-4
"""The finite-difference step, as a fraction of the parameter's unit. It is about eps ** (1 / 4), which balances
truncation and rounding in a second difference."""
_MAX_CONDITION_NUMBER = 1e9
"""An information matrix, scaled to a unit diagonal, counts as singular beyond this. A convention."""
_MIN_SCALE = 1e-150
"""Prevents a division by zero. Its square is still a normal float."""

Samples = Any
"""One row for each replication: a 2-D array for an iid model, otherwise a list of argument tuples."""
type DisplacedLoglikelihood = Callable[[Array], Array]
"""A log-likelihood as a function of each parameter's displacement, in that parameter's unit."""


class Support(NamedTuple):
    """The values that one observation can take."""

    low: float
    high: float
    is_discrete: bool
    may_have_atoms: bool = False
    """Whether a continuous distribution may have point masses too, as a hurdle model has."""


@dataclass(frozen=True, eq=False)
class Information:
    """The expected information of a whole sample."""

    matrix: Array
    node_scores: Array | None = None
    """For an iid model, one observation's score at quadrature nodes."""
    rule: Quadrature | None = None
    error: float = 0.0
    """The relative standard error of a simulated matrix."""

    def solve(self, gradient: Array) -> Array:
        """Return J⁻¹τ′, where τ′ is `gradient`. The parameters may have any relative scale."""
        scales = np.sqrt(np.diag(self.matrix))
        correlation = self.matrix / np.outer(scales, scales)
        if not np.all(scales > 0) or np.linalg.cond(correlation) > _MAX_CONDITION_NUMBER:
            raise NotApplicableError("the information is singular, so the parameters are not identified")
        return np.linalg.solve(correlation, (gradient / scales).T).T / scales

    def compute_berry_esseen_bound(self, coefficients: Array, n: int) -> float | None:
        """Return a bound on the Kolmogorov distance between a combination of scores and its normal limit."""
        if self.node_scores is None or self.rule is None:
            return None
        return self.rule.compute_berry_esseen_bound(self.node_scores @ coefficients, n)


@dataclass(frozen=True, eq=False)
class Model(ABC):
    name: str
    """With the seed and the scenario, it determines the random streams."""
    axes: dict[str, Axis]
    unknown: tuple[str, ...]
    """The parameters that the estimator is not told."""
    priors: dict[str, Any] = field(default_factory=dict, kw_only=True)
    """The distributions of the parameters that have no axis, since each replication draws its own."""

    is_iid: ClassVar[bool] = False
    """Whether a sample is a row of draws that are independent by construction. The model then has `log_density`."""

    def __post_init__(self) -> None:
        if len(self.axes) > MAX_PARAMETERS:
            raise UsageError(f"The model has {len(self.axes)} parameters, and the limit is {MAX_PARAMETERS}.")

    @abstractmethod
    def draw(self, rng: np.random.Generator, scenario: Scenario, rows: int) -> Samples: ...

    def resolve_sizes(self, n: Any) -> Any:
        """Return the sample sizes for the argument `n`. A model that is built from data has a default."""
        return n

    def get_chunk_size(self, n: int, start: int, min_stop: int = 0) -> int:
        """Return how many replications are drawn together from `start` on. If memory allows, they reach `min_stop`."""
        return 1

    @abstractmethod
    def loglikelihood(self, sample: Any, theta: Theta) -> float: ...

    @abstractmethod
    def loglikelihoods(self, samples: Samples, theta: Theta) -> Array:
        """Return the log-likelihood of each sample."""

    @abstractmethod
    def information(self, scenario: Scenario) -> Information:
        """Raise NotApplicableError where the model is not regular."""

    @abstractmethod
    def unit(self, name: str, theta: Theta) -> float:
        """Return a change in the parameter `name` that is large, but stays inside its domain."""

    def get_units(self, theta: Theta) -> Array:
        return np.array([self.unit(name, theta) or 1.0 for name in self.unknown])

    def log_density(self, x: Array, theta: Theta) -> Array:
        """Return the log-density of each observation in `x`."""
        raise NotImplementedError

    def get_support(self, theta: Theta) -> Support | None:
        """Return the support of one observation, if the model declares it."""
        return None

    @property
    def pieces(self) -> tuple[str, ...]:
        """Which of "score", "hessian" and "information" the model may supply."""
        return ()

    def bind_likelihood(self, sample: Any, theta: Theta) -> SampleLikelihood:
        """Return the log-likelihood of `sample`, and any supplied derivatives. `theta` sets the known parameters."""

        def compute_loglikelihood(values: Array) -> float:
            return self.loglikelihood(sample, theta | dict(zip(self.unknown, values, strict=True)))

        return SampleLikelihood(self.unknown, {"loglikelihood": compute_loglikelihood})

    def compute_expected_information(self, scenario: Scenario) -> Array | None:
        """Return the expected information that the model supplies, if it supplies one."""
        return None

    def score(self, samples: Samples, theta: Theta) -> Array:
        return compute_numerical_score(*self._build_displaced_loglikelihood(samples, theta))

    def derivatives(self, samples: Samples, theta: Theta) -> tuple[Array, Array]:
        """Return each sample's score and observed information."""
        return compute_numerical_derivatives(*self._build_displaced_loglikelihood(samples, theta))

    def _build_displaced_loglikelihood(self, samples: Samples, theta: Theta) -> tuple[DisplacedLoglikelihood, Array]:
        """Return the log-likelihoods as a function of the displacement from `theta`, and each parameter's unit."""
        values = np.array([theta[name] for name in self.unknown])
        units = np.array([self.unit(name, theta) for name in self.unknown])

        def compute_loglikelihoods(displacement: Array) -> Array:
            moved = dict(zip(self.unknown, values + displacement * units, strict=True))
            return self.loglikelihoods(samples, theta | moved)

        return compute_loglikelihoods, units

    def require_likelihood(self) -> None:
        if self.priors:
            raise NotApplicableError("the model draws its parameters from a prior")
        if not self.unknown:
            raise NotApplicableError("the model has no unknown parameter")
        if arrays := [name for name in self.unknown if name in self.axes and not self.axes[name].is_numeric]:
            raise NotApplicableError(f"the unknown parameter {arrays[0]} is an array; list it in known, or use scalars")

    def theta(self, coordinates: Theta) -> Theta:
        """Return the parameters at `coordinates` on the axes."""
        return coordinates

    def coordinates(self, theta: Theta) -> Theta:
        """The inverse of `theta`."""
        return {name: theta[name] for name in self.axes}

    def gradient(self, function: Callable[[Theta], Array], theta: Theta) -> Array:
        """Return the derivatives of each component of `function`, in the parameters that the score uses."""
        columns = []
        for name in self.unknown:
            step = STEP * self.unit(name, theta)
            above = theta[name] + step
            below = theta[name] - step
            value_above = function(theta | {name: above})
            value_below = function(theta | {name: below})
            is_constant = np.isclose(value_above, value_below, rtol=ROUNDING, atol=0)
            columns.append(np.where(is_constant, 0, value_above - value_below) / (above - below))
        return np.stack(columns, axis=-1)

    @abstractmethod
    def describe(self) -> str: ...

    def ranges(self) -> dict[str, str]:
        drawn = {name: describe_prior(prior) for name, prior in self.priors.items()}
        return {name: str(axis) for name, axis in self.axes.items()} | drawn


def compute_axis_unit(axis: Axis, value: float) -> float:
    """Return the unit of a parameter whose domain is known only from its range."""
    if axis.low * axis.high > 0:  # The parameter may have to keep its sign.
        return abs(value)
    return max(abs(value), min(axis.high - axis.low, 1) or 1)


def compute_numerical_score(loglikelihood: DisplacedLoglikelihood, units: Array) -> Array:
    """Return the score by central differences."""
    slopes = [(loglikelihood(step) - loglikelihood(-step)) / (2 * STEP) for step in STEP * np.eye(len(units))]
    return np.stack(slopes, axis=-1) / units


def compute_numerical_derivatives(loglikelihood: DisplacedLoglikelihood, units: Array) -> tuple[Array, Array]:
    """Return the score and the observed information by central differences."""
    size = len(units)
    steps = STEP * np.eye(size)
    centre = loglikelihood(np.zeros(size))
    above = np.stack([loglikelihood(step) - centre for step in steps], axis=-1)
    below = np.stack([loglikelihood(-step) - centre for step in steps], axis=-1)
    second_differences = above + below
    hessian = second_differences[..., None] * np.eye(size)
    for i, j in combinations(range(size), 2):
        joint_difference = loglikelihood(steps[i] + steps[j]) + loglikelihood(-steps[i] - steps[j]) - 2 * centre
        hessian[..., i, j] = (joint_difference - second_differences[..., i] - second_differences[..., j]) / 2
        hessian[..., j, i] = hessian[..., i, j]
    score = (above - below) / (2 * STEP * units)
    information = -hessian / (STEP**2 * np.outer(units, units))
    return score, information


def compute_relative_error(matrices: Array) -> float:
    """Return the standard error of the mean of `matrices`, relative to that mean in every direction."""
    mean = matrices.mean(axis=0)
    scales = np.sqrt(np.abs(np.diag(mean))) + _MIN_SCALE
    scale_products = np.outer(scales, scales)
    deviations = np.linalg.pinv(mean / scale_products) @ ((matrices - mean) / scale_products)
    return float(np.sqrt(abs(np.einsum("kij,kji->", deviations, deviations)))) / len(matrices)


def select_priors(parameters: dict[str, Any]) -> dict[str, Any]:
    """Return the parameters that were given as scipy distributions, classic or new."""
    priors = {name: value for name, value in parameters.items() if hasattr(value, "rvs") or hasattr(value, "icdf")}
    for name, prior in priors.items():
        try:
            _draw_from_prior(prior, np.random.default_rng(0))
        except Exception as error:
            raise UsageError(
                f"The prior of {name} gives no draw: {describe_exception(error)}. Freeze it, as in stats.gamma(2)."
            ) from None
    return priors


def draw_from_priors(priors: dict[str, Any], rng: np.random.Generator) -> Theta:
    return {name: _draw_from_prior(prior, rng) for name, prior in priors.items()}


def _draw_from_prior(prior: Any, rng: np.random.Generator) -> Any:
    value = prior.rvs(random_state=rng) if hasattr(prior, "rvs") else prior.sample(rng=rng)
    if np.size(value) > 1:
        return np.squeeze(value)
    return np.asarray(value).item()


def describe_prior(prior: Any) -> str:
    if hasattr(prior, "dist"):
        arguments = [*map(str, prior.args), *(f"{name}={value}" for name, value in prior.kwds.items())]
        return f"drawn from {prior.dist.name}({', '.join(arguments)})"
    if hasattr(prior, "icdf"):
        return f"drawn from {prior}"
    return f"drawn from {type(prior).__name__.removesuffix('_frozen')}"
