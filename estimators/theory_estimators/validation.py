"""What counts as a sample or a parameter, and the error for everything else."""

from dataclasses import dataclass
from math import inf

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[np.float64]


class DataError(ValueError):
    """The data or the parameters do not allow what was asked for."""


@dataclass(frozen=True)
class Domain:
    """An interval of finite numbers, or the whole numbers in it."""

    description: str
    low: float = -inf
    high: float = inf
    closed: bool = False
    whole: bool = False

    def check(self, values: ArrayLike, name: str) -> Array:
        """The values as float64, or an error that shows one which does not belong."""
        array = as_floats(values, name)
        extremes = (array.min(), array.max()) if array.ndim else (array,)  # a NaN anywhere reaches both
        for extreme in map(float, extremes):
            if not -inf < extreme < inf:
                raise DataError(f"{name} must be finite, but found {extreme}")
            if not (self.low <= extreme <= self.high if self.closed else self.low < extreme < self.high):
                raise DataError(f"{name} must be {self.description}, but found {extreme}")
        if self.whole and (fractional := array != np.rint(array)).any():
            raise DataError(f"{name} must be {self.description}, but found {array[fractional][0]}")
        return array


REAL = Domain("finite")
POSITIVE = Domain("positive", low=0)
NON_NEGATIVE = Domain("zero or more", low=0, closed=True)
PROBABILITY = Domain("between 0 and 1", low=0, high=1, closed=True)
SAMPLE_SIZE = Domain("a whole number from 1 up", low=1, closed=True, whole=True)


def as_floats(values: ArrayLike, name: str) -> Array:
    if np.ma.is_masked(values):  # conversion would bring the hidden values back
        raise DataError(f"{name} must have no masked values")
    try:
        array = np.asarray(values)
        array = array.astype(np.float64, casting="unsafe" if array.dtype == object else "same_kind", copy=False)
    except (TypeError, ValueError) as error:
        raise DataError(f"{name} must be real numbers in a regular array: {error}") from error
    if array.size == 0:
        raise DataError(f"{name} must not be empty")
    return array


def as_samples(x: ArrayLike, axis: int, at_least: int = 1) -> Array:
    """A float64 view of the data with the observations along the last axis."""
    array = as_floats(x, "the data")
    if not -array.ndim <= axis < array.ndim:
        raise DataError(f"the data have shape {array.shape}, so there is no axis {axis} of observations")
    if array.shape[axis] < at_least:
        raise DataError(f"the sample is too short: {at_least} observations are needed, but found {array.shape[axis]}")
    return array if axis == -1 else np.moveaxis(array, axis, -1)
