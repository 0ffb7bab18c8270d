"""What every family offers. This class validates and shapes; a subclass supplies only formulas."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from theory_estimators.validation import SAMPLE_SIZE, Array, DataError, Domain, as_samples

Theta = Sequence[ArrayLike] | Array
Size = int | tuple[int, ...]
Vector = Sequence[Array | float]
Matrix = Sequence[Vector]


@dataclass(frozen=True, eq=False)
class Estimate:
    """Estimates of k parameters from each sample, with shape batch + (k,)."""

    value: Array
    _variance: Callable[[], Array] = field(repr=False)

    @cached_property
    def standard_error(self) -> Array:
        """The estimator's standard deviation, evaluated at the estimate."""
        return np.sqrt(self._variance())


class Family(ABC):
    """A model for iid observations.

    `theta` holds one entry for each name in `parameters`: a number, or an array that broadcasts against the batch
    shape, which is the shape of `x` without `axis`. The underscored formulas receive valid float64 arrays, with the
    observations along the last axis and one argument for each parameter.
    """

    parameters: ClassVar[tuple[str, ...]]
    domains: ClassVar[tuple[Domain, ...]]
    regular: ClassVar[bool] = True

    @property
    @abstractmethod
    def support(self) -> Domain:
        """The values that an observation can take under some parameter."""

    def sample(self, rng: np.random.Generator, theta: Theta, size: Size) -> Array:
        """Draws of shape `size`, against which array parameters broadcast as they do in numpy."""
        return self._sample(rng, size, *self._theta(theta))

    def moments(self, theta: Theta) -> tuple[Array, Array]:
        """The mean and the variance of one observation."""
        values = self._theta(theta)
        mean, variance = np.moveaxis(_vector(self._moments(*values), values), -1, 0)
        return mean, variance

    def loglikelihood(self, x: ArrayLike, theta: Theta, axis: int = -1) -> Array:
        """ℓ(θ) = Σ log f(x; θ), with all its constants."""
        return self._loglikelihood(self._samples(x, axis), *self._theta(theta))

    def score(self, x: ArrayLike, theta: Theta, axis: int = -1) -> Array:
        """U(θ) = ∂ℓ/∂θ, with shape batch + (k,)."""
        samples, values = self._samples(x, axis), self._theta(theta)
        return _vector(self._score(samples, *values), [samples[..., 0], *values])

    def observed_information(self, x: ArrayLike, theta: Theta, axis: int = -1) -> Array:
        """I(θ) = −∂²ℓ/∂θ², with shape batch + (k, k)."""
        samples, values = self._samples(x, axis), self._theta(theta)
        return _matrix(self._observed_information(samples, *values), [samples[..., 0], *values])

    def expected_information(self, theta: Theta, n: int = 1) -> Array:
        """J(θ) = E I(θ) for n observations, with shape (k, k)."""
        values = self._theta(theta)
        return SAMPLE_SIZE.check(n, "n") * _matrix(self._unit_information(*values), values)

    def mle(self, x: ArrayLike, axis: int = -1) -> Estimate:
        """The maximum likelihood estimate."""
        return self._estimate(x, axis, self._mle, self._mle_variance)

    def method_of_moments(self, x: ArrayLike, axis: int = -1) -> Estimate:
        """The parameters whose first k moments are the sample's."""
        return self._estimate(x, axis, self._moment_estimate, self._moment_variance)

    # The number of parameters differs between families, so these signatures are left open.
    @abstractmethod
    def _sample(self, *args: Any, **kwargs: Any) -> Array:
        """(rng, size, *theta)"""

    @abstractmethod
    def _moments(self, *args: Any, **kwargs: Any) -> Vector:
        """(*theta)"""

    @abstractmethod
    def _loglikelihood(self, *args: Any, **kwargs: Any) -> Array:
        """(x, *theta)"""

    @abstractmethod
    def _score(self, *args: Any, **kwargs: Any) -> Vector:
        """(x, *theta)"""

    @abstractmethod
    def _observed_information(self, *args: Any, **kwargs: Any) -> Matrix:
        """(x, *theta)"""

    @abstractmethod
    def _unit_information(self, *args: Any, **kwargs: Any) -> Matrix:
        """(*theta): J for one observation."""

    @abstractmethod
    def _mle(self, x: Array) -> Vector:
        """One entry for each parameter."""

    @abstractmethod
    def _mle_variance(self, *args: Any, **kwargs: Any) -> Vector:
        """(n, *theta)"""

    def _moment_estimate(self, x: Array) -> Vector:
        """The MLE, unless a family overrides this and `_moment_variance`."""
        return self._mle(x)

    def _moment_variance(self, *args: Any, **kwargs: Any) -> Vector:
        return self._mle_variance(*args, **kwargs)

    def _estimate(
        self, x: ArrayLike, axis: int, estimator: Callable[[Array], Vector], variance: Callable[..., Vector]
    ) -> Estimate:
        samples = self._samples(x, axis, at_least=len(self.parameters))
        n, values = samples.shape[-1], estimator(samples)
        return Estimate(np.stack(values, axis=-1), lambda: _vector(variance(n, *values), values))

    def _samples(self, x: ArrayLike, axis: int, at_least: int = 1) -> Array:
        return self.support.check(as_samples(x, axis, at_least), f"{type(self).__name__} data")

    def _theta(self, theta: Theta) -> list[Array]:
        if not np.iterable(theta) or len(theta) != len(self.parameters):
            raise DataError(f"theta for {type(self).__name__} must be the sequence {self.parameters}, not {theta!r}")
        return [self.domains[i].check(value, self.parameters[i]) for i, value in enumerate(theta)]


def _vector(entries: Vector, batch: Vector) -> Array:
    """Entries along a new last axis. Those that are constant are repeated to the shape of the batch."""
    vector = np.empty((*np.broadcast(*entries, *batch).shape, len(entries)))
    for index, entry in enumerate(entries):
        vector[..., index] = entry
    return vector


def _matrix(rows: Matrix, batch: Vector) -> Array:
    return np.stack([_vector(row, batch) for row in rows], axis=-2)
