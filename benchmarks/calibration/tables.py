"""Judge tables of replications.

A defect must fail by twice the size that a plain test needs. A sound table may fail, and a defect of exactly the margin
may pass, 1 time in 1,000. A gross defect must always fail.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from math import e, exp, log, sqrt

import numpy as np
import pandas as pd
from scipy import special, stats

import theory_checks as tc
from benchmarks.calibration.sound import Array, mean_and_se
from benchmarks.calibration.study import Study, header, row

PROMISE = 1e-3
SIZES, SOUND_SIZES = (100, 500, 1000), (30, 100, 500, 1000)
GROSS_SIZES = (200, 500, 1000, 2000)
ENOUGH_TO_PASS = 5000
AT_ONCE = 100
"""Tables in one call, as its scenarios. They share `false_alarm`, which is raised to match."""
Columns = dict[str, Array]
"""Each has a row for each table. The truth is 0."""


def outcomes(claim: str, columns: Columns) -> Counter[str]:
    tables, size = columns["estimate"].shape
    frame = pd.DataFrame({"table": np.repeat(np.arange(tables), size)} | {k: x.ravel() for k, x in columns.items()})
    roles = {name: name for name in columns}
    [result] = tc.summarize(frame, **roles, true=0, by="table", claims=[claim], false_alarm=tables * PROMISE).results
    assert len(result.probes) == tables
    return Counter(probe.outcome for probe in result.probes)


def failures(claim: str, columns: Columns) -> int:
    counts = outcomes(claim, columns)
    return counts["suspect"] + counts["refuted"]


@dataclass(frozen=True)
class Defect:
    id: str
    claim: str
    columns: Callable[[Array, float], Columns]
    """From standard normal errors and the defect's size."""
    p_values: Callable[[Columns], Array]
    """Of the plain two-sided test."""
    shown: Callable[[float], str]
    margin: float

    def smallest(self, errors: Array, count: Callable[[Columns], int]) -> float:
        """The size at which half of the tables are rejected, to within 2%, between 0.01 and 0.94."""
        low, high = 0.01, 0.94
        while high > 1.04 * low:
            size = sqrt(low * high)
            low, high = (low, size) if 2 * count(self.columns(errors, size)) >= len(errors) else (size, high)
        return sqrt(low * high)

    def passes(self, rng: np.random.Generator) -> int:
        return outcomes(self.claim, self.columns(rng.standard_normal((AT_ONCE, ENOUGH_TO_PASS)), self.margin))["holds"]

    def ours(self, errors: Array) -> float:
        return self.smallest(errors, lambda columns: failures(self.claim, columns))

    def plain(self, errors: Array) -> float:
        return self.smallest(errors, lambda columns: np.sum(self.p_values(columns) < PROMISE))


def _t_test(columns: Columns) -> Array:
    return stats.ttest_1samp(columns["estimate"], 0, axis=1).pvalue


def _chi_square(columns: Columns) -> Array:
    df = columns["se"].shape[1] - 1
    below = stats.chi2.cdf(df * columns["estimate"].var(axis=1, ddof=1) / columns["se"][:, 0] ** 2, df)
    return 2 * np.minimum(below, 1 - below)


def _clopper_pearson(columns: Columns) -> Array:
    covers = (columns["lower"] <= 0) & (columns["upper"] >= 0)
    return 2 * stats.binom.cdf(covers.sum(axis=1), covers.shape[1], 0.95)


def _wrong_se(label: str, sign: int) -> Defect:
    """Its size is the log of the ratio."""

    def columns(z: Array, size: float) -> Columns:
        return {"estimate": z, "se": np.full(z.shape, exp(sign * size))}

    margin = abs(log(1 + sign * 0.05))
    return Defect(label, "standard-error", columns, _chi_square, lambda size: f"{exp(sign * size):.2f}", margin)


def _narrow(z: Array, size: float) -> Columns:
    half_width = special.ndtri((1.95 - size) / 2)
    return {"estimate": z, "lower": z - half_width, "upper": z + half_width}


DEFECTS = [
    Defect("bias, in sd", "unbiased", lambda z, size: {"estimate": z + size}, _t_test, "{:.2f}".format, 0.05),
    _wrong_se("SE over the real sd, too small", -1),
    _wrong_se("SE over the real sd, too large", +1),
    Defect("coverage", "coverage", _narrow, _clopper_pearson, lambda size: f"{0.95 - size:.3f}", 0.02),
]


@dataclass(frozen=True)
class Sound:
    """Unbiased estimates, whose squared standard errors are unbiased too."""

    id: str
    draw: Callable[[np.random.Generator, tuple[int, int]], tuple[Array, Array | float]]

    def failures(self, claim: str, rng: np.random.Generator, size: int) -> int:
        estimates, se = self.draw(rng, (AT_ONCE, size))
        reported = {"se": np.broadcast_to(se, estimates.shape)} if claim == "standard-error" else {}
        return failures(claim, {"estimate": estimates} | reported)


def _weighting(rng: np.random.Generator, shape: tuple[int, int]) -> tuple[Array, Array]:
    """Horvitz and Thompson's mean of 20 units. Those with large outcomes are seldom observed."""
    x = rng.standard_normal((*shape, 20))
    chance = special.expit(-1.5 * x)
    mean, se = mean_and_se((rng.random(x.shape) < chance) * (1 + x) / chance)
    return mean - 1, se


SOUND = [
    Sound("normal", lambda rng, shape: (rng.standard_normal(shape), 1)),
    Sound("exponential", lambda rng, shape: (rng.exponential(size=shape) - 1, 1)),
    Sound("lognormal σ=1", lambda rng, shape: (rng.lognormal(size=shape) - sqrt(e), sqrt(e * (e - 1)))),
    Sound("gamma 0.05", lambda rng, shape: (rng.gamma(0.05, size=shape) - 0.05, sqrt(0.05))),
    Sound("a weighting estimator", _weighting),
]


@dataclass(frozen=True)
class GrossDefect:
    id: str
    claim: str
    bias: float = 0.0
    """In sd."""
    se_ratio: float = 1.0

    def count_misses(self, sound: Sound, rng: np.random.Generator, size: int) -> int:
        estimates, se = sound.draw(rng, (AT_ONCE, size))
        columns = {"estimate": estimates + self.bias * estimates.std()}
        if self.claim == "standard-error":
            columns["se"] = np.broadcast_to(self.se_ratio * se, estimates.shape)
        return AT_ONCE - failures(self.claim, columns)


GROSS_DEFECTS = [
    GrossDefect("a bias of 3 sd", "unbiased", bias=3),
    GrossDefect("a bias of -3 sd", "unbiased", bias=-3),
    GrossDefect("a third of the SE", "standard-error", se_ratio=1 / 3),
    GrossDefect("ten times the SE", "standard-error", se_ratio=10),
]


def report_gross_defects(study: Study) -> None:
    header(f"gross defects that do not fail, of {AT_ONCE}", "defect", *(f"{size:,} rows" for size in GROSS_SIZES))
    for sound in study.selected(SOUND[:3]):
        for defect in GROSS_DEFECTS:
            rng = np.random.default_rng([study.seed, *defect.id.encode()])
            counts = (defect.count_misses(sound, rng, size) for size in GROSS_SIZES)
            row(sound.id, defect.id, *(study.marked(str(count), count > 0) for count in counts))


def main(study: Study) -> None:
    header("the smallest defect that fails half the time (and by the plain test)", *(f"{x:,} rows" for x in SIZES))
    for defect in study.selected(DEFECTS):
        cells = []
        for size in SIZES:
            errors = np.random.default_rng([study.seed, size]).standard_normal((AT_ONCE, size))
            ours, plain = defect.ours(errors), defect.plain(errors)
            cells.append(study.marked(f"{defect.shown(ours)} ({defect.shown(plain)})", ours > 2 * plain))
        row(defect.id, *cells)

    report_gross_defects(study)

    calls = study.scaled(10)
    header(f"a defect of the margin, in {ENOUGH_TO_PASS:,} rows", "tables", "passes")
    for defect in study.selected(DEFECTS):
        rng, tables = np.random.default_rng([study.seed, *defect.id.encode()]), calls * AT_ONCE
        row(defect.id, tables, study.judged(sum(defect.passes(rng) for _ in range(calls)), tables, PROMISE))

    header(f"sound tables that fail, of {calls * AT_ONCE:,}", "claim", *(f"{x:,} rows" for x in SOUND_SIZES))
    for sound in study.selected(SOUND):
        for claim in ("unbiased", "standard-error"):
            rng = np.random.default_rng([study.seed, *claim.encode()])
            counts = (sum(sound.failures(claim, rng, size) for _ in range(calls)) for size in SOUND_SIZES)
            row(sound.id, claim, *(study.judged(count, calls * AT_ONCE, PROMISE) for count in counts))
    study.finish()


if __name__ == "__main__":
    main(Study.from_command_line(__doc__))
