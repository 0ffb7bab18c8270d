"""Run checks in stages, so that none rests on a piece that an earlier one has refuted."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from itertools import groupby
from typing import cast

from theory_checks.audits.evaluation import ScenarioEvaluator
from theory_checks.audits.runner import run_group
from theory_checks.audits.search import generate_scenarios
from theory_checks.checks import AuditCheck, StagedCheck, build_empty_result
from theory_checks.errors import ModelError, StopReason
from theory_checks.settings import Settings
from theory_checks.simulation.preflight import require_repeatable
from theory_checks.simulation.simulator import Simulator, Store
from theory_checks.simulation.workers.executor import Executor
from theory_reports.document import Result, Verdict

_BLOCKING_VERDICTS = (Verdict.FAIL, Verdict.ERROR)


def run_stages(
    checks: Sequence[AuditCheck],
    settings: Settings,
    executor: Executor,
    deadline: float,
    progress: Callable[[float, str], None],
    store: Store | None,
) -> tuple[list[Result], StopReason | None]:
    """Return the results of `checks`. A prerequisite that was not selected runs too, but has no result."""
    selected = {check.name: cast(StagedCheck, check) for check in checks}
    last = max(selected.values(), key=lambda check: len(check.prerequisites))
    sequence = [selected.get(check.name, check) for check in (*last.prerequisites, last)]
    sequence = [check for check in sequence if check.name in selected or check.stage < last.stage]
    _require_repeatable(sequence[0], settings, executor)
    results: dict[str, Result] = {}
    blocker = None
    stop_reason = None
    for _, members in groupby(sequence, key=lambda check: check.stage):
        stage = list(members)
        stage_results = [build_empty_result(check, Verdict.INCONCLUSIVE, str(stop_reason)) for check in stage]
        if blocker is None and not stop_reason:
            stage_progress = partial(_report_progress, progress, len(results), len(stage), len(sequence))
            stage_results, stop_reason = run_group(stage, settings, executor, deadline, stage_progress, store)
        for check, result in zip(stage, stage_results, strict=True):
            if blocker is not None:
                result = _build_blocked_result(check, blocker, is_reported=blocker.claim in selected)
            elif result.verdict in _BLOCKING_VERDICTS:
                blocker = result
            elif result.verdict == Verdict.NOT_APPLICABLE:
                result = result.model_copy(update={"gated": False})
            results[check.name] = result
    return [results[name] for name in selected], stop_reason


def _require_repeatable(check: AuditCheck, settings: Settings, executor: Executor) -> None:
    """Raise UsageError if the generator ignores `rng`. A generator that raises is reported by the first check."""
    evaluator = ScenarioEvaluator(check, settings, Simulator(executor, settings.call_timeout), scenario_count=1)
    with suppress(ModelError):
        require_repeatable(evaluator.create_context(generate_scenarios(check, settings.seed, 1)[0]))


def _report_progress(
    progress: Callable[[float, str], None],
    done_count: int,
    stage_size: int,
    total_count: int,
    fraction: float,
    activity: str,
) -> None:
    progress((done_count + fraction * stage_size) / total_count, activity)


def _build_blocked_result(check: AuditCheck, blocker: Result, is_reported: bool) -> Result:
    """If the failure is not among the run's results, this result carries its reason and keeps the run from passing."""
    reason = f"It does not apply: it rests on {blocker.claim}, which failed."
    if not is_reported:
        reason += f" {blocker.reason}"
    return build_empty_result(check, Verdict.NOT_APPLICABLE, reason).model_copy(update={"gated": not is_reported})
