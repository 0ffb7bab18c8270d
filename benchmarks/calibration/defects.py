"""Estimators whose defect has a known size, in the units in which its claim is judged."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from math import sqrt
from typing import Any

import numpy as np
from scipy import optimize, special, stats

from benchmarks.calibration.case import Case, Estimator, at_one_point
from benchmarks.calibration.sound import Array
from benchmarks.calibration.summaries import SUMMARIES, SUMMARIES_WITHOUT_BOUND, summaries
from theory_checks import expectation, iid, model

MEAN_THRESHOLDS, VARIANCE_THRESHOLDS, COVERAGE_LIMITS = (0.005, 0.05), (0.01, 0.05), (0.005, 0.02)
"""The tolerance and the margin that the manual promises."""


@dataclass(frozen=True)
class Defect:
    claim: Any
    label: str
    estimator: Callable[[float], Estimator]
    """From the defect's size."""
    model: Any
    limits: tuple[float, float]
    runs: int = 30
    reference: Estimator | None = None
    settings: dict[str, Any] = field(default_factory=dict)

    @property
    def id(self) -> str:
        return f"{getattr(self.claim, 'name', self.claim)}[{self.label}]"

    @property
    def margin(self) -> float:
        return self.limits[1]

    def of_size(self, size: float) -> Case:
        target = "loc" if self.model in (SUMMARIES, SUMMARIES_WITHOUT_BOUND) else "mean"
        estimator = self.estimator(size)
        return at_one_point(
            self.claim, self.label, estimator, self.model, target, 2, self.runs, self.reference, **self.settings
        )

    def at_margin(self) -> Case:
        return self.of_size(self.margin)

    def among_many(self, size: float) -> Case:
        """At one of as many listed locations as a default search has points. The estimator is sound at the rest."""
        case, sound, is_ladder = self.of_size(size), self.estimator(0), self.model is SUMMARIES
        locations = [100.0 * i for i in range(5 if is_ladder else 25)]
        model = summaries(locations) if is_ladder else iid("norm", loc=locations)

        def estimator(*data: Any) -> Any:
            return (case.estimator if abs(np.ravel(data[0])[0] - locations[3]) < 50 else sound)(*data)

        label = f"{self.label}, at 1 point of {len(locations)}"
        return replace(case, label=label, estimator=estimator, model=model, settings=self.settings)

    def tolerating(self, tolerance: float) -> Defect:
        """The margin keeps its distance above the tolerance."""
        label, limits = f"{self.label}, tolerance={tolerance}", (tolerance, tolerance + self.margin - self.limits[0])
        return replace(self, label=label, limits=limits, settings={"tolerance": tolerance})


def _mean(x: Array) -> Array:
    return (x[..., 0] + x[..., 1]) / 2


def _contrast(x: Array) -> Array:
    """For normal data it is N(0, 1), and independent of the mean."""
    return (x[..., 0] - x[..., 1]) / sqrt(2)


def _happens(contrast: Array, probability: float) -> Array:
    return contrast < special.ndtri(probability)


def shifted_mean(variance: float) -> Callable[[float], Estimator]:
    """`variance` is one observation's."""
    return lambda size: lambda x, axis=-1: _mean(x) + size * sqrt(variance / 2)


def shifted_rough(size: float) -> Estimator:
    """Control variates cannot explain a sawtooth, so this is judged without their help."""
    return lambda x, axis=-1: (1e3 * x[..., 0] % 1 - 0.5) * sqrt(12) + size


def outlying_mean(probability: float) -> Callable[[float], Estimator]:
    def estimator(size: float) -> Estimator:
        jump = size * sqrt(0.5 / (probability**2 - size**2 * probability * (1 - probability)))
        return lambda x, axis=-1: _mean(x) + jump * _happens(_contrast(x), probability)

    return estimator


def noisy_mean(size: float) -> Estimator:
    """Its variance and its MSE are 1 + size times the mean's."""
    return lambda x, axis=-1: _mean(x) + sqrt(size / 2) * _contrast(x)


def rarely_noisy_mean(probability: float) -> Callable[[float], Estimator]:
    def estimator(size: float) -> Estimator:
        jump = sqrt(size / 2 / probability)
        return lambda x, axis=-1: (
            _mean(x) + jump * np.sign(_contrast(x)) * _happens(-abs(_contrast(x)), probability / 2)
        )

    return estimator


def reweighted_mean(size: float) -> Estimator:
    """Its MSE is 1 + size times the mean's, for any distribution."""
    return lambda x, axis=-1: _mean(x) + sqrt(size) * (x[..., 0] - x[..., 1]) / 2


def scaled_se(sign: int) -> Callable[[float], Estimator]:
    return lambda size: lambda x, axis=-1: (_mean(x), (1 + sign * size) * abs(_contrast(x)) / sqrt(2))


def constant_se(size: float) -> Estimator:
    """All the noise is in the denominator of the ratio."""
    return lambda x, axis=-1: (_mean(x), 0 * _mean(x) + (1 + size) / sqrt(2))


def _interval(above: float, below: float) -> Estimator:
    """From the chances that it lies above the truth and below it."""
    low, high = special.ndtri(above) / sqrt(2), -special.ndtri(below) / sqrt(2)
    return lambda x, axis=-1: (_mean(x) + low, _mean(x) + high)


def narrow_interval(level: float) -> Callable[[float], Estimator]:
    return lambda size: _interval((1 - level + size) / 2, (1 - level + size) / 2)


def wide_interval(size: float) -> Estimator:
    return _interval((0.05 - size) / 2, (0.05 - size) / 2)


def lopsided_interval(size: float) -> Estimator:
    """It covers 95% of the time."""
    return _interval(0.025 + size, 0.025 - size)


def sticky(size: float) -> Estimator:
    """The middle 2·size of a normal is moved to 0. No continuous distribution is nearer than half of that jump."""
    return lambda x, axis=-1: x[..., 0] * (abs(x[..., 0]) > special.ndtri(0.5 + size))


def offset(size: float) -> Estimator:
    return lambda mean, contrast, n: mean + size


def lasting_noise(size: float) -> Estimator:
    """The 90% quantile of its error is `size` at every n."""
    return lambda mean, contrast, n: size / special.ndtri(0.95) * contrast


def occasional_offset(probability: float) -> Callable[[float], Estimator]:
    return lambda size: lambda mean, contrast, n: mean + size / probability * _happens(contrast, probability)


def inefficient(size: float) -> Estimator:
    return lambda mean, contrast, n: mean + size * contrast / np.sqrt(n)


def off_centre(size: float) -> Estimator:
    """No centred normal is nearer than the gap at 0, and the one with its own sd is within 0.1% of that."""
    shift = optimize.brentq(lambda z: special.ndtr(z) - 0.5 - size, 0, 10)
    return lambda mean, contrast, n: mean + shift / np.sqrt(n)


def _plain_mean(x: Array, axis: int = -1) -> Array:
    return _mean(x)


def rejecting(rate: float, sign: int, alpha: float = 0.05) -> Callable[[float], Estimator]:
    """A test that rejects with probability rate + sign · size."""
    return lambda size: lambda x, axis=-1: np.minimum(special.ndtr(_contrast(x)) * alpha / (rate + sign * size), 1)


def posterior(x: Array, noise: Array) -> Array:
    """Under PRIOR it is right, if each of `noise` is N(0, 1)."""
    return x.sum() / 3 + noise / sqrt(3)


def shifted_posterior(size: float) -> Estimator:
    return lambda x, rng: posterior(x, rng.normal(2 * special.ndtri((1 + size) / 2), 1, 200))


def scaled_posterior(power: int) -> Callable[[float], Estimator]:
    def estimator(size: float) -> Estimator:
        z = np.linspace(0, 4, 4001)
        ratio = optimize.brentq(lambda ratio: 2 * np.max(special.ndtr(ratio * z) - special.ndtr(z)) - size, 1, 10)
        return lambda x, rng: posterior(x, rng.normal(0, ratio**power, 200))

    return estimator


def share_with_mean(size: float) -> Estimator:
    """Like a false discovery proportion: mostly 0, and otherwise anywhere up to 1."""
    return lambda x: max(1 - special.ndtr(_contrast(x)) / (2 * (0.05 + size)), 0)


PRIOR = model(lambda rng, n, mean: rng.normal(mean, 1, n), mean=stats.norm())
RATE = expectation("rate", lambda output: output, at_most=0.05, within=(0, 1))
ZERO_MEAN = expectation("zero-mean", lambda output: output, equals=0)
NORMAL, LOCATION = iid("norm", loc=0.0, known="loc"), iid("norm", loc=0.0)
EXPONENTIAL, GAMMA, LOGNORMAL = iid("expon"), iid("gamma", a=0.05, known="a"), iid("lognorm", s=1.0, known="s")

BIAS = Defect("unbiased", "shift, normal", shifted_mean(1), NORMAL, MEAN_THRESHOLDS)
ROUGH_BIAS = Defect("unbiased", "shift, no useful controls", shifted_rough, NORMAL, MEAN_THRESHOLDS, 60)
SKEWED_BIAS = Defect("unbiased", "shift, gamma 0.05", shifted_mean(0.05), GAMMA, MEAN_THRESHOLDS)
EXCESS_VARIANCE = Defect("attains-bound", "noise, normal", noisy_mean, LOCATION, VARIANCE_THRESHOLDS)
SMALL_SE = Defect("standard-error", "too small, normal", scaled_se(-1), NORMAL, VARIANCE_THRESHOLDS)
CONSTANT_SE = Defect("standard-error", "constant and too large, normal", constant_se, NORMAL, VARIANCE_THRESHOLDS)
UNDERCOVERAGE = Defect("coverage", "too narrow, normal", narrow_interval(0.95), NORMAL, COVERAGE_LIMITS, 150)
UNDERCOVERAGE_99 = Defect(
    "coverage", "too narrow at 99%", narrow_interval(0.99), NORMAL, (0.001, 0.004), settings={"level": 0.99}
)
INEXACT_COVERAGE = replace(UNDERCOVERAGE, claim="exact-coverage", runs=60)
STICKY = Defect("normal", "an atom at the median", sticky, NORMAL, (0.03, 0.05))
EXCESS_MSE = Defect("no-worse", "weights, normal", reweighted_mean, NORMAL, VARIANCE_THRESHOLDS, reference=_plain_mean)
OFFSET = Defect("consistent", "offset", offset, SUMMARIES, (0.005, 0.05))
LASTING_BIAS = Defect("asymptotically-unbiased", "offset", offset, SUMMARIES, (0.02, 0.02), 4)
NOT_NORMAL = Defect("asymptotically-normal", "off centre", off_centre, SUMMARIES, (0.05, 0.05), 2)
INEFFICIENCY = Defect("asymptotically-efficient", "noise", inefficient, SUMMARIES, (0.02**0.5, 0.02**0.5), 3)

EXCESS_SIZE = Defect("size", "rejects too often", rejecting(0.05, +1), NORMAL, COVERAGE_LIMITS, 150)
LOW_POWER = Defect("power", "rejects too seldom", rejecting(0.8, -1), NORMAL, COVERAGE_LIMITS, 60)
SHIFTED_POSTERIOR = Defect("calibrated", "shifted", shifted_posterior, PRIOR, (0.01, 0.05), 5)
EXCESS_RATE = Defect(RATE, "an expectation with bounds", share_with_mean, NORMAL, COVERAGE_LIMITS)

ONE_OF_EACH_CLAIM = [
    BIAS,
    ROUGH_BIAS,
    EXCESS_VARIANCE,
    SMALL_SE,
    UNDERCOVERAGE,
    UNDERCOVERAGE_99,
    INEXACT_COVERAGE,
    STICKY,
    EXCESS_MSE,
    OFFSET,
    LASTING_BIAS,
    NOT_NORMAL,
    INEFFICIENCY,
    EXCESS_SIZE,
    replace(EXCESS_SIZE, claim="exact-size", runs=60),
    LOW_POWER,
    SHIFTED_POSTERIOR,
    EXCESS_RATE,
]

AWKWARD = [
    Defect("size", "at α=0.001", rejecting(0.001, +1, 0.001), NORMAL, (1e-4, 4e-4), settings={"alpha": 0.001}),
    Defect("exact-size", "rejects too seldom", rejecting(0.05, -1), NORMAL, COVERAGE_LIMITS, 60),
    replace(SHIFTED_POSTERIOR, label="too wide", estimator=scaled_posterior(+1)),
    replace(SHIFTED_POSTERIOR, label="too narrow", estimator=scaled_posterior(-1)),
    replace(BIAS, claim=ZERO_MEAN, label="an expectation without bounds", runs=15),
    Defect("exact-coverage", "too wide, normal", wide_interval, NORMAL, COVERAGE_LIMITS),
    Defect("exact-coverage", "lopsided, normal", lopsided_interval, NORMAL, (0.0025, 0.01)),
    replace(SKEWED_BIAS, runs=20),
    replace(BIAS, label="shift, lognormal σ=1", estimator=shifted_mean(np.e * (np.e - 1)), model=LOGNORMAL),
    replace(BIAS, runs=20).tolerating(0.5),
    replace(EXCESS_MSE, label="weights, exponential", model=EXPONENTIAL, runs=3),
    replace(SMALL_SE, label="too large, exponential", estimator=scaled_se(+1), model=EXPONENTIAL, runs=15),
    replace(CONSTANT_SE, runs=20),
    replace(CONSTANT_SE, label="constant, exponential", model=EXPONENTIAL, runs=15).tolerating(1),
    replace(OFFSET, label="lasting noise", estimator=lasting_noise, runs=3),
    replace(LASTING_BIAS, label="offset, σ₁ measured", model=SUMMARIES_WITHOUT_BOUND, runs=20),
]

OUTLIERS = [
    replace(BIAS, label="outliers, 1 in 70", estimator=outlying_mean(1 / 70), runs=15),
    replace(BIAS, label="outliers, 1 in 390", estimator=outlying_mean(1 / 390), runs=15),
    replace(EXCESS_VARIANCE, label="outliers, 1 in 70", estimator=rarely_noisy_mean(1 / 70), runs=10),
    replace(EXCESS_VARIANCE, label="outliers, 1 in 390", estimator=rarely_noisy_mean(1 / 390), runs=10),
    replace(EXCESS_MSE, label="outliers, 1 in 390", estimator=rarely_noisy_mean(1 / 390), runs=10),
    replace(LASTING_BIAS, label="outliers, 1 in 35", estimator=occasional_offset(1 / 35), runs=5),
]
