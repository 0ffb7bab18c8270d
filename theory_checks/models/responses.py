"""The distribution of the response under a fitted statsmodels model."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from statsmodels.discrete import discrete_model
from statsmodels.genmod import families
from statsmodels.genmod.generalized_linear_model import GLM
from statsmodels.regression.linear_model import OLS, WLS

from theory_checks.arrays import Array
from theory_checks.errors import UsageError

type Sampler = Callable[[np.random.Generator], Array]

_COUNT_TOLERANCE = 1e-6
"""A count that was stored as a rate or a proportion may be this far from an integer. A convention."""
_TEMPLATE = """Write the model yourself:

    def generate(rng, n):
        y = ...  # Draw new responses from rng, with result.params as the truth.
        return y, result.model.exog

    tc.audit(estimator, model=tc.model(generate), target=list(result.params), n=len(result.model.exog), ...)"""


def build_response_sampler(result: Any) -> Sampler:
    """Return a function that draws a response for each row of the design, or raise UsageError."""
    if not (hasattr(result, "params") and hasattr(result, "model")):
        raise _build_refusal(f"a {type(result).__name__}, which is not the result of a statsmodels fit()")
    model = result.model
    # A subclass, such as GEE or GLSAR, has another distribution.
    if (build_sampler := _BUILDERS.get(type(model))) is None:
        supported = ", ".join(model_class.__name__ for model_class in _BUILDERS)
        raise _build_refusal(f"{type(model).__name__}. It supports {supported}")
    if not hasattr(result, "scale"):
        raise _build_refusal("a regularized fit, which has no estimate of the scale")
    covariance_type = getattr(result, "cov_type", "nonrobust")
    if covariance_type.lower().startswith(("cluster", "hac", "nw")):
        raise _build_refusal(f"cov_type={covariance_type!r}, since it draws independent rows")
    has_converged = getattr(result, "converged", True) and getattr(result, "mle_retvals", {}).get("converged", True)
    if not has_converged or not np.isfinite([*result.params, result.scale]).all():
        raise UsageError("The fit passed to FittedModel did not converge, so its parameters cannot be the truth.")
    norms = np.linalg.norm(model.exog, axis=0)
    if np.linalg.matrix_rank(model.exog / np.where(norms, norms, 1)) < model.exog.shape[1]:
        raise UsageError(
            "The design passed to FittedModel has collinear columns, so its parameters are not identified."
        )
    return build_sampler(result)


def _build_refusal(subject: str) -> UsageError:
    return UsageError(f"FittedModel does not support {subject}. {_TEMPLATE}")


def _build_linear_sampler(result: Any) -> Sampler:
    weights = result.model.weights
    _require_positive_weights(weights)
    return partial(_draw_normal, np.array(result.fittedvalues), np.sqrt(result.scale / weights))


def _build_binary_sampler(result: Any) -> Sampler:
    _require_counts(result.model.endog)
    return partial(_draw_proportions, 1, np.array(result.predict()))


def _build_poisson_sampler(result: Any) -> Sampler:
    _require_counts(result.model.endog)
    return partial(_draw_rates, 1, np.array(result.predict()))


def _build_negative_binomial_sampler(result: Any) -> Sampler:
    """The variance is mean + alpha * mean ** power."""
    model = result.model
    _require_counts(model.endog)
    mean = np.array(result.predict())
    if isinstance(model, discrete_model.NegativeBinomialP):
        power = model.parameterization
    elif model.loglike_method == "geometric":
        return partial(_draw_negative_binomial, 1.0, mean)
    else:
        power = 1 if model.loglike_method == "nb1" else 2
    alpha = np.asarray(result.params)[-1]
    if alpha <= 0:
        raise UsageError(f"The fit passed to FittedModel has alpha={alpha:g}, which is not positive. Fit a Poisson.")
    return partial(_draw_negative_binomial, mean ** (2 - power) / alpha, mean)


def _build_glm_sampler(result: Any) -> Sampler:
    """The variance is scale * V(mean) / var_weights."""
    model = result.model
    family = type(model.family)
    mean = np.array(result.mu)
    weights = np.array(model.var_weights)
    _require_positive_weights(weights)
    if np.any(model.freq_weights != 1):
        raise _build_refusal("freq_weights. Repeat each row by its frequency, and fit again")
    if family is families.Gaussian:
        return partial(_draw_normal, mean, np.sqrt(result.scale / weights))
    if family is families.Gamma:
        return partial(_draw_gamma, weights / result.scale, mean)
    if family is families.InverseGaussian:
        return partial(_draw_inverse_gaussian, weights / result.scale, mean)
    if family not in (families.Binomial, families.Poisson, families.NegativeBinomial):
        raise _build_refusal(f"the {family.__name__} family")
    if result.scale != 1:
        raise _build_refusal(f"a quasi-likelihood fit (scale={result.scale:g}), which defines no distribution")
    if family is families.Binomial:
        return _build_binomial_sampler(model, mean, weights)
    _require_counts(model.endog * weights)
    if family is families.Poisson:
        return partial(_draw_rates, weights, mean)
    if np.any(weights != 1):
        raise _build_refusal("var_weights in the NegativeBinomial family")
    return partial(_draw_negative_binomial, 1 / model.family.alpha, mean)


def _build_binomial_sampler(model: Any, mean: Array, weights: Array) -> Sampler:
    """The trials are the row sums of a response with two columns, or else the `var_weights` of a proportion."""
    has_two_columns = np.shape(model.data.orig_endog)[1:] == (2,)
    if has_two_columns and np.any(weights != 1):
        raise _build_refusal("var_weights beside a response of successes and failures")
    trials = model.n_trials if has_two_columns else weights
    _require_counts(np.array([trials, model.endog * trials]))
    draw = _draw_successes_and_failures if has_two_columns else _draw_proportions
    return partial(draw, np.rint(trials).astype(int), mean)


def _require_counts(values: Array) -> None:
    if not np.allclose(values, np.rint(values), 0, _COUNT_TOLERANCE):
        raise _build_refusal("a binomial or count model whose counts are fractional, which defines no distribution")


def _require_positive_weights(weights: Array) -> None:
    if np.any(weights <= 0):
        raise _build_refusal("weights of 0. Drop those rows, and fit again")


def _draw_normal(mean: Array, sd: Array, rng: np.random.Generator) -> Array:
    return rng.normal(mean, sd)


def _draw_gamma(shape: Array, mean: Array, rng: np.random.Generator) -> Array:
    return rng.gamma(shape, mean / shape)


def _draw_inverse_gaussian(shape: Array, mean: Array, rng: np.random.Generator) -> Array:
    return rng.wald(mean, shape)


def _draw_rates(exposure: Any, mean: Array, rng: np.random.Generator) -> Array:
    return rng.poisson(exposure * mean) / exposure


def _draw_negative_binomial(size: Any, mean: Array, rng: np.random.Generator) -> Array:
    return rng.negative_binomial(size, size / (size + mean))


def _draw_proportions(trials: Any, probability: Array, rng: np.random.Generator) -> Array:
    return rng.binomial(trials, probability) / trials


def _draw_successes_and_failures(trials: Array, probability: Array, rng: np.random.Generator) -> Array:
    successes = rng.binomial(trials, probability)
    return np.column_stack([successes, trials - successes])


_BUILDERS: dict[type, Callable[[Any], Sampler]] = {
    OLS: _build_linear_sampler,
    WLS: _build_linear_sampler,
    GLM: _build_glm_sampler,
    discrete_model.Logit: _build_binary_sampler,
    discrete_model.Probit: _build_binary_sampler,
    discrete_model.Poisson: _build_poisson_sampler,
    discrete_model.NegativeBinomial: _build_negative_binomial_sampler,
    discrete_model.NegativeBinomialP: _build_negative_binomial_sampler,
}
