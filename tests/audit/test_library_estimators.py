"""Audits of estimators and distributions from other libraries."""

import runpy
import shutil
from pathlib import Path

import numba
import numpy as np
import pandas as pd
import pytest

import theory_checks as tc
from theory_checks.methods import calls

NORMAL = {"model": tc.iid("norm", loc=0), "target": "mean", "n": 5}


def run_audit(estimator, claim="unbiased", **options):
    return tc.audit(estimator, claims=[claim], **{"workers": 0} | options)[claim]


def get_measure(result, name):
    return next(x for x in result.measures if x.name == name)


def test_linearmodels_interval_uses_confidence_level():
    from linearmodels import IV2SLS

    def generate_regression(rng, n):
        x = rng.normal(5, 10, n)
        return 1 + 2 * x + rng.normal(size=n), pd.DataFrame({"const": 1.0, "x": x})

    def fit(y, x):
        return IV2SLS(y, x, None, None).fit(cov_type="unadjusted", debiased=True)

    result = run_audit(fit, "coverage", model=tc.model(generate_regression), target={"x": 2}, n=30, max_calls=30)
    assert get_measure(result, "coverage").value > 0.8


def test_lifelines_fitter_is_audited():
    from lifelines import CoxPHFitter

    def generate_trial(rng, n):
        arm = np.arange(n) % 2
        event, censoring_time = rng.exponential(np.exp(2 * arm)), rng.exponential(20, n)
        return pd.DataFrame({"time": np.minimum(event, censoring_time), "died": event <= censoring_time, "arm": arm})

    design = {"model": tc.model(generate_trial), "target": {"arm": -2}, "n": 100, "max_calls": 20}
    result = run_audit(lambda data: CoxPHFitter().fit(data, "time", "died"), "coverage", **design)
    assert get_measure(result, "coverage").value > 0.75


def test_lifelines_agrees_with_coxph():
    if not (shutil.which("Rscript") and tc.r("function() requireNamespace('survival')")()):
        pytest.skip("R's survival package is not installed")
    result = runpy.run_path(str(Path(__file__).parents[2] / "examples/r/cox_model.py"))["report"]["agrees"]
    assert (result.verdict, result.estimator_calls) == ("inconclusive", 120)
    assert "inside the margin" in result.reason


def test_scipy_negative_binomial_accepts_fractional_shape():
    assert run_audit(np.mean, model=tc.iid("nbinom", n=2.5, p=0.4), target="mean", n=20).verdict == "pass"


def test_numba_function_runs_in_workers():
    mean = numba.njit(lambda x: x.sum() / len(x))
    assert run_audit(mean, **NORMAL, workers=2).verdict == "pass"
    assert len(calls._list_reachable((mean,), calls._is_installed_code)) == 1
