"""Simulation-based calibration: under the prior, the truth ranks among the posterior draws like one of them."""

from collections.abc import Sequence
from dataclasses import replace
from math import log, sqrt
from typing import Self

import numpy as np
from scipy import special

from theory_checks.arrays import Array
from theory_checks.claims.claim import (
    Diagnostics,
    EstimatorClaim,
    ScenarioContext,
    SequentialRule,
    Stage,
)
from theory_checks.claims.figures import build_uniform_figures
from theory_checks.claims.shared.data_ranks import FEATURES, add_data_ranks
from theory_checks.inference.effects import Effect, Outcome, ScenarioResult
from theory_checks.inference.intervals import Interval
from theory_checks.inference.look import Estimand, Look, ReliabilityWarning
from theory_checks.inference.measures import Performance
from theory_checks.methods.method import Method
from theory_checks.methods.statistics import DataFeatures
from theory_checks.replications import ESTIMATOR
from theory_checks.settings import Thresholds

_FEWEST_KEPT = 10
"""A rank among fewer nearly independent draws is no evidence either way."""
_LIKELIHOOD = "the log-likelihood"


class Calibrated(EstimatorClaim):
    name = "calibrated"
    statement = "Under the prior, the rank of the truth among the posterior draws is uniform."
    formula = r"\operatorname{P}(\tilde\theta < \theta \mid \theta, X) \sim \operatorname{U}(0, 1)"
    rule = SequentialRule(bounded=True)
    columns = ("truth_rank",)
    measure_names = ("coverage", "interval-width")
    supports_tables = True
    in_survey = False

    def bind(self, context: ScenarioContext, pilots: Sequence[Look]) -> Self:
        is_twice = context.stage == Stage.CONFIRM
        return replace(self, estimator=self.estimator.twice) if is_twice else self  # type: ignore[attr-defined]

    def count_calls_per_sample(self, stage: Stage) -> int:
        return 2 if stage == Stage.CONFIRM else 1

    def get_methods(self) -> dict[str, Method]:
        return super().get_methods() | {FEATURES: DataFeatures()}

    def compute_effects(self, look: Look) -> list[Effect]:
        if FEATURES in look.table.fits:
            fits = add_data_ranks(look.table.fits[ESTIMATOR], look.table.fits[FEATURES])
            look = replace(look, table=replace(look.table, fits={ESTIMATOR: fits}))
        label = self.target.label if self.target and self.target.layouts else None
        effects = [_effect(look, x, "", x.name, x.name or label) for x in look.estimands()]
        if "likelihood_truth_rank" in look.table.fits[ESTIMATOR].columns:
            return [*effects, _effect(look, next(look.estimands()), "likelihood_", _LIKELIHOOD, _LIKELIHOOD)]
        if "data_truth_rank" in look.table.fits[ESTIMATOR].columns:
            # Ranks that are not uniform distort the reflected ranks too, and have the more specific diagnosis.
            unrefuted = (x for x, y in zip(look.estimands(), effects, strict=True) if y.outcome != Outcome.SUSPECT)
            return [*effects, *(_build_data_effect(look, x, x.name or label) for x in unrefuted)]
        # An imported table may have neither kind of data-dependent rank.
        return [
            replace(effect, caveat=_caveat_if_vague(look, x))
            for effect, x in zip(effects, look.estimands(), strict=True)
        ]

    def count_diagnostic_replications(self, result: ScenarioResult) -> int:
        return 4000

    def diagnose(self, look: Look, result: ScenarioResult) -> Diagnostics:
        return Diagnostics(figures=build_uniform_figures("truth_rank", [look.table]))


def _effect(look: Look, x: Estimand, prefix: str, name: str | None, label: str | None) -> Effect:
    """Kuiper's distance: the largest error in the share of the ranks that fall in any interval."""
    column, size = Performance(look, x).column, len(look.table)
    ranks, is_poor = column(f"{prefix}truth_rank"), column("kept_draws") < _FEWEST_KEPT
    poor = float(np.mean(is_poor))
    distance, mcse, slack = _kuiper(ranks), 0.5 / sqrt(size), _kuiper_quantile(look.alpha / 2) / sqrt(size)
    # To pass, it is enough to bound the error in one interval, the worst.
    low, high = distance - slack - poor, distance - special.ndtri(look.alpha / 2) * mcse + poor
    thresholds, warning = look.settings.resolve_thresholds(Thresholds(0.01, 0.05)), None
    if not np.isnan(rerun := column(f"{prefix}rerun_rank")).any():
        # However slowly a correct chain mixes, a draw from another run of it ranks just as the truth does.
        low = min(low, _kuiper(ranks, rerun) - sqrt(2) * slack)
        if low <= thresholds.tolerance < _kuiper(rerun) - slack and _kuiper(ranks, rerun) < distance / 2:
            warning = ReliabilityWarning(
                "two runs on the same data disagree about as much: the chain mixes too poorly to judge", True
            )
    is_common = look.evidence.bound_proportion(is_poor).low > thresholds.margin / 2
    if is_common and low <= thresholds.tolerance and high > thresholds.margin:
        few = f"{poor:.0%} of the chains hold fewer than {_FEWEST_KEPT} nearly independent draws"
        warning = ReliabilityWarning(f"{few}: they are too short, or mix too poorly, to judge", distance < 2 * poor)
    if not np.ptp(x.truth):
        warning = ReliabilityWarning(
            "the truth is the same in every replication, where it must be drawn from the prior", size >= 200
        )
    interval = Interval(distance, max(low, 0), min(high, 1), mcse)
    effect = Effect("Kuiper distance of the ranks", interval, "", thresholds, "", "above", name, warning)
    return replace(effect, detail=_diagnosis(ranks, label)) if effect.outcome == Outcome.SUSPECT else effect


def _build_data_effect(look: Look, x: Estimand, label: str | None) -> Effect:
    effect = replace(_effect(look, x, "data_", x.name, label), name="Kuiper distance of the ranks given the data")
    if effect.outcome != Outcome.SUSPECT:
        return effect
    ranks = Performance(look, x).column("data_truth_rank")
    detail = (
        "the posterior is off centre in a way that depends on the data: "
        f"they predict on which side of its median {label or 'the truth'} lies "
        f"{np.mean(ranks > 0.5):.1%} of the time, not 50% (is some of the data ignored or overweighted?)"
    )
    return replace(effect, detail=detail)


def _kuiper(ranks: Array, others: Array | None = None) -> float:
    """Kuiper's distance of the ranks from the uniform distribution, or from as many other ranks."""
    if others is not None:
        return float(np.ptp(np.where(np.argsort([*ranks, *others]) < len(ranks), 1, -1).cumsum()) / len(ranks))
    return float(np.ptp(np.sort(ranks) - np.arange(len(ranks)) / len(ranks)) + 1 / len(ranks))


def _kuiper_quantile(alpha: float) -> float:
    """Solves alpha = 2(4λ² − 1) exp(−2λ²), the tail of √R times the distance."""
    square = 4.0
    for _ in range(8):
        square = log(2 * (4 * square - 1) / alpha) / 2
    return sqrt(square)


def _diagnosis(ranks: Array, name: str | None) -> str:
    below, central = np.mean(ranks < 0.5), np.mean(np.abs(ranks - 0.5) < 0.25)
    if name == _LIKELIHOOD:
        fault = "draws that fit better lean on the data too much" if below > 0.5 else "is some of the data ignored?"
        return f"the truth fits the data better than the median draw {1 - below:.1%} of the time, not 50% ({fault})"
    posterior = f"the posterior of {name}" if name else "the posterior"
    if abs(below - 0.5) > abs(central - 0.5):
        way = "up" if below > 0.5 else "down"
        return f"{posterior} is shifted {way}: its median is above the truth {below:.1%} of the time, not 50%"
    fault = "too wide" if central > 0.5 else "too narrow, or off centre in a way that depends on the data"
    wider = np.mean(np.abs(ranks - 0.5) < 0.45)
    return f"{posterior} is {fault}: its central 50% and 90% hold the truth {central:.1%} and {wider:.1%} of the time"


def _caveat_if_vague(look: Look, x: Estimand) -> str:
    column, level = Performance(look, x).column, look.settings.level
    prior = np.ptp(np.quantile(x.truth, [(1 - level) / 2, (1 + level) / 2]))
    if not np.median(column("high") - column("low")) > 0.9 * prior:
        return ""
    return (
        f"The posterior{f' of {x.name}' if x.name else ''} is no narrower than the prior, and a sampler that ignores "
        "the data has uniform ranks too. Give the model a loglikelihood, to rule that out."
    )
