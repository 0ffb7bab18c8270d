"""Batched functions of the samples, as methods."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from theory_checks.arrays import Array
from theory_checks.introspection import describe_exception
from theory_checks.methods.method import Draws, Method
from theory_checks.replications import Failure, Fits
from theory_checks.theorems.truth import Truth, get_truth
from theory_reports.failures import FailureKind


@dataclass(frozen=True)
class Formula(Method):
    """`function(x, truth)`, with one sample in each row of x."""

    function: Callable[[Array, Truth], Any]
    is_estimator = batched = True

    def __call__(self, draws: Draws) -> Fits:
        try:
            values = self.function(draws.samples, get_truth(draws.model, draws.scenario))
            return values if isinstance(values, Fits) else Fits.of(values)
        except Exception as error:
            return Fits.failed(
                len(draws.samples),
                Failure(FailureKind.RAISED, f"raised {describe_exception(error)}", type(error).__name__),
            )


@dataclass(frozen=True)
class Derived(Method):
    """`function(estimates, x, truth)`, where the estimates are another method's, one row for each sample."""

    source: Method = field()
    function: Callable[[Array, Array, Truth], Any]
    is_estimator = True

    @property
    def batched(self) -> bool:  # type: ignore[override]
        return self.source.batched

    def __call__(self, draws: Draws) -> Fits:
        fits = draws.fits
        assert fits
        if fits.incidents and not np.isfinite(fits.column()).all():
            return replace(fits, columns={})
        derived = Formula(lambda x, truth: self.function(fits.column(), x, truth))(draws)
        return replace(derived, incidents=fits.incidents | derived.incidents)


def times(source: Method, factor: Callable[[int], float]) -> Derived:
    """A multiple, depending on n, of another estimator."""
    return Derived(source, lambda estimates, x, truth: factor(truth.n) * estimates)
