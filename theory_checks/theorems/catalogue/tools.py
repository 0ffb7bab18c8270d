"""The library's tools."""

from theory_checks.theorems.equations import tools
from theory_checks.theorems.forms.identities import Identities, few_samples
from theory_checks.theorems.theorem import Theorem, only

_TWO_PARAMETERS = only("normal", "gamma", because="the tool knows no family, so two with two parameters stand for all")
_EACH_SUPPORT = only(
    "normal", "gamma", "binomial", because="the tool knows no family, so one with each kind of support stands for all"
)
_NEAR_ZERO = {"loc": (-100, 100)}
_WHY_NEAR_ZERO = "A numerical derivative loses its digits far from zero, so |μ|/σ stops at 100."
_WHY_TEN = "Below n = 10 a gamma sample is now and then so nearly constant that the search reports a ridge."

estimator_batched = Theorem(
    "estimator-batched",
    "An estimate is the same whether its sample comes alone, as a row of a batch or as a column.",
    r"T(X)_i = T(X_i) = T(X^\top, \text{axis} = 0)_i",
    lambda terms: Identities(tools.layouts, rule=few_samples()),
    (only("gamma", because="all families share the handling of axes, so one with two parameters stands for all"),),
    smallest_n=5,
)

numerical_mle = Theorem(
    "numerical-mle",
    "maximise_likelihood finds the family's MLE, takes standard errors from the observed information, "
    "and reports convergence exactly when the maximum is interior.",
    r"\hat\theta = \arg\max \ell(\theta), \quad \mathrm{SE}^2 = \operatorname{diag} I(\hat\theta)^{-1}",
    lambda terms: Identities(tools.maximiser, tolerance=1e-4, trusts_family=True, rule=few_samples(1)),
    (_EACH_SUPPORT,),
    smallest_n=10,
    ranges=_NEAR_ZERO,
    note=f"{_WHY_NEAR_ZERO} {_WHY_TEN}",
)

numerical_moments = Theorem(
    "numerical-moments",
    "match_moments finds the family's moment estimate, with the delta method's standard errors from the sample's "
    "own moments.",
    r"\mu_k(\tilde\theta) = m_k",
    lambda terms: Identities(tools.moment_matcher, tolerance=1e-4, rule=few_samples(1)),
    (_TWO_PARAMETERS,),
    smallest_n=10,
    ranges=_NEAR_ZERO,
    note=f"{_WHY_NEAR_ZERO} {_WHY_TEN}",
)

numerical_information = Theorem(
    "numerical-information",
    "observed_information, expected_information and cramer_rao_bound give the family's closed forms.",
    r"I = -\ell''(\theta), \quad J = \operatorname{E} I, \quad \tau' J^{-1} \tau'^\top",
    lambda terms: Identities(tools.information, tolerance=1e-4, trusts_family=True, rule=few_samples(1)),
    (_EACH_SUPPORT,),
    n=(1, 1000),
    ranges=_NEAR_ZERO,
    note=_WHY_NEAR_ZERO,
)
