"""Point estimators, likelihoods and information, batched along an axis. Needs only numpy and scipy."""

from theory_estimators.distribution_free import (
    mean_standard_error,
    ml_variance,
    sample_mean,
    sample_sd,
    sample_variance,
)
from theory_estimators.families.bernoulli import Bernoulli
from theory_estimators.families.binomial import Binomial
from theory_estimators.families.exponential import Exponential
from theory_estimators.families.family import Estimate, Family
from theory_estimators.families.gamma import Gamma, gamma_from_moments, gamma_mle
from theory_estimators.families.normal import Normal
from theory_estimators.families.normal_mean import NormalMean
from theory_estimators.families.normal_variance import NormalVariance
from theory_estimators.families.poisson import Poisson
from theory_estimators.families.uniform import Uniform
from theory_estimators.numerical.information import cramer_rao_bound, expected_information, observed_information
from theory_estimators.numerical.maximise import Fit, LikelihoodFit, maximise_likelihood
from theory_estimators.numerical.moments import match_moments
from theory_estimators.validation import DataError

__all__ = [
    "Bernoulli",
    "Binomial",
    "DataError",
    "Estimate",
    "Exponential",
    "Family",
    "Fit",
    "Gamma",
    "LikelihoodFit",
    "Normal",
    "NormalMean",
    "NormalVariance",
    "Poisson",
    "Uniform",
    "cramer_rao_bound",
    "expected_information",
    "gamma_from_moments",
    "gamma_mle",
    "match_moments",
    "maximise_likelihood",
    "mean_standard_error",
    "ml_variance",
    "observed_information",
    "sample_mean",
    "sample_sd",
    "sample_variance",
]
