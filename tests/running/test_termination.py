"""Whole programs, which must terminate, save their partial results, and leave no process behind."""

import signal
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest

import theory_checks as tc

DESIGN = "model=tc.iid('norm'), target='mean', n=5, points=1, workers=1"
THREADED = """
from concurrent.futures import ThreadPoolExecutor
import joblib, polars

POOL = ThreadPoolExecutor(1)

def mean(x):
    halves = joblib.Parallel(2, prefer="threads")(joblib.delayed(sum)(y) for y in (x[:2], x[2:])) if x[0] > 2 else x
    return POOL.submit(lambda: polars.DataFrame({"x": halves}).select(polars.col("x").sum()).item() / len(x)).result()
"""
BLOCKING = """
import pathlib, time, joblib

def wait():
    pathlib.Path("stuck").touch()
    time.sleep(600)

def mean(x):
    if len(x) > 100:
        joblib.Parallel(2)([joblib.delayed(wait)()])
    return x.mean() + 1
"""
ARGUMENTS = f"library.mean, {DESIGN}, claims=['unbiased', 'consistent']"
PROGRAMS = {
    "api": ["-c", f"import library, theory_checks as tc\nwhile True: tc.audit({ARGUMENTS}).save('theory-report')"],
    "cli": [
        *("-m", "theory_checks", "audit", "library:mean", "--family", "norm()", "--target", "mean", "--n", "5"),
        *("--points", "1", "--workers", "1", "--claim", "unbiased", "--claim", "consistent"),
    ],
    "pytest": ["-m", "pytest"],
}


def run_python(directory, *arguments):
    process = subprocess.run([sys.executable, *arguments], cwd=directory, capture_output=True, text=True, timeout=120)
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout


def wait_until(condition):
    return any(condition() or time.sleep(0.05) for _ in range(2400))


def has_exited(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def test_an_estimator_with_threads_may_have_been_called_before(tmp_path):
    """The program has no guard, runs while it is imported, and has a fork server of its own."""
    (tmp_path / "library.py").write_text(THREADED)
    (tmp_path / "study.py").write_text(
        "import library, multiprocessing, numpy as np, theory_checks as tc\n"
        "def mean(x): return library.mean(x)\n"
        "mean(np.full(5, 3.0))\n"
        f"print(tc.audit(mean, {DESIGN}, claims=['unbiased'], call_timeout=30).ok)\n"
        "with multiprocessing.get_context('forkserver').Pool(1) as pool:\n"
        """    print(pool.apply(eval, ["'numpy' in __import__('sys').modules"]))"""
    )
    assert run_python(tmp_path, "-c", "import study").split() == ["True", "False"]


@pytest.mark.parametrize(
    ("program", "signal_number"), [*((x, signal.SIGTERM) for x in PROGRAMS), ("api", signal.SIGKILL)]
)
def test_signal_leaves_no_process_and_sigterm_saves_partial_results(tmp_path, monkeypatch, program, signal_number):
    monkeypatch.delenv("PYTEST_ADDOPTS", raising=False)
    (tmp_path / "library.py").write_text(BLOCKING)
    (tmp_path / "test_it.py").write_text(
        "import library, theory_checks as tc\n"
        f"test_first = tc.Audit(lambda x: x.mean() + 1, {DESIGN}, claims=['unbiased'])\n"
        f"test_stuck = tc.Audit(library.mean, {DESIGN}, claims=['consistent'])"
    )
    with psutil.Popen([sys.executable, *PROGRAMS[program]], cwd=tmp_path) as caller:
        assert wait_until(lambda: (tmp_path / "stuck").exists() or has_exited(caller))
        descendants = caller.children(recursive=True)
        caller.send_signal(signal_number)
        assert caller.wait(60) != 0
    assert len(descendants) >= 5 and wait_until(lambda: all(map(has_exited, descendants)))
    if signal_number == signal.SIGTERM:
        report = tc.load(tmp_path / "theory-report")
        assert report.document.interrupted
        assert [x.verdict for x in report.results] == ["fail", "inconclusive"]


def test_pytest_cov_sees_the_estimators_lines(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTEST_ADDOPTS", raising=False)
    (tmp_path / "pyproject.toml").write_text('[tool.coverage.run]\npatch = ["subprocess"]\n')
    (tmp_path / "library.py").write_text("def mean(x):\n    return x.mean()\n")
    (tmp_path / "test_it.py").write_text(
        f"import library, theory_checks as tc\ntest_it = tc.Audit(library.mean, {DESIGN}, claims=['unbiased'])"
    )
    assert "Total coverage: 100.00%" in run_python(tmp_path, "-m", "pytest", "--cov=library", "--cov-fail-under=100")
