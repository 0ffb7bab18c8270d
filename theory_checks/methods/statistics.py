"""Statistics that the checks compute from each sample, beside the estimator."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from hashlib import blake2b
from typing import Any, cast

import numpy as np

from theory_checks.arrays import Array, extract_variables
from theory_checks.errors import ModelError
from theory_checks.introspection import describe_exception
from theory_checks.methods.method import Draws, Method
from theory_checks.models.iid import Iid
from theory_checks.replications import MAX_ESTIMATE, Fits, Scenario

_MAX_VARIABLES = 40
_MAX_DISCRETE_VALUE = 20
_CODE_FREQUENCIES = 1000 * np.sqrt([2, 3, 5, 7, 11, 13, 17, 19])
MAX_FEATURE_VARIABLES = 8
"""With 9 features for each variable and one for each pair, this gives 100 features."""
_FEATURES_PER_VARIABLE = 9
_PAIRS = np.triu_indices(MAX_FEATURE_VARIABLES, 1)

_MAX_CONTROL_OFFSET = 2e-4
"""The largest error allowed in a control's mean, in its sd. It is a 25th of the default tolerance."""
_MIN_RELATIVE_SD = 1e-5
"""A feature whose sd is a smaller fraction of its mean counts as constant. A convention."""
_MAX_KURTOSIS_ERROR = 0.05
"""A feature whose fourth moment has a larger relative quadrature error counts as heavy-tailed. A convention."""
_MIN_RESIDUAL_VARIANCE = 1e-4
"""A standardised feature is dropped if the earlier ones leave less variance unexplained. A convention."""
_MAX_LEADING_CONTROLS = 4
"""The products of at most this many controls are controls too, which adds 10. A convention."""


@dataclass(frozen=True)
class Score(Method):
    def __call__(self, draws: Draws) -> Fits:
        try:
            scores = draws.model.score(draws.samples, draws.scenario.theta)
        except Exception as error:
            raise ModelError(f"its score raised {describe_exception(error)}") from error
        if not np.isfinite(scores).all():
            raise ModelError("its score is not finite on a sample that it drew")
        return Fits.of(scores)


@dataclass(frozen=True)
class Controls(Method):
    """Control variates: from a basis for an iid model, and from the noise that a generator drew for any other."""

    basis: ControlBasis | None = None

    def __call__(self, draws: Draws) -> Fits:
        if self.basis is None:
            return Fits.of(np.array([sample.noise for sample in draws.samples]))
        return Fits.of(self.basis.compute_features(cast(Iid, draws.model), draws.scenario, draws.samples))

    def standardised(self, fits: Fits, n: int) -> Array | None:
        """The controls of a whole table at once, since the last digit of a matrix product depends on its shape."""
        controls = self.basis.compute_controls(fits.column(), n) if self.basis else fits.column()
        return controls if np.isfinite(controls).all() else None


@dataclass(frozen=True, eq=False)
class ControlBasis:
    """Standardised sums of one observation's features, and the centred products of the leading ones."""

    centre: float
    spread: float
    kept: Array
    means: Array
    whitening: Array
    leading: int

    def compute_features(self, model: Iid, scenario: Scenario, samples: Array) -> Array:
        return _compute_control_features(model, samples, scenario, self.centre, self.spread)[:, self.kept]

    def compute_controls(self, features: Array, n: int) -> Array:
        linear = (features - n * self.means) @ self.whitening / np.sqrt(n)
        i, j = np.triu_indices(self.leading)
        return np.hstack([linear, linear[:, i] * linear[:, j] - (i == j)])


def build_control_basis(model: Iid, scenario: Scenario) -> ControlBasis | None:
    """A basis of the features whose mean and covariance are found accurately by quadrature. None if there are none."""
    rule = model.quadrature(scenario)
    nodes = np.nan_to_num(rule.nodes, posinf=0, neginf=0)
    centre = float(nodes[np.argmax(rule.weights)])
    centre += float(rule.mean(nodes - centre))
    spread = float(np.sqrt(rule.mean((nodes - centre) ** 2)))
    features = rule.finite(_compute_control_features(model, rule.nodes[:, None], scenario, centre, spread))
    means = rule.mean(features)
    sd = np.sqrt(rule.mean((features - means) ** 2))
    standard = (features - means) / sd
    varies = sd > _MIN_RELATIVE_SD * np.abs(means)
    light_tailed = rule.error(standard**4) < _MAX_KURTOSIS_ERROR * rule.mean(standard**4)
    kept = np.flatnonzero(varies & light_tailed & (rule.error(standard) * np.sqrt(scenario.n) < _MAX_CONTROL_OFFSET))
    whitening, sources = _orthonormalise_features(standard[:, kept], rule.weights)
    white = standard[:, kept] @ whitening
    accurate = rule.error(white) * np.sqrt(scenario.n) < _MAX_CONTROL_OFFSET
    whitening = whitening[:, accurate]
    white = white[:, accurate]
    sources = kept[sources[accurate]]
    if not sources.size:
        return None
    leading = min(int(np.sum(sources <= len(model.unknown))), _MAX_LEADING_CONTROLS)
    while leading and rule.error(white[:, :leading, None] * white[:, None, :leading]).max() > _MAX_CONTROL_OFFSET:
        leading -= 1
    return ControlBasis(centre, spread, kept, means[kept], whitening / sd[kept, None], leading)


def _compute_control_features(model: Iid, samples: Array, scenario: Scenario, centre: float, spread: float) -> Array:
    """Sums over each sample of the score, z, z² and the observed information."""
    z = samples - centre
    moments = np.column_stack([z.sum(axis=-1) / spread, np.einsum("ij,ij->i", z, z) / spread**2])
    if not model.has_score(scenario.theta):
        return moments
    score, information = model.derivatives(samples, scenario.theta)
    i, j = np.triu_indices(len(model.unknown))
    return np.hstack([score, moments, information[:, i, j]])


def _orthonormalise_features(features: Array, weights: Array) -> tuple[Array, Array]:
    """Gram–Schmidt, in order, dropping a feature that the earlier ones explain. Also gives which were kept."""
    covariance = features.T @ (features * weights[:, None])
    basis = np.zeros((len(covariance), 0))
    sources = []
    for index, direction in enumerate(np.eye(len(covariance))):
        direction = direction - basis @ (basis.T @ covariance @ direction)
        variance = direction @ covariance @ direction
        if variance > _MIN_RESIDUAL_VARIANCE:
            basis = np.column_stack([basis, direction / np.sqrt(variance)])
            sources.append(index)
    return basis, np.array(sources, dtype=int)


@dataclass(frozen=True)
class Magnitude(Method):
    """The largest |x| of each sample, and the spread of x, which set the rounding error of the data."""

    def __call__(self, draws: Draws) -> Fits:
        if isinstance(draws.samples, np.ndarray):
            return Fits.of(_compute_magnitude(draws.samples))
        return Fits.of(np.array([_compute_magnitude(_extract_numbers(sample[0])) for sample in draws.samples]))


@dataclass(frozen=True)
class Summary(Method):
    """The minimum, maximum, mean and log sd of each variable. They are used to pick out extreme samples."""

    def __call__(self, draws: Draws) -> Fits:
        if isinstance(draws.samples, np.ndarray):
            return Fits(len(draws.samples), {"0": _compute_summary(draws.samples)})
        columns = {}
        stacks = []
        for position, arguments in enumerate(zip(*draws.samples, strict=False)):
            tables = list(map(_tabulate_variables, arguments))
            if len({table.shape for table in tables}) == 1:
                stacks.append(np.array(tables))
                summaries = _compute_summary(stacks[-1])
            else:
                summaries = np.concatenate([_compute_summary(table.reshape(1, 1, -1)) for table in tables])
            for variable, summary in enumerate(summaries.swapaxes(0, 1)[:_MAX_VARIABLES]):
                columns[f"{position}.{variable}"] = summary
        if stacks:
            columns["combinations"] = _summarize_combinations(stacks)
        return Fits(len(draws.samples), columns)


@dataclass(frozen=True)
class DataFeatures(Method):
    """A fixed number of finite statistics of each sample, from which to predict the rank of the truth."""

    def __call__(self, draws: Draws) -> Fits:
        with np.errstate(all="ignore"):
            features = np.array([_compute_features(sample) for sample in draws.samples])
        return Fits.of(np.where(np.abs(features) < MAX_ESTIMATE, features, 0))


def _compute_features(sample: Any) -> Array:
    """Return each variable's marginal statistics, and its covariance with each other variable of the same length."""
    variables = extract_variables(sample)[:MAX_FEATURE_VARIABLES]
    marginal = np.zeros((MAX_FEATURE_VARIABLES, _FEATURES_PER_VARIABLE))
    covariances = np.zeros((MAX_FEATURE_VARIABLES, MAX_FEATURE_VARIABLES))
    centred: list[Array] = []
    for index, variable in enumerate(variables):
        values = np.nan_to_num(variable.astype(float), posinf=0, neginf=0)
        count = len(values)
        mean = values.mean()
        deviations = values - mean
        squares = deviations @ deviations
        ordered = np.sort(values)
        marginal[index] = (
            mean,
            np.log(squares / count),
            ordered[0],
            ordered[count // 2],
            ordered[-1],
            deviations[: count // 2].sum() / count,
            deviations[::2].sum() / count,
            deviations[1:] @ deviations[:-1] / squares,
            count,
        )
        for other_index, other in enumerate(centred):
            if len(other) == count:
                covariances[other_index, index] = other @ deviations / count
        centred.append(deviations)
    return np.concatenate([marginal.ravel(), covariances[_PAIRS]])


def _summarize_combinations(stacks: Sequence[Array]) -> Array:
    """Describe the combinations of discrete values that each sample's rows have, so that a rare one stands out.

    A stack is indexed by sample, variable and row. Each combination gets arbitrary codes, and a rare one is likely to
    be the least or the greatest in some of them.
    """
    row_count = max(stack.shape[2] for stack in stacks)
    variables = np.concatenate([stack for stack in stacks if stack.shape[2] == row_count], axis=1)
    is_discrete = (variables == np.clip(variables.round(), -_MAX_DISCRETE_VALUE, _MAX_DISCRETE_VALUE)).all(axis=2)
    if not is_discrete.any():
        return np.zeros((len(variables), 1 + 2 * len(_CODE_FREQUENCIES)))
    weights = np.sqrt(np.arange(variables.shape[1]) + np.pi)
    keys = np.sort((weights[:, None] * np.where(is_discrete[..., None], variables, 0)).sum(axis=1), axis=1)
    is_first = np.diff(keys, prepend=-np.inf) > 0
    counts = is_first.sum(axis=1)
    codes = np.sin(np.outer(keys[is_first], _CODE_FREQUENCIES))
    starts = counts.cumsum() - counts
    return np.column_stack([counts, np.minimum.reduceat(codes, starts), np.maximum.reduceat(codes, starts)])


def _compute_summary(x: Array) -> Array:
    return np.stack([x.min(axis=-1), x.max(axis=-1), x.mean(axis=-1), np.log(x.std(axis=-1) + 1e-300)], axis=-1)


def _tabulate_variables(argument: Any) -> Array:
    """The numbers in one of the estimator's arguments, with a row for each variable."""
    if hasattr(argument, "select_dtypes") and argument.size:
        with suppress(TypeError, ValueError):
            return argument.to_numpy(float).T
        return np.concatenate([_tabulate_variables(x.to_numpy()) for _, x in argument.items()])
    if isinstance(argument, dict) or (isinstance(argument, list | tuple) and not all(map(np.isscalar, argument))):
        parts = argument.values() if isinstance(argument, dict) else argument
        argument = np.concatenate([[0.0], *(_tabulate_variables(x).ravel() for x in parts)])
    try:
        values = np.array(argument, dtype=float, ndmin=1)
    except TypeError, ValueError:
        return _encode_labels(argument)
    return values.reshape(len(values), -1).T if values.size else np.zeros((1, 1))


def _encode_labels(labels: Any) -> Array:
    """Each label as eight arbitrary numbers, so that a rare one is likely to be the least or greatest in some."""
    distinct, positions = np.unique(np.ravel(labels).astype(str), return_inverse=True)
    texts = (x.partition(" at 0x")[0] for x in distinct)  # An object's address differs from run to run.
    return np.array([list(blake2b(x.encode(), digest_size=8).digest()) for x in texts], float)[positions].T


def _compute_magnitude(x: Array) -> Array:
    return np.stack([np.abs(x).max(axis=-1), x.std(axis=-1)], axis=-1).astype(float)


def _extract_numbers(argument: Any) -> Array:
    if isinstance(argument, Mapping):  # An xarray Dataset cannot be converted to an array.
        return np.zeros(1)
    is_groups = isinstance(argument, list | tuple) and len(argument) and np.ndim(argument[0])
    values = np.ravel(argument[0] if is_groups else argument)
    return values if values.dtype.kind in "fiu" and values.size and np.isfinite(values).all() else np.zeros(1)
