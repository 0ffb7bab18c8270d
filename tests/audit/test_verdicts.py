"""Small inputs on which a verdict could easily be wrong, under default settings."""

import os
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import theory_checks as tc

DATA = Path(__file__).parents[3] / "shared" / "data" / "simulation-results"
STANDARD = tc.iid("norm", loc=0, scale=1)
WIDE = tc.iid("norm", loc=(-5, 5), scale=(0.1, 10))


def strikes(x, one_in):
    """Stands for an optimiser that goes wrong on some samples, in no visible pattern."""
    return zlib.crc32(x.tobytes()) < 2**32 / one_in


def verdicts(estimator, claim, seeds=3, **design):
    """On the first seed alone, unless THOROUGH is set: all the seeds take several minutes."""
    seeds = range(seeds if os.environ.get("THOROUGH") else 1)
    return {tc.audit(estimator, claims=[claim], seed=seed, workers=0, **design).results[0].verdict for seed in seeds}


def rare_losses(rng, n):
    return rng.normal(size=n) + 10_000 * (rng.random(n) < 1e-5)


def conversions(rng, n, p):
    return rng.binomial(1, p, n)


def log_likelihood(x, p):
    return x.sum() * np.log(p) + (len(x) - x.sum()) * np.log1p(-p)


def guarded_mean(x, axis=-1):
    return np.median(x, axis) if np.any(np.abs(x) > 4) else x.mean(axis)


LOSSES = stats.rv_discrete(values=([0, 10, 20, 50, 1000], [0.7, 0.15, 0.1, 0.049, 0.001]))
RATINGS = stats.rv_discrete(values=([1, 2, 3, 4, 4.5, 5], [0.1, 0.1, 0.2, 0.3, 0.01, 0.29]))
MUST_PASS = {
    "table-with-a-gap": (np.mean, "unbiased", {"model": tc.iid(LOSSES), "target": "mean", "n": 10}),
    "table-with-a-half": (np.mean, "unbiased", {"model": tc.iid(RATINGS), "target": "mean", "n": 10}),
    "failures-within-allowance": (
        lambda x: np.nan if strikes(x, 200) else x.mean(),
        "agrees",
        {"model": WIDE, "target": "loc", "reference": lambda x: x.mean(), "allow_failures": 0.01},
    ),
    "batch-branch": (
        guarded_mean,
        "agrees",
        {"model": STANDARD, "target": "loc", "reference": lambda x: guarded_mean(x)},
    ),
}
MUST_NOT_FAIL = {
    "rare-losses": (np.mean, "unbiased", {"model": tc.model(rare_losses), "target": lambda: 0.1, "n": 5}),
    "simulated-information": (
        lambda x: x.mean(),
        "attains-bound",
        {"model": tc.model(conversions, loglikelihood=log_likelihood, p=0.001), "target": "p", "n": 2000},
    ),
    "scipys-variance-is-off": (
        lambda x: x.var(ddof=1),
        "unbiased",
        {"model": tc.iid("truncnorm", a=3, b=3.0001), "target": "var", "n": 50},
    ),
    "no-such-moment": (
        stats.kurtosis,
        "unbiased",
        {"model": tc.iid("invweibull", c=3.5), "target": "kurtosis", "n": 20},
    ),
    "plateau-kurtosis": (stats.kurtosis, "consistent", {"model": tc.iid("lognorm", s=1.25), "target": "kurtosis"}),
    "plateau-ratio": (
        lambda x: x.std() / x.mean(),
        "asymptotically-efficient",
        {"model": tc.iid("norm", loc=0.1, scale=10), "target": lambda loc, scale: scale / loc},
    ),
    "plateau-prior": (
        lambda x: x.sum() / (len(x) + x.var(ddof=1)),
        "consistent",
        {"model": tc.iid("norm", loc=1000, scale=1000), "target": "loc"},
    ),
}
MUST_NOT_PASS = {
    "wild-fit-at-one-point": (
        lambda x: x.mean() + 1000 * (len(x) == 10 and strikes(x, 390)),
        "unbiased",
        {"model": tc.iid("norm"), "target": "mean", "n": list(range(10, 30)), "max_calls": 8000, "seeds": 8},
    ),
    "wild-fit-under-enumeration": (
        lambda x: x.mean() + 1000 * (np.random.random() < 1 / 390),
        "unbiased",
        {"model": tc.iid("bernoulli", p=0.3), "target": "p", "n": 30, "max_calls": 4000, "seeds": 6},
    ),
    "wild-maximum": (
        lambda x: (x.mean() + 50 * x.std() * strikes(x, 300), x.std()),
        "maximum-likelihood",
        {"model": WIDE, "target": "parameters", "seeds": 6},
    ),
    "rare-rate-30%-off": (
        lambda x: 1.3 * x.mean(),
        "consistent",
        {"model": tc.iid("bernoulli", p=0.001), "target": "p"},
    ),
    "only-the-first-rows": (lambda x: x[:2000].mean(), "consistent", {"model": STANDARD, "target": "loc"}),
    "twice-the-misses-at-99%": (
        lambda x: x.mean() + stats.norm.ppf([0.01, 0.99]) / 20**0.5,
        "coverage",
        {"model": STANDARD, "target": "loc", "n": 20, "returns": "interval", "level": 0.99, "seeds": 5},
    ),
    "narrow-window": (
        lambda x: x.mean() + (131 <= len(x) <= 139),
        "unbiased",
        {"model": WIDE, "target": "loc", "n": (10, 200), "seeds": 5},
    ),
}


@pytest.mark.parametrize("name", MUST_PASS)
def test_correct_code_passes(name):
    estimator, claim, design = MUST_PASS[name]
    assert verdicts(estimator, claim, **design) == {"pass"}


@pytest.mark.parametrize("name", MUST_NOT_FAIL)
def test_a_true_or_meaningless_claim_is_not_refuted(name):
    estimator, claim, design = MUST_NOT_FAIL[name]
    assert verdicts(estimator, claim, **design) <= {"pass", "inconclusive", "not-applicable"}


@pytest.mark.parametrize("name", MUST_NOT_PASS)
def test_a_defect_does_not_pass(name):
    estimator, claim, design = MUST_NOT_PASS[name]
    assert verdicts(estimator, claim, **design) <= {"fail", "inconclusive"}


def test_a_short_confirmation_cannot_clear_a_suspect():
    def rarely_wild(x, axis=-1):
        return x.mean(axis) + 1000 * (x[..., 0] - x[..., 1] > 2**0.5 * 2.8)

    # On this seed the search is suspicious, and the first 1,860 fresh samples hold no wild fit.
    design = {"model": tc.iid("norm"), "target": "mean", "n": 2, "points": 1, "max_observations": 200_000, "seed": 52}
    assert tc.audit(rarely_wild, claims=["unbiased"], workers=0, **design).results[0].verdict != "pass"


def test_a_wild_fit_that_was_seen_does_not_excuse_itself():
    for seed in range(8):
        result = tc.audit(
            lambda x: 1e6 if strikes(x, 4000) else x.mean(),
            model=STANDARD,
            target="loc",
            n=20,
            claims=["unbiased"],
            seed=seed,
        ).results[0]
        assert result.verdict != "pass" or all(abs(m.value) < 0.05 for m in result.measures if m.name == "bias")


@pytest.mark.parametrize("seed", [2, 3, 7])
def test_a_kept_generator_does_not_repeat_its_noise_in_every_job(seed):
    noise = stats.norm(0, 3)
    noise.random_state = np.random.default_rng(seed)
    design = {"model": tc.iid("norm"), "target": "mean", "n": 5, "claims": ["unbiased"], "workers": 2}
    assert tc.audit(lambda x: x.mean() + noise.rvs(), **design).ok


@pytest.mark.parametrize(
    ("replications", "bias", "se", "claim"),
    [
        (100, 0.8, 1, "unbiased"),
        (100, 100, 1, "unbiased"),
        (500, 0, 0.1, "standard-error"),
        (500, 0, 0.7, "standard-error"),
        (1000, 0, 0.85, "coverage"),
    ],
)
def test_a_table_of_ordinary_size_shows_a_plain_defect(replications, bias, se, claim):
    table = pd.DataFrame({"b": np.random.default_rng(1).normal(bias, 1, replications), "se": se})
    assert tc.summarize(table, estimate="b", se="se", true=0, claims=[claim]).results[0].verdict == "fail"


@pytest.mark.skipif(not DATA.is_dir(), reason="rsimsum's tables are not in ../shared/data/simulation-results")
def test_the_pooled_t_test_fails_under_unequal_variances_and_welchs_does_not():
    report = tc.summarize(
        DATA / "tt.csv",
        estimate="diff",
        se="se",
        lower="conf.low",
        upper="conf.high",
        true=-1,
        method="method",
        by=["dgm"],
        replication="repno",
        claims=["coverage", "standard-error"],
    )
    assert {result.id for result in report.results if result.verdict == "fail"} == {"coverage[1]", "standard-error[1]"}
