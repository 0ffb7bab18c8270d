"""A digest of an object and of all that it reaches, which is the same in every process.

A pickle is not: it names a module's functions without their code, and holds random states, the order of sets and the
file names of a notebook's cells.
"""

import dataclasses
import dis
import hashlib
import random
import re
import sys
import threading
from collections import ChainMap
from collections.abc import Iterator
from concurrent.futures import Executor
from functools import cached_property, lru_cache, reduce
from multiprocessing.pool import Pool
from types import CellType, CodeType, FunctionType, LazyImportType, ModuleType
from typing import Any

import cloudpickle
import numpy as np

from theory_checks.introspection import get_package_name
from theory_checks.simulation.sources import OWN_PACKAGES, is_local

_ATOMS = (type(None), bool, int, float, complex, str, range, type(...))
# Generators are seeded for each call, so their state does not affect a result. Nor does that of a lock or a pool.
_STATELESS = (
    np.random.Generator,
    np.random.RandomState,
    random.Random,
    type(threading.Lock()),
    type(threading.RLock()),
    Executor,
    Pool,
)
_DATA_PACKAGES = ("pandas", "polars", "pyarrow", "xarray")
_BOOKKEEPING = {
    *("__builtins__", "__cached__", "__file__", "__loader__", "__path__", "__spec__", "__warningregistry__"),
    *("__dict__", "__doc__", "__weakref__", "__slotnames__", "__firstlineno__", "__dataclass_fields__", "_abc_impl"),
    *("__annotate__", "__annotate_func__", "__annotations_cache__", "__conditional_annotations__"),
}


class Fingerprint:
    """The `digest` of a value, and the modules and names that the value refers to.

    An object that the fingerprint `known` has already seen is hashed by its position there, even if it has changed.
    """

    def __init__(self, value: Any, known: Fingerprint | None = None) -> None:
        self.modules: set[str] = set()
        self.late_imports: set[str] = set()
        """Modules that the user's functions import when they are called."""
        self.names: set[str] = set()
        """The globals and attributes that the code mentions."""
        self.opaque: set[str] = set()
        """The types of objects whose state could not be read."""
        self._met: ChainMap[int, tuple[int, Any]] = known._met.new_child() if known else ChainMap()
        self._count: int = known._count if known else 0
        self._hash = hashlib.sha256()
        self.add_value(value)

    def add_value(self, value: Any) -> None:
        waiting = [value]
        while waiting:
            waiting += self._enter(waiting.pop())
        self.digest = self._hash.hexdigest()

    def has_met(self, value: Any) -> bool:
        return id(value) in self._met

    def _enter(self, value: Any) -> list[Any]:
        """Hash the value itself, and return its parts, which are still to be hashed."""
        parts: list[Any] = []
        if type(value) in _ATOMS:
            own: object = value
        elif type(value) in (bytes, bytearray):
            own = hashlib.sha256(value).digest()
        elif type(value) is tuple:
            own, parts = "tuple", list(value)
        elif id(value) in self._met:
            own = "met", self._met[id(value)][0]
        else:
            # Holding the value stops its id from being used again.
            self._met[id(value)], self._count = (self._count, value), self._count + 1
            own = type(value).__name__
            try:
                parts = self._parts(value)
            except Exception:
                self.opaque.add(type(value).__name__)
        self._hash.update(f"{own!r}{len(parts)};".encode())
        return parts

    def _parts(self, value: Any) -> list[Any]:
        kind = type(value)
        if kind in (list, dict):
            return list(value.items() if kind is dict else value)
        if kind in (set, frozenset):
            return sorted(value, key=lambda member: Fingerprint(member, self).digest)
        if kind is np.ndarray and not value.dtype.hasobject:
            return [str(value.dtype), value.shape, _hash_array(value)]
        if kind is LazyImportType:
            return [value.resolve()]
        if isinstance(value, _STATELESS):
            return []
        if isinstance(value, CodeType):
            self.names.update(value.co_names)
            names = value.co_names, value.co_varnames, value.co_freevars, value.co_argcount, value.co_kwonlyargcount
            return [value.co_code, value.co_consts, value.co_exceptiontable, value.co_flags, *names]
        if isinstance(value, ModuleType):
            return [value.__name__, *(list_members(value) if self._reach(value.__name__) else ())]
        if isinstance(value, FunctionType):
            return self._function(value)
        if isinstance(value, type):
            by_value = self._reach(value.__module__) or "<locals>" in value.__qualname__
            return [
                value.__module__,
                value.__qualname__,
                *([value.__bases__, *list_members(value)] if by_value else ()),
            ]
        if isinstance(value, cached_property):
            return [value.func]
        if dataclasses.is_dataclass(value) and get_package_name(kind.__module__) in OWN_PACKAGES:
            # Without what it has cached.
            return [kind, *(getattr(value, field.name) for field in dataclasses.fields(value))]
        return self._reduced(value)

    def _function(self, function: FunctionType) -> list[Any]:
        module, name = function.__globals__.get("__name__", ""), function.__qualname__
        is_users = self._reach(module) or module not in sys.modules
        if not is_users and _is_published(function):
            return [function.__module__, name]
        cells = [cell.cell_contents for cell in function.__closure__ or () if _is_filled(cell)]
        parts = [module, name, function.__code__, *cells, function.__defaults__, function.__kwdefaults__]
        if not is_users:
            return parts
        names, imports = _names_used(function.__code__)
        imports = [name or get_package_name(module) for name in imports]
        self.late_imports.update(imports)
        self.modules.update(imports)
        return [*parts, vars(function), *((x, function.__globals__[x]) for x in names if x in function.__globals__)]

    def _reduced(self, value: Any) -> list[Any]:
        reducer = cloudpickle.Pickler.dispatch_table.get(type(value))
        recipe = reducer(value) if reducer else value.__reduce_ex__(4)
        if not isinstance(recipe, str):
            return [list(x) if isinstance(x, Iterator) else x for x in recipe]
        module = getattr(value, "__module__", None) or ""
        # A function under lru_cache, for one.
        return [module, recipe, getattr(value, "__wrapped__", None) if self._reach(module) else None]

    def _reach(self, module: str) -> bool:
        """Record the module, and say whether its contents are to be hashed too."""
        self.modules.add(module)
        return is_local(module)


class References(Fingerprint):
    """The modules, names and objects that a value refers to. Its data are skipped, so it has no usable digest."""

    def __init__(self, value: Any) -> None:
        self._functions: list[FunctionType] = []
        self._formula_names: set[str] = set()
        super().__init__(value)

    @cached_property
    def packages(self) -> set[str]:
        return set(map(get_package_name, self.modules))

    def get_formula_globals(self) -> list[tuple[FunctionType, dict[str, Any]]]:
        """Return the globals of the user's functions that a formula such as "np.log(y) ~ x" may name.

        patsy and formulaic look these up in the calling frame, and cloudpickle sends only those that the code names.
        """
        found = [(x, self._formula_names & x.__globals__.keys()) for x in self._functions]
        return [(x, {name: x.__globals__[name] for name in sorted(names)}) for x, names in found if names]

    def _enter(self, value: Any) -> list[Any]:
        if type(value) is str and "~" in value:
            self._formula_names.update(re.findall(r"\w+", value))
        return [] if type(value) in (*_ATOMS, bytes, bytearray) else super()._enter(value)

    def _parts(self, value: Any) -> list[Any]:
        kind = type(value)
        if isinstance(value, np.ndarray) or get_package_name(kind.__module__) in _DATA_PACKAGES:
            return [kind]
        if kind in (set, frozenset):
            return list(value)
        if kind is FunctionType and is_local(value.__globals__.get("__name__", "")):
            self._functions.append(value)
        return super()._parts(value)


def _hash_array(array: np.ndarray) -> bytes:
    """Hash the values in C order, with no copy of the whole array."""
    digest = hashlib.sha256()
    for chunk in np.nditer(array, ["external_loop", "buffered", "zerosize_ok"], order="C", buffersize=2**16):
        digest.update(np.asarray(chunk).tobytes())
    return digest.digest()


def _is_published(function: FunctionType) -> bool:
    """Whether it can be imported by name from an installed module, whose version then identifies it."""
    module = function.__module__ or ""
    found = reduce(lambda x, name: getattr(x, name, None), function.__qualname__.split("."), sys.modules.get(module))
    return found is function and not is_local(module)


def _is_filled(cell: CellType) -> bool:
    # An empty cell sorts first, and comparing with one never looks at the contents.
    return cell > CellType()  # type: ignore[operator]


def list_members(owner: Any) -> list[tuple[str, Any]]:
    """A module's lazy imports stay unresolved, unless one of its functions uses them."""
    members = sorted(vars(owner).items())
    return [(name, x) for name, x in members if name not in _BOOKKEEPING and type(x) is not LazyImportType]


@lru_cache(maxsize=4096)
def _names_used(code: CodeType) -> tuple[list[str], list[str]]:
    """The global names that the code reads, and the packages that it imports. A relative import gives ""."""
    steps = list(dis.get_instructions(code))
    names = [x.argval for x in steps if x.opname in ("LOAD_GLOBAL", "LOAD_NAME")]
    steps = [step for step in steps if step.opname != "EXTENDED_ARG"]
    # The level of an import is loaded two steps before it.
    imports = [
        "" if steps[index - 2].argval else get_package_name(step.argval)
        for index, step in enumerate(steps)
        if step.opname == "IMPORT_NAME"
    ]
    for inner in (_names_used(x) for x in code.co_consts if isinstance(x, CodeType)):
        names, imports = names + inner[0], imports + inner[1]
    return sorted(set(names) - _BOOKKEEPING), imports
