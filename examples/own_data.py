"""Two checks on data that statsmodels ships, each confirmed by a plain loop.

A logistic fit to 32 students overstates the effect of their grade point average. In an A/A test that assigns whole
firms to the arms, a t-test on the firms' yearly rows rejects far too often.
"""

import numpy as np
import statsmodels.api as sm
from scipy import special, stats

import theory_checks as tc

LOOP_COUNT = 500
rng = np.random.default_rng(0)

students = sm.datasets.spector.load_pandas()
design = sm.add_constant(students.exog[["GPA"]]).to_numpy()


def fit_logit(y, X):
    return sm.Logit(y, X).fit(disp=False)


fitted = fit_logit(students.endog.to_numpy(), design)
# With so few rows, a rare sample is perfectly separated and has no fit.
logistic = tc.audit(
    fit_logit, model=tc.FittedModel(fitted), target="x1", claims=["unbiased", "coverage"], allow_failures=0.02
)
print(logistic)

fits = [fit_logit(rng.binomial(1, special.expit(design @ fitted.params)), design) for _ in range(LOOP_COUNT)]
slope = fitted.params[1]
print(f"Loop: the mean slope is {np.mean([fit.params[1] for fit in fits]):.2f}, and the truth is {slope:.2f}.")
print(f"Loop: the interval covers {np.mean([abs(fit.params[1] - slope) < 1.96 * fit.bse[1] for fit in fits]):.1%}.")

firms = sm.datasets.grunfeld.load_pandas().data


def compare_arms(data):
    is_treated = data["firm"] % 2 == 1  # The drawn firms are numbered, and nobody is really treated.
    return stats.ttest_ind(data["invest"][is_treated], data["invest"][~is_treated])


report = tc.audit(compare_arms, model=tc.ResampledModel(firms, cluster="firm"), claims=["size"])
print(report)

investments = firms.pivot(index="firm", columns="year", values="invest").to_numpy()
resamples = [rng.choice(investments, len(investments)) for _ in range(LOOP_COUNT)]
pvalues = np.array([stats.ttest_ind(rows[1::2].ravel(), rows[::2].ravel()).pvalue for rows in resamples])
print(f"Loop: the A/A test rejects {np.mean(pvalues <= 0.05):.0%} of the time.")
