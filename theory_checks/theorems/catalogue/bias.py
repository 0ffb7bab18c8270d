"""Bias."""

import numpy as np
from scipy.special import poch

from theory_checks.claims.claim import Claim, EverySampleRule
from theory_checks.claims.equivariant import Equivariant
from theory_checks.claims.unbiased import Unbiased
from theory_checks.theorems.forms.logic import AllOf
from theory_checks.theorems.forms.moments import Biased, StrictlyBelow
from theory_checks.theorems.formulas import Formula
from theory_checks.theorems.terms import Terms
from theory_checks.theorems.theorem import DISTINCT, SCALED, Theorem

mean_unbiased = Theorem(
    "mean-unbiased",
    "The sample mean is unbiased for the mean.",
    r"\operatorname{E} \bar{X} = \mu",
    lambda terms: Unbiased(terms.sample_mean, terms.mean),
    (DISTINCT,),
)

variance_unbiased = Theorem(
    "variance-unbiased",
    "The sample variance, with divisor n − 1, is unbiased for the variance.",
    r"\operatorname{E} S^2 = \sigma^2",
    lambda terms: Unbiased(terms.sample_variance, terms.variance),
    (DISTINCT,),
)


def c4(n: int) -> float:
    return np.sqrt(2 / (n - 1)) * poch((n - 1) / 2, 0.5)


def _sd_biased(terms: Terms) -> Claim:
    below = StrictlyBelow(terms.sample_sd, terms.sd)
    if terms.family != "normal":
        return below
    return AllOf({"E S < σ": below, "E S = c₄σ": Biased(terms.sample_sd, terms.sd, mean=lambda t: c4(t.n) * t.sd)})


sd_biased = Theorem(
    "sd-biased",
    "The sample standard deviation is biased low; for normal data, by the factor c₄(n).",
    r"\operatorname{E} S < \sigma, \quad \operatorname{E} S = c_4(n)\,\sigma \text{ for the normal}",
    _sd_biased,
    (DISTINCT,),
    note="The whole interval must lie below σ, so an S that is corrected to be unbiased fails.",
)

ml_variance_biased = Theorem(
    "ml-variance-biased",
    "The variance with divisor n is too small by the factor (n − 1)/n.",
    r"\operatorname{E} \hat\sigma^2 = \frac{n-1}{n}\,\sigma^2",
    lambda terms: Biased(terms.ml_variance, terms.variance, mean=lambda t: t.variance * (t.n - 1) / t.n),
    (DISTINCT,),
)

_PLUG_IN_STANDARD_ERROR = Formula(lambda x, truth: truth.family.mle(x).standard_error)


def _standard_error_biased(terms: Terms) -> Claim:
    below = StrictlyBelow(terms.estimator("mean_standard_error"), terms.sd_of_mean)
    if terms.family != "bernoulli":
        return below
    return AllOf({"S/√n": below, "√(p̂(1 − p̂)/n)": StrictlyBelow(_PLUG_IN_STANDARD_ERROR, terms.sd_of_mean)})


estimated_standard_error_biased = Theorem(
    "estimated-standard-error-biased",
    "The estimated standard error of the mean is biased low, and so is the Bernoulli plug-in.",
    r"\operatorname{E}\,S/\sqrt{n} < \sigma/\sqrt{n}",
    _standard_error_biased,
    (DISTINCT,),
)


def _equivariant(terms: Terms) -> Claim:
    pairs = {"the MLE": (terms.mle, terms.parameters), "the moment estimator": (terms.moments, terms.parameters)}
    if DISTINCT.holds(terms.model):
        pairs = {
            "sample_mean": (terms.sample_mean, terms.mean),
            "sample_variance": (terms.sample_variance, terms.variance),
            "sample_sd": (terms.sample_sd, terms.sd),
            "ml_variance": (terms.ml_variance, terms.variance),
            "mean_standard_error": (terms.estimator("mean_standard_error"), terms.sd_of_mean),
        } | pairs
    # A bundled estimator is so fast that early looks would only add to the cost.
    rule = EverySampleRule() if terms.is_replaced else EverySampleRule(early_looks=())
    return AllOf({name: Equivariant(*pair, tolerance=terms.accuracy, rule=rule) for name, pair in pairs.items()})


estimator_equivariant = Theorem(
    "estimator-equivariant",
    Equivariant.statement,
    Equivariant.formula,
    _equivariant,
    (SCALED,),
    note="It catches what simulation misses: a one-pass variance is unbiased, but breaks far from zero.",
)
