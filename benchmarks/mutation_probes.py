"""Calls of theory_estimators on valid inputs. Their outputs say whether a mutant changes a number.

Nothing here is shared with the theorems, so a gap in the theorems cannot hide a mutant from this list.
"""

from collections.abc import Callable, Iterator
from functools import partial
from types import ModuleType
from typing import Any

import numpy as np
from scipy.special import gammaln

Probe = Callable[[ModuleType], Any]
"""Takes the library, and gives numbers, however nested."""

FAMILIES: list[tuple[str, tuple[float, ...], tuple[float, ...], Callable[..., Any]]] = [
    ("Normal", (), (1.7, 2.3), lambda rng, size: rng.normal(1.7, 1.5, size)),
    ("Normal", (), (-3e4, 1e-3), lambda rng, size: rng.normal(-3e4, 0.03, size)),
    ("NormalMean", (2.3,), (-1.7,), lambda rng, size: rng.normal(-1.7, 1.5, size)),
    ("NormalVariance", (1.7,), (2.3,), lambda rng, size: rng.normal(1.7, 1.5, size)),
    ("Bernoulli", (), (0.3,), lambda rng, size: rng.binomial(1, 0.3, size)),
    ("Binomial", (7,), (0.8,), lambda rng, size: rng.binomial(7, 0.8, size)),
    ("Poisson", (), (3.4,), lambda rng, size: rng.poisson(3.4, size)),
    ("Poisson", (), (0.1,), lambda rng, size: rng.poisson(0.1, size)),
    ("Exponential", (), (0.03,), lambda rng, size: rng.exponential(0.03, size)),
    ("Gamma", (), (0.2, 40.0), lambda rng, size: rng.gamma(0.2, 40, size)),
    ("Gamma", (), (2.6, 1.9), lambda rng, size: rng.gamma(2.6, 1.9, size)),
    ("Gamma", (), (170.0, 0.02), lambda rng, size: rng.gamma(170, 0.02, size)),
    ("Uniform", (), (3.7,), lambda rng, size: rng.uniform(0, 3.7, size)),
]


def probes() -> Iterator[Probe]:
    rng = np.random.default_rng(0)
    for size in (3, (4, 30)):
        yield partial(_distribution_free, rng.gamma(2, 3, size))
        for name, known, theta, draw in FAMILIES:
            yield partial(_family, name, known, theta, draw(rng, size))
    yield lambda te: te.gamma_from_moments(7.29, 85.59)
    yield lambda te: te.gamma_mle([[0.3, 2.9, 1.4], [5.1, 4.2, 9.9], [0.7, 0.1, 0.2]])
    yield _bounds
    for scale in (1e-4, 3.0):
        for tool in (_maximum, _moments, _information):
            yield partial(tool, rng.gamma(2.6, scale, 40), np.array([2.6, scale]))
    yield _other_supports


def numbers(output: Any) -> np.ndarray:
    return np.concatenate([numbers(x) for x in output]) if isinstance(output, list | tuple) else np.ravel(output) * 1.0


def _distribution_free(x: np.ndarray, te: ModuleType) -> Any:
    functions = te.sample_mean, te.sample_variance, te.sample_sd, te.ml_variance, te.mean_standard_error
    return [(function(x), function(x.T, axis=0)) for function in functions]


def _family(name: str, known: tuple[float, ...], theta: tuple[float, ...], x: np.ndarray, te: ModuleType) -> Any:
    family = getattr(te, name)(*known)
    return [
        family.sample(np.random.default_rng(1), theta, 20),
        family.moments(theta),
        [method(x, theta) for method in (family.loglikelihood, family.score, family.observed_information)],
        [family.expected_information(theta), family.expected_information(theta, 7)] if family.regular else 0,
        [(fit.value, fit.standard_error) for fit in (family.mle(x), family.method_of_moments(x))],
    ]


def _bounds(te: ModuleType) -> Any:
    information = [[3.1, -0.7], [-0.7, 0.9]]
    return [
        te.cramer_rao_bound(information),
        te.cramer_rao_bound(information, [0.4, 1.7]),
        te.cramer_rao_bound(information, function=lambda theta: np.log(theta[0]) / theta[1], theta=(2.2, 0.6)),
    ]


def _log_gamma(x: np.ndarray, theta: np.ndarray) -> np.ndarray:
    return (theta[0] - 1) * np.log(x / theta[1]) - x / theta[1] - np.log(theta[1]) - gammaln(theta[0])


def _maximum(x: np.ndarray, theta: np.ndarray, te: ModuleType) -> Any:
    fit = te.maximise_likelihood(lambda theta: _log_gamma(x, theta).sum(), theta * (0.5, 3), [(0, None), (0, None)])
    return fit.value, fit.standard_error, fit.loglikelihood, fit.converged


def _moments(x: np.ndarray, theta: np.ndarray, te: ModuleType) -> Any:
    fit = te.match_moments(lambda theta: (theta[0] * theta[1], theta[0] * theta[1] ** 2), x, theta)
    return fit.value, fit.standard_error, fit.converged


def _information(x: np.ndarray, theta: np.ndarray, te: ModuleType) -> Any:
    observed = te.observed_information(lambda theta: _log_gamma(x, theta).sum(), theta)
    return observed, te.expected_information(_log_gamma, theta, 7, interval=(0, np.inf))


def _other_supports(te: ModuleType) -> Any:
    return [
        te.expected_information(lambda x, theta: -((x - theta[0]) ** 2 + np.log(2 * np.pi)) / 2, [-40.0]),
        te.expected_information(lambda x, theta: np.log(theta[0] * x ** (theta[0] - 1)), [2.6], interval=(0, 1)),
        te.expected_information(lambda x, theta: np.log(np.where(x, theta[0], 1 - theta[0])), [0.3], outcomes=[0, 1]),
    ]
