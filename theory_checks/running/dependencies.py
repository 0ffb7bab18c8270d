"""What cached fits depend on: the code and the values that a method reaches, and the data files that a run reads."""

import hashlib
import os
import re
import sys
from collections.abc import Iterable
from functools import cache
from pathlib import Path, PurePath
from types import ModuleType
from typing import Any

from theory_checks.introspection import get_package_name, is_installed
from theory_checks.methods.r.function import RFunction
from theory_checks.models.axis import Axis
from theory_checks.simulation import sources
from theory_checks.simulation.fingerprint import Fingerprint, References, list_members
from theory_checks.values import compute_digest

_MAX_PATH_LENGTH = 4096
_QUOTED_TEXT = re.compile(r"""["']([^"'\n]+)["']""")
_SYSTEM_DIRECTORIES = ("/proc/", "/sys/", "/dev/")
_REFLECTIVE_NAMES = {"getattr", "vars", "__dict__", "getmembers", "attrgetter", "methodcaller"}
"""Code with one of these names may use any member of a module."""
_IMPORTING_NAMES = {"globals", "eval", "exec", "import_module", "__import__", "run_path"}
"""Code with one of these names may use any function that its modules can reach."""
_EXTERNAL_NAMES = re.compile(r"environ|getenv|argv|system|popen|connect|listdir|scandir|iterdir|r?glob|(read|scan)_.*")
_TRACEABLE_PACKAGES = {
    *("numpy", "scipy", "pandas", "statsmodels", "sklearn", "patsy", "formulaic", *sources.OWN_PACKAGES),
    *sys.stdlib_module_names - {"subprocess", "sqlite3", "socket", "urllib", "http", "ctypes", "dbm", "shelve"},
}
"""Packages whose inputs are their arguments, and files that they open through Python."""

_active_trackers: list[FileTracker] = []


class CodeFingerprint(Fingerprint):
    """A fingerprint that ignores a model's lists of values, and the members of a module that the code never names.

    So a method keeps its digest when a scenario is added, or when another function in its file is edited.
    """

    def __init__(self, value: Any) -> None:
        self.named_files: set[str] = set()
        """The existing files whose paths are among the values."""
        self._local_modules: list[ModuleType] = []
        self._has_hidden_state = False
        formula_globals = [values for _, values in References(value).get_formula_globals()]
        super().__init__((value, formula_globals))
        self._add_module_members()
        self.add_value(sources.compute_local_digests(self._list_unread_modules()))

    @property
    def has_untraced_inputs(self) -> bool:
        """Whether the code may read something that neither this digest nor a FileTracker shows, such as a database."""
        packages = {get_package_name(module) for module in self.modules if not sources.is_local(module)}
        return bool(
            self._has_hidden_state
            or packages - _TRACEABLE_PACKAGES - {""}
            or self._list_unread_modules()
            or any(map(_EXTERNAL_NAMES.fullmatch, self.names))
        )

    def _add_module_members(self) -> None:
        """Hash the named members of each local module, until that code names no further ones."""
        added: set[tuple[str, str]] = set()
        while members := {
            (module.__name__, name): member
            for module in self._local_modules
            for name, member in list_members(module)
            if (name in self.names or name == "__getattr__" or self.names & _REFLECTIVE_NAMES)
            and (module.__name__, name) not in added
        }:
            added.update(members)
            self.add_value(members)

    def _list_unread_modules(self) -> list[str]:
        """Return the local modules whose code the walk cannot see, so that their files must be hashed."""
        local_modules = list(filter(sources.is_local, self.modules))
        if self.names & _IMPORTING_NAMES:
            return local_modules
        return [module for module in local_modules if module in self.late_imports or sources.is_compiled(module)]

    def _enter(self, value: Any) -> list[Any]:
        if isinstance(value, str | PurePath):
            self._record_path(str(value))
        return super()._enter(value)

    def _parts(self, value: Any) -> list[Any]:
        package = get_package_name(type(value).__module__)
        if isinstance(value, Axis):
            return []
        if isinstance(value, ModuleType) and self._reach(value.__name__):
            self._local_modules.append(value)
            return [value.__name__]
        if package == "numba" and hasattr(value, "py_func"):  # Its pickle has a random id.
            return [value.py_func, getattr(value, "targetoptions", None)]
        if package == "scipy" and (hasattr(value, "icdf") or hasattr(value, "cov_object")):  # These cache results.
            return [compute_digest("a distribution", value)]
        if isinstance(value, RFunction):
            self._has_hidden_state = True
            for text in _QUOTED_TEXT.findall(value.code):
                self._record_path(text)
        elif package == "functools" and hasattr(value, "cache_info"):
            self._has_hidden_state |= sources.is_local(value.__module__)
        return super()._parts(value)

    def _record_path(self, text: str) -> None:
        if len(text) < _MAX_PATH_LENGTH and ("." in text or os.sep in text) and os.path.isfile(text):
            self.named_files.add(text)


class FileTracker:
    """Records the files that this process reads. A file that it also writes, such as a log, is not an input."""

    def __init__(self) -> None:
        self._digests: dict[str, str | None] = {}
        self._read_paths: set[str] = set()
        self._written_paths: set[str] = set()
        self._is_hashing = False

    def start(self) -> None:
        _install_audit_hook()
        _active_trackers.append(self)

    def stop(self) -> None:
        if self in _active_trackers:
            _active_trackers.remove(self)

    def add_inputs(self, paths: Iterable[str]) -> None:
        for path in map(os.path.abspath, paths):
            self.get_digest(path)
            self._read_paths.add(path)

    def get_digest(self, path: str) -> str | None:
        """Return the digest that the file had at the first request. None if it is not a readable file."""
        path = os.path.abspath(path)
        if path not in self._digests:
            self._is_hashing = True
            try:
                self._digests[path] = _hash_file(path)
            finally:
                self._is_hashing = False
        return self._digests[path]

    def list_inputs(self) -> dict[str, str | None]:
        """Return each input's digest. A path below the current directory is relative, so that a project can move."""
        directory = os.path.join(os.getcwd(), "")
        return {x.removeprefix(directory): self._digests[x] for x in sorted(self._read_paths - self._written_paths)}

    def record_open(self, path: str, flags: int) -> None:
        if self._is_hashing:
            return
        if flags & (os.O_WRONLY | os.O_RDWR):
            self._written_paths.add(path)
        elif path not in self._written_paths and _is_data_path(path):
            self.add_inputs([path])


def _is_data_path(path: str) -> bool:
    return not (path.endswith((".py", ".pyc")) or path.startswith(_SYSTEM_DIRECTORIES) or is_installed(path))


def _hash_file(path: str) -> str | None:
    if not os.path.isfile(path):
        return None
    try:
        with Path(path).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return None


@cache
def _install_audit_hook() -> None:
    """An audit hook cannot be removed, so it is installed once, and does nothing while no tracker is active."""
    sys.addaudithook(_handle_audit_event)


def _handle_audit_event(event: str, arguments: tuple[Any, ...]) -> None:
    if _active_trackers and event == "open" and not isinstance(arguments[0], int):
        path, _, flags = arguments
        for tracker in _active_trackers:
            tracker.record_open(os.path.abspath(os.fsdecode(path)), flags)
