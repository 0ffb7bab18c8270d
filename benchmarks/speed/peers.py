"""The same simulation as other tools write it: x̄, S² and S for normal samples of 12."""

import shutil
import subprocess

import numpy as np
from scipy import stats

N, MEAN, SD = 12, 1.7, 2**0.5


def estimates(x, axis=-1):
    variance = x.var(axis=axis, ddof=1)
    return x.mean(axis=axis), variance, np.sqrt(variance)


def vectorised(replications):
    return estimates(np.random.default_rng(0).normal(MEAN, SD, (replications, N)))


def loop(replications):
    rng = np.random.default_rng(0)
    return [estimates(rng.normal(MEAN, SD, N)) for _ in range(replications)]


def monte_carlo_test(replications):
    rng = np.random.default_rng(0)
    return stats.monte_carlo_test(
        np.zeros(N),
        lambda size: rng.normal(MEAN, SD, size),
        lambda x, axis: sum(estimates(x, axis)),
        n_resamples=replications,
    )


def r_seconds(script, replications):
    """None where SimDesign is not installed."""
    is_there = ["Rscript", "-e", "library(SimDesign)"]
    if not shutil.which("Rscript") or subprocess.run(is_there, capture_output=True).returncode:
        return None
    done = subprocess.run(["Rscript", script, str(replications)], capture_output=True, text=True, check=True)
    return float(done.stdout.split()[-1])
