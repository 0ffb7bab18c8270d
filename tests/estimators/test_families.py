import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import theory_estimators as te

pytestmark = pytest.mark.filterwarnings("error")

CASES = [
    (te.Normal(), (1.7, 2.5), lambda mean, variance: stats.norm(mean, np.sqrt(variance))),
    (te.NormalMean(2.5), (1.7,), lambda mean: stats.norm(mean, np.sqrt(2.5))),
    (te.NormalVariance(1.7), (2.5,), lambda variance: stats.norm(1.7, np.sqrt(variance))),
    (te.Bernoulli(), (0.4,), stats.bernoulli),
    (te.Binomial(7), (0.3,), lambda p: stats.binom(7, p)),
    (te.Poisson(), (3.5,), stats.poisson),
    (te.Exponential(), (2.5,), lambda scale: stats.expon(scale=scale)),
    (te.Gamma(), (2.5, 3.5), lambda shape, scale: stats.gamma(shape, scale=scale)),
    (te.Uniform(), (2.5,), lambda upper: stats.uniform(0, upper)),
]
each_family = pytest.mark.parametrize(("family", "theta", "oracle"), CASES, ids=[repr(case[0]) for case in CASES])
each_regular_family = pytest.mark.parametrize(("family", "theta", "oracle"), CASES[:-1])


def draw(family, theta, size):
    return family.sample(np.random.default_rng(0), theta, size)


def logdensity(distribution, x):
    return distribution.logpdf(x) if hasattr(distribution.dist, "pdf") else distribution.logpmf(x)


def derivative(function, theta, h=1e-6):
    return np.array([(function(theta + step) - function(theta - step)) / (2 * h) for step in h * np.eye(len(theta))])


@each_family
def test_samples_and_moments_are_the_distribution(family, theta, oracle):
    x, distribution = draw(family, theta, (200, 500)), oracle(*theta)
    assert (x.shape, x.dtype) == ((200, 500), np.float64)
    cuts = distribution.ppf([0.05, 0.3, 0.5, 0.7, 0.95])
    assert_allclose([(x <= cut).mean() for cut in cuts], distribution.cdf(cuts), atol=0.008)  # 5 standard errors
    assert_allclose(family.moments(theta), distribution.stats("mv"))


@each_family
def test_loglikelihood_and_its_derivatives(family, theta, oracle):
    x = draw(family, theta, 11)
    assert_allclose(family.loglikelihood(x, theta), logdensity(oracle(*theta), x).sum(), rtol=1e-13)
    assert_allclose(family.score(x, theta), derivative(lambda t: family.loglikelihood(x, t), theta), rtol=1e-6)
    assert_allclose(family.observed_information(x, theta), -derivative(lambda t: family.score(x, t), theta), rtol=1e-6)


@each_regular_family
def test_expected_information_is_the_integral(family, theta, oracle):
    outcomes = None if hasattr(oracle(*theta).dist, "pdf") else range(60)
    unit = te.expected_information(lambda x, t: logdensity(oracle(*t), x), theta, outcomes=outcomes)
    assert family.regular
    assert_allclose(family.expected_information(theta), unit, rtol=1e-5, atol=1e-8)
    assert_allclose(family.expected_information(theta, 9), 9 * unit, rtol=1e-5, atol=1e-7)


@each_regular_family
def test_mle_solves_the_score_equation_and_has_the_plug_in_standard_error(family, theta, oracle):
    x = draw(family, theta, 11)
    estimate = family.mle(x)
    assert_allclose(family.score(x, estimate.value), 0, atol=1e-12)
    assert_allclose(estimate.standard_error**2, np.diag(np.linalg.inv(family.observed_information(x, estimate.value))))


@each_family
def test_method_of_moments_matches_the_moments(family, theta, oracle):
    x, k = draw(family, theta, 11), len(family.parameters)
    fitted = family.moments(family.method_of_moments(x).value)
    if isinstance(family, te.NormalVariance):
        assert_allclose(fitted[1], np.mean((x - 1.7) ** 2))
    else:
        assert_allclose(fitted[:k], [x.mean(), x.var()][:k])


@each_family
@pytest.mark.parametrize("method", ["mle", "method_of_moments"])
def test_standard_errors_are_the_spread_of_the_estimates(family, theta, oracle, method):
    estimate = getattr(family, method)(draw(family, theta, (4000, 200)))
    assert_allclose(estimate.standard_error.mean(0), estimate.value.std(0), rtol=0.08)


@each_family
@pytest.mark.parametrize("method", ["loglikelihood", "score", "observed_information"])
def test_batches_and_array_parameters_agree_with_single_calls(family, theta, oracle, method):
    x, function = draw(family, theta, (5, 3)), getattr(family, method)
    x.flags.writeable = False
    firsts = theta[0] * np.array([[1], [1.5]])
    singles = np.array([[function(sample, (first, *theta[1:])) for sample in x.T] for first in firsts[:, 0]])
    assert_allclose(function(x, (firsts, *theta[1:]), axis=0), singles, strict=True)
    assert_allclose(function(x.T, theta), singles[0], strict=True)


@each_family
@pytest.mark.parametrize("method", ["mle", "method_of_moments"])
def test_batched_estimates_agree_with_single_calls(family, theta, oracle, method):
    x, function = draw(family, theta, (2, 5, 3)), getattr(family, method)
    x.flags.writeable = False
    for part in ("value", "standard_error"):
        singles = np.array([[getattr(function(sample), part) for sample in block.T] for block in x])
        assert_allclose(getattr(function(x, axis=1), part), singles, strict=True)


def test_bernoulli_worked_example():
    assert_allclose(te.Bernoulli().observed_information([1] * 4 + [0] * 6, [0.4]), [[41.667]], atol=5e-4)


@pytest.mark.parametrize(
    ("family", "x", "edge", "score", "information"),
    [
        (te.Bernoulli(), 0, 0, -3, 3),
        (te.Bernoulli(), 1, 1, 3, 3),
        (te.Binomial(4), 4, 1, 12, 12),
        (te.Poisson(), 0, 0, -3, 0),
    ],
)
def test_at_the_boundary(family, x, edge, score, information):
    estimate = family.mle([x] * 3)
    assert (estimate.value, estimate.standard_error) == (edge, 0)
    assert_array_equal(family.loglikelihood([[x] * 3, [x, x, abs(x - 1)]], [edge]), [0, -np.inf])
    assert family.score([x] * 3, [edge]) == score
    assert family.observed_information([x] * 3, [edge]) == information
    assert family.expected_information([edge]) == np.inf
    assert_array_equal(draw(family, [edge], 3), x)


def test_the_uniform_is_not_regular():
    uniform, x = te.Uniform(), [1, 4, 2]
    assert not uniform.regular
    assert_allclose(uniform.loglikelihood(x, [[3.9, 4]]), [-np.inf, -3 * np.log(4)])
    assert uniform.mle(x).value == 4
    assert_allclose(uniform.mle(x).standard_error, stats.beta(3, 1, scale=4).std())
    assert_allclose(uniform.method_of_moments(x).standard_error, 2 * stats.uniform(0, 14 / 3).std() / np.sqrt(3))
    with pytest.raises(te.DataError, match="support that does not depend on the parameter"):
        uniform.expected_information([4])


def test_the_normal_is_stable_far_from_zero():
    x, normal = np.array([-1.5, 0.25, 2.0, 0.5, 1.0]), te.Normal()
    assert_allclose(normal.mle(x + 1e8).value, [x.mean() + 1e8, x.var()], rtol=1e-15)
    for function in (normal.loglikelihood, normal.score, normal.observed_information):
        assert_array_equal(function(x + 1e8, (1e8, 2)), function(x, (0, 2)))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: te.Normal().mle([]), "empty"),
        (lambda: te.Normal().mle([1]), "too short"),
        (lambda: te.NormalMean(1).mle([1, np.inf]), "NormalMean data must be finite, but found inf"),
        (lambda: te.Bernoulli().mle([0, 2]), "from 0 to 1, but found 2"),
        (lambda: te.Bernoulli().score([0, 0.5, 1], [0.5]), "whole numbers from 0 to 1, but found 0.5"),
        (lambda: te.Binomial(3).mle([-1, 3]), "from 0 to 3, but found -1"),
        (lambda: te.Poisson().mle([1, 1.5]), "whole numbers"),
        (lambda: te.Poisson().mle([-1]), "from 0 up"),
        (lambda: te.Exponential().loglikelihood([-0.1], [1]), "zero or more"),
        (lambda: te.Uniform().mle([-0.1]), "zero or more"),
        (lambda: te.Gamma().mle([0, 1]), "positive"),
        (lambda: te.Normal().moments([0, 0]), "variance must be positive"),
        (lambda: te.Normal().moments([np.nan, 1]), "mean must be finite"),
        (lambda: te.Normal().moments([0]), "must be the sequence"),
        (lambda: te.Poisson().moments(3), "must be the sequence"),
        (lambda: te.Poisson().moments([-1]), "rate must be zero or more"),
        (lambda: draw(te.Bernoulli(), [1.1], 3), "p must be between 0 and 1"),
        (lambda: te.Poisson().expected_information([1], 0), "n must be a whole number"),
        (lambda: te.Binomial(2.5), "trials must be a whole number"),
        (lambda: te.NormalMean(0), "variance must be positive"),
        (lambda: te.NormalVariance(np.inf), "mean must be finite"),
    ],
)
def test_names_what_is_wrong(call, message):
    with pytest.raises(te.DataError, match=message):
        call()
