"""What happens on a dask worker.

Jobs redirect stdout and seed global state, and may crash or hang. So each of the worker's threads hands its job to a
child process. A child belongs to one run, so that no run sees modules that an earlier one imported.
"""

import pickle
import threading
import time
from concurrent.futures import CancelledError
from dataclasses import dataclass, field

from distributed import Reschedule, Status, get_worker

from theory_checks.simulation.workers.child import Child
from theory_checks.simulation.workers.program import JobOutcome, PackedJob, ProgramFile
from theory_checks.simulation.workers.serving import ProcessState

_IDLE_SECONDS = 120.0
"""A child exits after this long with no job, in case its run was killed."""


@dataclass
class _Run:
    program: ProgramFile = field(default_factory=ProgramFile)
    idle_children: list[Child] = field(default_factory=list)
    running_job_count: int = 0
    last_used: float = field(default_factory=time.monotonic)


# Globals, because dask tasks have no other way to share state.
_lock = threading.RLock()
_runs: dict[str, _Run] = {}


def run_job(run_id: str, pickled_job: bytes) -> JobOutcome | str:
    """Return the outcome, or this worker's address if it lacks a part of the program."""
    job: PackedJob = pickle.loads(pickled_job)
    worker = get_worker()
    task = worker.state.tasks[worker.get_current_task()]
    with _lock:
        run = _open_run(run_id)
        if run.program.size < job.program_size:
            return worker.address
        run.running_job_count += 1
        child = run.idle_children.pop() if run.idle_children else None
    child = child or Child(ProcessState.capture(), run.program, _IDLE_SECONDS)
    try:
        return child.run_job(job, lambda: task.state == "cancelled" or worker.status in (Status.closing, Status.closed))
    except CancelledError:
        raise Reschedule from None
    finally:
        with _lock:
            run.running_job_count -= 1
            run.last_used = time.monotonic()
            run.idle_children.append(child)


def extend_program(run_id: str, offset: int, chunk: bytes) -> int:
    """Append the chunk if the program ends at `offset`, and return the program's size."""
    with _lock:
        program = _open_run(run_id).program
        if program.size == offset:
            program.write(chunk)
        return program.size


def close_run(run_id: str) -> None:
    with _lock:
        if run := _runs.get(run_id):
            while run.idle_children:
                run.idle_children.pop().stop()
            if not run.running_job_count:
                _runs.pop(run_id).program.close()


def _open_run(run_id: str) -> _Run:
    """Return the run's state, after closing the runs whose children are about to exit."""
    for expired in [key for key, run in _runs.items() if time.monotonic() > run.last_used + _IDLE_SECONDS / 2]:
        close_run(expired)
    if run_id not in _runs:
        _runs[run_id] = _Run()
    _runs[run_id].last_used = time.monotonic()
    return _runs[run_id]
