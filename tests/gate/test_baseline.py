import shlex

import numpy as np
import pytest
from scipy import stats

import theory_checks as tc

pytestmark = pytest.mark.usefixtures("project")
NORMAL = tc.iid("norm", loc=0, scale=(0.5, 2))


def inflated_variance(size):
    """In units of its own sd, its bias hardly grows with `size`."""
    return {"estimator": lambda x, axis=-1: (1 + 9 * size) * x.var(axis, ddof=1), "target": "var"}


def short_interval(size):
    half = stats.norm.ppf(0.975 - 0.01 * size) / 2
    return {
        "estimator": lambda x, axis=-1: (x.mean(axis) - half, x.mean(axis) + half),
        "returns": "interval",
        "model": tc.iid("norm", loc=0),
        "n": 4,
        "claims": ["coverage"],
    }


def disagreeing(size):
    return {"estimator": lambda x: x.mean() * (1 + 0.02 * size), "reference": np.mean, "claims": ["agrees"]}


def enumerated(size):
    return {"estimator": lambda x: x.mean() + 0.01 * size, "model": tc.iid("binom", n=[3], p=(0.2, 0.8))}


def sometimes_nan(size):
    return {
        "estimator": lambda x: np.nan if x[0] > stats.norm.isf(0.3 * size) else x[1],
        "model": tc.iid("norm", loc=0),
        "n": 2,
    }


def run(defect, **options):
    design = {"model": NORMAL, "target": "mean", "n": (2, 9), "claims": ["unbiased"]} | defect
    return tc.audit(**design, name="e", points=3, workers=0, **options)


def kinds(report):
    return [change.kind for change in report.document.changes]


def with_other_draws(report):
    """As if numpy had changed its streams: the recorded seed no longer gives the recorded samples."""
    return tc.Report(report.document.model_copy(update={"seed": 999}))


@pytest.mark.parametrize("defect", [inflated_variance, short_interval, disagreeing, enumerated, sometimes_nan])
def test_a_known_failure_is_known_on_any_seed_and_worse_when_doubled(defect):
    baseline = run(defect(1))
    assert baseline.status == 1
    for seed, earlier in [(0, baseline), (1, baseline), (2, with_other_draws(baseline))]:
        same = run(defect(1), seed=seed, baseline=earlier)
        assert (kinds(same), same.ok) == (["known"], True)
    for seed in (0, 1):
        doubled = run(defect(2), seed=seed, baseline=baseline)
        assert (kinds(doubled), doubled.status) == (["worse"], 1)


def test_a_clear_doubling_shows_on_other_draws_too():
    baseline = with_other_draws(run(inflated_variance(1)))
    assert kinds(run(inflated_variance(2), seed=5, baseline=baseline)) == ["worse"]


def test_unseeded_noise_is_not_growth():
    noisy = {**disagreeing(0), "estimator": lambda x: x.mean() + np.random.default_rng().standard_cauchy()}
    baseline = run(noisy)
    assert [kinds(run(noisy, baseline=baseline)) for _ in range(6)] == [["known"]] * 6


@pytest.mark.parametrize("large", [lambda x: x.var(-1) + 50, lambda x: 1 / 0])
def test_a_known_failure_does_not_hide_a_new_one_elsewhere(large):
    baseline = run({"estimator": np.var, "target": "var"})
    changed = {"estimator": lambda x, axis=-1: large(x) if x.shape[-1] == 9 else x.var(-1), "target": "var"}
    assert kinds(run(changed, baseline=baseline)) == ["worse"]


def test_new_improved_and_disappeared():
    good, bad = inflated_variance(0), inflated_variance(1)
    both = run(good | {"claims": ["unbiased", "equivariant"]})
    fixed = run(good, baseline=run(bad))
    assert (kinds(fixed), fixed.ok) == (["improved"], True)
    fewer = run(good, baseline=both)
    assert (kinds(fewer), fewer.status) == (["disappeared"], 1)
    assert kinds(run(bad, baseline=fixed)) == ["new-failure"]


def test_a_failure_that_turns_inconclusive_is_not_known():
    heavy = {"estimator": lambda x, axis=-1: x[..., 0] / x[..., 1], "target": "var"}
    assert run(heavy, baseline=run(inflated_variance(1)), max_calls=2000).status == 3


def test_theorems_that_are_only_deselected_have_not_disappeared():
    baseline = tc.verify(k="mean-unbiased[normal] or mean-unbiased[gamma]", points=1, workers=0)
    assert tc.verify(k="mean-unbiased[normal]", points=1, workers=0, baseline=baseline).ok


def test_an_earlier_counterexample_is_tried_first_and_replayed_exactly(project):
    project.write("narrow.py", "def mean(x, axis=-1):\n    return x.mean(axis) + (x.shape[-1] == 137)")
    audit = ["audit", "narrow:mean", "--family", "binom(n=[5000], p=0.5)", "--target", "mean", "--claim", "unbiased"]
    audit += ["--points", "1", "--workers", "0"]
    assert project.cli(*audit, "--n", "137").exit_code == 1
    refusal = project.cli(*audit, "--baseline", "theory-report/results.json")
    assert (refusal.exit_code, "overwrite its baseline" in refusal.output) == (2, True)
    project.keep_baseline()
    assert project.cli(*audit, "--baseline", "baseline.json").exit_code == 0
    [known] = project.document.results
    assert (known.verdict, known.probes[0].point.n) == ("fail", 137)
    assert "matches the recorded result exactly" in project.cli("replay", "theory-report", "unbiased").output
    assert project.cli(*shlex.split(known.replay)[1:], "--workers", "0").exit_code == 1
    assert project.document.results == [known]
