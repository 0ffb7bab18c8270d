from math import erfc, sqrt

import pytest
from click.testing import CliRunner

import theory_checks as tc
from theory_checks.cli import main

EXPECTED_EFFECT = (1.959964 + 0.841621) / sqrt(25)


def run_z_test(x):
    return erfc(abs(x.mean()) * sqrt(len(x) / 2))


def find_effect(model, **changes):
    arguments = {"model": model, "n": 25, "parameter": "loc", "returns": "p-value", "workers": 0}
    return tc.find_detectable_effect(run_z_test, **arguments | changes)


@pytest.mark.parametrize(("loc", "sign"), [((0, 2), 1), ((0, 500), 1), ((0.5, 0.7), 1), ((-3, 0), -1)])
def test_it_finds_the_effect_of_a_z_test(loc, sign):
    result = find_effect(tc.iid("norm", loc=loc))
    low, high = result.interval
    assert result.effect == pytest.approx(sign * EXPECTED_EFFECT, rel=0.03)
    assert low < result.effect < high < low + 0.04
    assert result.estimator_calls <= 4500


def test_an_integer_parameter_gets_the_first_value_with_the_power():
    model = tc.model(lambda rng, n, loc: rng.normal(loc / 10, size=n), loc=range(20))
    assert find_effect(model).effect == 6


@pytest.mark.parametrize(("loc", "word"), [((0, 0.3), "only"), ((1, 2), "already"), ((-2, 2), "already")])
def test_an_answer_outside_the_range_is_none(loc, word):
    result = find_effect(tc.iid("norm", loc=loc))
    assert not result and result.effect is None and word in result.reason


@pytest.mark.parametrize(
    ("parameters", "changes", "message"),
    [
        ({"loc": 1}, {}, "range to search"),
        ({"loc": (0, 1), "scale": [1, 2]}, {}, "Only loc may vary"),
        ({"loc": (0, 1)}, {"n": (5, 9)}, "needs one n"),
        ({"loc": (0, 1)}, {"parameter": "lok"}, "Did you mean 'loc'"),
    ],
)
def test_a_wrong_call_is_refused(parameters, changes, message):
    with pytest.raises(tc.UsageError, match=message):
        find_effect(tc.iid("norm", **parameters), **changes)


def test_the_command_prints_the_effect():
    command = ["detectable-effect", f"{__file__}:run_z_test", "--family", "norm(loc=0..2)", "--parameter", "loc"]
    result = CliRunner().invoke(main, [*command, "--n", "25", "--returns", "p-value"])
    assert result.exit_code == 0 and result.output.startswith("loc=0.5")
