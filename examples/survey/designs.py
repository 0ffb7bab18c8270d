"""Estimators of statsmodels, scipy and scikit-learn, each with its data. Nothing here uses theory_checks."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
import statsmodels.api as sm
from scipy import signal, special, stats
from sklearn import covariance, linear_model
from statsmodels.stats.proportion import proportion_confint
from statsmodels.tsa.ar_model import AutoReg

INFERENCE = ("standard-error", "coverage")
PERIODS = 10
PROPORTION_METHODS = ("normal", "agresti_coull", "beta", "wilson", "jeffreys", "binom_test")


@dataclass(frozen=True)
class Design:
    estimator: Any
    generate: Callable[..., Any]
    """generate(rng, n, truth)"""
    truth: float
    component: str | None
    """The name of the estimand in the estimator's output."""
    n: int
    claims: tuple[str, ...] = INFERENCE


def linear(rng, n, truth):
    x = rng.normal(size=n)
    return truth * x + rng.normal(size=n), np.column_stack([np.ones(n), x])


def heteroscedastic(rng, n, truth):
    x = rng.normal(size=n)
    return truth * x + abs(x) * rng.normal(size=n), np.column_stack([np.ones(n), x])


def serial(rng, n, truth):
    x = autoregression(rng, n, 0.5)
    return truth * x + autoregression(rng, n, 0.5), np.column_stack([np.ones(n), x])


def panel(rng, n, truth):
    """Units seen in PERIODS periods, with a regressor and errors that are autoregressive within a unit."""
    x, noise = signal.lfilter([1], [1, -0.5], rng.normal(size=(2, n // PERIODS, PERIODS))).reshape(2, n)
    return truth * x + noise, np.column_stack([np.ones(n), x])


def binary(rng, n, truth):
    x = rng.normal(size=n)
    return rng.binomial(1, special.expit(truth * x)), np.column_stack([np.ones(n), x])


def counts(rng, n, truth):
    x = rng.normal(size=n)
    return rng.poisson(np.exp(truth * x)), np.column_stack([np.ones(n), x])


def durations(rng, n, truth):
    x = rng.normal(size=n)
    return rng.gamma(3, np.exp(truth * x) / 3), np.column_stack([np.ones(n), x])


def autoregression(rng, n, truth):
    shocks = rng.normal(size=n)
    shocks[0] /= np.sqrt(1 - truth**2)
    return signal.lfilter([1], [1, -truth], shocks)


def normal(rng, n, truth):
    return rng.normal(truth, size=n)


def lognormal(rng, n, truth):
    return rng.lognormal(np.log(truth) - 0.5, size=n)


def features(generate, units=1):
    """scikit-learn's (X, y), with no column of ones and with x multiplied by `units`."""

    def generate_features(rng, n, truth):
        y, X = generate(rng, n, truth * units)
        return units * X[:, 1:], y

    return generate_features


def bivariate(rng, n, truth):
    """Variances `truth` and 1, and correlation 0.5."""
    return rng.normal(size=(n, 2)) @ np.array([[truth**0.5, 0.5], [0, 0.75**0.5]])


def ols(y, X, cov_type="nonrobust"):
    unit, period = np.divmod(np.arange(len(y)), PERIODS)
    options = {
        "HAC": {"maxlags": 4},
        "cluster": {"groups": unit},
        "hac-panel": {"groups": unit, "maxlags": 4},
        "hac-groupsum": {"time": period, "maxlags": 2},
    }
    return sm.OLS(y, X).fit(cov_type=cov_type, cov_kwds=options.get(cov_type))


def logit(y, X):
    return sm.Logit(y, X).fit(disp=False)


def poisson(y, X):
    return sm.Poisson(y, X).fit(disp=False)


def gamma_glm(y, X):
    return sm.GLM(y, X, sm.families.Gamma(sm.families.links.Log())).fit()


@cache
def compute_proportion_interval(count, nobs, method):
    """Remembered, because binom_test takes a tenth of a second."""
    return proportion_confint(count, nobs, method=method)


def bootstrap(x, method):
    return stats.bootstrap((x,), np.mean, n_resamples=999, method=method)


UNBIASED, COVERAGE = ("unbiased",), ("coverage",)
LINEAR_MODELS = ("LinearRegression", "Ridge", "Lasso", "ElasticNet", "BayesianRidge", "HuberRegressor")
COVARIANCES = ("EmpiricalCovariance", "ShrunkCovariance", "LedoitWolf", "OAS", "MinCovDet")

DESIGNS = {
    "ols-homoscedastic": Design(ols, linear, 2, "x1", 50),
    **{
        f"ols-{kind}": Design(partial(ols, cov_type=kind), heteroscedastic, 2, "x1", 50)
        for kind in ("nonrobust", "HC0", "HC1", "HC2", "HC3")
    },
    "ols-HAC": Design(partial(ols, cov_type="HAC"), serial, 2, "x1", 100),
    **{
        f"ols-{kind}": Design(partial(ols, cov_type=kind), panel, 2, "x1", 100)
        for kind in ("cluster", "hac-panel", "hac-groupsum")
    },
    "logit": Design(logit, binary, 1, "x1", 200),
    "logit-separation": Design(logit, binary, 4, "x1", 50, UNBIASED),
    "poisson": Design(poisson, counts, 0.5, "x1", 200),
    "glm-gamma": Design(gamma_glm, durations, 0.5, "x1", 200),
    "rlm": Design(lambda y, X: sm.RLM(y, X).fit(), linear, 2, "x1", 200),
    "quantreg": Design(lambda y, X: sm.QuantReg(y, X).fit(), linear, 2, "x1", 200),
    "autoreg": Design(lambda y: AutoReg(y, 1).fit(), autoregression, 0.9, "y.L1", 50, UNBIASED + INFERENCE),
    "t-lognormal": Design(lambda x: stats.ttest_1samp(x, 0), lognormal, 1, None, 20, COVERAGE),
    **{
        f"bootstrap-{method}-{data.__name__}": Design(partial(bootstrap, method=method), data, 1, None, 20, COVERAGE)
        for method in ("percentile", "basic", "BCa")
        for data in (normal, lognormal)
    },
    "mad": Design(sm.robust.mad, lambda rng, n, truth: rng.normal(0, truth, n), 1, None, 5, UNBIASED),
    **{
        f"sklearn-{name}": Design(getattr(linear_model, name)(), features(linear), 2, "x1", 50, UNBIASED)
        for name in LINEAR_MODELS
    },
    "sklearn-LogisticRegression": Design(linear_model.LogisticRegression(), features(binary), 2, "x1", 50, UNBIASED),
    "sklearn-LogisticRegression-tenths": Design(
        linear_model.LogisticRegression(), features(binary, 0.1), 20, "x1", 50, UNBIASED
    ),
    **{
        f"sklearn-{name}": Design(getattr(covariance, name)(), bivariate, 4, "covariance[0,0]", 20, UNBIASED)
        for name in COVARIANCES
    },
}
