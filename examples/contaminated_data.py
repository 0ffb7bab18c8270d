"""A trimmed mean beats the mean once a few percent of the data are wild. On clean data it does not."""

import numpy as np

import theory_checks as tc


def contaminated(rng, n, share):
    return rng.normal(size=n) * np.where(rng.random(n) < share, 10, 1)


def trimmed_mean(x):
    return np.sort(x)[4:-4].mean()


report = tc.audit(
    trimmed_mean,
    reference=np.mean,
    model=tc.model(contaminated, share=[0, 0.02, 0.05, 0.1, 0.2]),
    target=lambda: 0,
    n=20,
    claims=["no-worse"],
)
print(report)
