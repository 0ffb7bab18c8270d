"""scipy's distributions give samples and log-likelihoods that match their densities."""

import numpy as np
import pytest
from scipy import stats

from theory_checks.models.distributions import get_fast_inverse, resolve_distribution


class Parabola(stats.rv_continuous):
    def _pdf(self, x, c):
        return (c + 1) * x**c


class Bimodal(stats.rv_continuous):
    def _pdf(self, x):
        return stats.norm._pdf(x) * 0.6 + stats.norm._pdf(x - 100) * 0.4

    def _cdf(self, x):
        return stats.norm._cdf(x) * 0.6 + stats.norm._cdf(x - 100) * 0.4


def draw_sample(distribution, size, **theta):
    return resolve_distribution(distribution)[0].draw(np.random.default_rng(0), theta, (1, size))[0]


def test_a_distribution_that_has_only_a_density_is_sampled_in_bulk():
    x = draw_sample(Parabola(a=0, b=1), 100_000, c=2, loc=5, scale=3)
    assert stats.kstest(x, stats.powerlaw(3, 5, 3).cdf).pvalue > 1e-6


def test_an_interpolation_that_misses_a_mode_is_not_used():
    assert get_fast_inverse(Bimodal(), {}) is None
    assert 0.2 < np.mean(draw_sample(Bimodal(), 200) > 50) < 0.6


@pytest.mark.parametrize("theta", [{"loc": 3, "scale": 1}, {"loc": 0, "scale": 1e3}])
@pytest.mark.parametrize(("name", "shapes"), [("vonmises", {"kappa": 2}), ("wrapcauchy", {"c": 0.3})])
def test_circular_samples_follow_their_cdf_at_any_loc_and_scale(name, shapes, theta):
    assert (
        stats.kstest(draw_sample(name, 2000, **shapes, **theta), getattr(stats, name)(**shapes, **theta).cdf).pvalue
        > 1e-6
    )


def test_a_subclass_keeps_its_own_logpdf():
    class Overridden(Parabola):
        def logpdf(self, x, **theta):
            return -x

    x = np.array([0.2, 0.5])
    plain, overridden = (resolve_distribution(kind(a=0, b=1))[0] for kind in (Parabola, Overridden))
    assert plain.loglikelihood(x, {"c": 2}) == pytest.approx(np.log(3 * x**2).sum())
    assert overridden.loglikelihood(x, {"c": 2}) == pytest.approx(-0.7)
