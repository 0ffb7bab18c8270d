"""JUnit XML that agrees with the exit status."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from theory_reports.document import Document, Verdict
from theory_reports.formatting import plain
from theory_reports.overview import Entry, Overview, change_text
from theory_reports.status import Status
from theory_reports.terminal import explain


def render(document: Document) -> str:
    overview = Overview(document)
    root = Element("testsuites")
    suite = SubElement(root, "testsuite", name=plain(document.title))
    for entry in overview.entries:
        case = _case(suite, entry.result.claim, entry.result.id)
        if not entry.passed:
            message = plain(f"{entry.label}: {entry.result.reason}")
            element = SubElement(case, _outcome(entry), type=entry.result.verdict, message=message)
            element.text = explain(entry.result, entry.change)
    for change in overview.changes:
        if change.kind == "disappeared":
            case = _case(suite, "baseline", change.id)
            SubElement(case, "failure", type=change.kind, message=plain(change_text(change)))
    if overview.status == Status.WRONG_CALL:
        SubElement(_case(suite, "run", "selection"), "error", message=overview.status_text)
    counts = {"tests": "testcase", "failures": "*/failure", "errors": "*/error", "skipped": "*/skipped"}
    for name, path in counts.items():
        suite.set(name, str(len(suite.findall(path))))
    for name in ("tests", "failures", "errors"):  # junit-10.xsd does not allow `skipped` on the root.
        root.set(name, suite.attrib[name])
    indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, encoding="unicode")}\n'


def _case(suite: Element, claim: str, name: str) -> Element:
    return SubElement(suite, "testcase", classname=plain(f"theory-checks.{claim}"), name=plain(name))


def _outcome(entry: Entry) -> str:
    """What is waived, known or was never claimed is skipped, as pytest reports an expected failure."""
    if entry.status == Status.HOLDS:
        return "skipped"
    return "error" if entry.result.verdict == Verdict.ERROR else "failure"
