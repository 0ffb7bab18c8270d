"""The claims that one sample can refute: maximum-likelihood and equivariant."""

import numpy as np
import pytest
from scipy import stats

import theory_checks as tc

SCALES = [1e-3, 1, 1e3]
CLAIMS = ["maximum-likelihood", "equivariant"]


def run_audit(estimator, claims, model=None, **settings):
    model = model or tc.iid("norm", loc=0, scale=SCALES)
    return tc.audit(estimator, model=model, target="parameters", n=30, claims=claims, workers=0, **settings)


def test_defect_at_one_scale_is_found_with_few_replications():
    def fit_with_capped_scale(x):
        return x.mean(), min(x.std(), 100)

    result = run_audit(fit_with_capped_scale, ["maximum-likelihood"], tc.iid("norm", loc=0, scale=[1, 10, 1e3]))[
        "maximum-likelihood"
    ]
    assert result.counterexample.parameters["scale"] == 1e3
    assert result.probes[0].point.parameters["scale"] == 1e3
    assert result.probes[0].replications < 12


def test_pass_requires_3000_samples_shared_between_claims():
    calls = []

    def fit_and_record_call(x):
        calls.append(x[0])
        return x.mean(), x.std()

    report = run_audit(fit_and_record_call, CLAIMS)
    assert report.ok
    assert all(sum(probe.replications for probe in result.probes) >= 3000 for result in report.results)
    assert len(calls) == len(set(calls)) < 6200


@pytest.mark.parametrize("claim", CLAIMS)
def test_rare_defect_is_not_passed_by_early_stopping(claim):
    def fit_with_rare_error(x):
        return x.mean() + (x[0] > x.max() - 1e-12), x.std()

    assert run_audit(fit_with_rare_error, [claim])[claim].verdict == "fail"


def test_allowed_failures_are_not_judged_on_the_first_few_samples():
    def create_initially_failing_fit():
        seen = set()

        def fit(x):
            seen.add(x[0])
            if 4 < len(seen) <= 10:
                raise ValueError("no convergence")
            return x.mean(), x.std()

        return fit

    assert run_audit(create_initially_failing_fit(), ["maximum-likelihood"], allow_failures=0.1).ok
    assert "no convergence" in run_audit(create_initially_failing_fit(), ["maximum-likelihood"]).results[0].reason


def test_a_likelihood_that_rises_to_an_edge_is_not_applicable():
    def fit_below_minimum(x):
        return x.min() - 1e-6

    model = tc.iid("gamma", a=0.9, loc=0, known=["a"])
    result = run_audit(fit_below_minimum, ["maximum-likelihood"], model)["maximum-likelihood"]
    assert result.verdict == "not-applicable"
    assert "edge" in result.reason


def test_angles_are_compared_modulo_the_period():
    model = tc.iid("vonmises", kappa=4, loc=0, known=["kappa"])

    def get_verdict(estimator):
        return (
            tc.audit(estimator, model=model, target="loc", n=30, claims=["equivariant"], workers=0).results[0].verdict
        )

    assert get_verdict(lambda x: np.angle(np.exp(1j * x).sum())) == "pass"
    assert get_verdict(lambda x: np.angle(np.exp(1j * x)).mean()) == "fail"


def test_integer_shape_must_be_fixed_in_the_estimator():
    with pytest.raises(tc.UsageError, match=r"always known.*fa=3"):
        run_audit(stats.erlang.fit, CLAIMS, tc.iid("erlang", a=3, loc=0, scale=1))


def test_coincidental_match_gives_no_wrong_estimand_hint():
    def get_hints(scale_estimate, a):
        def estimate(x):
            return np.sqrt(x.mean() / 3), scale_estimate

        return " ".join(run_audit(estimate, ["maximum-likelihood"], tc.iid("gamma", a=a, scale=3)).results[0].hints)

    assert "tracks √a" in get_hints(3.0, a=(4, 40))
    assert "tracks" not in get_hints(3.0, a=4)
    assert "tracks" not in get_hints(50.0, a=(4, 40))
