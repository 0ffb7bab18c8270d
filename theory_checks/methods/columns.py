"""An estimator's output as named columns, and the conversion of labelled containers to them."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import product
from typing import Any

import numpy as np
lazy import narwhals
lazy import pandas

from theory_checks.arrays import Array
from theory_checks.introspection import get_package_name
from theory_checks.models.target import flatten_values

NUMBERS = frozenset({float, int, np.float64})
_NAME_COLUMNS = ("term", "parameter", "param", "variable", "name", "names", "estimand", "covariate", "index")
_UNCONVERTED_TYPES = frozenset({float, int, np.float64, str, tuple, list})


class UnreadableOutputError(Exception):
    """The output holds no estimate. The message completes a sentence that starts with "the estimator"."""

    incident = "failed"


class AmbiguousOutputError(UnreadableOutputError):
    """The output may be sound, but the call does not say how to read it."""

    incident = "refused"


@dataclass(slots=True)
class Output:
    """The result of one call, before it is matched with the target."""

    columns: dict[str, Array]
    """Any of estimate, se, low, high and pvalue, with a number for each component; or draws, with a row for each."""
    names: dict[str, int] = field(default_factory=dict)
    """The components' indices. Where one has several names, the first is the one to show."""
    slopes: Sequence[int] = ()
    """The indices without the intercept, which a fitted model may or may not be meant to include."""
    not_returned: frozenset[tuple[str, int]] = frozenset()
    """The (column, index) cells that the estimator did not return: NaN padding, and limits that a reader computed."""
    unexplained: tuple[str, ...] = ()
    """The labels of numeric entries that were not read. They may describe an interval."""

    def list_cells(self, *columns: str) -> frozenset[tuple[str, int]]:
        return frozenset(product(columns, range(self.size)))

    @property
    def size(self) -> int:
        """The number of components."""
        return len(next(iter(self.columns.values())))

    @property
    def form(self) -> tuple[object, ...]:
        """Outputs of one form can be stacked, and match the target in the same way."""
        return *self.columns, next(iter(self.columns.values())).shape, *self.names, self.not_returned, self.unexplained


def read_parts(parts: dict[str, Any], names: Sequence[Any] | None = None) -> Output:
    """Build an Output from numbers, vectors, dicts or pandas objects. Labelled parts are aligned by label.

    `names` is for parts that have no labels of their own.
    """
    if names is None and NUMBERS.issuperset(map(type, parts.values())):  # Only for speed.
        return Output({column: np.array([x], float) for column, x in parts.items()})
    labels: list[str] = []
    columns = {}
    for column, part in parts.items():
        part_labels, values = _split_labels(part)
        labels = labels or part_labels
        if part_labels != labels and len(values) > 1 and not _are_indices(part_labels) and not _are_indices(labels):
            if not set(part_labels) >= set(labels):
                raise AmbiguousOutputError(
                    f"labels its {column} {', '.join(part_labels)}, but its other values {', '.join(labels)}"
                )
            values = values[[part_labels.index(label) for label in labels]]
        columns[column] = values
    sizes = {len(column) for column in columns.values()}
    if len(sizes) > 1:
        raise UnreadableOutputError(f"returned parts that differ in length ({', '.join(columns)})")
    indices = {str(name): i for i, name in enumerate(labels or names or ())}
    # Labels are dropped if one is repeated, or if the only one is pandas' default of 0.
    if sizes != {len(indices)} or list(indices) == ["0"]:
        return Output(columns)
    return Output(columns, indices)


def read_attributes(
    result: Any,
    requested: Collection[str],
    *,
    estimate: str = "",
    se: str = "",
    pvalue: str = "",
    interval: Callable[[], Any] | None = None,
    names: Sequence[Any] | None = None,
) -> Output | None:
    """Build an Output from the named attributes of `result`, and from `interval()`, which returns (low, high).

    A column outside `requested` is computed only if there is no other. One that `result` lacks is omitted.
    """
    parts = {"estimate": _get_attribute(result, estimate)}
    if interval and ("low" in requested or (parts["estimate"] is None and "pvalue" not in requested)):
        with suppress(NotImplementedError):
            parts["low"], parts["high"] = interval()
    has_value = parts["estimate"] is not None or "low" in parts
    if has_value and ("se" in requested or ("low" in requested and "low" not in parts)):
        parts["se"] = _get_attribute(result, se)
    if "pvalue" in requested or all(part is None for part in parts.values()):
        parts["pvalue"] = _get_attribute(result, pvalue)
    parts = {column: part for column, part in parts.items() if part is not None}
    return read_parts(parts, names) if parts else None


def _get_attribute(result: Any, name: str) -> Any:
    with suppress(AttributeError, NotImplementedError):
        return getattr(result, name)


def _split_labels(part: Any) -> tuple[list[str], Array]:
    part = convert_container(part)
    labels: Any = getattr(part, "_fields", ())
    if isinstance(part, dict):
        labels = flatten_values(part)
        part = list(labels.values())
    elif hasattr(part, "iloc") and part.ndim == 1:
        labels = part.index.tolist()
        part = part.to_numpy()
    elif hasattr(part, "iloc"):
        rows = part.index.tolist()
        columns = part.columns.tolist()
        if len(columns) == 1:
            labels = rows
        elif len(rows) == 1:
            labels = columns
        else:
            labels = product(rows, columns)
    return [str(label) for label in labels], to_vector(part)


def _are_indices(labels: list[str]) -> bool:
    return all(label == str(i) for i, label in enumerate(labels))


def to_vector(raw: Any) -> Array:
    """Return a flat float copy of `raw`, since the estimator may reuse its buffer."""
    if isinstance(raw, np.ma.MaskedArray):
        raw = np.ma.filled(raw.astype(float), np.nan)
    try:
        values = np.asarray(raw)
    except ValueError:
        raise UnreadableOutputError("returned a sequence whose parts differ in shape") from None
    if values.dtype.kind == "O" and raw is not None and all(hasattr(x, "__float__") for x in values.flat):
        values = values.astype(float)
    if values.dtype.kind not in "fiub":
        description = "None" if raw is None else f"a {type(raw).__name__}"
        raise UnreadableOutputError(f"returned {description}, not real numbers")
    return values.astype(float).ravel()


def is_xarray(value: Any) -> bool:
    return any(get_package_name(str(ancestor.__module__)) == "xarray" for ancestor in type(value).__mro__)


def is_pandas(value: Any, ndim: int) -> bool:
    return hasattr(value, "iloc") and value.ndim == ndim


def convert_container(value: Any) -> Any:
    """Return a dict, Series or DataFrame with the labels of `value`. Any other value is returned unchanged."""
    if type(value) in _UNCONVERTED_TYPES or hasattr(value, "iloc"):
        return value
    if isinstance(value, np.ndarray | np.generic):
        return pandas.DataFrame(np.atleast_1d(value)) if value.dtype.names else value
    if is_xarray(value):
        return _convert_xarray(value)
    if isinstance(value, Mapping):
        return {key: convert_container(item) for key, item in value.items()}
    if get_package_name(str(type(value).__module__)) not in ("polars", "pyarrow", "narwhals"):
        return value
    if hasattr(value, "to_pydict"):  # narwhals does not accept a pyarrow RecordBatch.
        return pandas.DataFrame(value.to_pydict())
    if hasattr(value, "as_py"):
        return value.as_py()
    wrapped = narwhals.from_native(value, allow_series=True, pass_through=True)
    if isinstance(wrapped, narwhals.LazyFrame):
        wrapped = wrapped.collect()
    if isinstance(wrapped, narwhals.DataFrame):
        return pandas.DataFrame(wrapped.to_dict(as_series=False))
    if isinstance(wrapped, narwhals.Series):
        if wrapped.dtype == narwhals.Struct:
            return pandas.DataFrame(wrapped.to_list())
        return pandas.Series(wrapped.to_list(), name=wrapped.name or None)
    return value


def index_by_name(table: Any) -> Any:
    """Return the DataFrame `table` indexed by the text column that names its rows, if it has one."""
    text_columns = [label for label, column in table.items() if pandas.api.types.is_string_dtype(column)]
    candidates = [label for label in text_columns if str(label).lower() in _NAME_COLUMNS]
    if "term" in table.columns:
        candidates = ["term"]
    if not candidates and len(table) > 1 and pandas.api.types.is_integer_dtype(table.index):
        candidates = [label for label in text_columns if table[label].is_unique]
    return table.set_index(candidates[0]) if candidates else table


def get_text_coordinate(array: Any, dimension: Any) -> list[str] | None:
    """Return the text labels along one dimension of a DataArray, whether or not they are its index."""
    for name in (dimension, *array.coords):
        if name in array.coords and array[name].dims == (dimension,):
            labels = array[name].to_numpy().tolist()
            if all(isinstance(label, str) for label in labels):
                return labels
    return None


def _convert_xarray(value: Any) -> Any:
    if hasattr(value, "data_vars"):
        variables = {name: _convert_xarray(array) for name, array in value.data_vars.items()}
        if len(variables) == 1 and get_text_coordinate(value, next(iter(value.dims), None)):
            [(name, variable)] = variables.items()
            if is_pandas(variable, 1):
                return variable.to_frame(name)
        return variables
    if not value.ndim:
        return value.item()
    labels = {name: text for name in value.dims if (text := get_text_coordinate(value, name))}
    array = value.assign_coords(labels)
    if array.ndim > 2:
        array = array.squeeze()
    return array.to_pandas() if array.ndim <= 2 else array.to_series()
