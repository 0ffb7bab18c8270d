"""statsmodels' answers. It takes a second to import, so that waits until a check needs it."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import gammaln
lazy from statsmodels.base.model import GenericLikelihoodModel
lazy from statsmodels.genmod import families
lazy from statsmodels.genmod.generalized_linear_model import GLM
lazy from statsmodels.stats.weightstats import DescrStatsW

from theory_checks.arrays import Array
from theory_checks.theorems.equations.likelihood import by_parameter
from theory_checks.theorems.forms.identities import Equations, Sides
from theory_checks.theorems.truth import Truth

DESCRIPTIVES = {
    "sample_mean": ("mean", 0),
    "sample_variance": ("var", 1),
    "sample_sd": ("std", 1),
    "ml_variance": ("var", 0),
    "mean_standard_error": ("std_mean", 0),  # It always divides by n − 1, whatever ddof is.
}


def descriptive(name: str) -> Callable[[Array, Truth], Array]:
    def compute(x: Array, t: Truth) -> Array:
        attribute, ddof = DESCRIPTIVES[name]
        return getattr(DescrStatsW(x.T, ddof=ddof), attribute)

    return compute


def _glm(sample: Array, t: Truth, identity_link: bool) -> tuple[Any, float]:
    """An intercept-only GLM, and the unit that gives its data a dispersion of 1."""
    kind, link, unit = {
        "normal-mean": (families.Gaussian, families.links.Identity, t.sd),
        "bernoulli": (families.Binomial, families.links.Logit, 1.0),
        "binomial": (families.Binomial, families.links.Logit, 1.0),
        "poisson": (families.Poisson, families.links.Log, 1.0),
        "exponential": (families.Gamma, families.links.Log, t.sd),
    }[t.model.name]
    trials = getattr(t.family, "trials", None)
    response = np.column_stack([sample, trials - sample]) if trials else sample / unit
    family = kind(families.links.Identity() if identity_link else link(), check_link=False)
    return GLM(response, np.ones((t.n, 1)), family=family), unit


def glm_fit(fit: Array, x: Array, t: Truth) -> Equations:
    errors = t.family.mle(x).standard_error
    theirs, their_errors = fit.copy(), errors.copy()
    for row in np.flatnonzero(t.is_interior(x)):
        model, unit = _glm(x[row], t, identity_link=False)
        results, link = model.fit(scale=1.0, method="newton", max_start_irls=1), model.family.link
        theirs[row] = unit * link.inverse(results.params[0])
        their_errors[row] = unit * results.bse[0] * link.inverse_deriv(results.params[0])
    return _compared(fit, errors, theirs, their_errors, t)


def _compared(fit: Array, errors: Array, theirs: Array, their_errors: Array, t: Truth) -> Equations:
    estimates = by_parameter("the estimate", Sides(fit, theirs, their_errors), t)
    return estimates | by_parameter("the standard error", Sides(errors, their_errors, their_errors), t)


def glm_derivatives(x: Array, t: Truth) -> Equations:
    theirs = []
    for sample in x:
        model, unit = _glm(sample, t, identity_link=True)
        at = t.theta / unit
        hessians = [-model.hessian(at, scale=1.0, observed=observed)[0, 0] / unit**2 for observed in (True, False)]
        theirs.append([model.score(at, scale=1.0)[0] / unit, *hessians])
    score, observed, expected = np.transpose(theirs)
    return {
        "U": Sides(t.family.score(x, t.theta)[:, 0], score, t.score_sd),
        "I": Sides(t.family.observed_information(x, t.theta)[:, 0, 0], observed, t.score_sd**2),
        "J": Sides(t.family.expected_information(t.theta, t.n)[0, 0], expected, t.score_sd**2),
    }


def gamma_fit(fit: Array, x: Array, t: Truth) -> Equations:
    """Compare with a fit in log shape and log mean, where Newton's method converges. A GLM has no MLE of the shape."""

    class GammaModel(GenericLikelihoodModel):
        def loglikeobs(self, params: Array) -> Array:
            shape, z = np.exp(params[0]), self.endog / np.exp(params[1] - params[0])
            return shape * np.log(z) - z - gammaln(shape)

    theirs, their_errors = np.empty_like(fit), np.empty_like(fit)
    for row, sample in enumerate(x):
        unit = sample.mean()
        start = [np.log(0.5 / -np.log(sample / unit).mean()), 0]
        model = GammaModel(sample / unit, extra_params_names=["shape", "mean"])
        results = model.fit(start, method="newton", maxiter=20, disp=False, tol=1e-6)
        to_logs = np.array([[1, 0], [-1, 1]])
        theirs[row] = np.exp(to_logs @ results.params) * (1, unit)
        their_errors[row] = theirs[row] * np.sqrt(np.diag(to_logs @ results.cov_params() @ to_logs.T))
    return _compared(fit, t.family.mle(x).standard_error, theirs, their_errors, t)
