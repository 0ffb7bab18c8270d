"""The distribution function of one observation, by integrating the model's density."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from math import ceil

import numpy as np
from scipy import special

from theory_checks.arrays import Array
from theory_checks.errors import ModelError, NotApplicableError
from theory_checks.models.differences import get_epsilon
from theory_checks.models.likelihood import get_values
from theory_checks.models.model import Model, Support
from theory_checks.models.scores import draw_samples
from theory_checks.replications import Scenario

type Density = Callable[[Array], Array]

MASS_TOLERANCE = 2e-3
"""The range of _PILOT_DRAWS draws misses more mass than this with probability 41 * exp(-40)."""
_PILOT_DRAWS = 20_000
_DECLARED_PILOT_DRAWS = 64
"""Where the support is declared, draws only locate the mass."""
_MIN_ATOM_COUNT = 10
"""A value that is drawn this often is a point mass. One of mass MASS_TOLERANCE is missed with probability 4e-9."""
_MAX_ROUNDED_SHARE = MASS_TOLERANCE
_ROUNDING_RATIO = 10
"""A float32 sampler repeats values too. Such a value is rare, and its likelihood is a density, far above its share."""
_MIN_LATTICE_SHARE = 0.999
"""If this share of the draws are repeated values, the distribution has no continuous part."""
_ADDITIVITY_ROWS = 200
_ADDITIVITY_FACTOR = 100
"""A sum of log-densities may differ from the log-likelihood by this many roundings of their absolute sum."""
_MIN_ADDITIVITY_TOLERANCE = 1e-9
_QUANTILES = special.expit(np.linspace(-8, 8, 17))
_TAIL_OFFSETS = 4.0 ** np.arange(-2, 16)
"""The edges of the cells beyond the draws, as multiples of the draws' range."""
_NODES, _WEIGHTS = special.roots_legendre(5)
_MAX_CELL_MASS = 1 / 24
_MAX_CELL_ERROR = 1e-6
_EXCESSIVE_MASS = 2
"""One such cell rules out a total of 1, so it is needed only to within half."""
_MAX_SPLITS = 40
_MAX_CELLS = 2000
_MIN_CELL_ROUNDINGS = 16
_UNRESOLVED_ERROR_FACTOR = 20
"""At a pole x ** (a - 1), halving a cell removes only 1 - 2 ** -a of the error, which is 1/15 at a = 0.1."""
_MAX_SUMMED_VALUES = 2**20
_SUMMATION_PADDING = 256
_NOT_SCALAR = "the data are not one array of independent scalars"


@dataclass(frozen=True, eq=False)
class MassTable:
    """The mass of the density in consecutive cells, over the support that gives the total nearest to 1."""

    edges: Array
    masses: Array
    error: float
    """An estimate of the absolute error in the total."""

    @property
    def total(self) -> float:
        return float(self.masses.sum())


def draw_observations(model: Model, rng: np.random.Generator, scenario: Scenario, count: int) -> Array:
    """Return at least `count` draws, from whole samples."""
    samples = draw_samples(model, rng, scenario, ceil(count / scenario.n))
    return np.ravel(samples if model.is_iid else [data for [data] in samples]).astype(float)


@np.errstate(all="ignore")
def integrate_density(model: Model, scenario: Scenario, sign: int = 1) -> MassTable:
    """Integrate exp(sign * log-density). Raise NotApplicableError unless the data are independent scalars."""
    rng = np.random.default_rng(scenario.n)
    log_density = _build_log_density(model, rng, scenario)

    def compute_density(x: Array) -> Array:
        heights = log_density(x.ravel()).reshape(x.shape)
        return np.where(np.isfinite(heights), np.exp(sign * heights), 0)

    support = model.get_support(scenario.theta)
    if support and not support.may_have_atoms:
        draws = np.array([np.clip(0, support.low, support.high)], dtype=float)
        with suppress(ModelError):  # scipy's generic sampler raises if the total mass is below 1.
            draws = draw_observations(model, rng, Scenario.of(_DECLARED_PILOT_DRAWS, scenario.theta), 1)
        draws = np.clip(draws, support.low, support.high)
        return _integrate_declared_support(compute_density, draws, support)
    draws = draw_observations(model, rng, scenario, _PILOT_DRAWS)
    if not np.isfinite(draws).all():
        raise NotApplicableError("the data include values that are not finite")
    return _integrate_inferred_support(compute_density, draws, get_values(scenario.theta, model.unknown))


def _build_log_density(model: Model, rng: np.random.Generator, scenario: Scenario) -> Density:
    theta = scenario.theta
    if model.is_iid:
        return lambda x: model.log_density(x, theta)
    [sample] = draw_samples(model, rng, scenario, 1)
    data = np.asarray(sample[0]) if len(sample) == 1 and hasattr(sample[0], "shape") else np.empty(0)
    if data.shape != (scenario.n,) or data.dtype.kind not in "biuf":
        raise NotApplicableError(_NOT_SCALAR)
    point = get_values(theta, model.unknown)
    model.bind_likelihood(sample, theta).require_height(point)

    def compute_height(rows: Array) -> float:
        try:
            return model.bind_likelihood((rows,), theta).compute_height(point)
        except ModelError:
            return np.nan

    def compute_log_density(x: Array) -> Array:
        converted = x.astype(data.dtype)
        heights = np.array([compute_height(row) for row in converted[:, None]])
        return heights if data.dtype.kind == "f" else np.where(converted == x, heights, -np.inf)

    rows = data[:_ADDITIVITY_ROWS]
    terms = compute_log_density(rows)
    tolerance = max(_ADDITIVITY_FACTOR * get_epsilon(terms), _MIN_ADDITIVITY_TOLERANCE) * np.abs(terms).sum()
    if not abs(terms.sum() - compute_height(rows)) <= tolerance < np.inf:
        raise NotApplicableError(f"{_NOT_SCALAR}: loglikelihood is not the sum of its values on single observations")
    return compute_log_density


def _integrate_declared_support(density: Density, draws: Array, support: Support) -> MassTable:
    if support.is_discrete:
        edges, masses, errors = _sum_integers(density, draws, support)
    else:
        edges = np.unique(np.clip(_build_edges(draws, []), support.low, support.high))
        edges, masses, errors = _integrate_cells(density, edges, get_epsilon(draws))
    return MassTable(edges, masses, float(errors.sum()))


def _integrate_inferred_support(density: Density, draws: Array, parameters: Array) -> MassTable:
    """A log-likelihood need not be -inf outside the support, so try each plausible pair of endpoints."""
    values, counts = np.unique(draws, return_counts=True)
    landmarks = np.array([0, 1, -1, *parameters])
    if np.all(values % 1 == 0):
        edges, masses, errors = _sum_integers(density, draws, Support(-np.inf, np.inf, is_discrete=True))
        ends = np.concatenate([[values[0] - 0.5, values[-1] + 0.5], landmarks - 0.5, landmarks + 0.5])
    else:
        ends = np.array([np.nextafter(values[0], -np.inf), values[-1], *landmarks])
        edges, masses, errors = _integrate_with_atoms(density, draws, values, counts, ends)
    indices = np.flatnonzero(np.isin(edges, [*ends, edges[0], edges[-1]]))
    ranges = product(indices[edges[indices] < values[0]], indices[edges[indices] >= values[-1]])
    low, high = min(ranges, key=lambda pair: abs(masses[slice(*pair)].sum() - 1))
    return MassTable(edges[low : high + 1], masses[low:high], float(errors[low:high].sum()))


def _integrate_with_atoms(
    density: Density, draws: Array, values: Array, counts: Array, ends: Array
) -> tuple[Array, Array, Array]:
    """Censoring and zero inflation give point masses, at which the likelihood is a probability."""
    if counts[counts > 1].sum() >= _MIN_LATTICE_SHARE * len(draws):
        return np.array([ends[0], *values]), density(values), np.zeros(len(values))
    is_repeated = counts >= _MIN_ATOM_COUNT
    shares = counts[is_repeated] / len(draws)
    heights = density(values[is_repeated])
    is_rounding = (shares < _MAX_ROUNDED_SHARE) & (heights > _ROUNDING_RATIO * shares)
    atoms = values[is_repeated][~is_rounding]
    atom_masses = heights[~is_rounding]
    if np.any(atom_masses > 1):
        raise NotApplicableError(f"many draws are rounded to exactly {atoms[atom_masses.argmax()]:g}")

    def compute_continuous_density(x: Array) -> Array:
        return np.where(np.isin(x, atoms), 0, density(x))

    edges = _build_edges(draws, [*ends, *atoms])
    edges, masses, errors = _integrate_cells(compute_continuous_density, edges, get_epsilon(draws))
    masses[np.searchsorted(edges, atoms) - 1] += atom_masses
    return edges, masses, errors


def _build_edges(draws: Array, landmarks: list[float]) -> Array:
    low = draws.min()
    high = draws.max()
    offsets = (high - low or 1) * _TAIL_OFFSETS
    return np.unique([low, high, *np.quantile(draws, _QUANTILES), *(low - offsets), *(high + offsets), *landmarks])


def _sum_integers(density: Density, draws: Array, support: Support) -> tuple[Array, Array, Array]:
    """Return the edges, masses and errors of a cell for each integer near the draws."""
    padding = 2 * np.ptp(draws) + _SUMMATION_PADDING
    low = max(draws.min() - padding, support.low)
    high = min(draws.max() + padding, support.high)
    if high - low > _MAX_SUMMED_VALUES:
        raise NotApplicableError("the distribution's mass is too widely spread to be summed")
    values = np.arange(low, high + 1)
    masses = density(values)
    errors = np.zeros(len(values))
    # The error allows for an omitted tail that decays like a power.
    if low > support.low:
        errors[0] = _UNRESOLVED_ERROR_FACTOR * masses[0] * len(values)
    if high < support.high:
        errors[-1] = _UNRESOLVED_ERROR_FACTOR * masses[-1] * len(values)
    return np.append(values - 0.5, high + 0.5), masses, np.where(masses.sum() > 1, 0, errors)


def _integrate_cells(density: Density, edges: Array, epsilon: float) -> tuple[Array, Array, Array]:
    """Split the cells until each is accurate and small. Return their edges, masses and errors."""
    lows = edges[:-1]
    highs = edges[1:]
    coarse = _apply_gauss_rule(density, lows, highs)
    finished = []
    for split_count in range(_MAX_SPLITS + 1):
        middles = _choose_split_points(lows, highs)
        left = _apply_gauss_rule(density, lows, middles)
        right = _apply_gauss_rule(density, middles, highs)
        masses = left + right
        errors = np.nan_to_num(np.abs(masses - coarse), nan=0)
        is_accurate = errors <= _MAX_CELL_ERROR
        is_excessive = masses > _EXCESSIVE_MASS
        is_done = (is_accurate & (masses <= _MAX_CELL_MASS)) | (is_excessive & (errors < masses / 2))
        is_done |= highs - lows < _MIN_CELL_ROUNDINGS * epsilon * np.abs(middles)
        is_done |= split_count == _MAX_SPLITS or len(lows) > _MAX_CELLS
        errors = np.where(is_accurate | is_excessive, 1, _UNRESOLVED_ERROR_FACTOR) * errors
        finished.append(np.stack([highs, masses, errors])[:, is_done])
        if is_done.all():
            break
        is_open = ~is_done
        lows = np.concatenate([lows[is_open], middles[is_open]])
        highs = np.concatenate([middles[is_open], highs[is_open]])
        coarse = np.concatenate([left[is_open], right[is_open]])
    cells = np.hstack(finished)
    highs, masses, errors = cells[:, cells[0].argsort()]
    return np.append(edges[0], highs), masses, errors


def _choose_split_points(lows: Array, highs: Array) -> Array:
    """Split on the log scale, so that a pole at 0 takes few splits."""
    geometric = np.sign(highs) * np.sqrt(np.abs(lows)) * np.sqrt(np.abs(highs))
    signs = np.sign(lows) * np.sign(highs)
    return np.select([signs > 0, signs == 0], [geometric, (lows + highs) / 16], (lows + highs) / 2)


def _apply_gauss_rule(density: Density, lows: Array, highs: Array) -> Array:
    half_widths = (highs - lows) / 2
    return half_widths * (density(lows[:, None] + half_widths[:, None] * (_NODES + 1)) @ _WEIGHTS)
