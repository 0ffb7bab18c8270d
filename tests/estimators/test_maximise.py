import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import theory_estimators as te

pytestmark = pytest.mark.filterwarnings("error")
Z = np.random.default_rng(0).normal(size=20)


@pytest.mark.parametrize("n", [10, 1000])
@pytest.mark.parametrize(
    ("family", "theta", "start"),
    [
        (te.Normal(), (1e8, 1), (0, 1)),
        (te.Normal(), (0, 1e-12), (1, 1)),
        (te.Normal(), (-1e7, 1e12), (0, 1)),
        (te.Bernoulli(), (0.4,), (0.99,)),
        (te.Poisson(), (1e6,), (1,)),
        (te.Exponential(), (1e-6,), 1),
        (te.Gamma(), (0.05, 1e6), (1, 1)),
        (te.Gamma(), (1e4, 1e-6), (5e3, 2e-6)),
    ],
)
def test_finds_the_closed_form_in_any_units(family, theta, start, n):
    x = family.sample(np.random.default_rng(0), theta, n)
    exact, fit = family.mle(x), te.maximise_likelihood(lambda t: family.loglikelihood(x, t), start)
    assert fit.converged
    assert_allclose((fit.value - exact.value) / exact.standard_error, 0, atol=1e-5)
    assert_allclose(fit.standard_error, exact.standard_error, rtol=1e-3)
    assert fit.loglikelihood == family.loglikelihood(x, fit.value)


def test_regression_on_correlated_columns_of_different_sizes():
    design = np.c_[np.ones(20), 1e6 * (np.arange(20) + 50), 1e-6 * np.arange(20) ** 2]
    inverse = np.linalg.pinv(design / design.max(0)) / design.max(0)[:, None]
    fit = te.maximise_likelihood(lambda t: stats.norm.logpdf(Z, design @ t).sum(), [0, 0, 0])
    assert_allclose(fit.value, inverse @ Z, rtol=1e-6)
    assert_allclose(fit.standard_error, np.linalg.norm(inverse, axis=1), rtol=1e-6)


def test_an_easy_problem_takes_few_evaluations():
    calls = []
    te.maximise_likelihood(lambda t: calls.append(t) or te.Normal().loglikelihood(Z, t), [0, 1])
    assert len(calls) < 200


def test_a_function_may_refuse_parameters():
    fit = te.maximise_likelihood(lambda t: 2 * math.log(t[0]) - 1000 * t[0], [1])
    assert_allclose(fit.value, 0.002, rtol=1e-6)


@pytest.mark.parametrize(
    ("loglikelihood", "start", "bounds", "best", "reason"),
    [
        (lambda t: te.Bernoulli().loglikelihood([0] * 9, t), 0.5, None, 0, "edge"),
        (lambda t: te.Uniform().loglikelihood([1, 3], t), 5, None, 3, "edge"),
        (lambda t: -(t**2), 2, [(1, None)], 1, "edge"),
        (lambda t: -(t**2), -2, [(-2, -1)], -1, "edge"),
        (lambda t: -abs([1, 2, 7] - t).sum(), 5, None, 2, "kink"),
        (lambda t: 1.0, 5, None, 5, "not positive definite"),
    ],
)
def test_an_irregular_maximum_is_found_but_not_called_converged(loglikelihood, start, bounds, best, reason):
    fit = te.maximise_likelihood(loglikelihood, start, bounds)
    assert not fit.converged
    assert reason in fit.message
    assert_allclose(fit.value, [best], atol=1e-8)
    assert np.isnan(fit.standard_error).all()
    assert fit.loglikelihood == loglikelihood(fit.value)


@pytest.mark.parametrize(
    "loglikelihood",
    [
        pytest.param(lambda t: t[0] ** 2 - t[1] ** 2, id="saddle"),
        pytest.param(lambda t: -(t[0] ** 4) - t[1] ** 2, id="singular information"),
        pytest.param(lambda t: -np.sum((Z - t[0] - t[1]) ** 2), id="straight ridge"),
        pytest.param(lambda t: -np.sum((Z - t[0] * t[1]) ** 2), id="curved ridge"),
        pytest.param(lambda t: special.log_expit(np.sign(Z) * (t[0] + t[1] * Z)).sum(), id="separated classes"),
    ],
)
@pytest.mark.parametrize("start", [(0, 0), (1, 2), (-3, 0.5)])
def test_no_regular_maximum_is_never_called_converged(loglikelihood, start):
    assert not te.maximise_likelihood(loglikelihood, start).converged


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((lambda t: -np.inf, 1), "must be finite"),
        ((lambda t: Z, 1), "sum it"),
        ((np.sum, [[1, 2]]), "one vector"),
        ((np.sum, 2, [(0, 1)]), "outside the bounds"),
        ((np.sum, [1, 1], [(0, 2)]), "each of the 2 parameters"),
        ((lambda t: te.Poisson().loglikelihood([0.5], t), 1), "whole numbers"),
    ],
)
def test_names_what_is_wrong(arguments, message):
    with pytest.raises(te.DataError, match=message):
        te.maximise_likelihood(*arguments)
