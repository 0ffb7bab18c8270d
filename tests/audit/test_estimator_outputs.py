"""How an audit handles unreadable or failed outputs, and when its report counts as read."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

import theory_checks as tc
from tests.audit.helpers import NORMAL, CallCounter, run_audit


def test_unreadable_output_is_rejected_at_first_call():
    estimator = CallCounter(lambda x: SimpleNamespace(centre=x.mean()))
    with pytest.raises(tc.UsageError, match=r"tc\.Estimate"):
        run_audit(estimator, **NORMAL)
    assert estimator.calls == 1


def test_missing_returns_argument_is_reported():
    with pytest.raises(tc.UsageError, match="returns"):
        run_audit(lambda x: (x.mean(), stats.sem(x)), "consistent", **NORMAL | {"n": None})
    design = {"model": tc.iid("norm", loc=0, scale=1), "target": "scale", "n": 20}
    assert "set returns" in run_audit(lambda x: (x.std(), x.std() / 40**0.5), **design).hints[-1]


def test_fits_marked_failed_are_excluded():
    def fit(x):
        return {"mean": x[1:].mean() if x[0] < 1 else 1e3, "converged": x[0] < 1}

    design = NORMAL | {"target": {"mean": 0}, "failed": lambda fit: not fit["converged"], "margin": 0.2}
    assert run_audit(fit, **design).verdict == "error"
    result = run_audit(fit, **design, allow_failures=0.3)
    [incident] = result.incidents
    assert (result.verdict, result.survivors_only, incident.kind) == ("pass", True, "failed")
    assert incident.count / incident.out_of == pytest.approx(stats.norm.sf(1), abs=0.04)


def test_searching_report_text_marks_report_as_read():
    report = tc.audit(np.var, claims=["unbiased"], **NORMAL | {"target": "var"}, workers=0)
    text = str(report)
    assert not report.was_read
    assert "bias" in text and report.was_read
