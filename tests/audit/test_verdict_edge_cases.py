"""Rare outcomes, rounding and batching do not cause a wrong verdict."""

import numpy as np
import pandas as pd
import pytest

import theory_checks as tc
from theory_checks.methods.method import Draws
from theory_checks.methods.statistics import Summary

NORMAL = {"model": tc.iid("norm", loc=0, scale=1), "target": "loc", "n": 10}


def run_audit(estimator, claim, **design):
    return tc.audit(estimator, claims=[claim], **{"workers": 0} | design)[claim]


def estimate_with_global_guard(x, axis=-1):
    return np.zeros_like(x.mean(axis)) if np.ptp(x) == 0 else x.mean(axis)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("model", [tc.iid("randint", low=1, high=6), tc.iid("binom", n=2, p=0.7)])
def test_branch_not_taken_by_batches_is_detected(model, seed):
    design = {"model": model, "target": "mean", "n": 3, "seed": seed}
    assert run_audit(estimate_with_global_guard, "unbiased", **design).verdict == "fail"
    assert run_audit(estimate_with_global_guard, "agrees", **design, reference=np.mean).verdict == "fail"


def test_equivariant_is_not_applicable_to_constant_target():
    assert run_audit(np.mean, "equivariant", model=tc.iid("norm", loc=5, scale=2), target=5).verdict == "not-applicable"


@pytest.mark.parametrize(("noise", "verdict"), [(1e-10, "pass"), (1e-3, "fail")])
def test_agrees_tolerates_optimizer_noise_around_zero(noise, verdict):
    design = NORMAL | {"target": [0, 0], "reference": lambda x: (x.mean(), 0.0)}
    assert run_audit(lambda x: (x.mean(), noise * x[0]), "agrees", **design).verdict == verdict


def test_consistent_is_inconclusive_with_outliers_at_every_n():
    result = run_audit(lambda x: x.mean() + 100 * (x[0] > 1.55), "consistent", **NORMAL, max_observations=6 * 10**6)
    assert result.verdict == "inconclusive"
    assert run_audit(np.mean, "consistent", **NORMAL, max_observations=6 * 10**6).verdict == "pass"


def test_rare_outcome_in_truth_does_not_refute():
    def generate(rng, n):
        return tc.Sample(rng.normal(size=n), truth=rng.normal() + 2000 * (rng.random() < 5e-4))

    assert (
        run_audit(lambda x: x.mean() + 1, "unbiased", model=tc.model(generate), n=5, max_calls=6000).verdict != "fail"
    )


def test_rare_label_changes_sample_summary():
    frames = [(pd.DataFrame({"y": [1.0] * 3, "kind": ["a", "b", last]}),) for last in ("a", "b", "fraud")]
    summaries = np.hstack([x[:, :2] for x in Summary()(Draws(None, None, frames, 0, 0)).columns.values()])
    assert (summaries[0] == summaries[1]).all() and (summaries[2] != summaries[0]).any()


def test_consistent_is_inconclusive_if_fits_fail_at_largest_n():
    result = run_audit(lambda x: np.nan if len(x) > 20_000 else x.mean() + 1, "consistent", **NORMAL)
    assert result.verdict == "inconclusive" and "cannot be judged" in result.reason
