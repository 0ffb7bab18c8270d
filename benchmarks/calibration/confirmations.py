"""Confirmations of claims that hold, forced by an estimator that is broken only while the search looks at it."""

from collections import Counter
from dataclasses import replace
from itertools import count

from benchmarks.calibration import defects
from benchmarks.calibration.case import Case, Estimator

FALSE_ALARM = 0.1
"""The largest that is allowed."""
LEVEL = FALSE_ALARM / 1000
_FIRST_LOOK = 100
_GROSS = {"unbiased": 5, "no-worse": 30, "standard-error": 0.9, "coverage": 0.8}

DEFECTS = [
    defects.BIAS,
    defects.ROUGH_BIAS,
    defects.SKEWED_BIAS,
    defects.BIAS.tolerating(0.5),
    defects.SMALL_SE,
    defects.EXCESS_MSE,
    defects.UNDERCOVERAGE,
]


def forced(defect: defects.Defect, seed: int, runs: int) -> Counter[str]:
    """The outcomes of confirming a defect of exactly the tolerance, which is the largest that may not fail."""
    case: Case = defect.of_size(defect.limits[0])
    case, outcomes = replace(case, settings=case.settings | {"false_alarm": FALSE_ALARM}), Counter[str]()
    for run in range(runs):
        estimator = _mended(defect.estimator(_GROSS[defect.claim]), case.estimator)
        probes = replace(case, estimator=estimator).result(seed, run).probes
        outcomes.update(probe.outcome for probe in probes if probe.stage == "confirm")
    return outcomes


def _mended(broken: Estimator, sound: Estimator) -> Estimator:
    calls = count()
    return lambda x: (broken if next(calls) < _FIRST_LOOK else sound)(x)
