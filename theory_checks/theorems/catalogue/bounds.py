"""The Cramér–Rao bound."""

from functools import cache

import numpy as np
from scipy import stats

from theory_checks.arrays import Array
from theory_checks.claims.asymptotically_normal import AsymptoticallyNormal
from theory_checks.claims.attains_bound import AttainsBound
from theory_checks.claims.claim import Claim, ConvergenceRule
from theory_checks.theorems.bundled import Bundled
from theory_checks.theorems.catalogue.error import corrected_maximum
from theory_checks.theorems.equations.information import loglikelihood
from theory_checks.theorems.forms.identities import Equations, Identities, Sides
from theory_checks.theorems.forms.limits import LimitLaw
from theory_checks.theorems.forms.logic import AllOf, AtSize, Not
from theory_checks.theorems.forms.moments import AtLeastBound, MeanSquare, StrictlyAbove, StrictlyBelow
from theory_checks.theorems.formulas import Derived, Formula
from theory_checks.theorems.terms import Terms
from theory_checks.theorems.theorem import REGULAR, Condition, Theorem, only
from theory_checks.theorems.truth import Truth, get_truth


@cache
def _mean_is_in_score(model: Bundled) -> bool:
    """Decided by scipy's density, so that the code under test cannot excuse itself."""
    slope, scenario = model.moment_slopes[0], model.typical
    return slope @ model.reference.information(scenario).solve(slope) > (1 - 1e-5) * get_truth(model, scenario).variance


_LINEAR_SCORE = Condition(
    lambda model: model.name == "normal-variance" or _mean_is_in_score(model), "x̄ is not a linear function of the score"
)


def _attained(terms: Terms) -> Claim:
    if terms.family == "normal-variance":
        return AttainsBound(estimator=terms.mle, target=terms.variance)
    mean = AttainsBound(estimator=terms.sample_mean, target=terms.mean)
    if terms.family != "normal":
        return mean
    missed = MeanSquare(terms.sample_variance, terms.variance, equals=lambda t: 2 * t.variance**2 / (t.n - 1))
    return AllOf({"x̄": mean, "S² at n/(n − 1) times the bound": missed})


cramer_rao_attained = Theorem(
    "cramer-rao-attained",
    "The sample mean attains the Cramér–Rao bound, and so does the normal variance about a known mean. "
    "S² exceeds it by exactly n/(n − 1).",
    r"\operatorname{Var} T = \tau'(\theta)^2 / J(\theta)",
    _attained,
    (REGULAR, _LINEAR_SCORE),
)


def _sample_mean(terms: Terms) -> dict[str, Claim]:
    return {"x̄": AtLeastBound(estimator=terms.sample_mean, target=terms.mean)}


def _sample_variance(terms: Terms) -> dict[str, Claim]:
    return {"S²": AtLeastBound(estimator=terms.sample_variance, target=terms.variance)}


def _chance_of_zero(terms: Terms) -> dict[str, Claim]:
    """For Poisson counts, (1 − 1/n)^Σx is unbiased for exp(−λ), and misses the bound."""

    def variance(t: Truth) -> float:
        return np.exp(-2 * t.mean) * np.expm1(t.mean / t.n)

    def bound(t: Truth) -> float:
        return np.exp(-2 * t.mean) * t.mean / t.n

    estimator, chance = Formula(lambda x, t: (1 - 1 / t.n) ** x.sum(axis=-1)), terms.target(lambda t: np.exp(-t.mean))
    squares = Derived(estimator, lambda estimates, x, t: (estimates - np.exp(-t.mean)) ** 2)
    above = StrictlyAbove(squares, terms.target(bound), gap=lambda t: variance(t) - bound(t), quantity="variance")
    return {
        "(1 − 1/n)^Σx": AtLeastBound(estimator=estimator, target=chance),
        "its variance": MeanSquare(estimator=estimator, target=chance, equals=variance),
        "its missing the bound": AtSize(above, size=lambda n: min(n, 100)),
    }


_UNBIASED_EXAMPLES = {
    "normal": [_sample_mean, _sample_variance],
    "normal-variance": [_sample_variance],
    "exponential": [_sample_mean, _sample_variance],
    "poisson": [_sample_mean, _chance_of_zero],
}


def _bounded(terms: Terms) -> Claim:
    examples = _UNBIASED_EXAMPLES.get(terms.family, [_sample_mean])
    return AllOf({label: claim for example in examples for label, claim in example(terms).items()})


cramer_rao_bound = Theorem(
    "cramer-rao-bound",
    "No unbiased estimator has a variance below the Cramér–Rao bound.",
    r"\operatorname{Var} T \ge \tau'(\theta)^2 / J(\theta)",
    _bounded,
    (REGULAR,),
    ranges={"mu": (0.01, 10)},
    note="T is x̄; S² for the normal and the exponential; and for the Poisson (1 − 1/n)^Σx, which is unbiased for "
    "exp(−λ) with variance exp(−2λ)(exp(λ/n) − 1). That is strictly above the bound, by a share of about λ/2n, which "
    "enumeration shows up to n = 100. Beyond λ = 10 the variance rests on outcomes too rare to enumerate.",
)


def _formal_derivatives(x: Array, t: Truth) -> Equations:
    [upper], beyond = t.theta, t.family.loglikelihood(x, [0.999 * x.max(axis=-1)])
    return loglikelihood(x, t) | {
        "the log-likelihood below the maximum": Sides(beyond, -np.inf),
        "U": Sides(t.family.score(x, t.theta), -t.n / upper, t.n / upper),
        "I": Sides(t.family.observed_information(x, t.theta), -t.n / upper**2, t.n / upper**2),
    }


def _irregular(terms: Terms) -> Claim:
    def saving(t: Truth) -> float:
        return t.theta[0] ** 2 * (1 / t.n - 1 / (t.n * (t.n + 2)))

    squared_error = Derived(terms.mle, lambda largest, x, t: ((t.n + 1) / t.n * largest - t.theta) ** 2)
    formal_bound = terms.target(lambda t: t.theta**2 / t.n)
    return AllOf(
        {
            "the formal derivatives": Identities(_formal_derivatives, tolerance=1e-9),
            "(n + 1)/n·max": corrected_maximum(terms),
            "its variance against θ²/n": StrictlyBelow(squared_error, formal_bound, gap=saving, quantity="variance"),
            "the exponential limit": LimitLaw(
                terms.mle, terms.parameters, rule=ConvergenceRule(1024), cdf=stats.expon.cdf
            ),
            "there being no normal limit": Not(
                AsymptoticallyNormal(terms.mle, terms.parameters, rule=ConvergenceRule(1024))
            ),
        }
    )


uniform_breaks_regularity = Theorem(
    "uniform-breaks-regularity",
    "For the uniform, the score's mean is not zero, an unbiased estimator beats the formal bound, "
    "and the MLE's limit is exponential, not normal.",
    r"\operatorname{E} U = -n/\theta, \quad \frac{\theta^2}{n(n+2)} < \frac{\theta^2}{n}, \quad "
    r"n(\theta - \max X)/\theta \to \operatorname{Exp}(1)",
    _irregular,
    (only("uniform", because="the family is regular"),),
    n=(2, 50),
    note="No control variate helps with a maximum, so n stops at 50. The limit is judged from n = 1,024.",
)
