from datetime import date

import numpy as np
import pytest

import theory_checks as tc
from theory_checks.gate.config import WaiverSpec
from theory_checks.gate.waivers import apply_waiver


def unbiased(x, axis=-1):
    return np.var(x, axis=axis, ddof=1)


def broken(x):
    raise KeyError("sigma")


def broken_when_large(x, axis=-1):
    return np.var(x, axis=axis) if x.shape[-1] < 9 else broken(x)


def audit(estimator, claim="unbiased", **options):
    design = {"model": tc.iid("norm", scale=1), "target": "var", "n": [2, 9], "reference": unbiased}
    return tc.audit(estimator, **design, claims=[claim], name="v", workers=0, **options)


@pytest.mark.parametrize(
    ("estimator", "claim", "extra", "state", "status"),
    [
        (np.var, "unbiased", "", "active", 0),
        (np.var, "unbiased", "expires = 2999-01-01", "active", 0),
        (np.var, "unbiased", 'expires = "2020-01-01"', "expired", 1),
        (unbiased, "unbiased", "", "unneeded", 1),
        (broken, "unbiased", "", None, 1),
        (broken, "unbiased", "errors = true", "active", 0),
        (broken_when_large, "unbiased", "", None, 1),
        (broken_when_large, "unbiased", "errors = true\nrefuted = true", "active", 0),
        (broken, "agrees", "errors = true", "active", 0),
        (np.var, "agrees", "", "active", 0),
        (broken, "agrees", "", None, 1),
    ],
)
def test_what_a_waiver_covers(project, estimator, claim, extra, state, status):
    project.configure(f'[[tool.theory-checks.waivers]]\nid = "{claim}[v]"\nreason = "By design."\n{extra}')
    report = audit(estimator, claim)
    assert (report[claim].waiver and report[claim].waiver.state, report.status) == (state, status)
    assert ("By design." if state else "errors = true") in " ".join(repr(report).split())


@pytest.mark.parametrize("claim", ["unbiased", "agrees"])
@pytest.mark.parametrize(("offset", "status"), [(0, 0), (100, 1)])
def test_waived_error_does_not_hide_refutation(project, claim, offset, status):
    project.configure(f'waivers = [{{id = "{claim}[v]", reason = "Rare NaN.", errors = true}}]')
    report = audit(lambda x: np.nan if x.mean() > 0.8 else unbiased(x) + offset, claim)
    assert report.status == status


@pytest.mark.parametrize(("claim", "status"), [("unbaised", 1), ("Unbiased", 1), ("coverage", 0), ("mine", 0)])
def test_misspelled_claim_in_waiver_fails(project, claim, status):
    project.configure(f'waivers = [{{id = "{claim}[v]", reason = "By design."}}]')
    assert audit(unbiased).status == status


def test_a_waiver_lasts_through_its_last_day(project):
    result, waiver = audit(np.var)["unbiased"], WaiverSpec("unbiased[v]", "By design.", date(2030, 5, 1))
    assert [apply_waiver(waiver, result, date(2030, 5, day)).waiver.state for day in (1, 2)] == ["active", "expired"]


def test_a_quick_pass_does_not_retire_a_waiver(project):
    project.configure('waivers = [{id = "unbiased[v]", reason = "Only at some points."}]')
    assert audit(unbiased, profile="quick").ok


def test_a_check_that_never_ran_is_not_waived(project):
    project.configure('waivers = [{id = "unbiased[v]", reason = "By design."}]')
    assert audit(np.var, time_budget=1e-9).status == 3


def test_a_waiver_for_no_theorem_fails_but_one_for_another_run_does_not(project):
    others = '{id = "mean-unbiased[gamma]", reason = "r"}, {id = "unbiased[test_a.py::test_v]", reason = "r"}'
    project.configure(f'waivers = [{others}, {{id = "mean-unbiassed[gamma]", reason = "r"}}]')
    report = tc.verify(k="mean-unbiased[normal]", points=1, workers=0)
    assert [x.id for x in report.results if x.waiver] == ["mean-unbiassed[gamma]"]
    assert report.status == 1
