"""`tc.iid` of a NumPyro or PyTorch distribution. Each library is imported only if one of its classes is given."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product
from math import ceil
from typing import Any

import numpy as np
lazy import jax
lazy import torch
lazy from numpyro.distributions.constraints import is_dependent

from theory_checks.arrays import Array
from theory_checks.errors import UsageError, build_unknown_name_error
from theory_checks.introspection import describe_exception
from theory_checks.models.axis import build_parameter_axis
from theory_checks.models.differences import compute_central_gradient, measure_stencil
from theory_checks.models.likelihood import get_values
from theory_checks.models.model import Information, Model, Support, compute_axis_unit
from theory_checks.models.scores import estimate_information
from theory_checks.replications import Scenario, Theta

_BLOCK_SIZE = 2048
"""JAX compiles a function for each shape, so arrays are padded to this one. Changing it changes the samples."""
_BLOCKS_PER_CHUNK = 4


@dataclass(frozen=True, eq=False)
class LibraryIid(Model):
    """Independent draws from a class with `sample` and `log_prob`, in the library's default precision."""

    distribution_class: Any
    is_iid = True

    @abstractmethod
    def build_instance(self, theta: Theta) -> Any:
        """Raise if `theta` is outside the parameter space."""

    @abstractmethod
    def _draw_block(self, theta: Theta, seed: int) -> Array:
        """Return _BLOCK_SIZE draws."""

    @abstractmethod
    def _evaluate_block(self, theta: Theta, block: Array) -> Array:
        """Return the log-densities: -inf outside the support, where `log_prob` may raise or be finite."""

    def draw(self, rng: np.random.Generator, scenario: Scenario, rows: int) -> Array:
        self.build_instance(scenario.theta)  # A rejection sampler may not end if a parameter is invalid.
        count = rows * scenario.n
        blocks = [self._draw_block(scenario.theta, int(rng.integers(2**31))) for _ in range(0, count, _BLOCK_SIZE)]
        draws = np.concatenate(blocks)[:count].reshape(rows, scenario.n)
        return draws.astype(float if draws.dtype.kind == "f" else int)

    def get_chunk_size(self, n: int, start: int, min_stop: int = 0) -> int:
        return max(_BLOCKS_PER_CHUNK * _BLOCK_SIZE // n, 1)

    def log_density(self, x: Array, theta: Theta) -> Array:
        values = np.ravel(x)
        blocks = np.resize(values, (max(ceil(len(values) / _BLOCK_SIZE), 1), _BLOCK_SIZE))
        heights = np.concatenate([self._evaluate_block(theta, block) for block in blocks], dtype=float)
        return heights[: len(values)].reshape(np.shape(x))

    def loglikelihood(self, sample: Array, theta: Theta) -> float:
        return float(self.log_density(sample, theta).sum())

    def loglikelihoods(self, samples: Array, theta: Theta) -> Array:
        return self.log_density(samples, theta).sum(axis=-1)

    def get_support(self, theta: Theta) -> Support:
        support = self.build_instance(theta).support
        low = float(getattr(support, "lower_bound", -np.inf))
        high = float(getattr(support, "upper_bound", np.inf))
        return Support(low, high, support.is_discrete, may_have_atoms=not support.is_discrete)

    def score(self, samples: Array, theta: Theta) -> Array:
        point = get_values(theta, self.unknown)
        stencil = measure_stencil(self.bind_likelihood(samples[0], theta).compute_height, point, self.get_units(theta))

        def compute_terms(values: Array) -> Array:
            return self.log_density(samples, theta | dict(zip(self.unknown, values, strict=True)))

        return compute_central_gradient(compute_terms, point, stencil).sum(axis=1)

    def information(self, scenario: Scenario) -> Information:
        return estimate_information(self, scenario)

    def unit(self, name: str, theta: Theta) -> float:
        return compute_axis_unit(self.axes[name], theta[name])

    def describe(self) -> str:
        return f"iid {self.name}, unknown {', '.join(self.unknown) or 'none'}"


class _NumpyroIid(LibraryIid):
    def build_instance(self, theta: Theta) -> Any:
        instance = self.distribution_class(**{name: np.asarray(value).item() for name, value in theta.items()})
        instance.validate_args()
        return instance

    def _draw_block(self, theta: Theta, seed: int) -> Array:
        return np.asarray(_compile_function(_draw_with_numpyro)(self.distribution_class, theta, seed))

    def _evaluate_block(self, theta: Theta, block: Array) -> Array:
        plain = {name: np.asarray(value).item() for name, value in theta.items()}  # One type, so one compilation.
        return np.asarray(
            _compile_function(_evaluate_with_numpyro)(self.distribution_class, plain, block.astype(float))
        )


@cache
def _compile_function(function: Callable[..., Any]) -> Callable[..., Any]:
    """NumPyro's own inference compiles a distribution too, so every usable one can be traced."""
    return jax.jit(function, static_argnums=0)


def _draw_with_numpyro(distribution_class: Any, theta: Theta, seed: Any) -> Any:
    return distribution_class(**theta).sample(jax.random.key(seed), (_BLOCK_SIZE,))


def _evaluate_with_numpyro(distribution_class: Any, theta: Theta, block: Any) -> Any:
    instance = distribution_class(**theta)
    heights = jax.numpy.where(instance.support.check(block), instance.log_prob(block), -np.inf)
    # A traced instance does not validate its parameters.
    for name in theta.keys() & instance.arg_constraints.keys():
        if not is_dependent(constraint := instance.arg_constraints[name]):
            heights = jax.numpy.where(constraint.check(theta[name]), heights, np.nan)
    return heights


class _TorchIid(LibraryIid):
    def build_instance(self, theta: Theta) -> Any:
        return self.distribution_class(**{name: torch.tensor(float(value)) for name, value in theta.items()})

    def _draw_block(self, theta: Theta, seed: int) -> Array:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            return self.build_instance(theta).sample((_BLOCK_SIZE,)).numpy()

    def _evaluate_block(self, theta: Theta, block: Array) -> Array:
        instance = self.build_instance(theta)
        values = torch.tensor(block, dtype=torch.get_default_dtype())
        is_inside = instance.support.check(values)
        heights = torch.full_like(values, -np.inf)
        if is_inside.any():
            heights[is_inside] = instance.log_prob(values[is_inside]).to(heights.dtype)
        return heights.numpy()


_MODEL_CLASSES = {"numpyro": _NumpyroIid, "torch": _TorchIid}


def get_library_model_class(distribution: Any) -> type[LibraryIid] | None:
    """Return the model for a class of either library, a subclass of one, or a factory such as NumPyro's Binomial."""
    for owner in getattr(distribution, "__mro__", [distribution]):
        if model_class := _MODEL_CLASSES.get(str(getattr(owner, "__module__", "")).partition(".")[0]):
            return model_class
    return None


def build_library_model(distribution: Any, known: Sequence[str], parameters: Theta) -> LibraryIid:
    model_class = get_library_model_class(distribution)
    assert model_class
    if not hasattr(distribution, "__name__"):
        name = type(distribution).__name__
        raise UsageError(f"Pass the class {name} and its parameters as keywords, not an instance.")
    name = distribution.__name__
    for parameter in known:
        if parameter not in parameters:
            raise build_unknown_name_error(f"parameter of {name}", parameter, parameters)
    axes = {key: build_parameter_axis(key, given) for key, given in parameters.items()}
    draft = model_class(name, axes, (), distribution)
    instance = _build_valid_instance(draft, {key: axis.low for key, axis in axes.items()})
    if instance.batch_shape or instance.event_shape:
        raise UsageError(f"{name} is not a distribution of one scalar. For other data, use tc.model.")
    integers = [key for key in axes if getattr(instance.arg_constraints.get(key), "is_discrete", False)]
    axes |= {key: build_parameter_axis(key, parameters[key], integer=True) for key in integers}
    for corner in product(*[{axis.low, axis.high} for axis in axes.values()]):
        _build_valid_instance(draft, dict(zip(axes, corner, strict=True)))
    unknown = tuple(key for key in axes if key not in known and key not in integers)
    return model_class(name, axes, unknown, distribution)


def _build_valid_instance(model: LibraryIid, theta: Theta) -> Any:
    try:
        return model.build_instance(theta)
    except Exception as error:
        arguments = ", ".join(f"{name}={value:g}" for name, value in theta.items())
        raise UsageError(f"{model.name}({arguments}) raised {describe_exception(error)}.") from error
