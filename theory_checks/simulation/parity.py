"""Check that workers give the fits that the calling process would, by repeating some of them here.

A worker imports modules anew, so it can lack a library's options, a compiled function's constants or any other state.
Only samples that a worker has survived are repeated, so a crash or a hang is still contained.
"""

import time
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from theory_checks.arrays import are_close
from theory_checks.methods.method import Method
from theory_checks.replications import TIMED_PREFIX, Fits
from theory_checks.simulation.jobs import Span, get_method_key, run_job
from theory_checks.simulation.workers.executor import MismatchKind, WorkerError, WorkerMismatchError, guard_job

INITIAL_REPEAT_COUNT = 6
"""Part of each method's first spans is always repeated. A library's option shows in nearly every sample, and a counter
whose noise is mostly one value shows in nine extreme fits of ten."""
REPEATED_SHARE = 0.02
"""Of the workers' time, the share that the caller spends on repeating later fits."""
_MAX_REPEATED_FIT_SHARE = 0.05
"""The same limit by count, for when a slow import makes time a poor guide. A cached study may add a tenth in all."""
_RELATIVE_TOLERANCE = 1e-12
"""For rounding, which depends on the number of rows in a matrix product."""


class ParityChecker:
    def __init__(self, call_timeout: float) -> None:
        self._call_timeout = call_timeout
        self._probed_functions: set[int] = set()
        self._repeat_counts: dict[object, int] = {}
        self._repeated_failures: dict[Method, set[object]] = {}
        self._budget_seconds = 0.0
        self._budget_fit_count = 0.0
        self._check_count = 0

    def check_stateless(self, span: Span, run_in_worker: Callable[[list[Span]], list[list[Fits]]]) -> None:
        """Have one worker fit a new estimator's first sample twice. Hidden state would repeat in every worker.

        The caller makes no call here, so its own copy of that state stays as a run without workers would find it.
        """
        functions = {id(getattr(method, "function", method)) for method in span.methods if method.is_estimator}
        if functions <= self._probed_functions:
            return
        self._probed_functions |= functions
        probe = span.select_range(span.start, span.start + 1)
        self._budget_fit_count -= 2 * len(span.methods)
        first, second = run_in_worker([probe, probe])
        _require_equal_fits(
            probe.methods, first, second, "keeps state between calls, or has a random state that cannot be seeded"
        )

    def select_repeats(self, span: Span, fits: list[Fits], seconds: float) -> Iterator[tuple[Span, list[Fits]]]:
        """Yield the parts of `span` to pass to `check_fits`, and charge the time until exhaustion to the budget.

        These are each new kind of failure and, as the budget allows, the span's extreme fits and its first few.
        """
        self._budget_seconds += REPEATED_SHARE * seconds
        parts = [_select_row(span, row) for row in self._find_new_failures(span, fits)]
        keys = list(map(get_method_key, span.methods))
        is_initial = any(self._repeat_counts.get(key, 0) < INITIAL_REPEAT_COUNT for key in keys)
        self._budget_fit_count += _MAX_REPEATED_FIT_SHARE * len(span) * len(keys)
        if is_initial or (self._budget_seconds > 0 and self._budget_fit_count > 0):
            parts += self._select_parts(span, fits)
            self._budget_fit_count -= sum(map(len, parts)) * len(keys)
            for key in keys:
                self._repeat_counts[key] = self._repeat_counts.get(key, 0) + 1
        start_time = time.perf_counter()
        for part in parts:
            rows = slice(part.start - span.start, part.stop - span.start)
            yield part, [method_fits[rows] for method_fits in fits]
        if not is_initial:
            self._budget_seconds -= time.perf_counter() - start_time

    def check_fits(self, span: Span, fits: Sequence[Fits]) -> None:
        """Repeat the whole span, and raise WorkerMismatchError unless it gives these fits."""
        reason = "gives another output in a worker than in this process, as it would if a library's option is set here"
        try:
            with guard_job(self._call_timeout):
                [(expected, _)] = run_job([span])
        except WorkerError:
            raise WorkerMismatchError(MismatchKind.OUTPUT, span.methods, reason) from None
        _require_equal_fits(span.methods, fits, expected, reason)

    def check_model_error(self, job: Callable[[], object]) -> None:
        """Repeat a job in which the model raised an exception, and raise WorkerMismatchError if it succeeds here."""
        try:
            with guard_job(self._call_timeout):
                job()
        except Exception:
            return
        raise WorkerMismatchError(MismatchKind.OUTPUT, [job], "raises an exception only in a worker")

    def _find_new_failures(self, span: Span, fits: list[Fits]) -> set[int]:
        rows = set()
        for method, method_fits in zip(span.methods, fits, strict=True):
            if (causes := method_fits.incidents.get("failed")) is None:
                continue
            repeated = self._repeated_failures.setdefault(method, set())
            for row in np.flatnonzero(causes):
                key = causes[row].kind, causes[row].exception_type, causes[row].location
                if key not in repeated:
                    repeated.add(key)
                    rows.add(int(row))
        return rows

    def _select_parts(self, span: Span, fits: list[Fits]) -> list[Span]:
        """A threshold or a rare branch is most likely to show in an extreme fit. The methods take turns."""
        self._check_count += 1
        first_part, _ = span.split_after(int(REPEATED_SHARE * len(span)))
        columns = [column for each in fits for column in each.columns.values() if column.size]
        if span.is_batched or not columns:
            return [first_part]
        values = columns[self._check_count % len(columns)][:, 0]
        rows = {int(values.argmin()), int(values.argmax())} - set(range(len(first_part)))
        return [first_part, *(_select_row(span, row) for row in rows)]


def _select_row(span: Span, row: int) -> Span:
    return span.select_range(span.start + row, span.start + row + 1)


def _require_equal_fits(
    methods: Sequence[Method], actual: Sequence[Fits], expected: Sequence[Fits], reason: str
) -> None:
    culprits = [method for method, *pair in zip(methods, actual, expected, strict=True) if not are_equal(*pair)]
    # A method that takes a culprit's fits as input differs for that reason alone.
    culprits = [method for method in culprits if method.source not in culprits]
    if culprits:
        raise WorkerMismatchError(MismatchKind.OUTPUT, culprits, reason)


def _get_failure_keys(fits: Fits) -> dict[int, object]:
    """Identify the failure in each row that has one. A message is left out, since it may hold an address or a time."""
    causes = fits.incidents.get("failed", ())
    return {int(row): (causes[row].kind, causes[row].exception_type) for row in np.flatnonzero(causes)}


def are_equal(actual: Fits, expected: Fits) -> bool:
    """Whether the same replications failed, and the others have the same values up to rounding."""
    if _get_failure_keys(actual) != _get_failure_keys(expected):
        return False
    for name, column in (actual.columns | expected.columns).items():
        if name.startswith(TIMED_PREFIX):
            continue
        first = actual.column(name, column.shape[1])
        second = expected.column(name, column.shape[1])
        if first.shape != second.shape or not are_close(first, second, _RELATIVE_TOLERANCE):
            return False
    return True
