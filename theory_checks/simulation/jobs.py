"""A job draws some samples once, and runs every method on them."""

import time
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from math import inf
from typing import NamedTuple

from theory_checks import heartbeat
from theory_checks.errors import ModelError
from theory_checks.methods.calls import get_random_state_manager
from theory_checks.methods.estimator import Estimator
from theory_checks.methods.method import Method
from theory_checks.methods.statistics import Controls
from theory_checks.models.generated import Generated
from theory_checks.replications import Fits
from theory_checks.simulation.streams import DrawCache, Stream
from theory_checks.simulation.workers.executor import Executor, WorkerError, WorkerErrorKind

# These constants decide only where jobs are split, so no result depends on them.
_INITIAL_ROW_LIMIT = 16
_ROW_GROWTH_FACTOR = 16
_WARMUP_SPAN_COUNT = 8
"""The duration of each worker's first span may consist of imports."""
_MIN_ROW_SECONDS = 1e-9


@dataclass(frozen=True, eq=False)
class Span:
    """Consecutive replications of one stream, and the methods to run on them."""

    stream: Stream
    methods: tuple[Method, ...]
    start: int
    stop: int
    is_unbatched: bool
    sources: dict[Method, Fits] = field(default_factory=dict)
    """Existing fits that these methods take as input, from replication `start` on."""

    def __len__(self) -> int:
        return self.stop - self.start

    @property
    def is_batched(self) -> bool:
        if self.is_unbatched or isinstance(self.stream.model, Generated):
            return False
        return any(method.batched for method in self.methods)

    def select_range(self, start: int, stop: int) -> Span:
        """Return the span of replications `start` to `stop`, which are indices in the stream."""
        rows = slice(start - self.start, stop - self.start)
        sources = {method: fits[rows] for method, fits in self.sources.items()}
        return replace(self, start=start, stop=stop, sources=sources)

    def split_after(self, row_count: int) -> tuple[Span, Span]:
        """Split after about `row_count` replications. A batched span is split only at the end of a chunk."""
        boundary = self.start + max(row_count, 1)
        if boundary < self.stop and self.is_batched:
            boundary = max(stop for _, stop in self.stream.iterate_chunks(self.start, boundary))
        boundary = min(boundary, self.stop)
        return self.select_range(self.start, boundary), self.select_range(boundary, self.stop)


type Job = list[Span]
type JobResult = list[tuple[list[Fits], float]]
"""For each span, its methods' fits in order, and its duration in seconds."""


def iterate_tasks(job: Job) -> Iterator[tuple[Span, Method | None]]:
    """Yield the steps of `job`, in the order that `heartbeat.call[0]` indexes. None stands for drawing the samples."""
    for span in job:
        for method in (None, *span.methods):
            yield span, method


def run_job(job: Job, cache: DrawCache | None = None) -> JobResult:
    """Run each span of `job`. An exception from the model becomes a WorkerError that identifies the replication."""
    results = []
    task_index = 0
    try:
        with warnings.catch_warnings(action="ignore"):
            for span in job:
                _prepare_random_state_managers(span)
                start_time = time.perf_counter()
                fits = _fit_span(span, task_index, cache)
                results.append((fits, time.perf_counter() - start_time))
                task_index += 1 + len(span.methods)
    except ModelError as error:
        raise WorkerError(WorkerErrorKind.MODEL_EXCEPTION, str(error), tuple(heartbeat.call)) from None
    return results


def _prepare_random_state_managers(span: Span) -> None:
    """Search for generators now. The search runs once in a process, and must not count in the span's duration."""
    for owner in (span.stream.model, *span.methods):
        if isinstance(owner, Generated | Estimator):
            get_random_state_manager(owner)


def _fit_span(span: Span, task_index: int, cache: DrawCache | None) -> list[Fits]:
    parts: dict[Method, list[Fits]] = {method: [] for method in span.methods}
    records_noise = Controls() in parts
    heartbeat.call[0] = task_index
    for draws in span.stream.iterate_draws(span.start, span.stop, records_noise, cache):
        draws = replace(draws, is_unbatched=span.is_unbatched)
        for method_task_index, (method, method_parts) in enumerate(parts.items(), start=task_index + 1):
            heartbeat.call[0] = method_task_index
            heartbeat.call[1] = draws.start
            if method.source in span.sources:
                offset = draws.start - span.start
                draws = replace(draws, fits=span.sources[method.source][offset : offset + len(draws.samples)])
            elif method.source:
                draws = replace(draws, fits=parts[method.source][-1])
            method_parts.append(method(draws))
        heartbeat.call[0] = task_index
    return [Fits.concatenate(method_parts) for method_parts in parts.values()]


def compute_sample_digest(stream: Stream, size: int, executor: Executor, timeout: float) -> str | None:
    """Return a hash that shows whether two runs drew the same samples. Data that are not arrays have none."""
    future = executor.submit(partial(stream.hash_samples, size), timeout)
    return None if future.exception() else future.result()


class _Timing(NamedTuple):
    n: int = 1
    row_seconds: float = inf
    """The duration of one replication in the latest span."""
    max_row_count: int = 0
    """The length of the longest span so far."""
    span_count: int = 0


class DurationEstimator:
    """Estimates the duration of replications. It decides where jobs are split, so no result may depend on it."""

    def __init__(self) -> None:
        self._timings: dict[object, _Timing] = {}

    @property
    def slowest(self) -> float:
        """The longest duration of one replication, in seconds, among the methods that are past their warm-up."""
        timings = [timing for timing in self._timings.values() if timing.span_count > _WARMUP_SPAN_COUNT]
        return max((timing.row_seconds for timing in timings), default=0)

    def record_duration(self, span: Span, seconds: float) -> None:
        row_seconds = max(seconds / len(span), _MIN_ROW_SECONDS)
        previous = self._get_timing(span)
        max_row_count = max(previous.max_row_count, len(span))
        timing = _Timing(span.stream.scenario.n, row_seconds, max_row_count, previous.span_count + 1)
        self._timings[_get_timing_key(span)] = timing

    def estimate_row_seconds(self, span: Span) -> float:
        """Return the duration of one replication. It is infinite until the span's methods have been timed."""
        timing = self._get_timing(span)
        return timing.row_seconds * max(span.stream.scenario.n / timing.n, 1)

    def estimate_row_count(self, span: Span, seconds: float) -> int:
        """Return how many replications to run in `seconds`. Jobs grow gradually, as a short timing is unreliable."""
        row_limit = max(_ROW_GROWTH_FACTOR * self._get_timing(span).max_row_count, _INITIAL_ROW_LIMIT)
        return min(int(seconds / self.estimate_row_seconds(span)), row_limit)

    def _get_timing(self, span: Span) -> _Timing:
        return self._timings.get(_get_timing_key(span), _Timing())


def get_method_key(method: Method) -> object:
    """Identify an estimator by itself, and a statistic by its class, whose instances behave alike."""
    return method if method.is_estimator else type(method)


def _get_timing_key(span: Span) -> object:
    return span.is_unbatched, *map(get_method_key, span.methods)
