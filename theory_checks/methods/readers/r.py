"""R: its tests, and its models with `coef` and `vcov`."""

from collections.abc import Collection
from typing import Any

import numpy as np
from scipy import special

from theory_checks.methods.columns import AmbiguousOutputError, Output, read_attributes
from theory_checks.methods.r.values import RModel, RTest
from theory_checks.replications import compute_wald_interval


def read(result: Any, level: float, requested: Collection[str]) -> Output | None:
    def own_interval() -> Any:
        if "low" in requested and result.level is not None and not np.isclose(result.level, level):
            raise AmbiguousOutputError(
                f"returned an interval with conf.level = {result.level:g}, but level is {level:g}"
            )
        return result.interval

    def from_se() -> Any:
        return compute_wald_interval(result.estimate, result.se, special.stdtrit(result.df, (1 + level) / 2)).values()

    if isinstance(result, RTest):
        interval = None if result.interval is None else own_interval
    elif isinstance(result, RModel):
        interval = None if result.se is None else from_se
    else:
        return None
    output = read_attributes(
        result, requested, estimate="estimate", se="se", pvalue="pvalue", interval=interval, names=result.names
    )
    if output and isinstance(result, RModel):
        output.not_returned = output.list_cells("low", "high")
    return output
