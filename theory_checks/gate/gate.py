"""Apply a project's waivers and baseline to a run."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

from theory_checks.errors import UsageError
from theory_checks.gate.config import Config, find_config
from theory_checks.gate.output_directory import build_baseline_overwrite_error, format_path
from theory_checks.gate.waivers import (
    apply_waiver,
    belongs_in_baseline,
    build_orphan_result,
    has_misspelled_claim,
    is_theorem_id,
    split_id,
)
from theory_checks.recipe import Origin, get_origin, record_origins
from theory_reports import storage
from theory_reports.document import Change, Document, Point, Result, Verdict
from theory_reports.failures import publish_messages
from theory_reports.output_directory import protect_input
lazy from theory_checks.checks import Check, Plan
lazy from theory_checks.gate.baseline import BaselineComparison, classify_new_check
lazy from theory_checks.gate.remeasuring import RefutingSamples
lazy from theory_checks.settings import Settings
lazy from theory_checks.simulation.jobs import compute_sample_digest
lazy from theory_checks.simulation.workers.executor import Executor


@dataclass(frozen=True)
class Gate:
    """A project's waivers and baseline. The simulation code is imported lazily, since xdist's controller needs none."""

    config: Config = field(default_factory=Config)
    baseline: Document | None = None
    is_baseline_explicit: bool = False
    """The baseline was passed to this run, and is not the whole project's."""
    is_quick: bool = False
    """The run evaluates fewer points than the project's own profile."""
    alias: Callable[[str], str] = str
    """Maps a check's id to its id in pytest's merged report, which a waiver or the baseline may also use."""

    @classmethod
    def load(cls, baseline: Any, settings: Mapping[str, Any], output_directory: Path | None = None) -> Gate:
        """`baseline` is a results file, its directory or a `Report`. `settings` are as for `resolve_settings`."""
        config = settings.get("config") or find_config()
        source = config.baseline if baseline is None else baseline
        document = getattr(source, "marked_document", None)
        if document is None and source is not None:
            document = _load_baseline(source, output_directory)
        return cls(config, document, baseline is not None, config.is_quick(settings.get("profile")))

    def prepare_plan(self, plan: Plan) -> Plan:
        """Return `plan` with the baseline's counterexamples as its first points."""
        checks = [check.add_first_points(self._get_baseline_points(check.id)) for check in plan.checks]
        return replace(plan, checks=checks, configured=self.config != Config())

    def annotate_results(self, plan: Plan, document: Document, executor: Executor) -> Document:
        """Return the document of a prepared plan, with each result's origin, waiver and change from the baseline."""
        today = datetime.now(UTC).date()
        results = []
        changes = []
        origins = {}
        for check, result in zip(plan.checks, document.results, strict=True):
            origins[check.id] = _build_origin(check, result, document, plan.settings, executor)
            is_unfinished = document.interrupted and result.verdict == Verdict.INCONCLUSIVE
            if not is_unfinished:
                if change := self._compare_with_baseline(check, result, document, plan.settings, executor):
                    changes.append(change)
                waiver = self._get_entry(self.config.waivers, check.id)
                if waiver and result.gated:
                    result = apply_waiver(waiver, result, today, self.is_quick)
            results.append(result)
        update = {"results": results, "changes": None if self.baseline is None else changes}
        document = record_origins(document.model_copy(update=update), origins)
        return document.resolve_messages(publish_messages) if plan.settings.save_messages else document

    def add_checks_missing_from(self, plan: Plan, document: Document) -> Document:
        """Add the checks that the baseline or a waiver names, that belong to `plan`, and that it no longer has."""
        existing_ids = plan.deselected | {x.id for x in plan.checks}
        subjects = {x.subject for x in plan.checks}

        def is_removed_theorem(check_id: str) -> bool:
            return plan.kind == "verify" and "::" not in check_id and is_theorem_id(check_id)

        def has_disappeared(check_id: str) -> bool:
            if check_id in existing_ids:
                return False
            if plan.kind in ("verify", "survey"):
                return is_removed_theorem(check_id)
            if self.is_baseline_explicit:
                return True
            # The project's baseline may also hold the checks of other estimators.
            return (
                split_id(check_id)[1] in subjects
                and plan.kind not in ("study", "summarize")
                and not is_theorem_id(check_id)
            )

        def is_orphaned(check_id: str) -> bool:
            if check_id in existing_ids:
                return False
            return is_removed_theorem(check_id) or has_misspelled_claim(check_id, existing_ids)

        return self.add_missing_checks(document, has_disappeared, is_orphaned)

    def add_missing_checks(
        self, document: Document, has_disappeared: Callable[[str], bool], is_orphaned: Callable[[str], bool]
    ) -> Document:
        """Add a change for each baseline check that `has_disappeared`, and a result for each orphaned waiver."""
        orphans = [build_orphan_result(waiver) for waiver in self.config.waivers.values() if is_orphaned(waiver.id)]
        disappeared = [Change(id=x, kind="disappeared") for x in self._baseline_results if has_disappeared(x)]
        changes = document.changes if self.baseline is None else [*(document.changes or []), *disappeared]
        return document.model_copy(update={"results": [*document.results, *orphans], "changes": changes})

    def _compare_with_baseline(
        self, check: Check, result: Result, document: Document, settings: Settings, executor: Executor
    ) -> Change | None:
        if self.baseline is None:
            return None
        old = self._get_entry(self._baseline_results, check.id)
        if old is None:
            return classify_new_check(result)
        origin = get_origin(self.baseline, old.id)
        samples = None
        if not document.interrupted:  # An interrupted or timed-out run starts no further simulation.
            samples = RefutingSamples.from_result(old, origin.seed, check, settings, executor)
        same_libraries = self.baseline.provenance.versions == document.provenance.versions
        comparison = BaselineComparison(old, origin, result, settings.seed, samples, same_libraries)
        return comparison.classify_change(is_waived=self._get_entry(self.config.waivers, check.id) is not None)

    @cached_property
    def _baseline_results(self) -> dict[str, Result]:
        return {x.id: x for x in self.baseline.results if belongs_in_baseline(x)} if self.baseline else {}

    def _get_entry[Entry](self, entries: Mapping[str, Entry], check_id: str) -> Entry | None:
        return entries.get(self.alias(check_id), entries.get(check_id))

    def _get_baseline_points(self, check_id: str) -> list[Point]:
        old = self._get_entry(self._baseline_results, check_id)
        if old is None:
            return []
        point = old.counterexample or (old.sample and old.sample.point)
        return [point] if point else []


def _build_origin(check: Check, result: Result, document: Document, settings: Settings, executor: Executor) -> Origin:
    sample_digest = None
    if not document.interrupted and (samples := check.find_deciding_samples(result, settings.seed)):
        probe, stream = samples
        sample_digest = compute_sample_digest(stream, probe.replications, executor, settings.call_timeout)
    return Origin(
        seed=document.seed,
        settings=document.settings,
        first_points=tuple(point.record() for point in check.first_points),
        draws=sample_digest,
    )


def _load_baseline(path: str | PathLike[str], output_directory: Path | None) -> Document:
    resolved = Path(path).resolve()
    if output_directory and resolved in (output_directory.resolve(), (output_directory / storage.RESULTS).resolve()):
        raise build_baseline_overwrite_error(path)
    protect_input(Path(path))
    relative_path = format_path(path)  # An error message then has no absolute path.
    try:
        return storage.load(relative_path if Path(relative_path).resolve() == resolved else path)
    except storage.ResultsFileError as error:
        raise UsageError(f"Bad baseline. {error}") from None
