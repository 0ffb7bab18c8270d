"""A wrong call is refused at once, with the correction."""

import numpy as np
import pytest
from scipy import stats

import theory_checks as tc
from theory_checks.cli.notation import parse_family, parse_keyword


@pytest.mark.parametrize(
    ("make", "correction"),
    [
        (lambda: tc.iid("gama", a=1), "Did you mean 'gamma'"),
        (lambda: tc.iid("norm", scal=1), "Did you mean 'scale'"),
        (lambda: tc.iid("gamma", scale=1), "gamma needs a"),
        (lambda: tc.iid("norm", scale=(-1, 1)), "scale must lie between 0 and inf"),
        (lambda: tc.iid("bernoulli", p=(0.5, 2)), "p=2 is outside"),
        (lambda: tc.iid("norm", loc=(3, 1)), "not a range"),
        (lambda: tc.iid("norm", loc=(0, np.inf)), "finite"),
        (lambda: tc.iid("binom", n=2.5, p=0.5), "whole numbers"),
        (lambda: tc.iid(stats.multivariate_normal), "tc.model"),
        (lambda: tc.model(lambda rng, n, slope: 0, slop=1), "cannot be called"),
        (lambda: tc.model(lambda rng, n, **p: 0, **{f"b{i}": 0 for i in range(13)}), "limit is 12"),
        (lambda: parse_family("norm(loc=__import__('os').getpid())"), "not a number"),
        (lambda: parse_family("norm(0, 1)"), "Name each parameter"),
        (lambda: parse_keyword("floc=open('x')"), "evaluated"),
    ],
)
def test_a_wrong_model(make, correction):
    with pytest.raises(tc.UsageError, match=correction):
        make()


@pytest.mark.parametrize(
    ("change", "correction"),
    [
        ({"target": "variance"}, "Unknown target"),
        ({"target": lambda scael: scael}, "Did you mean 'scale'"),
        ({"claims": ["unbaised"]}, "Did you mean 'unbiased'"),
        ({"claims": []}, "empty"),
        ({"claims": ["agrees"]}, "reference"),
        ({"claims": ["coverage"]}, "needs the interval"),
        ({"n": 10**8}, "10,000,000"),
        ({"n": (0, 5)}, "n runs from 1"),
        ({"returns": "intervals"}, "Did you mean 'interval'"),
        ({"tolerence": 0.1}, "Did you mean 'tolerance'"),
        ({"tolerance": 0.1, "margin": 0.05}, "larger than tolerance"),
        ({"level": 95}, "less than 1"),
        ({"model": stats.norm}, "tc.iid"),
        ({"estimator": 3}, "must be a function"),
        ({"estimator": lambda x: (x.mean(), x.std())}, "returns='estimate-se'"),
        ({"estimator": stats.norm.fit, "target": "parameters"}, "estimates loc"),
    ],
)
def test_a_wrong_audit(change, correction):
    call = {"estimator": np.mean, "model": tc.iid("norm", scale=1), "target": "mean", "claims": ["unbiased"]}
    with pytest.raises(tc.UsageError, match=correction):
        tc.audit(**call | change, workers=0)


def test_the_notation():
    model = parse_family("binom( n=[5, 10], p=1e-2...5 )")
    assert model.axes["n"].values == (5, 10) and model.unknown == ("p",)
    assert (model.axes["p"].low, model.axes["p"].high) == (0.01, 0.5)
    assert [parse_keyword(x)[1] for x in ("floc=0", "method=MM", "w=(1, 2)")] == [0, "MM", (1, 2)]
