"""Save the work of a long run, so that it can be resumed.

A resumed run starts from the beginning, and reads its simulations from the file. So it equals an unbroken run.
"""

import secrets
import sqlite3
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from enum import Enum, auto
from functools import cache
from math import ceil
from pathlib import Path
from typing import Self

import numpy as np

from theory_checks.checks import Plan
from theory_checks.errors import UsageError
from theory_checks.introspection import describe_exception
from theory_checks.methods.method import Method
from theory_checks.replications import Failure, Fits
from theory_checks.running import resume_file
from theory_checks.settings import Settings
from theory_checks.simulation import sources
from theory_checks.simulation.fingerprint import Fingerprint
from theory_checks.simulation.parity import are_equal
from theory_checks.simulation.simulator import Block, ReplicationError, Rerun, Store
from theory_checks.simulation.streams import Stream
from theory_checks.simulation.workers.executor import WorkerMismatchError
from theory_reports.document import Document, Result
from theory_reports.failures import show_messages, withhold_messages

_SECONDS_BETWEEN_WRITES = 2.0
_BYTES_PER_SECOND = 5e7
"""Fits that are simulated faster than this are not saved."""
_VERIFICATION_DIVISOR = 10
"""One in this many loaded fits is simulated again, in this many blocks."""


class StaleCheckpointError(Exception):
    """The saved work is damaged or out of date, so the run must start again without it."""


class _State(Enum):
    RUNNING = auto()
    """Also the state of a run that ended in an exception."""
    STOPPED = auto()
    COMPLETE = auto()


class FileStore(Store, ABC):
    """Appends a run's fits to a file, every few seconds and when the run ends."""

    def __init__(self, settings: Settings, directory: Path, argument: str) -> None:
        """`argument` is the name under which the user gave `directory`."""
        is_requested = argument == "cache" or settings.resume
        if is_requested and any(x.exists() and not x.is_dir() for x in (directory, *directory.parents)):
            raise UsageError(f"{argument} must be a directory, and {directory} is a file or lies under one.")
        self._directory = directory
        self._how_to_resume = "repeat the call"
        if settings.journal:
            self._how_to_resume = "repeat the command" if argument == "cache" else "repeat the command with --resume"
        self._state = _State.RUNNING
        self._path: Path | None = None
        self._is_resuming = False
        """Whether `_path` was written by an earlier attempt."""
        self._pending_fits: dict[tuple[Method, Stream], list[Block]] = {}
        self._written_at = time.monotonic()
        self._loaded_fit_count = 0
        self._repeated_fit_count = 0
        self._loaded_check_count = 0

    @abstractmethod
    def _compute_key(self, method: Method, stream: Stream) -> str | None:
        """Return the key of these fits, or None if they must not be saved."""

    @abstractmethod
    def _resolve_messages(self, text: str) -> str:
        """Return the cause of a failure or a warning as it is saved."""

    def finish_run(self, document: Document) -> Document:
        """Record whether the run is complete, and return `document` with a description of what was loaded."""
        self._state = _State.STOPPED if document.interrupted else _State.COMPLETE
        return document.model_copy(update={"resumed": self._describe_resumption()})

    def _describe_resumption(self) -> str | None:
        """What came from an earlier attempt, for the report."""
        parts = []
        if fits := self._loaded_fit_count:
            parts.append(f"{fits:,} fits, of which {self._repeated_fit_count:,} were repeated and came out the same")
        if self._loaded_check_count:
            parts.append(f"{self._loaded_check_count:,} finished checks of bundled code")
        return f"The run was resumed. From an earlier attempt come {', and '.join(parts)}." if parts else None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: object, error: BaseException | None, traceback: object) -> None:
        """Write the remaining work. A complete run's resume file stays until `delete_checkpoint` is called."""
        if isinstance(error, WorkerMismatchError) and self._path:
            # What workers computed in this attempt is not trusted. An earlier attempt's fits are checked on loading.
            if not self._is_resuming:
                resume_file.remove(self._path)
        elif self._is_worth_saving():
            self._write()
            if self._state != _State.COMPLETE and self._path and self._path.exists():
                print_notice(f"The work so far is saved in {self._directory}. To continue, {self._how_to_resume}.")

    def _is_worth_saving(self) -> bool:
        """A run that ends before its first write leaves no file, unless it was stopped."""
        return self._path is not None and (self._state == _State.STOPPED or self._path.exists())

    def _add_pending(self, method: Method, stream: Stream, start: int, fits: Fits) -> None:
        if self._path:
            self._pending_fits.setdefault((method, stream), []).append((start, fits))
            self._write_if_due()

    def _write_if_due(self) -> None:
        if time.monotonic() - self._written_at > _SECONDS_BETWEEN_WRITES:
            self._write()

    def _encode_pending(self) -> list[resume_file.Entry]:
        """Remove the pending work, and return it as entries."""
        entries = [
            (key, start, resume_file.encode_fits(Fits.concatenate(parts), cache(self._resolve_messages)))
            for (method, stream), pending in self._pending_fits.items()
            if (key := self._compute_key(method, stream))
            for start, parts in _group_consecutive(pending)
        ]
        self._pending_fits = {}
        return entries

    def _write(self) -> None:
        try:
            if (entries := self._encode_pending()) and self._path:
                resume_file.append(self._path, entries)
        except (OSError, sqlite3.Error) as error:
            self._path = None
            self._is_resuming = False
            print_notice(
                f"The run goes on, but its progress is no longer saved in {self._directory}: "
                f"{describe_exception(error)}."
            )
        self._written_at = time.monotonic()


class Checkpoint(FileStore):
    """An audit's fits. Its requests depend on all its earlier results, so any change makes the whole file stale."""

    def __init__(self, plan: Plan, directory: Path) -> None:
        super().__init__(plan.settings, directory, "resume")
        self._pending_groups: dict[str, list[Result]] = {}
        # The fingerprint is taken before the estimator can change its own state, or the user can edit its file.
        self._plan_fingerprint = Fingerprint(list(plan.checks))
        self._saves_messages = plan.settings.save_messages
        self._name = get_file_prefix(plan)
        self._open(directory, _compute_run_digest(plan, self._plan_fingerprint), bool(plan.settings.resume))

    def _open(self, directory: Path, run_digest: str, resume: bool) -> None:
        if self._plan_fingerprint.opaque:
            if resume:
                kinds = ", ".join(sorted(self._plan_fingerprint.opaque))
                print_notice(
                    f"This run cannot be resumed: a change in an object that it uses ({kinds}) would not be seen."
                )
            return
        saved = sorted(directory.glob(f"{self._name}-{run_digest}-*.sqlite"), key=lambda path: path.stat().st_size)
        self._is_resuming = resume and bool(saved)
        fresh = directory / f"{self._name}-{run_digest}-{secrets.token_hex(3)}.sqlite"
        self._path = saved[-1] if self._is_resuming else fresh
        if self._is_resuming:
            print_notice(f"Resuming from {directory}.")
        elif saved:
            print_notice("Starting afresh. --resume would continue the unfinished run.")
        elif resume and any(directory.glob(f"{self._name}-*.sqlite")):
            print_notice(
                "Starting afresh: the code, the settings or the libraries have changed since the unfinished run."
            )

    def load_blocks(self, method: Method, stream: Stream, rerun: Rerun) -> list[Block]:
        """The saved fits. A tenth of them, spread evenly, are simulated again and must come out the same."""
        if not self._is_resuming or not (key := self._compute_key(method, stream)):
            return []
        parts = []
        size = 0
        with self._guard_read() as path:
            for start, data in resume_file.read(path, key):
                if start == size:
                    parts.append(resume_file.decode_fits(data))
                    size += parts[-1].size
        if not parts:
            return []
        saved = Fits.concatenate(parts)
        ranges = _select_verification_ranges(size)
        rows = np.concatenate([np.arange(*x) for x in ranges])
        with suppress(ReplicationError):
            if are_equal(saved[rows], rerun(ranges)):
                if method.is_estimator:
                    self._loaded_fit_count += size
                    self._repeated_fit_count += len(rows)
                _restore_messages(saved, rerun)
                return [(0, saved)]
        raise self._discard_file("the estimator or the model no longer gives the results that were saved")

    def save_fits(self, method: Method, stream: Stream, start: int, fits: Fits, seconds: float) -> None:
        if sum(x.nbytes for x in fits.columns.values()) < seconds * _BYTES_PER_SECOND:
            self._add_pending(method, stream, start, fits)

    def load_groups(self, names: list[str]) -> dict[str, list[Result]]:
        """Return the saved results of each finished group among `names`."""
        if not self._is_resuming:
            return {}
        with self._guard_read() as path:
            groups = {
                name: resume_file.decode_results(data) for name in names for _, data in resume_file.read(path, name)
            }
        self._loaded_check_count = sum(map(len, groups.values()))
        return groups

    def save_group(self, name: str, results: list[Result]) -> None:
        if self._path:
            self._pending_groups[name] = results
            self._write_if_due()

    def _compute_key(self, method: Method, stream: Stream) -> str | None:
        fingerprint = Fingerprint((method, stream), known=self._plan_fingerprint)
        return None if fingerprint.opaque else fingerprint.digest

    def _resolve_messages(self, text: str) -> str:
        """Saved messages stay marked, since the run that resumes may not have save_messages."""
        return text if self._saves_messages else withhold_messages(text)

    def _encode_pending(self) -> list[resume_file.Entry]:
        entries = [(group, 0, resume_file.encode_results(results)) for group, results in self._pending_groups.items()]
        self._pending_groups = {}
        return entries + super()._encode_pending()

    @contextmanager
    def _guard_read(self) -> Iterator[Path]:
        assert self._path
        try:
            yield self._path
        except resume_file.CORRUPTION_ERRORS:
            raise self._discard_file("the saved work is damaged") from None

    def _discard_file(self, reason: str) -> StaleCheckpointError:
        assert self._path
        path = self._path
        self._path = None
        try:
            resume_file.remove(path)
        except OSError as error:
            raise UsageError(f"Cannot resume: {reason}, and {path} cannot be removed ({error.strerror}).") from None
        print_notice(f"Starting afresh: {reason}.")
        return StaleCheckpointError()


def delete_checkpoint(plan: Plan) -> None:
    """Delete the saved work of a complete run. Call this only after its report has been written."""
    if directory := plan.settings.resume or plan.settings.journal:
        with suppress(OSError):
            for path in directory.glob(f"{get_file_prefix(plan)}-*.sqlite"):
                resume_file.remove(path)


def _select_verification_ranges(size: int) -> list[tuple[int, int]]:
    """Split `size` replications into blocks, and return the first tenth of each, or at least two replications."""
    block_size = ceil(size / _VERIFICATION_DIVISOR)
    range_size = min(max(block_size // _VERIFICATION_DIVISOR, 2), block_size)
    return [(start, min(start + range_size, size)) for start in range(0, size, block_size)]


def get_file_prefix(plan: Plan) -> str:
    return f"resume-{Fingerprint([check.id for check in plan.checks]).digest[:8]}"


def _compute_run_digest(plan: Plan, checks: Fingerprint) -> str:
    """A digest of everything that the results depend on, which excludes the workers and the time budget."""
    settings = plan.settings.model_dump(exclude={"workers", "time_budget"})
    environment = compute_environment_digest(), sources.compute_local_digests(checks.modules)
    return Fingerprint((checks.digest, settings, environment)).digest[:32]


def compute_environment_digest() -> str:
    """A digest of Python, the installed packages and this package's own source."""
    return Fingerprint((sys.version, sources.compute_installed_digest(), _compute_package_digests())).digest


@cache
def _compute_package_digests() -> tuple[str, ...]:
    return tuple(map(sources.compute_source_digest, sources.OWN_PACKAGES))


def _group_consecutive(pending: list[tuple[int, Fits]]) -> list[tuple[int, list[Fits]]]:
    runs: list[tuple[int, list[Fits]]] = []
    end = -1
    for start, part in pending:
        if start != end:
            runs.append((start, []))
        runs[-1][1].append(part)
        end = start + part.size
    return runs


def _restore_messages(saved: Fits, rerun: Rerun) -> None:
    """Recover the exception messages that the file omits, by repeating the first fit with each cause."""
    for kind, causes in saved.incidents.items():
        indices: dict[Failure, list[int]] = {}
        for index, cause in enumerate(causes):
            if isinstance(cause, Failure) and cause.exception_type:
                indices.setdefault(cause, []).append(index)
        for cause, rows in indices.items():
            [repeated] = rerun([(rows[0], rows[0] + 1)]).incidents.get(kind, [None])
            if withhold_messages(str(repeated)) == str(cause):
                causes[rows] = repeated


def print_notice(text: str) -> None:
    print(show_messages(text), file=sys.stderr)
