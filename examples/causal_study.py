"""Three estimators of an average treatment effect, compared in a LaTeX table and a figure.

The difference in means is biased under confounding. IPW and AIPW both rest on a correct propensity model, so AIPW
survives a wrong outcome model. The table and the figure are written to theory-report/. PNG needs the extra
`export`; SVG needs none.
"""

from pathlib import Path

import numpy as np
from scipy.special import expit

import theory_checks as tc


def observational(rng, n, confounding, outcome):
    x = rng.uniform(-2, 2, n)
    treated = rng.random(n) < expit(confounding * x)
    y = 2 * treated + x + (outcome == "quadratic") * x**2 + rng.normal(size=n)
    return y, treated, np.column_stack([np.ones(n), x])


def propensity(treated, X):
    """A logistic regression, by Newton's method."""
    beta = np.zeros(X.shape[1])
    for _ in range(6):
        p = expit(X @ beta)
        beta += np.linalg.solve(X.T * (p * (1 - p)) @ X, X.T @ (treated - p))
    return expit(X @ beta)


def weighted(y, treated, X, if_treated, if_not):
    """Predicted outcomes, corrected by weighted residuals. The SE allows for the fitted propensities."""
    p = propensity(treated, X)
    terms = if_treated - if_not + np.where(treated, (y - if_treated) / p, (if_not - y) / (1 - p))
    scores = X * (treated - p)[:, None]
    influence = terms - scores @ np.linalg.lstsq(scores, terms)[0]
    return terms.mean(), influence.std(ddof=1) / np.sqrt(len(y))


def difference(y, treated, X):
    one, other = y[treated], y[~treated]
    return one.mean() - other.mean(), np.sqrt(one.var(ddof=1) / len(one) + other.var(ddof=1) / len(other))


def ipw(y, treated, X):
    return weighted(y, treated, X, 0, 0)


def aipw(y, treated, X):
    return weighted(y, treated, X, *(X @ np.linalg.lstsq(X[arm], y[arm])[0] for arm in (treated, ~treated)))


report = tc.study(
    {"Difference": difference, "IPW": ipw, "AIPW": aipw},
    model=tc.model(observational, confounding=[0, 0.5, 1], outcome=["linear", "quadratic"]),
    target=2,
    n=[100, 400],
    replications=500,
    returns="estimate-se",
)
table = report.table(rows=["n", "confounding", "outcome"], measures=["bias", "empirical-se", "coverage"])
print(table.to_string())

folder = Path("theory-report")
folder.mkdir(exist_ok=True)
(folder / "causal-study.tex").write_text(table.to_latex(), encoding="utf-8")
report.save_chart("nested-loop:bias", folder / "causal-study.png")
