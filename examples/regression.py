"""When the noise grows with |x|, the OLS slope is unbiased, but its classical standard error is far too small."""

import numpy as np
import statsmodels.api as sm

import theory_checks as tc


def heteroskedastic(rng, n, slope):
    x = rng.normal(size=n)
    return slope * x + abs(x) * rng.normal(size=n), np.column_stack([np.ones(n), x])


report = tc.audit(
    lambda y, X: sm.OLS(y, X).fit(),
    model=tc.model(heteroskedastic, slope=2),
    target=lambda slope: {"x1": slope},
    n=50,
    claims=["unbiased", "standard-error", "coverage"],
)
print(report)
