"""An estimator's random generators are found and seeded."""

from types import SimpleNamespace

import numpy as np
import pytest

import theory_checks as tc
from tests.audit.helpers import NORMAL, CallCounter, assert_measure_near, run_audit
from theory_checks.methods import calls
from theory_checks.replications import Scenario
from theory_checks.simulation import jobs
from theory_checks.simulation.streams import Stream


def test_estimator_rng_is_repeatable_and_independent_of_data():
    def estimate_with_noise(x, rng):
        return x[0] + rng.normal()

    first, repeated, other = (
        run_audit(estimate_with_noise, **NORMAL | {"n": 1}, max_calls=1000, seed=seed) for seed in (0, 0, 1)
    )
    assert first.measures == repeated.measures != other.measures
    assert_measure_near(first, "empirical-se", 2**0.5)


def test_library_generator_search_is_cached(monkeypatch):
    """A search of lifelines costs as much as 30 of its fits, and each job brings a new copy of the estimator."""
    from lifelines import CoxPHFitter

    monkeypatch.setattr(CoxPHFitter, "noise", noise := np.random.default_rng(0), raising=False)
    monkeypatch.setattr(calls, "_list_references", steps := CallCounter(calls._list_references))
    calls._find_library_generators.cache_clear()
    assert noise in calls._find_generators(lambda: CoxPHFitter())
    first = steps.calls
    assert noise in calls._find_generators(lambda: CoxPHFitter())
    assert steps.calls - first < first / 100


@pytest.mark.no_theory
def test_generator_search_time_is_excluded_from_job_duration(monkeypatch):
    clock, search = SimpleNamespace(now=0.0), calls._find_generators

    def search_slowly(function):
        clock.now += 100
        return search(function)

    monkeypatch.setattr(calls, "_find_generators", search_slowly)
    monkeypatch.setattr(jobs, "time", SimpleNamespace(perf_counter=lambda: clock.now))
    [check] = tc.Audit(lambda x: x[0], claims=["unbiased"], **NORMAL).plan().checks
    stream = Stream(0, check.model, Scenario.of(5, {"loc": 0.0}), "search")
    [(_, seconds)] = jobs.run_job([jobs.Span(stream, (check.claim.estimator,), 0, 5, False)])
    assert (clock.now, seconds) == (100, 0)
