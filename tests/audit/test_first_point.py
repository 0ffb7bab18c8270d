"""Parsing and validation of `first_point`."""

import numpy as np
import pytest

import theory_checks as tc

NORMAL = {"model": tc.iid("norm", loc=0, scale=1), "target": "loc", "n": 10}


def run_audit(estimator, claim, **design):
    return tc.audit(estimator, claims=[claim], **{"workers": 0} | design)[claim]


def test_first_point_outside_ranges_is_rejected():
    with pytest.raises(tc.UsageError, match="outside the ranges"):
        run_audit(np.mean, "unbiased", **NORMAL, first_point="n=11,loc=0,scale=1")


def test_first_point_accepts_numeric_looking_text():
    model = tc.model(lambda rng, n, arm: rng.normal(size=n), arm=["1", "2"])
    declared = tc.Audit(np.mean, model=model, target=0, n=5, claims=["unbiased"], first_point="n=5,arm=2")
    assert [point.theta for point in declared.plan().checks[0].first_points] == [{"arm": "2"}]


def test_first_point_rejects_fraction_for_integer_parameter():
    design = {"model": tc.model(lambda rng, n, k: rng.normal(size=n), k=[2, 3]), "target": 0, "n": 5}
    with pytest.raises(tc.UsageError, match=r"k=2\.5"):
        run_audit(np.mean, "unbiased", **design, first_point="n=5,k=2.5")
