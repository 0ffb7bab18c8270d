"""Verify statsmodels' likelihood models and NumPyro's univariate distributions.

    python examples/survey/likelihoods.py statsmodels|numpyro [NAME ...] [--seconds 30]

confirm_likelihoods.py repeats each failure without theory-checks.
"""

import argparse
from contextlib import redirect_stdout
from functools import partial
from io import StringIO
from types import SimpleNamespace

import numpy as np
import statsmodels.api as sm
from scipy import special
from statsmodels.discrete import conditional_models, count_model, truncated_model
from statsmodels.miscmodels.count import PoissonGMLE
from statsmodels.miscmodels.ordinal_model import OrderedModel
from statsmodels.miscmodels.tmodel import TLinearModel
from statsmodels.othermod.betareg import BetaModel
lazy import numpyro.distributions as numpyro_distributions

import theory_checks as tc

COEFFICIENTS = {"intercept": (0.2, 1), "slope": (-0.5, 0.5)}
ALPHA = {"alpha": (0.2, 0.8)}


def build_regression(likelihood, draw_response, before=frozendict(), **after):
    """`draw_response(rng, predictor, *other parameters)`. `before` and `after` are ranges, in statsmodels' order."""

    def generate(rng, n, intercept, slope, **others):
        design = np.column_stack([np.ones(n), rng.uniform(-1, 1, n)])
        return draw_response(rng, design @ [intercept, slope], *others.values()), design

    return tc.model(generate, likelihood=likelihood, **before, **COEFFICIENTS, **after)


def draw_normal(rng, predictor):
    return rng.normal(predictor)


def draw_binary(rng, predictor, link=special.expit):
    return (rng.random(len(predictor)) < link(predictor)).astype(float)


def draw_poisson(rng, predictor):
    return rng.poisson(np.exp(predictor))


def draw_negative_binomial(rng, predictor, alpha=1.0, power=2):
    mean = np.exp(predictor)
    size = mean ** (2 - power) / alpha
    return rng.negative_binomial(size, size / (size + mean))


def draw_generalized_poisson(rng, predictor, alpha):
    """The total progeny of a branching process with Poisson offspring."""
    generation = rng.poisson(np.exp(predictor) / (1 + alpha))
    total = generation
    while generation.any():
        generation = rng.poisson(generation * alpha / (1 + alpha))
        total = total + generation
    return total


def draw_inflated(draw, rng, predictor, inflation, *others):
    return draw(rng, predictor, *others) * (rng.random(len(predictor)) > special.expit(inflation))


def draw_truncated(draw, rng, predictor, *others):
    counts = draw(rng, predictor, *others)
    while (is_zero := counts == 0).any():
        counts[is_zero] = draw(rng, predictor[is_zero], *others)
    return counts


def draw_beta(rng, predictor, log_precision):
    mean = special.expit(predictor)
    return rng.beta(mean * np.exp(log_precision), (1 - mean) * np.exp(log_precision))


def build_glm(family, y, design):
    """With the scale given. Without it, `loglike` substitutes an estimate that `score` does not differentiate."""
    glm = sm.GLM(y, design, family=family)
    return SimpleNamespace(**{name: partial(getattr(glm, name), scale=1.0) for name in ("loglike", "score", "hessian")})


def build_prepared(model_class, y, design, **options):
    """Some models set the attributes that `loglike` reads only in `fit`."""
    model = model_class(y, design, **options)
    model._transparams = False
    return model


def generate_ordinal(rng, n, slope, first, log_gap):
    x = rng.normal(size=n)
    return np.digitize(slope * x + rng.logistic(size=n), [first, first + np.exp(log_gap)]), x[:, None]


def generate_multinomial(rng, n, first, second):
    x = rng.normal(size=(n, 1))
    return np.argmax(x * [0, first, second] + rng.gumbel(size=(n, 3)), axis=1), x


def generate_hurdle(rng, n, zero, count):
    is_positive = rng.poisson(np.exp(zero), n) > 0
    return is_positive * draw_truncated(draw_poisson, rng, np.full(n, count)), np.ones((n, 1))


def generate_survival(rng, n, first, second):
    x = rng.normal(size=(n, 2))
    times = rng.exponential(np.exp(-x @ [first, second]))
    return np.minimum(times, 2), x, times < 2


def generate_groups(draw, rng, n, first, second):
    x = rng.normal(size=(n, 2))
    groups = np.arange(n) // 5
    return draw(rng, x @ [first, second] + rng.normal(size=n)[groups] / 2), x, groups


def generate_autoregression(rng, n, phi, variance=1.0):
    series = np.sqrt(variance) * rng.normal(size=n)
    series[0] /= np.sqrt(1 - phi**2)
    for index in range(1, n):
        series[index] += phi * series[index - 1]
    return series


def generate_local_level(rng, n, irregular, level):
    return np.sqrt(irregular) * rng.normal(size=n) + np.sqrt(level) * rng.normal(size=n).cumsum()


def generate_switching(rng, n, stay, enter, low, high, variance):
    states = [rng.random() >= enter / (1 - stay + enter)]
    for uniform in rng.random(n - 1):
        states.append(uniform >= (enter if states[-1] else stay))
    return np.where(states, high, low) + np.sqrt(variance) * rng.normal(size=n)


def list_statsmodels():
    families = sm.families
    log = families.links.Log()
    inflation = {"inflation": (-1.5, 0)}
    pair = {"first": (-0.5, 0.5), "second": (-0.5, 0.5)}
    autoregression = {"phi": (-0.7, 0.7), "variance": (0.5, 2)}
    draw_nb1 = partial(draw_negative_binomial, power=1)
    glms = {
        "Gaussian": (families.Gaussian(), draw_normal),
        "Binomial": (families.Binomial(), draw_binary),
        "Binomial-probit": (families.Binomial(families.links.Probit()), partial(draw_binary, link=special.ndtr)),
        "Binomial-cloglog": (
            families.Binomial(families.links.CLogLog()),
            partial(draw_binary, link=lambda x: -np.expm1(-np.exp(x))),
        ),
        "Poisson": (families.Poisson(), draw_poisson),
        "NegativeBinomial": (families.NegativeBinomial(alpha=1), draw_negative_binomial),
        "Gamma": (families.Gamma(log), lambda rng, x: rng.exponential(np.exp(x))),
        "InverseGaussian": (families.InverseGaussian(log), lambda rng, x: rng.wald(np.exp(x), 1)),
        "Tweedie": (
            families.Tweedie(log, var_power=1.5),
            lambda rng, x: rng.gamma(rng.poisson(2 * np.exp(x / 2)), np.exp(x / 2) / 2),
        ),
    }
    return {
        "OLS": build_regression(sm.OLS, draw_normal),
        "WLS": build_regression(sm.WLS, draw_normal),
        "GLS": build_regression(sm.GLS, draw_normal),
        **{f"GLM-{name}": build_regression(partial(build_glm, family), draw) for name, (family, draw) in glms.items()},
        "Logit": build_regression(sm.Logit, draw_binary),
        "Probit": build_regression(sm.Probit, partial(draw_binary, link=special.ndtr)),
        "Poisson": build_regression(sm.Poisson, draw_poisson),
        "PoissonGMLE": build_regression(PoissonGMLE, draw_poisson),
        "NegativeBinomial-nb2": build_regression(
            partial(build_prepared, sm.NegativeBinomial), draw_negative_binomial, **ALPHA
        ),
        "NegativeBinomial-nb1": build_regression(
            partial(build_prepared, sm.NegativeBinomial, loglike_method="nb1"), draw_nb1, **ALPHA
        ),
        "NegativeBinomial-geometric": build_regression(
            partial(build_prepared, sm.NegativeBinomial, loglike_method="geometric"), draw_negative_binomial
        ),
        "NegativeBinomialP-1": build_regression(partial(sm.NegativeBinomialP, p=1), draw_nb1, **ALPHA),
        "NegativeBinomialP-2": build_regression(sm.NegativeBinomialP, draw_negative_binomial, **ALPHA),
        "GeneralizedPoisson": build_regression(sm.GeneralizedPoisson, draw_generalized_poisson, **ALPHA),
        "ZeroInflatedPoisson": build_regression(
            count_model.ZeroInflatedPoisson, partial(draw_inflated, draw_poisson), inflation
        ),
        "ZeroInflatedNegativeBinomialP": build_regression(
            count_model.ZeroInflatedNegativeBinomialP,
            partial(draw_inflated, draw_negative_binomial),
            inflation,
            **ALPHA,
        ),
        "ZeroInflatedGeneralizedPoisson": build_regression(
            partial(count_model.ZeroInflatedGeneralizedPoisson, p=1),
            partial(draw_inflated, draw_generalized_poisson),
            inflation,
            **ALPHA,
        ),
        "TruncatedLFPoisson": build_regression(
            truncated_model.TruncatedLFPoisson, partial(draw_truncated, draw_poisson)
        ),
        "TruncatedLFNegativeBinomialP": build_regression(
            truncated_model.TruncatedLFNegativeBinomialP, partial(draw_truncated, draw_negative_binomial), **ALPHA
        ),
        "HurdleCountModel": tc.model(
            generate_hurdle, likelihood=truncated_model.HurdleCountModel, zero=(-0.5, 0.5), count=(0.2, 1)
        ),
        "BetaModel": build_regression(BetaModel, draw_beta, log_precision=(2, 3)),
        "TLinearModel": build_regression(
            TLinearModel, lambda rng, x, df, scale: x + scale * rng.standard_t(df, len(x)), df=(3, 8), scale=(0.5, 2)
        ),
        "MNLogit": tc.model(generate_multinomial, likelihood=sm.MNLogit, **pair),
        "OrderedModel": tc.model(
            generate_ordinal,
            likelihood=partial(OrderedModel, distr="logit"),
            slope=(-1, 1),
            first=(-1, 0),
            log_gap=(0, 0.5),
        ),
        "PHReg": tc.model(generate_survival, likelihood=sm.PHReg, **pair),
        "PHReg-efron": tc.model(generate_survival, likelihood=partial(sm.PHReg, ties="efron"), **pair),
        "ConditionalLogit": tc.model(
            partial(generate_groups, draw_binary),
            likelihood=lambda y, x, groups: conditional_models.ConditionalLogit(y, x, groups=groups),
            **pair,
        ),
        "ConditionalPoisson": tc.model(
            partial(generate_groups, draw_poisson),
            likelihood=lambda y, x, groups: conditional_models.ConditionalPoisson(y, x, groups=groups),
            **pair,
        ),
        "AutoReg": tc.model(
            generate_autoregression, likelihood=partial(sm.tsa.AutoReg, lags=1, trend="n"), phi=(-0.7, 0.7)
        ),
        "SARIMAX": tc.model(generate_autoregression, likelihood=sm.tsa.SARIMAX, **autoregression),
        "ARIMA": tc.model(
            generate_autoregression, likelihood=partial(sm.tsa.ARIMA, order=(1, 0, 0), trend="n"), **autoregression
        ),
        "UnobservedComponents": tc.model(
            generate_local_level,
            likelihood=partial(sm.tsa.UnobservedComponents, level="llevel"),
            irregular=(0.5, 2),
            level=(0.5, 2),
        ),
        "MarkovRegression": tc.model(
            generate_switching,
            likelihood=partial(sm.tsa.MarkovRegression, k_regimes=2),
            stay=(0.6, 0.8),
            enter=(0.2, 0.4),
            low=(-2, -1),
            high=(1, 2),
            variance=(0.5, 1),
        ),
    }


def share_ranges(names, ranges):
    return dict.fromkeys(names, ranges)


def list_numpyro():
    location = (-2, 2)
    positive = (0.5, 4)
    shape = (1.5, 6)
    probability = (0.1, 0.9)
    scaled = {"loc": location, "scale": positive}
    concentrations = {"concentration1": shape, "concentration0": shape}
    parameters = {
        **share_ranges(("Cauchy", "Gumbel", "Laplace", "Levy", "Logistic", "Normal", "SoftLaplace"), scaled),
        **share_ranges(("Beta", "Kumaraswamy"), concentrations),
        **share_ranges(
            ("Gamma", "InverseGamma", "Gompertz", "GammaPoisson"), {"concentration": shape, "rate": positive}
        ),
        **share_ranges(("HalfCauchy", "HalfNormal"), {"scale": positive}),
        **share_ranges(("Exponential", "Poisson"), {"rate": positive}),
        **share_ranges(("BernoulliProbs", "GeometricProbs"), {"probs": probability}),
        **share_ranges(("BernoulliLogits", "GeometricLogits"), {"logits": location}),
        **share_ranges(("Uniform", "LogUniform"), {"low": (0.5, 1), "high": (2, 4)}),
        "AsymmetricLaplace": scaled | {"asymmetry": (0.5, 2)},
        "AsymmetricLaplaceQuantile": scaled | {"quantile": probability},
        "BetaBinomial": concentrations | {"total_count": 10},
        "BetaNegativeBinomial": {"concentration1": shape, "concentration0": (4, 8), "n": positive},
        "BetaProportion": {"mean": (0.3, 0.7), "concentration": (5, 20)},
        "BinomialLogits": {"logits": location, "total_count": [5, 100]},
        "BinomialProbs": {"probs": probability, "total_count": [5, 100]},
        "Chi2": {"df": shape},
        "Dagum": {"concentration": shape, "sharpness": shape, "scale": positive},
        "DoublyTruncatedPowerLaw": {"alpha": (-3, 1), "low": 1, "high": 10, "known": ["low", "high"]},
        "HurdleGamma": {"gate": probability, "concentration": shape, "rate": positive},
        "HurdleLogNormal": {"gate": probability, "loc": location, "scale": (0.3, 1.5)},
        "HurdleNegativeBinomial2": {"gate": probability, "mean": positive, "concentration": shape},
        "HurdlePoisson": {"gate": probability, "rate": positive},
        "TruncatedGamma": {"concentration": shape, "rate": (0.5, 2), "low": 1, "known": ["low"]},
        "ZeroInflatedNegativeBinomial2": {"gate": probability, "mean": positive, "concentration": shape},
        "LogNormal": {"loc": location, "scale": (0.3, 1.5)},
        "LowerTruncatedPowerLaw": {"alpha": (-4, -2), "low": 1, "known": ["low"]},
        "NegativeBinomial2": {"mean": positive, "concentration": shape},
        "NegativeBinomialLogits": {"total_count": shape, "logits": location},
        "NegativeBinomialProbs": {"total_count": shape, "probs": probability},
        "Pareto": {"scale": positive, "alpha": shape},
        "RelaxedBernoulliLogits": {"temperature": (1, 3), "logits": location},
        "StudentT": {"df": shape} | scaled,
        "TruncatedCauchy": scaled | {"low": 0, "known": ["low"]},
        "TruncatedNormal": {"loc": location, "scale": (1, 3), "low": 0, "high": 5, "known": ["low", "high"]},
        "VonMises": {"loc": location, "concentration": positive},
        "Weibull": {"scale": positive, "concentration": shape},
        "ZeroInflatedPoisson": {"gate": probability, "rate": positive},
    }
    return {name: tc.iid(getattr(numpyro_distributions, name), **x) for name, x in sorted(parameters.items())}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", choices=["statsmodels", "numpyro"])
    parser.add_argument("names", nargs="*")
    parser.add_argument("--seconds", type=float, default=30, help="the time budget of each model")
    parser.add_argument("-k", help="only the checks that match, as in tc.verify")
    arguments = parser.parse_args()
    models = list_statsmodels() if arguments.library == "statsmodels" else list_numpyro()
    for name in arguments.names or models:
        settings = {"time_budget": arguments.seconds, "points": 10, "workers": 0}
        with redirect_stdout(StringIO()):  # TLinearModel prints a line for each instance.
            report = tc.verify(model=models[name], n=100, k=arguments.k, **settings)
        print(name, " ".join(f"{result.claim}={result.verdict}" for result in report.results), flush=True)
        for result in report.results:
            if result.verdict in ("fail", "error", "inconclusive"):
                print(f"    {result.reason}", flush=True)
