"""What makes an estimate the method of moments', and what its standard error must be."""

import numpy as np
from scipy.special import polygamma

from theory_checks.arrays import Array
from theory_checks.theorems.forms.identities import Equations, Sides
from theory_checks.theorems.truth import Truth


def matched(t: Truth) -> list[int]:
    """Which of the mean (0) and the variance (1) are matched: one for each parameter, but never a known mean."""
    return [1] if t.model.has_known_mean else [0, 1][: len(t.theta)]


def fitted_moments(fit: Array, x: Array, t: Truth) -> Equations:
    mean, variance = t.family.moments(list(fit.T))
    fitted = [
        ("the fitted mean", Sides(mean, x.mean(axis=-1), t.sd)),
        ("the fitted variance", Sides(variance, ((x - mean[:, None]) ** 2).mean(axis=-1), t.variance)),
    ]
    own_mean, own_variance = t.family.moments(t.theta)
    return dict(fitted[order] for order in matched(t)) | {
        "the family's mean": Sides(own_mean, t.mean, t.sd),
        "the family's variance": Sides(own_variance, t.variance, t.variance),
    }


def delta_method(fit: Array, shape: Array, rough_sd: Array, t: Truth) -> Array:
    """The asymptotic sd of one moment estimate, for data with this skewness and excess kurtosis."""
    variance, (skewness, kurtosis), orders = t.family.moments(fit)[1], shape, matched(t)
    third = skewness * variance**1.5
    covariance = np.array([[variance, third], [third, (kurtosis + 2) * variance**2]])[np.ix_(orders, orders)]
    steps = np.diag(1e-4 * rough_sd + 1e-12 * np.abs(fit))  # The second term survives the rounding of a large mean.
    above, below = fit[:, None] + steps, fit[:, None] - steps
    slopes = (np.array(t.family.moments(above)) - t.family.moments(below))[orders] / np.diag(above - below)
    effects = np.linalg.inv(slopes)
    return np.sqrt(np.diag(effects @ covariance @ effects.T) / t.n)


def gamma_efficiency(shape: Array) -> Array:
    """The efficiency of the moment estimator of the shape: 0.227, 0.575 and 0.880 at shapes 0.5, 2 and 10."""
    return 1 / (2 * (shape + 1) * (shape * polygamma(1, shape) - 1))
