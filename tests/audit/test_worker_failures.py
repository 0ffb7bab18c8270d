"""Crashes, timeouts, interrupts and pickling errors during an audit."""

import os
import signal
import threading
import time

import numpy as np
import psutil

import theory_checks as tc

NORMAL = tc.iid("norm", loc=(-5, 5))


def run_audit(estimator, claims=("unbiased",), **options):
    return tc.audit(estimator, model=NORMAL, target="mean", n=10, claims=claims, **{"points": 4} | options)


def list_worker_pids():
    """A worker is the child of its watcher, which is the child of the fork server."""
    parents = {x.pid: x.info["ppid"] for x in psutil.process_iter(["ppid"])}
    return [pid for pid, watcher in parents.items() if parents.get(parents.get(watcher)) == os.getpid()]


def crash_rarely(x):
    if len(x) == 10 and x[0] - x[1] > 4:
        os.kill(os.getpid(), signal.SIGKILL)
    return x.mean()


def hang_rarely(x):
    while len(x) == 10 and x[0] - x[1] > 4:
        time.sleep(1)
    return x.mean()


def test_crash_or_hang_reports_sample_and_other_claims_continue():
    crash, hang = (run_audit(x, ["unbiased", "consistent"], call_timeout=3) for x in (crash_rarely, hang_rarely))
    for report, cause in ((crash, "crashed"), (hang, "hung")):
        assert report["unbiased"].verdict == "error" and cause in report["unbiased"].reason
        assert report["consistent"].verdict == "pass"
        [sample] = np.atleast_2d(report.sample(report["unbiased"].id))
        assert sample[0] - sample[1] > 4
    assert not list_worker_pids()


def test_exit_with_status_zero_is_a_crash():
    assert "crashed its process (exit status 0)" in run_audit(lambda x: os._exit(0))["unbiased"].reason


def sleep_at_large_n(x):
    time.sleep(600 * (len(x) > 100))
    return x.mean() + 1


def test_deadline_preserves_partial_results():
    report = run_audit(sleep_at_large_n, ["consistent", "unbiased"], time_budget=8, points=1)
    assert report["unbiased"].verdict == "fail"
    assert report["consistent"].verdict == "inconclusive" and "time budget" in report["consistent"].reason
    assert not list_worker_pids()


def test_sigint_preserves_partial_results(request):
    # A shell starts a background job with SIGINT ignored.
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, previous_handler))
    parent = os.getpid()

    def interrupt_parent(x):
        if len(x) > 100:
            os.kill(parent, signal.SIGINT)
            time.sleep(600)
        return x.mean() + 1

    report = run_audit(interrupt_parent, ["unbiased", "consistent"], workers=1)
    assert [result.verdict for result in report.results] == ["fail", "inconclusive"]
    assert "interrupted" in report.document.interrupted
    assert not list_worker_pids()


def test_unpicklable_estimator_runs_in_calling_process():
    lock = threading.Lock()
    with_workers, without_workers = (run_audit(lambda x: x.mean() + lock.locked(), workers=k) for k in (1, 0))
    assert without_workers.ok
    assert with_workers.results == without_workers.results
