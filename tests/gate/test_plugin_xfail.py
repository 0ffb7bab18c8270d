"""An xfail mark acts as a waiver."""

import pytest

from theory_reports.overview import Overview
from theory_reports.status import document_status

PASSING_AUDIT = 'audit(good, ["equivariant"])'


def get_labels(project):
    return {entry.result.id: entry.label for entry in Overview(project.document).entries}


@pytest.mark.parametrize(
    "form", ["test_it = {}({})", "@{}\n    def test_it(): assert {}.run()"], ids=["declared", "call"]
)
@pytest.mark.parametrize(
    ("strict", "audit", "status", "label"),
    [
        (True, "audit(np.var)", 0, "fail, waived"),
        (False, PASSING_AUDIT, 0, "pass"),
        (True, PASSING_AUDIT, 1, "pass, waiver unneeded"),
    ],
)
def test_xfail_outcome_matches_report(project, run, form, strict, audit, status, label):
    project.write_audits(form.format(f"pytest.mark.xfail(reason='Soon.', strict={strict})", audit))
    assert (run()[0], document_status(project.document), *get_labels(project).values()) == (status, status, label)


@pytest.mark.parametrize("mark", ["", "pytest.mark.xfail"])
def test_waived_check_fails_when_worse_than_baseline(project, run, mark):
    project.configure("" if mark else 'waivers = [{id = "unbiased[test_a.py::test_it]", reason = "By design."}]')
    project.write_audits(f"test_it = {mark}(audit(np.var))")
    assert run()[0] == 0
    project.keep_baseline()
    assert run("--theory-baseline=baseline.json")[0] == 0
    project.write_audits(f"test_it = {mark}(audit(lambda x: np.var(x) / 4))")
    status, output = run("--theory-baseline=baseline.json")
    assert (status, "1 failed" in output, "1 waived check got worse" in output) == (1, True, True)
    assert 'failures="1"' in (project.root / "theory-report/junit.xml").read_text()
