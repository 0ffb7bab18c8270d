"""Cross-checks with statsmodels."""

from theory_checks.claims.agrees import Agrees
from theory_checks.claims.claim import Claim
from theory_checks.theorems.equations import statsmodels_side
from theory_checks.theorems.forms.identities import Identities, few_samples
from theory_checks.theorems.forms.logic import AllOf
from theory_checks.theorems.formulas import Formula
from theory_checks.theorems.terms import Terms
from theory_checks.theorems.theorem import DISTINCT, Theorem, only

_GLM_FAMILIES = ("normal-mean", "bernoulli", "binomial", "poisson", "exponential")
_IS_GLM = only(*_GLM_FAMILIES, because="statsmodels has no one-parameter GLM for it")


def _descriptives(terms: Terms) -> Claim:
    ours = {name: terms.estimator(name) for name in statsmodels_side.DESCRIPTIVES}
    return AllOf(
        {
            name: Agrees(x, terms.mean, Formula(statsmodels_side.descriptive(name)), terms.accuracy, rtol=1e-12)
            for name, x in ours.items()
        }
    )


descriptives = Theorem(
    "statsmodels-descriptives",
    "The mean, variances, standard deviation and standard error equal those of DescrStatsW, on the same samples.",
    r"(\bar{x}, S^2, \hat\sigma^2, S, S/\sqrt{n}) = \text{DescrStatsW}(x)",
    _descriptives,
    (DISTINCT,),
)

mle = Theorem(
    "statsmodels-mle",
    "The MLE and its standard error equal those of an intercept-only GLM, carried back from the link scale.",
    r"\hat\theta = g^{-1}(\hat\beta), \quad \mathrm{SE}(\hat\theta) = \mathrm{SE}(\hat\beta) / |g'(\hat\theta)|",
    lambda terms: Identities(statsmodels_side.glm_fit, terms.mle, max(terms.accuracy, 1e-5), rule=few_samples()),
    (_IS_GLM,),
    note="Where the counts all sit at one end of their support, the GLM's maximum is at infinity and is not compared.",
)

score_information = Theorem(
    "statsmodels-score-information",
    "The score and both informations equal the GLM's, with the identity link.",
    r"U = \text{GLM.score}, \quad I = -\text{GLM.hessian}",
    lambda terms: Identities(statsmodels_side.glm_derivatives, rule=few_samples()),
    (_IS_GLM,),
)

gamma_mle = Theorem(
    "statsmodels-gamma-mle",
    "The gamma MLE and its standard errors equal those of GenericLikelihoodModel, fitted by Newton's method.",
    r"(\hat\alpha, \hat\beta) = \arg\max \ell(\alpha, \beta)",
    lambda terms: Identities(statsmodels_side.gamma_fit, terms.mle, max(terms.accuracy, 1e-3), rule=few_samples()),
    (only("gamma", because="the comparison is for the gamma, whose MLE has no closed form"),),
    smallest_n=10,
    note="statsmodels differentiates numerically, and needs n ≥ 10 for three digits.",
)
