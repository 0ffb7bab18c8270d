"""Confirm that a suspect mean in a study is not the work of a rare outcome that its replications missed."""

from dataclasses import dataclass, replace
from typing import Any, cast

from theory_checks.audits.sequential import survives_extreme_samples
from theory_checks.claims.claim import Claim, EstimatorClaim
from theory_checks.errors import ModelError
from theory_checks.inference.effects import Effect, Outcome, ScenarioResult
from theory_checks.inference.look import Look
from theory_checks.simulation.context import SimulationContext, Steps, run_steps
from theory_checks.simulation.simulator import Deadline, DeadlineExceededError
from theory_checks.studies.cells import Cell, select_estimand

_GROWTH_FACTORS = (1, 4, 16)
"""Multiples of the study's replications. The extreme samples weigh less in a longer table, so a real defect in skewed
estimates survives there. A convention, which bounds the cost of one confirmation."""


@dataclass(frozen=True)
class _EstimandClaim:
    """A claim that is bound to its methods, with the effects of only one estimand."""

    claim: EstimatorClaim
    index: int

    def compute_effects(self, look: Look) -> list[Effect]:
        return self.claim.compute_effects(replace(look, table=select_estimand(look.table, self.index)))

    def __getattr__(self, name: str) -> Any:
        return getattr(self.claim, name)


def confirm_suspect(
    claim: EstimatorClaim, suspect: ScenarioResult, cell: Cell, reference: Cell | None, context: SimulationContext
) -> ScenarioResult:
    """Return `suspect` if it stands, and otherwise mark it as undecided. The cell's table is not changed."""
    assert cell.source
    estimator = cell.source.method
    reference_estimator = reference.source.method if claim.compares and reference and reference.source else None
    bound = replace(claim, estimator=estimator, target=estimator.target, reference=reference_estimator)
    steps = _test_longer_tables(_EstimandClaim(bound, cell.source.estimand_index), suspect, len(cell.table), context)
    try:
        if run_steps(steps, context.simulator):
            return suspect
    except DeadlineExceededError, KeyboardInterrupt:
        context.simulator.dispatcher.clock = Deadline(start_until=0, wait_until=0)  # No other suspect is tried.
        return suspect.mark_undecided("the run stopped before rare, extreme samples were tried")
    except ModelError as error:
        return suspect.mark_undecided(f"rare, extreme samples could not be tried: {error}")
    return suspect.mark_undecided("rare, extreme samples could make up the difference")


def _test_longer_tables(
    claim: _EstimandClaim, suspect: ScenarioResult, replication_count: int, context: SimulationContext
) -> Steps[bool]:
    level = suspect.level
    assert level
    for factor in _GROWTH_FACTORS:
        table = yield from context.get_table(claim.get_methods(), claim.target, factor * replication_count)
        effects = claim.compute_effects(Look.from_table(table, claim.columns, level, context.settings))
        if not any(effect.outcome == Outcome.SUSPECT for effect in effects):
            return False
        if (yield from survives_extreme_samples(cast(Claim, claim), suspect, table, context, level)):
            return True
    return False
