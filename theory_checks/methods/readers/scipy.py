"""scipy.stats: tests, the bootstrap and regression lines. A test's `statistic` is an estimate only where listed."""

from collections.abc import Collection
from functools import partial
from typing import Any

import numpy as np
from scipy import special

from theory_checks.methods.columns import AmbiguousOutputError, Output, read_attributes, read_parts
from theory_checks.methods.labels import require_level
from theory_checks.methods.readers.scipy_calls import ScipyCall, find_call
from theory_checks.replications import compute_wald_interval

_ESTIMATE_ATTRIBUTES = {
    "BinomTestResult": "statistic",
    "OddsRatioResult": "statistic",
    "RelativeRiskResult": "relative_risk",
    "TtestResult": "_estimate",
    "TukeyHSDResult": "statistic",
}


def read(result: Any, level: float, requested: Collection[str]) -> Output | None:
    match type(result).__name__:
        case "BootstrapResult":
            if "low" in requested:
                _require_call_level(result, level, "confidence_level of scipy.stats.bootstrap")
            low, high = result.confidence_interval
            return read_parts({"low": low, "high": high, "se": result.standard_error})
        case "LinregressResult":
            return None if {*requested} == {"pvalue"} else _read_linregress(result, level, requested)
        case "TheilslopesResult" if "low" in requested:
            return _read_theilslopes(result, level)
        case "SignificanceResult" if find_call(result):
            return read_attributes(result, requested, estimate="statistic", pvalue="pvalue")
        case _:
            return _read_test(result, level, requested)


def _read_test(result: Any, level: float, requested: Collection[str]) -> Output | None:
    kind = type(result).__name__
    method = getattr(result, "proportion_ci" if kind == "BinomTestResult" else "confidence_interval", None)
    if method is None and not hasattr(result, "correlation"):
        return None
    output = read_attributes(
        result,
        requested,
        estimate=_ESTIMATE_ATTRIBUTES.get(kind, "correlation"),
        se="_standard_error",
        pvalue="pvalue",
        interval=method and partial(method, confidence_level=level),
    )
    if output and kind == "DunnettResult":
        output.columns["estimate"] = np.ravel(result._mean_samples - result._mean_control)
    return output


def _require_call_level(result: Any, level: float, source: str) -> None:
    call = find_call(result)
    if call is None:
        raise AmbiguousOutputError(
            f"returned a {type(result).__name__} whose confidence level is not known. "
            f"Return tc.Estimate(interval=(low, high)), with the limits at level {level:g}"
        )
    require_level(call.level, level, source)


def _read_linregress(fit: Any, level: float, requested: Collection[str]) -> Output:
    """The one p-value tests both the slope and the correlation. The interval uses t, with n - 2 degrees of freedom."""
    estimate = np.array([fit.slope, fit.intercept, fit.rvalue])
    se = np.array([fit.stderr, fit.intercept_stderr, np.full_like(fit.stderr, np.nan)])
    parts = {"estimate": estimate}
    if "se" in requested:
        parts["se"] = se
    if "low" in requested:
        sample_size = (find_call(fit) or ScipyCall()).sample_size
        parts |= compute_wald_interval(estimate, se, special.stdtrit(sample_size - 2, (1 + level) / 2))
    if "pvalue" in requested:
        parts["pvalue"] = np.array([fit.pvalue, np.full_like(fit.pvalue, np.nan), fit.pvalue])
    output = read_parts(parts, ["slope", "intercept", "rvalue"])
    output.not_returned = output.list_cells("low", "high") | {("pvalue", 1), ("se", 2)}
    return output


def _read_theilslopes(fit: Any, level: float) -> Output:
    if not np.isnan(fit.slope):
        _require_call_level(fit, level, "alpha of scipy.stats.theilslopes")
    parts = {"estimate": [fit.slope, fit.intercept], "low": [fit.low_slope, np.nan], "high": [fit.high_slope, np.nan]}
    output = read_parts(parts, ["slope", "intercept"])
    output.not_returned = frozenset({("low", 1), ("high", 1)})
    return output
