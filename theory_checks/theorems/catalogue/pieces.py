"""The pieces of your own model."""

from theory_checks.theorems.forms.density import IntegratesToOne, SamplerMatchesDensity
from theory_checks.theorems.forms.derivatives import MatchesLoglikelihood
from theory_checks.theorems.theorem import Theorem

PIECES_CHAPTER = "The pieces of your own model"

score_matches_loglikelihood = Theorem(
    "score-matches-loglikelihood",
    "On every sample, the score is the gradient of the log-likelihood, at the true parameters and away from them.",
    r"U(\theta) = \partial \ell / \partial \theta",
    lambda terms: MatchesLoglikelihood("score"),
)

hessian_matches_loglikelihood = Theorem(
    "hessian-matches-loglikelihood",
    "On every sample, the Hessian is the matrix of second derivatives of the log-likelihood.",
    r"H(\theta) = \partial^2 \ell / \partial \theta \, \partial \theta^\top",
    lambda terms: MatchesLoglikelihood("hessian"),
)

density_integrates_to_one = Theorem(
    "density-integrates-to-one",
    "The density of one observation has total mass 1.",
    r"\int f(x; \theta) \, dx = 1",
    lambda terms: IntegratesToOne(),
)

sampler_matches_density = Theorem(
    "sampler-matches-density",
    "The sampler's draws follow the density.",
    r"\operatorname{P}(X \le x) = \int_{-\infty}^x f(t; \theta) \, dt",
    lambda terms: SamplerMatchesDensity(),
)

PIECE_THEOREMS = [
    score_matches_loglikelihood,
    hessian_matches_loglikelihood,
    density_integrates_to_one,
    sampler_matches_density,
]
