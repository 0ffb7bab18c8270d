"""The user's models, targets and estimators, sent to each worker once. A job refers to them by index.

They form one growing pickle stream with one memo. So a DataFrame that several of them use is sent once, and is one
object in the worker.
"""

import io
import pickle
import sys
import tempfile
import threading
from annotationlib import Format, ForwardRef, get_annotations
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import _lru_cache_wrapper, cache, cached_property, lru_cache, partial
from types import FunctionType, LazyImportType
from typing import Any

import cloudpickle

from theory_checks.introspection import describe_exception, get_package_name
from theory_checks.methods.method import Method
from theory_checks.models.model import Model
from theory_checks.models.target import Target
from theory_checks.simulation import sources
from theory_checks.simulation.fingerprint import References
from theory_checks.simulation.workers.executor import MismatchKind, WorkerMismatchError
from theory_checks.simulation.workers.snapshot import Difference, Snapshot, find_differences, take_snapshot

_CHUNK_BYTES = 2**22


class LoadError(Exception):
    """A worker cannot unpickle the shared value with this index, or the job itself if the index is None."""

    def __init__(self, index: int | None, cause: str) -> None:
        super().__init__(index, cause)
        self.index = index
        self.cause = cause


@dataclass(frozen=True)
class PackedJob:
    data: bytes
    program_size: int
    """The number of bytes of the program that a worker must have loaded."""
    timeout: float | None


@dataclass(frozen=True)
class JobOutcome:
    answer: bytes
    """A pickled (True, result) or (False, exception). A dask worker passes it on without importing what it holds."""
    snapshot: Snapshot
    """Of the modules that the worker has imported since its previous job."""


class ProgramFile:
    """Bytes that one thread appends and others read. They are on disk, so that memory holds one copy of the data."""

    def __init__(self) -> None:
        self.size = 0
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._lock = threading.Lock()

    def write(self, data: Any) -> None:
        with self._lock:
            self._file.seek(self.size)
            self._file.write(pickle.PickleBuffer(data).raw())
            self.size = self._file.tell()

    def read_chunks(self, start: int, stop: int) -> Iterator[bytes]:
        for offset in range(start, stop, _CHUNK_BYTES):
            with self._lock:
                self._file.seek(offset)
                chunk = self._file.read(min(_CHUNK_BYTES, stop - offset))
            yield chunk

    def close(self) -> None:
        with self._lock:
            self._file.close()


class Program:
    """The caller's side. With `copies_modules`, the user's own modules are sent by value and not imported."""

    def __init__(self, copies_modules: bool) -> None:
        self.copies_modules = copies_modules
        self.file = ProgramFile()
        self.references: dict[Any, References] = {}
        """What each shared value refers to, in the order of their indices."""
        self._indices: dict[Any, int] = {}
        self._pickler = Pickler(self.file)
        self._differences: set[Difference] = set()
        self._take_snapshot = cache(partial(take_snapshot, is_local=True))
        self._lock = threading.RLock()

    @cached_property
    def _copied_modules(self) -> list[str]:
        """These are listed at the first job, since an executor may be created before the user's modules load."""
        return list_copyable_modules() if self.copies_modules else []

    def pack(self, job: Callable[[], Any], timeout: float | None) -> PackedJob:
        buffer = io.BytesIO()
        with self._lock, pickle_by_value(self._copied_modules):
            try:
                _JobPickler(buffer, self._share).dump(job)
            except WorkerMismatchError:
                raise
            except Exception as error:
                raise _build_serialization_error([job], error) from None
            return PackedJob(buffer.getvalue(), self.file.size, timeout)

    def unpack(self, outcome: JobOutcome) -> Any:
        """Return the job's result or raise its exception, unless the worker turns out to differ from this process."""
        if outcome.snapshot:
            with self._lock:
                self._differences.update(find_differences(outcome.snapshot, self._take_snapshot))
                self._check_module_state(self.references)
        has_returned, value = pickle.loads(outcome.answer)
        if isinstance(value, LoadError):
            culprit = None if value.index is None else list(self._indices)[value.index]
            raise WorkerMismatchError(MismatchKind.LOADING, [culprit], f"cannot be loaded by a worker ({value.cause})")
        if has_returned:
            return value
        raise value

    def _share(self, value: Any) -> int:
        """Append the value to the program if it is new, and return its index."""
        if value not in self._indices:
            references = References(value)
            try:
                self._pickler.dump((value, references.get_formula_globals()))
            except Exception as error:
                raise _build_serialization_error([value], error) from None
            self._indices[value] = len(self._indices)
            self.references[value] = references
            self._check_module_state([value])
        return self._indices[value]

    def _check_module_state(self, values: Iterable[Any]) -> None:
        for difference in sorted(self._differences):
            if culprits := [value for value in values if difference.affects(self.references[value])]:
                reason = f"depends on {difference}, which is not what importing {difference.module} gives"
                raise WorkerMismatchError(MismatchKind.MODULE_STATE, culprits, reason)


def _build_serialization_error(culprits: list[Any], error: Exception) -> WorkerMismatchError:
    reason = f"cannot be sent to a worker ({describe_exception(error)})"
    return WorkerMismatchError(MismatchKind.SERIALIZATION, culprits, reason)


class Pickler(cloudpickle.Pickler):
    """Adds lazy imports, deferred annotations, sentinels and `lru_cache` to what cloudpickle sends by value."""

    def reducer_override(self, value: Any) -> Any:
        kind = type(value)
        if kind is LazyImportType:
            return _return_argument, (value.resolve(),)
        if kind is ForwardRef:  # It holds the namespace of the class that it annotates.
            return str, (value.__forward_arg__,)
        if kind is sentinel and _is_sent_by_value(value):
            return sentinel, (value.__name__,)
        if kind is _lru_cache_wrapper and _is_sent_by_value(value):
            return _add_cache, (value.__wrapped__, value.cache_parameters())
        if kind is FunctionType and value.__annotate__:
            return self._reduce_annotated_function(value)
        return super().reducer_override(value)

    def _reduce_annotated_function(self, function: FunctionType) -> Any:
        """cloudpickle evaluates annotations, which fails for a name that is imported under `TYPE_CHECKING`."""
        try:
            return super().reducer_override(function)
        except NameError:
            annotate = function.__annotate__
            function.__annotations__ = get_annotations(function, format=Format.STRING)
            try:
                return super().reducer_override(function)
            finally:
                function.__annotate__ = annotate


class _JobPickler(Pickler):
    def __init__(self, file: io.BytesIO, share: Callable[[Any], int]) -> None:
        super().__init__(file)
        self._share = share

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Model | Target) or (isinstance(value, Method) and value.is_estimator):
            return _get_shared_value, (self._share(value),)
        return super().reducer_override(value)


_shared_values: list[Any] = []
"""In a worker, which serves only one program."""


def _get_shared_value(index: int) -> Any:
    return _shared_values[index]


class ProgramLoader:
    """The worker's side."""

    def __init__(self) -> None:
        # Unbuffered, so that the unpickler cannot read ahead.
        self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        self._unpickler = pickle.Unpickler(self._file)

    def load(self, chunks: Iterable[bytes], job: bytes) -> Callable[[], Any]:
        """Load the part of the program that is new, and then the job."""
        for chunk in chunks:
            self._file.write(chunk)
        size = self._file.tell()
        self._file.seek(0)
        while self._file.tell() < size:
            value, formula_globals = _call_loader(self._unpickler.load, len(_shared_values))
            _shared_values.append(value)
            _add_globals(formula_globals)
        self._file.seek(0)
        self._file.truncate()
        return _call_loader(partial(pickle.loads, job), None)

    def close(self) -> None:
        self._file.close()


def _call_loader(load: Callable[[], Any], index: int | None) -> Any:
    try:
        return load()
    except (Exception, SystemExit) as error:
        raise LoadError(index, describe_exception(error)) from None


def _add_globals(formula_globals: list[tuple[FunctionType, dict[str, Any]]]) -> None:
    for function, members in formula_globals:
        function.__globals__.update(members | function.__globals__)


def list_copyable_modules() -> list[str]:
    """Return the user's imported modules that have no compiled code."""
    local_modules = [name for name in sys.modules.copy() if name != "__main__" and sources.is_local(name)]
    return [name for name in local_modules if _is_pure_python(get_package_name(name))]


@contextmanager
def pickle_by_value(module_names: list[str]) -> Iterator[None]:
    """Within this context, cloudpickle copies the members of these modules and does not refer to them by name."""
    unregistered = (set(module_names) & sys.modules.keys()) - cloudpickle.list_registry_pickle_by_value()
    modules = [sys.modules[name] for name in unregistered if sys.modules[name].__name__ == name]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        yield
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)


def _is_sent_by_value(value: Any) -> bool:
    is_local = "<locals>" in getattr(value, "__qualname__", "")
    return is_local or value.__module__ in ("__main__", *cloudpickle.list_registry_pickle_by_value())


@cache
def _is_pure_python(package: str) -> bool:
    return all(file.suffix == ".py" for file in sources.list_code_files(package))


def _return_argument(value: Any) -> Any:
    return value


def _add_cache(function: Any, parameters: dict[str, Any]) -> Any:
    return lru_cache(**parameters)(function)
