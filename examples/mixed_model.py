"""With four clusters, a mixed model's 95% interval for a cluster-level treatment covers far less often."""

import numpy as np
import statsmodels.api as sm

import theory_checks as tc


def cluster_trial(rng, n, clusters):
    cluster = np.arange(n) % clusters
    treated = cluster % 2
    y = 0.5 * treated + rng.normal(size=clusters)[cluster] + rng.normal(size=n)
    return y, sm.add_constant(treated), cluster


report = tc.study(
    {"MixedLM": lambda y, X, cluster: sm.MixedLM(y, X, cluster).fit()},
    model=tc.model(cluster_trial, clusters=4),
    target={"x1": 0.5},
    n=40,
    replications=200,
    workers=0,  # So few fits would not repay starting workers.
    claims=["coverage"],
    failed=lambda fit: not fit.converged,
    allow_failures=0.05,
)
print(report)
