"""Count the calls of a default audit over two ranges, and how often it finds a small bias in a narrow window."""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import mean

import numpy as np
from scipy import special

import theory_checks as tc
from benchmarks.calibration.case import Case
from benchmarks.calibration.sound import Array
from benchmarks.calibration.study import Study, header, row

LOCATIONS = (-5.0, 5.0)
MODEL = tc.iid("norm", loc=LOCATIONS, scale=1e-4, known=["loc", "scale"])
"""Each observation shows the location, and its low digits give an error that no control variate explains."""
SIZES = (2, 20)
MISS_RATE = 1 / 20
MAX_PASS_CALLS = 80_000
MAX_FAIL_CALLS = 2000
WINDOWS = [(0.15, 0.05), (0.3, 0.02)]
"""A bias in sd, and the share of the range that has it."""


@dataclass(frozen=True)
class Errors:
    id: str
    quantile: Callable[[Array], Array]
    """Of a distribution with mean 0 and variance 1."""
    get_sd: Callable[[Array], Array] = np.ones_like

    def build_case(self, bias: float = 0.0, low: float = 0.0, high: float = 0.0) -> Case:
        def estimate(x: Array, axis: int = -1) -> Array:
            location = x[..., 0]
            error = self.quantile(1e9 * location % 1) + bias * ((low <= location) & (location < high))
            return self.get_sd(location.round(2)) * error

        return Case("unbiased", f"{self.id} {bias}", estimate, MODEL, 0.0, SIZES)

    def build_narrow_se_case(self) -> Case:
        def estimate(x: Array) -> tuple[float, float]:
            sd = self.get_sd(x[0].round(2))
            return sd * self.quantile(1e9 * x[0] % 1), 0.8 * sd

        return Case("standard-error", self.id, estimate, MODEL, 0.0, SIZES)


def compute_normal_quantile(probability: Array) -> Array:
    return special.ndtri(np.clip(probability, 1e-7, 1))


ERRORS = [
    Errors("normal", compute_normal_quantile),
    Errors("an sd that varies 20,000-fold", compute_normal_quantile, np.exp),
    Errors("exponential", lambda probability: -np.log1p(-probability) - 1),
]


def count_misses(errors: Errors, bias: float, width: float, seed: int, run_count: int) -> int:
    span = LOCATIONS[1] - LOCATIONS[0]
    lows = LOCATIONS[0] + span * (1 - width) * np.random.default_rng(seed).random(run_count)
    results = (errors.build_case(bias, low, low + span * width).result(seed, run) for run, low in enumerate(lows))
    return sum(result.verdict != "fail" for result in results)


def format_mean_calls(study: Study, case: Case, verdict: str, max_calls: int) -> str:
    results = list(case.results(study.seed, study.scaled(10)))
    calls = mean(result.estimator_calls for result in results)
    return study.marked(f"{calls:,.0f}", calls > max_calls or any(result.verdict != verdict for result in results))


def main(study: Study) -> None:
    run_count = study.scaled(40)
    windows = (f"misses of {run_count}: {bias} sd in {width:.0%}" for bias, width in WINDOWS)
    header("errors", "calls to pass", "calls to fail an SE 20% too small", *windows)
    for errors in study.selected(ERRORS):
        pass_calls = format_mean_calls(study, errors.build_case(), "pass", MAX_PASS_CALLS)
        fail_calls = format_mean_calls(study, errors.build_narrow_se_case(), "fail", MAX_FAIL_CALLS)
        misses = (count_misses(errors, bias, width, study.seed, run_count) for bias, width in WINDOWS)
        row(errors.id, pass_calls, fail_calls, *(study.judged(count, run_count, MISS_RATE) for count in misses))
    study.finish()


if __name__ == "__main__":
    main(Study.from_command_line(__doc__))
