"""Check each failure of a scipy fit with scipy alone, on the sample that the survey saved.

python examples/survey/confirm_fits.py 'fit-gen*'
"""

import warnings
from pathlib import Path

import numpy as np
from fits import FITS, SIZE, Fit
from saved import confirm_failures
from scipy import optimize, stats

DEFICIT, GAP = 0.01, 0.005


def loglikelihood(fit: Fit, x, parameters) -> float:
    # Drawing the data in a little forgives a support that misses its end by rounding.
    values = [fit.distribution.logpdf(x + pull * (np.median(x) - x), *parameters).sum() for pull in (0, 1e-12)]
    return np.nanmax([*values, -np.inf])


def rise_to_peak(fit: Fit, x, fitted, reach: float) -> float:
    """0 unless a search from the fit settles nearby, on a peak that is inside the parameter space."""
    units = np.array([*np.maximum(np.abs(fitted[:-2]), 1), fitted[-1], fitted[-1]]) * fit.free
    directions = np.eye(len(units))

    def cost(step):
        return fit.distribution.nnlf(fitted + step * units, x)

    best = np.zeros(len(units))
    for size in (reach, 0.002):
        options = {"initial_simplex": [best, *(best + size * directions)], "fatol": 1e-8, "maxfev": 3000}
        search = optimize.minimize(cost, best, method="Nelder-Mead", options=options)
        best, moved = search.x, np.abs((search.x - best) * fit.free).max()
        if cost(0) - search.fun < DEFICIT:
            return 0
    around = np.array([cost(best + 1e-3 * step) for step in [*directions, *-directions]])
    is_peak = search.success and moved < 0.01 and np.isfinite(around).all() and around.min() > search.fun - 1e-6
    return cost(0) - search.fun if is_peak else 0


def likelihood_failure(fit: Fit, x, scale: float) -> str | None:
    fitted = np.array(fit.estimator(x), dtype=float)
    deficit = loglikelihood(fit, x, [*fit.shapes.values(), 0, scale]) - loglikelihood(fit, x, fitted)
    if deficit == np.inf:
        return f"zero likelihood: at {fitted}"
    if deficit > DEFICIT:
        return f"below the truth: by {deficit:.3g}"
    # A likelihood may have many peaks, and the first simplex decides which one a search finds.
    rises = (rise_to_peak(fit, x, fitted, reach) for reach in (0.02, 0.03, 0.05, 0.1, -0.02, -0.05, 0.2))
    return next((f"below a nearby maximum: by {rise:.3g}" for rise in rises if rise > DEFICIT), None)


def equivariance_failure(fit: Fit, x, scale: float) -> str | None:
    factor, shift = (2.5, 3) if scale == 1 else (1 / scale, 0)

    def undo(parameters):
        *shapes, loc, spread = parameters
        return np.array([*shapes, (loc - shift) / factor, spread / factor])

    y = factor * x + shift
    direct, on_y = np.array(fit.estimator(x), dtype=float), fit.estimator(y)
    difference = abs(loglikelihood(fit, x, direct) - loglikelihood(fit, y, on_y) - SIZE * np.log(factor))
    moved = undo(on_y)
    if difference > DEFICIT:
        return f"two fits, unequally likely: by {difference:.3g}"
    if np.any(np.abs(direct - moved) > 0.05 * np.maximum(np.abs(direct), [1] * len(fit.shapes) + [scale] * 2)):
        return f"two fits, neither more likely: {direct} and {moved}"
    others = scale * fit.distribution.rvs(**fit.shapes, size=(60, SIZE), random_state=np.random.default_rng(1))
    sd = stats.iqr([undo(fit.estimator(factor * x + shift)) for x in others], axis=0, scale="normal")
    gap = np.nanmax(np.abs(direct - moved) / sd)
    # Half the tolerance, because 60 fits give only a rough sd.
    return f"two close fits: {gap:.2g} sd apart" if gap > GAP / 2 else None


def confirm(folder: Path, result: dict) -> str | None:
    fit, scale = FITS[folder.name], result["counterexample"]["parameters"].get("scale", 1)
    check = equivariance_failure if result["claim"] == "equivariant" else likelihood_failure
    try:
        return check(fit, np.loadtxt(folder / f"{result['claim']}.txt"), scale)
    except (stats.FitError, NotImplementedError) as error:
        return f"raises: {type(error).__name__}"


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    confirm_failures(__doc__, FITS, confirm)
