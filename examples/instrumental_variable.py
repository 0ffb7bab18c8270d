"""The interval of two-stage least squares covers too rarely when the instrument is weak and the confounding strong.

100 replications refute the claim for the weak instrument. They are too few to prove it for the strong one.
"""

import pandas as pd
from linearmodels import IV2SLS

import theory_checks as tc


def confounded(rng, n, strength):
    z, hidden, noise = rng.normal(size=(3, n))
    x = strength * z + hidden
    return pd.DataFrame({"y": 2 * x + hidden + 0.2 * noise, "const": 1, "x": x, "z": z})


report = tc.study(
    {"2SLS": lambda data: IV2SLS(data.y, data.const, data.x, data.z).fit()},
    model=tc.model(confounded, strength=[0.03, 1]),
    target={"x": 2},
    n=200,
    replications=100,
    workers=0,  # So few fits would not repay starting workers.
    claims=["coverage"],
)
print(report)
