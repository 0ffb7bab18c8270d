"""Audits of several sizes, to be run through the API, the command line and pytest."""

import numpy as np
from scipy import stats

import theory_checks as tc


def sample_variance(x):
    return x.var(ddof=1)


def sample_mean(x):
    return x.mean()


def trimmed_mean(x):
    cut = len(x) // 10
    return np.sort(x)[cut : len(x) - cut].mean()


def regression(rng, n, **slopes):
    x = rng.normal(size=(n, len(slopes)))
    return x @ list(slopes.values()) + rng.normal(size=n), x


def least_squares(y, x):
    return np.linalg.solve(x.T @ x, x.T @ y)


def weibull_fit(x):
    return stats.weibull_min.fit(x, floc=0)


NORMAL = tc.iid("norm", loc=(-10, 10), scale=(0.1, 10))
SLOPES = {f"b{i}": (-1, 1) for i in range(10)}

test_one_point = tc.Audit(sample_variance, model=tc.iid("norm", scale=1), target="var", n=10, claims=["unbiased"])
test_small = tc.Audit(sample_variance, model=NORMAL, target="var", n=(2, 50), claims=["unbiased"])
test_numerical_score = tc.Audit(
    trimmed_mean, model=tc.iid("t", df=(3, 30), loc=(-1, 1), scale=(1, 5)), target="loc", claims=["unbiased"]
)
test_million = tc.Audit(sample_mean, model=NORMAL, target="mean", n=(2, 10**6), claims=["consistent"])
test_ten_parameters = tc.Audit(
    least_squares, model=tc.model(regression, **SLOPES), target="parameters", n=(30, 200), claims=["unbiased"]
)
test_slow_fit = tc.Audit(
    weibull_fit,
    model=tc.iid("weibull_min", c=(1, 5), scale=(0.5, 2)),
    target="parameters",
    claims=["maximum-likelihood"],
)
