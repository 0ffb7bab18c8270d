"""Simulate replications in short jobs until the deadline, and cache them so that claims share their fits."""

import time
import warnings
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from concurrent.futures import Future, wait
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import chain, pairwise
from math import inf
from operator import attrgetter
from typing import Any

from cachetools import LRUCache

from theory_checks.errors import ModelError, NotApplicableError
from theory_checks.introspection import describe_exception
from theory_checks.methods.method import Method
from theory_checks.replications import Failure, Fits
from theory_checks.simulation.jobs import DurationEstimator, Job, JobResult, Span, iterate_tasks, run_job
from theory_checks.simulation.parity import ParityChecker
from theory_checks.simulation.streams import DrawCache, Stream
from theory_checks.simulation.workers.executor import Executor, WorkerError, WorkerErrorKind, capture_exception
from theory_reports.document import grouped
from theory_reports.failures import FailureKind

_MAX_CRASHES = 20
"""A study abandons a method in a scenario after this many crashes. A convention: each one costs a new process."""
_MAX_TIMEOUTS = 3
"""The same for timeouts. A convention: each one costs `call_timeout` seconds as well."""
_BATCH_TIMEOUT_FACTOR = 4
"""A batch is one call, so its timeout is extended by this multiple of its expected duration. A convention."""

# These constants affect only speed and memory.
_MIN_JOB_SECONDS = 0.01
_MAX_JOB_SECONDS = 0.25
_JOBS_PER_WORKER = 3
_POLL_SECONDS = 0.5
_DRAW_CACHE_BYTES = 2**26
_FIT_CACHE_BYTES = 2**26
_UNLIMITED_BYTES = 2**62
_MIN_CACHED_SERIES = 8
_DERIVED_CACHE_SIZE = 2000

type Rerun = Callable[[list[tuple[int, int]]], Fits]
"""Simulates the given (start, stop) ranges of replications again."""
type SeriesKey = tuple[Method, Stream]
type Block = tuple[int, Fits]
"""Consecutive fits, and the index of the first one's replication."""


class DeadlineExceededError(Exception):
    """The deadline has passed. The fits simulated so far stay in the cache."""


@dataclass
class ReplicationError(Exception):
    """One replication crashed its process, exceeded `call_timeout`, or made the model raise an exception."""

    kind: WorkerErrorKind
    cause: str
    stream: Stream
    replication: int
    method: Method | None
    """None if the error occurred while the sample was drawn."""

    @property
    def hung(self) -> bool:
        return self.kind is WorkerErrorKind.TIMEOUT

    def to_failure(self) -> Failure:
        """Return the cause to record for a fit that this error prevented."""
        if self.method is None:
            return Failure(FailureKind.CRASHED, f"had no sample: {self.cause}")
        return Failure(FailureKind.CRASHED, self.cause)


@dataclass(frozen=True)
class Request:
    """The first `count` replications of a stream, with these methods' fits."""

    stream: Stream
    methods: tuple[Method, ...]
    count: int


@dataclass(frozen=True)
class Deadline:
    """Two deadlines as `time.time()` values, and a progress callback."""

    start_until: float = inf
    """No job starts after this time."""
    wait_until: float = inf
    """Jobs that are still running at this time are cancelled."""
    announce: Callable[[float, float], None] = lambda completed_fraction, remaining_seconds: None


class Store:
    """Stores fits so that a run can resume. This default stores none."""

    def prepare(self, requests: Sequence[Request], simulator: Simulator) -> None:
        """Called before any fit is loaded, by a run that knows its `requests` in advance."""

    def load_blocks(self, method: Method, stream: Stream, rerun: Rerun) -> list[Block]:
        """Return the stored fits of `method` on `stream`, as disjoint blocks in order."""
        return []

    def save_fits(self, method: Method, stream: Stream, start: int, fits: Fits, seconds: float) -> None:
        """Store `fits`, which begin at replication `start` and took `seconds` to compute."""


@dataclass
class _Series:
    """One method's fits on one stream, from replication 0 on."""

    parts: list[Fits] = field(default_factory=list)
    size: int = 0
    errors: list[ReplicationError] = field(default_factory=list)
    stored_blocks: deque[Block] = field(default_factory=deque)
    """Loaded fits that follow a gap. They are appended once it is filled."""

    @property
    def fits(self) -> Fits:
        self.parts = [Fits.concatenate(self.parts)]
        return self.parts[0]

    @property
    def nbytes(self) -> int:
        return sum(part.nbytes for part in self.parts)

    def append_fits(self, fits: Fits) -> None:
        self.parts.append(fits)
        self.size += fits.size
        self.append_stored_blocks()

    def append_stored_blocks(self) -> None:
        while self.stored_blocks and self.stored_blocks[0][0] <= self.size:
            start, fits = self.stored_blocks.popleft()
            if (unseen := fits[self.size - start :]).size:
                self.parts.append(unseen)
                self.size += unseen.size

    def record_errors_as_failures(self, count: int) -> None:
        """Append a failed fit for an error at the next replication. After too many errors, fail all up to `count`."""
        for error in sorted(self.errors, key=attrgetter("replication")):
            if error.replication != self.size:
                continue
            self.append_fits(Fits.failed(1, error.to_failure()))
            recorded = [other for other in self.errors if other.replication < self.size]
            timeout_count = sum(other.hung for other in recorded)
            if len(recorded) >= _MAX_CRASHES or timeout_count >= _MAX_TIMEOUTS:
                failure = Failure(FailureKind.CRASHED, "was not run, after repeated crashes or hangs")
                self.append_fits(Fits.failed(max(count - self.size, 0), failure))

    def get_missing_range(self, count: int) -> range:
        """Return the replications to run next: up to `count`, or to the next one that is stored or gives an error."""
        error_indices = [error.replication for error in self.errors if error.replication >= self.size]
        stored_indices = [start for start, _ in self.stored_blocks]
        return range(self.size, min([count, *error_indices, *stored_indices]))


class Simulator:
    """Simulates fits on request, and caches them.

    With `exhaustive`, as in a study, the cache has no limit and a crash is a failed fit. Otherwise a crash raises
    `ReplicationError`.
    """

    def __init__(self, executor: Executor, call_timeout: float, store: Store | None = None, exhaustive: bool = False):
        self.dispatcher = Dispatcher(executor, call_timeout)
        self._store = store or Store()
        self._exhaustive = exhaustive
        capacity = _UNLIMITED_BYTES if exhaustive else _FIT_CACHE_BYTES
        max_entry_size = capacity // _MIN_CACHED_SERIES
        self._series: LRUCache[SeriesKey, _Series] = LRUCache(capacity, lambda x: min(x.nbytes, max_entry_size))
        self._derived: LRUCache[Hashable, Future[Any]] = LRUCache(_DERIVED_CACHE_SIZE)
        self._streams_with_crashed_batch: set[Stream] = set()

    def fill(self, requests: Sequence[Request]) -> dict[SeriesKey, _Series]:
        """Simulate the fits that `requests` lack. Methods on one stream share their jobs, and so their samples."""
        counts = _merge_requests(requests)
        series = {(method, stream): self._load_series(method, stream) for stream in counts for method in counts[stream]}
        initial_sizes = {key: value.size for key, value in series.items()}
        try:
            while spans := [span for stream in counts for span in self._plan_spans(stream, counts[stream], series)]:
                try:
                    for span, fits, seconds in self.dispatcher.run_spans(spans):
                        for method, method_fits in zip(span.methods, fits, strict=True):
                            series[method, span.stream].append_fits(method_fits)
                            self._store.save_fits(method, span.stream, span.start, method_fits, seconds)
                except ReplicationError as error:
                    methods = [method for method in counts[error.stream] if self._is_affected(method, error)]
                    self._record_error(error, [series[method, error.stream] for method in methods])
        finally:
            changed = [key for key in series if series[key].size > initial_sizes[key] or key not in self._series]
            self._series.update({key: series[key] for key in changed})
        return series

    def get_fits(self, request: Request) -> list[Fits]:
        """Return each method's fits. Any that are not in the cache are simulated."""
        series = self.fill([request])
        errors = [error for value in series.values() for error in value.errors if error.replication < request.count]
        if errors and not self._exhaustive:
            raise min(errors, key=attrgetter("replication"))
        return [series[method, request.stream].fits[: request.count] for method in request.methods]

    def count_cached_fits(self, request: Request) -> int:
        """Return how many of the requested replications need no more simulation."""
        sizes = [self._series.get((method, request.stream), _Series()).size for method in request.methods]
        return min(*sizes, request.count)

    def derive[T](self, function: Callable[..., T], *arguments: Hashable) -> T:
        """Compute `function(*arguments)` once, in a worker, so that a crash or a hang in the model is contained."""
        key = (function, *arguments)
        job = partial(_call_model_function, function, *arguments)
        is_new = key not in self._derived
        if is_new:
            self._derived[key] = self.dispatcher.executor.submit(job, self.dispatcher.call_timeout)
        try:
            return self.dispatcher.wait_for_result(self._derived[key], "the model")
        except WorkerError as error:
            raise ModelError(f"deriving the model's score and information {error.cause}") from None
        except ModelError, NotApplicableError:
            if is_new and self.dispatcher.executor.workers:
                self.dispatcher.parity.check_model_error(job)
            raise

    def check_parity(self, stream: Stream, methods: Iterable[Method], replication: int) -> None:
        """Repeat `replication` in the calling process. This is for a sample that decides a verdict alone."""
        for method in methods:
            span = Span(stream, _prepend_source(method), replication, replication + 1, stream.is_unbatched)
            if self.dispatcher.runs_in_worker(span):
                fits = self.get_fits(Request(stream, span.methods, span.stop))
                self.dispatcher.parity.check_fits(span, [method_fits[replication:] for method_fits in fits])

    def prepare_store(self, requests: Sequence[Request]) -> None:
        """Tell the store all that a run will request, so that it can share its verification among the stored fits."""
        self._store.prepare(requests, self)

    def repeat_fit(self, method: Method, stream: Stream, replication: int) -> Fits | None:
        """Repeat one stored fit in the calling process, which is the reference. None if it hangs or has no sample."""
        span = Span(stream, _prepend_source(method), replication, replication + 1, stream.is_unbatched)
        try:
            with self.dispatcher.executor.guard_local_job(self.dispatcher.call_timeout):
                [(fits, _)] = run_job([span])
        except WorkerError:
            return None
        return fits[-1]

    def _load_series(self, method: Method, stream: Stream) -> _Series:
        if (method, stream) in self._series:
            return self._series[method, stream]
        blocks = self._store.load_blocks(method, stream, partial(self._rerun_ranges, method, stream))
        series = _Series(stored_blocks=deque(blocks))
        series.append_stored_blocks()
        return series

    def _rerun_ranges(self, method: Method, stream: Stream, ranges: list[tuple[int, int]]) -> Fits:
        spans = [Span(stream, _prepend_source(method), start, stop, stream.is_unbatched) for start, stop in ranges]
        return Fits.concatenate([fits[-1] for _, fits, _ in self.dispatcher.run_spans(spans)])

    def _plan_spans(
        self, stream: Stream, counts: dict[Method, int], series: dict[SeriesKey, _Series]
    ) -> Iterator[Span]:
        """Yield the spans to run. A new one starts wherever the set of methods that lack fits changes."""
        missing = {}
        for method, count in counts.items():
            if self._exhaustive:
                series[method, stream].record_errors_as_failures(count)
            missing[method] = series[method, stream].get_missing_range(count)
        for method, rows in missing.items():
            if method.source:  # A method cannot run beyond the last fit of its source.
                source_rows = missing[method.source]
                source_stop = max(source_rows.start, source_rows.stop)
                missing[method] = range(rows.start, min(rows.stop, source_stop))
        is_unbatched = stream.is_unbatched or stream in self._streams_with_crashed_batch
        boundaries = {boundary for rows in missing.values() if rows for boundary in (rows.start, rows.stop)}
        for start, stop in pairwise(sorted(boundaries)):
            pending = [method for method, rows in missing.items() if start in rows]
            for methods in grouped(pending, self.dispatcher.executor.runs_in_caller).values():
                sources = [method.source for method in methods if method.source and method.source not in methods]
                source_fits = {source: series[source, stream].fits[start:stop] for source in sources}
                yield Span(stream, tuple(methods), start, stop, is_unbatched, source_fits)

    def _record_error(self, error: ReplicationError, affected_series: list[_Series]) -> None:
        if error.method and error.method.batched and error.stream not in self._streams_with_crashed_batch:
            # An unbatched retry identifies the replication.
            self._streams_with_crashed_batch.add(error.stream)
            return
        for series in affected_series:
            series.errors.append(error)
        if error.hung and not self._exhaustive:
            raise error  # Each further request could cost another timeout.

    def _is_affected(self, method: Method, error: ReplicationError) -> bool:
        """After a timeout, an audit does not call the same function on that sample through any other method."""
        if error.method is None or error.method == method:
            return True
        is_same_function = getattr(method, "function", method) is getattr(error.method, "function", None)
        return error.hung and is_same_function and not self._exhaustive


class Dispatcher:
    """Packs spans into jobs, and runs those in workers or in the calling process until the deadline."""

    def __init__(self, executor: Executor, call_timeout: float) -> None:
        self.executor = executor
        self.call_timeout = call_timeout
        self.clock = Deadline()
        self.pace = DurationEstimator()
        self._draw_cache: DrawCache = LRUCache(_DRAW_CACHE_BYTES, attrgetter("nbytes"))

    @cached_property
    def parity(self) -> ParityChecker:
        return ParityChecker(self.call_timeout)

    def run_spans(self, spans: Iterable[Span]) -> Iterator[tuple[Span, list[Fits], float]]:
        """Run `spans`, and yield their parts in order, each with its methods' fits and its duration in seconds."""
        pending = deque(spans)
        running: deque[tuple[Job, Future[JobResult]]] = deque()
        worker_count = max(self.executor.workers, 1)
        total_rows = sum(map(len, pending))
        remaining_rows = total_rows
        try:
            while pending or running:
                max_running = self._get_job_limit(pending, worker_count)
                while pending and len(running) < max_running and time.time() < self.clock.start_until:
                    submitted_rows = sum(len(span) for job, _ in running for span in job)
                    job = self._pop_job(pending, remaining_rows - submitted_rows, worker_count)
                    for span in filter(self.runs_in_worker, job):
                        self.parity.check_stateless(span, self._compute_fits)
                    running.append((job, self._submit_job(job)))
                if not running:
                    raise DeadlineExceededError
                job, future = running[0]
                for span, (fits, seconds) in zip(job, self._wait_for_job(job, future), strict=True):
                    self.pace.record_duration(span, seconds)
                    if self.runs_in_worker(span):
                        for part, part_fits in self.parity.select_repeats(span, fits, seconds):
                            self.parity.check_fits(part, part_fits)
                    remaining_rows -= len(span)
                    yield span, fits, seconds
                running.popleft()
                remaining_seconds = remaining_rows * self.pace.estimate_row_seconds(job[-1]) / worker_count
                self.clock.announce(1 - remaining_rows / total_rows, remaining_seconds)
        finally:
            for _, future in running:
                future.cancel()

    def runs_in_worker(self, span: Span) -> bool:
        return not self.executor.runs_in_caller(span.methods[0])

    def wait_for_result[T](self, future: Future[T], description: str) -> T:
        """Wait for `future` until the deadline. `description` names its job in the error."""
        timeout = self._get_remaining_seconds()
        # Poll, because a signal that another thread receives does not wake this one.
        while not wait([future], min(self._get_remaining_seconds(), _POLL_SECONDS)).done:
            if not self._get_remaining_seconds():
                message = f"It had waited {timeout:.0f} s for {description}." if timeout > 1 else ""
                raise DeadlineExceededError(message)
        return future.result()

    def _get_remaining_seconds(self) -> float:
        return max(self.clock.wait_until - time.time(), 0)

    def _get_job_limit(self, pending: deque[Span], worker_count: int) -> int:
        """Return how many jobs may be submitted at once. Jobs are queued only once their duration is known."""
        if self.executor.workers and pending and self.pace.estimate_row_seconds(pending[0]) < inf:
            return _JOBS_PER_WORKER * worker_count
        return worker_count

    def _pop_job(self, pending: deque[Span], remaining_rows: int, worker_count: int) -> Job:
        """Remove the next job from `pending`. Jobs shorten near the end, so that the workers finish together."""
        seconds = min(_MAX_JOB_SECONDS, (self.clock.start_until - time.time()) / _JOBS_PER_WORKER)
        if worker_count > 1:
            seconds_per_worker = remaining_rows * self.pace.estimate_row_seconds(pending[0]) / worker_count
            seconds = min(seconds, seconds_per_worker / 2)
        seconds = max(seconds, _MIN_JOB_SECONDS)
        runs_in_worker = self.runs_in_worker(pending[0])
        job = []
        while pending and seconds > 0 and self.runs_in_worker(pending[0]) == runs_in_worker:
            span = pending.popleft()
            head, tail = span.split_after(self.pace.estimate_row_count(span, seconds))
            job.append(head)
            seconds -= len(head) * self.pace.estimate_row_seconds(head)
            if len(tail):
                pending.appendleft(tail)
                break
        return job

    def _submit_job(self, job: Job) -> Future[JobResult]:
        """Send `job` to a worker, or else run it now."""
        batch_seconds = [len(span) * self.pace.estimate_row_seconds(span) for span in job if span.is_batched]
        longest_batch = max((seconds for seconds in batch_seconds if seconds < inf), default=0)
        timeout = self.call_timeout + _BATCH_TIMEOUT_FACTOR * longest_batch
        if self.runs_in_worker(job[0]):
            return self.executor.submit(partial(run_job, job), timeout)
        with capture_exception() as future:
            with self.executor.guard_local_job(timeout):
                result = run_job(job, self._draw_cache)
            future.set_result(result)
        return future

    def _compute_fits(self, job: Job) -> list[list[Fits]]:
        future = self._submit_job(job)
        try:
            return [fits for fits, _ in self._wait_for_job(job, future)]
        finally:
            future.cancel()

    def _wait_for_job(self, job: Job, future: Future[JobResult]) -> JobResult:
        """Return the job's result. A WorkerError becomes a ReplicationError that names the method and the sample."""
        try:
            return self.wait_for_result(future, f"{sum(map(len, job))} call(s) at {job[0].stream.scenario}")
        except WorkerError as error:
            task_index, replication = error.call
            span, method = list(iterate_tasks(job))[max(task_index, 0)]
            replication = min(max(replication, span.start), span.stop - 1)
            cause = error.cause
            if error.kind is WorkerErrorKind.MODEL_EXCEPTION:
                if self.runs_in_worker(span):
                    self.parity.check_model_error(partial(run_job, [span.select_range(replication, span.stop)]))
            elif method is None:
                cause = f"drawing a sample {cause}"
            raise ReplicationError(error.kind, cause, span.stream, replication, method) from None


def _merge_requests(requests: Sequence[Request]) -> dict[Stream, dict[Method, int]]:
    """Return the largest requested count for each stream and method, including the methods' sources."""
    counts: dict[Stream, dict[Method, int]] = defaultdict(dict)
    for request in requests:
        stream_counts = counts[request.stream]
        for method in chain.from_iterable(map(_prepend_source, request.methods)):
            stream_counts[method] = max(request.count, stream_counts.get(method, 0))
    return counts


def _prepend_source(method: Method) -> tuple[Method, ...]:
    if method.source:
        return method.source, method
    return (method,)


def _call_model_function[T](function: Callable[..., T], *arguments: Any) -> T:
    try:
        with warnings.catch_warnings(action="ignore"):
            return function(*arguments)
    except NotApplicableError, ModelError:
        raise
    except Exception as error:
        raise ModelError(f"the model raised {describe_exception(error)}") from error
