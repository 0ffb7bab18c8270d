"""Run an audit's checks: the search, the confirmation of a suspect and the shrinking of a counterexample.

The checks of one group advance in turn, a step at a time, so that they share their fits.
"""

import sys
import time
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from math import inf

from theory_checks.audits.evaluation import REDUCED_EFFORT, ScenarioEvaluator, build_diagnostics
from theory_checks.audits.scan import RangeScan
from theory_checks.audits.search import generate_corner_scenarios, generate_scenarios, get_axes
from theory_checks.audits.sequential import get_shared_enumeration, get_sums, get_table_of_sums
from theory_checks.checks import AuditCheck, build_empty_result
from theory_checks.claims.claim import MIN_REPLICATIONS, Diagnostics, EstimatorClaim, EverySampleRule
from theory_checks.errors import ModelError, NotApplicableError, StopReason
from theory_checks.inference.effects import Effect, Outcome, ScenarioResult, get_worst_effect
from theory_checks.inference.verdict import (
    Confirmed,
    SearchState,
    assign_verdict,
    count_suspects,
    describe_rarest_outcome,
    describe_region,
)
from theory_checks.replications import Scenario
from theory_checks.settings import Settings
from theory_checks.simulation.context import SimulationContext, Steps, run_steps
from theory_checks.simulation.preflight import run_preflight
from theory_checks.simulation.simulator import (
    Deadline,
    DeadlineExceededError,
    ReplicationError,
    Request,
    Simulator,
    Store,
)
from theory_checks.simulation.streams import EVERY_SUM, Stream
from theory_checks.simulation.workers.executor import Executor, InlineExecutor
from theory_reports.document import Result, Verdict
lazy from theory_checks.claims.coverage import Coverage
lazy from theory_checks.claims.exact_coverage_curve import Sweep, sweep_coverage

DEADLINE_GRACE_SECONDS = 2.0
"""How long a job may run past a deadline. After that its worker is killed, and its fits are lost."""
_MIN_TURN_SECONDS = 0.1
_SLOW_CALL_SECONDS = 1e-3
_LONG_RUN_SECONDS = 60
_POINTS_PER_ASYMPTOTIC_POINT = 5
_MAX_REPLICATIONS_AFTER_FAILURE = 500
_MAX_REPLICATIONS_AFTER_GENERAL_FAILURE = 50
"""If the claim fails everywhere, the other corners only show whether the estimator also breaks there."""
_SCAN_SUSPECT_REPLICATIONS = 50
_MAX_SCAN_SUSPECTS = 6
_MIN_REMAINING_SHARE = 0.01
_MIN_SCENARIOS_WITH_EARLY_LOOKS = 5
"""Once so many scenarios have been tried and one has held, a gross defect is unlikely."""
_WORSE_RATIO = 1.5
"""A second counterexample is reported if its effect is this multiple of the simplest one's."""


def run_group(
    checks: Sequence[AuditCheck],
    settings: Settings,
    executor: Executor | None = None,
    deadline: float = inf,
    progress: Callable[[float, str], None] | None = None,
    store: Store | None = None,
) -> tuple[list[Result], StopReason | None]:
    """Return the results, and why the group stopped early if it did."""
    simulator = Simulator(executor or InlineExecutor(), settings.call_timeout, store)
    runners = [CheckRunner(check, settings, simulator) for check in checks]
    reporter = _ProgressReporter(runners, simulator, progress)
    try:
        while (waiting := [runner for runner in runners if not runner.is_finished]) and time.time() < deadline:
            began = time.time()
            waiting = _defer_asymptotic_checks(waiting, simulator)
            current = min(waiting, key=lambda runner: runner.position if deadline == inf else runner.seconds)
            simulator.dispatcher.clock = _create_turn_deadline(
                deadline, len(waiting), partial(reporter.report, current)
            )
            reporter.report(current, 0, 0)
            try:
                try:
                    simulator.fill(_merge_requests(current, waiting))
                except ReplicationError as hang:
                    current.handle_hang(hang)
                else:
                    current.advance()
            except DeadlineExceededError as error:
                current.delay = str(error) or current.delay
            current.seconds += time.time() - began
        stop_reason = StopReason.OUT_OF_TIME if waiting else None
    except KeyboardInterrupt:
        stop_reason = StopReason.INTERRUPTED
    simulator.dispatcher.clock = Deadline(start_until=0, wait_until=0)
    for runner in runners:
        runner.finalize_partial_result()
    return [runner.build_result(stop_reason) for runner in runners], stop_reason


def _defer_asymptotic_checks(runners: list[CheckRunner], simulator: Simulator) -> list[CheckRunner]:
    """In a survey of a slow estimator, large samples would take all the time."""
    if runners[0].check.gated or simulator.dispatcher.pace.slowest <= _SLOW_CALL_SECONDS:
        return runners
    return [runner for runner in runners if not runner.check.claim.rule.is_asymptotic] or runners


def _create_turn_deadline(deadline: float, runner_count: int, announce: Callable[[float, float], None]) -> Deadline:
    """A turn may start jobs for half of the check's share of the time that is left."""
    now = time.time()
    start_until = min(now + max((deadline - now) / runner_count / 2, _MIN_TURN_SECONDS), deadline)
    return Deadline(start_until, max(2 * start_until - now, start_until + DEADLINE_GRACE_SECONDS), announce)


def _merge_requests(current: CheckRunner, runners: list[CheckRunner]) -> list[Request]:
    """Return the current check's requests, and what other checks need from the same samples."""
    counts = {request.stream: request.count for request in current.requests}
    shared = [x for runner in runners if runner is not current for x in runner.requests if x.stream in counts]
    return [*current.requests, *(replace(x, count=min(x.count, counts[x.stream])) for x in shared)]


class CheckRunner:
    """A check in progress. It advances one look at a time, so that it can be stopped at any moment."""

    def __init__(self, check: AuditCheck, settings: Settings, simulator: Simulator) -> None:
        self.check = check
        self.settings = settings.for_claim(check.name)
        is_asymptotic = check.claim.rule.is_asymptotic
        count = max(settings.point_count // _POINTS_PER_ASYMPTOTIC_POINT, 1) if is_asymptotic else settings.point_count
        self.scenarios = generate_scenarios(check, settings.seed, count)
        self.evaluator = ScenarioEvaluator(check, self.settings, simulator, len(self.scenarios))
        self._scan = self._plan_scan()
        self._suspected_by_scan: set[Scenario] = set()
        self.log = self.evaluator.log
        self.state = SearchState(len(self.scenarios))
        self.diagnostics = Diagnostics()
        self.is_finished = False
        self.requests: list[Request] = []
        """The simulations that it is waiting for."""
        self._requested_calls = 0
        self.seconds = 0.0
        self.delay = ""
        """What it was waiting for at a deadline."""
        self._sweeps: dict[Stream | None, Sweep | None] = {}
        """By the enumeration that each was computed from."""
        self._has_run_preflight = False
        self._priority_count = len(check.first_points)
        """So many scenarios are tested before the scan goes on."""
        self._steps = self._run_next_stage()

    def estimate_share_done(self, share_of_request: float) -> float:
        """Return the share of the calls that are made. `share_of_request` is that of the simulation under way."""
        if self.is_finished:
            return 1
        if self.check.claim.rule.is_asymptotic:  # Its calls differ too much in cost to be counted.
            return len(self.state.searched) / (len(self.scenarios) + 1)
        total = self.log.call_count + self.estimate_remaining_calls()
        return (
            (self.log.call_count + share_of_request * self._requested_calls)
            / max(total, 1)
            * (1 - _MIN_REMAINING_SHARE)
        )

    def estimate_remaining_calls(self) -> int:
        state = self.state
        per_scenario = self.check.claim.rule.estimate_calls(len(self.scenarios))
        if held := state.select(Outcome.HOLDS):
            per_scenario = sum(result.replications for result in held) // len(held)
        if state.has_failed:
            per_scenario = min(per_scenario, _MAX_REPLICATIONS_AFTER_FAILURE)
        scenario_calls = (len(self.scenarios) - len(state.searched)) * per_scenario
        scan_calls = self._scan.count_remaining_calls() if self._scan and not state.has_failed else 0
        return max(scenario_calls + scan_calls, self._requested_calls) + self.log.remaining_calls

    @property
    def position(self) -> tuple[int, bool, int]:
        """The check that is furthest behind goes next, so that checks at one scenario meet in the cache."""
        count = self.requests[0].count if self.requests else 0
        return len(self.state.searched), self.check.claim.rule.is_asymptotic, count

    def advance(self, error: ReplicationError | None = None) -> None:
        """Continue until the next simulation is needed. `error` is raised where the check was waiting."""
        steps = self._steps
        # A stage that ends is followed by a new one. So is one that the deadline interrupts, and its fits are kept.
        self._steps = self._run_next_stage()
        self.requests = []
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning), suppress(StopIteration):
            self.requests = steps.throw(error) if error else next(steps)
            self._steps = steps
        simulator = self.evaluator.simulator
        estimator_requests = [x for x in self.requests if any(method.is_estimator for method in x.methods)]
        self._requested_calls = sum(x.count - simulator.count_cached_fits(x) for x in estimator_requests)

    def handle_hang(self, hang: ReplicationError) -> None:
        """Pass on a hang in this check's own requests. One in another check's leaves these still to be filled."""
        methods = [method for x in self.requests if x.stream == hang.stream for method in x.methods]
        if hang.method is None or any(hang.method in (method, method.source) for method in methods):
            self.advance(hang)

    def finalize_partial_result(self) -> None:
        """After the run has stopped, judge the unfinished scenario on the fits that it already has."""
        index = len(self.state.searched)
        if self.is_finished or index == len(self.scenarios) or self.check.claim.rule.is_asymptotic:
            return
        context = self.evaluator.create_context(self.scenarios[index])
        errors = DeadlineExceededError, ModelError, NotApplicableError, ReplicationError
        with suppress(*errors), warnings.catch_warnings(action="ignore"):
            self.state.partial_result = run_steps(self._evaluate_cached_fits(context), context.simulator)

    def build_result(self, stop_reason: StopReason | None) -> Result:
        state = self.state
        empty = build_empty_result(self.check, Verdict.INCONCLUSIVE, f"{stop_reason or ''} {self.delay}".strip())
        result = assign_verdict(empty, state, Confirmed(self.settings.confirmation_level))
        sentences = [result.reason]
        region = None
        region_text = ""
        range_bound = ""
        hints = []
        if state.counterexample:
            region = self._find_region()
            is_scanned = self._scan and self._scan.find_region(self._get_refuting_effect())
            region_text = describe_region(region, self._get_ranges()) if is_scanned else ""
            sentences += [f"The defect was seen {region_text}."] if region_text else []
            hints = [] if is_scanned else count_suspects([*state.conclusions, state.counterexample])
        elif self._scan and (result.verdict == Verdict.PASS or not (self.is_finished or state.has_failed)):
            range_bound = self._scan.describe_bound()
            sentences.append(range_bound)
        curves = self._scan.build_figures(self._get_refuting_effect()) if self._scan else []
        update = {
            "reason": " ".join(filter(None, sentences)),
            "region": region,
            "region_text": region_text,
            "range_bound": range_bound,
            "estimator_calls": self.log.call_count,
            "incidents": self.log.list_incidents(),
            "hints": [*hints, *self.diagnostics.hints],
            "unseen": "" if result.verdict in (Verdict.FAIL, Verdict.ERROR) else self._describe_unseen(),
            "measures": [*result.measures, *self.diagnostics.measures],
            "figures": [*curves, *self.diagnostics.figures],
            "zip_plots": self.diagnostics.zip_plots,
        }
        return result.model_copy(update=update)

    def _run_next_stage(self) -> Steps[None]:
        """Scan further, test the next scenario, or conclude if there is none."""
        searched = self.state.searched
        if not self._has_run_preflight:
            yield from self._run_preflight()
            self._has_run_preflight = True
        elif self._is_scan_due():
            yield from self._run_scan_round()
        elif len(searched) < len(self.scenarios) and not self._can_stop():
            yield from self._test_scenario(self.scenarios[len(searched)])
        else:
            yield from self._conclude()

    def _run_preflight(self) -> Steps[None]:
        """Raise UsageError, before any real work, if the call cannot be what the user meant."""
        claim = self.check.claim
        if not isinstance(claim, EstimatorClaim):
            return
        context = self.evaluator.create_context(self.scenarios[0])
        try:
            with suppress(ModelError):
                yield from run_preflight(claim, context, self.check.gated)
        except ReplicationError as error:
            if error.hung:  # Meeting it again in the search could cost another timeout.
                self.state.searched.append(self.evaluator.build_crash_result(error))
        except NotApplicableError as error:
            self.state.searched.append(ScenarioResult(context.scenario, Outcome.NOT_APPLICABLE, str(error), fatal=True))

    def _plan_scan(self) -> RangeScan | None:
        """Return the scan, if there is one. Where it pools the evidence, the corners replace the drawn scenarios."""
        check = self.check
        has_simulated_truth = check.claim.target and check.claim.target.simulation
        has_range = any(axis.is_range for axis in get_axes(check))
        # Where one sample can refute the claim, a few at each listed value may spare the full test of the others.
        has_listed_values = isinstance(check.claim.rule, EverySampleRule) and len(self.scenarios) > 1
        if not check.is_scanned or check.claim.rule.is_asymptotic or has_simulated_truth:
            return None
        if not (has_range or has_listed_values):
            return None
        scan = RangeScan(self.evaluator, self.scenarios)
        # An exact result costs little, so counts keep all their scenarios.
        if check.claim.has_scores and self.settings.points is None and not self._get_enumeration(self.scenarios[0]):
            self.scenarios = generate_corner_scenarios(check, self.scenarios)
            self.evaluator.scenario_count = len(self.scenarios)
        return scan

    def _is_scan_due(self) -> bool:
        """Earlier counterexamples and the scan's suspects are tested before it goes on."""
        state = self.state
        if not self._scan or self._scan.is_finished or self._can_stop() or state.has_outcome(Outcome.ERROR):
            return False
        if state.counterexample:
            return not self._scan.is_region_resolved(self._get_refuting_effect())
        if not state.searched and self._get_enumeration(self.scenarios[0]):
            return False
        # An exact sweep at the only n leaves nothing to scan.
        if len(self.check.sizes.values) == 1 and state.searched and self._get_sweep(state.searched[0].scenario):
            return False
        return len(state.searched) >= self._priority_count

    def _run_scan_round(self) -> Steps[None]:
        assert self._scan
        suspects = yield from self._scan.run_round()
        done_count = len(self.state.searched)
        scenarios = [x for x in dict.fromkeys(suspects.scenarios) if x not in self.scenarios[:done_count]]
        if self.state.has_failed or (done_count >= _MAX_SCAN_SUSPECTS and not self._scan.is_finished):
            return
        if suspects.is_defect_everywhere and not self._get_enumeration(self.scenarios[0]):
            self._suspected_by_scan.add(suspects.scenarios[0])
        self._insert_scenarios(scenarios, done_count)
        self._priority_count = done_count + len(scenarios)

    def _build_scan_suspect(self, context: SimulationContext) -> Steps[ScenarioResult]:
        """The pooled evidence stands for the search here, so a short look leads to the confirmation."""
        count = min(_SCAN_SUSPECT_REPLICATIONS, self.settings.max_calls)
        result = yield from self.evaluator.evaluate(context.with_schedule(fixed_replication_count=count))
        if result.outcome != Outcome.UNDECIDED:
            return result
        return replace(result, outcome=Outcome.SUSPECT, note="the scan showed a defect across the ranges")

    def _get_refuting_effect(self) -> Effect | None:
        counterexample = self.state.counterexample
        return get_worst_effect(counterexample.effects) if counterexample and counterexample.effects else None

    def _get_ranges(self) -> dict[str, tuple[float, float]]:
        axes = {"n": self.check.sizes, **self.check.model.axes}
        return {name: (axis.low, axis.high) for name, axis in axes.items() if axis.is_numeric and axis.low < axis.high}

    def _is_failure_everywhere(self) -> bool:
        return self._scan is not None and self._scan.find_region(self._get_refuting_effect()) == self._get_ranges()

    def _find_region(self) -> dict[str, tuple[float, float]]:
        """Return the scan's region, or without one the extent of the suspects. It holds every counterexample."""
        state = self.state
        region = self._scan.find_region(self._get_refuting_effect()) if self._scan else None
        results = [state.counterexample, state.worst, *([] if region else state.select(Outcome.SUSPECT))]
        points = [{"n": x.scenario.n, **self.check.model.coordinates(x.scenario.theta)} for x in results if x]
        values = {name: [point[name] for point in points] for name in self._get_ranges()}
        for name, interval in (region or {}).items():
            values[name] += interval
        return {name: (min(each), max(each)) for name, each in values.items()}

    def _insert_scenarios(self, scenarios: list[Scenario], index: int) -> None:
        self.scenarios = list(dict.fromkeys([*self.scenarios[:index], *scenarios, *self.scenarios]))
        self.state.planned_count = len(self.scenarios)

    def _can_stop(self) -> bool:
        if self.check.claim.rule.is_asymptotic and self.state.has_failed:
            return True
        return any(result.fatal for result in self.state.conclusions)

    def _test_scenario(self, scenario: Scenario) -> Steps[None]:
        state = self.state
        evaluator = self.evaluator
        index = len(state.searched)
        context = self._limit_budget(evaluator.create_context(scenario))
        if scenario in self._suspected_by_scan:
            result = yield from self._build_scan_suspect(context)
        else:
            result = yield from evaluator.evaluate(context)
        is_held = result.outcome == Outcome.HOLDS
        if is_held and (yield from evaluator.detect_batch_difference(result, len(self.scenarios))):
            evaluator.is_unbatched = True
            result = yield from evaluator.evaluate(context.with_stream(is_unbatched=True))
        if result.outcome == Outcome.SUSPECT and not state.has_failed:
            confirmation = yield from evaluator.confirm(result)
            state.confirmations[index] = confirmation
            if confirmation.outcome == Outcome.SUSPECT:
                state.counterexample = confirmation
        if result.exact and (enumeration := self._get_enumeration(scenario)) not in self._sweeps:
            sweep = yield from self._sweep_parameter(evaluator.create_context(scenario))
            self._sweeps[enumeration] = sweep
            if sweep:
                self._insert_scenarios(sweep.extremes, index + 1)
        state.searched.append(result)

    def _limit_budget(self, context: SimulationContext) -> SimulationContext:
        """Return the context with a smaller budget, if the check can no longer pass."""
        state = self.state
        if state.has_failed and self.check.gated:
            confirmed_count = state.counterexample.replications if state.counterexample else 0
            deciding = next(x for x in state.searched if x.outcome in (Outcome.SUSPECT, Outcome.ERROR))
            max_count = min(max(deciding.replications, confirmed_count), _MAX_REPLICATIONS_AFTER_FAILURE)
            if self._scan and self._scan.has_pooled_evidence and self._is_failure_everywhere():
                max_count = _MAX_REPLICATIONS_AFTER_GENERAL_FAILURE
            if self.log.had_batches:  # They are cheap, and more replications make a baseline more precise.
                max_count = MIN_REPLICATIONS
            return context.with_budget(max_replications=max_count).with_schedule(has_early_looks=False)
        if state.has_failed or state.has_outcome(Outcome.UNDECIDED):
            context = context.with_budget(effort=self.check.effort * REDUCED_EFFORT)
        has_enough_evidence = self.check.is_builtin or len(state.searched) >= _MIN_SCENARIOS_WITH_EARLY_LOOKS
        return context.with_schedule(has_early_looks=not (state.has_outcome(Outcome.HOLDS) and has_enough_evidence))

    def _sweep_parameter(self, context: SimulationContext) -> Steps[Sweep | None]:
        """After an exact result, compute what the same fits show at the parameter's other values."""
        claim = self.check.claim
        if not isinstance(claim, Coverage) or not claim.target.is_exact:
            return None
        enumeration = get_shared_enumeration(claim, context)
        if not enumeration or not context.model.axes[get_sums(enumeration).parameter].is_range:
            return None
        table = yield from get_table_of_sums(claim, enumeration)
        if table is None:
            return None
        return sweep_coverage(claim, table, get_sums(enumeration), enumeration.scenario_context)

    def _get_enumeration(self, scenario: Scenario) -> Stream | None:
        return self.evaluator.create_context(scenario).stream.build_enumeration(EVERY_SUM)

    def _get_sweep(self, scenario: Scenario) -> Sweep | None:
        return self._sweeps.get(self._get_enumeration(scenario)) if any(self._sweeps.values()) else None

    def _conclude(self) -> Steps[None]:
        state = self.state
        if self._scan and not state.has_failed and (error := self._scan.build_error_result()):
            state.searched.append(error)
            self.scenarios.append(error.scenario)
            state.planned_count += 1
        if first := state.counterexample:
            # Shrinking moves towards the smallest defect that can be detected, so it must follow a confirmation.
            simplest = yield from self.evaluator.shrink_counterexample(first)
            state.worst = yield from self._confirm_worst(simplest, first)
            state.counterexample = simplest
        self.diagnostics = yield from self._build_diagnostics()
        self.is_finished = True

    def _confirm_worst(self, simplest: ScenarioResult, first: ScenarioResult) -> Steps[ScenarioResult | None]:
        """Return a confirmed counterexample whose effect is much larger than the simplest one's, if there is one."""
        suspects = [result for result in self.state.conclusions if result.outcome == Outcome.SUSPECT]
        largest = max(suspects, key=lambda result: result.margin_ratio)
        if not largest.margin_ratio > _WORSE_RATIO * simplest.margin_ratio > 0:
            return None
        confirmed = [first]
        if largest is not first:
            confirmed.append((yield from self.evaluator.confirm(largest)))
        worse = [x for x in confirmed if x.outcome == Outcome.SUSPECT and x.margin_ratio > simplest.margin_ratio]
        return max(worse, key=lambda result: result.margin_ratio, default=None)

    def _build_diagnostics(self) -> Steps[Diagnostics]:
        """Return those of the worst scenario's sweep, or else of the counterexample or the first scenario."""
        state = self.state
        if sweep := self._get_sweep(max(state.searched, key=lambda result: result.margin_ratio).scenario):
            measures = [measure for each in self._sweeps.values() if each for measure in each.diagnostics.measures]
            return replace(sweep.diagnostics, measures=measures)
        featured = state.counterexample or state.searched[0]
        if featured.outcome == Outcome.SUSPECT and not state.counterexample:
            featured = replace(featured, outcome=Outcome.UNDECIDED)
        if featured.outcome not in (Outcome.ERROR, Outcome.NOT_APPLICABLE):
            context = self.evaluator.create_context(featured.scenario)
            with suppress(ReplicationError, ModelError, NotApplicableError):
                return (yield from build_diagnostics(self.check.claim, context, featured))
        return Diagnostics()

    def _evaluate_cached_fits(self, context: SimulationContext) -> Steps[ScenarioResult | None]:
        claim = self.check.claim
        methods = (yield from context.bind(claim)).get_methods()
        request = context.build_request(methods, claim.target, sys.maxsize)
        if not methods or not (count := context.simulator.count_cached_fits(request)):
            return None
        return (yield from self.evaluator.evaluate(context.with_schedule(fixed_replication_count=count)))

    def _describe_unseen(self) -> str:
        results = [result for result in self.state.conclusions if result.effects]
        if not results:
            return ""
        parts = [f"points other than the {len(results):,} tested" if len(results) > 1 else "any other point"]
        if self._scan and self._scan.has_pooled_evidence:
            parts = ["a small defect in a narrow part of a range"]
        if all(self._get_sweep(result.scenario) for result in results):
            parts = ["other sample sizes, or values outside the range"]
        if largest_n := max((rung.n for result in results for rung in result.ladder), default=0):
            parts.append(f"what happens beyond n={largest_n:,}")
        if counts := [result.replications for result in results if not result.exact]:
            parts.append(describe_rarest_outcome(min(counts)))
        return f"It could not see {', or '.join(parts)}."


class _ProgressReporter:
    def __init__(
        self, runners: list[CheckRunner], simulator: Simulator, progress: Callable[[float, str], None] | None
    ) -> None:
        self._runners = runners
        self._dispatcher = simulator.dispatcher
        self._progress = progress
        self._needs_forecast = not runners[0].check.is_builtin

    def report(self, current: CheckRunner, share_of_request: float, seconds_left: float) -> None:
        if self._needs_forecast and self._dispatcher.pace.slowest:
            self._needs_forecast = False
            self._warn_of_long_run(self._dispatcher.pace.slowest)
        if self._progress:
            share = sum(x.estimate_share_done(share_of_request * (x is current)) for x in self._runners) / len(
                self._runners
            )
            estimate = f": {current.log.running_estimate}" if current.log.running_estimate else ""
            wait = f"; {seconds_left:.0f} s to the next look" if seconds_left > DEADLINE_GRACE_SECONDS else ""
            self._progress(share, current.check.id + estimate + wait)

    def _warn_of_long_run(self, seconds_per_call: float) -> None:
        calls = max(runner.estimate_remaining_calls() for runner in self._runners)
        seconds = calls * seconds_per_call / max(self._dispatcher.executor.workers, 1)
        if seconds > _LONG_RUN_SECONDS:
            print(
                f"A replication takes {1000 * seconds_per_call:.3g} ms, and a pass needs about {calls:,} or more: "
                f"{seconds / 60:.0f} min. To shorten it, give fewer points or single values for the ranges, a "
                "wider margin, or more workers; or set max_calls or time_budget, and get what is known by then.",
                file=sys.stderr,
            )
