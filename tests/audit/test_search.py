"""Axes, points and shrinking."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import theory_checks as tc
from theory_checks.audits.search import generate_scenarios, shrink_scenario
from theory_checks.models.axis import GRID, build_parameter_axis
from theory_checks.replications import Scenario
from theory_checks.simulation.context import run_steps

MAGNITUDES = st.floats(1e-12, 1e12)
ENDS = st.one_of(MAGNITUDES, MAGNITUDES.map(lambda x: -x), st.just(0.0))


def build_check(n=(2, 1000), **ranges):
    model = tc.model(lambda rng, n, **parameters: 0, **ranges)
    return tc.Audit(abs, model=model, target=lambda: 0, n=n, claims=["unbiased"]).plan().checks[0]


@settings(derandomize=True, database=None, deadline=None)
@given(ENDS, ENDS)
def test_a_range_is_covered_from_end_to_end_and_never_left(one, other):
    low, high = sorted([one, other])
    axis = build_parameter_axis("x", (low, high))
    reached = {axis.at(index) for index in range(GRID)}
    assert (min(reached), max(reached)) == (low, high)
    assert all(low <= x <= high for x in axis.get_shrink_path(high))


@pytest.mark.parametrize(("given", "simplest"), [((-5, 9), 0), ((1e-6, 1e6), 1), ((0.01, 0.99), 0.5), ((1.8, 3.5), 2)])
def test_the_simplest_value_comes_first(given, simplest):
    assert build_parameter_axis("x", given).at(0) == simplest


@pytest.mark.parametrize("seed", range(5))
def test_the_points_hold_every_corner_both_parities_and_the_middle_decades(seed):
    points = generate_scenarios(build_check(loc=(-1e8, 1e8), scale=(1e-6, 1e6)), seed, 25)
    corners = {Scenario.of(n, {"loc": loc, "scale": x}) for n in (2, 1000) for loc in (-1e8, 1e8) for x in (1e-6, 1e6)}
    assert len(points) == 25 and corners < set(points)
    assert {point.n % 2 for point in points} == {0, 1}
    assert any(10 < x.n < 300 and 1e-4 < x.theta["scale"] < 1e4 for x in points)


def test_every_listed_value_is_tried():
    assert len(generate_scenarios(build_check(n=[5, 10, 20, 40], x=list(range(10))), 0, 25)) == 40


@pytest.mark.parametrize(
    ("fails", "simplest"),
    [
        (lambda x: True, "n=2, scale=1"),
        (lambda x: x.n > 100, "n=101, scale=1"),
        (lambda x: x.theta["scale"] < 1e-3, "n=2, scale=0.0001"),
        (lambda x: x.n == 1000 and x.theta["scale"] == 1e-6, "n=1000, scale=1e-06"),
    ],
)
def test_shrinking_ends_at_a_round_point(fails, simplest):
    def is_refuted(scenario):
        yield from ()
        return fails(scenario)

    steps = shrink_scenario(build_check(scale=(1e-6, 1e6)), Scenario.of(1000, {"scale": 1e-6}), is_refuted, 0)
    assert str(run_steps(steps, None)) == simplest
