"""Count the estimator's calls to a verdict, beside the fewest that any method could take.

The sequential limit is Wald's: ln(1/α) over the Kullback–Leibler divergence from the truth to the nearest case in
which the verdict would be wrong. The fixed size is that of one test at level α which decides 999 times in 1,000.
"""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, replace
from math import log, sqrt
from statistics import mean
from typing import Any

import numpy as np
from scipy import special, stats

import theory_checks as tc
from benchmarks.calibration.case import Case, at_one_point
from benchmarks.calibration.sound import Array, clopper_pearson
from benchmarks.calibration.study import Study, header, row

LEVELS = {"pass": 1e-3, "fail": 1e-3 * 1e-9}
"""A failure takes a search and a confirmation."""
POWER = 0.999


@dataclass(frozen=True)
class Theory:
    divergence: float
    power: Callable[[int, float], float]
    """Of one test, from its size and its level."""

    def sizes(self, level: float) -> tuple[int, int]:
        fixed = bisect_left(range(10**6), True, lo=2, key=lambda size: self.power(size, level) >= POWER)
        return round(-log(level) / self.divergence), fixed


def _binomial(true: float, wrong: float) -> Theory:
    """Each is the chance of the outcome that counts towards the verdict."""
    divergence = special.rel_entr([true, 1 - true], [wrong, 1 - wrong]).sum()
    return Theory(divergence, lambda size, level: stats.binom.sf(stats.binom.isf(level, size, wrong), size, true))


def _mean_is_within(size: int, level: float) -> float:
    return 2 * special.ndtr(0.05 * sqrt(size) + special.ndtri(level)) - 1


def _se_is_within(size: int, level: float) -> float:
    squares = stats.chi2(size - 1)
    return squares.cdf(squares.ppf(level) / 0.95**2) - squares.cdf(squares.isf(level) / 1.05**2)


def _bias_shows(size: int, level: float) -> float:
    critical = stats.t.isf(level, size - 1)
    return stats.nct.sf(critical, size - 1, 2.995 * sqrt(size))


@dataclass(frozen=True)
class Decision:
    id: str
    case: Case
    verdict: str
    most: int
    """The calls that it may take on average."""
    theory: Theory | None = None

    def calls(self, seed: int, run: int) -> tuple[int, str]:
        """As the estimator itself counts them, one sample at a time."""
        count = 0

        def counted(x: Array) -> Any:
            nonlocal count
            count += 1
            return self.case.estimator(x)

        verdict = replace(self.case, estimator=counted).result(seed, run).verdict
        return count, verdict


def _error(x: Array) -> float:
    """Standard normal, and too rough a function of the data for any control variate to explain."""
    return special.ndtri(1e4 * x[0] % 1)


def _case(claim: str, output: Callable[[float], Any], runs: int) -> Case:
    return at_one_point(claim, "normal errors", lambda x: output(_error(x)), tc.iid("norm"), "mean", 2, runs)


def _interval(coverage: float) -> Case:
    half_width = special.ndtri((1 + coverage) / 2)
    return _case("coverage", lambda z: (z - half_width, z + half_width), 100)


DECISIONS = [
    Decision("an exact 95% interval passes", _interval(0.95), "pass", 2700, _binomial(0.95, 0.93)),
    Decision(
        "a right SE passes",
        _case("standard-error", lambda z: (z, 1.0), 60),
        "pass",
        5500,
        Theory((1.05**2 - 1) / 2 - log(1.05), _se_is_within),
    ),
    Decision(
        "an unbiased estimator passes",
        _case("unbiased", lambda z: z, 500),
        "pass",
        10_000,
        Theory(0.05**2 / 2, _mean_is_within),
    ),
    Decision("an interval that covers 80% fails", _interval(0.8), "fail", 600, _binomial(0.2, 0.055)),
    Decision(
        "a bias of 3 sd fails",
        _case("unbiased", lambda z: z + 3, 10),
        "fail",
        1000,
        Theory(log(1 + 2.995**2) / 2, _bias_shows),
    ),
    Decision(
        "a bias of 3 sd fails over ranges of n, location and scale, shrinking included",
        Case(
            "unbiased",
            "ranges",
            lambda x: np.mean(x) + 3 * np.std(x) / sqrt(len(x)),
            tc.iid("norm", loc=(-10, 10), scale=(0.1, 10)),
            "mean",
            None,
            3,
        ),
        "fail",
        4000,
    ),
    Decision(
        "Clopper and Pearson's interval passes at n = 50, for p from 0.01 to 0.99",
        Case("coverage", "counts", clopper_pearson, tc.iid("bernoulli", p=(0.01, 0.99)), "p", 50, 1),
        "pass",
        10 * 51 + 1,  # Ten orders of the data for each count, and one trial call.
    ),
]


def main(study: Study) -> None:
    header("decision", "runs", "other verdicts", "mean calls", "allowed", "sequential limit", "fixed size")
    for decision in study.selected(DECISIONS):
        runs = study.scaled(decision.case.runs)
        calls, verdicts = zip(*(decision.calls(study.seed, run) for run in range(runs)), strict=True)
        others = study.judged(runs - verdicts.count(decision.verdict), runs, 1 - POWER)
        limits = [f"{x:,}" for x in decision.theory.sizes(LEVELS[decision.verdict])] if decision.theory else ["", ""]
        taken = study.marked(f"{mean(calls):,.0f}", mean(calls) > decision.most)
        row(decision.id, runs, others, taken, f"{decision.most:,}", *limits)
    study.finish()


if __name__ == "__main__":
    main(Study.from_command_line(__doc__))
