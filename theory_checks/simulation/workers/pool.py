"""Worker processes on this machine, with the calling process as the fallback."""

import os
import sys
from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from functools import partial
from queue import SimpleQueue
from threading import Event, Thread
from typing import Any

from theory_checks.methods.method import Method
from theory_checks.simulation.sources import is_local
from theory_checks.simulation.workers import forkserver
from theory_checks.simulation.workers.child import Child
from theory_checks.simulation.workers.executor import Executor, MismatchKind, WorkerMismatchError, submit_in_process
from theory_checks.simulation.workers.program import PackedJob, Program
from theory_checks.simulation.workers.serving import ProcessState
from theory_reports.failures import show_messages
from theory_reports.formatting import plain

_MAX_DEFAULT_WORKERS = 8


def get_default_worker_count() -> int:
    return min(os.process_cpu_count() or 1, _MAX_DEFAULT_WORKERS)


class Pool(Executor):
    """Workers import the user's modules. If those differ from the caller's, the workers get copies of them.

    An estimator that workers still cannot reproduce runs in the calling process.
    """

    def __init__(self, workers: int) -> None:
        self.workers = workers
        self._caller_functions: dict[int, Any] = {}
        self._children = _Children(workers, Program(copies_modules=False))

    def submit(self, job: Callable[[], Any], timeout: float | None) -> Future[Any]:
        return self._children.submit(job, timeout) if self.workers else submit_in_process(job, timeout)

    def runs_in_caller(self, method: Method) -> bool:
        if not self.workers or id(getattr(method, "function", method)) in self._caller_functions:
            return True
        return method.source is not None and self.runs_in_caller(method.source)

    def recover(self, mismatch: WorkerMismatchError) -> None:
        copies_modules = self._children.program.copies_modules
        if mismatch.kind == MismatchKind.MODULE_STATE and not copies_modules:
            copies_modules = True
        else:
            self._move_to_caller(mismatch)
        if mismatch.kind != MismatchKind.OUTPUT:  # The program holds a value that the workers must not load.
            self._children.close()
            self._children = _Children(self.workers, Program(copies_modules))

    def close(self) -> None:
        self._children.close()
        imported = self._children.imported_modules
        forkserver.preload(name for name in sys.modules.copy() if name in imported and not is_local(name))

    def _move_to_caller(self, mismatch: WorkerMismatchError) -> None:
        functions = {id(function): function for function in mismatch.functions}
        if functions.keys() <= self._caller_functions.keys():
            self.workers = 0
        self._caller_functions |= functions
        notice = f"{mismatch.describe()} It runs in this process, where a crash is not contained."
        print(plain(show_messages(notice)), file=sys.stderr)


class _Children:
    """One thread for each child feeds it jobs from a shared queue."""

    def __init__(self, count: int, program: Program) -> None:
        self.program = program
        self._jobs: SimpleQueue[tuple[PackedJob, Future[Any]] | None] = SimpleQueue()
        self._closed = Event()
        self.imported_modules: set[str] = set()
        state = ProcessState.capture()
        self._threads = [
            Thread(target=self._feed, args=[Child(state, program.file)], daemon=True) for _ in range(count)
        ]
        for thread in self._threads:
            thread.start()

    def submit(self, job: Callable[[], Any], timeout: float | None) -> Future[Any]:
        # It is never marked as running, so that it can be cancelled to the end.
        future: Future[Any] = Future()
        self._jobs.put((self.program.pack(job, timeout), future))
        return future

    def close(self) -> None:
        self._closed.set()
        for _ in self._threads:
            self._jobs.put(None)
        for thread in self._threads:
            thread.join()
        self.program.file.close()

    def _feed(self, child: Child) -> None:
        for job, future in iter(self._jobs.get, None):
            if not self._is_abandoned(future):
                with suppress(InvalidStateError):
                    self._run_job(child, job, future)
        child.stop()

    def _run_job(self, child: Child, job: PackedJob, future: Future[Any]) -> None:
        try:
            outcome = child.run_job(job, partial(self._is_abandoned, future))
            self.imported_modules.update(module for module, _ in outcome.snapshot)
            result = self.program.unpack(outcome)
        except BaseException as error:
            future.set_exception(error)
        else:
            future.set_result(result)

    def _is_abandoned(self, future: Future[Any]) -> bool:
        return self._closed.is_set() or future.cancelled()
