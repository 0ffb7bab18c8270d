"""The figures and the printed numbers. Each simulated curve is held to 5 Monte Carlo errors of its exact one."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import theory_estimators as library
from theory_checks.theorems.catalogue.bias import c4
from theory_checks.theorems.equations.moments import gamma_efficiency
from theory_checks.theorems.figures import textbook_figures


@pytest.fixture(scope="module")
def curves():
    """For each figure, its pairs of a simulated series and an exact one."""
    figures = {x.id: list(zip(x.series[::2], x.series[1::2], strict=True)) for x in textbook_figures(seed=0)}
    assert len(figures) == 5
    assert all(ours.mark != "exact" == exact.mark for pairs in figures.values() for ours, exact in pairs)
    return figures


def assert_near(simulated, expected, error):
    assert np.all(np.abs(np.array(simulated) - expected) <= 5 * error + 1e-4)


def test_running_means(curves):
    sds = np.sqrt([2 / 12, 8 / 11, 2 - 1.38248**2])
    for (simulated, exact), limit, sd in zip(curves["running-means"], (1.7, 2, 1.38248), sds, strict=True):
        assert simulated.x[-1] == 50_000
        assert_allclose(exact.y, limit, atol=5e-5)
        assert_near(simulated.y, limit, sd / np.sqrt(simulated.x))
    assert c4(12) * 2**0.5 == pytest.approx(1.38248, abs=5e-6)


def test_the_bernoulli_histograms_are_binomial(curves):
    for (bars, exact), n in zip(curves["bernoulli-mle"], (20, 100, 200), strict=True):
        shares, x = np.array(bars.y) / n, np.array(bars.x)
        chances = stats.binom.pmf(np.round(n * x), n, 0.4)
        assert_allclose(exact.y, n * chances, rtol=1e-4)
        assert_near(shares, chances, np.sqrt((chances + 1e-4) / 10_000))
        assert np.sqrt(shares @ (x - 0.4) ** 2) == pytest.approx(np.sqrt(0.24 / n), rel=5 / np.sqrt(20_000))


def test_the_mean_of_the_ml_variance(curves):
    [(simulated, exact)], n = curves["ml-variance"], np.arange(1, 100, 2)
    assert_allclose([exact.x, exact.y], [n, 2 * (n - 1) / n], rtol=1e-4)
    assert_near(simulated.y, exact.y, np.sqrt(8 * (n - 1) / 1000) / n)


def test_the_chance_of_an_error(curves):
    n = np.arange(1, 992, 10)
    for (simulated, exact), epsilon in zip(curves["consistency"], (0.15, 0.1, 0.05), strict=True):
        chance = stats.chi2.sf(n * epsilon**2 / 2, 1)
        assert_allclose([exact.x, exact.y], [n, chance], rtol=1e-4)
        assert_near(simulated.y, chance, np.sqrt(chance * (1 - chance) / 1000))


def test_the_bernoulli_mle_nears_its_limit(curves):
    for (bars, limit), n in zip(curves["bernoulli-limit"], (10, 50, 100), strict=True):
        normal = stats.norm(0.4, np.sqrt(0.24 / n))
        assert_allclose(limit.y, normal.pdf(limit.x), rtol=2e-3)
        # The second term is the skew's share of the Edgeworth expansion, with room to spare.
        distance = np.abs(np.cumsum(bars.y) / n - normal.cdf(np.array(bars.x) + 0.5 / n)).max()
        assert distance < 5 * 0.5 / np.sqrt(10_000) + 0.05 / np.sqrt(n)


@pytest.mark.parametrize(("shape", "efficiency"), [(0.5, 0.227), (2, 0.575), (10, 0.880)])
def test_the_efficiency_of_gamma_moments(shape, efficiency):
    assert gamma_efficiency(shape) == pytest.approx(efficiency, abs=5e-4)
    gamma = library.Gamma()
    x = gamma.sample(np.random.default_rng(0), (shape, 1), (2000, 1000))
    simulated = gamma.mle(x).value[:, 0].var() / gamma.method_of_moments(x).value[:, 0].var()
    assert simulated == pytest.approx(efficiency, rel=0.2)  # 5 Monte Carlo errors at the smallest shape
