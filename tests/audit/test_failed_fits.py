"""Verdicts when an estimator or a model raises or returns an invalid value."""

import numpy as np
import pytest

import theory_checks as tc

NORMAL = tc.iid("norm", loc=(-5, 5))


def run_audit(estimator, claims=("unbiased",), **options):
    return tc.audit(estimator, model=NORMAL, target="mean", n=10, claims=claims, **{"points": 4} | options)


def get_incidents(result):
    return {incident.kind: incident for incident in result.incidents}


def is_rare(x):
    return x[0] - x[1] > 2.3  # About one sample in twenty.


def raise_rarely(x):
    if is_rare(x):
        raise ArithmeticError(f"no root near {x[0]} in /home/somebody/data/file.csv")
    return x.mean()


@pytest.mark.parametrize(
    ("estimator", "cause"),
    [
        (raise_rarely, "raised ArithmeticError: no root"),
        (lambda x: np.nan if is_rare(x) else x.mean(), "returned NaN"),
        (lambda x: np.inf if is_rare(x) else x.mean(), "returned infinity"),
        (lambda x: None if is_rare(x) else x.mean(), "returned None"),
        (lambda x: x[:3] if is_rare(x) else x.mean(), "wrong shape"),
        (lambda x: exit(3) if is_rare(x) else x.mean(), "SystemExit"),
    ],
)
def test_failed_fit_is_error_with_cause_and_rate(estimator, cause):
    report = run_audit(estimator)
    result, failed = report["unbiased"], get_incidents(report["unbiased"])["failed"]
    assert result.verdict == "error" and report.status == 1 and result.counterexample is None
    assert cause in result.reason and cause in failed.cause
    assert 0.03 < failed.count / failed.out_of < 0.08
    assert result.survivors_only and result.measures and result.sample


def test_allowed_failures_are_excluded_from_verdict():
    assert run_audit(raise_rarely, allow_failures=0.1)["unbiased"].verdict == "pass"
    assert run_audit(raise_rarely, allow_failures=0.01)["unbiased"].verdict == "error"


def test_failed_fit_refutes_claim_about_every_sample():
    assert run_audit(raise_rarely, ["equivariant"])["equivariant"].verdict == "fail"


def test_always_raising_estimator_is_error_for_every_statistical_claim():
    report = run_audit(lambda x: 1 / 0, ["unbiased", "consistent", "asymptotically-normal", "attains-bound"])
    assert {result.verdict for result in report.results} == {"error"}


def test_generator_exception_is_attributed_to_model():
    model = tc.model(lambda rng, n: [][0])
    result = tc.audit(np.mean, model=model, target=lambda: 0, claims=["unbiased"])["unbiased"]
    assert result.verdict == "error" and "the model is at fault" in result.reason and "IndexError" in result.reason
