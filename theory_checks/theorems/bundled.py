"""A family of theory_estimators as a model. The family is under test; scipy.stats says what is true."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, cast

import numpy as np

from theory_checks.arrays import Array
from theory_checks.errors import ModelError
from theory_checks.models.axis import GRID, build_parameter_axis
from theory_checks.models.distributions import Distribution, Quadrature, build_quadrature
from theory_checks.models.iid import CHUNK_OBSERVATIONS, Iid, Sums, iid
from theory_checks.models.model import Information, Model
from theory_checks.models.scores import Differentiator
from theory_checks.replications import Scenario, Theta
from theory_estimators import Family

IDENTITY_TOLERANCE = 1e-6
"""Sound families meet the score identities to about 1e-8."""


@dataclass(frozen=True, eq=False)
class Bundled(Iid):
    bind: Callable[..., tuple[Family, tuple[float, ...]]]
    """From scipy's parameters to the family and its own parameters. The loc axis is in units of scale."""

    def theta(self, coordinates: Theta) -> Theta:
        return self._with_loc(coordinates, coordinates.get("scale", 1))

    def coordinates(self, theta: Theta) -> Theta:
        return self._with_loc(super().coordinates(theta), 1 / theta.get("scale", 1))

    def _with_loc(self, values: Theta, factor: float) -> Theta:
        return values | {"loc": float(f"{values['loc'] * factor:.12g}")} if "loc" in values else values

    def ranges(self) -> dict[str, str]:
        return {"loc / scale" if name == "loc" else name: text for name, text in super().ranges().items()}

    def narrowed(self, **ranges: Any) -> Bundled:
        axes = {name: build_parameter_axis(name, ranges[name]) for name in ranges.keys() & self.axes.keys()}
        return replace(self, axes=self.axes | axes) if axes else self

    def bound(self, theta: Theta) -> tuple[Family, tuple[float, ...]]:
        return self.bind(**{name: theta[name] for name in self.axes})

    @cached_property
    def typical(self) -> Scenario:
        """A scenario away from the corners and the round numbers, where a family may have special properties."""
        return Scenario.of(1, self.theta({name: axis.at(GRID // 2 + 7) for name, axis in self.axes.items()}))

    @cached_property
    def example(self) -> Family:
        return self.bound(self.typical.theta)[0]

    @cached_property
    def reference(self) -> Iid:
        """The same model by scipy's density alone."""
        return Iid(self.name, self.axes, self.unknown, self.distribution)

    @cached_property
    def moment_slopes(self) -> Array:
        """The gradients of the mean and the variance in scipy's unknown parameters, at the typical point."""
        return self.reference.gradient(lambda x: np.array(self.distribution.scipy.stats(**x)), self.typical.theta)

    @property
    def has_known_mean(self) -> bool:
        return not self.moment_slopes[0].any()

    def draw(self, rng: np.random.Generator, scenario: Scenario, rows: int) -> Array:
        family, natural = self.bound(scenario.theta)
        # Reducing short samples is much faster across rows than along them.
        if scenario.n <= 64:
            return family.sample(rng, natural, (scenario.n, rows)).T
        return family.sample(rng, natural, (rows, scenario.n))

    def get_chunk_size(self, n: int, start: int, min_stop: int = 0) -> int:
        # These sizes divide those of the looks, so that no sample is drawn and left unused.
        sizes = [rows for rows in (16_000, 4000, 1000) if rows <= start and rows * n <= CHUNK_OBSERVATIONS // 2]
        return max([*sizes, *(rows for rows in (500, 250, 25, 5) if rows * n <= CHUNK_OBSERVATIONS * 2), 1])

    def has_score(self, theta: Theta) -> bool:
        return self.example.regular

    def score(self, samples: Array, theta: Theta) -> Array:
        family, natural = self.bound(theta)
        return family.score(samples, natural)

    def derivatives(self, samples: Array, theta: Theta) -> tuple[Array, Array]:
        family, natural = self.bound(theta)
        return family.score(samples, natural), family.observed_information(samples, natural)

    def compute_expected_information(self, scenario: Scenario) -> Array:
        family, natural = self.bound(scenario.theta)
        return family.expected_information(natural, scenario.n)

    def gradient(self, function: Callable[[Theta], Array], theta: Theta) -> Array:
        return super().gradient(function, theta) / self.stretch(theta)

    def stretch(self, theta: Theta) -> Array:
        """The derivative of each of the family's parameters in its counterpart among scipy's."""
        return np.diag(super().gradient(lambda theta: np.array(self.bound(theta)[1]), theta))

    def quadrature(self, scenario: Scenario) -> Quadrature:
        return _quadrature(self.distribution, scenario.parameters)

    def identity_errors(self, scenario: Scenario) -> dict[str, float]:
        """By quadrature, how far the family is from scipy's density, and from each score identity in units of J."""
        (family, natural), rule = self.bound(scenario.theta), self.quadrature(scenario)
        scipys = self.distribution.log_density(rule.nodes, scenario.theta)
        gaps = {"ℓ = log f": rule.mean(np.abs(family.loglikelihood(rule.nodes[:, None], natural) - scipys))}
        if family.regular:
            expected = family.expected_information(natural, scenario.n) / scenario.n
            scores, observed = self.derivatives(rule.nodes[:, None], scenario.theta)
            unit = np.sqrt(np.abs(np.diag(expected)))
            gaps |= {
                "E U = 0": rule.mean(scores) / unit,
                "Var U = J": (rule.mean(scores[:, :, None] * scores[:, None, :]) - expected) / np.outer(unit, unit),
                "E I = J": (rule.mean(observed) - expected) / np.outer(unit, unit),
            }
        return {identity: float(np.inf if np.isnan(gap).any() else np.abs(gap).max()) for identity, gap in gaps.items()}

    def require_sound(self, scenario: Scenario) -> None:
        for identity, error in self.identity_errors(scenario).items():
            if error > IDENTITY_TOLERANCE:
                raise ModelError(f"the {self.name} family misses {identity} by {error:.3g}")

    def information(self, scenario: Scenario) -> Information:
        if not self.example.regular:
            return super().information(scenario)
        self.require_sound(scenario)
        (family, natural), rule = self.bound(scenario.theta), self.quadrature(scenario)
        scores = family.score(rule.nodes[:, None], natural)
        return Information(family.expected_information(natural, scenario.n), scores, rule)

    def sums(self, scenario: Scenario) -> Sums | None:
        sums = super().sums(scenario)
        return sums and replace(sums, dtype=float)


class FamilyDifferentiator(Differentiator):
    """A bundled family's own score and observed information, in its own parameters."""

    def compute_scores(self, model: Model, samples: Array) -> Array:
        return model.score(samples, self.scenario.theta)

    def compute_observed_information(self, model: Model, samples: Array) -> Array:
        family, natural = cast(Bundled, model).bound(self.scenario.theta)
        return family.observed_information(samples, natural)

    def compute_moments(self, model: Model, samples: Array, start: int) -> tuple[Array, Array]:
        terms = self.compute_scores(model, samples[:, :, None])
        return terms.transpose(0, 2, 1) @ terms, self.compute_observed_information(model, samples)


def build_family_differentiator(model: Bundled, scenario: Scenario) -> Differentiator:
    score_sds = np.sqrt(np.diag(model.compute_expected_information(scenario)))
    return FamilyDifferentiator(scenario, model.example.parameters, score_sds)


@lru_cache(maxsize=256)
def _quadrature(distribution: Distribution, parameters: tuple[tuple[str, float], ...]) -> Quadrature:
    return build_quadrature(distribution, dict(parameters))


def bundled(
    name: str, bind: Callable[..., tuple[Family, tuple[float, ...]]], distribution: str, **ranges: Any
) -> Bundled:
    reference = cast(Iid, iid(distribution, **ranges))
    return Bundled(name, reference.axes, reference.unknown, reference.distribution, bind)
