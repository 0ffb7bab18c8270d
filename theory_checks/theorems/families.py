"""The bundled families: each with scipy's name for it, and the ranges to search."""

from theory_checks.theorems.bundled import bundled
from theory_estimators import (
    Bernoulli,
    Binomial,
    Exponential,
    Gamma,
    Normal,
    NormalMean,
    NormalVariance,
    Poisson,
    Uniform,
)

SCALES = (1e-6, 1e6)
# Beyond 1e8 sd from zero, float64 cannot hold the data themselves.
NORMAL = {"loc": (-1e8, 1e8), "scale": SCALES}
# Rarer events are far from their limit at any n that can be simulated.
PROBABILITIES = (0.01, 0.99)

FAMILIES = [
    bundled("normal", lambda loc, scale: (Normal(), (loc, scale**2)), "norm", **NORMAL),
    bundled("normal-mean", lambda loc, scale: (NormalMean(scale**2), (loc,)), "norm", known=["scale"], **NORMAL),
    bundled("normal-variance", lambda loc, scale: (NormalVariance(loc), (scale**2,)), "norm", known=["loc"], **NORMAL),
    bundled("bernoulli", lambda p: (Bernoulli(), (p,)), "bernoulli", p=PROBABILITIES),
    bundled("binomial", lambda n, p: (Binomial(int(n)), (p,)), "binom", n=(2, 20), p=PROBABILITIES),
    bundled("poisson", lambda mu: (Poisson(), (mu,)), "poisson", mu=(0.01, 1e4)),
    bundled("exponential", lambda scale: (Exponential(), (scale,)), "expon", scale=SCALES),
    # Smaller shapes underflow to 0.
    bundled("gamma", lambda a, scale: (Gamma(), (a, scale)), "gamma", a=(0.05, 100), scale=SCALES),
    bundled("uniform", lambda scale: (Uniform(), (scale,)), "uniform", scale=SCALES),
]
