"""scipy's gamma fit, with the location fixed, is the MLE in any units, and is efficient."""

from functools import partial

from scipy import stats

import theory_checks as tc

report = tc.audit(
    partial(stats.gamma.fit, floc=0),
    model=tc.iid(stats.gamma, a=(0.5, 20), scale=(1e-3, 1e3)),
    target="parameters",
    claims=["maximum-likelihood", "equivariant", "asymptotically-efficient"],
)
print(report)
