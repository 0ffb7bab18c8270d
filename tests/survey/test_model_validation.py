"""Models whose data do not follow their description: wrapped samplers, misuse of `rng` and floating-point error."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import theory_checks as tc
from theory_checks.models.distributions import resolve_distribution

FIXED_SAMPLE = np.array([0.3, -1.2, 2.1, 0.7, -0.4])


def run_study(model, estimator=np.mean, **options):
    options = {"target": 0.0, "n": 5, "replications": 50, "workers": 0} | options
    return tc.study({"method": estimator}, model=model, **options)


def run_audit(model, estimator=np.mean, claim="unbiased", **options):
    options = {"target": 0.0, "n": 10, "workers": 0} | options
    return tc.audit(estimator, model=model, claims=[claim], **options)[claim]


def run_sample_size(model):
    return tc.sample_size(lambda x: 0.5, model=model, n=(5, 50), returns="p-value", workers=0)


def estimate_variance(x):
    return np.var(x, ddof=1)


def test_vonmises_line_mean_is_unbiased():
    assert run_audit(tc.iid("vonmises_line", kappa=1, loc=2), target="mean").verdict == "pass"


def test_subclass_of_circular_distribution_is_not_wrapped():
    distribution = type(stats.vonmises)(a=-np.pi, b=np.pi, name="custom")
    samples = resolve_distribution(distribution)[0].draw(np.random.default_rng(0), {"kappa": 1, "loc": 9}, (1, 2000))
    assert stats.kstest(samples[0], distribution(1, 9).cdf).pvalue > 1e-6


@pytest.mark.parametrize(
    ("distribution", "name", "expected"),
    [
        (stats.Normal, "sigma", (0, np.inf, False)),
        (stats.Binomial, "p", (0, 1, False)),
        (stats.Binomial, "n", (0, np.inf, True)),
        (stats.make_distribution(stats.gamma), "a", (0, np.inf, False)),
        (stats.make_distribution(stats.binom), "n", (0, np.inf, True)),
    ],
)
def test_new_style_distribution_keeps_its_domain(distribution, name, expected):
    parameter = resolve_distribution(distribution)[0].parameters[name]
    assert (parameter.low, parameter.high, parameter.integer) == expected


@pytest.mark.parametrize(
    "get_seed", [lambda seeds: seeds.generate_state(1), lambda seeds: seeds.entropy, lambda seeds: seeds]
)
def test_generator_seeded_from_seed_sequence_gives_distinct_samples(get_seed):
    model = tc.model(lambda rng, n: np.random.default_rng(get_seed(rng.bit_generator.seed_seq)).normal(size=n))
    assert run_study(model).replications()["estimate"].nunique() == 50


MISUSING_MODELS = {
    "fixed seed": tc.model(lambda rng, n: np.random.default_rng(0).normal(size=n)),
    "fixed seed, discrete": tc.model(lambda rng, n: np.random.default_rng(0).poisson(5, n)),
    "fixed seed, prior": tc.model(lambda rng, n, mu: np.random.default_rng(0).normal(mu, 1, n), mu=stats.norm()),
    "fixed seed, unused draw": tc.model(lambda rng, n: np.random.default_rng(0).normal(0 * rng.random(), 1, n)),
    "fresh entropy": tc.model(lambda rng, n: np.random.default_rng().normal(size=n)),
    "fresh entropy, list": tc.model(lambda rng, n: np.random.default_rng().normal(size=n).tolist()),
    "same sample": tc.model(lambda rng, n: FIXED_SAMPLE),
}


@pytest.mark.parametrize("run", [run_audit, run_study, run_sample_size])
@pytest.mark.parametrize("model", MISUSING_MODELS.values(), ids=MISUSING_MODELS)
def test_generator_that_ignores_rng_is_rejected(run, model):
    with pytest.raises(tc.UsageError, match="argument rng"):
        run(model)


@pytest.mark.parametrize(
    "generate",
    [
        lambda rng, n: np.full(n, 3.0),
        lambda rng, n: rng.binomial(1, 1e-9, n),
        lambda rng, n: pd.DataFrame({"x": np.random.default_rng(0).normal(size=n), "y": rng.random(n) < 1e-9}),
    ],
)
def test_constant_or_rare_event_model_is_accepted(generate):
    fits = run_study(tc.model(generate), lambda data: np.mean(np.asarray(data, float))).replications()
    assert fits["estimate"].notna().sum() == 50


@pytest.mark.parametrize("parameters", [{"loc": 1e16}, {"loc": 1e30}, {"loc": 1, "scale": 1e-20}, {"scale": 1e-200}])
def test_iid_data_without_spread_get_no_verdict(parameters):
    model = tc.iid("norm", **parameters)
    result = run_audit(model, estimate_variance, target="var")
    assert result.verdict == "error" and "float64" in result.reason
    with pytest.raises(tc.UsageError, match="float64"):
        run_study(model)


def compute_chi_squared_interval(x):
    return tuple((len(x) - 1) * estimate_variance(x) / stats.chi2.ppf([0.975, 0.025], len(x) - 1))


@pytest.mark.parametrize(("loc", "scale"), [(1e16, 1), (1e30, 1), (1, 1e-20)])
def test_generated_data_without_spread_do_not_refute_exact_interval(loc, scale):
    model = tc.model(lambda rng, n: loc + scale * rng.normal(size=n))
    result = run_audit(model, compute_chi_squared_interval, "coverage", target=scale**2, returns="interval")
    assert result.verdict == "error" and "float64" in result.reason


def estimate_mean_log(x):
    return np.log(np.maximum(x, 5e-324)).mean()


@pytest.mark.parametrize("model", [tc.iid("gamma", a=0.002), tc.model(lambda rng, n: rng.gamma(0.002, size=n))])
def test_underflow_does_not_refute_unbiased_estimator(model):
    target = float(stats.loggamma(0.002).mean())
    [study_result] = run_study(model, estimate_mean_log, target=target, claims=["unbiased"], replications=500).results
    for result in (run_audit(model, estimate_mean_log, target=target), study_result):
        assert result.verdict == "error" and "underflow" in result.reason


def test_rounding_to_support_boundary_does_not_refute_unbiased_estimator():
    result = run_audit(tc.iid("beta", a=0.05, b=0.05), lambda x: np.mean(x < 1), target=1.0)
    assert result.verdict == "error" and "rounded to exactly 1" in result.reason


def test_representable_data_at_large_location_still_refute_biased_estimator():
    assert run_audit(tc.iid("norm", loc=1e10), np.var, target="var").verdict == "fail"
