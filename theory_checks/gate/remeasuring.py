"""Measure the current code on the samples that refuted a result in the baseline."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

from threadpoolctl import threadpool_limits

from theory_checks.audits.evaluation import evaluate_claim
from theory_checks.checks import AuditCheck, Check
from theory_checks.claims.claim import Stage
from theory_checks.errors import ModelError, NotApplicableError
from theory_checks.inference.effects import Outcome, ScenarioResult
from theory_checks.settings import Settings
from theory_checks.simulation.context import SimulationContext, run_steps
from theory_checks.simulation.jobs import compute_sample_digest
from theory_checks.simulation.simulator import ReplicationError, Simulator
from theory_checks.simulation.streams import Stream
from theory_checks.simulation.workers.executor import Executor
from theory_reports.document import Measure, Probe, Result


@dataclass(frozen=True)
class RefutingSamples:
    """The samples on which a result was refuted, broke or was left undecided."""

    check: AuditCheck
    settings: Settings
    executor: Executor
    probe: Probe
    stream: Stream

    @classmethod
    def from_result(
        cls, result: Result, seed: int | None, check: Check, settings: Settings, executor: Executor
    ) -> RefutingSamples | None:
        samples = check.find_deciding_samples(result, seed)
        if samples is None or not isinstance(check, AuditCheck):
            return None
        return cls(check, settings.updated(seed=seed), executor, *samples)

    def compute_digest(self) -> str | None:
        return compute_sample_digest(self.stream, self.probe.replications, self.executor, self.settings.call_timeout)

    def measure(self) -> tuple[Probe, Sequence[Measure]] | None:
        """Examine the claim on these samples. None if that is impossible, in which case the run itself reports why."""
        try:
            with warnings.catch_warnings(action="ignore", category=RuntimeWarning), threadpool_limits(1):
                result = self._evaluate()
        except ReplicationError, ModelError, NotApplicableError:
            return None
        is_refuted = result.outcome == Outcome.SUSPECT and (result.proof or self.probe.stage == "confirm")
        probe = result.to_probe(self.probe.stage, is_refuted)
        return (probe, result.measures) if probe.point == self.probe.point else None

    def _evaluate(self) -> ScenarioResult:
        simulator = Simulator(self.executor, self.settings.call_timeout)
        settings = self.settings.for_claim(self.check.name)
        context = SimulationContext(simulator, self.stream, settings, stage=Stage(self.probe.stage))
        count = None if self.probe.exact else self.probe.replications
        context = context.with_budget(effort=self.check.effort).with_schedule(fixed_replication_count=count)
        return run_steps(evaluate_claim(self.check.claim, context), simulator)
