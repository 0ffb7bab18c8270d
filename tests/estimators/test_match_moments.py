import numpy as np
import pytest
from numpy.testing import assert_allclose

import theory_estimators as te


@pytest.mark.parametrize(
    ("family", "theta"),
    [(te.Normal(), (1e8, 1)), (te.Gamma(), (0.5, 1e-6)), (te.Gamma(), (30, 1e6)), (te.Uniform(), (3,))],
)
@pytest.mark.parametrize("n", [2, 100])
def test_agrees_with_the_closed_form(family, theta, n):
    x = family.sample(np.random.default_rng(0), theta, n)
    fit, exact = te.match_moments(family.moments, x, theta), family.method_of_moments(x)
    assert fit.converged
    assert_allclose((fit.value - exact.value) / exact.standard_error, 0, atol=1e-5)


def test_three_moments_have_the_jackknife_standard_errors():
    def shifted_gamma(theta):
        shape, scale, shift = theta
        return shift + shape * scale, shape * scale**2, 2 * shape * scale**3

    def solve(x):
        scale = np.mean((x - x.mean()) ** 3) / (2 * x.var())
        return x.var() / scale**2, scale, x.mean() - x.var() / scale

    x = 5 + np.random.default_rng(0).beta(2, 8, 2000)
    fit = te.match_moments(shifted_gamma, x, (3, 0.1, 5))
    assert_allclose(fit.value, solve(x), rtol=1e-6)
    jackknife = np.std([solve(np.delete(x, i)) for i in range(len(x))], axis=0) * np.sqrt(len(x) - 1)
    assert_allclose(fit.standard_error, jackknife, rtol=0.03)


@pytest.mark.parametrize(
    ("moments", "bounds", "reason"),
    [
        (lambda t: t**2 + 3, None, "no parameters"),
        (lambda t: t, [(0, 1.5)], "no parameters"),
        (lambda t: 2, None, "not at one point only"),
    ],
)
def test_reports_failure(moments, bounds, reason):
    fit = te.match_moments(moments, [1, 2, 3], 1, bounds)
    assert not fit.converged
    assert reason in fit.message
    assert np.isnan(fit.standard_error).all()


@pytest.mark.parametrize(
    ("x", "start", "message"),
    [
        ([1], (0, 1), "too short"),
        ([1, np.nan], (0, 1), "finite"),
        ([2, 2], (0, 1), "constant"),
        ([[1, 2], [3, 4]], (0, 1), "one sample"),
        ([1, 2], (0, 1, 2), "3 parameters need 3 moments"),
    ],
)
def test_names_what_is_wrong(x, start, message):
    with pytest.raises(te.DataError, match=message):
        te.match_moments(lambda t: t[:2], x, start)
