"""Repeat the failures that likelihoods.py finds, without theory-checks."""

import numpy as np
import statsmodels.api as sm
from statsmodels.tools.numdiff import approx_fprime, approx_hess

rng = np.random.default_rng(0)
design = np.column_stack([np.ones(100), rng.normal(size=100)])
series = rng.normal(size=100)
counts = rng.poisson(2, 100) * (rng.random(100) < 0.7)
walk = series.cumsum() + rng.normal(size=100)

HESSIAN_CASES = {
    "OLS": (sm.OLS(series, design), [0, 0]),
    "ZeroInflatedPoisson": (sm.ZeroInflatedPoisson(counts, design), [-1, 0.7, 0]),
    "SARIMAX": (sm.tsa.SARIMAX(series), [0.1, 1]),
    "ARIMA": (sm.tsa.ARIMA(series, order=(1, 0, 0), trend="n"), [0.1, 1]),
    "UnobservedComponents": (sm.tsa.UnobservedComponents(walk, level="llevel"), [1, 1]),
}

for name, (model, values) in HESSIAN_CASES.items():
    parameters = np.array(values, dtype=float)
    print(name, "hessian[0]:", model.hessian(parameters)[0], "numerical:", approx_hess(parameters, model.loglike)[0])

autoregression = sm.tsa.AutoReg(series, lags=1, trend="n")
for phi in (0.0, 0.5):
    parameters = np.array([phi])
    numerical = approx_fprime(parameters, autoregression.loglike, centered=True)
    print(f"AutoReg score at {phi}:", autoregression.score(parameters), "numerical:", numerical)
