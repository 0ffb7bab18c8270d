"""An audit's verdict concerns the whole range: a pass gives a bound, and a failure gives a region."""

import re
import time

import numpy as np
import pytest

import theory_checks as tc
from benchmarks.calibration.ranges import ERRORS, MAX_FAIL_CALLS, MAX_PASS_CALLS

pytestmark = pytest.mark.no_theory

NORMAL = {"model": tc.iid("norm", loc=(-5, 5), scale=(0.1, 10)), "target": "loc", "n": (2, 100)}


def run_audit(estimator, claim, **design):
    return tc.audit(estimator, claims=[claim], workers=0, **design).results[0]


def test_pass_states_a_bound_and_draws_a_curve_for_each_range():
    result = ERRORS[0].build_case().result(0)
    assert result.verdict == "pass"
    assert result.estimator_calls <= MAX_PASS_CALLS
    assert re.search(r"On 12,800 samples across the ranges, the average bias is within", result.range_bound)
    assert {"scan:n", "scan:loc"} <= {figure.id for figure in result.figures}


@pytest.mark.parametrize(("errors", "bias", "low", "high"), [(ERRORS[1], 0.3, 1.0, 1.2), (ERRORS[2], 0.15, -3.0, -2.5)])
def test_small_bias_in_a_narrow_window_is_found(errors, bias, low, high):
    result = errors.build_case(bias, low, high).result(0)
    assert result.verdict == "fail"
    assert low <= result.counterexample.parameters["loc"] < high


def test_defect_everywhere_fails_in_few_calls():
    result = ERRORS[0].build_narrow_se_case().result(0)
    assert (result.verdict, result.region_text) == ("fail", "across the ranges")
    assert result.estimator_calls <= MAX_FAIL_CALLS


def test_failure_states_the_sample_sizes_that_it_concerns():
    def compute_mean(x, axis=-1):
        n = x.shape[axis]
        return x.mean(axis) + (n <= 23) * x.std(axis, ddof=1) / np.sqrt(n)

    result = run_audit(compute_mean, "unbiased", **NORMAL)
    assert result.region["n"][0] == 2
    assert 20 <= result.region["n"][1] <= 27
    assert re.fullmatch(r"for n ≤ 2\d", result.region_text)


def test_deadline_reports_the_bound_of_the_fits_so_far():
    def compute_mean_slowly(x):
        time.sleep(0.001)
        return x.mean()

    result = run_audit(compute_mean_slowly, "unbiased", time_budget=4, **NORMAL)
    assert result.verdict == "inconclusive"
    assert "samples across the ranges, the average bias is within" in result.range_bound


def test_estimator_that_ignores_observations_beyond_a_few_thousand_is_not_consistent():
    def compute_mean_of_head(x):
        return x[:3000].mean()

    design = {"model": tc.iid("norm"), "target": "loc", "n": 10, "max_observations": 20_000_000}
    assert run_audit(np.mean, "consistent", **design).verdict == "pass"
    assert run_audit(compute_mean_of_head, "consistent", **design).verdict != "pass"


def test_small_relative_gap_suggests_rtol():
    design = {"model": tc.iid("norm", loc=100), "n": 20, "reference": np.mean}
    result = run_audit(lambda x: 1.0006 * x.mean(), "agrees", **design)
    assert result.verdict == "fail"
    rtol = float(re.search(r"rtol=([\d.e-]+)", result.reason)[1])
    assert run_audit(lambda x: 1.0006 * x.mean(), "agrees", rtol=rtol, **design).verdict == "pass"


def test_failed_fit_that_only_the_scan_meets_is_an_error():
    samples = []

    def compute_mean(x):
        if len(samples) < 100:
            samples.append(x[0])
        if x[0] == samples[-1] and len(samples) == 100:
            raise ZeroDivisionError
        return x.mean()

    result = run_audit(compute_mean, "unbiased", model=tc.iid("norm", loc=(-1, 1)), target="loc", n=5, points=1)
    assert result.verdict == "error"
    assert "ZeroDivisionError" in result.reason
