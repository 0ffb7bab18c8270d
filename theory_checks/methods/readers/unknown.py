"""An object from no library that we know. Its attributes are read, and its methods are never called.

The same method takes 0.05 in one library and 0.95 in the next.
"""

from collections.abc import Collection
from typing import Any

import numpy as np

from theory_checks.methods.columns import AmbiguousOutputError, Output, read_attributes
from theory_checks.methods.labels import find_limit_labels

_LIKELY_NAMES = {
    "": ("params", "params_", "estimate", "coef", "coef_", "effect", "value"),
    "se=": ("bse", "se", "std_errors", "std_err", "stderr", "standard_error"),
    "interval=": ("conf_int", "confidence_interval", "confint", "interval"),
    "pvalue=": ("pvalues", "pvalue", "p_value", "pval"),
}


def read(result: Any, level: float, requested: Collection[str]) -> Output | None:
    limits = getattr(result, "confidence_interval", result)
    if hasattr(limits, "low") and hasattr(limits, "high"):
        limits = limits.low, limits.high
    elif limits is result or callable(limits):
        limits = None
    if limits is None and "low" in requested and hasattr(result, "params"):
        limits = _find_limit_attributes(result, level)
    has_method = hasattr(result, "conf_int") or hasattr(result, "confidence_interval")
    is_fit = hasattr(result, "params")
    # A fit's SE would give a normal interval, which would be judged in place of its own.
    if has_method and limits is None and "low" in requested and (hasattr(result, "bse") or "pvalue" not in requested):
        raise _refusal(result, "whose way of asking for an interval is not known")
    are_numbers = result is None or np.iterable(result) or hasattr(result, "__float__") or np.isscalar(result)
    if are_numbers and not (is_fit or limits is not None or ("pvalue" in requested and hasattr(result, "pvalue"))):
        return None
    output = read_attributes(
        result,
        requested,
        estimate="params",
        se="bse",
        pvalue="pvalues" if is_fit else "pvalue",
        interval=None if limits is None else lambda: limits,
    )
    if output is None and not hasattr(result, "__array__"):
        raise _refusal(result, "which has no reader")
    return output


def _find_limit_attributes(result: Any, level: float) -> tuple[Any, Any] | None:
    """Return the limits in attributes such as `ci_lower` and `ci_upper`, or in one such as `ci`."""
    names = [name for name in dir(result) if not name.startswith("_")]
    values = [getattr(result, name) for name in find_limit_labels(names, level)]
    if not values or any(value is None for value in values):
        return None
    if len(values) == 2 and not any(map(callable, values)):
        return values[0], values[1]
    if np.shape(values[0]) in ((2,), (1, 2)):
        low, high = np.ravel(values[0])
        return low, high
    raise _refusal(result, "whose way of asking for an interval is not known")


def _refusal(result: Any, reason: str) -> AmbiguousOutputError:
    """An error that suggests a `tc.Estimate` call, guessed from the object's attributes."""
    has = set(dir(result))
    found = {key: name for key, names in _LIKELY_NAMES.items() for name in reversed(names) if name in has}
    parts = [f"{key}fit.{x}{'(...)' if callable(getattr(type(result), x, None)) else ''}" for key, x in found.items()]
    parts = parts if "" in found else ["value", *(parts or ["se=...", "interval=(low, high)", "pvalue=..."])]
    line = f"tc.Estimate({', '.join(parts)})"
    return AmbiguousOutputError(
        f"returned a value of type {type(result).__name__}, {reason}. Say what it holds, as in: return {line}"
    )
