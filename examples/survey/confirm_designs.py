"""Measure each failure of statsmodels, the bootstrap or scikit-learn again, with a plain loop.

    python examples/survey/confirm_designs.py 'ols-*'

It also measures at ten times the sample size, which tells a small-sample limit from an error that stays.
"""

import warnings
from functools import cache
from pathlib import Path

import numpy as np
from designs import DESIGNS, PROPORTION_METHODS, Design, compute_proportion_interval
from saved import confirm_failures
from scipy import stats

BATCH, MOST_BATCHES = 500, 20


def read(design: Design, data) -> tuple[float, ...]:
    """The estimate, its standard error and its interval, with NaN for what the estimator does not give."""
    data = data if isinstance(data, tuple) else (data,)
    fit = getattr(design.estimator, "fit", design.estimator)(*data)
    if hasattr(fit, "bse"):
        return fit.params[1], fit.bse[1], *fit.conf_int()[1]
    if interval := getattr(fit, "confidence_interval", None):
        return np.nan, np.nan, *(interval() if callable(interval) else interval)
    return np.ravel(getattr(fit, "coef_", getattr(fit, "covariance_", fit)))[0], np.nan, np.nan, np.nan


@cache
def batch(name: str, n: int, number: int) -> np.ndarray:
    design, rng = DESIGNS[name], np.random.default_rng([n, number])
    return np.array([read(design, design.generate(rng, n, design.truth)) for _ in range(BATCH)])


def measure(name: str, claim: str, n: int, batches: int) -> tuple[float, float]:
    """The departure from the claim, and its Monte Carlo error."""
    estimate, se, low, high = np.concatenate([batch(name, n, number) for number in range(batches)]).T
    truth = DESIGNS[name].truth
    if claim == "standard-error":
        ratio = np.mean(se**2) / estimate.var(ddof=1)
        influence = (se**2 - ratio * (estimate - estimate.mean()) ** 2) / estimate.var() / (2 * ratio**0.5)
        return ratio**0.5 - 1, stats.sem(influence)
    values = estimate - truth if claim == "unbiased" else ((low <= truth) & (truth <= high)) - 0.95
    return values.mean(), stats.sem(values)


def exact_coverage(method: str, n: int, p: float) -> float:
    low, high = np.transpose([compute_proportion_interval(count, n, method) for count in range(n + 1)])
    return stats.binom.pmf(np.arange(n + 1), n, p) @ ((low <= p) & (p <= high))


def confirm(folder: Path, result: dict) -> str | None:
    name, claim, n = folder.name, result["claim"], result["counterexample"]["n"]
    if name.startswith("proportion-"):
        coverage = exact_coverage(name.removeprefix("proportion-"), n, result["counterexample"]["parameters"]["p"])
        return f"exact coverage {coverage:.6f}" if coverage < 0.945 else None
    for batches in range(1, MOST_BATCHES + 1):
        error, mcse = measure(name, claim, n, batches)
        if (-error if claim == "coverage" else abs(error)) > 4 * mcse:
            later, its_mcse = measure(name, claim, 10 * n, min(batches, 3))
            return f"off by {error:.3g} ± {mcse:.2g} at n={n}, and by {later:.3g} ± {its_mcse:.2g} at n={10 * n}"
    return None


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    confirm_failures(__doc__, [*(f"proportion-{method}" for method in PROPORTION_METHODS), *DESIGNS], confirm)
