"""The exact coverage of an interval for a count, at every value of the parameter in its range."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from decimal import Context, Decimal
from typing import NamedTuple

import numpy as np
from scipy import optimize

from theory_checks.arrays import Array
from theory_checks.claims.claim import Diagnostics, ScenarioContext
from theory_checks.claims.coverage import Coverage
from theory_checks.claims.figures import round_values
from theory_checks.errors import ModelError, NotApplicableError
from theory_checks.inference.look import Look
from theory_checks.models.iid import Sums
from theory_checks.models.target import Target
from theory_checks.replications import Replications, Scenario
from theory_reports.document import Figure, Measure, Series

_DIGITS = Context(prec=9)
"""A point is printed with ten digits, so one that is rounded to nine can be typed in again."""
_GRID_SIZE = 200
_MAX_DRAWN = 1000


@dataclass(frozen=True)
class Sweep:
    """An exact calculation over the whole range of one parameter."""

    extremes: list[Scenario]
    """The scenarios where the claim is furthest from holding."""
    diagnostics: Diagnostics


class _Curve(NamedTuple):
    """At each value of the parameter: the chance that the interval covers the truth, or lies above it or below it."""

    values: Array
    coverage: Array
    above: Array
    below: Array


def sweep_coverage(claim: Coverage, table: Replications, sums: Sums, context: ScenarioContext) -> Sweep | None:
    """Find the lowest coverage from a table with a row for each sum, and for a two-sided claim every extreme."""
    table = Look.from_table(table, claim.columns, 0, context.settings).table
    if not len(table):
        return None
    name = sums.parameter
    extremes = []
    diagnostics = Diagnostics()
    series = []
    for index, estimand in enumerate(table.estimands):
        curve = _compute_curve(table, index, claim.target, sums, context)
        min_coverage = curve.coverage.min()
        lowest = _build_scenario(context, name, curve.values[curve.coverage.argmin()])
        extremes.append(lowest)
        for chances in (curve.coverage, curve.above, curve.below) if claim.two_sided else ():
            extremes += [_build_scenario(context, name, x) for x in curve.values[[chances.argmin(), chances.argmax()]]]
        subject = f"the coverage of {estimand}" if estimand else "the coverage"
        hint = (
            f"Over every {name} from {context.model.axes[name]}, {subject} is lowest at {lowest}: {min_coverage:.2%}."
        )
        diagnostics.hints.append(hint)
        measure = Measure(name="lowest-coverage", value=min_coverage, mcse=0, where=lowest.where(), component=estimand)
        diagnostics.measures.append(measure)
        series += _build_series(curve, context.settings.level, estimand or "")
    title = f"The exact coverage at n={context.scenario.n}"
    diagnostics.figures.append(Figure(id="every-value", title=title, x_label=name, y_label="Coverage", series=series))
    return Sweep(extremes, diagnostics)


def _build_scenario(context: ScenarioContext, parameter: str, value: float) -> Scenario:
    return Scenario.of(context.scenario.n, context.scenario.theta | {parameter: float(value)})


def _compute_curve(table: Replications, index: int, target: Target, sums: Sums, context: ScenarioContext) -> _Curve:
    """Return one estimand's curve, on a fine grid and on both sides of each jump."""

    def get_truth(value: float) -> float:
        try:
            return target.at(_build_scenario(context, sums.parameter, value))[index]
        except NotApplicableError, ModelError:
            return np.nan

    get_allowance = context.settings.get_allowance
    axis = context.model.axes[sums.parameter]
    low = table.values(column="low")[index]
    high = table.values(column="high")[index]
    ends = np.unique([low - get_allowance(low), high + get_allowance(high)])
    jumps = _bracket_crossings(get_truth, np.array(axis.values), ends)
    grid = np.linspace(axis.low, axis.high, _GRID_SIZE)
    values = np.unique(np.clip([*axis.values, *grid, *jumps], axis.low, axis.high))
    # These have a row for each value, and broadcast over a column for each sum.
    truths = np.array([get_truth(value) for value in values])[:, None]
    weights = sums.compute_probabilities(context.scenario.n, values)[:, table.numbers]
    is_usable = np.isfinite(truths[:, 0]) & weights.any(axis=1)

    def compute_probability(event: Array) -> Array:
        return (weights * event).sum(axis=1)[is_usable] / weights.sum(axis=1)[is_usable]

    above = compute_probability(low - get_allowance(truths) > truths)
    below = compute_probability(high + get_allowance(truths) < truths)
    return _Curve(values[is_usable], 1 - above - below, above, below)


def _build_series(curve: _Curve, level: float, panel: str) -> list[Series]:
    drawn = np.union1d(np.linspace(0, len(curve.values) - 1, _MAX_DRAWN).astype(int), [curve.coverage.argmin()])
    x = round_values(curve.values[drawn])
    y = round_values(curve.coverage[drawn])
    return [
        Series(label="Coverage", mark="line", x=x, y=y, panel=panel),
        Series(label="Nominal level", mark="exact", x=[x[0], x[-1]], y=[level] * 2, panel=panel),
    ]


def _bracket_crossings(truth: Callable[[float], float], grid: Array, ends: Array) -> Iterator[float]:
    """The values just before and after each place where the truth crosses an interval's end, and coverage jumps."""
    gaps = np.array([truth(x) for x in grid])[:, None] - ends
    for cell, end in zip(*np.nonzero(gaps[:-1] * gaps[1:] <= 0), strict=True):
        try:
            crossing = optimize.brentq(lambda x, end=end: truth(x) - ends[end], *grid[cell : cell + 2], xtol=1e-300)
        except ValueError, RuntimeError:  # The truth has a pole or a step here, and crosses nothing.
            continue
        yield float(_DIGITS.next_minus(Decimal(crossing * (1 - 1e-11))))
        yield float(_DIGITS.next_plus(Decimal(crossing * (1 + 1e-11)))) or 1e-12
