"""Equations that hold on every sample."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self, cast

import numpy as np
from numpy.typing import ArrayLike

from theory_checks.claims.claim import Claim, EverySampleRule, Rule, ScenarioContext
from theory_checks.claims.shared.gaps import compute_data_rounding
from theory_checks.inference.effects import Effect
from theory_checks.inference.intervals import Interval
from theory_checks.inference.look import Look
from theory_checks.methods.method import Method
from theory_checks.methods.statistics import Magnitude
from theory_checks.replications import ESTIMATOR, Fits
from theory_checks.settings import Thresholds
from theory_checks.theorems.bundled import Bundled
from theory_checks.theorems.formulas import Derived, Formula


class Sides(NamedTuple):
    """The two sides of an equation, and the unit of their gap. They broadcast, with samples along the first axis."""

    actual: ArrayLike
    expected: ArrayLike
    unit: ArrayLike = 1.0


Equations = dict[str, Sides]
"""By the name of the actual side."""


@dataclass(frozen=True, eq=False)
class Identities(Claim):
    """`equations(x, truth)` hold on every sample. Given an estimator, they are `equations(estimates, x, truth)`."""

    equations: Callable[..., Equations]
    estimator: Method | None = None
    tolerance: float = 1e-6
    """In each equation's unit."""
    trusts_family: bool = False
    """The equations use the family's likelihood, so check that first and do not blame the estimator for it."""
    rule: Rule = EverySampleRule(early_looks=())

    @cached_property
    def gaps(self) -> Method:
        if self.estimator is None:
            return Formula(lambda x, t: _largest_gaps(self.equations(x, t), len(x)))
        return Derived(self.estimator, lambda fit, x, t: _largest_gaps(self.equations(fit, x, t), len(x)))

    def bind(self, context: ScenarioContext, pilots: Sequence[Look]) -> Self:
        if self.trusts_family:
            context.derive(cast(Bundled, context.model).require_sound, context.scenario)
        return self

    def get_methods(self) -> dict[str, Method]:
        return {ESTIMATOR: self.gaps, "magnitude": Magnitude()}

    def compute_effects(self, look: Look) -> list[Effect]:
        forgiven, effects = compute_data_rounding(look) + look.settings.rtol, []
        thresholds = Thresholds(self.tolerance, self.tolerance)
        for name in (name for name in look.table.fits[ESTIMATOR].columns if name != "estimate"):
            gaps, actual, expected = look.table.values(column=name)
            row = int((gaps - forgiven).argmax())
            size = Interval.exactly(max(gaps[row] - forgiven[row], 0))
            detail = f"one sample gives {actual[row]:.9g}, where {expected[row]:.9g} was expected"
            effects.append(Effect("relative gap", size, "", thresholds, detail, "above", name, row=row))
        return effects


def few_samples(count: int = 3) -> EverySampleRule:
    """The rule for slow equations: few scenarios, with `count` samples in each."""
    return EverySampleRule(min_per_scenario=count, min_total=0, early_looks=(), is_asymptotic=True)


def _largest_gaps(equations: Equations, rows: int) -> Fits:
    """For each equation and sample: the gap in the entry that is furthest off, and that entry's two sides."""
    columns = {"estimate": np.zeros((rows, 1))}
    for name, sides in equations.items():
        actual, expected, unit = np.broadcast_arrays(*(np.array(side, dtype=float, ndmin=1) for side in sides))
        gaps = np.where(actual == expected, 0, np.abs((actual - expected) / unit))
        table = np.stack([np.where(np.isnan(gaps), np.inf, gaps), actual, expected], axis=-1).reshape(len(gaps), -1, 3)
        columns[name] = np.broadcast_to(table[np.arange(len(table)), table[..., 0].argmax(axis=1)], (rows, 3))
    return Fits(rows, columns)
