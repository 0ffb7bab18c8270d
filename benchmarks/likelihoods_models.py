"""Three likelihoods as their authors would write them, each with a defect that can be planted in any piece."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import optimize, special

import theory_checks as tc


@dataclass(frozen=True)
class Example:
    """Each piece takes `defect=True` to plant its defect."""

    pieces: dict[str, Callable[..., Any]]
    ranges: dict[str, Any]

    def build_arguments(self, defective: str = "", omitted: tuple[str, ...] = ()) -> dict[str, Any]:
        """Return the `model` and `mle` arguments of `tc.verify`."""
        pieces = {name: piece for name, piece in self.pieces.items() if name not in omitted}
        if defective:
            pieces[defective] = partial(pieces[defective], defect=True)
        mle = pieces.pop("mle", None)
        return {"model": tc.model(pieces.pop("generate"), **pieces, **self.ranges), "mle": mle}


# A normal regression on two covariates, censored from below at 0 (the Tobit model).


def generate_tobit(rng, n, intercept, slope, effect, sigma, defect=False):
    design = np.column_stack([np.ones(n), rng.normal(size=n), rng.random(n) < 0.5])
    sd = np.sqrt(sigma) if defect else sigma
    return np.maximum(design @ [intercept, slope, effect] + sd * rng.normal(size=n), 0), design


def compute_tobit_loglikelihood(y, design, intercept, slope, effect, sigma, defect=False):
    z = (y - design @ [intercept, slope, effect]) / sigma
    censored = special.log_ndtr(-z if defect else z)
    return np.where(y > 0, -np.log(sigma * np.sqrt(2 * np.pi)) - z**2 / 2, censored).sum()


def compute_tobit_terms(y, design, coefficients, sigma):
    """Return z, and each term's first and second derivatives in z."""
    z = (y - design @ coefficients) / sigma
    ratio = np.exp(-(z**2) / 2 - special.log_ndtr(z)) / np.sqrt(2 * np.pi)
    return z, np.where(y > 0, -z, ratio), np.where(y > 0, -1, -ratio * (z + ratio))


def compute_tobit_score(y, design, intercept, slope, effect, sigma, defect=False):
    z, first, _ = compute_tobit_terms(y, design, [intercept, slope, effect], sigma)
    count = len(y) if defect else np.count_nonzero(y)
    return -np.append(first @ design, first @ z + count) / sigma


def compute_tobit_hessian(y, design, intercept, slope, effect, sigma, defect=False):
    z, first, second = compute_tobit_terms(y, design, [intercept, slope, effect], sigma)
    hessian = np.empty((4, 4))
    hessian[:3, :3] = design.T * second @ design
    hessian[3, :3] = hessian[:3, 3] = (second * z + first) @ design
    hessian[3, 3] = second @ z**2 + 2 * first @ z + np.count_nonzero(y)
    if defect:
        hessian[1, 3] = hessian[3, 1] = second * z @ design[:, 1]
    return hessian / sigma**2


def compute_tobit_information(n, intercept, slope, effect, sigma, defect=False):
    nodes, weights = special.roots_hermitenorm(40)
    design = np.array([(1, x, group) for group in (0, 1) for x in nodes])
    weights = np.tile(weights, 2) / (2 * weights.sum())
    c = -design @ [intercept, slope, effect] / sigma
    density = np.exp(-(c**2) / 2) / np.sqrt(2 * np.pi)
    ratio = np.exp(-(c**2) / 2 - special.log_ndtr(c)) / np.sqrt(2 * np.pi)
    uncensored = special.ndtr(-c)
    information = np.empty((4, 4))
    information[:3, :3] = design.T * (weights * (uncensored + density * (c + ratio))) @ design
    information[3, :3] = information[:3, 3] = weights * density * (c**2 + 1 + c * ratio) @ design
    information[3, 3] = weights @ (2 * uncensored + c * density * (c**2 + 1 + c * ratio))
    if defect:
        information[3, 3] = 2
    return n * information / sigma**2


def fit_tobit(y, design, defect=False):
    """Newton's method in Olsen's parameters, in which the log-likelihood is concave."""
    coefficients = np.linalg.lstsq(design, y)[0]
    sigma = np.std(y - design @ coefficients)
    columns = np.column_stack([-design, y])
    point = np.append(coefficients, 1) / sigma
    for _ in range(1 if defect else 30):
        _, first, second = compute_tobit_terms(y, design, point[:3] / point[3], 1 / point[3])
        gradient = first @ columns + np.eye(4)[3] * np.count_nonzero(y) / point[3]
        hessian = columns.T * second @ columns - np.diag(np.eye(4)[3]) * np.count_nonzero(y) / point[3] ** 2
        step = np.linalg.lstsq(hessian, gradient)[0]
        point -= step
        if abs(step @ gradient) < 1e-10:
            break
    return np.append(point[:3], 1) / point[3]


# Negative binomial counts, by their mean and size. The score is a dict.


def generate_counts(rng, n, mean, size, defect=False):
    if defect:
        return rng.poisson(rng.gamma(mean, 1, n))
    return rng.negative_binomial(size, size / (size + mean), n)


def compute_count_loglikelihood(y, mean, size, defect=False):
    coefficient = special.gammaln(y + size) - special.gammaln(size) - special.gammaln(y + 1 + defect)
    return coefficient + size * np.log(size / (size + mean)) + y * np.log(mean / (size + mean))


def compute_count_score(y, mean, size, defect=False):
    residuals = (y - mean) / (size + mean)
    digammas = special.digamma(y + size) - special.digamma(size)
    return {
        "size": np.sum(digammas + np.log(size / (size + mean)) + (residuals if defect else -residuals)),
        "mean": residuals.sum() * size / mean,
    }


def compute_count_hessian(y, mean, size, defect=False):
    total = size + mean
    trigammas = special.zeta(2, y + size) - special.zeta(2, size)
    cross = 0 if defect else np.sum(y - mean) / total**2
    return [
        [np.sum((size + y) / total**2 - y / mean**2), cross],
        [cross, np.sum(trigammas + mean / (size * total) + (y - mean) / total**2)],
    ]


def compute_count_information(n, mean, size, defect=False):
    y = np.arange(600)
    probabilities = np.exp(compute_count_loglikelihood(y, mean, size))
    trigammas = special.zeta(2, size) - special.zeta(2, y + size)
    variance = mean if defect else mean + mean**2 / size
    return n * np.diag([1 / variance, probabilities @ trigammas - mean / (size * (size + mean))])


def fit_counts(y, defect=False):
    mean = y.mean()
    if defect:
        return {"mean": mean, "size": mean**2 / max(y.var() - mean, 0.01)}
    values, counts = np.unique(y, return_counts=True)
    search = optimize.minimize_scalar(
        lambda x: -counts @ compute_count_loglikelihood(values, mean, np.exp(x)), bounds=(-6, 14), method="bounded"
    )
    return {"mean": mean, "size": np.exp(search.x)}


# A stationary first-order autoregression, with its exact likelihood.


def generate_series(rng, n, phi, sigma, defect=False):
    series = sigma * rng.normal(size=n)
    series[0] /= 1 if defect else np.sqrt(1 - phi**2)
    for lag in 2 ** np.arange(int(n).bit_length()):  # A parallel scan of x[t] += phi * x[t - 1].
        series[lag:] += phi**lag * series[:-lag]
    return series


def compute_sum_of_squares(x, phi):
    """Return the sum of the squared innovations, and its first and second derivatives in phi."""
    inner = x[1:-1] @ x[1:-1]
    lagged = x[1:] @ x[:-1]
    return x @ x - 2 * phi * lagged + phi**2 * inner, 2 * (phi * inner - lagged), 2 * inner


def compute_series_loglikelihood(x, phi, sigma, defect=False):
    jacobian = 0 if defect else np.log(1 - phi**2) / 2
    return jacobian - len(x) * np.log(sigma * np.sqrt(2 * np.pi)) - compute_sum_of_squares(x, phi)[0] / (2 * sigma**2)


def compute_series_score(x, phi, sigma, defect=False):
    squares, slope, _ = compute_sum_of_squares(x, phi)
    return [-phi / (1 - phi**2) - slope / (2 * sigma**2), squares / sigma**3 - (len(x) - defect) / sigma]


def compute_series_hessian(x, phi, sigma, defect=False):
    squares, slope, curvature = compute_sum_of_squares(x, phi)
    cross = (-slope if defect else slope) / sigma**3
    return [
        [-(1 + phi**2) / (1 - phi**2) ** 2 - curvature / (2 * sigma**2), cross],
        [cross, len(x) / sigma**2 - 3 * squares / sigma**4],
    ]


def compute_series_information(n, phi, sigma, defect=False):
    cross = 2 * phi / (sigma * (1 - phi**2))
    own = (1 + phi**2) / (1 - phi**2) ** 2 + (n - 2) / (1 - phi**2)
    return [[n if defect else own, cross], [cross, 2 * n / sigma**2]]


def fit_series(x, defect=False):
    def compute_profile(phi):
        return len(x) * np.log(compute_sum_of_squares(x, phi)[0]) - np.log(1 - phi**2)

    phi = x[1:] @ x[:-1] / (x @ x)
    if not defect:
        phi = optimize.minimize_scalar(compute_profile, bounds=(-1, 1), method="bounded").x
    return phi, np.sqrt(compute_sum_of_squares(x, phi)[0] / len(x))


def collect_pieces(*functions: Callable[..., Any]) -> dict[str, Callable[..., Any]]:
    return dict(zip(("generate", "loglikelihood", "score", "hessian", "information", "mle"), functions, strict=True))


EXAMPLES = {
    "tobit": Example(
        collect_pieces(
            generate_tobit,
            compute_tobit_loglikelihood,
            compute_tobit_score,
            compute_tobit_hessian,
            compute_tobit_information,
            fit_tobit,
        ),
        {"intercept": (0.5, 2), "slope": (-1, 1), "effect": (0, 1), "sigma": (0.5, 2)},
    ),
    "counts": Example(
        collect_pieces(
            generate_counts,
            compute_count_loglikelihood,
            compute_count_score,
            compute_count_hessian,
            compute_count_information,
            fit_counts,
        ),
        {"mean": (2, 10), "size": (0.5, 3)},
    ),
    "series": Example(
        collect_pieces(
            generate_series,
            compute_series_loglikelihood,
            compute_series_score,
            compute_series_hessian,
            compute_series_information,
            fit_series,
        ),
        {"phi": (-0.8, 0.8), "sigma": (0.5, 2)},
    ),
}
