"""Shared by the tests of single-point audits."""

import pytest

import theory_checks as tc

NORMAL = {"model": tc.iid("norm", loc=0), "target": "mean", "n": 5}


def run_audit(estimator, claim="unbiased", **options):
    return tc.audit(estimator, claims=[claim], **{"workers": 0} | options)[claim]


def get_measure(result, name):
    return next(x for x in result.measures if x.name == name)


def assert_measure_near(result, name, expected):
    actual = get_measure(result, name)
    assert actual.value == pytest.approx(expected, abs=4 * actual.mcse)


class CallCounter:
    def __init__(self, function):
        self.function, self.calls = function, 0

    def __call__(self, x):
        self.calls += 1
        return self.function(x)
