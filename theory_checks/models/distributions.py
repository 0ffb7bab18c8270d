"""scipy's distributions behind one interface: their parameters, draws, densities and integrals."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from math import inf
from numbers import Real
from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy import special, stats
from scipy.stats import sampling

from theory_checks.arrays import Array
from theory_checks.errors import NotApplicableError, UsageError, build_unknown_name_error
from theory_checks.introspection import get_signature
from theory_checks.replications import Theta

_MODERN_NAMES = {"ppf": "icdf", "isf": "iccdf", "var": "variance", "std": "standard_deviation", "skew": "skewness"}
_PROBE_PROBABILITIES = special.expit(np.linspace(-9, 9, 13))
"""Where an interpolated quantile function is compared with the cdf: from 1e-4 to 1 - 1e-4. A convention."""
_INVERSE_TOLERANCE = 1e-7
"""The error allowed there, in probability. A convention that allows for a cdf that scipy finds by quadrature."""

_LOGIT_PANELS = np.array([*np.arange(0, 3, 0.25), 3, 4, 5, 6, 8, 10, 13, 16, 20, 24, 28, 32])
"""The edges of the quadrature panels, as logits. They reach a tail probability of 1e-14. A convention."""
_FINE_ORDER = 8
_COARSE_ORDER = 6
"""The orders of the two Gauss–Legendre rules whose difference estimates the error. Conventions."""
_FAR_TAIL_PROBABILITY = 1e-10
"""The whole contribution of the tails beyond this probability counts as error. A convention."""
_MAX_NONFINITE_MASS = 1e-8
"""Values that are not finite are replaced by 0 if their nodes have less weight than this. A convention."""
_BERRY_ESSEEN_CONSTANT = 0.4748
"""For identically distributed terms, from Shevtsova (2011), arXiv:1111.6554."""

_SUMMATION_RADII = (2**6, 2**9, 2**12, 2**15, 2**18)
_MAX_OUTER_MASS = 1e-14
_MAX_MISSING_MASS = 1e-9
"""A sum's radius grows until its outer half, and the mass that it misses, are below these limits. Conventions."""
_MASS_TOLERANCE = 1e-7
"""At the last radius, the total mass must be this close to 1. A convention."""
_MIN_NODE_WEIGHT = 1e-40
"""Nodes of less weight are dropped. A convention."""


@dataclass(frozen=True)
class Parameter:
    low: float = -inf
    high: float = inf
    default: float | None = None
    integer: bool = False


@dataclass(frozen=True, eq=False)
class Distribution(ABC):
    scipy: Any
    name: str
    parameters: dict[str, Parameter]
    """In the order of scipy's `fit`."""
    discrete: bool
    location: str | None = None
    scale: str | None = None
    period: float | None = None
    """For angles, at scale 1."""

    @property
    def classic(self) -> Any:
        """The classic distribution that this is, or that make_distribution wrapped. None if there is none."""
        return _find_classic(self.scipy)

    @abstractmethod
    def call(self, method: str, theta: Theta, *arguments: Any) -> Any:
        """Call a method, given under its classic name: ppf, isf, support, mean, var, std, median, skew, kurtosis."""

    @abstractmethod
    def draw(self, rng: np.random.Generator, theta: Theta, size: tuple[int, int]) -> Array: ...

    def log_density(self, x: Array, theta: Theta) -> Array:
        return self.call("logpmf" if self.discrete else "logpdf", theta, x)

    def loglikelihood(self, x: Array, theta: Theta) -> float:
        return float(self.log_density(x, theta).sum())

    def admits(self, theta: Theta) -> bool:
        return not np.isnan(self.call("support", theta)).any()


class Classic(Distribution):
    """An instance of rv_continuous or rv_discrete, such as stats.gamma."""

    def call(self, method: str, theta: Theta, *arguments: Any) -> Any:
        if method in ("skew", "kurtosis"):
            return self.scipy.stats(moments=method[0], **theta)
        return getattr(self.scipy, method)(*arguments, **theta)

    def draw(self, rng: np.random.Generator, theta: Theta, size: tuple[int, int]) -> Array:
        if inverse := get_fast_inverse(self.scipy, theta):
            return theta.get("loc", 0) + theta.get("scale", 1) * inverse(rng.random(size))
        # The circular distributions wrap their samples after loc and scale, which their density and cdf do not.
        is_wrapped = type(self.scipy).rvs in (type(stats.vonmises).rvs, type(stats.wrapcauchy).rvs)
        sampler_class = stats.rv_continuous if is_wrapped else type(self.scipy)
        return sampler_class.rvs(self.scipy, size=size, random_state=rng, **theta)

    def loglikelihood(self, x: Array, theta: Theta) -> float:
        # nnlf is several times quicker, but it ignores a subclass's own logpdf.
        if self.discrete or type(self.scipy).logpdf is not stats.rv_continuous.logpdf:
            return super().loglikelihood(x, theta)
        values = [theta.get(name, parameter.default) for name, parameter in self.parameters.items()]
        return -float(self.scipy.nnlf(np.array(values), x))


class Modern(Distribution):
    """stats.Normal and the results of stats.make_distribution, as a class or as an instance."""

    def call(self, method: str, theta: Theta, *arguments: Any) -> Any:
        function = getattr(self._get_instance(theta), _MODERN_NAMES.get(method, method))
        if method != "kurtosis":
            return function(*arguments)
        if isinstance(self.scipy, stats.Mixture):  # Its kurtosis has no `convention`.
            return function() - 3
        return function(convention="excess")

    def draw(self, rng: np.random.Generator, theta: Theta, size: tuple[int, int]) -> Array:
        return self._get_instance(theta).sample(size, rng=rng)

    def _get_instance(self, theta: Theta) -> Any:
        return self.scipy(**theta) if isinstance(self.scipy, type) else self.scipy


def resolve_distribution(given: Any) -> tuple[Distribution, Theta]:
    """Return the distribution that `given` is or names, and the parameters that it has frozen."""
    if isinstance(given, str):
        names = [name for name in dir(stats) if _is_distribution(getattr(stats, name))]
        if given not in names:
            raise build_unknown_name_error("scipy.stats distribution", given, names)
        given = getattr(stats, given)
    if isinstance(given, stats.distributions.rv_frozen):
        classic = _build_classic(given.dist)
        return classic, dict(zip(classic.parameters, given.args, strict=False)) | given.kwds
    if not _is_distribution(given):
        raise UsageError(f"{given!r} is not a univariate scipy.stats distribution. For other data, use tc.model.")
    if hasattr(given, "icdf"):
        return _build_modern(given), {}
    return _build_classic(given), {}


def _is_distribution(candidate: Any) -> bool:
    return isinstance(candidate, stats.rv_continuous | stats.rv_discrete) or hasattr(candidate, "icdf")


def _build_classic(scipy: Any) -> Classic:
    parameters = dict.fromkeys(_list_shape_names(scipy), Parameter()) | _read_classic_domains(scipy)
    if isinstance(scipy, stats.rv_discrete):
        parameters["loc"] = Parameter(default=0, integer=True)
        return Classic(scipy, scipy.name, parameters, discrete=True)
    parameters["loc"] = Parameter(default=0.0)
    parameters["scale"] = Parameter(low=0, default=1.0)
    period = 2 * np.pi if scipy.name == "vonmises" else None
    return Classic(scipy, scipy.name, parameters, discrete=False, location="loc", scale="scale", period=period)


def _build_modern(scipy: Any) -> Modern:
    if not isinstance(scipy, type):
        return Modern(scipy, str(scipy), {}, _is_discrete_class(type(scipy)))
    # make_distribution declares every parameter real, so integrality comes from the distribution that it wraps.
    classic = _find_classic(scipy)
    classic_parameters = _build_classic(classic).parameters if classic else {}
    arguments = get_signature(scipy.__init__).parameters  # type: ignore[misc]
    parameters = {}
    for name, parameter in _read_modern_domains(scipy).items():
        if name in arguments and isinstance(arguments[name].default, float):
            parameter = replace(parameter, default=arguments[name].default)
        if name in classic_parameters and classic_parameters[name].integer:
            parameter = replace(parameter, integer=True)
        parameters[name] = parameter
    distribution = Modern(scipy, scipy.__name__, parameters, _is_discrete_class(scipy))
    if scipy is stats.Normal:
        return replace(distribution, location="mu", scale="sigma")
    return distribution


def _list_shape_names(scipy: Any) -> list[str]:
    return (scipy.shapes or "").replace(",", " ").split()


def get_fast_inverse(scipy: Any, theta: Theta) -> Callable[[Array], Array] | None:
    """Interpolate the quantile function at loc 0 and scale 1. None if scipy has one, or it disagrees with the cdf."""
    if not _has_only_density(scipy):
        return None
    shapes = {name: theta[name] for name in _list_shape_names(scipy)}
    standard = scipy(**shapes)
    support = standard.support()
    density = SimpleNamespace(pdf=_build_unchecked_pdf(scipy, list(shapes.values()), support))
    try:
        inverse = sampling.NumericalInversePolynomial(density, center=standard.median(), domain=support).ppf
    except sampling.UNURANError:  # The density has a pole or a gap.
        return None
    probabilities = standard.cdf(inverse(_PROBE_PROBABILITIES))
    if not np.allclose(probabilities, _PROBE_PROBABILITIES, rtol=0, atol=_INVERSE_TOLERANCE):
        return None
    return inverse


def _has_only_density(scipy: Any) -> bool:
    """Whether the class overrides `_pdf` but no sampler. scipy documents these methods for subclasses."""
    if not isinstance(scipy, stats.rv_continuous):
        return False
    names = ("_pdf", "rvs", "_rvs", "ppf", "_ppf")
    overridden = [name for name in names if getattr(type(scipy), name) is not getattr(stats.rv_continuous, name)]
    return overridden == ["_pdf"]


def _build_unchecked_pdf(scipy: Any, shapes: list[float], support: tuple[float, float]) -> Callable[[float], float]:
    """The interpolation makes thousands of scalar calls, and the public `pdf` is ten times slower than `_pdf`."""
    shape_arrays = [np.array([shape]) for shape in shapes]
    low, high = support

    def compute_density(x: float) -> float:
        if not low < x < high:
            return 0.0
        return np.ravel(scipy._pdf(np.array([x]), *shape_arrays))[0]

    return compute_density


# The next four functions are the only users of scipy's undocumented attributes, for which it has no public
# equivalent. tests/survey/test_private_interfaces.py fails if they change.


def _read_classic_domains(scipy: Any) -> dict[str, Parameter]:
    """Return the domain of each shape parameter. Empty for a user's subclass, which declares none."""
    if not hasattr(scipy, "_shape_info"):
        return {}
    domains = {}
    for shape in scipy._shape_info():
        low, high = map(float, shape.endpoints)
        domains[shape.name] = Parameter(low, high, integer=shape.integrality)
    return domains


def _read_modern_domains(distribution_class: Any) -> dict[str, Parameter]:
    """Return the domain of each parameter. An endpoint that depends on another parameter is taken as infinite."""
    if not distribution_class._parameterizations:
        return {}
    domains = {}
    for name, declared in distribution_class._parameterizations[-1].parameters.items():
        low, high = declared.domain.endpoints
        domains[name] = Parameter(
            low=float(low) if isinstance(low, Real) else -inf,
            high=float(high) if isinstance(high, Real) else inf,
            integer="Integer" in type(declared.domain).__name__,
        )
    return domains


def _is_discrete_class(distribution_class: type) -> bool:
    return any(base.__name__ == "DiscreteDistribution" for base in distribution_class.__mro__)


def _find_classic(scipy: Any) -> Any:
    """make_distribution stores the bound methods of the classic distribution as its formulas."""
    formulas = (getattr(scipy, name, None) for name in ("_pmf_formula", "_pdf_formula"))
    candidates = (scipy, *(getattr(formula, "__self__", None) for formula in formulas))
    return next((x for x in candidates if isinstance(x, stats.rv_continuous | stats.rv_discrete)), None)


@dataclass(frozen=True, eq=False)
class Quadrature:
    """Two rules of different order on one list of nodes. Their difference estimates the error."""

    nodes: Array
    weights: Array
    coarse_weights: Array
    in_far_tail: Array

    def mean(self, values: Array) -> Array:
        """Return the expectation of a function, given its `values` at the nodes."""
        return np.tensordot(self.weights, values, 1)

    def error(self, values: Array) -> Array:
        """Return an estimate of the absolute error in `mean(values)`."""
        tail_contribution = np.tensordot(self.weights * self.in_far_tail, np.abs(values), 1)
        rule_difference = np.tensordot(self.weights - self.coarse_weights, values, 1)
        return np.abs(rule_difference) + tail_contribution

    def compute_berry_esseen_bound(self, values: Array, n: int) -> float:
        """Return a bound on the Kolmogorov distance from the normal, for a sum of `n` observations of `values`."""
        deviations = np.abs(values - self.mean(values))
        third_moment = self.mean(deviations**3)
        variance = self.mean(deviations**2)
        return float(_BERRY_ESSEEN_CONSTANT * third_moment / variance**1.5 / np.sqrt(n))

    def finite(self, values: Array) -> Array:
        """Return `values`, with 0 where a far quantile has rounded onto the edge of the support."""
        is_nonfinite = ~np.isfinite(values)
        is_negligible = np.tensordot(self.weights, is_nonfinite, 1) < _MAX_NONFINITE_MASS
        return np.where(is_nonfinite & is_negligible, 0, values)


def build_quadrature(distribution: Distribution, theta: Theta) -> Quadrature:
    if distribution.discrete:
        return _build_summation_rule(distribution, theta)
    return _build_quantile_rule(distribution, theta)


def _build_quantile_rule(distribution: Distribution, theta: Theta) -> Quadrature:
    fine_probabilities, fine_weights = _compute_tail_rule(_FINE_ORDER)
    coarse_probabilities, coarse_weights = _compute_tail_rule(_COARSE_ORDER)
    probabilities = np.concatenate([fine_probabilities, coarse_probabilities])
    lower_nodes = distribution.call("ppf", theta, probabilities)
    upper_nodes = distribution.call("isf", theta, probabilities)
    return Quadrature(
        nodes=np.concatenate([lower_nodes, upper_nodes]),
        weights=np.tile(np.concatenate([fine_weights, np.zeros_like(coarse_weights)]), 2),
        coarse_weights=np.tile(np.concatenate([np.zeros_like(fine_weights), coarse_weights]), 2),
        in_far_tail=np.tile(probabilities, 2) < _FAR_TAIL_PROBABILITY,
    )


@cache
def _compute_tail_rule(order: int) -> tuple[Array, Array]:
    """Return the probabilities below one half, and their weights, for Gauss–Legendre panels on the logit scale."""
    roots, weights = special.roots_legendre(order)
    half_widths = np.diff(_LOGIT_PANELS)[:, None] / 2
    probabilities = special.expit(-(_LOGIT_PANELS[:-1, None] + half_widths * (roots + 1)))
    return probabilities.ravel(), (half_widths * weights * probabilities * (1 - probabilities)).ravel()


def _build_summation_rule(distribution: Distribution, theta: Theta) -> Quadrature:
    """Raise NotApplicableError unless the nodes hold all of the mass."""
    if hasattr(distribution.scipy, "xk"):  # rv_discrete(values=...)
        nodes = distribution.scipy.xk + float(theta.get("loc", 0))
        weights = np.asarray(distribution.scipy.pk, dtype=float)
        return Quadrature(nodes, weights, weights, np.zeros(len(weights), dtype=bool))
    centre = float(distribution.call("median", theta))
    low, high = distribution.call("support", theta)
    for radius in _SUMMATION_RADII:
        nodes = np.arange(max(low, centre - radius), min(high, centre + radius) + 1, dtype=float)
        weights = np.exp(distribution.log_density(nodes, theta))
        is_outer = np.abs(nodes - centre) > radius / 2
        if weights[is_outer].sum() < _MAX_OUTER_MASS and weights.sum() > 1 - _MAX_MISSING_MASS:
            break
    if abs(weights.sum() - 1) > _MASS_TOLERANCE:
        raise NotApplicableError("the distribution's mass is too widely spread to be summed")
    is_kept = weights > _MIN_NODE_WEIGHT
    return Quadrature(nodes[is_kept], weights[is_kept], weights[is_kept], is_outer[is_kept])
