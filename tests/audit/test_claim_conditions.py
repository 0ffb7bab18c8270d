"""A claim whose conditions are unmet is inconclusive or not applicable."""

import numpy as np
import pytest

import theory_checks as tc


@pytest.mark.parametrize(
    ("estimator", "model", "target"),
    [
        (np.mean, tc.iid("cauchy", loc=(-1, 1)), "loc"),
        (np.mean, tc.iid("t", df=1.1), "median"),
        (lambda x: 1 / x.mean(), tc.iid("norm", loc=0.3), lambda loc: 1 / loc),
    ],
)
def test_possibly_undefined_mean_is_inconclusive(estimator, model, target):
    report = tc.audit(estimator, model=model, target=target, n=4, claims=["unbiased"], points=3, max_calls=32_000)
    assert report["unbiased"].verdict == "inconclusive" and "heavy-tailed" in report["unbiased"].reason
    assert report.status == 3 and not report.ok


@pytest.mark.parametrize(
    ("model", "target", "claim", "condition"),
    [
        (tc.iid("cauchy", loc=0), "mean", "unbiased", "does not exist"),
        (tc.iid("uniform", scale=(1, 2)), "mean", "attains-bound", "support moves with scale"),
        (tc.iid("poisson", mu=2), "mean", "equivariant", "no unknown loc or scale"),
        (tc.model(lambda rng, n, m: rng.normal(m, size=n), m=0.0), "m", "asymptotically-efficient", "no likelihood"),
    ],
)
def test_unmet_condition_is_reported(model, target, claim, condition):
    result = tc.audit(np.mean, model=model, target=target, claims=[claim], workers=0)[claim]
    assert result.verdict == "not-applicable" and condition in result.reason
