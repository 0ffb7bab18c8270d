"""One check's access to simulation in one scenario: its tables, its budget and its count of calls.

A function that needs fits is a generator of type `Steps`. It yields the requests that are not yet cached, and the
runner fills them. So checks share their jobs, and a run can stop between any two steps.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Generator, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import ceil
from typing import Any, Self

import numpy as np

from theory_checks.arrays import Array
from theory_checks.claims.claim import Claim, Pilot, ScenarioContext, Stage
from theory_checks.errors import ModelError, NotApplicableError
from theory_checks.inference.intervals import SEARCH_LEVEL
from theory_checks.inference.look import Look, find_failures
from theory_checks.introspection import describe_exception
from theory_checks.methods.estimator import Estimator
from theory_checks.methods.method import Draws, Method
from theory_checks.methods.statistics import Controls, build_control_basis
from theory_checks.models.generated import Generated
from theory_checks.models.iid import Iid
from theory_checks.models.model import Model
from theory_checks.models.target import Target
from theory_checks.replications import (
    COLUMNS,
    ESTIMATOR,
    TRUTH_REPEATS,
    Failure,
    Fits,
    Replications,
    Scenario,
    to_failure,
)
from theory_checks.settings import Settings
from theory_checks.simulation.simulator import ReplicationError, Request, Simulator
from theory_checks.simulation.streams import Stream
from theory_reports.document import Incident
from theory_reports.failures import FailureKind

type Steps[T] = Generator[list[Request], None, T]

CONTROLS = "controls"
_TRUTH = "truth"
_TRUTH_ROWS_PER_OBSERVATION = 1000
"""One repeat of a simulated truth has this multiple of n rows, so that its own bias is negligible."""
_TRUTH_ROW_LIMITS = (50_000, 1_000_000)
_TRUTH_TOTAL_RATIO = 8
"""The repeats total this multiple of the table's observations, so they widen an interval by √(9/8), or 6%."""
_MAX_REPORTED_CAUSES = 10


def run_steps[T](steps: Steps[T], simulator: Simulator) -> T:
    """Fill each request at once, and return the result."""
    try:
        requests = next(steps)
        while True:
            try:
                simulator.fill(requests)
            except ReplicationError as error:
                requests = steps.throw(error)
            else:
                requests = next(steps)
    except StopIteration as end:
        return end.value


def run_together[T](all_steps: Sequence[Steps[T]]) -> Steps[list[T]]:
    """Advance the steps in parallel, so that their requests go to the workers together."""
    results: dict[int, T] = {}
    while len(results) < len(all_steps):
        requests = []
        for index, steps in enumerate(all_steps):
            if index not in results:
                try:
                    requests += next(steps)
                except StopIteration as end:
                    results[index] = end.value
        if requests:
            yield requests
    return [results[index] for index in range(len(all_steps))]


@dataclass(frozen=True)
class Budget:
    effort: float = 1.0
    """A multiple of `max_calls` and `max_observations`."""
    max_replications: int | None = None
    calls_per_sample: int = 1


@dataclass(frozen=True)
class LookSchedule:
    fixed_replication_count: int | None = None
    """If set, run one analysis on exactly this many replications and skip the stopping rule."""
    has_early_looks: bool = True
    """Look after only a few replications too, since a gross defect is likely."""
    min_replications: int = 0
    """For a pass, beyond the rule's own minimum. A confirmation needs as many as raised the suspect."""
    scenario_count: int = 1
    """The number of scenarios that share a rule's total of samples."""


@dataclass(frozen=True, eq=False)
class SimulationContext:
    simulator: Simulator
    stream: Stream
    settings: Settings
    log: CallLog = field(default_factory=lambda: CallLog())
    stage: Stage = Stage.SEARCH
    budget: Budget = field(default_factory=Budget)
    schedule: LookSchedule = field(default_factory=LookSchedule)

    @property
    def model(self) -> Model:
        return self.stream.model

    @property
    def scenario(self) -> Scenario:
        return self.stream.scenario

    @property
    def scenario_context(self) -> ScenarioContext:
        return ScenarioContext(self.model, self.scenario, self.settings, self.stage, self.simulator.derive)

    @property
    def level(self) -> float:
        return SEARCH_LEVEL if self.stage == Stage.SEARCH else self.settings.confirmation_level

    @property
    def max_replications(self) -> int:
        """What the budget allows. Calls on other streams in this scenario count against it."""
        budget = self.budget
        calls_left = budget.effort * self.settings.max_calls - self.log.count_other_calls(self.stream)
        by_observations = budget.effort * self.settings.max_observations / self.scenario.n
        count = int(min(calls_left / budget.calls_per_sample, by_observations))
        return max(min(count, budget.max_replications or count), 0)

    def with_stream(self, **changes: Any) -> Self:
        return replace(self, stream=replace(self.stream, **changes))

    def with_budget(self, **changes: Any) -> Self:
        return replace(self, budget=replace(self.budget, **changes))

    def with_schedule(self, **changes: Any) -> Self:
        return replace(self, schedule=replace(self.schedule, **changes))

    def with_size(self, n: int) -> Self:
        return self.with_stream(scenario=replace(self.scenario, n=n))

    def with_fresh_data(self, stream_name: str) -> Self:
        return self.with_stream(name=stream_name, sums=None)

    def for_confirmation(self) -> Self:
        """Return the context on fresh data, with the estimator called on one sample at a time."""
        fresh = self.with_stream(name=Stage.CONFIRM.value, is_unbatched=self.log.had_batches)
        return replace(fresh, stage=Stage.CONFIRM)

    def build_request(self, methods: Mapping[str, Method], target: Target | None, count: int) -> Request:
        if target and target.is_exact:
            target.at(self.scenario)  # It may not exist, and then no fit should be paid for.
        truth_methods = [_SampleTruth(target)] if target and target.of_sample else []
        return Request(self.stream, (*methods.values(), *truth_methods), count)

    def get_fits(self, request: Request) -> Steps[list[Fits]]:
        if request.methods and self.simulator.count_cached_fits(request) < request.count:
            yield [request]
        return self.simulator.get_fits(request)

    def get_table(self, methods: Mapping[str, Method], target: Target | None, count: int) -> Steps[Replications]:
        """Return the first `count` replications."""
        all_fits = yield from self.get_fits(self.build_request(methods, target, count))
        fits = dict(zip([*methods, _TRUTH], all_fits, strict=False))
        for name, method in methods.items():
            self.log.record_fits(method, self.stream, fits[name])
        truth, truth_se = yield from self._get_truth(target, fits.pop(_TRUTH, None), count)
        controls = None
        if isinstance(control_method := methods.get(CONTROLS), Controls):
            controls = control_method.standardised(fits.pop(CONTROLS), self.scenario.n)
        numbers = np.array(self.stream.picked) if self.stream.picked else np.arange(count)
        estimands = get_estimand_labels(fits, target)
        return Replications(
            self.scenario, fits, numbers, truth, estimands, self.stream.name, truth_se, controls=controls
        )

    def create_look(self, table: Replications, columns: Sequence[str], alpha: float) -> Look:
        offered = table.fits[ESTIMATOR].columns if ESTIMATOR in table.fits else {}
        if missing := [name for name in columns if offered and name not in offered]:
            raise NotApplicableError(f"the estimator gives no {COLUMNS[missing[0]]}")
        look = Look.from_table(table, columns, alpha, self.settings)
        if look.failure:
            self.log.record_failures(self.stream, table, columns)
        return look

    def get_look(self, claim: Claim, count: int, alpha: float = 0.05) -> Steps[Look]:
        """Return a look at the first `count` replications of a claim that is bound to this scenario."""
        table = yield from self.get_table(claim.get_methods(), claim.target, count)
        return self.create_look(table, claim.get_required_columns(table), alpha)

    def get_pilot(self, pilot: Pilot) -> Steps[Look]:
        context = self.with_size(pilot.n)
        if pilot.is_independent:
            context = context.with_fresh_data("pilot")
        count = min(pilot.replication_count, self.settings.max_calls)
        table = yield from context.get_table({ESTIMATOR: pilot.estimator}, pilot.target, count)
        return context.create_look(table, ["estimate"], 0)

    def bind[T: Claim](self, claim: T) -> Steps[T]:
        pilots = []
        for pilot in claim.get_pilots(self.scenario_context):
            pilots.append((yield from self.get_pilot(pilot)))
        return claim.bind(self.scenario_context, pilots)

    def get_controls(self) -> dict[str, Method]:
        """Return the method that gives control variates here, if the model has any."""
        if not isinstance(self.model, Iid):
            return {CONTROLS: Controls()} if isinstance(self.model, Generated) else {}
        try:
            basis = self.simulator.derive(build_control_basis, self.model, self.scenario)
        except ModelError, NotApplicableError:
            return {}  # They only save calls. A claim that needs the score reports the fault.
        return {CONTROLS: Controls(basis)} if basis else {}

    def _get_truth(
        self, target: Target | None, sample_truths: Fits | None, count: int
    ) -> Steps[tuple[Array | None, Array | None]]:
        """Return the truth for `count` replications, and its standard error if it is simulated."""
        if not target:
            return None, None
        width = len(target.names)
        if sample_truths:
            return sample_truths.column(width=width), None
        if target.simulation is None:
            return target.at(self.scenario)[None], None
        n = self.scenario.n
        row_count = int(np.clip(_TRUTH_ROWS_PER_OBSERVATION * n, *_TRUTH_ROW_LIMITS))
        scenario = replace(self.scenario, n=row_count)
        stream = Stream(self.stream.seed, target.simulation, scenario, f"{self.stream.name}-truth")
        repeat_count = max(TRUTH_REPEATS, ceil(_TRUTH_TOTAL_RATIO * count * n / row_count))
        [repeats] = yield from self.get_fits(Request(stream, (_SampleTruth(target),), repeat_count))
        if "failed" in repeats.incidents:
            raise ModelError(f"the simulated target {next(filter(None, repeats.incidents['failed']))}")
        values = repeats.column(width=width)
        return values.mean(axis=0)[None], values.std(axis=0, ddof=1) / np.sqrt(len(values))


def get_estimand_labels(fits: Mapping[str, Fits], target: Target | None) -> tuple[str | None, ...]:
    """Return the estimator's own names for the estimands if it gives any, or else the target's."""
    if not target:
        return (None,)
    own_names = fits[ESTIMATOR].names if ESTIMATOR in fits else ()
    return own_names or target.estimands


@dataclass(frozen=True)
class _SampleTruth(Method):
    """The truth that the generator gave with each sample."""

    target: Target

    def __call__(self, draws: Draws) -> Fits:
        try:
            truths = np.array([self.target.numbers(self.target.of(sample, draws.scenario)) for sample in draws.samples])
        except Exception as error:
            raise ModelError(f"a sample's truth is not like the first one's: {describe_exception(error)}") from error
        if not np.isfinite(truths).all():
            raise ModelError("a truth is not finite")
        return Fits.of(truths)


class CallLog:
    """Counts one check's estimator calls and incidents. A call counts even if another check shared its fit."""

    def __init__(self) -> None:
        self._calls: dict[Scenario, dict[tuple[Stream, Method | None], int]] = defaultdict(dict)
        self._incidents: dict[tuple[Stream, object, str], Counter[Any]] = {}
        self.running_estimate = ""
        self.remaining_calls = 0
        """Both are for the progress display, and concern the scenario under way."""
        self.had_batches = False
        """A user's estimator may have been given many samples at once."""
        self.had_randomness = False
        """A user's estimator drew random numbers of its own."""

    @property
    def call_count(self) -> int:
        return sum(count for counts in self._calls.values() for count in counts.values())

    def count_other_calls(self, stream: Stream) -> int:
        """Return the most calls that any one function has had on other streams in this stream's scenario."""
        counts: Counter[int] = Counter()
        for (other, method), count in self._calls.get(stream.scenario, {}).items():
            if other != stream:
                counts[id(getattr(method, "function", method))] += count
        return max(counts.values(), default=0)

    def record_fits(self, method: Method, stream: Stream, fits: Fits) -> None:
        if method.is_estimator:
            self._record_calls(stream, method, fits.size * method.runs)
        if isinstance(method, Estimator):
            self.had_batches |= method.batched
            self.had_randomness |= method.takes_rng or any(fits.incidents.get("used-global-random", ()))
        for kind in fits.incidents.keys() - {"failed", "refused"}:
            self._record_incidents((stream, method, kind), fits.incidents[kind])

    def record_failures(self, stream: Stream, table: Replications, columns: Sequence[str]) -> None:
        """Record the fits that lack one of the `columns` that the claim reads."""
        for name in table.fits:
            if (causes := find_failures(table, name, columns)) is not None:
                self._record_incidents((stream, name, "failed"), causes)

    def record_crash(self, error: ReplicationError) -> None:
        self._record_calls(error.stream, error.method, error.replication + 1)
        self._incidents[error.stream, None, "failed"] = Counter([Failure(FailureKind.CRASHED, str(error.cause))])

    def add_calls(self, other: CallLog) -> None:
        for counts in other._calls.values():
            for key, count in counts.items():
                self._record_calls(*key, count)

    def list_incidents(self) -> list[Incident]:
        counts = ((stream.scenario, kind, causes) for (stream, _, kind), causes in self._incidents.items())
        return summarize_incidents(counts, self.call_count)

    def _record_calls(self, stream: Stream, method: Method | None, count: int) -> None:
        counts = self._calls[stream.scenario]
        counts[stream, method] = max(count, counts.get((stream, method), 0))

    def _record_incidents(self, key: tuple[Stream, object, str], causes: Array) -> None:
        if counts := Counter(filter(None, causes)):
            self._incidents[key] = counts | self._incidents.get(key, counts)


def summarize_incidents(cause_counts: Iterable[tuple[Scenario, str, Counter[Any]]], calls: int) -> list[Incident]:
    """The commonest causes, failures first, from their counts by scenario and kind."""
    counts: Counter[tuple[str, str]] = Counter()
    first: dict[tuple[str, str], dict[str, Any]] = {}
    for scenario, kind, causes in cause_counts:
        for recorded, count in causes.items():
            cause = to_failure(recorded) if kind == "failed" else recorded
            group = kind, _get_group_key(cause)
            counts[group] += count
            if group not in first:
                first[group] = {
                    "kind": kind,
                    "cause": str(cause),
                    "first": scenario.record() if str(scenario) else None,
                }
                if isinstance(cause, Failure):
                    first[group]["failure_kind"] = cause.kind if kind == "failed" else None
                    first[group]["exception_type"] = cause.exception_type
    commonest = sorted(counts, key=lambda group: (group[0] != "failed", -counts[group], group))[:_MAX_REPORTED_CAUSES]
    return [Incident(**first[x], count=counts[x], out_of=max(calls, counts[x])) for x in commonest]


def _get_group_key(cause: Failure | str) -> str:
    """Exceptions of one type from one line are one cause. So are descriptions that differ only in their numbers."""
    if isinstance(cause, Failure) and cause.location:
        return f"raised {cause.exception_type}{cause.location}"
    return re.sub(r"[-+]?\d[\d.e+-]*", "#", str(cause))
