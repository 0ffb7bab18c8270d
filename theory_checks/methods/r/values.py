"""Python's values as R's, and R's as Python's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special
lazy import pandas

from theory_checks.arrays import Array
from theory_checks.methods.r.serialization import DOUBLE, INTEGER, LIST, LOGICAL, NA_DOUBLE, NA_INTEGER, TEXT, Vector


@dataclass(frozen=True)
class RTest:
    """An `htest`. What the test does not give is None."""

    names: list[str] | None
    estimate: float | None
    se: float | None
    interval: Array | None
    level: float | None
    pvalue: float | None


@dataclass(frozen=True)
class RModel:
    """A model's coefficients, with the SEs from `vcov`. `df` is infinite where its tests are z tests."""

    names: list[str] | None
    estimate: Array
    se: Array | None
    df: float

    @property
    def pvalue(self) -> Array | None:
        return None if self.se is None else 2 * special.stdtr(self.df, -np.abs(self.estimate / self.se))


class RInterval(np.ndarray):
    """Two limits with R's attribute `conf.level`. An array derived from it has no level."""

    level: float | None = None


def r_list(values: Sequence[Any], names: Sequence[Any] = ()) -> Vector:
    return Vector(LIST, [_to_r(x) for x in values], {"names": _text(names)} if len(names) else {})


def _to_r(value: Any) -> Vector | None:
    if value is None or isinstance(value, Vector):
        return value
    if isinstance(value, str):
        return _text([value])
    if isinstance(value, Mapping):
        return r_list(list(value.values()), list(value))
    if isinstance(value, list | tuple) and not all(x is None or np.isscalar(x) for x in value):
        return r_list(value)
    if hasattr(value, "iloc") and value.ndim == 2:
        frame = r_list([column for _, column in value.items()], value.columns)
        frame.attributes |= {"class": _text(["data.frame"]), "row.names": Vector(INTEGER, [NA_INTEGER, -len(value)])}
        return frame
    if hasattr(value, "columns"):
        raise TypeError(f"R cannot be given a {type(value).__module__.partition('.')[0]} table. Convert it to pandas")
    if hasattr(getattr(value, "dtype", None), "categories"):
        values = getattr(value, "array", value)
        classes = _text(["ordered", "factor"] if values.ordered else ["factor"])
        codes = np.where(values.codes < 0, NA_INTEGER, values.codes.astype(np.int32) + 1)
        return Vector(INTEGER, codes, {"levels": _text(values.categories), "class": classes})
    array = np.asarray(value, object if isinstance(value, list | tuple) else None)
    # To pandas NaN is a missing value, and to numpy it is a number.
    missing = np.asarray(value.array.isna()) if hasattr(value, "iloc") else np.ma.getmask(value)
    vector = _atomic(array.ravel("F"), np.ravel(missing, "F"))
    if array.ndim > 1:
        vector.attributes["dim"] = Vector(INTEGER, array.shape)
    return vector


def _atomic(values: Any, missing: Any) -> Vector:
    """Whole numbers become doubles, since R's integers overflow at 2³¹."""
    if values.dtype.kind in "OUT":
        missing = missing | np.array([x is None for x in values], bool)
        present = values[~missing].tolist()
        if present and all(isinstance(x, str) for x in present):
            return Vector(TEXT, np.where(missing, None, values.astype(object)))
        values = np.zeros(len(values), np.array(present).dtype)
        values[~missing] = present
    if values.dtype.kind == "b":
        return Vector(LOGICAL, np.where(missing, NA_INTEGER, values.astype(np.int32)))
    if values.dtype.kind not in "fiu":
        raise TypeError(f"R can be given numbers, logicals, text and factors, but not values such as {values[:1]}")
    if values.dtype.kind != "f" and np.any((values > 2**53) | (values < -(2**53))):
        raise TypeError("R cannot hold a whole number beyond 2⁵³ exactly")
    return Vector(DOUBLE, np.where(missing, NA_DOUBLE, values) if missing.any() else values)


def _text(values: Any) -> Vector:
    return Vector(TEXT, [str(x) for x in values])


def from_r(value: Any) -> Any:
    """From the forms that `plain` in server.R makes."""
    match value:
        case [["interval"], values, level]:
            interval = values.view(RInterval)
            interval.level = _only(level)
            return interval
        case [["vector"], values, None]:
            return values if len(values) != 1 else _only(values)
        case [["vector"], values, names]:
            return _pandas().Series(values, names)
        case [["array"], values, shape, rows, columns]:
            array = np.reshape(values, shape.astype(int), order="F")
            return _pandas().DataFrame(array, rows, columns) if rows or columns else array
        case [["table"], values, names, rows]:
            return _pandas().DataFrame(dict(enumerate(values)), rows).set_axis(names, axis=1)
        case [["list"], values, None]:
            return tuple(map(from_r, values))
        case [["list"], values, names]:
            return dict(zip(names, map(from_r, values), strict=True))
        case [["test"], names, estimate, se, interval, level, pvalue]:
            return RTest(names, _only(estimate), _only(se), interval, _only(level), _only(pvalue))
        case [["model"], names, estimate, se, df]:
            return RModel(names, estimate, se, _only(df))
    return None


def _only(values: Any) -> Any:
    return None if values is None else values[0] if isinstance(values, list) else values.item()


def _pandas() -> Any:
    """It is slow to import, and most functions return plain numbers."""
    return pandas
