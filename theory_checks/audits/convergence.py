"""Evaluate an asymptotic claim on a ladder of sample sizes.

benchmarks/calibration measures the error rates that the constants here give.
"""

from collections.abc import Iterator
from dataclasses import replace
from enum import IntEnum

import numpy as np

from theory_checks.arrays import Array
from theory_checks.claims.asymptotic import MAX_NORMAL_DISTANCE, Asymptotic, Reach
from theory_checks.claims.claim import LADDER_TOP, MIN_LARGE_SAMPLES, MIN_PER_RUNG, ConvergenceRule, Pilot, Stage
from theory_checks.inference.effects import Effect, Outcome, ScenarioResult, get_worst_effect
from theory_checks.inference.intervals import HEAVY_TAIL_INDEX, Interval, compute_hill_index, compute_quantile_interval
from theory_checks.inference.look import Look
from theory_checks.models.iid import Iid
from theory_checks.replications import Scenario
from theory_checks.simulation.context import SimulationContext, Steps
from theory_reports.document import Rung

MAX_N = 2**20
_N_GROWTH = 4
_LOWER_RUNG_DIVISORS = (256, 64)
_MIN_RUNG_N = 8
_TREND_DIVISOR = 8
"""A pass compares the top rung with one at this fraction of its n."""
_SMALL_N_DIVISOR = 16
_RELAPSE_LEVEL = 0.01
_MAX_LOOKS = 8
_UNCLEAR_LEVEL_DIVISOR = 10
"""Each ladder that follows an unclear one gets a tenth of its level, so that all sum to at most 1.12 of the first."""
_SLOWEST_DECLINE = 0.05
"""If a distance seems to fall as fast as n to the minus this, n is raised and the claim is not refuted."""

_FIRST_PLATEAU_LOOK = 24
_LAST_PLATEAU_LOOK = 768
_PLATEAU_LEVEL = 0.05
"""It can be this large because the look can only withdraw a refutation."""
_MIN_REMAINING_SHARE = 0.6
"""The share of a distance that must be shown to remain at the largest n."""
_MAX_SHARE_AFTER_DECLINE = 0.9
_MEDIAN_LEVEL = 0.01

_REACH_PILOT_COUNT = 500
_MIN_VARIATION_GROWTH = 4
"""An estimate "only begins to vary" if its share of distinct values grows so much from the lowest rung to the top."""
_MAX_STEP_VARIATION = 0.1


class Trend(IntEnum):
    SMALL = 0
    UNCLEAR = 1
    FALLING = 2
    STALLED = 3


_UNDECIDED_REASONS = {
    Trend.STALLED: "the data are too skewed or too coarse for the limit to show at this n",
    Trend.FALLING: "it is still falling, so a larger n would decide",
    Trend.UNCLEAR: "its trend is unclear within the budget (max_observations)",
}


def evaluate_convergence(claim: Asymptotic, rule: ConvergenceRule, context: SimulationContext) -> Steps[ScenarioResult]:
    is_large_search = context.stage == Stage.SEARCH and context.scenario.n >= LADDER_TOP
    if rule.tries_small_n and is_large_search and (result := (yield from _pass_at_small_n(claim, context))):
        return result
    # An effort above 1 is meant for small samples, and would be too slow here.
    context = context.with_size(max(context.scenario.n, rule.top)).with_budget(effort=min(context.budget.effort, 1))
    level = context.level
    while True:
        result, trend = yield from _evaluate_ladder(claim, rule, context, level)
        if result.outcome == Outcome.SUSPECT and context.stage == Stage.CONFIRM:
            objection = yield from _find_end_of_plateau(claim, result, context)
            return result.mark_undecided(objection) if objection else result
        context = context.with_size(_N_GROWTH * context.scenario.n)
        if result.outcome != Outcome.UNDECIDED or context.scenario.n > MAX_N or context.max_replications < MIN_PER_RUNG:
            return result
        if trend == Trend.UNCLEAR:
            # The distance may be no different there, so take more replications.
            context = context.with_schedule(scenario_count=1)
            level /= _UNCLEAR_LEVEL_DIVISOR


def _pass_at_small_n(claim: Asymptotic, context: SimulationContext) -> Steps[ScenarioResult | None]:
    small_context = context.with_size(LADDER_TOP // _SMALL_N_DIVISOR)
    small_result, _ = yield from _evaluate_ladder(claim, ConvergenceRule(), small_context, context.level)
    bound_claim = yield from context.bind(claim)
    if small_result.outcome != Outcome.HOLDS:
        return None
    look = yield from context.get_look(bound_claim, min(MIN_LARGE_SAMPLES, context.max_replications), _RELAPSE_LEVEL)
    result = bound_claim.judge(look)
    if not result.effects or result.failure or not all(effect.size.low <= 0 for effect in result.effects):
        return None
    return replace(small_result, note=f"{small_result.note}, with no sign of a relapse at n={context.scenario.n}")


def _evaluate_ladder(
    claim: Asymptotic, rule: ConvergenceRule, context: SimulationContext, level: float
) -> Steps[tuple[ScenarioResult, Trend | None]]:
    """Measure the distances at the context's n and at two smaller sizes, and judge their trend."""
    top_claim = yield from context.bind(claim)
    top_n = context.scenario.n
    lower_size = 0
    objection = ""
    for size, alpha in _schedule_looks(rule, context, level):
        look = yield from context.get_look(top_claim, size, alpha)
        result = top_claim.judge(look)
        if result.outcome == Outcome.ERROR:
            return result, None
        if not _has_enough_fits(result, look):
            return replace(result, effects=()), None
        if not (top_effects := list(result.effects)):
            return replace(result, note="the estimate hardly varies, so it has no scale"), None
        if not lower_size or any(effect.excess.value > effect.thresholds.tolerance for effect in top_effects):
            lower_rungs = yield from _measure_lower_rungs(claim, context, size, alpha)
            lower_size = size
        size_ratios = [n / top_n for n in lower_rungs]
        rate = top_claim.get_slowest_rate(look)
        ladders = zip(top_effects, *lower_rungs.values(), strict=True)
        trends = [_classify_trend(top, lower, size_ratios, rate) for top, *lower in ladders]
        trend = max(trends)
        if trend == Trend.SMALL and rule.tests_trend:
            lower_look = yield from context.with_size(top_n // _TREND_DIVISOR).get_look(top_claim, size, alpha)
            bottom_look = yield from _create_rung(context, _LOWER_RUNG_DIVISORS[0]).get_look(top_claim, size, alpha)
            objection = top_claim.find_objection(look, lower_look, bottom_look)
        if trend == Trend.SMALL and (objection or look.is_failure_rate_undecided):
            trend = Trend.FALLING if objection and size >= MIN_LARGE_SAMPLES else Trend.UNCLEAR
        if trend != Trend.UNCLEAR:
            break

    rungs = [Rung(n=n, replications=lower_size, effect=x.record()) for n, rung in lower_rungs.items() for x in rung]
    rungs += [Rung(n=top_n, replications=size, effect=effect.record()) for effect in top_effects]
    effect = get_worst_effect([x for x, own_trend in zip(top_effects, trends, strict=True) if own_trend == max(trends)])
    result = replace(result, ladder=rungs, outcome=Outcome.UNDECIDED, note=effect.describe(), sample=None)
    if max(trends) == Trend.SMALL:
        inside = replace(effect, thresholds=replace(effect.thresholds, tolerance=effect.thresholds.margin))
        result = replace(result, outcome=Outcome.HOLDS, note=inside.describe())
        if trend != Trend.SMALL:
            result = result.mark_undecided(objection or "too many fits may fail")
        return result, trend
    if trend == Trend.STALLED and (yield from _is_limit_in_reach(top_claim, context)):
        note = f"{result.note}, and is not converging from n={min(lower_rungs, default=top_n)} to n={top_n}"
        return replace(result, outcome=Outcome.SUSPECT, note=note), trend
    return replace(result, note=f"{result.note}; {_UNDECIDED_REASONS[trend]}"), trend


def _schedule_looks(rule: ConvergenceRule, context: SimulationContext, level: float) -> Iterator[tuple[int, float]]:
    """Yield doubling numbers of replications within the budget, with shares of the level that sum to 1."""
    has_few_scenarios = MIN_PER_RUNG * context.schedule.scenario_count < MIN_LARGE_SAMPLES
    first_size = MIN_LARGE_SAMPLES if context.stage == Stage.CONFIRM or has_few_scenarios else rule.min_replications
    max_size = max(context.max_replications, 1)
    for index in range(_MAX_LOOKS):
        size = first_size * 2**index
        if index == 0 or size <= max_size:
            yield min(size, max_size), level / ((index + 1) * (index + 2))


def _has_enough_fits(result: ScenarioResult, look: Look) -> bool:
    return result.outcome != Outcome.ERROR and len(look.table) >= look.size / 2


def _create_rung(context: SimulationContext, divisor: int) -> SimulationContext:
    return context.with_size(max(context.scenario.n // divisor, _MIN_RUNG_N))


def _measure_lower_rungs(
    claim: Asymptotic, context: SimulationContext, size: int, alpha: float
) -> Steps[dict[int, list[Effect]]]:
    """Return the effects at each smaller n. One where fits fail is left out, since a limit says nothing about it."""
    effects = {}
    for divisor in _LOWER_RUNG_DIVISORS:
        rung = _create_rung(context, divisor)
        rung_claim = yield from rung.bind(claim)
        look = yield from rung.get_look(rung_claim, size, alpha)
        result = rung_claim.judge(look)
        if result.effects and _has_enough_fits(result, look):
            effects[rung.scenario.n] = list(result.effects)
    return effects


def _classify_trend(top: Effect, lower: list[Effect], size_ratios: list[float], rate: float) -> Trend:
    """`size_ratios` are the lower rungs' n over the top's, in rising order."""
    distance = top.excess
    margin = top.thresholds.margin
    slowest_declines = [effect.excess / ratio**-rate for effect, ratio in zip(lower, size_ratios, strict=True)]
    exceeds_tolerance = distance.low > top.thresholds.tolerance
    if exceeds_tolerance and slowest_declines and all(distance.low > x.high for x in slowest_declines):
        barely_falling = lower[-1].excess / size_ratios[-1] ** -_SLOWEST_DECLINE
        if distance.value >= barely_falling.value:
            return Trend.STALLED
        return Trend.FALLING if distance.value < barely_falling.low else Trend.UNCLEAR
    is_falling = not slowest_declines or any(distance.high < x.low for x in slowest_declines)
    if distance.high <= margin and (is_falling or not exceeds_tolerance):
        return Trend.SMALL
    return Trend.FALLING if is_falling and distance.low > margin / 2 else Trend.UNCLEAR


# A stalled distance refutes a claim only where a sound estimator would be near its limit.


def _is_limit_in_reach(claim: Asymptotic, context: SimulationContext) -> Steps[bool]:
    reach = claim.assess_reach(context.scenario_context)
    if reach != Reach.DEPENDS_ON_ESTIMATOR:
        return reach == Reach.REACHED

    def get_errors(pilot: Pilot) -> Steps[Array]:
        return (yield from context.get_pilot(pilot)).table.errors()

    def create_pilot(divisor: int) -> Pilot:
        return Pilot(claim.estimator, claim.target, _create_rung(context, divisor).scenario.n, _REACH_PILOT_COUNT)

    top = yield from get_errors(Pilot(claim.estimator, claim.target, context.scenario.n, MIN_PER_RUNG, False))
    # An estimate that counts rare events only begins to vary at the top, and has one error on every rung below.
    if coarse_indices := [index for index, errors in enumerate(top) if 1 < len(np.unique(errors)) < len(errors) / 2]:
        bottom = yield from get_errors(create_pilot(_LOWER_RUNG_DIVISORS[0]))
        for index in coarse_indices if bottom.size else ():
            if _MIN_VARIATION_GROWTH * _compute_varying_share(bottom[index]) < _compute_varying_share(top[index]):
                return False
    if any(map(_is_at_step, top)):
        return False
    # If the data's mean only just exists, an average converges too slowly for the ladder.
    if isinstance(context.model, Iid) and context.simulator.derive(_is_mean_slow, context.model, context.scenario):
        lower = yield from get_errors(create_pilot(_LOWER_RUNG_DIVISORS[1]))
        return not any((compute_hill_index(errors) or 0) >= HEAVY_TAIL_INDEX for errors in lower)
    return True


def _is_at_step(errors: Array) -> bool:
    """Whether the estimate is either the target or one other value, as a quantile of counts can be."""
    misses = errors[errors != 0]
    return 0 < len(misses) < len(errors) and _compute_varying_share(misses) < _MAX_STEP_VARIATION


def _compute_varying_share(errors: Array) -> float:
    return float(np.mean(errors != np.sort(errors)[len(errors) // 2]))


def _is_mean_slow(model: Iid, scenario: Scenario) -> bool:
    """Whether the data have a mean, and the sample mean is still far from normal."""
    quadrature = model.quadrature(scenario)
    is_normal = (
        quadrature.compute_berry_esseen_bound(quadrature.finite(quadrature.nodes), scenario.n) <= MAX_NORMAL_DISTANCE
    )
    return not is_normal and bool(np.isfinite(model.distribution.call("mean", scenario.theta)))


# A sound estimator can stay on a plateau over a long stretch of n.


def _find_end_of_plateau(claim: Asymptotic, result: ScenarioResult, context: SimulationContext) -> Steps[str]:
    """Return why the refutation does not stand at the largest n that the budget allows, or "" if it does."""
    top = context
    while (higher := top.with_size(_N_GROWTH * top.scenario.n)).scenario.n <= MAX_N:
        if higher.max_replications < _N_GROWTH * _FIRST_PLATEAU_LOOK:
            break
        top = higher
    if top is context:
        is_at_max_n = higher.scenario.n > MAX_N
        return "" if is_at_max_n else "no larger n is within the budget (max_observations), to show if it stays so"
    top_claim = yield from top.bind(claim)
    lower_looks = []
    for rung in (_create_rung(context, _LOWER_RUNG_DIVISORS[1]), context):
        rung_claim = yield from rung.bind(claim)
        lower_looks.append((yield from rung.get_look(rung_claim, result.replications)))
    size = _FIRST_PLATEAU_LOOK
    while size <= min(top.max_replications, _LAST_PLATEAU_LOOK):
        look = yield from top.get_look(top_claim, size, _PLATEAU_LEVEL)
        pairs = zip(result.effects, top_claim.judge(look).effects, strict=False)
        suspects = [(before, after) for before, after in pairs if before.outcome == Outcome.SUSPECT]
        if not suspects:
            return f"the estimator cannot be judged at n={top.scenario.n:,}, to show if it stays so"
        has_declined = all(after.excess.high < _MAX_SHARE_AFTER_DECLINE * x.excess.low for x, after in suspects)
        if has_declined or _is_approaching([*lower_looks, look]):
            moving = f"by n={top.scenario.n:,} the estimate has begun to move towards the target"
            return f"{moving}, so a larger n may decide"
        if any(_has_remained(before, after) for before, after in suspects):
            return ""
        size *= 2
    return f"it is not shown to stay so at n={top.scenario.n:,}"


def _has_remained(before: Effect, after: Effect) -> bool:
    return after.excess.low > max(_MIN_REMAINING_SHARE * before.excess.low, after.thresholds.tolerance)


def _is_approaching(looks: list[Look]) -> bool:
    """Whether some median error is smaller in the last of three looks, and is not levelling off short of zero."""
    if not all(len(look.table) for look in looks):
        return False
    for first, second, third in zip(*map(_compute_median_errors, looks), strict=True):
        if third.high < second.low and second.value - third.value > (first.value - second.value) / 2:
            return True
    return False


def _compute_median_errors(look: Look) -> list[Interval]:
    return [abs(compute_quantile_interval(estimand.errors, 0.5, _MEDIAN_LEVEL)) for estimand in look.estimands()]
