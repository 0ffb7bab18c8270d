"""`tc.iid`: independent draws from a distribution, the enumeration of their sums, and a check of their moments."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import product
from typing import Any

import numpy as np
from scipy import stats

from theory_checks.arrays import Array, to_list
from theory_checks.errors import NotApplicableError, UsageError, build_unknown_name_error
from theory_checks.models.axis import Axis, build_parameter_axis
from theory_checks.models.distributions import Distribution, Quadrature, build_quadrature, resolve_distribution
from theory_checks.models.generated import Generated
from theory_checks.models.libraries import LibraryIid, build_library_model, get_library_model_class
from theory_checks.models.likelihood import FunctionLikelihood
from theory_checks.models.model import STEP, DisplacedLoglikelihood, Information, Model, Support, select_priors
from theory_checks.replications import Scenario, Theta

CHUNK_OBSERVATIONS = 2**17
"""The most observations drawn as one array. It fits the processor's cache. Changing it changes the samples."""
_INITIAL_CHUNK_STOPS = (20, 100, 500)
"""The first chunks are small: some of scipy's samplers are slow, and some claims need only a dozen samples."""
_REGULARITY_TOLERANCE = 0.02
"""The limit on the information's relative quadrature error, and on the score's mean in its sd. A convention."""
_PRIOR_TAIL_PROBABILITY = 1e-9
"""A prior's quantiles this far into each tail must lie in the parameter's domain. A convention."""

MOMENT_ORDERS = {"mean": 1, "var": 2, "std": 2, "skew": 3, "kurtosis": 4}
_MAX_MOMENT_ERROR = 0.05
"""Beyond this relative quadrature error, a moment may not exist. A convention."""
_MOMENT_ERROR_FACTOR = 10
_MOMENT_TOLERANCE = 1e-5
_MOMENT_ROUNDING = 1e-13
"""scipy's moment may differ, relatively, by FACTOR * quadrature error + TOLERANCE + ROUNDING * |mean| / sd.

All three are conventions. The last term allows for cancellation at a large location.
"""

NEGLIGIBLE_PROBABILITY = 1e-15
"""A sum that is less probable may be omitted from an enumeration. It is about five times the float64 epsilon."""
_SUM_RADIUS_SDS = 8.5
"""A normal tail beyond this many sds has probability 1e-17, which is below NEGLIGIBLE_PROBABILITY."""
_SUM_RADIUS_PADDING = 20
"""Widens that radius for the skewed tail of a small count. A convention."""
_FIXED_ARRANGEMENT_COUNT = 3
"""Each sum is arranged at the front, at the back and evenly."""
_RANDOM_ARRANGEMENT_BUDGET = 400
_MAX_RANDOM_ARRANGEMENTS = 20
"""The sums share the budget of random arrangements, with at least one and at most this many each. Conventions."""
_MAX_SUMS = 1000
_MAX_CELLS = 2**20
"""Beyond this many sums, or sums times trials, a scenario is simulated and not enumerated. Conventions."""


@dataclass(frozen=True, eq=False)
class Iid(Model):
    distribution: Distribution
    is_iid = True

    def complete(self, theta: Theta) -> Theta:
        """Return every parameter of the distribution, with scipy's default for those that `theta` omits."""
        return {name: theta.get(name, x.default or 0) for name, x in self.distribution.parameters.items()}

    def draw(self, rng: np.random.Generator, scenario: Scenario, rows: int) -> Array:
        return self.distribution.draw(rng, scenario.theta, (rows, scenario.n))

    def get_chunk_size(self, n: int, start: int, min_stop: int = 0) -> int:
        rows = next((stop - start for stop in (min_stop, *_INITIAL_CHUNK_STOPS) if start < stop), start)
        return max(min(rows, CHUNK_OBSERVATIONS // n), 1)

    def loglikelihood(self, sample: Array, theta: Theta) -> float:
        return self.distribution.loglikelihood(sample, theta)

    def loglikelihoods(self, samples: Array, theta: Theta) -> Array:
        return self.distribution.log_density(samples, theta).sum(axis=-1)

    def log_density(self, x: Array, theta: Theta) -> Array:
        return self.distribution.log_density(x, theta)

    def get_support(self, theta: Theta) -> Support:
        low, high = self.distribution.call("support", theta)
        if period := self.distribution.period:  # scipy repeats the density over the whole line.
            complete = self.complete(theta)
            low = complete["loc"] - complete["scale"] * period / 2
            high = complete["loc"] + complete["scale"] * period / 2
        return Support(float(low), float(high), self.distribution.discrete)

    def unit(self, name: str, theta: Theta) -> float:
        if name in (self.distribution.location, self.distribution.scale):
            return self.complete(theta)[str(self.distribution.scale)]
        domain = self.distribution.parameters[name]
        value = theta[name]
        return min(max(abs(value), 1), value - domain.low, domain.high - value)

    def has_score(self, theta: Theta) -> bool:
        return bool(self.unknown) and not self._describe_irregularity(theta)

    def information(self, scenario: Scenario) -> Information:
        self.require_likelihood()
        if reason := self._describe_irregularity(scenario.theta):
            raise NotApplicableError(reason)
        rule = self.quadrature(scenario)
        scores = rule.finite(self.score(rule.nodes[:, None], scenario.theta))
        products = scores[:, :, None] * scores[:, None, :]
        matrix = rule.mean(products)
        variances = np.diag(matrix)
        if not np.all(np.diag(rule.error(products)) < _REGULARITY_TOLERANCE * variances):
            raise NotApplicableError("the information is not finite, or quadrature cannot establish it")
        if not np.all(np.abs(rule.mean(scores)) < _REGULARITY_TOLERANCE * np.sqrt(variances)):
            raise NotApplicableError("the score's mean is not zero, so the model is not regular")
        return Information(scenario.n * matrix, scores, rule)

    def quadrature(self, scenario: Scenario) -> Quadrature:
        return build_quadrature(self.distribution, scenario.theta)

    def sums(self, scenario: Scenario) -> Sums | None:
        return _enumerate_sums(self.distribution.scipy, scenario)

    def describe(self) -> str:
        if not self.unknown:
            return f"iid {self.name}"
        return f"iid {self.name}, unknown {', '.join(self.unknown)}"

    def _describe_irregularity(self, theta: Theta) -> str:
        """Describe why the model is not regular at `theta`. Empty if it is regular."""
        support = self.distribution.call("support", theta)
        for name in self.unknown:
            unit = self.unit(name, theta)
            moved = [self.distribution.call("support", theta | {name: theta[name] + x * unit}) for x in (STEP, -STEP)]
            if unit <= 0 or np.isnan(moved).any():
                return f"{name}={theta[name]:g} is on the boundary of the parameter space"
            if any(not np.array_equal(support, other) for other in moved):
                return f"the support moves with {name}, so the model is not regular"
        return ""

    def _build_displaced_loglikelihood(self, samples: Array, theta: Theta) -> tuple[DisplacedLoglikelihood, Array]:
        # Centre first: a small step is lost on a large location.
        if (location := self.distribution.location) in theta:
            samples = samples - theta[location]
            theta = theta | {location: 0.0}
        return super()._build_displaced_loglikelihood(samples, theta)


def iid(distribution: Any, /, *, known: Sequence[str] = (), **parameters: Any) -> Iid | LibraryIid | Generated:
    """Independent observations from a distribution of scipy.stats, NumPyro or PyTorch.

    Parameters
    ----------
    distribution
        Its name, such as "gamma", or the scipy object; or a class of NumPyro or PyTorch.
    known
        The parameters that the estimator is told. Integers, and those left out, are always known.
    **parameters
        By the library's names. Each is a range `(low, high)`, a list of values, a number, or a frozen distribution
        as its prior. Those left out keep scipy's default.

    Examples
    --------
    >>> iid("gamma", a=(0.5, 20), scale=(1e-3, 1e3)).unknown
    ('a', 'scale')
    """
    if not isinstance(distribution, str) and get_library_model_class(distribution):
        return build_library_model(distribution, to_list(known), parameters)
    resolved, frozen = resolve_distribution(distribution)
    if resolved.name == "poisson_binom":
        raise UsageError("poisson_binom has a vector for its parameter. Use tc.model.")
    known = to_list(known)
    parameters = frozen | parameters
    declared = resolved.parameters
    for name in [*parameters, *known]:
        if name not in declared:
            raise build_unknown_name_error(f"parameter of {resolved.name}", name, declared)
    if missing := [name for name, x in declared.items() if x.default is None and name not in parameters]:
        raise UsageError(
            f"{resolved.name} needs {' and '.join(missing)}. Give a value or a range, as in {missing[0]}=(1, 5)."
        )
    priors = select_priors(parameters)
    for name, prior in priors.items():
        # A prior's far quantiles are checked against the domain, as if they had been listed.
        quantile = prior.icdf if hasattr(prior, "icdf") else prior.ppf
        parameters[name] = np.ravel(quantile(np.array([_PRIOR_TAIL_PROBABILITY, 1 - _PRIOR_TAIL_PROBABILITY]))).tolist()
    axes = {}
    for name, parameter in declared.items():
        if name in parameters:
            is_integer = parameter.integer and not _is_real_shape(resolved, name, parameters[name])
            axes[name] = build_parameter_axis(name, parameters[name], integer=is_integer)
    _require_domain(resolved, axes)
    unknown = tuple(name for name in axes if name not in known and not declared[name].integer)
    if not priors:
        return Iid(resolved.name, axes, unknown, resolved)
    fixed = {name: axis for name, axis in axes.items() if name not in priors}
    priors = {name: priors[name] for name in axes if name in priors}  # They are drawn in scipy's order.
    return Generated(
        resolved.name,
        fixed,
        (),
        partial(_draw_sample, resolved),
        FunctionLikelihood({"loglikelihood": partial(_compute_loglikelihood, resolved)}),
        priors=priors,
    )


def _draw_sample(distribution: Distribution, rng: np.random.Generator, n: int, /, **theta: Any) -> Array:
    return distribution.draw(rng, theta, (1, n))[0]


def _compute_loglikelihood(distribution: Distribution, x: Array, /, **theta: Any) -> float:
    return distribution.loglikelihood(x, theta)


def _is_real_shape(distribution: Distribution, name: str, given: Any) -> bool:
    """scipy declares the negative binomial's shape an integer, yet takes any positive number."""
    is_shape = name == "n" and isinstance(distribution.classic, type(stats.nbinom))
    return is_shape and any(isinstance(x, float) and x % 1 for x in np.ravel(given))


def _require_domain(distribution: Distribution, axes: dict[str, Axis]) -> None:
    for corner in product(*[{axis.low, axis.high} for axis in axes.values()]):
        theta = dict(zip(axes, corner, strict=True))
        if distribution.admits(theta):
            continue
        domains = {name: distribution.parameters[name] for name in axes}
        outside = [name for name, x in domains.items() if not x.low < theta[name] < x.high]
        values = ", ".join(f"{name}={theta[name]:g}" for name in outside or axes)
        rules = "".join(
            f" {name} must lie between {domains[name].low:g} and {domains[name].high:g}." for name in outside
        )
        raise UsageError(f"{values} is outside the domain of {distribution.name}.{rules}")


def validate_scipy_moment(model: Iid, moment: str, scenario: Scenario) -> None:
    """Raise NotApplicableError unless quadrature confirms scipy's value of `moment`."""
    try:
        rule = model.quadrature(scenario)
    except NotApplicableError:
        return  # The support is too wide to sum, so scipy's closed form is trusted.
    order = MOMENT_ORDERS[moment]
    nodes = rule.finite(rule.nodes)
    centre = nodes[rule.weights.argmax()]
    mean = rule.mean(nodes - centre) + centre
    deviations = nodes - mean
    absolute_moment = rule.mean(np.abs(deviations) ** order)
    if not absolute_moment:
        return
    relative_error = rule.error(deviations**order) / absolute_moment
    if not relative_error < _MAX_MOMENT_ERROR:
        raise NotApplicableError(
            f"the {moment} rests on the far tail, and may not exist, so scipy's value cannot be confirmed"
        )
    sd = np.sqrt(rule.mean(deviations**2))
    standardised = rule.mean(deviations**order) / sd**order
    expected = {"mean": mean, "var": sd**2, "std": sd, "skew": standardised, "kurtosis": standardised - 3}[moment]
    scale = {"mean": absolute_moment, "var": sd**2, "std": sd}.get(moment, absolute_moment / sd**order)
    tolerance = _MOMENT_ERROR_FACTOR * relative_error + _MOMENT_TOLERANCE + _MOMENT_ROUNDING * abs(mean) / sd
    actual = model.distribution.call(moment, scenario.theta)
    if abs(actual - expected) > scale * tolerance:
        raise NotApplicableError(
            f"scipy gives the {moment} as {actual:.6g}, but its quantiles give {expected:.6g}. Give target a function"
        )


@dataclass(frozen=True, eq=False)
class Sums:
    """The values that the sum of a sample can take, and their probabilities."""

    totals: Array
    probabilities: Array
    trials: int | None
    """None for Poisson counts."""
    dtype: type = int

    @property
    def size(self) -> int:
        """The number of samples to list, several for each sum. An estimator that varies within a sum is simulated."""
        random_count = int(np.clip(_RANDOM_ARRANGEMENT_BUDGET // len(self.totals), 1, _MAX_RANDOM_ARRANGEMENTS))
        return len(self.totals) * (_FIXED_ARRANGEMENT_COUNT + random_count)

    @property
    def parameter(self) -> str:
        """The name of the parameter on which the probabilities depend."""
        return "mu" if self.trials is None else "p"

    def extend_range(self, n: int, lowest: Sums | None, highest: Sums | None) -> Sums | None:
        """Return all sums from `lowest` to `highest`. None if they are too many, or do not include `self.totals`."""
        if not (lowest and highest and lowest.totals[0] <= self.totals[0] <= self.totals[-1] <= highest.totals[-1]):
            return None
        count = highest.totals[-1] - lowest.totals[0] + 1
        if count > _MAX_SUMS + 1 or count * n * (self.trials or 1) > _MAX_CELLS:
            return None
        return replace(self, totals=lowest.totals[0] + np.arange(count), probabilities=np.full(count, np.nan))

    def compute_probabilities(self, n: int, values: Array) -> Array:
        """Return the probability of each sum, with a row for each of the parameter's `values`."""
        if self.trials is None:
            return stats.poisson.pmf(self.totals, n * values[:, None])
        return stats.binom.pmf(self.totals, n * self.trials, values[:, None])

    def arrange_samples(self, rng: np.random.Generator, n: int, start: int, stop: int) -> Array:
        """Return samples that cycle through the sums: packed at the front, at the back, evenly, and then at random.

        Random arrangements alone can agree by chance when n is small.
        """
        arrangement, index = np.divmod(np.arange(start, stop), len(self.totals))
        totals = self.totals[index, None]
        capacity = self.trials or totals
        samples = np.clip(totals - np.arange(n) * capacity, 0, capacity)
        is_reversed = arrangement == 1
        is_even = arrangement == 2
        is_random = arrangement >= _FIXED_ARRANGEMENT_COUNT
        samples[is_reversed] = samples[is_reversed, ::-1]
        samples[is_even] = np.diff(totals[is_even] * np.arange(n + 1) // n)
        samples[is_random] = self._arrange_randomly(rng, n, totals[is_random])
        return samples.astype(self.dtype)

    def _arrange_randomly(self, rng: np.random.Generator, n: int, totals: Array) -> Array:
        if self.trials is None:
            return rng.multinomial(totals[:, 0], np.full(n, 1 / n))
        successes = rng.permuted(np.arange(n * self.trials) < totals, axis=1)
        return successes.reshape(-1, n, self.trials).sum(axis=-1)


@lru_cache(maxsize=256)
def _enumerate_sums(distribution: object, scenario: Scenario) -> Sums | None:
    """Return the likely sums of a Poisson, Bernoulli or binomial sample. None for other models, or too many sums."""
    theta = scenario.theta
    sum_distribution: Any
    shapes: tuple[float, ...]
    if theta.get("loc", 0) != 0:
        return None
    if type(distribution) is type(stats.poisson):
        trials = None
        sum_distribution = stats.poisson
        shapes = (scenario.n * theta["mu"],)
        mean = variance = shapes[0]
    elif type(distribution) in (type(stats.bernoulli), type(stats.binom)):
        trials = int(theta.get("n", 1))
        sum_distribution = stats.binom
        shapes = (scenario.n * trials, theta["p"])
        mean, variance = sum_distribution.stats(*shapes)
    else:
        return None
    radius = _SUM_RADIUS_SDS * np.sqrt(variance) + _SUM_RADIUS_PADDING
    if 2 * radius > _MAX_SUMS or trials == 0:
        return None
    totals = np.arange(max(int(mean - radius), 0), int(mean + radius))
    probabilities = sum_distribution.pmf(totals, *shapes)
    is_likely = probabilities > NEGLIGIBLE_PROBABILITY * min(variance, 1)
    if is_likely.sum() * scenario.n * (trials or 1) > _MAX_CELLS:
        return None
    return Sums(totals[is_likely], probabilities[is_likely] / probabilities[is_likely].sum(), trials)
