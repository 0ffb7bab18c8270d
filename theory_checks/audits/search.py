"""Choose the scenarios to try, and shrink a counterexample. Hypothesis draws indices into each range's grid."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from itertools import product
from math import prod
from random import Random
from typing import Any

import hypothesis
import numpy as np
from hypothesis import Phase, strategies
from hypothesis.errors import NoSuchExample
from scipy.linalg import hadamard

from theory_checks.checks import AuditCheck
from theory_checks.models.axis import GRID, Axis, StrategyAxis
from theory_checks.models.strategies import HYPOTHESIS_SETTINGS, UnknownAnswer, isolate_hypothesis
from theory_checks.replications import Scenario
from theory_checks.simulation.context import Steps
from theory_checks.values import compute_digest

type Coordinates = tuple[float, ...]
"""n, then a value on each of the model's axes."""

_MAX_EXHAUSTIVE_COMBINATIONS = 100
# Hypothesis mixes constants from the user's modules into wider ranges, which would make the points depend on imports.
_INDICES = strategies.integers(0, GRID - 1)
MAX_SHRINK_CANDIDATES = 60
"""The most values of one strategy that are simulated during shrinking. It bounds the cost, and affects no verdict."""


def generate_scenarios(check: AuditCheck, seed: int, count: int) -> list[Scenario]:
    """Return earlier counterexamples, the simplest point and the corners, then drawn points up to `count`."""
    axes = get_axes(check)
    points: dict[Scenario, Coordinates] = {}

    def add_point(point: Coordinates) -> None:
        # A Scenario compares any values by content, and arrays cannot be hashed.
        points.setdefault(Scenario(None, tuple(zip(["n", *check.model.axes], point, strict=True))), point)

    for point in [tuple(axis.simplest for axis in axes), *_list_corners(axes)]:
        add_point(point)
    strategy_indices = [index for index, axis in enumerate(axes) if isinstance(axis, StrategyAxis)]
    combination_count = prod(len(axis.values) for axis in axes)
    is_listed = not strategy_indices and not any(axis.is_range for axis in axes)
    # Where there are only lists of values, the user expects every one to be tried.
    if combination_count <= _MAX_EXHAUSTIVE_COMBINATIONS and (combination_count <= count or is_listed):
        for point in product(*(axis.values for axis in axes)):
            add_point(point)
    value_count = min(max((len(axes[index].values) for index in strategy_indices), default=0), count)
    count = max(count, len(points) + 1)
    for step, indices in enumerate(_draw_spread_indices(seed, len(axes), 2 * count)):
        coordinates = [axis.at(index) for axis, index in zip(axes, indices, strict=True)]
        if step < value_count:  # The first points take each strategy's values in turn, so that each one is tried.
            for index in strategy_indices:
                coordinates[index] = axes[index].values[step * len(axes[index].values) // value_count]
        if step < value_count or len(points) < count:
            add_point(tuple(coordinates))
    return list(dict.fromkeys([*check.first_points, *(build_scenario(check, point) for point in points.values())]))


def generate_corner_scenarios(check: AuditCheck, planned: Sequence[Scenario]) -> list[Scenario]:
    """Return the scenarios that are tested in full beside a scan.

    They are earlier counterexamples, the corners, and enough of the `planned` scenarios to hold each listed value.
    """
    axes = get_axes(check)
    scenarios = [*check.first_points, *(build_scenario(check, corner) for corner in _list_corners(axes))]

    def list_values(scenario: Scenario) -> set[tuple[int, float]]:
        point = [scenario.n, *check.model.coordinates(scenario.theta).values()]
        indexed = enumerate(zip(axes, point, strict=True))
        return {(index, axis.get_fraction(value)) for index, (axis, value) in indexed if not axis.is_range}

    tested_values = set().union(*map(list_values, scenarios))
    for scenario in planned:
        if not list_values(scenario) <= tested_values:
            tested_values |= list_values(scenario)
            scenarios.append(scenario)
    return list(dict.fromkeys(scenarios))


def shrink_scenario(
    check: AuditCheck, scenario: Scenario, is_refuted: Callable[[Scenario], Steps[bool]], seed: int
) -> Steps[Scenario]:
    """Simplify one coordinate at a time, keeping each change at which the claim is still refuted."""
    point = [scenario.n, *check.model.coordinates(scenario.theta).values()]

    def replace_coordinate(index: int, value: Any) -> Scenario:
        return build_scenario(check, (*point[:index], value, *point[index + 1 :]))

    def is_refuted_at(index: int, value: Any) -> Steps[bool]:
        return is_refuted(replace_coordinate(index, value))

    # Irrelevant coordinates go first. Once another is at the edge of detection, their tests would be decided by chance.
    for index, axis in enumerate(get_axes(check)):
        is_simplifiable = not isinstance(axis, StrategyAxis) and len(axis.values) > 1
        if is_simplifiable and len(path := axis.get_shrink_path(point[index])) > 1:
            point[index] = path[0] if (yield from is_refuted_at(index, path[0])) else point[index]
    for index, axis in enumerate(get_axes(check)):
        if isinstance(axis, StrategyAxis):
            point[index] = yield from shrink_value(axis, point[index], partial(is_refuted_at, index), seed)
        elif len(axis.values) > 1:
            path = axis.get_shrink_path(point[index])
            candidates = [replace_coordinate(index, value) for value in path]
            point[index] = path[(yield from _find_first_refuted(candidates, is_refuted, seed))]
    return build_scenario(check, tuple(point))


def get_axes(check: AuditCheck) -> list[Axis]:
    return [check.sizes, *check.model.axes.values()]


def build_scenario(check: AuditCheck, point: Coordinates) -> Scenario:
    coordinates = dict(zip(check.model.axes, point[1:], strict=True))
    return check.create_scenario(max(int(point[0]), check.smallest_n), check.model.theta(coordinates))


def _find_first_refuted(
    candidates: Sequence[Scenario], is_refuted: Callable[[Scenario], Steps[bool]], seed: int
) -> Steps[int]:
    """Return the index of an early candidate that is refuted. The last one is known to be.

    Hypothesis cannot wait for a simulation, so its seeded search is run again after each answer that it lacked.
    """
    last_index = len(candidates) - 1
    if last_index == 0 or (yield from is_refuted(candidates[0])):
        return 0
    answers = {0: False, last_index: True}

    def get_answer(index: int) -> bool:
        if index not in answers:
            raise UnknownAnswer(index)
        return answers[index]

    indices = _INDICES.map(lambda index: min(index, last_index))
    while True:
        try:
            with suppress(NoSuchExample), isolate_hypothesis():
                return hypothesis.find(indices, get_answer, settings=HYPOTHESIS_SETTINGS, random=Random(seed))
            return last_index
        except UnknownAnswer as unknown:
            index = unknown.candidate
        answers[index] = yield from is_refuted(candidates[index])


@lru_cache(maxsize=64)
@isolate_hypothesis()
def _draw_spread_indices(seed: int, dimension_count: int, count: int) -> list[tuple[int, ...]]:
    """Hypothesis repeats coordinates on purpose, so take its draws in an order that spreads them out."""
    drawn: list[tuple[int, ...]] = []

    @hypothesis.seed(seed)
    @hypothesis.settings(HYPOTHESIS_SETTINGS, max_examples=count, phases=[Phase.generate])
    @hypothesis.given(strategies.tuples(*[_INDICES] * dimension_count))
    def collect_indices(indices: tuple[int, ...]) -> None:
        drawn.append(indices)

    collect_indices()
    grid = np.array(drawn)
    distances = np.minimum(grid, GRID - 1 - grid).sum(axis=1)
    ordered = []
    for _ in drawn:
        furthest = int(distances.argmax())
        ordered.append(drawn[furthest])
        distances = np.minimum(distances, np.abs(grid - grid[furthest]).sum(axis=1))
    return ordered


def _list_corners(axes: list[Axis]) -> list[Coordinates]:
    """Return every corner for up to three ranges, and beyond that a design in which every pair of extremes meets."""
    varying = [index for index, axis in enumerate(axes) if len(axis.values) > 1]
    design = hadamard(8)[:, [1, 2, 4, 7, 3, 5, 6]] if len(varying) <= 7 else hadamard(16)[:, 1:]
    corners = []
    for signs in design:
        high_indices = {index for index, sign in zip(varying, signs, strict=False) if sign < 0}
        corners.append(tuple(axis.high if index in high_indices else axis.low for index, axis in enumerate(axes)))
    return corners


def shrink_value(axis: StrategyAxis, value: Any, is_refuted: Callable[[Any], Steps[bool]], seed: int) -> Steps[Any]:
    """Return the simplest refuted value that Hypothesis reaches from `value`, which is known to be refuted.

    Hypothesis cannot wait for a simulation, so its seeded search is run again after each answer that it lacked.
    """
    shrink_example = axis.source.create_shrinker(axis.get_choices(value), seed)
    answers = {compute_digest(axis.source.name, value): True}
    for _ in range(MAX_SHRINK_CANDIDATES):
        try:
            shrink_example(answers)
            break
        except UnknownAnswer as unknown:
            example = unknown.candidate
        answers[example.digest] = yield from is_refuted(example.value)
        if answers[example.digest]:
            value = example.value
    return value
