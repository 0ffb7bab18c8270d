"""`max_calls` and `time_budget` limit the calls to an estimator."""

import time

import numpy as np
import pytest
from scipy import stats

import theory_checks as tc
from tests.audit.helpers import NORMAL, CallCounter, assert_measure_near, get_measure, run_audit


def test_slow_estimator_is_measured_at_deadline(monkeypatch):
    """Only the fits move the clock, each by a second."""
    slow, start = CallCounter(lambda x: x[0]), time.time()
    for clock in ("time", "perf_counter"):
        monkeypatch.setattr(time, clock, lambda: start + slow.calls)
    result = run_audit(slow, **NORMAL, time_budget=150)
    assert result.verdict == "inconclusive"
    assert 100 < result.estimator_calls == slow.calls < 160
    assert_measure_near(result, "bias", 0)
    assert get_measure(result, "bias").mcse == pytest.approx(slow.calls**-0.5, rel=0.25)


@pytest.mark.parametrize("max_calls", [1, 7, 150, 260, 1300])
@pytest.mark.parametrize("shift", [0, 0.3])
def test_max_calls_is_never_exceeded(max_calls, shift):
    estimator = CallCounter(lambda x: x.mean() + shift)
    result = run_audit(estimator, **NORMAL, max_calls=max_calls)
    assert result.estimator_calls == estimator.calls <= max_calls
    assert result.verdict in ("inconclusive", "fail" if shift else "inconclusive")


def test_max_calls_counts_every_call_on_a_sample():
    estimator = CallCounter(np.mean)
    result = run_audit(estimator, "equivariant", model=tc.iid("norm", loc=1), target="mean", n=5, max_calls=100)
    assert result.estimator_calls == estimator.calls == 100

    sampler = CallCounter(lambda x: stats.norm.ppf(np.arange(1, 100) / 100, x[0] / 2, 0.3)[np.arange(99) * 37 % 99])
    design = {"model": tc.iid("norm", loc=stats.norm()), "target": "loc", "n": 1, "returns": "draws"}
    assert run_audit(sampler, "calibrated", **design, max_calls=900).estimator_calls == sampler.calls <= 900
