"""statsmodels: fits, contrasts and marginal effects. Its tests have a plain `pvalue`."""

from collections.abc import Collection
from functools import partial
from typing import Any

import numpy as np

from theory_checks.methods.columns import Output, read_attributes


def read(result: Any, level: float, requested: Collection[str]) -> Output | None:
    interval = partial(_interval, result, level) if hasattr(result, "conf_int") else None
    if getattr(result, "effect", None) is not None and hasattr(result, "sd"):
        return read_attributes(result, requested, estimate="effect", se="sd", pvalue="pvalue", interval=interval)
    if np.ndim(getattr(result, "margeff", 0)) == 1:
        return read_attributes(
            result, requested, estimate="margeff", se="margeff_se", pvalue="pvalues", interval=interval
        )
    # A rolling fit lays out its intervals in a way of its own.
    if not hasattr(result, "params") or "Rolling" in type(result).__name__:
        return None
    names = getattr(getattr(getattr(result, "model", None), "data", None), "param_names", None)
    output = read_attributes(
        result, requested, estimate="params", se="bse", pvalue="pvalues", interval=interval, names=names
    )
    if output and hasattr(result, "cov_re_unscaled"):
        _rescale_variances(output, result)
    return output


def _interval(result: Any, level: float) -> Any:
    limits = np.asarray(result.conf_int(alpha=1 - level))
    shape = np.shape(getattr(result, "params", ()))
    if len(shape) == 2:
        # With several equations, `params` has a column for each, but `conf_int` gives them one after another.
        return limits.reshape(shape[1], shape[0], 2).T
    return limits.T


def _rescale_variances(output: Output, mixed: Any) -> None:
    """MixedLM's `params`, `bse` and `conf_int` give "Group Var" divided by the residual variance, `scale`.

    `bse_re`, which the summary shows, is not used: it multiplies `bse` by the square root of `scale`.
    """
    for column in output.columns.keys() - {"pvalue"}:
        output.columns[column][mixed.k_fe :] *= mixed.scale
