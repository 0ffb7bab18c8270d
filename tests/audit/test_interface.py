"""The documented ways to describe an estimator, a model and a target."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats
from statsmodels.stats.proportion import proportion_confint

import theory_checks as tc

QUICK = {"points": 4, "workers": 0}


def test_the_counterexample_is_the_one_a_person_would_choose():
    model = tc.iid(stats.norm, loc=(-100, 100), scale=(1e-3, 1e3))
    report = tc.audit(np.var, model=model, target="var", n=(2, 200), claims=["unbiased", "consistent"], seed=1)
    assert not report.ok and report["consistent"].verdict == "pass"
    assert str(report["unbiased"].counterexample) == "n=2, loc=0, scale=1"
    bias = report["unbiased"].measures[0]
    assert bias.name == "bias" and bias.value == pytest.approx(-0.5, abs=5 * bias.mcse + 1e-6)
    assert list(report.to_frame()["verdict"]) == ["fail", "pass"]
    assert "--claim unbiased --seed 1" in report["unbiased"].replay


def test_results_depend_on_neither_the_workers_nor_the_other_claims():
    call = {"model": tc.iid("gamma", a=(1, 5)), "target": "mean", "points": 4}
    alone = tc.audit(lambda x: np.median(x), claims=["unbiased"], workers=0, **call)
    for workers in (1, 2):
        both = tc.audit(lambda x: np.median(x), claims=["attains-bound", "unbiased"], workers=workers, **call)
        assert both["unbiased"] == alone["unbiased"]


@pytest.mark.parametrize(
    ("method", "expected"),
    [
        ("normal", [0.394848, 0.919867, 0.934681]),
        ("wilson", [0.910565, 0.962224, 0.956660]),
        ("beta", [0.986183, 0.988214, 0.969471]),
    ],
)
def test_the_coverage_of_a_proportion_interval_is_exact(method, expected):
    report = tc.audit(
        lambda x: proportion_confint(x.sum(), len(x), method=method),
        model=tc.iid("bernoulli", p=[0.01, 0.05, 0.3]),
        target="p",
        n=50,
        returns="interval",
        claims=["coverage"],
    )
    measures = sorted(report["coverage"].measures, key=lambda x: x.where["parameters"]["p"])
    measures = [x for x in measures if x.name == "coverage"]
    assert [x.value for x in measures] == pytest.approx(expected, abs=1e-6)
    assert {x.mcse for x in measures} == {0} and report.ok == (method == "beta")


def test_an_estimator_that_depends_on_the_order_is_simulated_and_not_enumerated():
    model = tc.iid("binom", n=2, p=0.99)
    for estimator, target in ((lambda x: x[-1], "mean"), (lambda x: x.var(ddof=1), "var")):
        result = tc.audit(estimator, model=model, target=target, n=2, claims=["unbiased"], **QUICK)["unbiased"]
        assert result.verdict == "pass" and not result.exact


def regression(rng, n, slope):
    x = rng.normal(size=n)
    return slope * x + abs(x) * rng.normal(size=n), np.column_stack([np.ones(n), x])


def test_a_statsmodels_result_is_matched_by_name():
    report = tc.audit(
        lambda y, X: sm.OLS(y, X).fit(),
        model=tc.model(regression, slope=2),
        target=lambda slope: {"x1": slope},
        n=50,
        claims=["standard-error", "coverage"],
    )
    assert [result.verdict for result in report.results] == ["fail", "fail"]
    assert report["coverage"].measures[0].value == pytest.approx(0.748, abs=0.02)


@pytest.mark.parametrize(
    "estimator",
    [
        lambda x: (x.mean(), x.std()),
        lambda x: np.array([x.mean(), x.std()]),
        lambda x: {"scale": x.std(), "loc": x.mean(), "iterations": 1},
        lambda x: pd.Series({"scale": x.std(), "loc": x.mean()}),
    ],
)
def test_parameters_are_matched_by_name_or_else_in_the_order_of_fit(estimator):
    model = tc.iid("norm", scale=(1, 2), loc=(5, 6))
    assert tc.audit(estimator, model=model, target="parameters", claims=["maximum-likelihood"], **QUICK).ok


@pytest.mark.parametrize(
    "model",
    [
        lambda: tc.iid(stats.Normal, mu=(-1, 1), sigma=(1, 2)),
        lambda: tc.iid(stats.norm(3, 2)),
        lambda: tc.iid(stats.make_distribution(stats.poisson), mu=(1, 2)),
    ],
)
def test_other_kinds_of_distribution_object(model):
    assert tc.audit(np.mean, model=model(), target="mean", claims=["attains-bound"], points=4).ok


def test_a_generator_with_a_likelihood_gets_the_claims_about_efficiency():
    model = tc.model(
        lambda rng, n, mean: rng.exponential(mean, n),
        loglikelihood=lambda x, mean: -len(x) * np.log(mean) - x.sum() / mean,
        mean=(0.5, 5),
    )
    call = {"model": model, "target": "mean", "claims": ["maximum-likelihood", "asymptotically-efficient"], **QUICK}
    assert tc.audit(np.mean, **call).ok
    assert {result.verdict for result in tc.audit(np.std, **call).results} == {"fail"}


def test_a_survey_measures_everything_and_gates_nothing():
    report = tc.audit(np.std, model=tc.iid("norm", loc=0, scale=1), target="std", n=10, workers=0, time_budget=600)
    verdicts = {result.claim: result.verdict for result in report.results}
    assert report.ok and verdicts["unbiased"] == "fail" and verdicts["coverage"] == "not-applicable"
    assert verdicts["asymptotically-efficient"] == verdicts["asymptotically-normal"] == "pass"
    assert {"bias", "empirical-se", "mse", "efficiency"} <= set(report.to_frame(measures=True)["name"])


def test_a_tolerance_forgives_a_small_bias():
    call = {"model": tc.iid("norm", scale=1), "target": "var", "n": 50, "claims": ["unbiased"], **QUICK}
    assert not tc.audit(np.var, **call).ok
    assert tc.audit(np.var, tolerance=0.15, **call).ok


def test_a_script_needs_no_main_guard_under_spawn(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import multiprocessing, theory_checks as tc\n"
        "multiprocessing.set_start_method('spawn')\n"
        "print('top level')\n"
        "def mean(x): return x.mean()\n"
        "print(tc.audit(mean, model=tc.iid('norm'), target='mean', n=5, claims=['unbiased'], workers=1).ok)\n"
    )
    done = subprocess.run([sys.executable, script], cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert done.stdout.split("\n") == ["top level", "True", ""], done.stderr
