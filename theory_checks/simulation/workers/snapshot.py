"""Snapshots of modules and classes, which show where a worker's imports differ from the caller's modules.

In the user's own modules, every member has a digest. Installed modules keep state of their own, so their snapshot has
only an outline of the public functions and constants, and of the entries of dicts that may hold options.
"""

import os
import sys
from collections.abc import Callable, Iterator
from types import FunctionType, LazyImportType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from theory_checks.introspection import get_package_name
from theory_checks.simulation import sources
from theory_checks.simulation.fingerprint import Fingerprint, References

type Snapshot = dict[tuple[str, str], dict[str, object]]
"""For each module name and class name ("" for the module itself), a description of each member."""

_IGNORED_PACKAGES = {
    *sys.stdlib_module_names - {"math", "random", "statistics"},
    *("theory_checks", "theory_reports", "hypothesis", "jinja2", "pydantic", "pydantic_core", "rich"),
}
"""A notebook's kernel or a debugger may patch these, with no effect on an estimate."""
_LARGE_PACKAGES = {"jax", "matplotlib", "numba", "numpy", "pandas", "scipy", "sklearn", "statsmodels", "torch"}
"""Some constant in these differs in every process, such as a timestamp, so only the parts that are named count."""
_CONSTANT_TYPES = (type(None), bool, int, float, str)
_COMPILED_TYPES = (type(len), np.ufunc, type(np.mean))
_MAX_OPTION_COUNT = 100
_NOT_COMPARED = None


class Difference(NamedTuple):
    """A member of a module, or of a class in it, that is not the same in the caller and in a worker."""

    module: str
    class_name: str
    member: str

    def __str__(self) -> str:
        return ".".join(filter(None, self))

    def affects(self, references: References) -> bool:
        """Whether code with these references can use the member. Code that was not followed can use any."""
        package = get_package_name(self.module)
        if package in _LARGE_PACKAGES:
            return self.module in references.modules or self.member in references.names
        if package in references.late_imports or not sources.is_local(self.module):
            return package in references.packages
        owner = _find_owner(self.module, self.class_name)
        if self.class_name:
            return references.has_met(owner)
        return self.member in references.names or references.has_met(_get_members(owner).get(self.member))


def take_snapshot(module: str, is_local: bool) -> Snapshot:
    if not is_local and ("._" in f".{module}" or get_package_name(module) in _IGNORED_PACKAGES):
        return {}
    describe = _compute_digests if is_local else _compute_outlines
    members = _get_members(sys.modules.get(module))
    classes = {name: value for name, value in members.items() if _is_class_of(value, module, name, is_local)}
    return {(module, ""): describe(members)} | {(module, x): describe(_get_members(y)) for x, y in classes.items()}


def find_differences(snapshot: Snapshot, take_local_snapshot: Callable[[str], Snapshot]) -> Iterator[Difference]:
    """Compare a worker's snapshot with the modules that this process has imported."""
    for (module, class_name), actual in snapshot.items():
        if module not in sys.modules:
            continue
        if sources.is_local(module):
            expected = take_local_snapshot(module).get((module, class_name), {})
            names = actual.keys() | expected.keys()
        else:
            expected = _compute_outlines(_get_members(_find_owner(module, class_name)))
            names = actual.keys() & expected.keys()
        for name in names:
            descriptions = {actual.get(name, ""), expected.get(name, "")}
            if len(descriptions) > 1 and _NOT_COMPARED not in descriptions:
                yield Difference(module, class_name, name)


def _find_owner(module: str, class_name: str) -> Any:
    owner = sys.modules.get(module)
    return _get_members(owner).get(class_name) if class_name else owner


def _get_members(owner: Any) -> dict[str, Any]:
    members = dict(getattr(owner, "__dict__", {}))
    for name in ("_abc_impl", "__annotate__", "__annotate_func__"):
        members.pop(name, None)
    return {x: y for x, y in members.items() if callable(y) or not x.startswith("__") or x == "__version__"}


def _is_class_of(value: Any, module: str, name: str, is_local: bool) -> bool:
    """Whether the module defines this class, or exports it from a private module of the same library."""
    if not issubclass(type(value), type) or getattr(value, "__name__", None) != name:
        return False
    home = str(getattr(value, "__module__", ""))
    return home == module or (not is_local and "._" in home and get_package_name(home) == get_package_name(module))


def _compute_digests(members: dict[str, Any]) -> dict[str, object]:
    """Either process may have resolved a lazy import, or imported a package's submodule, that the other has not."""
    return {
        name: _NOT_COMPARED if type(value) in (LazyImportType, ModuleType) else _ShallowFingerprint(value).digest
        for name, value in members.items()
    }


def _compute_outlines(members: dict[str, Any]) -> dict[str, object]:
    """A dict is compared entry by entry, since a cache gains entries where an option changes its value."""
    outlines: dict[str, object] = {}
    for name, value in members.items():
        if type(value) is dict and len(value) <= _MAX_OPTION_COUNT:
            entries = value.copy().items()
            outlines |= {f"{name}[{x!r}]": repr(y) for x, y in entries if type(x) is str and _is_constant(y)}
        elif not name.startswith("_") or name == "__version__":
            outlines[name] = _compute_outline(value)
    return outlines


def _compute_outline(value: Any) -> object:
    """A cheap description of a value, which changes if the value is replaced."""
    if type(value) is FunctionType:
        return value.__name__, value.__code__.co_name, value.__code__.co_firstlineno
    if type(value) in _COMPILED_TYPES:
        return value.__name__
    if value is not None and _is_constant(value):
        return repr(value)
    return type(value).__name__ if callable(value) else _NOT_COMPARED


def _is_constant(value: Any) -> bool:
    return type(value) in _CONSTANT_TYPES or (type(value) is tuple and all(map(_is_constant, value)))


class _ShallowFingerprint(Fingerprint):
    """A fingerprint that does not follow other globals, since each has its own entry in the snapshot."""

    def _reach(self, module: str) -> bool:
        return False

    def _reduced(self, value: Any) -> list[Any]:
        if value is os.environ:
            return []
        return [*super()._reduced(value), getattr(value, "__dict__", {}).get("__wrapped__")]
