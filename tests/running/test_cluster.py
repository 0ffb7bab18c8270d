"""A real scheduler and real workers, on loopback. They cannot import the modules that the tests write."""

import decimal
import importlib
import os
import socket
import sys
import time
from dataclasses import replace

import distributed
import numpy as np
import psutil
import pytest
from click.testing import CliRunner

import theory_checks as tc
from theory_checks import heartbeat
from theory_checks.cli import main
from theory_checks.errors import UsageError
from theory_checks.running.runner import create_executor, run_plan
from theory_checks.settings import Settings
from theory_checks.simulation.workers.executor import WorkerError
from theory_checks.simulation.workers.requirements import Requirements

pytestmark = pytest.mark.xdist_group("cluster")
DESIGN = {"model": tc.iid("norm", loc=1), "target": "mean", "n": 10, "claims": ["unbiased"]}
LOOPBACK = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}


@pytest.fixture(scope="module")
def client():
    """One worker with two threads, which its nanny starts again when it is killed."""
    with (
        distributed.LocalCluster(n_workers=1, threads_per_worker=2, silence_logs=50, **LOOPBACK) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def executor(client):
    executor = create_executor(Settings(scheduler=client))
    yield executor
    executor.close()


@pytest.fixture
def write_module(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.chdir(tmp_path)

    def write(name, text):
        (tmp_path / f"{name}.py").write_text(text)
        importlib.invalidate_caches()

    yield write
    for file in tmp_path.glob("*.py"):
        sys.modules.pop(file.stem, None)


def run_audit(executor, estimator, **settings):
    return run_plan(tc.Audit(estimator, **DESIGN, **settings).plan(), executor=executor).document.results


def wait_until(condition):
    for _ in range(600):
        if condition():
            return True
        time.sleep(0.05)
    return False


def test_cli_gives_local_results_and_omits_scheduler_address(client, write_module, tmp_path):
    write_module("noise", "import numpy as np\ndef jitter():\n    print('hello')\n    return np.random.normal() / 9")
    write_module("noisy", "import noise\ndef mean(x):\n    return x.mean() + noise.jitter()")
    command = ["audit", "noisy:mean", "--family", "norm(loc=1)", "--target", "mean", "--n", "10", "--claim", "unbiased"]
    address = client.scheduler.address
    [worker] = map(psutil.Process, client.run(os.getpid).values())
    before = len(worker.children(recursive=True))

    assert CliRunner().invoke(main, [*command, "--scheduler", address, "--out", "far"]).exit_code == 0
    assert CliRunner().invoke(main, [*command, "--workers", "0", "--out", "near"]).exit_code == 0

    [result] = tc.load("far").results
    assert [result] == tc.load("near").results
    assert {x.kind for x in result.incidents} == {"printed", "used-global-random"}
    assert not any(address.removeprefix("tcp://") in file.read_text() for file in (tmp_path / "far").iterdir())
    assert wait_until(lambda: len(worker.children(recursive=True)) <= max(before, 1))  # The fork server stays.


def test_verify_runs_on_given_client_and_leaves_it_open(client):
    far, near = (tc.verify(k="mean-unbiased[normal]", **where) for where in ({"scheduler": client}, {"workers": 0}))
    assert far.ok
    assert far.results == near.results
    assert client.status == "running"


@pytest.mark.parametrize("victim", ["child", "worker"])
def test_killed_process_does_not_change_results(client, executor, tmp_path, victim):
    fuse, [worker] = tmp_path / "fuse", client.run(os.getpid).values()

    def mean(x):
        if x[0] > 3.5 and fuse.exists():
            fuse.unlink()
            os.kill(os.getpid() if victim == "child" else worker, 9)
            time.sleep(30)
        return x.mean()

    expected = tc.audit(mean, **DESIGN, workers=0).results
    fuse.touch()
    assert run_audit(executor, mean) == expected
    assert not fuse.exists()


def test_crash_gives_the_local_error_and_worker_survives(client, executor):
    def crash_process(x):
        os._exit(3)

    workers = client.run(os.getpid)
    [result] = run_audit(executor, crash_process)
    assert result.verdict == "error"
    assert [result] == tc.audit(crash_process, **DESIGN, workers=2).results
    assert client.run(os.getpid) == workers


def test_job_is_stopped_after_timeout(executor):
    def block_indefinitely():
        heartbeat.call[0], heartbeat.call[1] = 2, 7
        time.sleep(600)

    with pytest.raises(WorkerError, match="hung") as raised:
        executor.submit(block_indefinitely, 0.5).result()
    assert raised.value.hung and raised.value.call == (2, 7)


def test_a_cancelled_job_is_stopped(executor, tmp_path):
    def block_indefinitely():
        (tmp_path / str(os.getpid())).touch()
        time.sleep(600)

    future = executor.submit(block_indefinitely, None)
    assert wait_until(lambda: any(tmp_path.iterdir()))
    future.cancel()
    assert wait_until(lambda: not psutil.pid_exists(int(next(tmp_path.iterdir()).name)))


@pytest.mark.parametrize(
    "text",
    [
        "def mean(x):\n    import absent_there\n    return x.mean()",
        "import absent_there\ndef mean(x):\n    with absent_there.lock:\n        return x.mean()",
    ],
    ids=["imported in the call", "cannot go by value"],
)
def test_module_missing_on_workers_is_not_an_estimator_failure(executor, write_module, text):
    write_module("absent_there", "import threading\nlock = threading.Lock()")
    write_module("needy", text)
    with pytest.raises(UsageError, match=r"cannot be loaded by a worker.*Install what is missing"):
        run_audit(executor, "needy:mean")


def test_worker_with_other_code_is_refused(write_module):
    write_module("copied", "")
    importlib.import_module("copied")
    requirements = Requirements.from_references([])
    assert requirements.run_job(int) == 0
    with pytest.raises(UsageError, match=r"has numpy .* this host has 1\.0"):
        replace(requirements, versions={"numpy": "1.0"}).run_job(int)
    with pytest.raises(UsageError, match="copy of copied differs"):
        replace(requirements, source_digests={"copied": "another digest"}).run_job(int)


def test_changed_global_reaches_worker_or_is_refused(client, executor, write_module, tmp_path):
    write_module("shifted", "SHIFT = 0\ndef estimate(x):\n    return x.mean() + SHIFT")
    write_module(
        "locked", "import threading\nSHIFT, lock = 0, threading.Lock()\ndef estimate(x): return lock and SHIFT"
    )
    shifted, locked = map(importlib.import_module, ["shifted", "locked"])
    shifted.SHIFT = locked.SHIFT = 1
    assert run_audit(executor, shifted.estimate)[0].verdict == "fail"
    client.run(lambda: sys.path.append(str(tmp_path)))
    try:
        with pytest.raises(UsageError, match=r"locked\.SHIFT, which is not what importing locked gives"):
            run_audit(executor, locked.estimate)
    finally:
        client.run(lambda: sys.path.remove(str(tmp_path)))


def test_library_option_that_worker_lacks_is_refused(executor):
    with decimal.localcontext(prec=2), pytest.raises(UsageError, match=r"another output.*Remove `scheduler`"):
        run_audit(executor, lambda x: float(+decimal.Decimal(x.mean())))


def test_data_reach_each_child_once(executor, tmp_path):
    class Table:
        def __setstate__(self, state):
            with open(tmp_path / "loads", "a") as stream:
                print(os.getpid(), file=stream)
            self.__dict__.update(state)

    table = Table()
    table.zeros = np.zeros(10**6)  # More than one chunk.
    assert run_audit(executor, lambda x: x.mean() + table.zeros[-1])[0].verdict == "pass"
    process_ids = (tmp_path / "loads").read_text().split()
    assert len(process_ids) == len(set(process_ids))


def test_worker_without_package_raises_usage_error(client, executor):
    name = "theory_checks.simulation.workers.cluster_worker"

    def hide_package():
        sys.modules["hidden"], sys.modules[name] = importlib.import_module(name), None

    def restore_package():
        sys.modules[name] = sys.modules.pop("hidden")

    client.run(hide_package)
    try:
        with pytest.raises(UsageError, match="Install it on every worker"):
            run_audit(executor, np.mean)
    finally:
        client.run(restore_package)


def test_unusable_scheduler_raises_usage_error(monkeypatch):
    monkeypatch.setattr("theory_checks.simulation.workers.cluster._CONNECT_SECONDS", 0.2)
    monkeypatch.setattr("theory_checks.simulation.workers.cluster._FIRST_WORKER_SECONDS", 0.2)
    with socket.socket() as deaf, pytest.raises(UsageError, match="Cannot reach a dask scheduler"):
        deaf.bind(("127.0.0.1", 0))
        tc.audit(np.mean, **DESIGN, scheduler=f"tcp://127.0.0.1:{deaf.getsockname()[1]}")
    with distributed.LocalCluster(n_workers=0, **LOOPBACK) as empty, pytest.raises(UsageError, match="no workers"):
        tc.audit(np.mean, **DESIGN, scheduler=empty.scheduler_address)
    with pytest.raises(UsageError, match="an address, or a dask Client"):
        tc.audit(np.mean, **DESIGN, scheduler=8786)


def test_without_dask_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    monkeypatch.delitem(sys.modules, "theory_checks.simulation.workers.cluster", raising=False)
    with pytest.raises(UsageError, match=r"theory-checks\[dask\]"):
        tc.audit(np.mean, **DESIGN, scheduler="unused")
