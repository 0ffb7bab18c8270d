"""Edge cases of the claims that use a likelihood."""

import numpy as np
import pytest

import theory_checks as tc


def run_audit(estimator, claim, **design):
    return tc.audit(estimator, claims=[claim], **{"workers": 0} | design)[claim]


def test_sharp_likelihood_at_large_location_detects_wrong_fit():
    def fit_with_occasional_median(x):
        return np.median(x) if x[0] == x.max() else x.mean(), x.std()

    design = {"model": tc.iid("norm", loc=1.7e9, scale=1e-3), "target": "parameters", "n": 20, "workers": 0}
    assert (
        tc.audit(fit_with_occasional_median, claims=["maximum-likelihood"], **design)["maximum-likelihood"].verdict
        == "fail"
    )


@pytest.mark.parametrize("mu", [1e11, 1e14])
def test_likelihood_rounding_does_not_refute_exact_fit(mu):
    fits = {"exact": np.mean, "off": lambda x: x.mean() * 1.0001}
    design = {"model": tc.iid("poisson", mu=mu), "target": "mu", "n": 50, "max_calls": 50, "workers": 0}
    correct, wrong = tc.audit(fits, claims=["maximum-likelihood"], **design).results
    assert (correct.verdict, wrong.verdict) == ("inconclusive", "fail")


def test_variance_far_below_bound_is_inconclusive():
    result = run_audit(
        lambda x: x.mean() / 3, "attains-bound", model=tc.iid("gamma", a=3, scale=1), target="scale", n=20
    )
    assert result.verdict == "inconclusive" and "known" in result.reason


@pytest.mark.parametrize(("factor", "verdict"), [(1, "pass"), (1.2, "fail")])
def test_maximum_likelihood_accepts_variance_component_at_boundary(factor, verdict):
    model = tc.model(
        lambda rng, n, tau2: rng.normal(0, np.sqrt(1 + tau2), n),
        loglikelihood=lambda y, tau2: -0.5 * (len(y) * np.log(1 + tau2) + y @ y / (1 + tau2)),
        tau2=0.4,
    )
    result = run_audit(
        lambda y: factor * max(0, np.mean(y**2) - 1), "maximum-likelihood", model=model, target="tau2", n=20
    )
    assert result.verdict == verdict
