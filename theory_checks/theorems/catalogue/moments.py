"""The method of moments."""

import numpy as np

import theory_estimators as library
from theory_checks.arrays import Array
from theory_checks.claims.consistent import Consistent
from theory_checks.theorems.equations.likelihood import Textbook, against_textbook, by_parameter
from theory_checks.theorems.equations.moments import delta_method, fitted_moments, gamma_efficiency
from theory_checks.theorems.forms.identities import Equations, Identities, Sides, few_samples
from theory_checks.theorems.forms.logic import AllOf
from theory_checks.theorems.theorem import Condition, Theorem
from theory_checks.theorems.truth import Truth

_TEXTBOOK: dict[str, Textbook] = {
    "normal": lambda x, t: [x.mean(axis=-1), x.var(axis=-1)],
    "gamma": lambda x, t: [x.mean(axis=-1) ** 2 / x.var(axis=-1), x.var(axis=-1) / x.mean(axis=-1)],
    "uniform": lambda x, t: [2 * x.mean(axis=-1)],
}


def _matches_moments(fit: Array, x: Array, t: Truth) -> Equations:
    return against_textbook(fit, x, t, _TEXTBOOK.get(t.model.name)) | fitted_moments(fit, x, t)


def _gamma_extras(x: Array, t: Truth) -> Equations:
    fit = t.family.method_of_moments(x)
    shape, from_raw = fit.value[:, 0], library.gamma_from_moments(x.mean(axis=-1), (x**2).mean(axis=-1))
    bound = np.linalg.inv(t.family.expected_information(list(fit.value.T), t.n))[:, 0, 0]
    unit = 1 + 1e-6 * shape  # m₂ − m₁² and αψ′(α) − 1 both lose digits as α grows.
    return {
        "gamma_from_moments": Sides(np.column_stack(from_raw), fit.value, fit.value * unit[:, None]),
        "the shape's efficiency": Sides(bound / fit.standard_error[:, 0] ** 2, gamma_efficiency(shape), unit),
    }


method_of_moments = Theorem(
    "method-of-moments",
    "The moment estimator gives the model the sample's moments, and is consistent. For the normal it is (x̄, σ̂²). "
    "For the gamma it is (x̄²/σ̂², σ̂²/x̄), and the shape's efficiency is 0.227, 0.575 and 0.880 at 0.5, 2 and 10.",
    r"\mu_k(\tilde\theta) = m_k, \quad \tilde\theta_n \to \theta",
    lambda terms: AllOf(
        {"the estimates": Identities(_matches_moments, terms.moments, terms.accuracy)}
        | ({"the gamma": Identities(_gamma_extras, trusts_family=True)} if terms.family == "gamma" else {})
        | {"consistency": Consistent(terms.moments, terms.parameters)}
    ),
    note="The efficiency is the bound over the squared standard error, and must be 1/(2(α + 1)(αψ′(α) − 1)) at every "
    "fitted α.",
)


def _standard_error(x: Array, t: Truth) -> Equations:
    fit = t.family.method_of_moments(x)
    expected = np.zeros_like(fit.value)  # on the boundary
    for row in np.flatnonzero(t.is_interior(x)):
        expected[row] = delta_method(fit.value[row], t.shape_at(fit.value[row]), fit.standard_error[row], t)
    return by_parameter("the standard error", Sides(fit.standard_error, expected, expected), t)


moments_standard_error = Theorem(
    "moments-standard-error",
    "The moment estimator's standard error is that of the delta method, at the estimate.",
    r"\mathrm{SE}(\tilde\theta)^2 = \operatorname{diag} G^{-1} \Sigma\, G^{-\top} / n, \quad "
    r"G = \partial \mu / \partial \theta",
    lambda terms: Identities(_standard_error, rule=few_samples(2)),
    (Condition(lambda model: len(model.unknown) + model.has_known_mean <= 2, "it needs moments beyond the fourth"),),
    note="Σ is the covariance of the matched moments, from scipy's skewness and kurtosis.",
)
