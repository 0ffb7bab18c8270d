"""Detect samples that floating-point rounding, underflow or overflow has distorted."""

from contextlib import suppress
from math import sqrt
from typing import Any

import numpy as np

from theory_checks.arrays import Array, extract_variables
from theory_checks.models.generated import Generated
from theory_checks.models.iid import Iid
from theory_checks.models.model import Model, Samples
from theory_checks.replications import Scenario

PROBE_VALUE_COUNT = 2000
"""An event of probability 0.005 is missed in this many values with probability 4e-5."""
MIN_VALUE_COUNT = 2
"""The fewest values that have a spread."""
MIN_MAGNITUDE = 1e-150
MAX_MAGNITUDE = 1e150
"""Between these limits, a value's square and a sum of 1e7 squares are normal float64 numbers."""
MAX_RELATIVE_SPACING = 0.25
"""The spacing h of floats, relative to the spread. Rounding adds h²/12 to a variance, which is 0.5% here."""
MAX_SPACING_PER_SE = 0.005
"""The spacing of floats, relative to the standard error of a mean. It equals the default tolerance of a bias."""
MAX_EXACT_INTEGER = 2.0**53
SATURATION_WIDTH = 1e-12
SATURATION_COUNT = 5
"""This many distinct values within SATURATION_WIDTH (relative) of a tied extreme show that the ties are rounding."""
NOISE_GAIN = 1e100
"""Makes visible any noise that is larger than 1e-116 of the value to which it is added."""

_ADVICE = "Centre or rescale the data, or narrow the parameter ranges"


def detect_lost_spread(model: Model, samples: Samples) -> str:
    """Describe why no variable in `samples` keeps its spread, so that no verdict is valid. Empty if one does."""
    variables = _pool_variables(samples)
    if not (isinstance(model, Iid) and not model.distribution.discrete):
        variables = [values for values in variables if values.min() < values.max()]
    variables = [values for values in variables if len(values) >= MIN_VALUE_COUNT]
    descriptions = [_describe_rounding(values, MAX_RELATIVE_SPACING) for values in variables]
    return descriptions[0] if descriptions and all(descriptions) else ""


def detect_distortion(model: Model, scenario: Scenario, samples: Samples) -> str:
    """Describe a distortion of any variable in `samples` that could refute a true claim. Empty if there is none."""
    for index, values in enumerate(_pool_variables(samples)):
        magnitudes = np.abs(values[values != 0].astype(float))
        if magnitudes.min(initial=1) < MIN_MAGNITUDE:
            return f"the data underflow in float64: they include {magnitudes.min():.3g}. {_ADVICE}"
        if magnitudes.max(initial=1) > MAX_MAGNITUDE:
            return f"the data overflow in float64 when squared: they include {magnitudes.max():.3g}. {_ADVICE}"
        if values.min() == values.max() and not _is_rounded_to_constant(model, scenario, index, values[0]):
            continue
        if description := _describe_rounding(values, MAX_SPACING_PER_SE / sqrt(scenario.n)):
            return description
        if description := _describe_saturation(values):
            return description
    return ""


def _pool_variables(samples: Samples) -> list[Array]:
    """Return each variable's finite values, pooled over `samples`."""
    if isinstance(samples, np.ndarray):
        return [samples[:, :PROBE_VALUE_COUNT].ravel()[:PROBE_VALUE_COUNT]]
    by_variable = zip(*map(extract_variables, samples), strict=False)
    pooled = (np.concatenate([values[:PROBE_VALUE_COUNT] for values in parts]) for parts in by_variable)
    finite = (values[np.isfinite(values)] for values in pooled)
    return [values for values in finite if values.size]


def _describe_rounding(values: Array, max_relative_spacing: float) -> str:
    dtype = values.dtype if values.dtype.kind == "f" else np.dtype(float)
    numbers = values.astype(float)
    median = np.median(numbers)
    spread = np.abs(numbers - median).mean()
    spacing = float(np.spacing(dtype.type(abs(median))))
    if spacing > max_relative_spacing * spread:
        return (
            f"the data's spread is lost to rounding: it is {spread:.3g}, and {dtype} values near {median:.3g} are "
            f"{spacing:.3g} apart. {_ADVICE}"
        )
    if spread < MIN_MAGNITUDE:
        return f"the data underflow in float64 when squared: their spread is {spread:.3g}. {_ADVICE}"
    return ""


def _describe_saturation(values: Array) -> str:
    if values.dtype.kind != "f":
        return ""
    distinct, counts = np.unique(values, return_counts=True)
    for index in (0, -1):
        extreme = distinct[index]
        neighbour_count = np.isclose(distinct, extreme, rtol=SATURATION_WIDTH, atol=0).sum()
        if counts[index] > 1 and neighbour_count > SATURATION_COUNT:
            share = counts[index] / len(values)
            return f"{share:.1%} of the data are rounded to exactly {extreme:g} in {values.dtype}. {_ADVICE}"
    return ""


def _is_rounded_to_constant(model: Model, scenario: Scenario, index: int, value: Any) -> bool:
    """Distinguish continuous noise that rounding removed from a constant or a rare event, by amplifying the noise."""
    if abs(float(value)) >= MAX_EXACT_INTEGER:
        return True
    if not isinstance(model, Generated) or not value:
        return False
    rng = _AmplifiedGenerator(np.random.SFC64(0))
    with suppress(Exception), np.errstate(all="ignore"):  # The generator need not accept noise of that size.
        values = _pool_variables(model.draw(rng, scenario, 4))[index]
        return bool(len(np.unique(values)) == len(values) > 1)
    return False


class _AmplifiedGenerator(np.random.Generator):
    """Multiplies the scale of the common continuous distributions by NOISE_GAIN."""

    def normal(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        return super().normal(loc, np.multiply(scale, NOISE_GAIN), size)

    def exponential(self, scale: Any = 1.0, size: Any = None) -> Any:
        return NOISE_GAIN * super().exponential(scale, size)

    def standard_normal(self, *arguments: Any, **options: Any) -> Any:
        return NOISE_GAIN * super().standard_normal(*arguments, **options)

    def standard_t(self, *arguments: Any, **options: Any) -> Any:
        return NOISE_GAIN * super().standard_t(*arguments, **options)

    def uniform(self, *arguments: Any, **options: Any) -> Any:
        return NOISE_GAIN * super().uniform(*arguments, **options)

    def random(self, *arguments: Any, **options: Any) -> Any:
        return NOISE_GAIN * super().random(*arguments, **options)
