"""Ordinary estimators get the right verdict and a true message under default settings."""

import re

import numpy as np
import pandas as pd
import pytest

import theory_checks as tc

pytestmark = pytest.mark.no_theory


def run_audit(estimator, claim, **design):
    return tc.audit(estimator, claims=[claim], workers=0, **design).results[0]


def run_study(estimator, claim, **design):
    return tc.study({"method": estimator}, claims=[claim], workers=0, **design).results[0]


def collect_verdicts(generate_columns, claim, table_count=10, **arguments):
    """Return the set of the last method's verdicts on `table_count` independent tables."""
    tables = (pd.DataFrame(generate_columns(np.random.default_rng(seed))) for seed in range(table_count))
    return {tc.summarize(table, claims=[claim], **arguments).results[-1].verdict for table in tables}


def compute_mean(x, axis=-1):
    return x.mean(axis)


def compute_mean_and_sd(x, axis=-1):
    return x.mean(axis), x.std(axis, ddof=1)


# In a short table a light tail is hard to tell from a heavy one, which must not prevent a refutation.


def test_500_normal_estimates_refute_a_tripled_standard_error():
    """The estimates are N(0, 1) and the reported SE is 3, so every moment exists and the claim is false."""

    def generate_columns(rng):
        return {"estimate": rng.normal(size=500), "se": 3.0}

    assert collect_verdicts(generate_columns, "standard-error", estimate="estimate", se="se", true=0) == {"fail"}


def test_500_normal_estimates_refute_a_quadrupled_mse():
    """The mean of 10 normal observations has 4 times the MSE of the mean of 40."""

    def generate_columns(rng):
        x = rng.normal(size=(500, 40))
        return {"full": x.mean(axis=1), "subset": x[:, :10].mean(axis=1)}

    arguments = {"estimate": ["full", "subset"], "reference": "full", "true": 0}
    assert collect_verdicts(generate_columns, "no-worse", 30, **arguments) == {"fail"}


def test_500_skewed_estimates_refute_a_large_bias():
    """At n=2, np.var is chi-squared(1)/2: every moment exists and the bias is -0.707 sd."""
    result = run_study(np.var, "unbiased", model=tc.iid("norm"), target="var", n=2, replications=500)
    assert result.verdict == "fail"


# A heavy tail does not excuse a gross defect.


def test_lognormal_data_refute_an_sd_reported_as_standard_error():
    """At n=100 the sd is exactly 10 times the SE in root mean square, and lognormal(1.5) has every moment."""
    design = {"model": tc.iid("lognorm", s=1.5), "target": "mean", "n": 100, "returns": "estimate-se"}
    assert run_audit(compute_mean_and_sd, "standard-error", max_calls=64_000, **design).verdict == "fail"


def test_zero_inflated_data_refute_a_tenfold_estimate():
    """Ten times the sample mean has expectation 1.54 where the target is 0.154, and has a finite variance."""

    def generate_columns(rng):
        revenue = (rng.random((1000, 200)) < 0.05) * rng.lognormal(0, 1.5, (1000, 200))
        return {"estimate": 10 * revenue.mean(axis=1)}

    assert collect_verdicts(generate_columns, "unbiased", estimate="estimate", true=0.05 * np.exp(1.125)) == {"fail"}


# A float32 value that equals alpha or the target differs from it after conversion to float64.


def count_extreme_sign_flips(x, rng, draw_count):
    return np.sum(rng.choice([-1, 1], (draw_count, len(x))) @ x >= x.sum())


def test_float32_p_value_equal_to_alpha_is_a_rejection():
    """With 19 sign flips, (hits + 1)/20 is at most 0.05 with probability exactly 0.05."""

    def compute_p_value(x, rng):
        return np.float32((count_extreme_sign_flips(x, rng, 19) + 1) / 20)

    assert run_audit(compute_p_value, "exact-size", model=tc.iid("norm"), n=30, returns="p-value").verdict == "pass"


def compute_median_interval(x):
    return tuple(np.sort(x)[[39, 60]])


def test_float32_limit_equal_to_the_target_covers_it():
    """Order statistics 40 and 61 of 100 cover the median 0.3 with probability at least 0.964."""
    model = tc.model(lambda rng, n: (rng.poisson(3.5, n) / 10).astype(np.float32))
    result = run_audit(compute_median_interval, "coverage", model=model, target=0.3, n=100, returns="interval")
    assert result.verdict == "pass"


# A rare outcome carries part of the mean.


def test_rare_joint_event_does_not_refute_an_audit():
    """The Horvitz-Thompson mean with known propensities is exactly unbiased for 1.1."""

    def generate_sample(rng, n):
        stratum = rng.random(n) < 0.1
        propensity = np.where(stratum, 1e-4, 0.5)
        treated = rng.random(n) < propensity
        return stratum.astype(float), treated.astype(float), 1 + stratum + rng.normal(size=n), propensity

    def compute_weighted_mean(stratum, treated, outcome, propensity):
        return np.mean(treated * outcome / propensity)

    design = {"model": tc.model(generate_sample), "target": 1.1, "n": 100, "max_calls": 16_000}
    assert run_audit(compute_weighted_mean, "unbiased", **design).verdict != "fail"


def test_rare_outcome_does_not_refute_a_study():
    """The sample mean of losses with a catastrophe of 2,000 at probability 1e-4 is exactly unbiased for 1.2."""
    model = tc.model(lambda rng, n: rng.gamma(2, 0.5, n) + 2000 * (rng.random(n) < 1e-4))
    design = {"model": model, "target": 1.2, "n": 50, "replications": 200}
    assert "fail" not in {run_study(np.mean, "unbiased", seed=seed, **design).verdict for seed in range(5)}


# A defect in a small part of a range.


def test_search_finds_a_defect_in_part_of_a_range():
    """After a pretest, coverage is 0.907 at |beta|=0.2, and under 0.93 for |beta| from 0.095 to 0.32, by simulation."""
    correlation = 0.4
    residual_sd = np.sqrt(1 - correlation**2)

    def generate_statistics(rng, n, beta, rho):
        z = rng.normal(size=2)
        return np.array([rho * z[0] + residual_sd * z[1], beta * np.sqrt(n) + z[0]])

    def compute_interval(x):
        centre, sd = (x[0], 1) if abs(x[1]) > 1.96 else (x[0] - correlation * x[1], residual_sd)
        return centre - 1.96 * sd, centre + 1.96 * sd

    model = tc.model(generate_statistics, beta=(-5, 5), rho=correlation)
    assert run_audit(compute_interval, "coverage", model=model, target=0, n=100, returns="interval").verdict == "fail"


# Constant estimates.


def test_constant_estimand_equal_to_its_target_does_not_block_a_pass():
    """The reference category's coefficient is 0 by construction, and the other group's contrast is unbiased."""

    def compute_contrasts(x, axis=-1):
        contrast = x[..., 10:].mean(axis) - x[..., :10].mean(axis)
        return np.stack([np.zeros_like(contrast), contrast], axis=-1)

    assert run_audit(compute_contrasts, "unbiased", model=tc.iid("norm"), target=[0, 0], n=20).verdict == "pass"


def test_constant_estimate_is_not_given_a_bias_in_sd():
    """Soft thresholding at 1 returns 0 on every sample, so the sd is 0 and the bias is -0.3, not -1 sd."""

    def compute_soft_threshold(x, axis=-1):
        mean = x.mean(axis)
        return np.sign(mean) * np.maximum(abs(mean) - 1, 0)

    result = run_audit(compute_soft_threshold, "unbiased", model=tc.iid("norm", loc=0.3), target="loc", n=100)
    assert result.verdict == "fail"
    assert "-1 sd" not in result.reason


# Advice.


def test_advised_replication_count_decides_a_study_of_50_estimands():
    """Each of the 50 means is exactly unbiased, so a study with the advised replication count should pass."""
    design = {"model": tc.model(lambda rng, n: rng.normal(size=(n, 50))), "target": np.zeros(50), "n": 4}

    def compute_column_means(x):
        return x.mean(axis=0)

    reason = run_study(compute_column_means, "unbiased", **design).reason
    advice = re.search(r"about ([\d,]+) would decide", reason)
    replication_count = int(advice[1].replace(",", ""))
    assert run_study(compute_column_means, "unbiased", replications=replication_count, **design).verdict == "pass"
