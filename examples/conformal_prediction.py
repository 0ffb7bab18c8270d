"""Split conformal prediction covers the next observation, but not if it takes the plain quantile of the residuals."""

import math

import numpy as np

import theory_checks as tc


def curved(rng, n):
    x = rng.uniform(-2, 2, n + 1)
    y = np.exp(x) + rng.standard_t(3, n + 1)
    return tc.Sample(x[:-1], y[:-1], x[-1], truth=y[-1])


def split(x, y, new):
    """The prediction of a line through one half of the data, and its sorted errors on the other half."""
    slope = np.cov(x[::2], y[::2], ddof=0)[0, 1] / x[::2].var()
    intercept = y[::2].mean() - slope * x[::2].mean()
    return intercept + slope * new, np.sort(abs(y[1::2] - intercept - slope * x[1::2]))


def conformal(x, y, new):
    prediction, errors = split(x, y, new)
    half = errors[math.ceil(0.9 * (len(errors) + 1)) - 1]
    return prediction - half, prediction + half


def plain_quantile(x, y, new):
    prediction, errors = split(x, y, new)
    half = np.quantile(errors, 0.9)
    return prediction - half, prediction + half


report = tc.audit(
    {"conformal": conformal, "plain quantile": plain_quantile},
    model=tc.model(curved),
    n=30,
    returns="interval",
    level=0.9,
    claims=["coverage"],
    workers=0,  # So few fits would not repay starting workers.
)
print(report)
