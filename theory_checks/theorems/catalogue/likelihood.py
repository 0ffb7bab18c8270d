"""Maximum likelihood."""

from theory_checks.arrays import Array
from theory_checks.claims.asymptotically_efficient import AsymptoticallyEfficient
from theory_checks.claims.asymptotically_normal import AsymptoticallyNormal
from theory_checks.claims.asymptotically_unbiased import AsymptoticallyUnbiased
from theory_checks.claims.claim import LADDER_TOP, Claim, ConvergenceRule
from theory_checks.claims.consistent import Consistent
from theory_checks.claims.maximum_likelihood import MaximumLikelihood
from theory_checks.theorems.equations.likelihood import (
    Textbook,
    against_textbook,
    by_parameter,
    invariance,
    maximum,
    standard_errors_from,
)
from theory_checks.theorems.forms.identities import Equations, Identities, Sides, few_samples
from theory_checks.theorems.forms.logic import AllOf
from theory_checks.theorems.forms.moments import Biased, StrictlyAbove, StrictlyBelow
from theory_checks.theorems.formulas import Derived
from theory_checks.theorems.terms import Terms
from theory_checks.theorems.theorem import REGULAR, Condition, Theorem, only
from theory_checks.theorems.truth import Truth

_TEXTBOOK: dict[str, Textbook] = {
    **dict.fromkeys(("normal-mean", "bernoulli", "poisson", "exponential"), lambda x, t: [x.mean(axis=-1)]),
    "normal": lambda x, t: [x.mean(axis=-1), x.var(axis=-1)],
    "normal-variance": lambda x, t: [((x - t.mean) ** 2).mean(axis=-1)],
    "binomial": lambda x, t: [x.mean(axis=-1) / t.scenario.theta["n"]],
    "uniform": lambda x, t: [x.max(axis=-1)],
}


def _is_the_maximum(fit: Array, x: Array, t: Truth) -> Equations:
    return against_textbook(fit, x, t, _TEXTBOOK.get(t.model.name)) | maximum(fit, x, t)


mle_maximises_likelihood = Theorem(
    "mle-maximises-likelihood",
    "The MLE is the maximum: inside the parameter space its score is zero and its information positive definite, "
    "and otherwise it is the right boundary point. For the Bernoulli it is x̄, and for the normal (x̄, σ̂²).",
    r"U(\hat\theta) = 0, \quad I(\hat\theta) \succ 0, \quad \ell(\hat\theta) \ge \ell(\theta)",
    lambda terms: Identities(_is_the_maximum, terms.mle, terms.accuracy, trusts_family=True),
    note="The regular families' likelihoods have one stationary point, so a local maximum is the global one. "
    "Every MLE that has a closed form is compared with it.",
    model_statement=MaximumLikelihood.statement,
)

mle_invariance = Theorem(
    "mle-invariance",
    "Maximising the likelihood in terms of τ(θ) gives τ of the MLE.",
    r"\widehat{\tau(\theta)} = \tau(\hat\theta)",
    lambda terms: Identities(invariance, terms.mle, max(terms.accuracy, 1e-4), trusts_family=True, rule=few_samples()),
    smallest_n=5,
    ranges={"loc": (-100, 100)},
    note="τ is asinh for a mean and the square root for the rest, and the numerical MLE maximises it from the truth. "
    "asinh loses the digits of a large mean, so |μ|/σ stops at 100.",
)


def _standard_error(x: Array, t: Truth) -> Equations:
    fit = t.family.mle(x)
    if t.family.regular:
        sides = standard_errors_from(t.family.expected_information(list(fit.value.T), t.n), fit.standard_error)
    else:
        sd_of_maximum = fit.value * (t.n / (t.n + 2)) ** 0.5 / (t.n + 1)
        sides = Sides(fit.standard_error, sd_of_maximum, sd_of_maximum)
    return by_parameter("the standard error", sides, t)


mle_standard_error = Theorem(
    "mle-standard-error",
    "The MLE's standard error is the Cramér–Rao sd at the estimate. For the uniform it is the sd of the maximum.",
    r"\mathrm{SE}(\hat\theta)^2 = \operatorname{diag} J(\hat\theta)^{-1}",
    lambda terms: Identities(_standard_error, trusts_family=True),
    (Condition(lambda model: model.example.regular or model.name == "uniform", REGULAR.otherwise),),
    note="`mle-asymptotically-normal` shows that this is the MLE's real spread.",
)


def _biased(terms: Terms) -> Claim:
    if terms.family == "uniform":
        mean = Biased(terms.mle, terms.parameters, mean=lambda t: t.theta[0] - t.theta[0] / (t.n + 1))
        below = StrictlyBelow(terms.mle, terms.parameters, gap=lambda t: t.theta[0] / (t.n + 1))
        return AllOf({"the maximum's mean": mean, "its bias": below})
    rate = Derived(terms.mle, lambda scale, x, t: 1 / scale)
    true_rate = terms.target(lambda t: 1 / t.mean)
    mean = Biased(rate, true_rate, mean=lambda t: t.n / (t.n - 1) / t.mean)
    above = StrictlyAbove(rate, true_rate, gap=lambda t: 1 / t.mean / (t.n - 1))
    return AllOf({"the rate's mean": mean, "its bias": above})


mle_can_be_biased = Theorem(
    "mle-can-be-biased",
    "An MLE need not be unbiased: the exponential rate is too large, and the uniform's maximum too small.",
    r"\operatorname{E} \frac{1}{\bar{X}} = \frac{n \lambda}{n-1}, \quad "
    r"\operatorname{E} \max X = \theta - \frac{\theta}{n+1}",
    _biased,
    (only("exponential", "uniform", because="the examples are the exponential and the uniform"),),
    smallest_n=5,
    note="1/x̄ has no mean at n = 1 and no variance at n = 2, so n starts at 5.",
)

mle_consistent = Theorem(
    "mle-consistent",
    "The MLE converges to the true parameter.",
    r"\hat\theta_n \to \theta",
    lambda terms: Consistent(terms.mle, terms.parameters),
    n=LADDER_TOP,
)

mle_asymptotically_unbiased = Theorem(
    "mle-asymptotically-unbiased",
    "The MLE's bias tends to zero.",
    r"\operatorname{E} \hat\theta_n \to \theta",
    lambda terms: AsymptoticallyUnbiased(terms.mle, terms.parameters),
    n=LADDER_TOP,
)

mle_asymptotically_normal = Theorem(
    "mle-asymptotically-normal",
    "The MLE's error, in units of the Cramér–Rao sd, tends to the standard normal.",
    r"J(\theta)^{1/2} (\hat\theta_n - \theta) \to N(0, 1)",
    lambda terms: AsymptoticallyNormal(terms.mle, terms.parameters, rule=ConvergenceRule(1024), at_bound=True),
    (REGULAR,),
    n=1024,
    note="A distribution takes thousands of replications, so this ladder starts at n = 1,024 and climbs where it must.",
)

mle_asymptotically_efficient = Theorem(
    "mle-asymptotically-efficient",
    "In large samples the MLE is normal, with the inverse information as its variance.",
    r"\sqrt{n}\,(\hat\theta_n - \theta) \to N(0,\ J_1^{-1})",
    lambda terms: AsymptoticallyEfficient(terms.mle, terms.parameters),
    (REGULAR,),
    n=LADDER_TOP,
    note="The MLE must approach J⁻¹U sample by sample. A variance ratio at a fixed n would fail correct code.",
)
