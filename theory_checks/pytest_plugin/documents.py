"""Build a test's part of the merged report, consistent with the test's outcome.

This is the only module that uses `wasxfail`, the undocumented attribute of pytest's test reports.
"""

from collections.abc import Callable

import pytest

from theory_checks.errors import StopReason
from theory_checks.gate.waivers import split_id
from theory_checks.recipe import get_origin, record_origins
from theory_reports.document import Document, Result, Verdict, Waiver
from theory_reports.failures import show_messages
from theory_reports.overview import Overview, change_text
from theory_reports.status import Status, document_status
from theory_reports.terminal import explain


def was_interrupted(document: Document) -> bool:
    """Whether a signal stopped the run. A time budget that expires does not stop pytest."""
    return document.interrupted == StopReason.INTERRUPTED


def format_failure(document: Document) -> str:
    """Return the message of a failed test, or an empty string if `document` is ok."""
    overview = Overview(document.resolve_messages(show_messages))
    lines = []
    for entry in overview.entries:
        if entry.status == Status.HOLDS:
            continue
        lines.append(explain(entry.result, entry.change))
        if entry.change:
            lines.append(f"  Baseline: {change_text(entry.change)}")
    lines += [change_text(change) for change in overview.changes if change.kind == "disappeared"]
    return "\n".join(lines)


def build_placeholder(check_id: str, verdict: Verdict, reason: str) -> Document:
    """Return the document of a check that produced no result."""
    claim, subject = split_id(check_id)
    result = Result(id=check_id, claim=claim, subject=subject, verdict=verdict, reason=reason)
    return Document(kind="pytest", title="", seed=None, results=[result])


def rename_checks(document: Document, map_id: Callable[[str], str], replay: str) -> Document:
    results = [
        x.model_copy(update={"id": map_id(x.id), "subject": split_id(map_id(x.id))[1], "replay": replay or x.replay})
        for x in document.results
    ]
    changes = document.changes and [x.model_copy(update={"id": map_id(x.id)}) for x in document.changes]
    origins = {map_id(x.id): get_origin(document, x.id) for x in document.results}
    # An expired time budget shows in the verdicts. It did not stop pytest.
    update = {"results": results, "changes": changes, "figures": [], "interrupted": None}
    return record_origins(document.model_copy(update=update), origins)


def waive_expected_failures(document: Document) -> Document:
    """Waive the failures of a report that a passing test has read, such as a test of a planted defect."""
    waiver = Waiver(reason="The test read this report, and did not fail.", expected=True)
    changes = document.changes and [x for x in document.changes if x.kind in ("known", "improved", "new")]
    return _attach_waiver(document, waiver).model_copy(update={"changes": changes})


def has_xfail_reason(test_report: pytest.TestReport) -> bool:
    """Whether pytest reports the test as xfailed, or as xpassed under a mark that is not strict."""
    return hasattr(test_report, "wasxfail")


def apply_xfail_mark(
    documents: list[Document], item: pytest.Item, call: pytest.CallInfo[None], test_report: pytest.TestReport
) -> list[Document]:
    """Treat an xfail mark as a waiver. As with any waiver, a check that is worse than its baseline fails the test."""
    # Under a strict mark, pytest fails a test that raised no exception.
    is_strict_xpass = test_report.failed and call.excinfo is None and item.get_closest_marker("xfail") is not None
    if is_strict_xpass:
        waiver = Waiver(reason=str(test_report.longrepr), state="unneeded")
        return [_attach_waiver(x, waiver, include_passing=True) for x in documents]
    if test_report.skipped and has_xfail_reason(test_report):
        waiver = Waiver(reason=f"Marked xfail. {test_report.wasxfail}".strip())
        documents = [_attach_waiver(x, waiver) for x in documents]
        if failing := [x for x in documents if document_status(x) != Status.HOLDS]:
            test_report.outcome = "failed"
            test_report.longrepr = "\n".join(map(format_failure, failing))
            del test_report.wasxfail
    return documents


def _attach_waiver(document: Document, waiver: Waiver, include_passing: bool = False) -> Document:
    results = [
        x.result.model_copy(update={"waiver": waiver}) if include_passing or x.status != Status.HOLDS else x.result
        for x in Overview(document).entries
    ]
    return document.model_copy(update={"results": results})
