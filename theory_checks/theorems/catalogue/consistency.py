"""Consistency."""

from theory_checks.claims.asymptotically_unbiased import AsymptoticallyUnbiased
from theory_checks.claims.claim import LADDER_TOP, Claim
from theory_checks.claims.consistent import Consistent
from theory_checks.theorems.catalogue.error import FIRST_OBSERVATION
from theory_checks.theorems.forms.limits import VanishingMse, VanishingVariance
from theory_checks.theorems.forms.logic import AllOf, AtSize, Not
from theory_checks.theorems.forms.moments import Chebyshev
from theory_checks.theorems.formulas import Formula, times
from theory_checks.theorems.terms import Terms
from theory_checks.theorems.theorem import DISTINCT, Theorem

ml_variance_asymptotically_unbiased = Theorem(
    "ml-variance-asymptotically-unbiased",
    "The bias of the variance with divisor n tends to zero.",
    r"\operatorname{E} \hat\sigma^2_n \to \sigma^2",
    lambda terms: AsymptoticallyUnbiased(terms.ml_variance, terms.variance),
    (DISTINCT,),
    n=LADDER_TOP,
)

mean_consistent = Theorem(
    "mean-consistent",
    "x̄, Σx/(n − 5) and the mean of the first n − 5 observations are consistent. A single observation is not.",
    r"\operatorname{P}(|\bar{X}_n - \mu| \ge \varepsilon) \to 0",
    lambda terms: AllOf(
        {
            "x̄": Consistent(terms.sample_mean, terms.mean),
            "Σx/(n − 5)": Consistent(times(terms.sample_mean, lambda n: n / (n - 5)), terms.mean),
            "the first n − 5": Consistent(Formula(lambda x, truth: x[:, :-5].mean(axis=-1)), terms.mean),
            "X₁ not converging": Not(Consistent(FIRST_OBSERVATION, terms.mean)),
        }
    ),
    (DISTINCT,),
    n=LADDER_TOP,
    ranges={"loc": (-100, 100)},
    note="The bias of Σx/(n − 5) is 5μ/(n − 5), which no ladder can outclimb unless |μ|/σ ≤ 100.",
)


def _mse_criterion(terms: Terms) -> Claim:
    inequality = Chebyshev(terms.sample_mean, terms.mean, mse=lambda t: t.variance / t.n)
    return AllOf(
        {
            "the first rung": AtSize(inequality, lambda n: 4),
            "the second rung": AtSize(inequality, lambda n: 64),
            "the third rung": AtSize(inequality, lambda n: 256),
            "the MSE": VanishingMse(terms.sample_mean, terms.mean),
            "the error": Consistent(terms.sample_mean, terms.mean),
        }
    )


mse_criterion = Theorem(
    "mse-criterion",
    "An estimator whose MSE tends to zero is consistent, because the MSE bounds the chance of a large error.",
    r"\operatorname{P}(|T - \tau| \ge \varepsilon) \le \operatorname{MSE} / \varepsilon^2 \to 0",
    _mse_criterion,
    (DISTINCT,),
    n=LADDER_TOP,
    note="T is x̄. The inequality is tested at n = 4, 64 and 256, with the closed form of the MSE.",
)

bias_variance_criterion = Theorem(
    "bias-variance-criterion",
    "An estimator whose bias and variance both tend to zero is consistent.",
    r"\operatorname{E} T_n \to \tau, \ \operatorname{Var} T_n \to 0 \ \Rightarrow \ T_n \to \tau",
    lambda terms: AllOf(
        {
            # The variance first: where it does not vanish, the bias takes very many calls to measure.
            "the variance": VanishingVariance(terms.ml_variance, terms.variance),
            "the bias": AsymptoticallyUnbiased(terms.ml_variance, terms.variance),
            "the error": Consistent(terms.ml_variance, terms.variance),
        }
    ),
    (DISTINCT,),
    n=LADDER_TOP,
    note="T is σ̂², which is biased at every n.",
)
