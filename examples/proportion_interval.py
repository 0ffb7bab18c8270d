"""The Wilson interval dips below 95% for some p. Bernoulli data are enumerated, so the coverage is exact."""

from statsmodels.stats.proportion import proportion_confint

import theory_checks as tc

report = tc.audit(
    lambda x: proportion_confint(x.sum(), len(x), method="wilson"),
    model=tc.iid("bernoulli", p=(0.01, 0.5)),
    target="p",
    n=50,
    returns="interval",
    claims=["coverage"],
)
print(report)
