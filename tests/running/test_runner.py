import inspect

import numpy as np
import pandas as pd
import pytest

import theory_checks as tc
from theory_checks.gate.gate import Gate
from theory_checks.running import runner
from theory_checks.simulation.workers.executor import InlineExecutor, MismatchKind, WorkerMismatchError

pytestmark = pytest.mark.no_theory

DESIGN = {"model": tc.iid("norm", scale=1), "target": "var", "n": 3, "claims": ["unbiased"], "workers": 0}


class MismatchedExecutor(InlineExecutor):
    """Raises WorkerMismatchError from every job while `is_mismatched` is set."""

    def __init__(self, is_mismatched):
        self.is_mismatched = is_mismatched
        self.recovery_count = 0

    def submit(self, job, timeout):
        self._raise_if_mismatched()
        return super().submit(job, timeout)

    def guard_local_job(self, timeout):
        self._raise_if_mismatched()
        return super().guard_local_job(timeout)

    def _raise_if_mismatched(self):
        if self.is_mismatched:
            raise WorkerMismatchError(MismatchKind.LOADING, [], "cannot be loaded")

    def recover(self, mismatch):
        self.is_mismatched = False
        self.recovery_count += 1


def test_mismatch_while_applying_gate_restarts_run(monkeypatch):
    executor = MismatchedExecutor(is_mismatched=False)
    run_group = runner.run_group

    def run_group_then_mismatch(*arguments):
        outcome = run_group(*arguments)
        executor.is_mismatched = executor.recovery_count == 0
        return outcome

    plan = tc.Audit(np.var, **DESIGN).plan()
    expected = runner.run_plan(plan, Gate()).document
    monkeypatch.setattr(runner, "run_group", run_group_then_mismatch)
    actual = runner.run_plan(plan, Gate(), executor).document
    assert executor.recovery_count == 1
    assert actual.recipe == expected.recipe
    assert actual.results == expected.results


def test_mismatch_restarts_sample_size(monkeypatch):
    def compute_pvalue(x):
        return float(x.sum() < 1.645 * np.sqrt(len(x)))

    arguments = {"model": tc.iid("norm", loc=0.5), "n": (5, 99), "returns": "p-value", "max_calls": 500, "workers": 0}
    expected = tc.sample_size(compute_pvalue, **arguments)
    executor = MismatchedExecutor(is_mismatched=True)
    monkeypatch.setattr("theory_checks.api.create_executor", lambda settings: executor)
    assert tc.sample_size(compute_pvalue, **arguments) == expected
    assert executor.recovery_count == 1


def test_summarize_starts_no_worker(tmp_path, monkeypatch):
    (tmp_path / "pyproject.toml").write_text("[tool.theory-checks]\nworkers = 2")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(runner, "Pool", lambda worker_count: pytest.fail("A pool was created."))
    assert tc.summarize(pd.DataFrame({"b": [0.9, 1.2, 1.5]}), estimate="b", true=1).results[0].measures


def test_run_group_is_fifth_frame(monkeypatch):
    callers = []
    run_group = runner.run_group

    def record_callers(*arguments):
        callers.extend(frame.function for frame in inspect.stack(0)[1:5])
        return run_group(*arguments)

    monkeypatch.setattr(runner, "run_group", record_callers)
    assert not tc.audit(np.var, **DESIGN).ok
    assert callers == ["_run_groups", "run_plan", "run", "audit"]
