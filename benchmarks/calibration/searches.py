"""True claims as a user would write them: over ranges, with every setting at its default."""

from functools import partial

import numpy as np
from scipy import stats

from benchmarks.calibration import sound
from benchmarks.calibration.case import Case
from theory_checks import iid, model

NORMAL = iid("norm", loc=(-100, 100), scale=(1e-3, 1e3))
LAPLACE = iid("laplace", loc=(-10, 10), scale=(0.1, 10))
EXPONENTIAL, POISSON = iid("expon", scale=(0.1, 10)), iid("poisson", mu=(0.1, 50))
GAMMA, LOGNORMAL = iid("gamma", a=(0.05, 5), scale=(0.1, 10)), iid("lognorm", s=(0.1, 1))
FIVE_VALUES = iid(stats.rv_discrete(values=([0, 1, 5, 20, 100], [0.5, 0.3, 0.15, 0.04, 0.01])))
REGRESSION = model(sound.skewed_regression, slope=(-2.0, 2.0))
SMALL = (2, 50)

SEARCHES = [
    Case("unbiased", "S², normal", sound.variance, NORMAL, "var", SMALL, 2),
    Case(
        "unbiased", "a plain function for the mean, lognormal", lambda x: x.sum() / len(x), LOGNORMAL, "mean", SMALL, 2
    ),
    Case("unbiased", "a mean with noise of its own, normal", sound.noisy_mean, NORMAL, "mean", SMALL, 2),
    Case("unbiased", "mean, gamma", np.mean, GAMMA, "mean", SMALL, 2),
    Case("unbiased", "mean, a table of five values", np.mean, FIVE_VALUES, "mean", SMALL, 2),
    Case("unbiased", "median, Laplace", np.median, LAPLACE, "loc", SMALL, 2),
    Case("unbiased", "slope, generated skewed regression", sound.least_squares, REGRESSION, "slope", None, 2),
    Case("attains-bound", "mean, Poisson", np.mean, POISSON, "mu", SMALL, 2),
    Case("attains-bound", "mean, exponential", np.mean, EXPONENTIAL, "scale", SMALL, 2),
    Case("standard-error", "mean, normal", sound.mean_and_se, NORMAL, "mean", SMALL, 2),
    Case("standard-error", "mean, exponential", sound.mean_and_se, EXPONENTIAL, "mean", None, 2),
    Case("coverage", "t interval, normal", sound.t_interval, NORMAL, "mean", SMALL, 2),
    Case(
        "coverage",
        "99% t interval, normal",
        partial(sound.t_interval, level=0.99),
        NORMAL,
        "mean",
        SMALL,
        2,
        settings={"level": 0.99},
    ),
    Case("coverage", "Clopper–Pearson", sound.clopper_pearson, iid("bernoulli", p=(0.01, 0.99)), "p", None, 2),
    Case("exact-coverage", "t interval, normal", sound.t_interval, NORMAL, "mean", SMALL, 2),
    Case("normal", "mean, normal", np.mean, NORMAL, "mean", SMALL, 2),
    Case("no-worse", "median against mean, Laplace", np.median, LAPLACE, "loc", None, 2, np.mean),
    Case("equivariant", "median, Laplace", np.median, LAPLACE, "loc", SMALL, 2),
    Case("maximum-likelihood", "`norm.fit`, normal", stats.norm.fit, NORMAL, "parameters", SMALL, 2),
    Case("consistent", "S², exponential", sound.variance, EXPONENTIAL, "var", None, 2),
    Case("consistent", "slope, generated skewed regression", sound.least_squares, REGRESSION, "slope", None, 2),
    Case("asymptotically-efficient", "the MLE of a variance, normal", np.var, NORMAL, "var", None, 2),
]
