"""The interface to whatever runs jobs, and the execution of a job in the calling process."""

import os
import signal
import sys
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager, contextmanager, nullcontext
from enum import Enum, auto
from typing import Any

from theory_checks import heartbeat
from theory_checks.introspection import get_function_name
from theory_checks.methods.method import Method

TIMEOUT_CAUSE = "hung: it had not returned within call_timeout"
_CHECKS_PER_TIMEOUT = 10
"""The heartbeat is polled this often, so a timeout fires at most 20% late."""

_was_terminated = False


class WorkerErrorKind(Enum):
    CRASH = auto()
    """The process died, or the job tried to exit it."""
    TIMEOUT = auto()
    """One call exceeded the timeout."""
    MODEL_EXCEPTION = auto()
    """The model raised an exception. Unlike the other kinds, this can safely be repeated in the calling process."""


class WorkerError(Exception):
    """A job did not finish. `call` is the last value of `heartbeat.call` in its process."""

    def __init__(self, kind: WorkerErrorKind, cause: str, call: tuple[int, int] = (-1, -1)) -> None:
        super().__init__(kind, cause, call)
        self.kind = kind
        self.cause = cause
        self.call = call

    @property
    def hung(self) -> bool:
        return self.kind is WorkerErrorKind.TIMEOUT


class MismatchKind(Enum):
    SERIALIZATION = auto()
    """The caller cannot pickle the code."""
    LOADING = auto()
    """A worker cannot unpickle it."""
    MODULE_STATE = auto()
    """A module that it uses has other members in a worker."""
    OUTPUT = auto()
    """The same sample gives another output."""


class WorkerMismatchError(Exception):
    """Workers cannot reproduce what the calling process computes, so none of their fits in this run can be trusted.

    `culprits` are the methods, models or targets concerned, and `reason` completes a sentence about them.
    """

    def __init__(self, kind: MismatchKind, culprits: Sequence[Any], reason: str) -> None:
        super().__init__(kind, culprits, reason)
        self.kind = kind
        self.culprits = culprits
        self.reason = reason

    @property
    def functions(self) -> list[Any]:
        """The estimators concerned. Empty if the mismatch is not confined to estimators."""
        functions = [getattr(culprit, "function", None) for culprit in self.culprits]
        return [] if any(function is None for function in functions) else functions

    def describe(self) -> str:
        subject = ", ".join(dict.fromkeys(map(get_function_name, self.functions))) or "The model or an estimator"
        return f"{subject} {self.reason}."


class Executor(ABC):
    workers: int
    """0 when all jobs run in the calling process."""

    @abstractmethod
    def submit(self, job: Callable[[], Any], timeout: float | None) -> Future[Any]:
        """Start a job. Its future raises WorkerError after a crash, or `timeout` seconds without a heartbeat."""

    def guard_local_job(self, timeout: float | None) -> AbstractContextManager[None]:
        """Return the context for a job that runs in the calling process."""
        return guard_job(timeout)

    def runs_in_caller(self, method: Method) -> bool:
        """Whether this method's jobs must run in the calling process."""
        return not self.workers

    def recover(self, mismatch: WorkerMismatchError) -> None:
        """Change how later jobs run so that the mismatch does not recur, or raise UsageError."""
        raise mismatch

    def close(self) -> None:  # noqa: B027
        """Stop whatever is still running."""


class InlineExecutor(Executor):
    """Runs each job at once in the calling process, with no timeout, so that a debugger can stop in it."""

    workers = 0

    def submit(self, job: Callable[[], Any], timeout: float | None) -> Future[Any]:
        with capture_exception() as future:
            future.set_result(job())
        return future

    def guard_local_job(self, timeout: float | None) -> AbstractContextManager[None]:
        return nullcontext()


class _CallTimeout(BaseException):
    """Not an Exception, so that neither the estimator nor the loop around it handles it as a failed fit."""


@contextmanager
def capture_exception() -> Iterator[Future[Any]]:
    """Yield a future for the block's result. An exception from the block is stored in it, and not raised."""
    future: Future[Any] = Future()
    try:
        yield future
    except Exception as error:
        future.set_exception(error)


def submit_in_process(job: Callable[[], Any], timeout: float | None) -> Future[Any]:
    """Run `job` now under `guard_job`, and return its completed future."""
    with capture_exception() as future:
        with guard_job(timeout):
            result = job()
        future.set_result(result)
    return future


@contextmanager
def guard_job(timeout: float | None) -> Iterator[None]:
    """Apply a worker's rules in the calling process: `timeout` seconds for each call, and no `breakpoint()`."""
    breakpoint_hook = sys.breakpointhook
    sys.breakpointhook = refuse_breakpoint
    try:
        with _enforce_timeout(timeout):
            yield
    except _CallTimeout:
        raise WorkerError(WorkerErrorKind.TIMEOUT, TIMEOUT_CAUSE, tuple(heartbeat.call)) from None
    finally:
        sys.breakpointhook = breakpoint_hook


def refuse_breakpoint(*arguments: Any, **keywords: Any) -> None:
    if os.environ.get("PYTHONBREAKPOINT") != "0":
        raise RuntimeError("breakpoint() has no terminal in a worker. Use `theory-checks replay RESULTS.json ID --pdb`")


@contextmanager
def _enforce_timeout(timeout: float | None) -> Iterator[None]:
    """Raise _CallTimeout once `heartbeat.call` has not changed for `timeout` seconds.

    Only the main thread receives signals, and Windows has none for this. SIGURG is used because it is ignored by
    default, and because programs and pytest-timeout have their own uses for SIGALRM.
    """
    if timeout is None or threading.current_thread() is not threading.main_thread() or not hasattr(signal, "SIGURG"):
        yield
        return
    finished = threading.Event()
    main_thread_id = threading.get_ident()

    def raise_timeout(*_: object) -> None:
        if not finished.is_set():
            raise _CallTimeout

    def watch_heartbeat() -> None:
        call = list(heartbeat.call)
        last_change_time = time.monotonic()
        while not finished.wait(timeout / _CHECKS_PER_TIMEOUT):
            if heartbeat.call != call:
                call = list(heartbeat.call)
                last_change_time = time.monotonic()
            elif time.monotonic() > last_change_time + timeout:
                signal.pthread_kill(main_thread_id, signal.SIGURG)
                last_change_time = time.monotonic()

    previous_handler = signal.signal(signal.SIGURG, raise_timeout)
    threading.Thread(target=watch_heartbeat, daemon=True).start()
    try:
        yield
    finally:
        finished.set()
        signal.signal(signal.SIGURG, previous_handler)


@contextmanager
def interrupt_on_sigterm() -> Iterator[None]:
    """Raise KeyboardInterrupt on SIGTERM, unless the program has its own handler. A later run exits at once."""
    if threading.current_thread() is not threading.main_thread() or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield
        return
    if _was_terminated:
        raise SystemExit(128 + signal.SIGTERM)
    signal.signal(signal.SIGTERM, _handle_sigterm)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)


def _handle_sigterm(*_: object) -> None:
    """Raise only once: `timeout` signals both a process and its group, and a second interrupt would lose the report."""
    global _was_terminated
    if not _was_terminated:
        _was_terminated = True
        raise KeyboardInterrupt
