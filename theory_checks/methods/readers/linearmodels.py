"""linearmodels: instrumental-variable, panel, system and factor models, and their tests."""

from collections.abc import Collection
from typing import Any

from theory_checks.methods.columns import Output, read_attributes


def read(result: Any, level: float, requested: Collection[str]) -> Output | None:
    def interval() -> Any:
        return result.conf_int(level=level).to_numpy().T

    return read_attributes(
        result,
        requested,
        estimate="params",
        se="std_errors",
        pvalue="pvalues" if hasattr(result, "params") else "pval",
        interval=interval if hasattr(result, "conf_int") else None,
    )
