"""Coverage of intervals derived from a standard error or from draws."""

import numpy as np
import pytest
from scipy import stats

import theory_checks as tc

NORMAL = {"model": tc.iid("norm", loc=0, scale=1), "target": "loc", "n": 10}


def run_audit(estimator, claim, **design):
    return tc.audit(estimator, claims=[claim], **{"workers": 0} | design)[claim]


def test_negligible_failure_probability_is_not_an_error():
    design = {"model": tc.iid("poisson", mu=3), "target": lambda mu: np.log(mu), "n": 10, "returns": "estimate-se"}
    assert run_audit(lambda x: (np.log(x.mean()), x.sum() ** -0.5), "coverage", **design).verdict == "pass"


def test_coverage_failure_hint_describes_derived_interval():
    result = run_audit(lambda x: (x.mean(), x.std(ddof=1) / 2), "coverage", **NORMAL | {"n": 4}, returns="estimate-se")
    assert result.verdict == "fail" and "± 1.96 SE" in result.hints[-1]


def test_too_few_draws_for_interval_are_rejected():
    with pytest.raises(tc.UsageError, match=r"20 draws.*takes 39"):
        run_audit(
            lambda x, rng: rng.normal(size=20), "coverage", model=tc.iid("norm", loc=stats.norm()), returns="draws"
        )


def test_max_calls_limits_plot_of_unconfirmed_counterexample():
    assert (
        run_audit(lambda x: (x.mean(), 0.1), "coverage", **NORMAL, returns="estimate-se", max_calls=50).estimator_calls
        == 50
    )
