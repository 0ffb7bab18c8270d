"""Every claim fails a planted defect and passes the corresponding correct estimator."""

import numpy as np
import pytest
from scipy import special, stats

import theory_checks as tc
from theory_checks.claims.registry import CLAIMS

NORMAL = tc.iid("norm", loc=(-10, 10), scale=(0.1, 10))
LAPLACE = tc.iid("laplace", loc=(-10, 10), scale=(0.1, 10))
Z = special.ndtri(0.975)
P_VALUE = {"n": 10, "returns": "p-value"}


def compute_z_p_value(x):
    return 2 * special.ndtr(-abs(x.sum()) / len(x) ** 0.5)


def compute_exact_proportion_interval(x):
    success_count, failure_count = x.sum(), len(x) - x.sum()
    return stats.beta.ppf(0.025, success_count, failure_count + 1) if success_count else 0, stats.beta.isf(
        0.025, success_count + 1, failure_count
    ) if failure_count else 1


def compute_float32_mean(x):
    return np.cumsum(x, dtype=np.float32)[-1] / len(x)


def fit_laplace(x):
    return np.median(x), np.abs(x - np.median(x)).mean()


# claim, faulty estimator, correct estimator, model, target, other options
PAIRS = {
    "upper median": ("unbiased", lambda x: np.sort(x)[len(x) // 2], np.median, NORMAL, "median", {"n": (3, 20)}),
    "hundredth of an sd": ("unbiased", lambda x: x.mean() + 0.01 * x.std(), np.mean, NORMAL, "mean", {}),
    "trimmed mean": ("attains-bound", lambda x: np.sort(x)[2:-2].mean(), np.mean, NORMAL, "mean", {"n": (8, 20)}),
    "divisor n in the SE": (
        "standard-error",
        lambda x: (x.mean(), x.std() / len(x) ** 0.5),
        lambda x: (x.mean(), x.std(ddof=1) / len(x) ** 0.5),
        NORMAL,
        "mean",
        {"n": 5, "returns": "estimate-se"},
    ),
    "Wald interval": (
        "coverage",
        lambda x: x.mean() + Z * np.array([-1, 1]) * x.std() / len(x) ** 0.5,
        compute_exact_proportion_interval,
        tc.iid("bernoulli", p=(0.01, 0.5)),
        "p",
        {"n": 50, "returns": "interval"},
    ),
    "sd for SE in an interval": (
        "exact-coverage",
        lambda x: x.mean() + special.stdtrit(19, 0.975) * np.array([-1, 1]) * x.std(ddof=1),
        lambda x: x.mean() + special.stdtrit(19, 0.975) * np.array([-1, 1]) * x.std(ddof=1) / 20**0.5,
        NORMAL,
        "mean",
        {"n": 20, "returns": "interval", "points": 3},
    ),
    "variance of four": ("normal", np.var, np.mean, NORMAL, "mean", {"n": 4}),
    "one-pass sd": (
        "equivariant",
        lambda x: np.sqrt(np.mean(x * x) - x.mean() ** 2),
        np.std,
        tc.iid("norm", loc=(0, 1e8), scale=1),
        "std",
        {},
    ),
    "ridge in the units": ("equivariant", lambda x: x.var() + 1e-3, np.var, NORMAL, "var", {}),
    "Laplace scale by MAD": (
        "maximum-likelihood",
        lambda x: (np.median(x), stats.median_abs_deviation(x, scale="normal")),
        fit_laplace,
        LAPLACE,
        "parameters",
        {"n": 200},
    ),
    "S offered as the MLE": (
        "maximum-likelihood",
        lambda x: (x.mean(), x.std(ddof=1)),
        stats.norm.fit,
        NORMAL,
        "parameters",
        {},
    ),
    "midpoint quantile": (
        "agrees",
        lambda x: np.quantile(x, 0.5, method="lower"),
        lambda x: np.quantile(x, 0.5),
        NORMAL,
        "median",
        {"reference": np.median},
    ),
    "mean of Laplace data": ("no-worse", np.mean, np.median, LAPLACE, "loc", {"n": 21, "reference": np.median}),
    "converges 2.8% high": (
        "consistent",
        lambda x: 1.028 * x.std(),
        np.std,
        tc.iid("norm", scale=(0.1, 10)),
        "scale",
        {},
    ),
    "float32 total": ("consistent", compute_float32_mean, np.mean, tc.iid("norm", loc=(0, 1e5)), "mean", {}),
    "rate for scale": (
        "asymptotically-unbiased",
        lambda x: 1 / x.mean(),
        np.mean,
        tc.iid("expon", scale=(2, 10)),
        "scale",
        {},
    ),
    "uniform maximum": (
        "asymptotically-normal",
        np.max,
        lambda x: 2 * x.mean(),
        tc.iid("uniform", scale=1),
        "scale",
        {},
    ),
    "z for t": ("size", lambda x: compute_z_p_value(x / x.std()), compute_z_p_value, tc.iid("norm"), None, P_VALUE),
    "doubled twice": (
        "exact-size",
        lambda x: min(2 * compute_z_p_value(x), 1),
        compute_z_p_value,
        tc.iid("norm"),
        None,
        P_VALUE,
    ),
    "test of half the data": (
        "power",
        lambda x: compute_z_p_value(x[::2]),
        compute_z_p_value,
        tc.iid("norm", loc=1),
        None,
        P_VALUE,
    ),
    "variance for sd": (
        "calibrated",
        lambda x, rng: rng.normal(x.sum() / 4, 1 / 4, 100),
        lambda x, rng: rng.normal(x.sum() / 4, 1 / 2, 100),
        tc.model(lambda rng, n, mu: rng.normal(mu, 1, n), mu=stats.norm(0, 1)),
        None,
        {"n": 3, "returns": "draws", "margin": 0.1},
    ),
    "half the data": ("asymptotically-efficient", lambda x: x[::2].mean(), np.mean, NORMAL, "loc", {}),
    "first half of the rows": ("permutation-invariant", lambda x: x[::2].mean(), np.mean, NORMAL, "loc", {}),
    "no adjustment for two intervals": (
        "simultaneous-coverage",
        lambda x: {"a": (x[0] - 1.96, x[0] + 1.96), "b": (x[1] - 1.96, x[1] + 1.96)},
        lambda x: {"a": (x[0] - 2.25, x[0] + 2.25), "b": (x[1] - 2.25, x[1] + 2.25)},
        tc.iid("norm"),
        lambda: {"a": 0, "b": 0},
        {"n": 2, "returns": "interval"},
    ),
}


@pytest.mark.parametrize(("claim", "faulty", "correct", "model", "target", "options"), PAIRS.values(), ids=PAIRS)
def test_faulty_estimator_fails_and_correct_estimator_passes(claim, faulty, correct, model, target, options):
    call = {"model": model, "target": target, "claims": [claim], "points": 9, "workers": 0} | options
    assert [tc.audit(estimator, **call)[claim].verdict for estimator in (faulty, correct)] == ["fail", "pass"]


def test_every_claim_has_a_planted_defect():
    assert {claim for claim, *_ in PAIRS.values()} == CLAIMS.keys()


def test_wrong_estimand_is_detected():
    report = tc.audit(np.var, model=NORMAL, target="std", claims=["unbiased"], points=4, workers=0)
    assert any("std²" in hint for hint in report["unbiased"].hints)
