"""The examples of the released user docs that today's docs no longer contain verbatim. test_docs.py runs the others.

`python benchmarks/released_examples.py --list` prints the examples that belong here.
"""

import shutil

import numpy as np
import pytest
from scipy import stats

import theory_checks as tc
import theory_estimators as te


@pytest.mark.skipif(not shutil.which("Rscript"), reason="R is not installed")
def test_r_reference_example_accepts_target():
    design = {"model": tc.iid("norm", scale=1), "target": "scale", "n": 20, "claims": ["agrees"]}
    report = tc.audit(stats.median_abs_deviation, reference=tc.r("mad"), **design)
    assert report["agrees"].verdict == "fail"
    assert report["agrees"].reason.startswith("At n=20, scale=1, one sample gives")


def test_estimator_library_example_runs():
    gamma = te.Gamma()
    x = gamma.sample(np.random.default_rng(0), (2.0, 3.0), (1000, 50))
    assert te.sample_variance(x).shape == (1000,)
    assert gamma.mle(x).standard_error.shape == (1000, 2)
    information = gamma.expected_information((2.0, 3.0), n=50)
    assert te.cramer_rao_bound(information) == pytest.approx(np.linalg.inv(information))
