"""Hide a gross defect in a random window of 2% of one range. A default audit must find it 19 times in 20."""

from collections.abc import Callable
from dataclasses import dataclass
from math import sqrt
from typing import Any

import numpy as np

import theory_checks as tc
from benchmarks.calibration.case import Case, Estimator
from benchmarks.calibration.sound import Array
from benchmarks.calibration.study import Study, header, row

WIDTH, PROMISE, RUNS = 0.02, 1 / 20, 5

OUTPUTS: dict[str, Callable[[float, float, bool], Any]] = {
    "unbiased": lambda mean, se, is_wrong: mean + 3 * se * is_wrong,
    "standard-error": lambda mean, se, is_wrong: (mean, se / (3 if is_wrong else 1)),
    "coverage": lambda mean, se, is_wrong: tuple(mean + z * se / (3 if is_wrong else 1) for z in (-1.96, 1.96)),
}
"""Inside the window the mean is 3 sd off, or its SE is a third of the right one."""


def measurements(rng: np.random.Generator, n: int, mu: float, setting: float) -> tuple[Array, float]:
    """The estimator is told the setting, so that the window has sharp edges."""
    return rng.normal(mu, 1, n), setting


@dataclass(frozen=True)
class Window:
    claim: str
    axis: str
    """n, or setting."""
    ends: tuple[float, float]
    spacing: str
    """The scale on which the window is 2% of the range: linear or log."""

    @property
    def id(self) -> str:
        return f"{self.claim}[{self.axis} from {self.ends[0]:g} to {self.ends[1]:g}, {self.spacing}]"

    def edges(self, start: float) -> Array:
        shares = start * (1 - WIDTH) + np.array([0, WIDTH])
        low, high = self.ends
        return low * (high / low) ** shares if self.spacing == "log" else low + (high - low) * shares

    def estimator(self, low: float, high: float) -> Estimator:
        def mean(x: Array, setting: float | None = None) -> Any:
            place = len(x) if setting is None else setting
            return OUTPUTS[self.claim](x.sum() / len(x), 1 / sqrt(len(x)), low <= place <= high)

        return mean

    def is_found(self, seed: int, run: int) -> bool:
        estimator = self.estimator(*self.edges(np.random.default_rng([seed, run, *self.id.encode()]).random()))
        if self.axis == "n":
            design = tc.iid("norm", loc=(-10, 10)), "loc", self.ends
        else:
            design = tc.model(measurements, mu=(-10, 10), setting=self.ends), "mu", None
        return Case(self.claim, self.id, estimator, *design).result(seed, run).verdict == "fail"


WINDOWS = [
    Window("unbiased", "n", (10, 200), "linear"),
    Window("unbiased", "n", (20, 2000), "linear"),
    Window("unbiased", "n", (20, 2000), "log"),
    Window("unbiased", "setting", (-5.0, 5.0), "linear"),
    Window("unbiased", "setting", (1e-3, 1e3), "linear"),
    Window("unbiased", "setting", (1e-3, 1e3), "log"),
    Window("unbiased", "setting", (1.0, 9.0), "log"),
    Window("standard-error", "n", (10, 200), "linear"),
    Window("standard-error", "setting", (1e-3, 1e3), "log"),
    Window("coverage", "n", (20, 2000), "log"),
    Window("coverage", "setting", (-5.0, 5.0), "linear"),
]


def main(study: Study) -> None:
    header("window", "runs", "missed")
    runs, misses = study.scaled(RUNS), []
    for window in study.selected(WINDOWS):
        misses.append(sum(not window.is_found(study.seed, run) for run in range(runs)))
        row(window.id, runs, study.judged(misses[-1], runs, PROMISE))
    row("all", runs * len(misses), study.judged(sum(misses), runs * len(misses), PROMISE))
    study.finish()


if __name__ == "__main__":
    main(Study.from_command_line(__doc__))
