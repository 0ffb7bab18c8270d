"""The processes that run jobs on this machine."""

import os
import signal
import subprocess
import sys
import time
from contextlib import closing

import psutil
import pytest

import theory_checks as tc
from theory_checks import heartbeat
from theory_checks.simulation.workers import forkserver
from theory_checks.simulation.workers.executor import WorkerError, WorkerErrorKind
from theory_checks.simulation.workers.pool import Pool


@pytest.fixture(params=["forked", "spawned"])
def pool(request, monkeypatch):
    if request.param == "spawned":
        monkeypatch.setattr(forkserver, "IS_AVAILABLE", False)
    with closing(Pool(1)) as pool:
        yield pool


@pytest.mark.parametrize(
    ("interrupt_job", "kind"),
    [(lambda: time.sleep(600), WorkerErrorKind.TIMEOUT), (lambda: os._exit(3), WorkerErrorKind.CRASH)],
)
def test_worker_error_has_kind_and_last_call(pool, interrupt_job, kind):
    def job():
        heartbeat.call[0] = 2
        heartbeat.call[1] = 2**40
        interrupt_job()

    with pytest.raises(WorkerError) as raised:
        pool.submit(job, 0.5).result()
    assert raised.value.kind is kind
    assert raised.value.call == (2, 2**40)


def test_timeout_is_per_call_and_heartbeat_resets_between_jobs(pool):
    def job():
        for replication in range(30):
            heartbeat.call[1] = replication
            time.sleep(0.05)
        return list(heartbeat.call)

    assert pool.submit(job, 1).result() == [-1, 29]
    assert pool.submit(lambda: list(heartbeat.call), 1).result() == [-1, -1]


def test_single_kill_is_retried(pool, tmp_path):
    def job():
        if not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return "finished"

    assert pool.submit(job, None).result() == "finished"
    assert (tmp_path / "killed").exists()


def test_children_of_crashed_worker_end(pool, tmp_path):
    def job():
        child = subprocess.Popen(["sleep", "600"])
        (tmp_path / str(child.pid)).touch()
        os._exit(3)

    with pytest.raises(WorkerError):
        pool.submit(job, None).result()
    children = [psutil.Process(int(file.name)) for file in tmp_path.iterdir() if psutil.pid_exists(int(file.name))]
    _, alive = psutil.wait_procs(children, timeout=2)
    assert all(child.status() == psutil.STATUS_ZOMBIE for child in alive)


def test_equivariant_stops_after_hang(tmp_path):
    def block_indefinitely(x):
        with open(tmp_path / "calls", "ab") as stream:
            stream.write(b".")
        time.sleep(600)

    options = {"model": tc.iid("norm", scale=1), "target": "mean", "n": [5, 6, 7, 8, 9, 10], "claims": ["equivariant"]}
    assert tc.audit(block_indefinitely, call_timeout=0.2, workers=1, **options)["equivariant"].verdict == "error"
    assert len((tmp_path / "calls").read_bytes()) == 1


def test_commands_run_with_warnings_as_errors(tmp_path):
    command = [sys.executable, "-W", "error", "-m", "theory_checks", "verify", "-k", "sd-biased and normal"]
    process = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert process.returncode == 0, process.stdout + process.stderr
    assert "Warning" not in process.stderr


def test_attribute_access_starts_no_process():
    source = "import psutil, theory_checks as tc; tc.audit, tc.iid('norm'); print(psutil.Process().children())"
    assert subprocess.check_output([sys.executable, "-c", source], text=True).strip() == "[]"


def run_in_new_pool(job):
    with closing(Pool(1)) as pool:
        return pool.submit(job, None).result()


def get_fork_server():
    return psutil.Process(run_in_new_pool(lambda: psutil.Process().parent().ppid()))


def test_the_server_preloads_the_libraries_that_start_no_thread():
    import polars
    import sklearn

    assert run_in_new_pool(lambda: polars.__name__ + sklearn.__name__) == "polarssklearn"
    assert run_in_new_pool(lambda: {"polars", "sklearn"} & sys.modules.keys()) == {"sklearn"}
    assert get_fork_server().num_threads() == 1


def test_a_server_that_was_killed_is_replaced():
    (first := get_fork_server()).send_signal(signal.SIGKILL)
    first.wait()
    assert get_fork_server() != first


def test_a_breakpoint_points_to_replay():
    report = tc.audit(lambda x: breakpoint(), model=tc.iid("norm"), target="mean", n=5, claims=["unbiased"])
    assert report["unbiased"].verdict == "error" and "replay RESULTS.json ID --pdb" in report["unbiased"].reason
