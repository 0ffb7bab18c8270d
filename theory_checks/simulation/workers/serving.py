"""The worker's side: adopt the caller's process state, then load each job, run it, and send back the result."""

import importlib
import io
import os
import sys
import traceback
from contextlib import closing, redirect_stdout, suppress
from dataclasses import dataclass
from importlib.machinery import ModuleSpec
from importlib.util import spec_from_file_location
from multiprocessing.connection import Connection
from typing import Any

import cloudpickle
import numpy as np

from theory_checks import heartbeat
from theory_checks.errors import UsageError
from theory_checks.simulation.sources import is_local
from theory_checks.simulation.workers.executor import refuse_breakpoint
from theory_checks.simulation.workers.forkserver import ONE_THREAD
from theory_checks.simulation.workers.program import ProgramLoader
from theory_checks.simulation.workers.snapshot import Snapshot, take_snapshot


def serve(pipe: Connection, call: memoryview) -> None:
    """Each job gets two replies: one when it is loaded, and one with the answer. Both carry a snapshot."""
    heartbeat.call = call
    sys.breakpointhook = refuse_breakpoint
    with suppress(EOFError, ConnectionError), closing(ProgramLoader()) as loader:
        pipe.send("started")
        state, idle_seconds = pipe.recv()
        state.enter()
        imports = _ImportTracker()
        while pipe.poll(idle_seconds) and (job := pipe.recv_bytes()):
            try:
                answer = cloudpickle.dumps((True, _run_job(job, loader, imports, pipe)))
            except BaseException as error:
                if not isinstance(error, UsageError):
                    error.add_note(f"In a worker:\n{traceback.format_exc()}")
                answer = cloudpickle.dumps((False, error))
            pipe.send((imports.snapshot_new_modules(), answer))


class _ImportTracker:
    def __init__(self) -> None:
        self._preloaded = set(sys.modules)
        self._reported = {"__main__", "__mp_main__"}

    def snapshot_new_modules(self) -> Snapshot:
        snapshot: Snapshot = {}
        for module in sys.modules.keys() - self._reported:
            self._reported.add(module)
            snapshot |= take_snapshot(module, module not in self._preloaded and is_local(module))
        return snapshot


def _run_job(data: bytes, loader: ProgramLoader, imports: _ImportTracker, pipe: Connection) -> Any:
    # The caller has seen what its modules print on import.
    with redirect_stdout(io.TextIOWrapper(io.BytesIO(), "utf-8")):
        job = loader.load(iter(pipe.recv_bytes, b""), data)
    pipe.send((imports.snapshot_new_modules(), None))
    return job()


@dataclass(frozen=True)
class ProcessState:
    """The state that a new worker copies from its caller, so that it finds the same files and modules."""

    working_directory: str
    environment: dict[str, str]
    path: list[str]
    argv: list[str]
    recursion_limit: int
    writes_no_bytecode: bool
    numpy_errors: Any
    modules: dict[str, tuple[str | None, list[str] | None]]
    """The file and the directories of each of the user's modules. pytest, for one, imports some that are on no path."""
    scripts: list[str]
    """Modules whose import is running the audit. They go by value, as __main__ does."""

    @classmethod
    def capture(cls) -> ProcessState:
        loaded = {name: vars(x) for name, x in sys.modules.copy().items() if hasattr(x, "__dict__")}
        local = {name for name in loaded if name not in ("__main__", "__mp_main__") and is_local(name)}
        packages = {name.rsplit(".", depth)[0] for name in local for depth in range(1, name.count(".") + 1)}
        modules = {}
        for name in local | packages:
            members = loaded.get(name, {})
            is_package = name in packages or "__path__" in members
            modules[name] = members.get("__file__"), list(members.get("__path__", ())) if is_package else None
        scripts = [name for name in local if getattr(loaded[name].get("__spec__"), "_initializing", False)]
        scripts += local & {"<run_path>"}  # The module in which runpy runs a script.
        for name in scripts:
            cloudpickle.register_pickle_by_value(sys.modules[name])
        settings = sys.getrecursionlimit(), sys.dont_write_bytecode, np.geterr()
        return cls(os.getcwd(), dict(os.environ), sys.path, sys.argv, *settings, modules, scripts)

    def enter(self) -> None:
        os.chdir(self.working_directory)
        os.environ.clear()
        os.environ.update(self.environment | ONE_THREAD)
        sys.path[:] = self.path
        sys.argv[:] = self.argv
        sys.dont_write_bytecode = self.writes_no_bytecode
        sys.setrecursionlimit(self.recursion_limit)
        np.seterr(**self.numpy_errors)
        importlib.invalidate_caches()
        for name in self.modules:
            sys.modules.pop(name, None)
        sys.meta_path.insert(0, self)

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        """Find the user's modules where the caller found them. This makes the object a `sys.meta_path` finder."""
        if name in self.scripts:
            raise ImportError(f"importing {name} would start the audit again")
        if name not in self.modules:
            return None
        file, directories = self.modules[name]
        if file:
            return spec_from_file_location(name, file, submodule_search_locations=directories)
        spec = ModuleSpec(name, None)
        spec.submodule_search_locations = directories
        return spec
