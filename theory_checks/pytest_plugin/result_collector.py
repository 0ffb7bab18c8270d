"""Collect the results of every test, add the missing checks, and write the merged report.

Under xdist this runs only in the controller. No heavy package is imported unless there is a report to write.
"""

import os
from collections.abc import Generator
from contextlib import ExitStack
from typing import Any, NamedTuple

import pytest

from theory_checks.errors import UsageError
from theory_checks.gate.config import read_unvalidated_config
from theory_checks.gate.output_directory import build_write_error, format_path
from theory_checks.pytest_plugin.collection import CHANNEL_KEY, SEED_KEY, Collection
from theory_checks.pytest_plugin.project import archive_pytest_report, is_informational_run
lazy from theory_checks.gate.merging import merge_documents
lazy from theory_checks.gate.waivers import is_orphan, is_theorem_id, split_id
lazy from theory_checks.pytest_plugin.documents import build_placeholder
lazy from theory_checks.pytest_plugin.scheduling import adapt_scheduler, open_worker_channel
lazy from theory_checks.recipe import get_origin
lazy from theory_checks.simulation.workers.executor import interrupt_on_sigterm
lazy from theory_reports import storage
lazy from theory_reports.document import Document, Verdict
lazy from theory_reports.failures import show_messages
lazy from theory_reports.formatting import plain
lazy from theory_reports.overview import Overview, change_text, tally
lazy from theory_reports.status import Status, document_status

_NOT_RUN_REASON = "pytest stopped before this check ran."
_NO_RESULT_REASON = "This check gave no result: its worker was lost, or the call was refused. See pytest's output."
_COLLECTION_ERROR_REASON = "pytest could not collect some files, so any checks in them are missing here."
_STOPPED_REASON = "pytest did not finish every test, so any checks in the rest are missing here."
_MAX_SUMMARY_LINES = 20


class SummaryLine(NamedTuple):
    text: str
    fails_run: bool


class ResultCollector:
    def __init__(self, collection: Collection) -> None:
        self.collection = collection
        self.config = collection.config
        self.manifest = collection.manifest
        self.documents: dict[str, list[str]] = {}
        """Each test's results as JSON, by pytest's node id."""
        self.skipped_nodes: set[str] = set()
        self.passed_nodes: set[str] = set()
        self.has_collection_error = False
        self.is_stopped = False
        self.summary: list[SummaryLine] = []

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self) -> None:
        """Reject an invalid option before any worker starts."""
        try:
            archive_pytest_report(self.config, self.config.option)
            if any(value for name, value in vars(self.config.option).items() if name.startswith("theory_")):
                self.collection.project  # noqa: B018
        except UsageError as error:
            raise pytest.UsageError(str(error)) from None

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        """xdist's controller collects nothing, so each worker sends it a manifest just before its list of tests."""
        node.workerinput[CHANNEL_KEY] = open_worker_channel(node, self.manifest.update)
        node.workerinput[SEED_KEY] = self.collection.random_seed

    @pytest.hookimpl(optionalhook=True, wrapper=True)
    def pytest_xdist_make_scheduler(self, config: pytest.Config, log: Any) -> Generator[None, Any, Any]:
        scheduler = yield
        return adapt_scheduler(scheduler, config, log, self.manifest)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        self.has_collection_error |= report.failed

    def pytest_runtest_logstart(self) -> None:
        if self.manifest["selected"] or self.documents:
            stack = ExitStack()
            self.config.add_cleanup(stack.close)
            stack.enter_context(interrupt_on_sigterm())

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when == "call" and report.passed:
            self.passed_nodes.add(report.nodeid)
        # When a test crashes its worker, xdist's report of it has none of the usual phases.
        is_crash = report.when not in ("setup", "call", "teardown")
        self.is_stopped |= is_crash and report.nodeid not in self.manifest["selected"]
        if documents := getattr(report, "theory_documents", None):
            self.documents[report.nodeid] = documents
        elif report.skipped and report.when == "setup":
            self.skipped_nodes.add(report.nodeid)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if is_informational_run(self.config.option):
            return
        self.documents = self.manifest["interrupted"] | self.documents
        if not (self.manifest["selected"] or self.documents or self._has_baseline_or_waivers()):
            return
        is_aborted = session.exitstatus in (pytest.ExitCode.INTERRUPTED, pytest.ExitCode.INTERNAL_ERROR)
        self.is_stopped |= is_aborted or bool(session.shouldfail or session.shouldstop)
        try:
            self.summary = self._write_report()
        except UsageError as error:
            self.summary = [SummaryLine(str(error), fails_run=True)]
        has_no_failure = session.exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED)
        if has_no_failure and any(line.fails_run for line in self.summary):
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self.summary:
            terminalreporter.section("theory-checks")
        for line in self.summary:
            terminalreporter.line(line.text, red=line.fails_run, bold=line.fails_run)

    def _has_baseline_or_waivers(self) -> bool:
        """Their checks are reported as missing even if the last audit has been deleted."""
        configured_keys = read_unvalidated_config(self.config.rootpath).keys()
        return bool(self.config.option.theory_baseline or configured_keys & {"baseline", "waivers"})

    def _write_report(self) -> list[SummaryLine]:
        """Write the merged report, and return its summary for the terminal."""
        project = self.collection.project
        documents, ids_without_result = self._load_documents()
        document = _merge_test_documents(documents)
        finder = _MissingCheckFinder(self.collection, self.passed_nodes, {x.id for x in document.results})
        document = project.gate.add_missing_checks(document, finder.has_disappeared, finder.is_orphaned)
        if not document.results and not document.changes:
            return []
        if self.has_collection_error:
            document = _mark_incomplete(document, _COLLECTION_ERROR_REASON)
        elif self.is_stopped:
            document = _mark_incomplete(document, _STOPPED_REASON)
        try:
            storage.save(document, project.output_directory)
        except OSError as error:
            raise build_write_error(project.output_directory, error) from error
        lines = _build_summary(document.resolve_messages(show_messages), ids_without_result)
        lines.append(SummaryLine(f"Report: {format_path(project.output_directory / 'report.html')}", fails_run=False))
        return [SummaryLine(plain(line.text), line.fails_run) for line in lines]

    def _load_documents(self) -> tuple[list[Document], list[str]]:
        """Return the documents of every test, and the ids of the checks that should have had a result and have none."""
        selected = self.manifest["selected"]
        documents: list[Document] = []
        ids_without_result = []
        for node_id in [*selected, *sorted(self.documents.keys() - selected.keys())]:
            if node_id in self.documents:
                documents += map(Document.model_validate_json, self.documents[node_id])
            elif node_id not in self.skipped_nodes:
                check_id, _ = selected[node_id]
                if self.is_stopped:
                    documents.append(_build_unfinished_document(check_id, Verdict.INCONCLUSIVE, _NOT_RUN_REASON))
                else:
                    documents.append(_build_unfinished_document(check_id, Verdict.ERROR, _NO_RESULT_REASON))
                    ids_without_result.append(check_id)
        return documents, ids_without_result


class _MissingCheckFinder:
    """Finds the checks that no longer exist. One that was deselected by -k, --lf or a path still exists."""

    def __init__(self, collection: Collection, passed_nodes: set[str], reported_ids: set[str]) -> None:
        self.manifest = collection.manifest
        self.root_directory = collection.config.rootpath
        self.baseline = collection.project.gate.baseline
        self.passed_nodes = passed_nodes
        self.existing_ids = reported_ids | self.manifest["declared"].keys()

    def has_disappeared(self, check_id: str) -> bool:
        assert self.baseline is not None
        node = get_origin(self.baseline, check_id).node
        return self._was_deleted(check_id, node) if node else self.is_orphaned(check_id)

    def is_orphaned(self, check_id: str) -> bool:
        _, subject = split_id(check_id)
        return self._was_deleted(check_id, subject) if "::" in subject else self._is_unknown_theorem(check_id)

    def _was_deleted(self, check_id: str, node: str) -> bool:
        if check_id in self.existing_ids:
            return False
        # A call inside a test function was deleted if the test passed without making it.
        if tests := [x for x in self.manifest["tests"] if node.startswith((f"{x}/", f"{x}[", f"{x}::"))]:
            return max(tests, key=len) in self.passed_nodes
        file = node.partition("::")[0]
        return file in self.manifest["imported_files"] or not os.path.exists(self.root_directory / file)

    def _is_unknown_theorem(self, check_id: str) -> bool:
        """An id without a test's name is a theorem's, or else that of an audit that runs outside pytest."""
        declared = self.manifest["declared"]
        if check_id in declared or all("::" in name for name in declared):
            return False
        return is_theorem_id(check_id)


def _build_unfinished_document(check_id: str, verdict: Verdict, reason: str) -> Document:
    return build_placeholder(check_id, verdict, reason).model_copy(update={"interrupted": reason})


def _merge_test_documents(documents: list[Document]) -> Document:
    merged = merge_documents(documents or [Document(kind="pytest", title="", seed=None, results=[])])
    recipe = {"origins": merged.recipe["origins"]}
    return merged.model_copy(update={"kind": "pytest", "title": "The claims checked by pytest", "recipe": recipe})


def _mark_incomplete(document: Document, reason: str) -> Document:
    """If every check that ran holds, an inconclusive result is added so that the document is not ok."""
    results = list(document.results)
    if document_status(document) == Status.HOLDS:
        results += build_placeholder("complete[pytest]", Verdict.INCONCLUSIVE, reason).results
    return document.model_copy(update={"results": results, "interrupted": reason})


def _build_summary(document: Document, ids_without_result: list[str]) -> list[SummaryLine]:
    overview = Overview(document)
    lines = [SummaryLine(f"No result: {check_id}", fails_run=True) for check_id in ids_without_result]
    for result in filter(is_orphan, document.results):
        lines.append(SummaryLine(f"A waiver matches no check: {result.id}", fails_run=True))
    for change in overview.changes:
        if change.kind not in ("known", "new"):
            lines.append(SummaryLine(change_text(change), fails_run=change.kind == "disappeared"))
    lines.sort(key=lambda line: not line.fails_run)
    if (omitted_count := len(lines) - _MAX_SUMMARY_LINES) > 0:
        lines[_MAX_SUMMARY_LINES:] = [SummaryLine(f"The report has {omitted_count} more.", fails_run=False)]
    seed = "" if document.seed is None else f"seed {document.seed}"
    totals = " | ".join(filter(None, [overview.status_text, tally(overview.entries), seed]))
    return [*lines, SummaryLine(totals, fails_run=overview.status not in (Status.HOLDS, Status.WRONG_CALL))]
