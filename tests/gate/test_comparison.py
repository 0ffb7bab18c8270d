"""A baselined error or inconclusive result does not hide a regression, and unchanged code stays known."""

import numpy as np
import pandas as pd
import pytest

import theory_checks as tc


def audit_mean(estimator, claim="unbiased", **options):
    options = {"n": 10, "workers": 0, "name": "mean", "model": tc.iid("norm")} | options
    return tc.audit(estimator, target="mean", claims=[claim], **options)


def make_estimator(offset):
    return lambda x: np.nan if x[0] > 2.05 else x.mean() + offset  # P(x[0] > 2.05) is 2%.


def get_changes(report):
    return [change.kind for change in report.document.changes]


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize("claim", ["unbiased", "agrees", "consistent", "asymptotically-normal"])
def test_baselined_failed_fits_do_not_hide_offset(claim, seed):
    options = {"claim": claim, "reference": np.mean}
    baseline = audit_mean(make_estimator(0), **options)
    assert not baseline.ok
    assert audit_mean(make_estimator(0), baseline=baseline, seed=seed, **options).ok
    assert get_changes(audit_mean(make_estimator(100), baseline=baseline, seed=seed, **options)) == ["worse"]


def test_baselined_error_does_not_hide_moderate_bias_on_same_samples():
    baseline = audit_mean(make_estimator(0))
    # This is 0.5 sd. On the 500 fits of an error, the threshold is about 0.3 sd.
    assert get_changes(audit_mean(make_estimator(0.16), baseline=baseline)) == ["worse"]


def test_baselined_error_does_not_hide_undercoverage():
    def make_interval_estimator(critical_value):
        def estimate_interval(x):
            half_width = np.nan if x[0] > 2.05 else critical_value * x.std(ddof=1) / np.sqrt(len(x))
            return x.mean() - half_width, x.mean() + half_width

        return estimate_interval

    options = {"claim": "coverage", "returns": "interval", "n": 5}
    baseline = audit_mean(make_interval_estimator(2.8), **options)
    assert baseline["coverage"].verdict == "error"
    assert get_changes(audit_mean(make_interval_estimator(1), baseline=baseline, **options)) == ["worse"]


@pytest.mark.parametrize(("value", "expected"), [(1.0, "known"), (1e6, "worse")])
def test_baselined_constant_does_not_hide_larger_bias(value, expected):
    baseline = audit_mean(lambda x: 1.0, max_calls=4000)
    assert get_changes(audit_mean(lambda x: value, baseline=baseline, max_calls=4000)) == [expected]


def test_baselined_total_failure_does_not_hide_bias():
    baseline = audit_mean(lambda x: np.nan)
    assert audit_mean(make_estimator(0), baseline=baseline).ok
    assert get_changes(audit_mean(make_estimator(100), baseline=baseline)) == ["worse"]


def test_waived_inconclusive_result_that_now_fails_is_worse(project):
    project.configure('waivers = [{id = "unbiased[mean]", reason = "Too slow to decide."}]')
    baseline = audit_mean(np.mean, max_calls=1000)
    assert baseline["unbiased"].verdict == "inconclusive"
    assert not audit_mean(lambda x: x.mean() + 100, baseline=baseline, max_calls=1000).ok


@pytest.mark.parametrize(("offset", "expected"), [(0, "known"), (0.2, "worse")])
def test_baselined_study_error_does_not_hide_bias(offset, expected):
    options = {"model": tc.iid("norm"), "target": "mean", "n": 10, "claims": ["unbiased"], "workers": 0}
    baseline = tc.study({"mean": make_estimator(0)}, **options)
    assert get_changes(tc.study({"mean": make_estimator(offset)}, baseline=baseline, seed=1, **options)) == [expected]


@pytest.mark.parametrize(("standard_error", "expected"), [(1, "known"), (0.3, "worse"), (100, "worse")])
def test_baselined_table_error_does_not_hide_wrong_standard_error(standard_error, expected):
    def summarize_table(seed, se, **options):
        table = pd.DataFrame({"b": np.random.default_rng(seed).normal(size=300), "se": se})
        table.loc[:4, "b"] = np.nan
        return tc.summarize(table, estimate="b", se="se", true=0, claims="standard-error", **options)

    assert get_changes(summarize_table(1, standard_error, baseline=summarize_table(0, 1))) == [expected]


@pytest.mark.parametrize(("row_count", "missing_count"), [(1000, 20), (50, 0), (12, 0)])
@pytest.mark.parametrize(("offset", "expected"), [(0, "known"), (100, "worse")])
def test_baselined_table_does_not_hide_bias(row_count, missing_count, offset, expected):
    def summarize_table(seed, mean, **options):
        estimates = np.random.default_rng(seed).normal(mean, size=row_count)
        estimates[:missing_count] = np.nan
        return tc.summarize(pd.DataFrame({"b": estimates}), estimate="b", true=0, claims="unbiased", **options)

    assert get_changes(summarize_table(1, offset, baseline=summarize_table(0, 0))) == [expected]
