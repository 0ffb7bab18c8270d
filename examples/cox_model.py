"""lifelines' Cox model, with over half of the times censored, measured against the truth.

100 replications would show only a gross bias or undercoverage, so nothing is claimed. See also r/cox_model.py.
"""

import numpy as np
import pandas as pd
from lifelines import CoxPHFitter

import theory_checks as tc


def trial(rng, n, follow_up):
    arm = np.arange(n) % 2
    event, lost = rng.exponential(np.exp(0.5 * arm)), rng.exponential(follow_up, n)
    return pd.DataFrame({"time": np.minimum(event, lost), "died": event <= lost, "arm": arm})


report = tc.study(
    {"lifelines": lambda data: CoxPHFitter().fit(data, "time", "died")},
    model=tc.model(trial, follow_up=1),
    target={"arm": -0.5},
    n=100,
    replications=100,
    workers=0,  # So few fits would not repay starting workers.
)
print(report.table())
