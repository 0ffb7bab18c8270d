"""lifelines: regression and parametric fitters, and tests.

A fitter's interval is the normal one, at its own `alpha`. So the SE is read, which gives that interval at any level.
"""

from collections.abc import Collection
from typing import Any

from theory_checks.methods.columns import Output, read_attributes, read_parts


def read(result: Any, level: float, requested: Collection[str]) -> Output | None:
    if hasattr(result, "p_value"):
        return read_attributes(result, requested, pvalue="p_value", names=result.name)
    # The summary takes milliseconds.
    if hasattr(result, "standard_errors_") and "pvalue" not in requested:
        return read_attributes(result, requested, estimate="params_", se="standard_errors_")
    if "coef" not in (table := getattr(result, "summary", ())):
        return None
    labels = {"estimate": "coef", "se": "se(coef)"} | ({"pvalue": "p"} if "pvalue" in requested else {})
    return read_parts({column: table[label] for column, label in labels.items()})  # type: ignore[call-overload]
