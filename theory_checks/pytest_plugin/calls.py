"""Track the calls that a test makes itself, such as `tc.audit`, and attach results to pytest's test reports.

No heavy package is imported until there is such a call.
"""

from collections.abc import Callable, Generator
from dataclasses import replace
from functools import partial
from itertools import count
from typing import Any

import pytest

from theory_checks.api import Host, get_host, use_host
from theory_checks.pytest_plugin.collection import Collection
lazy from theory_checks.api import Declaration
lazy from theory_checks.checks import Plan
lazy from theory_checks.gate.gate import Gate
lazy from theory_checks.gate.waivers import split_id
lazy from theory_checks.pytest_plugin import documents
lazy from theory_checks.report import Report
lazy from theory_reports.document import Document, Verdict

_NOT_RUN_MESSAGE = (
    "This test declares claims and never runs them. Assert on .run(), or declare them at the top of the module."
)
_UNREAD_MESSAGE = (
    "A claim does not hold, and nothing read its report. If that is expected, write `assert not report.ok`."
)


class CallTracker(Host):
    """The host of one test, or of one fixture that several tests share."""

    def __init__(self, collection: Collection, node: str, item: pytest.Item | None = None) -> None:
        self.collection = collection
        self.node = node
        self.item = item
        self.pending_declarations: list[Declaration] = []
        self.reports: list[tuple[Report, Document]] = []
        """Each report, with its document as it goes into the merged report."""
        self.started_ids: list[str] = []
        """The check ids of a run that has returned no report, as when it raises UsageError."""
        self.has_failed = False

    @property
    def is_used(self) -> bool:
        return bool(self.pending_declarations or self.started_ids or self.reports)

    def register_declaration(self, declaration: Declaration) -> None:
        self.pending_declarations.append(declaration)

    def prepare_run(self, declaration: Declaration) -> tuple[Plan, Gate]:
        self.pending_declarations = [x for x in self.pending_declarations if x is not declaration]
        project = self.collection.project
        settings = project.override_settings(declaration.settings)
        if declaration.baseline is None:
            is_quick = project.gate.config.is_quick(settings.get("profile"))
            gate = replace(project.gate, is_baseline_explicit=False, is_quick=is_quick)
        else:
            gate = Gate.load(declaration.baseline, settings, project.output_directory)
        self.collection.archive_report_once()
        plan = declaration.plan(**settings)
        self.started_ids = [check.id for check in plan.checks]
        return plan, replace(gate, alias=self._create_id_mapper(self.started_ids))

    def finish_run(self, report: Report) -> Report:
        document = report.marked_document
        self.started_ids = []
        command = self.collection.format_command(self.item, document.seed) if self.item else ""
        map_id = self._create_id_mapper([x.id for x in document.results])
        self.reports.append((report, documents.rename_checks(document, map_id, command)))
        if documents.was_interrupted(document):
            if self.item:
                self.collection.record_interrupted(self.item.nodeid, [x for _, x in self.reports])
            raise KeyboardInterrupt
        return report

    def fail_if_ignored(self) -> None:
        """Fail if a declaration was never run, or if a report is not ok and was never read."""
        if self.item and self.pending_declarations:
            pytest.fail(_NOT_RUN_MESSAGE, pytrace=False)
        if any(not report and not report.was_read for report, _ in self.reports):
            pytest.fail(_UNREAD_MESSAGE if self.item else f"{_UNREAD_MESSAGE}\n{self.format_failures()}", pytrace=False)

    def format_failures(self) -> str:
        messages = (documents.format_failure(document) for _, document in self.reports)
        return "\n".join(filter(None, messages))

    def build_documents(self, test_report: pytest.TestReport) -> list[Document]:
        """Return the test's part of the merged report. A failure is expected if the test read it and did not fail."""
        self.has_failed |= test_report.failed  # A subtest has a test report of its own.
        accepts_failures = not self.has_failed and not documents.has_xfail_reason(test_report)
        parts = []
        for report, document in self.reports:
            if report and not any(x.gated for x in document.results):
                continue
            is_expected = report.was_read and accepts_failures
            parts.append(documents.waive_expected_failures(document) if is_expected else document)
        if test_report.failed:
            pending_ids = [check.id for x in self.pending_declarations for check in x.plan().checks]
            check_ids = list(dict.fromkeys([*self.started_ids, *pending_ids]))
            for check_id in map(self._create_id_mapper(check_ids), check_ids):
                parts.append(documents.build_placeholder(check_id, Verdict.ERROR, "The test gave it no result."))
        return parts

    def _create_id_mapper(self, check_ids: list[str]) -> Callable[[str], str]:
        """Return a function from a check's id to its unique id in the merged report, which includes the test's name."""
        used_ids = {result.id for _, document in self.reports for result in document.results}
        mappers = (partial(_qualify_id, self.node, call_number) for call_number in count(1))
        return next(mapper for mapper in mappers if used_ids.isdisjoint(map(mapper, check_ids)))


def _qualify_id(node: str, call_number: int, check_id: str) -> str:
    claim, subject = split_id(check_id)
    suffix = f"#{call_number}" if call_number > 1 else ""
    return f"{claim}[{node}/{subject}{suffix}]"


_TRACKER_KEY = pytest.StashKey[CallTracker]()


class CallHooks:
    """Installs a `CallTracker` around each test and each shared fixture."""

    def __init__(self, collection: Collection) -> None:
        self.collection = collection

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None]:
        tracker = CallTracker(self.collection, self.collection.get_node_name(item), item)
        item.stash[_TRACKER_KEY] = tracker
        try:
            with use_host(_select_host(item)):
                return (yield)
        finally:
            tracker.pending_declarations.clear()  # A fixture may provide audits that only other tests run.

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None]:
        with use_host(_select_host(item)):
            yield
        item.stash[_TRACKER_KEY].fail_if_ignored()

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any, request: Any) -> Generator[None, Any, Any]:
        """A shared fixture's reports belong to no single test, and any of its tests may read them."""
        if fixturedef.scope == "function" or not isinstance(get_host(), CallTracker):
            return (yield)
        tracker = CallTracker(self.collection, fixturedef.argname)
        request.addfinalizer(tracker.fail_if_ignored)
        with use_host(tracker):
            return (yield)

    # The outermost wrapper, so that it receives the test report after pytest has applied xfail.
    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: pytest.CallInfo[None]) -> Generator[None, Any, Any]:
        test_report = yield
        if _TRACKER_KEY not in item.stash:
            return test_report
        if call.when == "teardown":
            del item.stash[_TRACKER_KEY]
        elif call.when == "call" or not test_report.passed:
            _attach_documents(item, call, test_report)
        return test_report


def _select_host(item: pytest.Item) -> Host:
    return Host() if item.get_closest_marker("no_theory") else item.stash[_TRACKER_KEY]


def _attach_documents(item: pytest.Item, call: pytest.CallInfo[None], test_report: Any) -> None:
    tracker = item.stash[_TRACKER_KEY]
    item_document = getattr(item, "theory_document", None)
    if not (item_document or tracker.is_used):
        return
    if test_report.failed and hasattr(test_report.longrepr, "addsection") and (text := tracker.format_failures()):
        test_report.longrepr.addsection("theory-checks", text)
    parts = [item_document] if item_document else tracker.build_documents(test_report)
    parts = documents.apply_xfail_mark(parts, item, call, test_report)
    # JSON strings, because xdist drops a whole test report if it cannot serialize one value.
    test_report.theory_documents = [part.model_dump_json() for part in parts]
