"""Calls to the estimator, pilots included. These counts do not depend on the machine."""

from functools import partial

import numpy as np
from scipy import special, stats

import theory_checks as tc

FITS = {
    "gamma": (partial(stats.gamma.fit, floc=0), {"a": [1.0, 2.0, 5.0], "scale": [1.0, 3.0]}),
    "weibull_min": (partial(stats.weibull_min.fit, floc=0), {"c": [1.0, 2.0, 5.0], "scale": [1.0, 3.0]}),
    "logistic": (stats.logistic.fit, {"loc": [0.0, 1.0, 5.0], "scale": [1.0, 3.0]}),
}


def slow_fits():
    """Plain simulation needs (sd / error)² calls for a Monte Carlo error. The worse component counts."""
    for name, (fit, parameters) in FITS.items():
        # These MLEs are biased. The tolerance spares a confirmation, which is not what is being measured.
        model = tc.iid(name, **parameters)
        report = tc.audit(fit, model=model, target="parameters", n=200, claims=["unbiased"], tolerance=0.3)
        frame = report.to_frame(measures=True)
        bias, spread = (frame[frame["name"] == measure].reset_index() for measure in ("bias", "empirical-se"))
        plain = ((spread["value"] / bias["mcse"]) ** 2).groupby(bias["component"]).sum().min()
        calls = report["unbiased"].estimator_calls
        yield f"calls to `{name}.fit` for the same error in the bias", f"{plain / calls:,.0f} × fewer"


def efficiency():
    """A variance ratio has sd √(2/R), and must be shown to be within 2% at the same level."""
    fit, parameters = FITS["gamma"]
    report = tc.audit(
        fit, model=tc.iid("gamma", **parameters), target="parameters", claims=["asymptotically-efficient"]
    )
    [result] = report.results
    ours, plain = result.estimator_calls / len(result.probes), (special.ndtri(5e-4) * np.sqrt(2) / 0.02) ** 2
    measured = f"{plain / ours:.0f} × fewer than a variance ratio ({ours:.0f} calls a point; {result.verdict})"
    yield "calls to decide asymptotic efficiency", measured
