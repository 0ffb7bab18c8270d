"""Intervals, and the rule that turns one into an outcome."""

import numpy as np
import pytest
from scipy import stats

from theory_checks.inference.effects import Effect, Outcome, ScenarioResult
from theory_checks.inference.intervals import (
    Interval,
    compute_hill_index,
    compute_proportion_interval,
    compute_quantile_interval,
)
from theory_checks.inference.look import ReliabilityWarning
from theory_checks.inference.verdict import count_suspects
from theory_checks.replications import Scenario
from theory_checks.settings import Settings, Thresholds

THRESHOLDS = Thresholds(0.005, 0.05)


@pytest.mark.parametrize(
    ("low", "high", "side", "outcome"),
    [
        (-0.04, 0.04, "both", "holds"),
        (-0.04, 0.06, "both", "undecided"),
        (-0.02, -0.01, "both", "suspect"),
        (-0.5, -0.4, "above", "holds"),
        (-0.5, -0.4, "below", "suspect"),
        (0.4, 0.5, "below", "holds"),
    ],
)
def test_the_tolerance_is_tested_before_the_margin(low, high, side, outcome):
    assert Effect("bias", Interval((low + high) / 2, low, high), "sd", THRESHOLDS, side=side).outcome == outcome


@pytest.mark.parametrize("size", [0, 1])
def test_a_reliability_warning_blocks_both_verdicts(size):
    assert (
        Effect("bias", Interval.exactly(size), "sd", THRESHOLDS, warning=ReliabilityWarning("heavy")).outcome
        == "undecided"
    )


def test_a_larger_tolerance_takes_the_margin_with_it():
    assert Settings(tolerance=0.105).resolve_thresholds(THRESHOLDS).margin == pytest.approx(0.15)
    assert Settings(margin=0.001).resolve_thresholds(THRESHOLDS).tolerance < 0.001


@pytest.mark.parametrize("hits", [0, 7, 50])
def test_the_proportion_interval_is_clopper_pearson(hits):
    actual, expected = compute_proportion_interval(hits, 50, 1e-4), stats.binomtest(hits, 50).proportion_ci(1 - 1e-4)
    assert (actual.low, actual.high) == pytest.approx(tuple(expected), abs=1e-9)


def test_the_quantile_interval_is_scipys():
    values = np.random.default_rng(0).normal(size=300)
    actual, expected = (
        compute_quantile_interval(values, 0.9, 1e-3),
        stats.quantile_test(values, p=0.9).confidence_interval(0.999),
    )
    assert (actual.low, actual.high) == tuple(expected)


def test_the_hill_index_tells_tails_apart():
    rng = np.random.default_rng(0)
    assert compute_hill_index(rng.normal(size=4000)) < 0.3 < 0.6 < compute_hill_index(rng.standard_cauchy(4000))
    assert compute_hill_index(np.zeros(4000)) is None


def test_the_points_that_are_off_include_the_counterexample():
    def build_result(n, outcome):
        return ScenarioResult(Scenario.of(n, {}), outcome, "")

    search = [build_result(2, Outcome.UNDECIDED), build_result(3, Outcome.SUSPECT), build_result(4, Outcome.UNDECIDED)]
    [hint] = count_suspects(
        [*search, build_result(5, Outcome.HOLDS), build_result(6, Outcome.HOLDS), build_result(2, Outcome.SUSPECT)]
    )
    assert "Of the 5 points tried, the effect exceeded the tolerance at 2: those with n ≤ 3. It may do so at 1" in hint
