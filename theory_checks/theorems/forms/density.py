"""The density of one observation has total mass 1, and the sampler's draws follow it."""

from collections.abc import Generator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from theory_checks.claims.claim import CompoundClaim, EverySampleRule, Part, ScenarioContext, Stage
from theory_checks.errors import NotApplicableError
from theory_checks.inference.effects import Effect, Outcome, ScenarioResult
from theory_checks.inference.intervals import SEARCH_LEVEL, Interval, compute_kolmogorov_interval
from theory_checks.models.density import MASS_TOLERANCE, MassTable, draw_observations, integrate_density
from theory_checks.models.model import Model
from theory_checks.replications import Scenario
from theory_checks.settings import Thresholds
from theory_checks.simulation.streams import compute_stable_hash

_MASS_THRESHOLDS = Thresholds(MASS_TOLERANCE, 2 * MASS_TOLERANCE)
_DISTANCE_THRESHOLDS = Thresholds(2 * MASS_TOLERANCE, 0.02)
"""The tolerance is the error that the density's total mass may have. The margin is that of any probability."""
_DRAW_COUNTS = (40_000, 160_000, 640_000)
"""The first bounds the distance to 0.01 in a search, and the last to 0.004 in a confirmation."""
_FEW_SCENARIOS = EverySampleRule(min_per_scenario=1, min_total=0, is_asymptotic=True)


@dataclass(frozen=True, eq=False)
class IntegratesToOne(CompoundClaim):
    rule = _FEW_SCENARIOS

    def combine_parts(self, context: ScenarioContext) -> Generator[Part, ScenarioResult, ScenarioResult]:
        yield from ()
        table = context.derive(integrate_density, context.model, context.scenario)
        gap = table.total - 1
        size = Interval(gap, gap - table.error, gap + table.error) if np.isfinite(gap) else Interval.exactly(np.inf)
        detail = f"exp(loglikelihood) of one observation has total mass {table.total:.5g}"
        effect = Effect("excess mass", size, "", context.settings.resolve_thresholds(_MASS_THRESHOLDS), detail)
        if effect.outcome == Outcome.UNDECIDED:
            raise NotApplicableError("the density has a pole or a tail that cannot be integrated accurately")
        note = effect.describe()
        if effect.outcome == Outcome.SUSPECT:
            note += _describe_likely_cause(context)
        return ScenarioResult(context.scenario, effect.outcome, note, effects=[effect], exact=True, proof=True)


def _describe_likely_cause(context: ScenarioContext) -> str:
    with suppress(NotApplicableError):
        negated = context.derive(integrate_density, context.model, context.scenario, -1)
        if abs(negated.total - 1) < MASS_TOLERANCE:
            return ". loglikelihood has the opposite sign: exp(-loglikelihood) has mass 1"
    return ". Is a normalising term wrong or missing? One that has no parameter in it does not affect the MLE"


@dataclass(frozen=True, eq=False)
class SamplerMatchesDensity(CompoundClaim):
    rule = _FEW_SCENARIOS

    def combine_parts(self, context: ScenarioContext) -> Generator[Part, ScenarioResult, ScenarioResult]:
        yield from ()
        model = context.model
        scenario = context.scenario
        table: MassTable = context.derive(integrate_density, model, scenario)
        thresholds = context.settings.resolve_thresholds(_DISTANCE_THRESHOLDS)
        if not abs(table.total - 1) + table.error <= _MASS_THRESHOLDS.margin:
            raise NotApplicableError("the density's total mass is not shown to be 1")
        level = SEARCH_LEVEL if context.stage == Stage.SEARCH else context.settings.confirmation_level
        level /= len(_DRAW_COUNTS)
        for count in _DRAW_COUNTS:
            seed = compute_stable_hash(context.settings.seed, str(scenario), context.stage.value, count)
            edge, drawn, expected = context.derive(_find_largest_gap, model, scenario, table, seed, count)
            size = compute_kolmogorov_interval(abs(drawn - expected), count, level)
            detail = f"the sampler puts {drawn:.2%} of its draws at or below {edge:.4g}, and the density {expected:.2%}"
            effect = Effect("Kolmogorov distance", size, "", thresholds, detail, "above")
            if effect.outcome == Outcome.SUSPECT or (effect.outcome == Outcome.HOLDS and not size.low):
                break
        return ScenarioResult(scenario, effect.outcome, effect.describe(), count // scenario.n, [effect], level=level)


def _find_largest_gap(
    model: Model, scenario: Scenario, table: MassTable, seed: int, count: int
) -> tuple[float, float, float]:
    """Return the cell edge where the two distribution functions differ most, and their values there."""
    draws = np.sort(draw_observations(model, np.random.default_rng(seed), scenario, count))
    drawn = np.searchsorted(draws, table.edges[1:], side="right") / len(draws)
    expected = table.masses.cumsum()
    index = np.abs(drawn - expected).argmax()
    return table.edges[index + 1], drawn[index], expected[index]
