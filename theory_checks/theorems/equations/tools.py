"""The library's tools for any model, against a family's closed forms. Each takes milliseconds for one sample."""

import numpy as np
from scipy import stats

import theory_estimators as library
from theory_checks.arrays import Array
from theory_checks.theorems.equations.likelihood import by_parameter, standard_errors_from
from theory_checks.theorems.equations.moments import delta_method
from theory_checks.theorems.forms.identities import Equations, Sides
from theory_checks.theorems.terms import DISTRIBUTION_FREE
from theory_checks.theorems.truth import Truth


def layouts(x: Array, t: Truth) -> Equations:
    functions = {name: getattr(library, name) for name in DISTRIBUTION_FREE} | {
        "the MLE": lambda *data: t.family.mle(*data).value,
        "the moment estimate": lambda *data: t.family.method_of_moments(*data).value,
    }
    equations = {"gamma_mle": Sides(np.column_stack(library.gamma_mle(x)) / t.family.mle(x).value, 1)}
    for name, function in functions.items():
        batched = function(x)
        equations[f"{name} along axis 0"] = Sides(function(x.T, 0), batched, batched)
        equations[f"{name} of the sample alone"] = Sides([function(sample) for sample in x], batched, batched)
    return equations


def maximiser(x: Array, t: Truth) -> Equations:
    [sample], exact = x, t.family.mle(x)
    fit = library.maximise_likelihood(lambda theta: t.family.loglikelihood(sample, theta), t.theta, t.bounds)
    converged = {"the flag `converged`": Sides(fit.converged, t.is_interior(x))}
    if not t.is_interior(sample):
        return converged
    errors = standard_errors_from(t.family.observed_information(x, exact.value[0]), fit.standard_error)
    return (
        converged
        | by_parameter("the estimate", Sides(fit.value, exact.value, exact.standard_error), t)
        | by_parameter("the standard error", errors, t)
        | {"the maximum": Sides(fit.loglikelihood, t.family.loglikelihood(x, exact.value[0]))}
    )


def moment_matcher(x: Array, t: Truth) -> Equations:
    [sample], exact = x, t.family.method_of_moments(x)
    fit = library.match_moments(t.family.moments, sample, t.theta, t.bounds)
    z = stats.zscore(sample)
    shape = np.array([np.mean(z**3), np.mean(z**4) - 3])
    errors = delta_method(exact.value[0], shape, exact.standard_error[0], t)
    return (
        {"the flag `converged`": Sides(fit.converged, True)}
        | by_parameter("the estimate", Sides(fit.value, exact.value, exact.standard_error), t)
        | by_parameter("the standard error", Sides(fit.standard_error, [errors], errors), t)
    )


def information(x: Array, t: Truth) -> Equations:
    [sample], exact, discrete = x, t.family.expected_information(t.theta, t.n), t.model.distribution.discrete
    observed = library.observed_information(lambda theta: t.family.loglikelihood(sample, theta), t.theta)
    expected = library.expected_information(
        lambda points, theta: t.family.loglikelihood(points[:, None], theta),
        t.theta,
        **({"n": t.n} if t.n > 1 else {}),
        interval=t.support,
        outcomes=t.model.quadrature(t.scenario).nodes if discrete else None,
    )
    # τ = Σ exp(z), where z is each parameter's departure from the truth in standard errors.
    slopes, inverse = t.score_sd, np.linalg.inv(exact)
    bound = library.cramer_rao_bound(exact, function=lambda x: np.exp(slopes * (x - t.theta)).sum(), theta=t.theta)
    return {
        "the observed information": Sides(observed, t.family.observed_information(x, t.theta), t.information_unit),
        "the expected information": Sides([expected], exact, t.information_unit),
        "the bound for θ": Sides([library.cramer_rao_bound(exact)], inverse, 1 / t.information_unit),
        "the bound for τ(θ)": Sides(bound, slopes @ inverse @ slopes, slopes @ inverse @ slopes),
    }
