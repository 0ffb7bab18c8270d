"""Score and information."""

from theory_checks.theorems.bundled import build_family_differentiator
from theory_checks.theorems.equations import information
from theory_checks.theorems.forms.identities import Identities
from theory_checks.theorems.forms.logic import AllOf
from theory_checks.theorems.forms.score import ScoreMeanZero, ScoreVariance, WithQuadrature
from theory_checks.theorems.theorem import REGULAR, Theorem

score_mean_zero = Theorem(
    "score-mean-zero",
    "The score has mean zero at the true parameter.",
    r"\operatorname{E} U(\theta) = 0",
    lambda terms: WithQuadrature(ScoreMeanZero(build_family_differentiator)),
    (REGULAR,),
    note="By quadrature against scipy's density, and by simulation against the family's own sampler.",
)

score_variance = Theorem(
    "score-variance",
    "The variance of the score is the expected information, which is the mean of the observed information.",
    r"\operatorname{Var} U(\theta) = J(\theta) = \operatorname{E} I(\theta)",
    lambda terms: WithQuadrature(ScoreVariance(build_family_differentiator)),
    (REGULAR,),
    note="By quadrature, and by simulating the score of single observations, at least 100 to a sample.",
)

information_additive = Theorem(
    "information-additive",
    "Expected information is n times that of one observation. Observed information is a sum over the observations.",
    r"J(\theta) = n J_1(\theta), \quad I(\theta) = \sum_i I(\theta; x_i)",
    lambda terms: Identities(information.additivity, tolerance=1e-9),
    (REGULAR,),
)

information_closed_form = Theorem(
    "information-closed-form",
    "Each family's log-likelihood is scipy's, and its U, I and J are the numerical derivatives of that.",
    r"U = \partial \ell / \partial \theta, \quad I = -\partial^2 \ell / \partial \theta^2, \quad "
    r"J = \operatorname{E} I",
    lambda terms: AllOf(
        {
            "scipy's density": Identities(information.loglikelihood, tolerance=1e-9),
            "finite differences": Identities(information.derivatives, tolerance=1e-3),
            "quadrature": Identities(information.expectation, tolerance=1e-5),
        }
    ),
    (REGULAR,),
    ranges={"loc": (-100, 100)},
    note="A numerical derivative loses its digits far from zero, so |μ|/σ stops at 100. "
    "`statsmodels-score-information` compares the same quantities with statsmodels.",
)
