"""The sample size for a power, against exact formulas."""

import math

import pytest
from click.testing import CliRunner
from scipy import special
from statsmodels.stats.power import TTestIndPower

import theory_checks as tc
from theory_checks.cli import main


def two_groups(rng, n, effect):
    return rng.normal(effect, 1, n), rng.normal(0, 1, n)


def t_test(x, y):
    t = (x.mean() - y.mean()) / math.sqrt((x.var() + y.var()) / (len(x) - 1))
    return 2 * special.stdtr(2 * len(x) - 2, -abs(t))


def search(effect, n=(5, 2000), test=t_test, **rest):
    return tc.sample_size(test, model=tc.model(two_groups, effect=effect), n=n, returns="p-value", workers=0, **rest)


@pytest.mark.parametrize(("effect", "power", "alpha"), [(0.5, 0.8, 0.05), (0.2, 0.9, 0.05), (0.8, 0.95, 0.001)])
def test_it_lands_within_five_percent_of_the_formula(effect, power, alpha):
    found = search(effect, power=power, alpha=alpha)
    assert found.n == pytest.approx(TTestIndPower().solve_power(effect, power=power, alpha=alpha), rel=0.05)
    assert 0.9 * found.n < found.interval[0] <= found.n <= found.interval[1] < 1.1 * found.n
    assert found.estimator_calls == sum(count for _, count in found.curve.values()) <= 4500


@pytest.mark.parametrize(
    ("effect", "n", "words"),
    [
        (0.5, (5, 40), "at n=40 the power is only"),
        (0, (5, 500), "at n=500 the power is only"),
        (0.5, (90, 500), "already"),
    ],
)
def test_a_range_that_misses_the_answer_is_said_to(effect, n, words):
    found = search(effect, n)
    assert not found and found.n is None and found.interval == (None, None) and words in found.reason


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ({"effect": [0.2, 0.5]}, "one alternative"),
        ({"effect": 0.5, "n": 30}, "needs a range"),
        ({"effect": 0.5, "test": lambda x, y: 1 / 0}, "ZeroDivisionError"),
        ({"effect": 0.5, "points": 3}, "Unknown setting"),
    ],
)
def test_a_wrong_call_is_refused(call, message):
    with pytest.raises(tc.UsageError, match=message):
        search(**call)


def test_the_command_says_when_the_range_is_too_low():
    words = "sample-size scipy.stats:ttest_1samp --kwarg popmean=0 --family norm(loc=0.5) --n 5..15 --max-calls 500"
    run = CliRunner().invoke(main, words.split())
    assert run.exit_code == 3 and "Raise the range" in run.output
