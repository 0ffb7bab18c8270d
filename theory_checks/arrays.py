"""Arrays, lists, and the samples that consist of them."""

import copy
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy import narwhals as nw

Array = NDArray[Any]

MAX_VARIABLES = 40
"""Bounds the cost of inspecting a wide sample. A convention."""


def to_list(given: Any) -> list[Any]:
    """An argument that may be None, one value or several."""
    if given is None:
        return []
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def copy_sample(sample: tuple[Any, ...]) -> list[Any]:
    return [x.__copy__() if type(x) is np.ndarray else copy.deepcopy(x) for x in sample]


def copy_samples(samples: Any) -> Iterator[Sequence[Any]]:
    """Return a copy of each sample. Plain arrays are copied without a Python loop, which would cost as much again."""
    if isinstance(samples, np.ndarray):
        return zip(np.array(samples, order="C"))
    if set(map(type, chain.from_iterable(samples))) == {np.ndarray} and len(set(map(len, samples))) == 1:
        return zip(*(map(np.ndarray.__copy__, arrays) for arrays in zip(*samples, strict=True)), strict=True)
    return map(copy_sample, samples)


def extract_variables(sample: Any) -> list[Array]:
    """Return one non-empty 1-D array for each numeric column in `sample`, up to MAX_VARIABLES."""
    return list(islice(_iterate_variables(sample), MAX_VARIABLES))


def _iterate_variables(value: Any) -> Iterator[Array]:
    if isinstance(value, np.ndarray | np.generic | int | float):
        yield from _iterate_columns(np.atleast_1d(np.asarray(value)))
    elif isinstance(value, Mapping):
        yield from _iterate_variables(tuple(value.values()))
    elif isinstance(value, list) and all(map(np.isscalar, value)):
        yield from _iterate_columns(np.asarray(value))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _iterate_variables(item)
    elif nw.dependencies.is_pandas_dataframe(value):  # narwhals rejects duplicate column names.
        for _, series in value.items():
            yield from _iterate_columns(series.to_numpy())
    elif isinstance(frame := nw.from_native(value, pass_through=True), nw.DataFrame):
        for column in frame.iter_columns():
            yield from _iterate_columns(column.to_numpy())
    elif hasattr(value, "__array__"):
        yield from _iterate_columns(np.atleast_1d(np.asarray(value)))


def _iterate_columns(array: Array) -> Iterator[Array]:
    if array.dtype.names:
        for name in array.dtype.names:
            yield from _iterate_columns(array[name])
    elif array.size and array.dtype.kind in "fiub":
        yield from array.reshape(len(array), -1).T


def are_close(actual: Array, expected: Array, relative_tolerance: float, sd_tolerance: float = 0.0) -> bool:
    """Whether two tables are equal up to rounding.

    A value near 0 may have the error of its column's typical value, and any value `sd_tolerance` of its column's sd.
    """
    if not expected.size or np.array_equal(actual, expected):
        return actual.shape == expected.shape
    finite = np.nan_to_num(expected, posinf=0, neginf=0)
    absolute_tolerance = relative_tolerance * np.abs(finite).mean(axis=0)
    if sd_tolerance:
        absolute_tolerance = absolute_tolerance + sd_tolerance * finite.std(axis=0)
    return np.allclose(actual, expected, relative_tolerance, absolute_tolerance, equal_nan=True)
