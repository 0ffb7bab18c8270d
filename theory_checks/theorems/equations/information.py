"""A family's log-likelihood and its derivatives."""

from theory_checks.arrays import Array
from theory_checks.models.model import compute_numerical_derivatives
from theory_checks.theorems.forms.identities import Equations, Sides
from theory_checks.theorems.truth import Truth


def additivity(x: Array, t: Truth) -> Equations:
    family, unit = t.family, t.information_unit
    each = family.observed_information(x[:, :, None], t.theta)
    return {
        "J": Sides([family.expected_information(t.theta, t.n)], t.n * family.expected_information(t.theta), unit),
        "I": Sides(family.observed_information(x, t.theta), each.sum(axis=1), unit),
    }


def loglikelihood(x: Array, t: Truth) -> Equations:
    scipys = t.model.distribution.log_density(x, t.scenario.theta).sum(axis=-1)
    return {"the log-likelihood": Sides(t.family.loglikelihood(x, t.theta), scipys, t.n)}


def derivatives(x: Array, t: Truth) -> Equations:
    family = t.family
    score, observed = compute_numerical_derivatives(
        lambda step: family.loglikelihood(x, t.theta + step * t.units), t.units
    )
    return {
        "U": Sides(family.score(x, t.theta), score, t.score_sd),
        "I": Sides(family.observed_information(x, t.theta), observed, t.information_unit),
    }


def expectation(x: Array, t: Truth) -> Equations:
    return {"J": Sides([t.family.expected_information(t.theta, t.n)], t.scipy_information, t.information_unit)}
