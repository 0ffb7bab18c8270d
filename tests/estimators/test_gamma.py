import math
from decimal import Decimal, localcontext

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, special, stats

import theory_estimators as te
from theory_estimators.families.gamma_shape import model_gap, solve_shape


def exact_sample_gap(x):
    with localcontext(prec=60):
        values = [Decimal(value) for value in x]
        return float((sum(values) / len(x)).ln() - sum(value.ln() for value in values) / len(x))


def binet_gap(shape):
    """log α − ψ(α) by Binet's integral, which has no cancellation."""
    integral, _ = integrate.quad(
        lambda t: t / (t**2 + shape**2) / np.expm1(2 * np.pi * t), 0, 10, epsabs=0, epsrel=1e-13
    )
    return 1 / (2 * shape) + 2 * integral


@pytest.mark.parametrize("n", [2, 50])
@pytest.mark.parametrize("scale", [1e-6, 1e6])
@pytest.mark.parametrize("shape", [0.05, 0.5, 2, 30, 1e4])
def test_mle_solves_the_likelihood_equation_to_rounding(shape, scale, n):
    x = np.random.default_rng(0).gamma(shape, scale, n)
    fitted_shape, fitted_scale = te.gamma_mle(x)
    assert_allclose(binet_gap(fitted_shape), exact_sample_gap(x), rtol=1e-13)
    assert_allclose(fitted_shape * fitted_scale, x.mean(), rtol=1e-15)


def test_newton_converges_for_every_shape():
    shapes = np.geomspace(1e-3, 1e30, 3000)
    assert_allclose(solve_shape(model_gap(shapes)[0]), shapes, rtol=5e-14)


def test_the_series_agree_with_scipy():
    shapes = np.geomspace(1e-3, 3, 50)
    expected = np.log(shapes) - special.digamma(shapes), shapes * special.polygamma(1, shapes) - 1
    assert_allclose(model_gap(shapes), expected, rtol=1e-14)


def test_mle_agrees_with_scipy_along_an_axis():
    x = np.random.default_rng(0).gamma(2, 3, (20, 3))
    assert_allclose(np.transpose(te.gamma_mle(x, axis=0)), [stats.gamma.fit(column, floc=0)[::2] for column in x.T])
    assert_allclose(te.gamma_mle(x.T), te.gamma_mle(x, axis=0))


@pytest.mark.parametrize("shape", [1, 9, 99, 100, 2000])
def test_loglikelihood_keeps_its_digits_at_large_shapes(shape):
    x = Decimal(shape + 3)
    exact = (shape - 1) * x.ln() - x - Decimal(math.factorial(shape - 1)).ln()
    assert_allclose(te.Gamma().loglikelihood([float(x)], (shape, 1)), float(exact), rtol=5e-14)


def test_nearly_equal_values():
    x = [1 - 2.0**-27, 1 + 2.0**-27]
    for estimate in (te.Gamma().mle(x), te.Gamma().method_of_moments(x)):
        assert_allclose(estimate.value, [2.0**54, 2.0**-54], rtol=1e-7)
        assert_allclose(estimate.standard_error, estimate.value, rtol=1e-7)


@pytest.mark.parametrize("method", [te.Gamma().mle, te.Gamma().method_of_moments])
def test_only_constant_samples_are_refused(method):
    assert method([1, 2, 1]).value[0] > 0
    for x in ([2, 2], [0.1] * 3, [[1, 2, 1], [0.1] * 3]):
        with pytest.raises(te.DataError, match="constant"):
            method(x)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_data_beyond_float64_are_refused():
    with pytest.raises(te.DataError, match="too wide a range"):
        te.gamma_mle([1e-300, 1e300])


def test_worked_example_by_moments():
    assert_allclose(te.gamma_from_moments(7.29, 85.59), [1.63793, 4.45074], atol=5e-6)


@pytest.mark.parametrize(("m1", "m2", "message"), [(2, 4, "variance"), (-1, 4, "m1 must be positive")])
def test_impossible_moments(m1, m2, message):
    with pytest.raises(te.DataError, match=message):
        te.gamma_from_moments(m1, m2)


@pytest.mark.parametrize(("shape", "efficiency"), [(0.5, 0.227), (2, 0.575), (10, 0.880)])
def test_moment_standard_errors_are_the_delta_method(shape, efficiency):
    x = np.eye(20)[0]
    x = 3 + (x - x.mean()) / x.std() * 3 / np.sqrt(shape)  # mean 3 and exactly this shape by moments
    estimate, distribution = te.Gamma().method_of_moments(x), stats.gamma(shape, scale=3 / shape)
    m1, m2, m3, m4 = (distribution.moment(order) for order in (1, 2, 3, 4))
    variance = m2 - m1**2
    slopes = np.array([[2 * m1 * m2 / variance**2, -(m1**2) / variance**2], [-m2 / m1**2 - 1, 1 / m1]])
    covariance = slopes @ [[variance, m3 - m1 * m2], [m3 - m1 * m2, m4 - m2**2]] @ slopes.T / len(x)
    assert_allclose(estimate.standard_error**2, np.diag(covariance))
    bound = te.cramer_rao_bound(te.Gamma().expected_information(estimate.value, len(x)), [1, 0])
    assert_allclose(bound / estimate.standard_error[0] ** 2, efficiency, atol=5e-4)
