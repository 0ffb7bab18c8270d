"""lifelines' Cox model against R's coxph, on censored data with tied times. It needs R and its survival package.

They agree on each of 60 samples. That is too few for a pass, and so is inconclusive. Remove max_calls to decide.
"""

import numpy as np
import pandas as pd
from lifelines import CoxPHFitter

import theory_checks as tc


def trial(rng, n):
    arm = np.arange(n) % 2
    event, lost = rng.exponential(np.exp(0.5 * arm)), rng.exponential(1, n)
    return pd.DataFrame({"month": np.ceil(12 * np.minimum(event, lost)), "died": event <= lost, "arm": arm})


report = tc.audit(
    lambda data: CoxPHFitter().fit(data, "month", "died"),
    reference=tc.r("function(data) survival::coxph(survival::Surv(month, died) ~ arm, data)"),
    model=tc.model(trial),
    target={"arm": -0.5},
    n=100,
    claims=["agrees"],
    max_calls=60,
    workers=0,  # So few fits would not repay starting workers.
)
print(report)
