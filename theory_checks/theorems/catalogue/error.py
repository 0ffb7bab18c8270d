"""Variance and mean squared error."""

from theory_checks.claims.claim import Claim
from theory_checks.claims.no_worse import NoWorse
from theory_checks.claims.unbiased import Unbiased
from theory_checks.methods.method import Method
from theory_checks.models.target import Target
from theory_checks.theorems.forms.logic import AllOf
from theory_checks.theorems.forms.moments import Decomposition, MeanSquare
from theory_checks.theorems.formulas import Formula, times
from theory_checks.theorems.terms import ClosedForm, Terms
from theory_checks.theorems.theorem import DISTINCT, Theorem, only

_WORKED_OUT = only("normal", "uniform", because="the closed forms are those of the normal and the uniform")


def _decomposition(terms: Terms) -> Claim:
    if terms.family == "normal":
        return Decomposition(
            terms.ml_variance,
            terms.variance,
            bias=lambda t: -t.variance / t.n,
            variance=lambda t: 2 * (t.n - 1) * (t.variance / t.n) ** 2,
        )
    return Decomposition(
        times(terms.sample_mean, lambda n: n / (n + 1)),
        terms.mean,
        bias=lambda t: -t.mean / (t.n + 1),
        variance=lambda t: t.n * t.variance / (t.n + 1) ** 2,
    )


mse_decomposition = Theorem(
    "mse-decomposition",
    "The mean squared error is the squared bias plus the variance.",
    r"\operatorname{E}(T - \tau)^2 = (\operatorname{E} T - \tau)^2 + \operatorname{Var} T",
    _decomposition,
    (DISTINCT,),
    note="T is σ̂² for the normal, and Σx/(n + 1) elsewhere. The two sides come from independent replications, "
    "and each term is compared with its closed form.",
)

mean_standard_error = Theorem(
    "mean-standard-error",
    "The standard deviation of the sample mean is σ/√n.",
    r"\operatorname{sd} \bar{X} = \sigma / \sqrt{n}",
    lambda terms: MeanSquare(terms.sample_mean, terms.mean, equals=lambda t: t.variance / t.n),
    (DISTINCT,),
)


def unbiased_with_variance(estimator: Method, target: Target, variance: ClosedForm) -> Claim:
    return AllOf(
        {"its mean": Unbiased(estimator, target), "its variance": MeanSquare(estimator, target, equals=variance)}
    )


def corrected_maximum(terms: Terms) -> Claim:
    unbiased = times(terms.mle, lambda n: (n + 1) / n)
    return unbiased_with_variance(unbiased, terms.parameters, lambda t: t.theta[0] ** 2 / (t.n * (t.n + 2)))


FIRST_OBSERVATION = Formula(lambda x, truth: x[:, 0])


def _relative_efficiency(terms: Terms) -> Claim:
    if terms.family == "uniform":
        twice_the_mean = unbiased_with_variance(terms.moments, terms.parameters, lambda t: t.theta[0] ** 2 / (3 * t.n))
        return AllOf({"2x̄": twice_the_mean, "(n + 1)/n·max": corrected_maximum(terms)})
    first_two = Formula(lambda x, truth: (x[:, 0] + x[:, 1]) / 2)
    return AllOf(
        {
            "x̄": unbiased_with_variance(terms.sample_mean, terms.mean, lambda t: t.variance / t.n),
            "X₁": unbiased_with_variance(FIRST_OBSERVATION, terms.mean, lambda t: t.variance),
            "(X₁ + X₂)/2": unbiased_with_variance(first_two, terms.mean, lambda t: t.variance / 2),
            "1.5·X₂": Unbiased(Formula(lambda x, truth: 1.5 * x[:, 1]), terms.target(lambda t: t.mean + t.mean / 2)),
        }
    )


relative_efficiency = Theorem(
    "relative-efficiency",
    "Unbiased estimators differ in variance: σ², σ²/2 and σ²/n for one, two and n normal observations; "
    "θ²/(3n) for the uniform's 2x̄, and θ²/(n(n + 2)) for its corrected maximum.",
    r"\operatorname{Var} \bar{X} = \frac{\sigma^2}{n} \le \operatorname{Var} X_1, \quad "
    r"\frac{\theta^2}{n(n+2)} \le \frac{\theta^2}{3n}",
    _relative_efficiency,
    (_WORKED_OUT,),
    n=(2, 50),
    note="No control variate helps with one observation or a maximum, so n stops at 50.",
)


def _minimum_mse(terms: Terms) -> Claim:
    if terms.family == "uniform":
        theta, best = terms.parameters, times(terms.mle, lambda n: (n + 2) / (n + 1))
        return AllOf(
            {
                "(n + 2)/(n + 1)·max": _has_mse(best, theta, lambda t: (t.theta[0] / (t.n + 1)) ** 2),
                "that against a smaller multiple": NoWorse(best, theta, terms.mle),
                "that against a larger multiple": NoWorse(best, theta, times(terms.mle, lambda n: (n + 3) / (n + 1))),
            }
        )
    variance, best = terms.variance, times(terms.ml_variance, lambda n: n / (n + 1))
    return AllOf(
        {
            "divisor n − 1": _has_mse(terms.sample_variance, variance, lambda t: 2 * t.variance**2 / (t.n - 1)),
            "divisor n": _has_mse(terms.ml_variance, variance, lambda t: (2 * t.n - 1) * (t.variance / t.n) ** 2),
            "divisor n + 1": _has_mse(best, variance, lambda t: 2 * t.variance**2 / (t.n + 1)),
            "divisor n + 1 against n": NoWorse(best, variance, terms.ml_variance),
        }
    )


def _has_mse(estimator: Method, target: Target, mse: ClosedForm) -> Claim:
    return MeanSquare(estimator, target, equals=mse, quantity="MSE")


minimum_mse = Theorem(
    "minimum-mse",
    "A biased estimator can have the smallest MSE: divisor n + 1 for the normal variance, "
    "and (n + 2)/(n + 1) times the uniform's maximum.",
    r"\frac{2\sigma^4}{n+1} < \frac{(2n-1)\sigma^4}{n^2} < \frac{2\sigma^4}{n-1}",
    _minimum_mse,
    (_WORKED_OUT,),
    n=(2, 50),
    note="The differences shrink as 1/n, so n stops at 50.",
)
