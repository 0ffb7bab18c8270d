"""Defects from public bug reports, each beside its sound twin. One call tells them apart, and says what is wrong."""

import math
import re
from functools import partial

import numpy as np
import pytest
from scipy import special, stats

import theory_checks as tc


def bootstrap_means(rng, n, scale):
    return rng.exponential(scale, n).mean() * rng.standard_gamma(n, 4000) / n


def bca_interval(draws, faulty):
    """bayestestR applied the jackknife's formula for the acceleration to the bootstrap draws."""
    d = draws - draws.mean()
    acceleration = (d * d) @ d / (6 * (d @ d) ** 1.5) * (-1 if faulty else np.sqrt(len(d)))
    z0 = special.ndtri(np.mean(d < 0))
    z = z0 + special.ndtri([0.025, 0.975])
    return tuple(np.quantile(draws, special.ndtr(z0 + z / (1 - acceleration * z)), method="weibull"))


def p_values(rng, n, signals):
    is_signal = np.arange(n) < signals
    return tc.Sample(special.ndtr(-rng.normal(size=n) - 3.0 * is_signal), truth=is_signal)


def benjamini_hochberg(p, faulty):
    """phenol never sorted the p-values."""
    order, adjusted = np.arange(len(p)) if faulty else p.argsort(), np.empty(len(p))
    adjusted[order] = np.minimum.accumulate((p[order] * len(p) / np.arange(1, len(p) + 1))[::-1])[::-1]
    return adjusted


def residuals(rng, n):
    errors = rng.normal(size=n + 1)
    return tc.Sample(errors[:-1], truth=errors[-1])


def conformal_interval(past, faulty):
    """sktime took the plain quantile."""
    half = np.quantile(abs(past), 0.9) if faulty else np.sort(abs(past))[math.ceil(0.9 * (len(past) + 1) - 1e-9) - 1]
    return -half, half


def negative_binomial(rng, n, r, p, faulty):
    """statrs gave its gamma draw a scale where a rate was expected."""
    return rng.poisson(rng.standard_gamma(r, n) / ((1 - p) / p if faulty else p / (1 - p)))


def permutation_test(x, y, rng, faulty):
    """scipy left the observed split out of the count."""
    pooled = np.concatenate([x, y]) - np.concatenate([x, y]).mean()
    sums = pooled[rng.random((100, len(pooled))).argsort(axis=1)[:, : len(x)]].sum(axis=1)
    hits = np.count_nonzero(abs(sums) >= abs(pooled[: len(x)].sum()) - 1e-12)
    return hits / 100 if faulty else (hits + 1) / 101


def independence_sampler(x, rng, faulty):
    """JuliaBUGS proposed from the prior, and accepted on the posterior ratio of the logit."""
    proposed, surplus = rng.beta(2, 2, 842), 2 * faulty
    score = (x.sum() + surplus) * np.log(proposed) + (len(x) - x.sum() + surplus) * np.log1p(-proposed)
    bar, score, path = (score + rng.standard_exponential(842)).tolist(), score.tolist(), [0]
    for step in range(1, 842):
        path.append(step if bar[step] > score[path[-1]] else path[-1])
    return proposed[path[50::8]]


def weighted_mean(y, w, faulty):
    """lmtp's standard error ignored the weights."""
    return y @ w / w.sum(), y.std(ddof=1) * (len(y) ** -0.5 if faulty else np.sqrt(w @ w) / w.sum())


def t_interval(x, faulty):
    """ExplainaBoard used the sd of the observations."""
    half = special.stdtrit(len(x) - 1, 0.975) * x.std(ddof=1) / (1 if faulty else np.sqrt(len(x)))
    return x.mean() - half, x.mean() + half


FDR = tc.expectation(
    "false-discovery-rate",
    lambda output, truth: ((output <= 0.05) & ~truth).sum() / max((output <= 0.05).sum(), 1),
    at_most=0.05,
    within=(0, 1),
)
# The call, and what its failure says.
CASES = {
    bca_interval: (
        {"model": tc.model(bootstrap_means, scale=1.0), "target": "scale", "n": 10, "returns": "interval"},
        "exact-coverage",
        "the interval lies below the truth",
    ),
    benjamini_hochberg: (
        {"model": tc.model(p_values, signals=[0, 5]), "n": 20},
        FDR,
        r"the mean is 0\.[34]\d*, where at most 0\.05 was claimed",
    ),
    conformal_interval: (
        {"model": tc.model(residuals), "n": (9, 100), "returns": "interval", "level": 0.9},
        "coverage",
        "where 90% was claimed",
    ),
    permutation_test: (
        {
            "model": tc.model(lambda rng, n: tuple(rng.normal(size=(2, n)))),
            "n": 10,
            "returns": "p-value",
            "alpha": 0.001,
        },
        "size",
        r"exactly 0.*\(hits \+ 1\)",
    ),
    independence_sampler: (
        {"model": tc.model(lambda rng, n, p: rng.random(n) < p, p=stats.beta(2, 2)), "n": 10, "returns": "draws"},
        "calibrated",
        "off centre in a way that depends on the data",
    ),
    weighted_mean: (
        {
            "model": tc.model(lambda rng, n, spread: (rng.normal(1, 1, n), rng.lognormal(0, spread, n)), spread=1),
            "target": 1,
            "n": 100,
            "returns": "estimate-se",
        },
        "standard-error",
        "the error of the SE is -0.[34]",
    ),
    t_interval: (
        {"model": tc.iid("norm", loc=(-10, 10), scale=(0.1, 10)), "target": "loc", "returns": "interval"},
        "exact-coverage",
        "100.00% of the time, where 95% was claimed|0.00% of the time, where 2.50% is right",
    ),
}


@pytest.mark.parametrize("function", CASES, ids=lambda x: x.__name__)
def test_the_reported_defect_fails_and_its_twin_passes(function):
    call, claim, message = CASES[function]
    faulty, sound = (
        tc.audit(partial(function, faulty=x), claims=[claim], points=3, workers=0, **call).results[0]
        for x in (True, False)
    )
    assert (faulty.verdict, sound.verdict) == ("fail", "pass")
    assert re.search(message, faulty.reason)


def test_a_sampler_with_a_scale_for_a_rate_fails_and_its_twin_passes():
    mean = tc.expectation("mean", lambda output: output, equals=lambda r, p: r * (1 - p) / p)
    faulty, sound = (
        tc.audit(np.mean, model=model, n=50, claims=[mean], points=3, workers=0)["mean"]
        for x in (True, False)
        for model in [tc.model(partial(negative_binomial, faulty=x), r=3, p=[0.5, 0.4])]
    )
    assert (faulty.verdict, sound.verdict) == ("fail", "pass")
    assert faulty.counterexample.parameters["p"] == 0.4 and "where 4.5 was claimed" in faulty.reason
