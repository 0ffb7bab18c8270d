"""Other people's correct code passes, however it is written."""

import math
import statistics

import numpy as np
import pytest
from scipy import stats

from theory_checks.settings import Settings
from theory_checks.theorems.families import FAMILIES
from theory_checks.theorems.spec import VerificationSpec
from theory_checks.theorems.terms import replaceable


def looped_variance(x):
    mean = sum(x) / len(x)
    return sum((value - mean) ** 2 for value in x) / (len(x) - 1)


def scipys_gamma_fit(x):
    shape, _, scale = stats.gamma.fit(x, floc=0)
    return shape, scale


SOUND = {
    "numpy": ({"sample_variance": lambda x: np.var(x, ddof=1)}, "variance-unbiased[normal] or equivariant[normal]"),
    "a loop": ({"sample_variance": looped_variance}, "equivariant[normal] or statsmodels-descriptives[poisson]"),
    "statistics": ({"sample_mean": statistics.fmean}, "mean-unbiased[exponential] or rao-attained[bernoulli]"),
    "math": ({"sample_sd": lambda x: math.sqrt(statistics.variance(x))}, "statsmodels-descriptives[uniform]"),
    "scipy's gamma": (
        {"gamma_mle": scipys_gamma_fit},
        "likelihood[gamma] or invariance[gamma] or efficient[gamma] or equivariant[gamma] or statsmodels-gamma",
    ),
    "scipy's normal": ({"normal_mle": lambda x: np.array(stats.norm.fit(x)) ** (1, 2)}, "likelihood[normal]"),
}


@pytest.mark.parametrize(("use", "selection"), SOUND.values(), ids=SOUND)
def test_sound_code_passes(run, use, selection):
    results = run(selection, use=use).values()
    assert len(results) == selection.count(" or ") + 1
    assert all(" = " in x.estimator for x in results), "a check ran the bundled estimator only"
    assert {x.id: x.reason for x in results if x.verdict != "pass"} == {}


def test_a_replacement_runs_the_checks_that_call_it_and_deselects_the_rest():
    whole, mine = (VerificationSpec(use).build_plan(Settings()) for use in (None, {"sample_sd": np.std}))
    ids = {check.id for check in mine.checks}
    assert "sd-biased[normal]" in ids and all("sample_sd = " in check.estimator for check in mine.checks)
    assert mine.deselected == {check.id for check in whole.checks} - ids
    for name in replaceable(list(FAMILIES)):
        assert VerificationSpec({name: np.mean}).build_plan(Settings()).checks
