"""Outputs, generators and arguments that could be misread."""

import numpy as np
import pytest
from scipy import stats
from sklearn.linear_model import LinearRegression

import theory_checks as tc
from theory_checks.cli.notation import parse_keyword
from theory_checks.introspection import remove_paths
from theory_checks.replications import Scenario

STANDARD = tc.iid("norm", loc=0, scale=1)


def result(estimator, claim, target="loc", model=STANDARD, **options):
    call = {"n": 10, "points": 1, "workers": 0, "max_calls": 16_000} | options
    return tc.audit(estimator, model=model, target=target, claims=[claim], **call)[claim]


def regression(rng, n, slope, noise):
    x = rng.normal(size=n)
    return slope * x + noise * rng.normal(size=n), x[:, None]


@pytest.mark.parametrize(
    ("output", "verdict"),
    [
        ({"scale": (0.5, 2), "loc": (-1, 0.1)}, "pass"),
        ({"loc": (-9, -8), "scale": (8, 9)}, "fail"),
        ({"high": np.array([0.1, 2]), "low": np.array([-1, 0.5])}, "pass"),
        ((np.array([-1, 0.5]), np.array([0.1, 2])), "pass"),
    ],
)
def test_two_intervals(output, verdict):
    assert result(lambda x: output, "coverage", "parameters", returns="interval").verdict == verdict


@pytest.mark.parametrize(
    ("estimator", "options"),
    [
        (lambda x: [(-9, -8), (8, 9)], {"target": "parameters", "returns": "interval"}),
        (lambda x: {"sd": x.std(), "mean": x.mean()}, {"target": "parameters"}),
        (lambda x: {"spread": 1, "centre": 0}, {"returns": "estimate-se"}),
        (LinearRegression(), {"target": "noise", "model": tc.model(regression, slope=2.0, noise=1.0)}),
        (LinearRegression(), {"target": lambda: 0, "model": tc.model(lambda rng, n: tuple(rng.normal(size=(2, n))))}),
        (np.mean, {"target": lambda: 0, "model": tc.model(lambda rng, n: np.random.default_rng().normal(size=n))}),
    ],
)
def test_what_could_be_misread_is_refused(estimator, options):
    with pytest.raises(tc.UsageError):
        result(estimator, "unbiased", **options)


def test_vectors_in_a_dict_are_matched_by_name():
    def estimator(x):
        return {"method": "moments", "a": x[:2] + 5, "b": x[:2] + np.array([1, 2])}

    assert result(estimator, "unbiased", lambda: {"b": [1, 2]}).verdict == "pass"


def test_a_generator_may_reuse_its_buffer():
    buffer = np.zeros(10)
    model = tc.model(lambda rng, n: rng.standard_normal(out=buffer))
    assert len({sample[0][0] for sample in model.draw(np.random.default_rng(0), Scenario(10, ()), 5)}) == 5


@pytest.mark.parametrize(
    "estimator",
    [
        lambda x, axis=None: np.ma.masked_greater(np.mean(x, axis=axis), 0.8),
        lambda x: 1e200 if x[0] > 2.5 else x.mean(),
    ],
)
def test_a_masked_or_enormous_estimate_is_a_failed_fit(estimator):
    assert result(estimator, "unbiased").verdict == "error"


def test_a_broken_reference_takes_the_blame():
    broken = result(np.mean, "agrees", reference=lambda x: 1 / 0)
    assert broken.verdict == "error" and "the reference failed" in broken.reason
    assert result(lambda x: (x.mean(), 1), "agrees", reference=np.mean, returns="estimate-se").verdict == "pass"


def test_a_negative_loglikelihood_is_the_models_fault():
    model = tc.model(
        lambda rng, n, m: rng.normal(m, size=n), loglikelihood=lambda x, m: ((x - m) ** 2).sum() / 2, m=0.0
    )
    assert "negative log-likelihood" in result(np.mean, "maximum-likelihood", "m", model, n=1000).reason


def test_a_margin_leaves_the_tolerance_of_agreement_alone():
    assert result(lambda x: x.mean() + 0.0005, "agrees", reference=np.mean, margin=0.1).verdict == "pass"


def test_a_declared_accuracy_is_forgiven_in_a_fit():
    call = {"model": tc.iid("norm", loc=0), "n": 200}
    verdicts = [result(lambda x: round(x.mean(), 1), "maximum-likelihood", atol=x, **call).verdict for x in (0, 0.05)]
    assert verdicts == ["fail", "pass"]


@pytest.mark.parametrize(
    ("estimator", "target", "n"),
    [(stats.skew, "skew", 2), (stats.kurtosis, "kurtosis", 3), (stats.norm.fit, "parameters", 1)],
)
def test_an_estimate_that_is_constant_but_for_rounding(estimator, target, n):
    assert result(estimator, "equivariant", target, n=n).verdict == "pass"


def test_the_callers_random_state_is_left_alone():
    before = np.random.get_state()[1].copy()
    result(lambda x: x.mean(), "equivariant")
    assert np.array_equal(np.random.get_state()[1], before)


def test_false_is_not_a_word():
    assert [parse_keyword(f"flag={x}")[1] for x in ("false", "TRUE", "none")] == [False, True, None]


@pytest.mark.parametrize(
    "text",
    [
        "'/home/Ann Lee/w.csv'",
        r"'C:\\Users\\Ann Lee\\w.csv'",
        "in /home/Ann",
        "file:///home/Ann/x",
        "path:/home/Ann/x/y",
    ],
)
def test_paths_lose_their_owner(text):
    assert "Ann" not in remove_paths(text) and remove_paths("a/b/c over 1/2") == "a/b/c over 1/2"
