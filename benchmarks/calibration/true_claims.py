"""Claims that are true, most of them awkwardly so."""

from typing import Any

import numpy as np
from scipy import signal, special

from benchmarks.calibration.case import Case, Estimator, at_one_point
from benchmarks.calibration.defects import PRIOR, RATE, ZERO_MEAN, posterior, rejecting
from benchmarks.calibration.sound import (
    clopper_pearson,
    exponential_rate,
    first,
    least_squares,
    mean_and_se,
    nearly_mean,
    power_of_3,
    range_interval,
    second,
    share_above,
    skewed_regression,
    slow,
    slowly_efficient,
    t_interval,
    variance,
)
from benchmarks.calibration.summaries import SUMMARIES
from theory_checks import iid, model

NORMAL, EXPONENTIAL = iid("norm"), iid("expon", scale=1.0)
LOCATION = iid("norm", loc=0.0)
LOGNORMAL, WILD_LOGNORMAL = iid("lognorm", s=1.0, known="s"), iid("lognorm", s=2.0)
GAMMA = iid("gamma", a=0.05, scale=1.0, known="a")
RARE = iid("bernoulli", p=1e-4)
POISSON_40, REGRESSION = iid("poisson", mu=40.0), model(skewed_regression, slope=1.0)


def pareto(shape: float) -> Any:
    return iid("pareto", b=shape)


def ladder_on_data(claim: str, label: str, estimator: Estimator, data: Any, target: Any, runs: int) -> Case:
    """Its budget is cut to two heights and three looks, since large samples are dear."""
    return at_one_point(claim, label, estimator, data, target, None, runs, max_observations=300 * 16_384)


def ladder_on_summaries(claim: str, label: str, estimator: Estimator, runs: int) -> Case:
    return at_one_point(claim, f"{label}, summaries", estimator, SUMMARIES, "loc", None, runs)


def chain(rho: float, stuck: float = 0) -> Estimator:
    """A correct autoregressive sampler. A share `stuck` of the variance does not move within a run."""

    def sampler(x: Any, rng: np.random.Generator) -> Any:
        moving, _ = signal.lfilter([(1 - rho**2) ** 0.5], [1, -rho], rng.normal(size=500), zi=[rho * rng.normal()])
        return posterior(x, stuck**0.5 * rng.normal() + (1 - stuck) ** 0.5 * moving)

    return sampler


def sign_test(x: Any) -> float:
    return special.bdtr(x.sum(), len(x), 0.5)


FINITE_SAMPLE = [
    at_one_point("unbiased", "mean, normal, n=2", np.mean, NORMAL, "mean", 2, 20),
    at_one_point("unbiased", "mean, normal at 1e8, n=2", np.mean, iid("norm", loc=1e8), "mean", 2, 20),
    at_one_point("unbiased", "S², normal, n=2", variance, NORMAL, "var", 2, 20),
    at_one_point("unbiased", "median, Laplace, n=3", np.median, iid("laplace", loc=0.0), "loc", 3, 15),
    at_one_point("unbiased", "mean, lognormal σ=1, n=2", np.mean, LOGNORMAL, "mean", 2, 20),
    at_one_point("unbiased", "mean, lognormal σ=2, n=2", np.mean, WILD_LOGNORMAL, "mean", 2, 3),
    at_one_point("unbiased", "S², lognormal σ=1, n=5", variance, LOGNORMAL, "var", 5, 3),
    at_one_point("unbiased", "mean, gamma 0.05, n=2", np.mean, GAMMA, "mean", 2, 20),
    at_one_point("unbiased", "S², gamma 0.05, n=2", variance, GAMMA, "var", 2, 3),
    at_one_point("unbiased", "mean, Pareto 1.05, n=2", np.mean, pareto(1.05), "mean", 2, 5),
    at_one_point("unbiased", "mean, Pareto 2.1, n=2", np.mean, pareto(2.1), "mean", 2, 3),
    at_one_point("unbiased", "mean, Pareto 3, n=2", np.mean, pareto(3.0), "mean", 2, 3),
    at_one_point(
        "unbiased", "(n−1)/Σx, exponential, n=3", exponential_rate, EXPONENTIAL, lambda scale: 1 / scale, 3, 1
    ),
    at_one_point("unbiased", "mean, Bernoulli 1e-4, n=2, enumerated", np.mean, RARE, "p", 2, 5),
    at_one_point("unbiased", "pⁿ, Bernoulli 1e-4, n=6, enumerated", np.prod, RARE, lambda p, n: p**n, 6, 5),
    at_one_point(
        "unbiased", "3^Σx, Poisson 40, n=2, enumerated", power_of_3, POISSON_40, lambda mu: np.exp(4 * mu), 2, 5
    ),
    at_one_point("unbiased", "x₁, Bernoulli 1e-4, n=2", first, RARE, "p", 2, 3),
    at_one_point("unbiased", "S², Poisson 0.02, n=3", variance, iid("poisson", mu=0.02), "mu", 3, 3),
    at_one_point("unbiased", "share above 3, normal, n=2", share_above(3), NORMAL, lambda: special.ndtr(-3), 2, 3),
    at_one_point("unbiased", "slope, generated skewed regression, n=20", least_squares, REGRESSION, "slope", 20, 3),
    at_one_point("attains-bound", "mean, normal, n=2", np.mean, LOCATION, "loc", 2, 20),
    at_one_point("attains-bound", "mean, gamma 0.05, n=2", np.mean, GAMMA, "mean", 2, 3),
    at_one_point(
        "attains-bound", "mean, Poisson 0.001, n=2, enumerated", np.mean, iid("poisson", mu=0.001), "mu", 2, 5
    ),
    at_one_point("attains-bound", "mean, geometric 0.99, n=2", np.mean, iid("geom", p=0.99), "mean", 2, 3),
    at_one_point("standard-error", "mean, normal, n=2", mean_and_se, NORMAL, "mean", 2, 20),
    at_one_point("standard-error", "mean, lognormal σ=1, n=2", mean_and_se, LOGNORMAL, "mean", 2, 3),
    at_one_point("standard-error", "mean, gamma 0.05, n=2", mean_and_se, GAMMA, "mean", 2, 3),
    at_one_point("standard-error", "mean, Pareto 4.1, n=2", mean_and_se, pareto(4.1), "mean", 2, 3),
    at_one_point("standard-error", "mean, Bernoulli 1e-4, n=2, enumerated", mean_and_se, RARE, "p", 2, 5),
    at_one_point("coverage", "t interval, normal, n=2", t_interval, NORMAL, "mean", 2, 20),
    at_one_point("coverage", "range, Cauchy, n=6", range_interval, iid("cauchy", loc=0.0), "median", 6, 20),
    at_one_point("coverage", "Clopper–Pearson, Bernoulli 1e-4, n=50, enumerated", clopper_pearson, RARE, "p", 50, 5),
    at_one_point("no-worse", "mean against x₁, normal, n=2", np.mean, NORMAL, "mean", 2, 20, first),
    at_one_point("no-worse", "x₁ against x₂, normal", first, NORMAL, "mean", 2, 3, second),
    at_one_point("no-worse", "x₁ against x₂, exponential", first, EXPONENTIAL, "mean", 2, 3, second),
    at_one_point("no-worse", "mean against x₁, gamma 0.05, n=2", np.mean, GAMMA, "mean", 2, 3, first),
    at_one_point("no-worse", "mean against x₁, Pareto 2.1, n=2", np.mean, pareto(2.1), "mean", 2, 3, first),
    at_one_point("size", "sign test, n=5, enumerated", sign_test, iid("bernoulli", p=0.5), None, 5, 5, alpha=1 / 32),
    at_one_point("size", "exact at α=0.001", rejecting(0.001, 0, 0.001)(0), NORMAL, None, 2, 20, alpha=0.001),
    at_one_point("exact-size", "three levels", rejecting(0.05, 0)(0), NORMAL, None, 2, 20, alpha=[0.01, 0.05, 0.5]),
    at_one_point("power", "exactly 0.8", rejecting(0.8, 0)(0), NORMAL, None, 2, 20),
    at_one_point("calibrated", "autocorrelation 0.7", chain(0.7), PRIOR, None, 2, 3),
    at_one_point("calibrated", "autocorrelation 0.85", chain(0.85), PRIOR, None, 2, 3),
    at_one_point("calibrated", "autocorrelation 0.999", chain(0.999), PRIOR, None, 2, 20),
    at_one_point("calibrated", "a third of the variance is stuck", chain(0, 1 / 3), PRIOR, None, 2, 3),
    at_one_point(RATE, "an event of probability 0.05", lambda x: special.ndtr(x[0]) < 0.05, NORMAL, None, 2, 20),
    at_one_point(ZERO_MEAN, "lognormal σ=1, centred", lambda x: x[0] - np.exp(0.5), LOGNORMAL, None, 2, 5),
]

PER_SAMPLE = [
    at_one_point("agrees", "mean and median, Pareto 1.05, n=2", np.mean, pareto(1.05), "mean", 2, 20, np.median),
    at_one_point("equivariant", "sd, normal at 1e8, n=2", np.std, iid("norm", loc=1e8, scale=1.0), "std", 2, 20),
    at_one_point("equivariant", "mean, gamma 0.05, n=2", np.mean, GAMMA, "mean", 2, 20),
    at_one_point("maximum-likelihood", "mean, exponential, n=2", np.mean, EXPONENTIAL, "scale", 2, 3),
]

ASYMPTOTIC = [
    ladder_on_summaries("consistent", "mean + 5/n", nearly_mean, 20),
    ladder_on_summaries("consistent", "error n^(−1/3)", slow(1 / 3), 15),
    ladder_on_summaries("consistent", "error n^(−1/5)", slow(1 / 5), 10),
    ladder_on_summaries("consistent", "error n^(−1/8)", slow(1 / 8), 10),
    ladder_on_data("consistent", "mean, gamma 0.05", np.mean, GAMMA, "mean", 3),
    ladder_on_data("consistent", "mean, Pareto 1.05", np.mean, pareto(1.05), "mean", 3),
    ladder_on_data("consistent", "mean, lognormal σ=5", np.mean, iid("lognorm", s=5.0), "mean", 3),
    ladder_on_data(
        "consistent", "share above 4, normal", share_above(4), LOCATION, lambda loc: special.ndtr(loc - 4), 10
    ),
    ladder_on_data("consistent", "median, Poisson 2.68", np.median, iid("poisson", mu=2.68), "median", 3),
    ladder_on_summaries("asymptotically-unbiased", "mean + 5/n", nearly_mean, 20),
    ladder_on_summaries("asymptotically-unbiased", "error n^(−1/5)", slow(1 / 5), 10),
    ladder_on_data("asymptotically-unbiased", "mean, gamma 0.05", np.mean, GAMMA, "mean", 3),
    ladder_on_summaries("asymptotically-normal", "mean + 5/n", nearly_mean, 5),
    ladder_on_data("asymptotically-normal", "mean, gamma 0.05", np.mean, GAMMA, "mean", 3),
    ladder_on_data("asymptotically-normal", "mean, Bernoulli 1e-4", np.mean, RARE, "p", 3),
    ladder_on_data("asymptotically-normal", "S², Pareto 4.1", variance, pareto(4.1), "var", 3),
    ladder_on_summaries("asymptotically-efficient", "mean + 5/n", nearly_mean, 20),
    ladder_on_summaries("asymptotically-efficient", "remainder n^(−1/5)", slowly_efficient, 10),
    ladder_on_data("asymptotically-efficient", "mean, gamma 0.05", np.mean, GAMMA, "mean", 3),
]

TRUE_CLAIMS = {case.id: case for case in [*FINITE_SAMPLE, *PER_SAMPLE, *ASYMPTOTIC]}
