"""The exit status of a run, from its results."""

from enum import IntEnum

from theory_reports.document import Change, Document, Result, Verdict


class Status(IntEnum):
    """The exit status of a run."""

    HOLDS = 0
    REFUTED = 1
    WRONG_CALL = 2
    UNDECIDED = 3


def result_status(result: Result, change: Change | None = None) -> Status:
    """The status that this result alone would give, allowing for its waiver and the baseline."""
    if result.waiver:
        is_worse = change is not None and change.kind == "worse"
        return Status.HOLDS if result.waiver.state == "active" and not is_worse else Status.REFUTED
    if result.verdict == Verdict.PASS or (change and change.kind == "known"):
        return Status.HOLDS
    if result.verdict == Verdict.ERROR:
        return Status.REFUTED
    if not result.gated:
        return Status.HOLDS
    return Status.REFUTED if result.verdict == Verdict.FAIL else Status.UNDECIDED


def document_status(document: Document) -> Status:
    changes = {change.id: change for change in document.changes or []}
    statuses = {result_status(result, changes.get(result.id)) for result in document.results}
    if Status.REFUTED in statuses or any(change.kind == "disappeared" for change in changes.values()):
        return Status.REFUTED
    return max(statuses, default=Status.WRONG_CALL)
