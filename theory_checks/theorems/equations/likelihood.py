"""What makes an estimate the maximum of the likelihood, and what its standard error must be."""

from collections.abc import Callable
from itertools import product

import numpy as np

from theory_checks.arrays import Array
from theory_checks.theorems.forms.identities import Equations, Sides
from theory_checks.theorems.truth import Truth
from theory_estimators import maximise_likelihood

Textbook = Callable[[Array, Truth], list[Array]]
"""An estimator's closed form, with one entry for each parameter."""


def against_textbook(fit: Array, x: Array, t: Truth, textbook: Textbook | None) -> Equations:
    if textbook is None:
        return {}
    expected = np.column_stack(textbook(x, t))
    return by_parameter("the estimate", Sides(fit, expected, (t.units + np.abs(expected - t.theta)) / t.n**0.5), t)


def by_parameter(quantity: str, sides: Sides, t: Truth) -> Equations:
    columns = zip(*(side.T for side in np.broadcast_arrays(*sides)), strict=True)
    return {f"{quantity} of the {name}": Sides(*x) for name, x in zip(t.family.parameters, columns, strict=True)}


def maximum(fit: Array, x: Array, t: Truth) -> Equations:
    # The rivals lie between the estimate and the truth, so they are inside the parameter space.
    fractions = np.array(list(product((0, 0.01, 0.3, 1), repeat=len(t.theta))))[:, None, :]
    heights = t.family.loglikelihood(x, list(np.moveaxis(fit + fractions * (t.theta - fit), -1, 0)))
    equations = {"the log-likelihood at the estimate": Sides(heights[0], heights.max(axis=0))}
    if not t.family.regular:
        return equations
    interior, edge, theta = t.is_interior(x), x[:, 0], list(fit.T)
    correlation, scales = _standardised(t.family.observed_information(x, theta))
    smallest = np.linalg.eigvalsh(np.nan_to_num(correlation))[:, 0]
    return equations | {
        "the score at the estimate": Sides(np.where(interior[:, None], t.family.score(x, theta), 0), 0, scales),
        "the least curvature at the estimate": Sides(np.where(interior, np.minimum(smallest, 0), 0), 0),
        "the fitted mean on the boundary": Sides(np.where(interior, edge, t.family.moments(theta)[0]), edge, t.sd),
    }


def invariance(fit: Array, x: Array, t: Truth) -> Equations:
    """τ is the square root of a parameter that cannot be negative, and asinh of any other."""
    low, high = np.array(t.bounds).T
    signed = low < 0

    def tau_of(theta: Array) -> Array:
        return np.where(signed, np.arcsinh(theta), np.sqrt(np.abs(theta)))

    def theta_of(tau: Array) -> Array:
        return np.where(signed, np.sinh(tau * signed), tau**2)

    def search(sample: Array) -> Array:
        return maximise_likelihood(lambda tau: t.family.loglikelihood(sample, theta_of(tau)), start, bounds).value

    start, bounds = tau_of(t.theta), list(zip(tau_of(low), tau_of(high), strict=True))
    found = theta_of(np.array([search(sample) for sample in x]))
    return by_parameter("the estimate", Sides(fit, found, np.where(signed, t.sd, np.maximum(found, t.theta))), t)


def standard_errors_from(information: Array, actual: Array) -> Sides:
    """The roots of the inverse's diagonal. The unit grows where inverting loses digits."""
    correlation, scales = _standardised(information)
    inflation = np.diagonal(np.linalg.inv(correlation), axis1=-2, axis2=-1)
    expected = np.sqrt(inflation) / scales
    return Sides(actual, expected, expected * (1 + 1e-6 * inflation))


def _standardised(information: Array) -> tuple[Array, Array]:
    """As a correlation matrix, and its scales. The information is infinite on a boundary."""
    scales = np.sqrt(np.abs(np.diagonal(information, axis1=-2, axis2=-1)))
    correlation = information / (scales[..., :, None] * scales[..., None, :])
    return np.where(np.isinf(information), 1, correlation), scales
