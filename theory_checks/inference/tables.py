"""Judge a claim on a study's or an imported table: one look, at a number of replications that is given."""

from dataclasses import replace
from typing import ClassVar, Protocol

from theory_checks.inference.effects import (
    Effect,
    Outcome,
    ScenarioResult,
    add_advice,
    estimate_required_replications,
    get_worst_effect,
)
from theory_checks.inference.intervals import SEARCH_LEVEL
from theory_checks.inference.look import Look
from theory_checks.replications import Replications
from theory_checks.settings import Settings

FALSE_ALARM = 1e-3
"""The default for a whole table. It has no second sample to confirm on, so an audit's 1e-6 would refute little."""
MIN_REPLICATIONS_TO_REFUTE = 100
"""Fewer skewed estimates have often not reached their tail: see benchmarks/calibration/tables.py."""


_UNSEEN_OCCURRENCES = 3
"""A table misses an outcome that it is expected to hold three times with probability 0.05."""


class TableClaim(Protocol):
    columns: ClassVar[tuple[str, ...]]

    @property
    def is_about_unbounded_mean(self) -> bool: ...

    def judge(self, look: Look, failure_level: float | None = None) -> ScenarioResult: ...


def judge_table(claim: TableClaim, table: Replications, settings: Settings, comparison_count: int) -> ScenarioResult:
    """There is no search and no second sample, so `false_alarm` is shared among the run's comparisons."""
    level = (settings.false_alarm or FALSE_ALARM) / comparison_count
    look = Look.from_table(table, claim.columns, level, settings)
    refuting = claim.judge(look, level)
    if len(refuting.effects) > 1:
        level /= len(refuting.effects)
        refuting = claim.judge(replace(look, alpha=level), level)
    if refuting.outcome == Outcome.SUSPECT:
        if claim.is_about_unbounded_mean and len(look.table) < MIN_REPLICATIONS_TO_REFUTE:
            reason = f"a mean takes {MIN_REPLICATIONS_TO_REFUTE} replications to refute, to meet rare outcomes"
            return refuting.mark_undecided(reason)
        note = f"{refuting.note}, on {len(table):,} replications at level {level:.2g}"
        if claim.is_about_unbounded_mean and not table.stream:
            note += _describe_unseen_outcome(get_worst_effect(refuting.effects), len(look.table))
        return replace(refuting, note=note)

    passing = claim.judge(replace(look, alpha=SEARCH_LEVEL), level)
    for result in (passing, refuting) if level < SEARCH_LEVEL else (passing,):
        if result.outcome == Outcome.HOLDS:
            return replace(result, note=f"{result.note}, on {len(table):,} replications")
    if not passing.effects or passing.outcome == Outcome.ERROR:
        return passing

    effect = get_worst_effect(passing.effects)
    effect_count = comparison_count * len(passing.effects)
    is_nearer_failure = (
        effect.excess.value - effect.thresholds.tolerance > effect.thresholds.margin - effect.excess.value
    )
    if passing.outcome == Outcome.SUSPECT or is_nearer_failure:
        return add_advice(refuting, estimate_required_replications(refuting, level, effect_count))
    return add_advice(passing, estimate_required_replications(passing, SEARCH_LEVEL, effect_count))


def _describe_unseen_outcome(effect: Effect, row_count: int) -> str:
    """An imported table has no generator with which to look for a rare outcome, so say what one would have to be."""
    rarity = row_count // _UNSEEN_OCCURRENCES
    size = f"{float(f'{abs(effect.size.value) * rarity:.2g}'):,g} {effect.unit}".rstrip()
    return (
        f". Only an outcome that these rows missed could account for it: 1 in {rarity:,} or rarer, and {size} or larger"
    )
