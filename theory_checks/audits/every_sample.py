"""Evaluate a claim that one sample can refute."""

from dataclasses import replace
from math import ceil

from theory_checks.claims.claim import Claim, EverySampleRule
from theory_checks.inference.effects import Outcome, ScenarioResult, build_scenario_result
from theory_checks.replications import ESTIMATOR
from theory_checks.simulation.context import SimulationContext, Steps

_FAILURE_LEVEL_SHARE = 0.1
"""The share of the level at which each look tests the rate of failed fits."""
# Samples that a claim cannot judge are replaced by further ones, within these conventional limits.
_SUFFICIENT_JUDGED_SHARE = 0.9
_MIN_JUDGED_SHARE = 1 / 8
_MAX_SAMPLE_RATIO = 4


def evaluate_every_sample(claim: Claim, rule: EverySampleRule, context: SimulationContext) -> Steps[ScenarioResult]:
    """A sample counts towards a pass only if it could be judged, so draw more in place of the others."""
    claim = yield from context.bind(claim)
    required_count = rule.estimate_calls(context.schedule.scenario_count)
    max_count = _MAX_SAMPLE_RATIO * required_count
    while (result := (yield from _search_samples(claim, rule, context))).outcome == Outcome.HOLDS:
        size = result.replications
        unjudged = claim.count_unjudged_samples((yield from context.get_look(claim, size)))
        judged_count = size - unjudged.total()
        if judged_count >= min(required_count, _SUFFICIENT_JUDGED_SHARE * size):
            break
        if size >= max_count or judged_count < _MIN_JUDGED_SHARE * size:
            [(reason, count)] = unjudged.most_common(1)
            note = f"no fit is shown to fall short, but on {count / size:.0%} of the samples {reason}"
            return replace(result, outcome=Outcome.NOT_APPLICABLE, note=note)
        rule = replace(rule, min_per_scenario=min(ceil(size * required_count / judged_count), max_count))
    return result


def _search_samples(claim: Claim, rule: EverySampleRule, context: SimulationContext) -> Steps[ScenarioResult]:
    """Stop at the first look that refutes the claim, since fits can be slow."""
    required_count = rule.estimate_calls(context.schedule.scenario_count)
    max_count = max(context.max_replications, 1)
    fixed_count = context.schedule.fixed_replication_count
    last_size = fixed_count or min(required_count, max_count)
    early_sizes = rule.early_looks if context.schedule.has_early_looks and not fixed_count else ()
    for size in (size for size in early_sizes if size < last_size):
        result = yield from _judge_samples(claim, context, size)
        is_gross = any(0 < rule.early_stop_ratio * x.thresholds.tolerance < x.excess.value for x in result.effects)
        if is_gross or (result.failure and result.outcome in (Outcome.ERROR, Outcome.SUSPECT)):
            return result
    result = yield from _judge_samples(claim, context, last_size)
    # Only the share of failed fits can be undecided, and more samples will decide it.
    while result.outcome == Outcome.UNDECIDED and result.replications < max_count and not fixed_count:
        result = yield from _judge_samples(claim, context, min(2 * result.replications, max_count))
    if result.outcome == Outcome.HOLDS and result.replications < required_count:
        reason = f"a pass takes {required_count:,} samples here, and only {result.replications:,} were tried"
        return result.mark_undecided(reason)
    return result


def _judge_samples(claim: Claim, context: SimulationContext, size: int) -> Steps[ScenarioResult]:
    look = yield from context.get_look(claim, size, context.level * _FAILURE_LEVEL_SHARE)
    result = build_scenario_result(look, claim.compute_effects, context.settings.confirmation_level, min_count=1)
    result = replace(result, proof=True)
    # A failed fit refutes a claim about every sample.
    if result.outcome == Outcome.ERROR and look.failure and look.failure.culprit == ESTIMATOR:
        refuting = [effect for effect in result.effects if effect.outcome == Outcome.SUSPECT]
        return replace(result, outcome=Outcome.SUSPECT, note=look.describe_failure(), effects=refuting)
    return result
