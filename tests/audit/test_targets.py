"""Per-sample and simulated targets."""

import math

import numpy as np
import pytest

import theory_checks as tc
from tests.audit.helpers import NORMAL, assert_measure_near, run_audit


def generate_residuals(rng, n):
    residuals = rng.normal(size=n + 1)
    return tc.Sample(residuals[:-1], truth=residuals[-1])


def compute_conformal_interval(residuals):
    half_width = np.sort(abs(residuals))[math.ceil(0.9 * (len(residuals) + 1)) - 1]
    return -half_width, half_width


def compute_quantile_interval(residuals):
    """The mistake of sktime#10758."""
    half_width = np.quantile(abs(residuals), 0.9)
    return -half_width, half_width


@pytest.mark.parametrize(
    ("interval", "verdict", "coverage"),
    [(compute_quantile_interval, "fail", 0.854), (compute_conformal_interval, "pass", 15 / 16)],
)
def test_per_sample_truth_is_used_for_coverage(interval, verdict, coverage):
    result = run_audit(interval, "coverage", model=tc.model(generate_residuals), n=15, returns="interval", level=0.9)
    assert result.verdict == verdict
    assert_measure_near(result, "coverage", coverage)


@pytest.mark.parametrize(("shift", "verdict"), [(0, "pass"), (0.1, "fail")])
def test_simulated_target_is_used_for_bias(shift, verdict):
    truth = tc.simulated(lambda rng, n, loc: rng.normal(loc, size=n).mean())
    result = run_audit(lambda x, axis=-1: x.mean(axis) + shift, model=tc.iid("norm", loc=3), target=truth, n=5)
    assert result.verdict == verdict
    assert_measure_near(result, "bias", shift)


@pytest.mark.parametrize("seed", range(3))
def test_simulated_target_noise_is_not_attributed_to_estimator(seed):
    noisy = tc.simulated(lambda rng, n: rng.normal(0, 5))
    result = run_audit(np.mean, **NORMAL | {"target": noisy}, max_calls=4000, seed=seed)
    assert result.verdict == "inconclusive"
    assert_measure_near(result, "bias", 0)


def test_random_target_function_is_rejected():
    rng = np.random.default_rng(0)
    with pytest.raises(tc.UsageError, match=r"tc\.simulated"):
        run_audit(np.mean, **NORMAL | {"target": lambda: rng.normal(size=1000).mean()})
