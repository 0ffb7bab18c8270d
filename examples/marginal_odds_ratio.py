"""Even in a randomised trial, an adjusted log odds ratio misses the marginal one, which has no closed form.

With 500 replications, the unadjusted estimate's pass shows only that its bias is under 0.3 standard deviations.
"""

import numpy as np
import statsmodels.api as sm
from scipy.special import expit, logit

import theory_checks as tc


def risk(arm, severity):
    return expit(arm + 2 * severity)


def trial(rng, n):
    arm, severity = np.arange(n) % 2, rng.normal(size=n)
    return rng.random(n) < risk(arm, severity), np.column_stack([np.ones(n), arm, severity])


def marginal(rng, n):
    severity = rng.normal(size=n)
    return {"x1": logit(risk(1, severity).mean()) - logit(risk(0, severity).mean())}


report = tc.study(
    {
        "adjusted": lambda y, X: sm.Logit(y, X).fit(disp=False),
        "unadjusted": lambda y, X: sm.Logit(y, X[:, :2]).fit(disp=False),
    },
    model=tc.model(trial),
    target=tc.simulated(marginal),
    n=400,
    replications=500,
    claims=["unbiased"],
    margin=0.3,
    workers=0,  # So few fits would not repay starting workers.
)
print(report)
