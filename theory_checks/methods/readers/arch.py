"""arch: volatility models, cointegrating regressions and tests."""

from collections.abc import Collection
from typing import Any

from theory_checks.methods.columns import AmbiguousOutputError, Output, read_attributes


def read(result: Any, level: float, requested: Collection[str]) -> Output | None:
    if not hasattr(result, "params"):
        return read_attributes(result, requested, pvalue="pval" if hasattr(result, "pval") else "pvalue")
    if not hasattr(result, "conf_int"):
        return read_attributes(result, requested, estimate="params", se="std_errors", pvalue="pvalues")
    if result.scale != 1:
        raise AmbiguousOutputError(
            "returned a fit to rescaled data, whose parameters are in other units. Pass rescale=False"
        )
    return read_attributes(
        result,
        requested,
        estimate="params",
        se="std_err",
        pvalue="pvalues",
        interval=lambda: result.conf_int(alpha=1 - level).to_numpy().T,
    )
