"""Evaluate a claim in one scenario: test it, confirm and shrink a suspect, and diagnose the result."""

import re
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import compress
from math import ceil
from textwrap import shorten
from typing import Any, cast

import numpy as np

from theory_checks.arrays import Array
from theory_checks.audits.search import shrink_scenario
from theory_checks.audits.sequential import evaluate_sequentially
from theory_checks.checks import AuditCheck
from theory_checks.claims.claim import (
    MIN_REPLICATIONS,
    Claim,
    CompoundClaim,
    ConvergenceRule,
    Diagnostics,
    EstimatorClaim,
    EverySampleRule,
    SequentialRule,
    Stage,
)
from theory_checks.errors import ModelError, NotApplicableError
from theory_checks.inference.effects import Outcome, ScenarioResult
from theory_checks.methods.estimator import Estimator
from theory_checks.methods.method import Method
from theory_checks.models.axis import GRID
from theory_checks.models.target import Target
from theory_checks.replications import ESTIMATOR, Scenario
from theory_checks.settings import Settings
from theory_checks.simulation.context import Budget, CallLog, LookSchedule, SimulationContext, Steps
from theory_checks.simulation.simulator import ReplicationError, Simulator
from theory_checks.simulation.streams import Stream
from theory_reports.document import SampleAddress
lazy from theory_checks.audits.convergence import evaluate_convergence
lazy from theory_checks.audits.every_sample import evaluate_every_sample
lazy from theory_checks.claims.asymptotic import Asymptotic

REDUCED_EFFORT = 1 / 16
"""The share of the budget for a scenario that can no longer make the check pass."""
_MIN_SHRINKING_REPLICATIONS = 500
_SHRINKING_RATIO = 2
"""A simpler scenario may take this multiple of the replications that confirmed the counterexample."""


def evaluate_claim(claim: Claim, context: SimulationContext) -> Steps[ScenarioResult]:
    """Apply the claim's stopping rule in one scenario."""
    if isinstance(claim, CompoundClaim):
        return (yield from _evaluate_parts(claim, context))
    context = context.with_budget(calls_per_sample=claim.count_calls_per_sample(context.stage))
    match claim.rule:
        case SequentialRule() as rule:
            return (yield from evaluate_sequentially(claim, rule, context))
        case EverySampleRule() as rule:
            return (yield from evaluate_every_sample(claim, rule, context))
        case ConvergenceRule() as rule:
            return (yield from evaluate_convergence(cast(Asymptotic, claim), rule, context))


def _evaluate_parts(claim: CompoundClaim, context: SimulationContext) -> Steps[ScenarioResult]:
    parts = claim.combine_parts(context.scenario_context)
    try:
        part = next(parts)
        while True:
            result = yield from evaluate_claim(part.claim, context.with_size(part.n))
            part = parts.send(result)
    except StopIteration as end:
        return end.value


@dataclass(eq=False)
class ScenarioEvaluator:
    check: AuditCheck
    settings: Settings
    simulator: Simulator
    scenario_count: int
    """The number of scenarios in the search, before any were added."""
    log: CallLog = field(default_factory=CallLog)
    is_unbatched: bool = False
    """Batches gave other fits than single samples, and are no longer used."""

    def create_context(self, scenario: Scenario) -> SimulationContext:
        stream = Stream(self.settings.seed, self.check.model, scenario, Stage.SEARCH.value)
        return SimulationContext(
            self.simulator,
            replace(stream, is_unbatched=self.is_unbatched),
            self.settings,
            self.log,
            budget=Budget(self.check.effort),
            schedule=LookSchedule(scenario_count=self.scenario_count),
        )

    def evaluate(self, context: SimulationContext, claim: Claim | None = None) -> Steps[ScenarioResult]:
        """Return the claim's result. An unmet condition, a broken model or a crash becomes a result too."""
        claim = claim or self.check.claim
        try:
            result = yield from evaluate_claim(claim, context)
            if result.outcome == Outcome.SUSPECT and not context.schedule.fixed_replication_count:
                claim.validate_model(replace(context.scenario_context, scenario=result.scenario))
            return result
        except NotApplicableError as error:
            return ScenarioResult(context.scenario, Outcome.NOT_APPLICABLE, str(error))
        except ModelError as error:
            return ScenarioResult(context.scenario, Outcome.ERROR, _describe_model_error(error))
        except ReplicationError as error:
            return self.build_crash_result(error)

    def detect_batch_difference(self, result: ScenarioResult, scenario_count: int) -> Steps[bool]:
        """Whether a fit changes when its sample comes alone. `scenario_count` scenarios share this work."""
        if self.is_unbatched or not self.log.had_batches or result.exact or self.check.claim.rule.is_asymptotic:
            return False
        batched = self.create_context(result.scenario)
        unbatched = batched.with_stream(is_unbatched=True)
        methods = (yield from batched.bind(self.check.claim)).get_methods()
        estimators = {name: x for name, x in methods.items() if isinstance(x, Estimator) and x.batched}
        size = min(ceil(MIN_REPLICATIONS / scenario_count), result.replications, unbatched.max_replications)
        if not size:
            return False
        try:
            actual = yield from batched.get_table(estimators, None, size)
            expected = yield from unbatched.get_table(estimators, None, size)
        except ReplicationError:
            return True
        return not all(actual.fits[name].matches(expected.fits[name]) for name in estimators)

    def confirm(self, suspect: ScenarioResult) -> Steps[ScenarioResult]:
        """Test a suspect again without batches, and on fresh data unless its samples are a proof."""
        context = self.create_context(suspect.scenario)
        if suspect.proof:
            return (yield from self._confirm_proof(suspect, context))
        context = context.for_confirmation().with_schedule(min_replications=suspect.replications)
        if not context.max_replications:
            return suspect.mark_undecided("no calls were left to confirm it (max_calls)")
        confirmation = yield from self.evaluate(context)
        if confirmation.outcome == Outcome.UNDECIDED:
            return replace(confirmation, note=f"the search found a defect, but on fresh data {confirmation.note}")
        return confirmation

    def shrink_counterexample(self, original: ScenarioResult) -> Steps[ScenarioResult]:
        """Return a simpler counterexample if one can be confirmed, or else the original."""
        budget = Budget(self.check.effort * REDUCED_EFFORT)
        if not (self.check.claim.rule.is_asymptotic or original.exact):
            max_count = max(_SHRINKING_RATIO * original.replications, _MIN_SHRINKING_REPLICATIONS)
            budget = replace(budget, max_replications=max_count)
        results: dict[Scenario, ScenarioResult] = {}

        def is_refuted(scenario: Scenario) -> Steps[bool]:
            results[scenario] = yield from self.evaluate(replace(self.create_context(scenario), budget=budget))
            return results[scenario].outcome == Outcome.SUSPECT

        simplest = yield from shrink_scenario(self.check, original.scenario, is_refuted, self.settings.seed)
        if simplest == original.scenario or simplest not in results:
            return original
        confirmation = yield from self.confirm(results[simplest])
        return confirmation if confirmation.outcome == Outcome.SUSPECT else original

    def _confirm_proof(self, suspect: ScenarioResult, context: SimulationContext) -> Steps[ScenarioResult]:
        """One sample decides, so it must give the same fit alone and in the calling process."""
        if self.log.had_batches:
            context = context.with_stream(is_unbatched=True)
            suspect = yield from self.evaluate(context)
        if suspect.outcome == Outcome.SUSPECT and suspect.sample and not suspect.exact:
            methods = (yield from context.bind(self.check.claim)).get_methods()
            self.simulator.check_parity(context.stream, methods.values(), suspect.sample.replication)
        return suspect

    def build_crash_result(self, error: ReplicationError) -> ScenarioResult:
        stream = error.stream
        if not (error.method and error.method.is_estimator):
            return ScenarioResult(stream.scenario, Outcome.ERROR, _describe_model_error(error.cause), fatal=error.hung)
        self.log.record_crash(error)
        number = stream.picked[error.replication] if stream.picked else error.replication
        sample = SampleAddress(point=stream.scenario.record(), stream=stream.name, replication=number)
        count = error.replication + 1
        note = f"the estimator {error.cause} on 1 of the first {count:,} samples ({100 / count:.3g}%)"
        return ScenarioResult(stream.scenario, Outcome.ERROR, note, count, sample=sample, fatal=True)


def _describe_model_error(cause: object) -> str:
    return f"the model is at fault, not the estimator: {cause}"


_PILOT_REPLICATIONS = 20
_PILOT_N = 500
_PILOT_FRACTIONS = (0.15, 0.5, 0.85)
_AXIS_OFFSET = 0.37
"""Each further axis is shifted by this fraction of its range, so that no two parameters move together."""
_MIN_MAX_CALLS = 1000
"""With a smaller budget, the pilot would take a noticeable share of it."""
_MATCH_RTOL = 0.1
_MISMATCH_RTOL = 0.25
_TRANSFORMS: dict[str, tuple[Callable[[Array], Array], str]] = {
    "1/{}": (np.reciprocal, "a rate and a scale"),
    "{}²": (np.square, "a variance and an sd"),
    "√{}": (np.sqrt, "an sd and a variance"),
    "-{}": (np.negative, "two sign conventions"),
}
_MAX_DISPLAY_LENGTH = 2000
_ABBREVIATION = re.compile(r" #[0-9a-f]+$")
"""The digest that ends a label which omits part of its value."""
_UNUSED_VALUE_HINT = (
    "The estimator's two numbers were read as the model's two parameters. If they are an estimate and its "
    "SE, or an interval, set returns='estimate-se' or returns='interval'."
)


def build_diagnostics(claim: Claim, context: SimulationContext, result: ScenarioResult) -> Steps[Diagnostics]:
    hints = describe_drawn_values(result)
    if isinstance(claim, EstimatorClaim) and isinstance(claim.estimator, Estimator):
        hints += yield from _build_estimand_hints(claim, context, result)
    max_count = claim.count_diagnostic_replications(result)
    if not max_count:
        return Diagnostics(hints)
    # The figures show replications that the result has already paid for.
    if result.outcome == Outcome.SUSPECT and not result.proof:
        context = context.for_confirmation()
    available_count = max(context.max_replications, 1) if result.exact else result.replications
    claim = yield from context.bind(claim)
    look = yield from context.get_look(claim, min(max_count, available_count))
    diagnostics = claim.diagnose(look, result)
    return replace(diagnostics, hints=[*hints, *diagnostics.hints])


def _build_estimand_hints(
    claim: EstimatorClaim, context: SimulationContext, result: ScenarioResult
) -> Steps[list[str]]:
    if not claim.may_have_wrong_estimand(result):
        return []
    hints = yield from detect_wrong_estimand(context, claim.estimator, claim.target)
    table = yield from context.get_table({ESTIMATOR: claim.estimator}, None, 1)
    return [*hints, _UNUSED_VALUE_HINT] if "unused" in table.fits[ESTIMATOR].columns else hints


def detect_wrong_estimand(context: SimulationContext, estimator: Method, target: Target) -> Steps[list[str]]:
    """Compare the median estimate with transforms of the target, in scenarios where they differ."""
    if not target.is_exact or context.settings.max_calls < _MIN_MAX_CALLS:
        return []
    scenarios = []
    medians = []
    for fraction in _PILOT_FRACTIONS:
        scenario = _build_pilot_scenario(context, fraction)
        # Its failures stay out of the check's log, since the estimator need not work at this n.
        pilot = replace(context.with_stream(scenario=scenario, name="pilot"), log=CallLog())
        table = yield from pilot.get_table({ESTIMATOR: estimator}, target, _PILOT_REPLICATIONS)
        look = pilot.create_look(table, ["estimate"], 0)
        context.log.add_calls(pilot.log)
        if look.failure:
            return []
        scenarios.append(scenario)
        medians.append(np.median(look.table.values(), axis=1))
        if not any(_match_estimands(target, scenarios, medians)):
            return []
    truths = np.array([target.at(scenario) for scenario in scenarios])
    is_wrong = np.asarray(~np.isclose(medians, truths, _MISMATCH_RTOL, 0).all(axis=0))
    # At a single true value, many unrelated faults resemble some transform of it.
    if not np.ptp(truths, axis=0)[is_wrong].any():
        return []
    matches = {name: (label, kinds) for name, label, kinds in _match_estimands(target, scenarios, medians)}
    # If another estimand is wrong with no such explanation, the resemblance is chance.
    if any(name not in matches for name in compress(target.names, is_wrong & truths.all(axis=0))):
        return []
    return [
        f"The estimate tracks {matches[name][0]}, not {name}. Have {matches[name][1]} been mixed up?"
        for name in compress(target.names, is_wrong)
        if name in matches
    ]


def _build_pilot_scenario(context: SimulationContext, fraction: float) -> Scenario:
    coordinates = {}
    for index, (name, axis) in enumerate(context.model.axes.items()):
        coordinates[name] = axis.at(1 + int((GRID - 2) * (fraction + _AXIS_OFFSET * index) % (GRID - 2)))
    return Scenario.of(max(context.scenario.n, _PILOT_N), context.model.theta(coordinates))


def _match_estimands(target: Target, scenarios: list[Scenario], medians: list[Array]) -> Iterator[tuple[str, str, str]]:
    """Yield each estimand whose estimate stays close to another quantity, with that quantity and a description."""
    truths = np.array([target.at(scenario) for scenario in scenarios]).T
    numeric_parameters = [name for name, value in scenarios[0].theta.items() if type(value) in (int, float)]
    for name, median, truth in zip(target.names, np.transpose(medians), truths, strict=True):
        candidates = {
            label.format(name): (transform(truth), kinds) for label, (transform, kinds) in _TRANSFORMS.items()
        }
        for parameter in numeric_parameters:
            if parameter != name:
                candidates[parameter] = np.array([x.theta[parameter] for x in scenarios]), "two parameters"
        for label, (values, kinds) in candidates.items():
            if np.allclose(median, values, _MATCH_RTOL, 0):
                yield name, label, kinds
                break


def describe_drawn_values(result: ScenarioResult) -> list[str]:
    """Return a hint with each drawn value that the label of a failing scenario abbreviates."""
    if result.outcome not in (Outcome.SUSPECT, Outcome.ERROR):
        return []
    scenario = result.scenario
    names = [name for name, _ in scenario.choices if _ABBREVIATION.search(str(scenario.labels[name]))]
    return [f"In the counterexample, {name} is {_format_value(scenario.theta[name])}" for name in names]


def _format_value(value: Any) -> str:
    if isinstance(value, np.ndarray):
        value = value.tolist()
    elif hasattr(value, "columns"):
        value = {name: list(value[name]) for name in value.columns}
    with np.printoptions(floatmode="unique", threshold=sys.maxsize):
        return shorten(repr(value), _MAX_DISPLAY_LENGTH)
