"""Ranks that expose a posterior sampler which ignores data, for a model with no log-likelihood.

Under a correct posterior, the rank u of the truth is uniform given the data. It stays uniform if it is replaced by
1 − u wherever a function of the data predicts that it is low. If the sampler ignores information, the prediction is
better than chance and the reflected ranks are too high. Each prediction is fitted to earlier replications only, so the
reflected ranks are also independent.
"""

from dataclasses import replace

import numpy as np

from theory_checks.arrays import Array
from theory_checks.replications import Fits

FEATURES = "features"
"""The key of the DataFeatures method in a table of replications."""
FIRST_TRAINING_SIZE = 32
TRAINING_GROWTH = 1.5
MAX_STANDARD_SCORE = 6
"""Features are clipped here, so that one outlier does not determine a regression."""
RIDGE_PENALTY = 0.1
"""Small beside a standardized feature's sum of squares, so that it only resolves collinearity."""
NOISE_THRESHOLD = 3 / (2 * np.sqrt(np.pi))
"""Times 1/√(kept draws): three Monte Carlo errors of the posterior mean, as a change in the expected rank."""


def add_data_ranks(fits: Fits, features: Fits) -> Fits:
    """Add the columns `data_truth_rank` and `data_rerun_rank`, unless `fits` ranks the log-likelihood."""
    if "truth_rank" not in fits.columns or "likelihood_truth_rank" in fits.columns:
        return fits
    ranks = fits.columns["truth_rank"]
    rows = np.flatnonzero(np.isfinite(ranks).all(axis=1) & np.isfinite(features.column()).all(axis=1))
    is_reflected = np.zeros(ranks.shape, dtype=bool)
    is_reflected[rows] = _predict_low_ranks(fits[rows], features.column()[rows])
    reflected = {
        f"data_{name}": np.where(is_reflected, 1 - values, values)
        for name, values in fits.columns.items()
        if name in ("truth_rank", "rerun_rank")
    }
    return replace(fits, columns=fits.columns | reflected)


def _predict_low_ranks(fits: Fits, features: Array) -> Array:
    centred_ranks = fits.columns["truth_rank"] - 0.5
    from_data = _predict_sequentially(features, centred_ranks)
    # The posterior mean shows which part of the data was used. Its Monte Carlo error predicts the rank under a correct
    # posterior too, so this prediction counts only where it exceeds that error.
    from_both = _predict_sequentially(np.hstack([features, fits.columns["estimate"]]), centred_ranks)
    exceeds_noise = np.abs(from_both) > NOISE_THRESHOLD / np.sqrt(fits.columns["kept_draws"])
    return np.where(exceeds_noise, from_both, from_data) < 0


def _predict_sequentially(features: Array, responses: Array) -> Array:
    """Predict each block of `responses` by a ridge regression on the rows before it. The first block is predicted 0."""
    predictions = np.zeros(responses.shape)
    start = FIRST_TRAINING_SIZE
    while start < len(features):
        stop = int(start * TRAINING_GROWTH)
        design = _standardize_features(features[:stop], start)
        training = design[:start]
        gram = training.T @ training + RIDGE_PENALTY * np.eye(design.shape[1])
        coefficients = np.linalg.solve(gram, training.T @ responses[:start])
        predictions[start:stop] = design[start:] @ coefficients
        start = stop
    return predictions


def _standardize_features(features: Array, training_size: int) -> Array:
    """Scale by the first `training_size` rows, and drop the columns that are constant there."""
    centred = features - np.median(features[:training_size], axis=0)
    scales = np.quantile(np.abs(centred[:training_size]), 0.9, axis=0)
    varies = scales > 0
    return np.clip(centred[:, varies] / scales[varies], -MAX_STANDARD_SCORE, MAX_STANDARD_SCORE)
