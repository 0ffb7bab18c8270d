"""Find the rows of a sample of any structure, and select or reorder them."""

import copy
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
lazy from scipy import sparse

from theory_checks.arrays import Array, extract_variables

type Path = tuple[Any, ...]
"""The keys that lead from a sample to one of its parts."""
type Dimension = tuple[Path, int]
"""One axis of one part."""


def take_rows(table: Any, indices: Array, axis: int = 0) -> Any:
    """Return the rows at `indices`, in the type of `table`. pandas' default index holds no data, and is renumbered."""
    if isinstance(table, list | tuple):
        return type(table)(table[index] for index in indices)
    if hasattr(table, "iloc"):
        has_default_index = type(table.index).__name__ == "RangeIndex" and table.index.name is None
        taken = table.take(indices, axis=axis)
        return taken.reset_index(drop=True) if has_default_index and not axis else taken
    if hasattr(table, "isel"):
        return table.isel({table.dims[axis]: indices})
    if hasattr(table, "to_pylist"):
        return table.take(indices)
    if sparse.issparse(table):
        return table.tocsr()[(slice(None),) * axis + (indices,)].asformat(table.format)
    return table[(slice(None),) * axis + (indices,)] if axis else table[indices]


def measure_dimensions(value: Any, path: Path = ()) -> dict[Dimension, int]:
    """Return the length of every axis of every array, table and list in `value`."""
    lengths = {(path, axis): length for axis, length in enumerate(_get_shape(value))}
    for key, part in _get_parts(value).items():
        lengths |= measure_dimensions(part, (*path, key))
    return lengths


def permute_rows(sample: Any, fixed: frozenset[Dimension], get_order: Callable[[int], Array]) -> Any:
    """Reorder each axis that is not in `fixed` by `get_order(length)`, so that axes of one length stay aligned.

    The longest first axis gives the rows. A table of another length is a second sample, and is reordered too, unless
    some integer variable could be an index into it.
    """
    tables = list(_iterate_tables(sample, (), fixed))
    lengths = {_get_shape(table)[axes[0]] for table, axes in tables}
    if not lengths:
        return sample
    row_count = max(lengths)
    if len(lengths) > 1:
        variables = extract_variables([table for table, axes in tables if _get_shape(table)[axes[0]] == row_count])
        lengths = {row_count} | {x for x in lengths if not any(_could_index(values, x) for values in variables)}
    return _reorder_parts(sample, (), fixed, {length: get_order(length) for length in lengths})


def _could_index(values: Array, length: int) -> bool:
    return bool(np.all((values >= 0) & (values <= length) & (values == values.astype(int))))


def _list_row_axes(value: Any, path: Path, fixed: frozenset[Dimension]) -> list[int]:
    """Return the first axis that is not fixed, and any other of its length, as in a matrix of distances."""
    shape = _get_shape(value)
    axes = [axis for axis in range(len(shape)) if (path, axis) not in fixed]
    return [axis for axis in axes if shape[axis] == shape[axes[0]]]


def _iterate_tables(value: Any, path: Path, fixed: frozenset[Dimension]) -> Iterator[tuple[Any, list[int]]]:
    if axes := _list_row_axes(value, path, fixed):
        yield value, axes
        return
    for key, part in _get_parts(value).items():
        yield from _iterate_tables(part, (*path, key), fixed)


def _reorder_parts(value: Any, path: Path, fixed: frozenset[Dimension], orders: dict[int, Array]) -> Any:
    if axes := _list_row_axes(value, path, fixed):
        length = _get_shape(value)[axes[0]]
        for axis in axes if length in orders else ():
            value = take_rows(value, orders[length], axis)
        return value
    parts = {key: _reorder_parts(part, (*path, key), fixed, orders) for key, part in _get_parts(value).items()}
    return _replace_parts(value, parts) if parts else value


def _get_shape(value: Any) -> tuple[int, ...]:
    if isinstance(value, list) or hasattr(value, "to_pylist") or _is_plain_tuple_of_scalars(value):
        return (len(value),)
    shape = getattr(value, "shape", ())
    return tuple(shape) if isinstance(shape, tuple) and not isinstance(value, tuple) else ()


def _is_plain_tuple_of_scalars(value: Any) -> bool:
    return type(value) is tuple and all(map(np.isscalar, value))


def _get_parts(value: Any) -> dict[Any, Any]:
    """Return the members of a container by key. Those of an arbitrary object are its arrays, tables and lists."""
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, list | tuple):
        return {} if all(map(np.isscalar, value)) else dict(enumerate(value))
    if _get_shape(value) or callable(value):
        return {}
    names = [*getattr(value, "__dict__", ()), *getattr(value, "__dataclass_fields__", ())]
    return {name: part for name in names if _get_shape(part := getattr(value, name, None))}


def _replace_parts(value: Any, parts: dict[Any, Any]) -> Any:
    if hasattr(value, "data_vars"):  # An xarray Dataset.
        return type(value)(parts, attrs=value.attrs)
    if isinstance(value, Mapping):
        return _update_copy(value, parts) if isinstance(value, dict) else parts
    if isinstance(value, tuple):
        rebuilt = tuple.__new__(type(value), parts.values())
        getattr(rebuilt, "__dict__", {}).update(getattr(value, "__dict__", {}))  # A Sample carries its truth.
        return rebuilt
    if isinstance(value, list):
        return list(parts.values())
    result = copy.copy(value)
    for name, part in parts.items():
        object.__setattr__(result, name, part)
    return result


def _update_copy(mapping: dict[Any, Any], parts: dict[Any, Any]) -> dict[Any, Any]:
    result = copy.copy(mapping)
    for key, part in parts.items():
        result[key] = part
    return result
