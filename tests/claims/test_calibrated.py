"""Priors, posterior draws and their calibration."""

from functools import partial

import numpy as np
import pytest
from scipy import signal, stats

import theory_checks as tc


def generate(rng, n, mu):
    return rng.normal(mu, 1, n)


MODEL = tc.model(generate, mu=stats.norm(0, 1))
WITH_LIKELIHOOD = tc.model(generate, loglikelihood=lambda x, mu: -((x - mu) ** 2) / 2, mu=stats.norm(0, 1))


def independent(rng):
    return rng.normal(size=200)


def posterior(x, rng, noise=independent, width=1, shift=0):
    return (x.sum() + (width * noise(rng) + shift) * (len(x) + 1) ** 0.5) / (len(x) + 1)


def autoregressive(rng, rho, shape=500, is_stationary=True):
    shocks = rng.normal(size=shape)
    shocks[0] *= is_stationary / (1 - rho**2) ** 0.5
    return signal.lfilter([(1 - rho**2) ** 0.5], [1, -rho], shocks, axis=0).ravel()


def audit(sampler, model=MODEL, **rest):
    return tc.audit(sampler, model=model, n=5, returns="draws", claims=["calibrated"], workers=0, **rest)["calibrated"]


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ({"width": 2}, "too wide"),
        ({"width": 0.7}, "too narrow"),
        ({"shift": 0.4}, "shifted up"),
        ({"shift": -0.4}, "shifted down"),
    ],
)
def test_a_wrong_posterior_fails_with_its_diagnosis(fault, words):
    result = audit(partial(posterior, **fault))
    assert result.verdict == "fail" and words in result.reason and result.figures


@pytest.mark.parametrize("noise", [partial(autoregressive, rho=0.6), partial(autoregressive, rho=0.9, shape=(64, 32))])
def test_a_correct_chain_that_mixes_passes(noise):
    assert audit(partial(posterior, noise=noise)).verdict == "pass"


SLOW = {
    "rho 0.99": partial(autoregressive, rho=0.99),
    "rho 0.9999, from the mode": partial(autoregressive, rho=0.9999, is_stationary=False),
    "never moves": lambda rng: np.zeros(100),
    "four slow walkers, interleaved": partial(autoregressive, rho=0.9999, shape=(100, 4)),
    "32 walkers, still spreading": lambda rng: np.tile(0.3 * rng.normal(size=32), 10) + 0.1 * rng.normal(size=320),
    "keeps to one side of the mode": lambda rng: rng.choice([-1, 1]) * abs(independent(rng)),
    "a slow part beneath a fast one": lambda rng: 0.6 * rng.normal() + 0.8 * independent(rng),
}


@pytest.mark.parametrize("noise", SLOW.values(), ids=SLOW)
def test_a_correct_chain_that_does_not_mix_is_inconclusive(noise):
    result = audit(partial(posterior, noise=noise))
    assert result.verdict == "inconclusive" and "too poorly" in result.reason


def test_a_sampler_that_returns_the_prior_is_caught_by_the_likelihood():
    def prior(x, rng):
        return rng.normal(size=100)

    result = audit(prior, WITH_LIKELIHOOD)
    assert result.verdict == "fail" and "data ignored" in result.reason
    assert audit(lambda x, rng: posterior(x, rng)[:40], WITH_LIKELIHOOD, margin=0.1).verdict == "pass"


@pytest.mark.parametrize(
    "select_rows",
    [lambda x, rng: x[:0], lambda x, rng: x[:3], lambda x, rng: x[::2], lambda x, rng: rng.permutation(x)[:2]],
    ids=["no rows", "first rows", "alternate rows", "random rows"],
)
def test_sampler_that_ignores_data_fails_without_loglikelihood(select_rows):
    result = audit(lambda x, rng: posterior(select_rows(x, rng), rng))
    assert result.verdict == "fail" and "data ignored" in result.reason


def test_correct_posterior_of_uninformative_parameter_passes():
    model = tc.model(lambda rng, n, mu: rng.normal(0, 1, n), mu=stats.norm(0, 1))
    assert audit(lambda x, rng: independent(rng), model).verdict == "pass"


def test_study_and_its_table_refute_prior_sampler_without_loglikelihood():
    methods = {"prior": lambda x, rng: independent(rng)}
    report = tc.study(methods, model=MODEL, n=5, returns="draws", claims=["calibrated"], workers=0)
    assert report.results[0].verdict == tc.summarize(report.replications()).results[0].verdict == "fail"


def test_ties_with_a_discrete_parameter_are_broken_at_random():
    def sampler(x, rng):
        return rng.random(100) < 1 / (1 + np.exp(len(x) / 2 - x.sum()))

    assert audit(sampler, tc.model(generate, mu=stats.bernoulli(0.5)), margin=0.1).verdict == "pass"


def test_a_vector_is_ranked_by_component_and_the_wrong_one_is_named():
    def sampler(x, rng):
        return {"other": rng.random(200), "mu": np.c_[posterior(x[:, 0], rng), posterior(x[:, 1], rng, width=2)]}

    model = tc.model(
        lambda rng, n, mu: rng.normal(mu, 1, (n, 2)),
        loglikelihood=lambda x, mu: -((x - mu) ** 2) / 2,
        mu=stats.multivariate_normal([0, 0]),
    )
    [*_, probe] = audit(sampler, model).probes
    assert [x.component for x in probe.effects if x.low > x.tolerance][:1] == ["mu[1]"]
    assert [x.component for x in probe.effects] == ["mu[0]", "mu[1]", "the log-likelihood"]


def test_a_study_measures_the_draws_and_keeps_only_their_summary():
    methods = {
        "right": posterior,
        "wide": partial(posterior, width=2),
        "slow": partial(posterior, noise=SLOW["keeps to one side of the mode"]),
    }
    report = tc.study(methods, model=MODEL, n=5, returns="draws", claims=["calibrated"], margin=0.1, workers=0)
    assert [x.verdict for x in report.results] == ["pass", "fail", "inconclusive"]
    right = report.replications().query("method == 'right'")
    assert right.se.mean() == pytest.approx(6**-0.5, rel=0.01) and right.truth.std() == pytest.approx(1, rel=0.1)
    assert right.truth_rank.between(0, 1).all()
    assert tc.summarize(report.replications()).table().equals(report.table())


@pytest.mark.parametrize("target", [None, "mu", lambda mu: 2 * mu])
def test_a_prior_gives_each_replication_its_own_truth(target):
    scale = 2 if callable(target) else 1
    model = tc.iid("poisson", mu=stats.uniform(1e6, 1e6))
    rows = tc.study(lambda x: scale * x.mean(), model=model, target=target, n=5, replications=50).replications()
    assert rows.truth.nunique() == 50 and np.allclose(rows.estimate, rows.truth, rtol=0.01)


def test_a_fixed_truth_is_not_ranked():
    with pytest.raises(tc.UsageError, match="Give each parameter its prior"):
        audit(posterior, tc.model(generate, mu=2), target="mu")
    result = audit(posterior, tc.model(lambda rng, n: tc.Sample(generate(rng, n, 2), truth=2.0)))
    assert result.verdict == "inconclusive" and "the same in every replication" in result.reason


@pytest.mark.parametrize(("prior", "message"), [(stats.gamma, "Freeze it"), (stats.norm(1, 1), "outside the domain")])
def test_a_wrong_prior_is_refused(prior, message):
    with pytest.raises(tc.UsageError, match=message):
        tc.iid("norm", scale=prior)
