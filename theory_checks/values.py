"""Identify any parameter value by its content, with a digest and a short label that are the same in every process."""

import copy
import copyreg
import hashlib
import inspect
import re
import sys
from collections.abc import Iterator, Mapping, Set
from enum import Enum
from functools import partial
from types import CodeType
from typing import Any

import numpy as np
lazy import narwhals
lazy from scipy import stats

from theory_checks.errors import UsageError
from theory_checks.introspection import get_function_name, get_package_name

MAX_LABEL_LENGTH = 40
_LABEL_DIGEST_LENGTH = 6
"""Hexadecimal digits. Two of 100 abbreviated values share them with probability 3e-4."""
_ATOMIC_TYPES = (type(None), bool, int, float, complex, str, bytes, range, type(...))
_PICKLE_PROTOCOL = 4


def compute_digest(name: str, value: Any) -> str:
    """Return a digest of the content of `value`. `name` is its parameter's, for the error message."""
    try:
        return _ContentHasher().hash_value(value).hex()
    except (TypeError, ValueError, RecursionError) as error:
        raise UsageError(
            f"The value of {name} is a {type(value).__name__} that cannot be compared by content ({error}). "
            "Pass a name for it, and look the object up in the generator."
        ) from error


def build_label(value: Any, digest: str) -> str:
    """Return a short label for `value`. One that omits any content ends with the start of `digest`."""
    text = _format_exactly(value)
    if text is not None and len(text) <= MAX_LABEL_LENGTH:
        return text
    suffix = f" #{digest[:_LABEL_DIGEST_LENGTH]}"
    return _summarize_value(value)[: MAX_LABEL_LENGTH - len(suffix)] + suffix


def copy_value(value: Any) -> Any:
    """Return a copy that the user's code may mutate. Functions and scipy's distributions are not copied."""
    if type(value) in _ATOMIC_TYPES:
        return value
    if type(value) is np.ndarray and not value.dtype.hasobject:
        return value.copy(order="K")
    if type(value) in (tuple, list):
        return type(value)(map(copy_value, value))
    is_distribution = get_package_name(type(value).__module__) == "scipy" and hasattr(value, "entropy")
    if is_distribution or callable(value) or inspect.ismodule(value):
        return value
    # A nested distribution must keep the global state itself, which is seeded for each replication.
    global_state = np.random.get_state.__self__  # type: ignore[attr-defined]
    try:
        return copy.deepcopy(value, {id(global_state): global_state})
    except TypeError:  # It holds a lock or a handle.
        return value


class CopyingPartial(partial[Any]):
    """A `partial` that passes a copy of each keyword argument, so that a function which mutates one does no harm."""

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        copies = {name: copy_value(value) for name, value in (self.keywords | keywords).items()}
        return self.func(*self.args, *arguments, **copies)


class _ContentHasher:
    """Unlike a pickle, the digest does not depend on object identity, memory layout, caches or set order."""

    def __init__(self) -> None:
        self._ancestor_ids: list[int] = []

    def hash_value(self, value: Any) -> bytes:
        if isinstance(value, np.generic) and value.dtype.kind in "biufcU" and value.dtype != np.longdouble:
            value = value.item()
        if type(value) in _ATOMIC_TYPES:
            return _hash_bytes(repr(value).encode())
        if id(value) in self._ancestor_ids:
            return _hash_bytes(f"cycle {self._ancestor_ids.index(id(value))}".encode())
        self._ancestor_ids.append(id(value))
        if isinstance(value, Mapping):
            digests = sorted(map(self.hash_value, value.items()))
        elif isinstance(value, Set):
            digests = sorted(map(self.hash_value, value))
        else:
            digests = list(map(self.hash_value, _list_content(value)))
        self._ancestor_ids.pop()
        return _hash_bytes(type(value).__qualname__.encode() + b"".join(digests))


def _hash_bytes(data: bytes) -> bytes:
    return hashlib.blake2b(data, digest_size=16).digest()


def _list_content(value: Any) -> list[Any]:
    """Return the values that determine `value`, given its type."""
    if isinstance(value, tuple | list):
        return list(value)
    if type(value) is np.ndarray:
        data = value.tolist() if value.dtype.hasobject else value.tobytes()
        return [str(value.dtype), value.shape, data]
    if isinstance(value, Enum):
        return [value.name]
    if isinstance(value, type) or inspect.ismodule(value):
        return [value.__name__]
    if inspect.isfunction(value):
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        return [value.__name__, value.__code__, value.__defaults__, value.__kwdefaults__, cells]
    if isinstance(value, CodeType):
        return [value.co_code, value.co_consts, value.co_names]
    if isinstance(value, np.random.RandomState) and value is np.random.get_state.__self__:  # type: ignore[attr-defined]
        return []  # scipy's distributions refer to the global state, which is not part of their content.
    if _is_table(value):
        return _list_table_content(value)
    if _is_random_variable(value):
        with np.printoptions(floatmode="unique", threshold=sys.maxsize):
            return [repr(value)]
    if get_package_name(type(value).__module__) == "scipy" and hasattr(value, "cov_object"):
        return [value.mean, value.cov]  # The frozen multivariate normal caches its covariance on first use.
    reducer = copyreg.dispatch_table.get(type(value))
    reduction = reducer(value) if reducer else value.__reduce_ex__(_PICKLE_PROTOCOL)
    if isinstance(reduction, str):
        return [reduction]
    return [list(part) if isinstance(part, Iterator) else _name_constructor(part) for part in reduction]


def _name_constructor(part: Any) -> Any:
    """A reduction's function is identified by name, so that the digest does not depend on a library's bytecode."""
    return part.__name__ if inspect.isfunction(part) else part


def _is_table(value: Any) -> bool:
    package = get_package_name(type(value).__module__)
    return package in ("pandas", "polars") and type(value).__name__ in ("DataFrame", "Series")


def _list_table_content(table: Any) -> list[Any]:
    if narwhals.dependencies.is_pandas_dataframe(table):
        return [table.index.tolist(), [column for _, column in table.items()]]
    if narwhals.dependencies.is_polars_dataframe(table):
        return list(table.iter_columns())
    index = table.index.tolist() if hasattr(table, "iloc") else None
    return [table.name, repr(table.dtype), index, table.to_list()]


def _is_random_variable(value: Any) -> bool:
    """Whether `value` is an instance of one of scipy's new distribution classes, such as stats.Normal()."""
    return hasattr(value, "icdf") and get_package_name(type(value).__module__) == "scipy"


def _format_exactly(value: Any) -> str | None:
    """Return text that shows all of `value`, or None if it has no such text of a reasonable size."""
    if isinstance(value, np.generic):
        value = value.item()
    if type(value) in _ATOMIC_TYPES:
        return repr(value)
    if isinstance(value, Enum):
        return value.name
    if type(value) is np.ndarray and value.size <= MAX_LABEL_LENGTH:
        return _format_exactly(value.tolist())
    if isinstance(value, tuple):
        return _format_items("(", value, {}, ")")
    if isinstance(value, list):
        return _format_items("[", value, {}, "]")
    if isinstance(value, Mapping):
        return _format_items("{", (), value, "}")
    if isinstance(value, stats.distributions.rv_frozen) and value.dist.name in vars(stats):
        return _format_items(f"{value.dist.name}(", value.args, value.kwds, ")")
    if _is_random_variable(value):
        return re.sub(r"np\.\w+\(([^()]*)\)", r"\1", repr(value))
    name = getattr(value, "__qualname__", None)
    if name and "<" not in name and not inspect.ismethod(value):  # A class or a function that has a unique name.
        return name
    return None


def _format_items(opening: str, items: Any, keywords: Mapping[Any, Any], closing: str) -> str | None:
    if len(items) + len(keywords) > MAX_LABEL_LENGTH:
        return None
    prefixes = [""] * len(items) + [f"{key}=" for key in keywords]
    parts = []
    for prefix, item in zip(prefixes, [*items, *keywords.values()], strict=True):
        if (text := _format_exactly(item)) is None:
            return None
        parts.append(prefix + text)
    return opening + ", ".join(parts) + closing


def _summarize_value(value: Any) -> str:
    if isinstance(value, stats.distributions.rv_frozen):
        return value.dist.name
    if inspect.isroutine(value) or isinstance(value, partial):
        return get_function_name(value)
    type_name = "array" if isinstance(value, np.ndarray) else type(value).__name__
    if isinstance(shape := getattr(value, "shape", None), tuple):
        return f"{type_name}[{'x'.join(map(str, shape))}]"
    if isinstance(value, tuple | list | Mapping | Set):
        return f"{type_name}[{len(value)}]"
    return type_name
