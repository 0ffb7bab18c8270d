"""Run a plan: create its executor, display its progress, restart it if necessary, and build its document."""

import sys
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import as_completed
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from functools import partial
from math import inf
from typing import Any, NamedTuple

from rich.console import Console
from rich.progress import BarColumn, TaskProgressColumn, TextColumn, TimeRemainingColumn
from rich.progress import Progress as ProgressBar
from threadpoolctl import threadpool_limits

from theory_checks.audits.runner import DEADLINE_GRACE_SECONDS, run_group
from theory_checks.checks import AuditCheck, AuditPlan, Plan, StagedCheck, build_empty_result
from theory_checks.errors import StopReason, require_extra
from theory_checks.gate.gate import Gate
from theory_checks.methods.calls import preserve_global_random_state
from theory_checks.recipe import collect_provenance
from theory_checks.running.checkpoint import Checkpoint, StaleCheckpointError
from theory_checks.running.stages import run_stages
from theory_checks.settings import Settings
from theory_checks.simulation.simulator import Deadline
from theory_checks.simulation.workers.executor import (
    Executor,
    InlineExecutor,
    WorkerError,
    WorkerMismatchError,
    interrupt_on_sigterm,
)
from theory_checks.simulation.workers.pool import Pool, get_default_worker_count
from theory_reports.document import Document, Figure, Result, Verdict
from theory_reports.formatting import plain
lazy from theory_checks.running.fit_cache import FitCache
lazy from theory_checks.simulation.workers.cluster import Cluster
lazy from theory_checks.studies.cells import Cells
lazy from theory_checks.studies.plan import StudyPlan
lazy from theory_checks.studies.runner import run_study

_RESULT_TRANSFER_SECONDS = 1
"""How long a worker has to return a group's results, after the deadline and its grace period."""
_FIRST_LOG_LINE_SECONDS = 10

type Progress = Callable[[float, str], None]
"""A callback that takes the completed fraction of a plan and a description of the current activity."""


class Run(NamedTuple):
    document: Document
    cells: Cells | None = None
    """A study's replications."""


def create_executor(settings: Settings) -> Executor:
    if settings.scheduler is not None:
        require_extra("dask", "distributed", "A scheduler")
        return Cluster(settings.scheduler)
    worker_count = get_default_worker_count() if settings.workers is None else settings.workers
    return Pool(worker_count) if worker_count else InlineExecutor()


def run_plan(
    plan: Plan, gate: Gate | None = None, executor: Executor | None = None, progress_in_logs: bool = False
) -> Run:
    """Run the checks, and apply the waivers and the baseline of `gate`, which must have prepared `plan`.

    Without `executor`, the run creates its own, handles SIGTERM and displays its progress. A caller that passes one is
    responsible for all three, and for closing it.
    """
    with ExitStack() as stack:
        progress: Progress = _ignore_progress
        if executor is None:
            stack.enter_context(interrupt_on_sigterm())
            executor = stack.enter_context(closing(create_executor(plan.settings)))
            progress = stack.enter_context(_display_progress(progress_in_logs))
        deadline = time.time() + (plan.settings.time_budget or inf)
        while True:
            try:
                # One thread, as in the workers, so that sums are identical to the last bit.
                with threadpool_limits(1), preserve_global_random_state(), _open_checkpoint(plan) as checkpoint:
                    if isinstance(plan, AuditPlan):
                        document, cells = _run_groups(plan, executor, deadline, progress, checkpoint)
                    else:
                        document, cells = _run_study(plan, executor, deadline, progress, checkpoint)
                    if checkpoint:
                        document = checkpoint.finish_run(document)
                    if gate:
                        document = gate.annotate_results(plan, document, executor)
                    return Run(document, cells)
            except WorkerMismatchError as mismatch:
                executor.recover(mismatch)
            except StaleCheckpointError:
                continue  # The checkpoint has deleted its file.


def _open_checkpoint(plan: Plan) -> AbstractContextManager[Any]:
    """The context gives a Checkpoint for an audit, a FitCache for a study, or None if nothing is saved."""
    directory = plan.settings.resume or plan.settings.journal
    if isinstance(plan, AuditPlan):
        return Checkpoint(plan, directory) if directory else nullcontext()
    assert isinstance(plan, StudyPlan)
    directory = plan.cache or directory
    return FitCache(plan, directory) if directory and plan.kind == "study" else nullcontext()


def _run_study(plan: Plan, executor: Executor, deadline: float, progress: Progress, checkpoint: FitCache | None) -> Run:
    assert isinstance(plan, StudyPlan)
    limits = Deadline(deadline, deadline + DEADLINE_GRACE_SECONDS, lambda fraction, _: progress(fraction, plan.title))
    results, cells = run_study(plan, executor, limits, checkpoint)
    return Run(_build_document(plan, results, cells.stop_reason), cells)


@dataclass
class _GroupResults:
    """The results of the groups that have ended."""

    plan: AuditPlan
    progress: Progress
    checkpoint: Checkpoint | None
    by_id: dict[str, Result] = field(default_factory=dict)
    stop_reason: StopReason | None = None

    def load_checkpoint(self) -> list[list[AuditCheck]]:
        """Add the results that the checkpoint holds, and return the groups that remain to be run."""
        groups: dict[str, list[AuditCheck]] = {}
        for check in self.plan.checks:
            groups.setdefault(check.group, []).append(check)
        if self.checkpoint:
            for name, results in self.checkpoint.load_groups(list(groups)).items():
                self.add_results(results)
                del groups[name]
        return list(groups.values())

    def add_results(self, results: Sequence[Result]) -> None:
        self.by_id |= {result.id: result for result in results}

    def add_group(self, group: Sequence[AuditCheck], results: list[Result], stop_reason: StopReason | None) -> None:
        """Record what `run_group` returned. If it was interrupted, raise KeyboardInterrupt to end the run."""
        self.add_results(results)
        if stop_reason == StopReason.INTERRUPTED:
            raise KeyboardInterrupt
        if stop_reason:
            self.stop_reason = stop_reason
        elif self.checkpoint and group[0].is_builtin:  # A user's code is saved only as fits, which are verified.
            self.checkpoint.save_group(group[0].group, results)

    def report_progress(self, group_size: int, fraction: float, activity: str) -> None:
        self.progress((len(self.by_id) + fraction * group_size) / len(self.plan.checks), activity)

    def get_result(self, check: AuditCheck) -> Result:
        if check.id in self.by_id:
            return self.by_id[check.id]
        return build_empty_result(check, Verdict.INCONCLUSIVE, str(self.stop_reason))


def _run_groups(
    plan: AuditPlan, executor: Executor, deadline: float, progress: Progress, checkpoint: Checkpoint | None
) -> Run:
    """Run each group of checks.

    A group of bundled checks runs entirely in one worker. Any other group runs in this process, and sends only its
    simulations to the workers, so that a crash or a hang costs one job.
    """
    results = _GroupResults(plan, progress, checkpoint)
    figures: list[Figure] = []
    try:
        groups = results.load_checkpoint()
        worker_groups = [group for group in groups if group[0].is_builtin and executor.workers]
        local_groups = [group for group in groups if group not in worker_groups]
        for index, group in enumerate(local_groups):
            now = time.time()
            group_deadline = now + (deadline - now) / (len(local_groups) - index)
            group_progress = partial(results.report_progress, len(group))
            store = None if group[0].is_builtin else checkpoint
            run = run_stages if isinstance(group[0], StagedCheck) else run_group
            results.add_group(group, *run(group, plan.settings, executor, group_deadline, group_progress, store))
        _run_groups_in_workers(worker_groups, plan.settings, executor, deadline, results)
        if plan.figures and not results.stop_reason:
            with suppress(Exception):  # If a broken estimator raises here, the checks have already reported it.
                figures = plan.figures(plan.settings.seed)
    except KeyboardInterrupt:
        results.stop_reason = StopReason.INTERRUPTED
    except TimeoutError:
        results.stop_reason = StopReason.OUT_OF_TIME
    return Run(_build_document(plan, list(map(results.get_result, plan.checks)), results.stop_reason, figures))


def _run_groups_in_workers(
    groups: list[list[AuditCheck]], settings: Settings, executor: Executor, deadline: float, results: _GroupResults
) -> None:
    settings = settings.model_copy(update={"scheduler": None})  # A dask Client cannot be pickled.
    # The largest groups start first, so that no worker is left with one at the end.
    groups = sorted(groups, key=lambda group: (len(group[0].model.unknown), len(group)), reverse=True)
    futures = {executor.submit(partial(run_group, group, settings, deadline=deadline), None): group for group in groups}
    timeout = None
    if deadline < inf:
        timeout = max(deadline - time.time(), 0) + DEADLINE_GRACE_SECONDS + _RESULT_TRANSFER_SECONDS
    for future in as_completed(futures, timeout):
        group = futures[future]
        try:
            results.add_group(group, *future.result())
        except WorkerError as error:
            reason = f"The worker that ran this check {error.cause}."
            results.add_results([build_empty_result(check, Verdict.ERROR, reason) for check in group])
        results.report_progress(0, 0, group[0].group)


def _build_document(
    plan: Plan, results: list[Result], stop_reason: StopReason | None, figures: Sequence[Figure] = ()
) -> Document:
    replayable = []
    for check, result in zip(plan.checks, results, strict=True):
        replay = plan.format_replay(check, result)
        replayable.append(result.model_copy(update={"replay": replay.command, "replay_keywords": replay.keywords}))
    return Document(
        kind=plan.kind,
        title=plan.title,
        seed=plan.get_seed(),
        settings=plan.dump_settings(),
        provenance=collect_provenance(plan.estimators),
        recipe={"spec": plan.stored_spec.model_dump(mode="json")} if plan.stored_spec else {},
        interrupted=stop_reason,
        results=replayable,
        figures=list(figures),
    )


def _ignore_progress(fraction: float, activity: str) -> None:
    pass


@contextmanager
def _display_progress(in_logs: bool) -> Iterator[Progress]:
    """Display a progress bar on a terminal, and otherwise print lines."""
    console = Console(stderr=True)
    if not console.is_terminal or console.is_jupyter:
        yield _ProgressLog(in_logs)
        return
    columns = BarColumn(), TaskProgressColumn(), TimeRemainingColumn(), TextColumn("{task.description}", markup=False)
    with ProgressBar(*columns, console=console, transient=True, redirect_stdout=False, redirect_stderr=False) as bar:
        task = bar.add_task("starting", total=1)
        yield lambda fraction, activity: bar.update(task, completed=fraction, description=plain(activity))


class _ProgressLog:
    """Prints a line whenever the elapsed time has doubled, and optionally at each quarter of the run."""

    def __init__(self, prints_quarters: bool) -> None:
        self._prints_quarters = prints_quarters
        self._quarter = 0
        self._start_time = time.monotonic()
        self._next_line_seconds: float = _FIRST_LOG_LINE_SECONDS

    def __call__(self, fraction: float, activity: str) -> None:
        elapsed = time.monotonic() - self._start_time
        quarter = int(4 * fraction)
        if elapsed > self._next_line_seconds or (self._prints_quarters and quarter > self._quarter):
            self._quarter = quarter
            self._next_line_seconds = max(2 * elapsed, _FIRST_LOG_LINE_SECONDS)
            remaining = f", about {elapsed * (1 - fraction) / fraction:.0f} s to go" if 0 < fraction < 1 else ""
            print(f"{fraction:.0%} checked{remaining} ({plain(activity)})", file=sys.stderr)
