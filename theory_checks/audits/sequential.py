"""Evaluate a claim about a mean or a probability: exactly for counts, and otherwise by sequential looks."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from math import log

import numpy as np

from theory_checks.arrays import Array, are_close
from theory_checks.claims.claim import Claim, SequentialRule, Stage
from theory_checks.inference.effects import Outcome, ScenarioResult, add_advice, estimate_required_replications
from theory_checks.inference.intervals import SEARCH_LEVEL
from theory_checks.inference.look import CONTROL_FITTING_ROWS, Look
from theory_checks.methods.estimator import Estimator
from theory_checks.methods.statistics import Score, Summary
from theory_checks.models.iid import Iid, Sums
from theory_checks.replications import Replications
from theory_checks.simulation.context import SimulationContext, Steps, get_estimand_labels
from theory_checks.simulation.streams import EVERY_SUM, LIKELY_SUMS

# benchmarks/calibration measures the error rates and the calls that these constants give.
_EARLY_LOOKS = (100, 200, 500)
_EARLY_LOOK_SHARE = 0.1
"""The share of the level for an early look or a single one."""
_LOOK_GROWTH = 1.25
"""The replications grow by this factor between looks, so a decision overshoots by an eighth on average."""
_FIRST_CONFIRMATION_LOOK = 200
_FIRST_RANDOMIZED_CONFIRMATION_LOOK = 8000
"""For an estimator with noise of its own, whose rare outcomes a pool of samples cannot show."""
_MAX_SMALL_DEFECT_REPLICATIONS = {Stage.SEARCH: 8000, Stage.CONFIRM: 64_000}
"""An effect that is inside the margin but seems to exceed the tolerance is pursued this far."""
_SKIPPED_SHARE_OF_GROWTH = 0.3
"""Looks are skipped up to this share of the replications that would decide, since they seldom do."""
_UNKNOWN_GROWTH = 5
_MAX_GROWTH = 20
_MAX_CONTROLLED_WIDTH_RATIO = 0.85
"""Control variates cost as much as a fast estimator, so they are dropped unless they narrow an interval this much."""

_POOL_OBSERVATIONS = 2_000_000
_MIN_POOL_SIZE = 8000
_MAX_POOL_SIZE = 2**20
_POOL_SAMPLES_PER_REPLICATION = 8
_POOL_GROWTH = 4
_POOL_GROWTH_STEPS = 4
"""Enough to reach _MAX_POOL_SIZE from _MIN_POOL_SIZE."""
_CENTRING_SAMPLES_PER_REPLICATION = 16
"""So the error of a control's mean adds at most a sixteenth to the variance without controls."""
_EXTREME_SAMPLE_COUNT = 24

_ENUMERATION_RTOL = 1e-10
"""Two arrangements of one total are summed in different orders, and an optimizer amplifies the rounding."""


def evaluate_sequentially(claim: Claim, rule: SequentialRule, context: SimulationContext) -> Steps[ScenarioResult]:
    claim = yield from context.bind(claim)
    if not rule.tests_sampler and (look := (yield from _get_exact_look(claim, rule, context))):
        return _add_measures(claim, claim.judge(look), look)

    is_confirmation = context.stage == Stage.CONFIRM
    fixed_count = context.schedule.fixed_replication_count
    is_short_look = fixed_count is not None and not is_confirmation
    controls = {} if rule.tests_sampler or rule.bounded or is_short_look else context.get_controls()
    min_count = max(rule.min_replications, context.schedule.min_replications)
    looks = list(_schedule_looks(rule, context))
    next_useful_size = 0.0
    for size, alpha in looks:
        if size < min(next_useful_size, looks[-1][0]):
            continue
        table = yield from context.get_table({**claim.get_methods(), **controls}, claim.target, size)
        centred_table = (yield from _centre_controls(table, context)) if is_confirmation else table
        look = context.create_look(centred_table, claim.columns, alpha)
        result = claim.judge(look)
        if is_confirmation and result.outcome == Outcome.UNDECIDED and size >= min_count and not fixed_count:
            # A suspect is cleared on the evidence that a pass needs.
            lenient = claim.judge(replace(look, alpha=SEARCH_LEVEL * _get_level_share(_count_looks(min_count, size))))
            result = lenient if lenient.outcome == Outcome.HOLDS else result
        context.log.remaining_calls = max((estimate_required_replications(result, alpha) or min_count) - size, 0)
        context.log.running_estimate = result.running_estimate
        if result.outcome == Outcome.HOLDS and size < min_count:
            result = result.mark_undecided(f"a pass takes {min_count:,} replications, to meet rare outcomes")
        is_refuted_mean = result.outcome == Outcome.SUSPECT and is_confirmation and not rule.bounded
        if is_refuted_mean and not (yield from survives_extreme_samples(claim, result, table, context, alpha)):
            result = result.mark_undecided("rare, extreme samples could make up the difference")
        if result.outcome == Outcome.ERROR and result.effects and size < _EARLY_LOOKS[-1] and not fixed_count:
            continue  # Only some fits fail, so go on to measure their share.
        if _is_decided(result, ignores_hints=size >= _MAX_SMALL_DEFECT_REPLICATIONS[context.stage]):
            break
        next_useful_size = size * _estimate_min_growth(result, alpha, is_confirmation)
        has_fitted_controls = controls and CONTROL_FITTING_ROWS <= size < 2 * CONTROL_FITTING_ROWS
        if has_fitted_controls and not _are_controls_useful(claim, look, result):
            controls = {}
    assert look
    required_count = estimate_required_replications(result, alpha)
    return _add_measures(claim, add_advice(result, required_count, _format_budget(required_count, context)), look)


def _schedule_looks(rule: SequentialRule, context: SimulationContext) -> Iterator[tuple[int, float]]:
    """Yield each look's size and level. The last spends the whole budget."""
    level = context.level
    if fixed_count := context.schedule.fixed_replication_count:
        yield fixed_count, level / 10
        return
    max_size = max(context.max_replications, 1)
    first_size = rule.min_replications
    if context.stage == Stage.CONFIRM:
        level /= 2
        first_size = _FIRST_CONFIRMATION_LOOK
        if not rule.bounded:
            max_size = max(max_size - _count_extreme_sample_calls(max_size), 1)
        if not rule.bounded and context.log.had_randomness:
            first_size = _FIRST_RANDOMIZED_CONFIRMATION_LOOK
    elif context.schedule.has_early_looks:
        yield from ((size, level / 10) for size in _EARLY_LOOKS if size < min(first_size, max_size))
    for index in count():
        size = int(round(first_size * _LOOK_GROWTH**index, -1))
        yield min(size, max_size), level * _get_level_share(index)
        if size >= max_size:
            return


def _count_looks(first_size: int, size: int) -> int:
    return int(log(size / first_size, _LOOK_GROWTH))


def _get_level_share(look_index: int) -> float:
    """The shares of all looks sum to less than 1."""
    return _EARLY_LOOK_SHARE / (1 + (look_index / 8.5) ** 4)


def _add_measures(claim: Claim, result: ScenarioResult, look: Look) -> ScenarioResult:
    return replace(result, measures=claim.compute_measures(look)) if result.effects else result


def _is_decided(result: ScenarioResult, ignores_hints: bool) -> bool:
    if result.outcome == Outcome.HOLDS:
        return ignores_hints or not any(effect.hints_at_defect for effect in result.effects)
    is_stuck = any(effect.warning and effect.warning.is_permanent for effect in result.effects)
    return result.outcome != Outcome.UNDECIDED or is_stuck


def _estimate_min_growth(result: ScenarioResult, alpha: float, is_confirmation: bool) -> float:
    """Return the factor by which the replications must grow before another look is likely to decide."""
    undecided = [effect for effect in result.effects if effect.outcome == Outcome.UNDECIDED]
    if is_confirmation:
        alpha = max(alpha, SEARCH_LEVEL * _EARLY_LOOK_SHARE)
    growths = [_UNKNOWN_GROWTH if x.warning else min(x.estimate_growth(alpha), _MAX_GROWTH) for x in undecided]
    return _SKIPPED_SHARE_OF_GROWTH * min(growths, default=_UNKNOWN_GROWTH)


def _are_controls_useful(claim: Claim, look: Look, result: ScenarioResult) -> bool:
    if not result.effects:
        return False
    plain_effects = claim.compute_effects(replace(look, table=replace(look.table, controls=None)))
    pairs = zip(result.effects, plain_effects, strict=False)
    return any(controlled.size.width < _MAX_CONTROLLED_WIDTH_RATIO * plain.size.width for controlled, plain in pairs)


def _format_budget(required_count: int | None, context: SimulationContext) -> str:
    """Return the settings that would allow `required_count` replications, in parentheses."""
    if not required_count or context.budget.max_replications or context.schedule.fixed_replication_count:
        return ""
    calls = required_count * context.budget.calls_per_sample + context.log.count_other_calls(context.stream)
    observations = required_count * context.scenario.n
    if observations > context.settings.max_observations:
        return f" (max_calls={calls} and max_observations={observations})"
    return f" (max_calls={calls})"


# A confirmation's pool of unfitted samples guards against wrong integrals and rare outcomes.


def _centre_controls(table: Replications, context: SimulationContext) -> Steps[Replications]:
    """Centre the controls on their means in the pool, since quadrature can miss some of the mass."""
    if table.controls is None or not isinstance(context.model, Iid):
        return table
    power_of_two = 2 ** (_CENTRING_SAMPLES_PER_REPLICATION * len(table)).bit_length()
    size = _limit_pool_size(max(_MIN_POOL_SIZE, power_of_two), context)
    pool = yield from context.with_fresh_data("pool").get_table(context.get_controls(), None, size)
    controls = None if pool.controls is None else table.controls - pool.controls.mean(axis=0)
    return replace(table, controls=controls, centred_on=size)


def survives_extreme_samples(
    claim: Claim, result: ScenarioResult, table: Replications, context: SimulationContext, alpha: float
) -> Steps[bool]:
    """Whether a refutation stands when the pool's most extreme samples are added to the table.

    They weigh far more there than their share, so a rare outcome that carries the mean will show.
    """
    size = _get_pool_size(context, len(table))
    if len(table) >= size:
        return True
    pool = context.with_fresh_data("pool")
    sample_target = claim.target if claim.target and claim.target.of_sample else None
    drawn = yield from pool.get_table({"summary": Summary()}, sample_target, size)
    summaries = list(drawn.fits["summary"].columns.values())
    if drawn.truth is not None:
        summaries.append(drawn.truth)
    if not summaries:
        return len(table) >= _MIN_POOL_SIZE
    indices = _select_extreme_samples(np.hstack(summaries))
    controls = {} if table.controls is None else context.get_controls()
    methods = {**claim.get_methods(), **controls}
    extremes = yield from pool.with_stream(picked=indices).get_table(methods, claim.target, len(indices))
    # A failed fit is no evidence that the mean is right.
    fitted = Look.from_table(extremes, claim.columns, alpha, context.settings).table.numbers
    extremes = extremes[np.flatnonzero(np.isin(extremes.numbers, fitted))]
    combined = yield from _centre_controls(table + extremes, context)
    combined_effects = claim.compute_effects(Look.from_table(combined, claim.columns, alpha, context.settings))
    return any(
        before.outcome == after.outcome == Outcome.SUSPECT and before.size.value * after.size.value > 0
        for before, after in zip(result.effects, combined_effects, strict=False)
    )


def _count_extreme_sample_calls(replication_count: int) -> int:
    """Return the most calls that a confirmation of this length spends on extreme samples, over all its pools."""
    sizes = [_MIN_POOL_SIZE * _POOL_GROWTH**step for step in range(_POOL_GROWTH_STEPS)]
    growth_count = sum(size < _POOL_SAMPLES_PER_REPLICATION * replication_count for size in sizes)
    return _EXTREME_SAMPLE_COUNT * (1 + growth_count)


def _get_pool_size(context: SimulationContext, replication_count: int) -> int:
    """The pool grows with the confirmation, since a rarer outcome can explain a smaller defect."""
    size = max(min(_POOL_OBSERVATIONS // context.scenario.n, 2 * context.settings.max_calls), _MIN_POOL_SIZE)
    while size < _POOL_SAMPLES_PER_REPLICATION * replication_count:
        size *= _POOL_GROWTH
    return _limit_pool_size(size, context)


def _limit_pool_size(size: int, context: SimulationContext) -> int:
    return max(min(size, _MAX_POOL_SIZE, context.settings.max_observations // context.scenario.n), 2)


def _select_extreme_samples(summaries: Array) -> tuple[int, ...]:
    """Return the samples furthest out on either side of some summary, in units of its spread."""
    centred = np.nan_to_num(summaries - np.nanmedian(summaries[:_MIN_POOL_SIZE], axis=0))
    z = (centred / (np.abs(centred).mean(axis=0) + 1e-300)).T
    z = z[z.any(axis=1)]
    indices = np.concatenate([z.argmax(axis=1), z.argmin(axis=1)])
    distances = np.abs(z[np.tile(np.arange(len(z)), 2), indices])
    indices = indices[np.argsort(-distances, kind="stable")]
    return tuple(sorted(set(indices[:_EXTREME_SAMPLE_COUNT].tolist()) or {0}))


# Where a fit depends only on the sum of the counts, listing every sum with its probability gives an exact result.


def _get_exact_look(claim: Claim, rule: SequentialRule, context: SimulationContext) -> Steps[Look | None]:
    """Return a look at every likely sum, or None if the scenario must be simulated.

    For a probability, all the values of the parameter share their fits. A mean takes its minimum of fits at each.
    """
    if claim.target and not claim.target.is_exact:
        return None
    likely_stream = context.stream.build_enumeration(LIKELY_SUMS)
    if not likely_stream:
        return None
    shared = get_shared_enumeration(claim, context) if rule.bounded else None
    enumeration = shared or replace(context, stream=likely_stream)
    # A single short look is not worth an enumeration, unless its fits are cached.
    is_short_look = context.schedule.fixed_replication_count is not None and context.stage == Stage.SEARCH
    if is_short_look and not (rule.bounded and _is_enumeration_cached(claim, enumeration)):
        return None
    table = yield from get_table_of_sums(claim, enumeration, 0 if rule.bounded else rule.min_replications)
    if table is None:
        return None
    assert likely_stream.sums
    table = replace(
        table[likely_stream.sums.totals - get_sums(enumeration).totals[0]],
        scenario=context.scenario,
        truth=claim.target.at(context.scenario)[None] if claim.target else None,
        probabilities=likely_stream.sums.probabilities,
    )
    return context.create_look(table, claim.columns, 0)


def get_shared_enumeration(claim: Claim, context: SimulationContext) -> SimulationContext | None:
    """Return the context of the sums that any value in the parameter's range can give, if their fits can be shared."""
    stream = context.stream.build_enumeration(EVERY_SUM)
    # Any method but a plain estimator may use the parameter's true value.
    if not stream or any(type(method) is not Estimator for method in claim.get_methods().values()):
        return None
    enumeration = replace(context, stream=stream)
    return enumeration if _is_within_budget(enumeration, get_sums(enumeration).size) else None


def get_table_of_sums(claim: Claim, enumeration: SimulationContext, min_fits: int = 0) -> Steps[Replications | None]:
    """Return a row for each sum. None if the budget is too small, or two samples with one sum get different fits."""
    sums = get_sums(enumeration)
    sum_count = len(sums.totals)
    methods = claim.get_methods()
    # The further fits give a rare random fault the chance to show that it would have in a simulation.
    for size in sorted({sums.size, max(sums.size, min_fits)}):
        if not _is_within_budget(enumeration, size):
            return None
        table = yield from enumeration.get_table(methods, None, size)
        # The sum is sufficient, so the score varies within one only by the error of its differences.
        all_fits = [table.fits[name] for name, method in methods.items() if not isinstance(method, Score)]
        if not all(_is_periodic(column, sum_count) for fits in all_fits for column in fits.columns.values()):
            return None
    return replace(table[:sum_count], estimands=get_estimand_labels(table.fits, claim.target))


def get_sums(enumeration: SimulationContext) -> Sums:
    assert enumeration.stream.sums
    return enumeration.stream.sums


def _is_enumeration_cached(claim: Claim, enumeration: SimulationContext) -> bool:
    request = enumeration.build_request(claim.get_methods(), None, get_sums(enumeration).size)
    return enumeration.simulator.count_cached_fits(request) == request.count


def _is_within_budget(context: SimulationContext, size: int) -> bool:
    return size <= context.with_budget(max_replications=None).max_replications


def _is_periodic(column: Array, period: int) -> bool:
    return are_close(column, column[np.arange(len(column)) % period], _ENUMERATION_RTOL)
