"""Normal data drawn as a summary, so that a ladder's large samples cost no more than small ones."""

from math import sqrt
from typing import Any

import numpy as np

import theory_checks as tc


def summary(rng: np.random.Generator, n: int, loc: float) -> tuple[float, float, int]:
    """A sample from N(loc, 1) is its mean, an independent N(0, 1) contrast, and n."""
    return loc + rng.standard_normal() / sqrt(n), rng.standard_normal(), n


def loglikelihood(mean: float, contrast: float, n: int, loc: float) -> float:
    return -n * (mean - loc) ** 2 / 2


def summaries(loc: Any) -> Any:
    return tc.model(summary, loglikelihood=loglikelihood, loc=loc)


SUMMARIES = summaries(0.0)
SUMMARIES_WITHOUT_BOUND = tc.model(summary, loc=0.0)
"""With no likelihood there is no Cramér–Rao bound, and σ₁ is measured."""
