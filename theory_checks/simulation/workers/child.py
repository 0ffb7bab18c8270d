"""A process that runs one job at a time, and may crash or hang in it.

Each has its own pipe, so an exit is always attributed to the right job, whatever its status.
"""

import multiprocessing
import os
import pickle
import signal
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import suppress
from math import inf
from multiprocessing.connection import Connection, wait
from types import ModuleType
from typing import Any

from threadpoolctl import threadpool_limits

from theory_checks.simulation.workers import forkserver
from theory_checks.simulation.workers.executor import TIMEOUT_CAUSE, WorkerError, WorkerErrorKind
from theory_checks.simulation.workers.program import JobOutcome, LoadError, PackedJob, ProgramFile
from theory_checks.simulation.workers.serving import ProcessState, serve
from theory_checks.simulation.workers.snapshot import Snapshot

_POLL_SECONDS = 0.05
_LOADING_TIMEOUT = 600
_EXIT_TIMEOUT = 1
_MAX_ATTEMPTS = 3
"""For a job whose process dies at another call each time."""

# Starting a process reaps the dead ones, which would race with reading an exit status.
_process_lock = threading.Lock()


class Child:
    """Runs the jobs of one program, and replaces its process when that dies."""

    def __init__(self, state: ProcessState, program: ProgramFile, idle_seconds: float | None = None) -> None:
        self.program = program
        self._setup = pickle.dumps((state, idle_seconds))
        self._start_process()

    def run_job(self, job: PackedJob, is_abandoned: Callable[[], bool]) -> JobOutcome:
        """A crash is retried, since the kill may have come from outside. It is reported if it repeats at one call."""
        snapshot: Snapshot = {}
        crashed_calls: list[tuple[int, int]] = []
        while True:
            try:
                return JobOutcome(self._attempt_job(job, is_abandoned, snapshot), snapshot)
            except WorkerError as worker_error:
                if worker_error.hung or worker_error.call in crashed_calls or len(crashed_calls) + 1 == _MAX_ATTEMPTS:
                    error = LoadError(None, f"it {worker_error.cause}") if self._is_loading else worker_error
                    return JobOutcome(pickle.dumps((False, error)), snapshot)
                crashed_calls.append(worker_error.call)

    def stop(self) -> None:
        """A process that has run jobs gets a moment to exit, so that joblib cleans up and coverage is saved."""
        if self._is_set_up:
            self._send(b"")
            self._process.exit_status(_EXIT_TIMEOUT)
        self._process.kill()

    def _start_process(self) -> None:
        self._process = forkserver.Forked() if forkserver.IS_AVAILABLE else Spawned()
        self._is_set_up = False
        self._is_loading = True
        self._sent_size = 0

    def _attempt_job(self, job: PackedJob, is_abandoned: Callable[[], bool], snapshot: Snapshot) -> bytes:
        """Return the pickled answer, and update `snapshot`. If this raises, the process is killed."""
        if not self._is_alive():
            self._process.kill()
            self._start_process()
        self._process.call[0] = self._process.call[1] = -1
        self._is_loading = True
        try:
            self._send_job(job, is_abandoned)
            while True:
                # Imports do not count towards the job's timeout.
                timeout = _LOADING_TIMEOUT if self._is_loading else job.timeout or inf
                new_modules, answer = self._receive(timeout, is_abandoned)
                snapshot |= new_modules
                self._is_loading = False
                if answer:
                    return answer
        except BaseException:
            self._process.kill()
            raise

    def _send_job(self, job: PackedJob, is_abandoned: Callable[[], bool]) -> None:
        if not self._is_set_up:
            self._receive(_LOADING_TIMEOUT, is_abandoned)
            self._send(self._setup)
            self._is_set_up = True
        self._send(job.data)
        for chunk in self.program.read_chunks(self._sent_size, job.program_size):
            self._send(chunk)
            self._sent_size += len(chunk)
        self._send(b"")

    def _send(self, message: bytes) -> None:
        with suppress(OSError):
            self._process.pipe.send_bytes(message)

    def _receive(self, timeout: float, is_abandoned: Callable[[], bool]) -> Any:
        pipe = self._process.pipe
        call = self._get_last_call()
        last_change_time = time.monotonic()
        while not (ready := wait([pipe, self._process.sentinel], _POLL_SECONDS)) and self._is_alive():
            if is_abandoned():
                raise CancelledError
            if self._get_last_call() != call:
                call = self._get_last_call()
                last_change_time = time.monotonic()
            elif time.monotonic() > last_change_time + timeout:
                raise WorkerError(WorkerErrorKind.TIMEOUT, TIMEOUT_CAUSE, call)
        with suppress(EOFError, OSError):
            if pipe in ready or pipe.poll():
                return pipe.recv()
        status = self._process.exit_status(2) or 0
        cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
        raise WorkerError(WorkerErrorKind.CRASH, f"crashed its process ({cause})", self._get_last_call())

    def _is_alive(self) -> bool:
        return self._process.exit_status(0) is None

    def _get_last_call(self) -> tuple[int, int]:
        return self._process.call[0], self._process.call[1]


class Spawned:
    """A worker that starts as a new interpreter, where there is no fork server."""

    def __init__(self) -> None:
        context = multiprocessing.get_context("spawn")
        parent = multiprocessing.current_process()
        self.pipe, child_pipe = context.Pipe()
        self.call = context.RawArray("q", 2)
        self._process = context.Process(target=_serve_spawned, args=[child_pipe, self.call], daemon=True)
        with _process_lock, child_pipe:
            # A script with no guard must not be run again.
            main = sys.modules["__main__"]
            sys.modules["__main__"] = ModuleType("__main__")
            # A daemon, such as a dask worker, may have no children lest they outlive it. These exit with their parent.
            was_daemon = parent.daemon
            parent.daemon = False
            try:
                self._process.start()
            finally:
                sys.modules["__main__"] = main
                parent.daemon = was_daemon
        self.sentinel = self._process.sentinel
        self._was_killed = False

    def exit_status(self, timeout: float | None) -> int | None:
        with _process_lock:
            self._process.join(timeout)
            return self._process.exitcode

    def kill(self) -> None:
        """Kill the worker's process group, which outlives a worker that crashed."""
        if not self._was_killed:
            self._was_killed = True
            _kill_group(self._process.pid)
            self._process.kill()
            self.exit_status(None)


def _serve_spawned(pipe: Connection, call: Any) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # The estimator may start processes. In a group of their own, they are stopped with it.
    multiprocessing.current_process().daemon = False
    if hasattr(os, "setsid"):
        os.setsid()
    threadpool_limits(1)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    serve(pipe, memoryview(call).cast("B").cast("q"))


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    _kill_group(os.getpid())
    os._exit(1)


def _kill_group(leader: int | None) -> None:
    if leader and hasattr(os, "killpg"):
        with suppress(OSError):
            os.killpg(leader, signal.SIGKILL)
