"""Measure the size of each test that failed again, with a plain loop.

    python examples/survey/confirm_nulls.py 'size-*-ties'

It also measures at ten times the sample size, which tells a small-sample limit from an error that stays.
"""

import warnings
from pathlib import Path

import numpy as np
from nulls import NULLS
from saved import confirm_failures
from scipy import stats


def size(name: str, n: int, replications: int) -> tuple[float, float]:
    (test, generate, _), rng = NULLS[name], np.random.default_rng(n)
    rejections = [test(*generate(rng, n)).pvalue <= 0.05 for _ in range(replications)]
    return np.mean(rejections), stats.sem(rejections)


def confirm(folder: Path, result: dict) -> str | None:
    n = result["counterexample"]["n"]
    rate, mcse = size(folder.name, n, 10_000)
    if rate - 0.05 < 4 * mcse:
        return None
    later, its_mcse = size(folder.name, 10 * n, 4000)
    return f"size {rate:.3f} ± {mcse:.3f} at n={n}, and {later:.3f} ± {its_mcse:.3f} at n={10 * n}"


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    confirm_failures(__doc__, NULLS, confirm)
