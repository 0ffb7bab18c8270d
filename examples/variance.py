"""numpy's variance divides by n. It is consistent, but not unbiased."""

import numpy as np

import theory_checks as tc

report = tc.audit(
    np.var,
    model=tc.iid("norm", loc=(-100, 100), scale=(1e-3, 1e3)),
    target="var",
    n=(2, 200),
    claims=["unbiased", "consistent"],
)
print(report)
