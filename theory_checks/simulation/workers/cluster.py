"""Workers on other machines, through dask.distributed."""

import asyncio
import logging
import pickle
import secrets
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from importlib import import_module
from typing import Any

from distributed import Client
from distributed.utils import silence_logging_cmgr

from theory_checks.errors import UsageError
from theory_checks.introspection import describe_exception
from theory_checks.simulation.workers.executor import (
    Executor,
    MismatchKind,
    WorkerError,
    WorkerErrorKind,
    WorkerMismatchError,
)
from theory_checks.simulation.workers.program import JobOutcome, PackedJob, Program
from theory_checks.simulation.workers.requirements import Requirements

_CONNECT_SECONDS = 4
_FIRST_WORKER_SECONDS = 15
_RECOUNT_SECONDS = 2


class Cluster(Executor):
    """Takes an address or a Client. A given Client is left open."""

    _shared_value_count: int

    def __init__(self, scheduler: Any) -> None:
        self._owns_client = isinstance(scheduler, str)
        self._client: Any = _connect(scheduler) if self._owns_client else scheduler
        if not isinstance(self._client, Client) or self._client.asynchronous or self._client.status != "running":
            raise UsageError("scheduler must be an address, or a dask Client that is open and not asynchronous.")
        self._start_run(Program(copies_modules=True))
        self._upload_lock = asyncio.Lock()
        self._unfinished: set[Future[Any]] = set()
        try:
            self._await_workers()
        except BaseException:
            self.close()
            raise

    def submit(self, job: Callable[[], Any], timeout: float | None) -> Future[Any]:
        # The first packing shares the job's new values, which decide the requirements.
        self._program.pack(job, timeout)
        if len(self._program.references) != self._shared_value_count:
            self._shared_value_count = len(self._program.references)
            self._requirements = Requirements.from_references(self._program.references.values())
        packed_job = self._program.pack(partial(self._requirements.run_job, job), timeout)
        future = asyncio.run_coroutine_threadsafe(self._run_job(packed_job), self._client.loop.asyncio_loop)
        self._unfinished.add(future)
        future.add_done_callback(self._unfinished.discard)
        return future

    def recover(self, mismatch: WorkerMismatchError) -> None:
        """Modules that cannot be copied are imported by the workers. Any other mismatch is refused."""
        if mismatch.kind != MismatchKind.SERIALIZATION or not self._program.copies_modules:
            advice = "Remove `scheduler` to run it on this machine."
            if mismatch.kind == MismatchKind.LOADING:
                advice = "Install what is missing on the dask workers, or put it on their PYTHONPATH."
            raise UsageError(f"{mismatch.describe()} {advice}") from None
        self._end_run()
        self._start_run(Program(copies_modules=False))

    def close(self) -> None:
        self._end_run()
        if self._owns_client:
            # If the scheduler has gone, dask logs a traceback that says no more than our error.
            with silence_logging_cmgr(logging.CRITICAL):
                self._client.close()

    def _start_run(self, program: Program) -> None:
        self._run_id = secrets.token_hex(8)
        self._program = program
        self._shared_value_count = 0
        self._requirements = Requirements.from_references([])

    def _end_run(self) -> None:
        for future in self._unfinished.copy():
            future.cancel()
        # Any child that this misses exits by itself after a time with no job.
        with suppress(Exception):
            if self._client.status == "running":
                self._client.sync(self._close_remote_runs, callback_timeout=2)
        self._program.file.close()

    async def _close_remote_runs(self) -> None:
        await self._client.run(_make_remote_function("close_run"), self._run_id, on_error="ignore")

    def _await_workers(self) -> None:
        try:
            self._client.wait_for_workers(1, timeout=_FIRST_WORKER_SECONDS)
        except TimeoutError:
            raise UsageError("The dask scheduler has no workers. Start some with `dask worker ADDRESS`.") from None
        self.workers, self._counted_at = max(sum(self._client.nthreads().values()), 1), time.monotonic()

    async def _run_job(self, job: PackedJob) -> Any:
        try:
            while isinstance(outcome := await self._submit_task(job), str):
                await self._upload_program(outcome, job.program_size)
            await self._count_workers()
        except ImportError as error:
            raise UsageError(
                f"A dask worker cannot import theory-checks ({error}). Install it on every worker."
            ) from None
        except Exception as error:
            raise UsageError(f"The dask cluster could not finish the run ({describe_exception(error)}).") from error
        try:
            return self._program.unpack(outcome)
        except (KeyboardInterrupt, SystemExit) as error:  # asyncio would let these stop the client's loop.
            raise WorkerError(WorkerErrorKind.CRASH, f"raised {describe_exception(error)}") from None

    async def _submit_task(self, job: PackedJob) -> JobOutcome | str:
        # As bytes, since the scheduler unpickles a task's arguments and need not have this package.
        task = self._client.submit(_make_remote_function("run_job"), self._run_id, pickle.dumps(job), pure=False)
        try:
            # A client fetches results together, and cancelling one fetch would cancel the others.
            return await asyncio.shield(task)
        finally:
            task.release()

    async def _upload_program(self, address: str, size: int) -> None:
        """Send a worker the part of the program that it lacks. If the worker has died, the job goes to another."""

        async def append_chunk(offset: int, chunk: bytes) -> int:
            extend_program = _make_remote_function("extend_program")
            return (await self._client.run(extend_program, self._run_id, offset, chunk, workers=[address]))[address]

        async with self._upload_lock:
            with suppress(OSError):
                offset = await append_chunk(0, b"")
                for chunk in self._program.file.read_chunks(offset, size):
                    await append_chunk(offset, chunk)
                    offset += len(chunk)

    async def _count_workers(self) -> None:
        """Workers come and go, and their number decides how the work is cut."""
        if time.monotonic() > self._counted_at + _RECOUNT_SECONDS:
            self._counted_at = time.monotonic()
            self.workers = max(sum((await self._client.nthreads()).values()), 1)


def _make_remote_function(name: str) -> Callable[..., Any]:
    """Return a function that calls one in `cluster_worker`. It is nested, so that the scheduler gets it by value."""

    def theory_checks(*arguments: Any) -> Any:
        return getattr(import_module("theory_checks.simulation.workers.cluster_worker"), name)(*arguments)

    return theory_checks


def _connect(address: str) -> Client:
    try:
        return Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise UsageError(
            f"Cannot reach a dask scheduler at {address!r}. Give the address that `dask scheduler` prints, as tcp://HOST:PORT."
        ) from error
