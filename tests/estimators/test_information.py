import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import theory_estimators as te

pytestmark = pytest.mark.filterwarnings("error")


def assert_same_information(actual, expected, tolerance=1e-5):
    scales = np.sqrt(abs(np.diag(expected)))
    assert actual.shape == np.shape(expected)
    assert_allclose((actual - expected) / np.outer(scales, scales), 0, atol=tolerance)


@pytest.mark.parametrize(
    ("family", "theta"),
    [
        (te.Normal(), (1e8, 1)),
        (te.Normal(), (0, 1e-12)),
        (te.Gamma(), (0.05, 1e6)),
        (te.Gamma(), (1e4, 1e-6)),
        (te.Poisson(), (1e6,)),
        (te.Bernoulli(), (1e-3,)),
        (te.Uniform(), (2,)),
    ],
)
def test_observed_information_in_any_units(family, theta):
    x = family.sample(np.random.default_rng(0), theta, 30)
    numerical = te.observed_information(lambda t: family.loglikelihood(x, t), theta)
    assert_same_information(numerical, family.observed_information(x, theta))


def test_observed_information_of_zero():
    assert_allclose(te.observed_information(np.sin, np.pi), 0, atol=1e-6)
    assert_allclose(te.observed_information(lambda t: te.Poisson().loglikelihood([0, 0], t), 0.3), 0, atol=1e-9)


def normal(x, t):
    return stats.norm.logpdf(x, t[0], np.sqrt(t[1]))


def gamma(x, t):
    return stats.gamma.logpdf(x, t[0], scale=t[1])


@pytest.mark.parametrize(
    ("logdensity", "theta", "support", "unit"),
    [
        (normal, (1e8, 1), {}, np.diag([1, 0.5])),
        (normal, (-1, 1e-12), {}, np.diag([1e12, 0.5e24])),
        (gamma, (0.05, 1e6), {"interval": (0, np.inf)}, te.Gamma().expected_information((0.05, 1e6))),
        (lambda x, t: stats.cauchy.logpdf(x, t[0], 1e-6), 5, {}, [[0.5e12]]),
        (lambda x, t: stats.beta.logpdf(x, t[0], 1, loc=3, scale=2), 4, {"interval": (3, 5)}, [[1 / 16]]),
        (lambda x, t: stats.bernoulli.logpmf(x, t[0]), 1e-6, {"outcomes": [0, 1]}, [[1e6 + 1]]),
    ],
)
def test_expected_information_in_any_units(logdensity, theta, support, unit):
    assert_same_information(te.expected_information(logdensity, theta, 7, **support), 7 * np.array(unit))


def test_bound_for_parameters_of_very_different_sizes():
    correlation, sds = np.array([[1, 0.6], [0.6, 1]]), np.array([1e-6, 1e6])
    information = np.linalg.inv(correlation) / np.outer(sds, sds)
    assert_allclose(te.cramer_rao_bound(information), correlation * np.outer(sds, sds), rtol=1e-14)
    assert_allclose(te.cramer_rao_bound(information, 1 / sds), 3.2, rtol=1e-14)
    assert_allclose(te.cramer_rao_bound(information, np.diag(1 / sds)), correlation, rtol=1e-14)
    assert te.cramer_rao_bound(4, 6) == 9


@pytest.mark.parametrize(
    ("family", "theta", "function", "unit_bound"),
    [
        (te.Poisson(), [2], lambda t: np.exp(-t[0]), 2 * np.exp(-4)),
        (te.Poisson(), [1e-6], lambda t: np.log(t[0]), 1e6),
        (te.Gamma(), [1e4, 1e-6], np.prod, 1e-8),
        (te.Normal(), [1e8, 4], lambda t: t[0] + 2 * np.sqrt(t[1]), 12),
        (te.Normal(), [0, 4], lambda t: [np.exp(t[0]), np.sqrt(t[1])], np.diag([4, 2])),
    ],
)
def test_bound_for_a_function_of_the_parameters(family, theta, function, unit_bound):
    bound = te.cramer_rao_bound(family.expected_information(theta, 10), function=function, theta=theta)
    assert_allclose(bound, np.divide(unit_bound, 10), rtol=1e-4)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: te.observed_information(lambda t: te.Uniform().loglikelihood([3], t), 3), "edge"),
        (lambda: te.observed_information(lambda t: -abs(t), 0), "kink"),
        (lambda: te.expected_information(lambda x, t: -((x - t) ** 2) / 2, 0), "total is 2.506"),
        (lambda: te.expected_information(stats.poisson.logpmf, 3, outcomes=range(5)), "not 1"),
        (lambda: te.expected_information(normal, (0, 1), interval=(1, 1)), "low < high"),
        (lambda: te.expected_information(normal, (0, 1), 0), "n must be"),
        (lambda: te.expected_information(lambda x, t: 0 * x - np.log(t), 2, interval=(0, 2)), "not regular"),
        (lambda: te.cramer_rao_bound([[1, 2, 3]]), "square"),
        (lambda: te.cramer_rao_bound([[1, 1], [1, 1]]), "positive definite"),
        (lambda: te.cramer_rao_bound([[1, 0.5], [0, 1]]), "symmetric"),
        (lambda: te.cramer_rao_bound(-1), "positive definite"),
        (lambda: te.cramer_rao_bound(0), "positive definite"),
        (lambda: te.cramer_rao_bound(np.eye(2), [1]), "gradient must have one entry for each of the 2"),
        (lambda: te.cramer_rao_bound(np.eye(2), function=np.sum, theta=[1]), "theta must have one entry"),
        (lambda: te.cramer_rao_bound(1, 1, function=np.sum, theta=[1]), "not both"),
        (lambda: te.cramer_rao_bound(1, function=np.log, theta=[-1]), "function's value must be finite"),
    ],
)
def test_names_what_is_wrong(call, message):
    with pytest.raises(te.DataError, match=message):
        call()


def test_a_peak_between_distant_points_is_resolved():
    # From the first centre, the few points on this peak total 1 by chance.
    def logdensity(x, theta):
        return te.Normal().loglikelihood(x[:, None], theta)

    assert_allclose(np.diag(te.expected_information(logdensity, (-10, 0.25))), (4, 8), rtol=1e-6)
