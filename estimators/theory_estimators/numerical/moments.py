"""The method of moments for any model."""

import numpy as np
from numpy.typing import ArrayLike

from theory_estimators.numerical.derivatives import jacobian
from theory_estimators.numerical.maximise import Fit, maximise_likelihood
from theory_estimators.numerical.surface import Bounds, Function, as_point
from theory_estimators.validation import REAL, Array, DataError, as_samples

_MISMATCH = 1e-4  # in standard errors, roughly


@np.errstate(all="ignore")
def match_moments(moments: Function, x: ArrayLike, start: ArrayLike, bounds: Bounds | None = None) -> Fit:
    """The k parameters at which the model's first k moments are those of the one sample `x`.

    `moments(theta)` returns the mean, then the central moments of order 2, 3, …, as `Family.moments` does. Raw moments
    would lose the variance beside a large mean. Standard errors are by the delta method, from the sample's moments.
    """
    theta = as_point(start, "start")
    k = len(theta)
    sample = REAL.check(as_samples(x, -1, at_least=2), "the data")
    if sample.ndim > 1:
        raise DataError(f"the data must be one sample, but have shape {sample.shape}")
    if np.ptp(sample) == 0:
        raise DataError("the data must not be constant")
    if np.size(moments(theta)) < k:
        raise DataError(f"{k} parameters need {k} moments, but the model gives fewer")
    observed, influence = _sample_moments(sample, k)
    units = sample.std() ** np.arange(1, k + 1) / np.sqrt(len(sample))

    def mismatch(theta: Array) -> Array:
        return (np.ravel(moments(theta))[:k] - observed) / units

    fit = maximise_likelihood(lambda theta: -np.sum(mismatch(theta) ** 2) / 2, theta, bounds)
    unknown = np.full(k, np.nan)
    if abs(mismatch(fit.value)).max() > _MISMATCH:
        return Fit(fit.value, unknown, False, "no parameters were found that give the sample's moments")
    if not fit.converged:
        return Fit(fit.value, unknown, False, "the moments match, but on a boundary or not at one point only")
    effects = np.linalg.solve(jacobian(mismatch, fit.value, fit.standard_error), (influence / units).T)
    return Fit(fit.value, effects.std(-1) / np.sqrt(len(sample)), True, "the moments match")


def _sample_moments(sample: Array, k: int) -> tuple[Array, Array]:
    """The mean and central moments to order k, and each observation's influence on them, up to a constant."""
    mean = sample.mean()
    residuals = (sample - mean)[:, None]
    powers = residuals ** np.arange(1, k + 1)
    central = powers.mean(0)
    powers[:, 1:] -= np.arange(2, k + 1) * central[:-1] * residuals  # the effect through x̄
    return np.r_[mean, central[1:]], powers
