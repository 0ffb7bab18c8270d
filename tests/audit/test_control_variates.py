"""Control variates from the noise of a user's generator."""

import numpy as np
import pytest
from scipy import special, stats

import theory_checks as tc
from theory_checks.models.generated import NoiseRecorder
from theory_checks.replications import Scenario


def logistic(rng, n):
    x = rng.uniform(-1, 3, size=(n, 2))
    return rng.binomial(1, special.expit(x @ [1, -2])), x


def branching(rng, n):
    x = rng.exponential(2, n)
    x *= 3
    while (counts := rng.poisson(x)).sum() % 3:
        x = np.abs(rng.normal(x, np.sqrt(x)))
    return counts + stats.norm.rvs(size=n, random_state=rng) + rng.random()


@pytest.mark.parametrize("generate", [logistic, branching])
def test_every_control_has_mean_zero_and_the_stream_is_undisturbed(generate):
    model, point, (ours, theirs) = tc.model(generate), Scenario(8, ()), (np.random.default_rng(1) for _ in range(2))
    controls = np.array([x.noise for x in model.draw(NoiseRecorder(ours.bit_generator), point, 4000)])
    assert np.count_nonzero(controls.std(axis=0)) >= 8
    assert np.all(np.abs(controls.mean(axis=0)) <= 4.5 * controls.std(axis=0) / np.sqrt(len(controls)))
    model.draw(theirs, point, 4000)
    assert ours.random() == theirs.random()


def test_they_save_calls_on_a_regression_and_still_show_a_small_bias():
    def regression(rng, n, slope):
        x = rng.normal(size=n)
        return slope * x + rng.normal(size=n), x

    call = {"model": tc.model(regression, slope=(-1, 1)), "target": "slope", "n": 50, "points": 6, "workers": 0}
    sound = tc.audit(lambda y, x: x @ y / (x @ x), claims=["unbiased"], **call)["unbiased"]
    assert sound.verdict == "pass"
    assert {probe.replications for probe in sound.probes} == {3000}
    assert tc.audit(lambda y, x: x @ y / (x @ x + 0.3), claims=["unbiased"], **call)["unbiased"].verdict == "fail"
