"""Each private interface of scipy and numpy that the models and methods use. A failure means that it has changed."""

from math import inf

import numpy as np
import pytest
from scipy import stats

from theory_checks.methods import calls
from theory_checks.models.distributions import Parameter, get_fast_inverse, resolve_distribution


def test_shape_info_gives_classic_domains():
    binomial, _ = resolve_distribution("binom")
    assert binomial.parameters["n"] == Parameter(0, inf, integer=True)
    assert binomial.parameters["p"] == Parameter(0, 1)


def test_parameterizations_give_modern_domains():
    binomial, _ = resolve_distribution(stats.Binomial)
    assert binomial.parameters == {"n": Parameter(0, inf, integer=True), "p": Parameter(0, 1)}


@pytest.mark.parametrize(("distribution", "expected"), [(stats.Binomial, True), (stats.Normal, False)])
def test_base_class_name_identifies_discrete_distributions(distribution, expected):
    assert resolve_distribution(distribution)[0].discrete is expected


@pytest.mark.parametrize("classic", [stats.gamma, stats.poisson])
def test_formulas_identify_the_wrapped_distribution(classic):
    assert resolve_distribution(stats.make_distribution(classic))[0].classic is classic


def test_subclass_methods_identify_a_density_without_a_sampler():
    class Triangular(stats.rv_continuous):
        def _pdf(self, x):
            return 2 * x

    assert get_fast_inverse(Triangular(a=0, b=1), {})(0.25) == pytest.approx(0.5)
    assert get_fast_inverse(stats.norm, {}) is None


def test_randbits_seeds_an_unseeded_generator():
    manager = calls.RandomStateManager(None)
    values = []
    for replication in (0, 0, 1):
        manager.seed(1, replication)
        with calls._replace_numpy_entropy():
            values.append(np.random.default_rng().random())
    assert values[0] == values[1] != values[2]


def test_pickle_state_seeds_spawned_generators():
    rng = np.random.default_rng()
    manager = calls.RandomStateManager(rng)
    values = []
    for replication in (0, 0, 1):
        manager.seed(1, replication)
        values.append(rng.spawn(1)[0].random())
    assert values[0] == values[1] != values[2]
