"""`theory-checks baseline` merges a run into a baseline."""

import pytest

from theory_reports.status import document_status

PASSING_AUDIT = 'test_sound = audit(good, ["equivariant"])'


@pytest.mark.parametrize(
    ("source", "option"),
    [("import no_such_module", "--continue-on-collection-errors"), ("def test_it(): assert False", "-x")],
)
def test_incomplete_pytest_run_is_inconclusive_and_rejected_as_baseline(project, run, source, option):
    project.write_audits(PASSING_AUDIT)
    project.write("test_b.py", source)
    assert (run(option)[0], document_status(project.document)) == (1, 3)
    assert "did not finish cannot go into a baseline" in project.cli("baseline", "baseline.json").output


def test_baseline_update_keeps_deselected_checks(project, run):
    project.write_audits("test_one = audit(np.var)", "test_two = audit(np.var)", PASSING_AUDIT)
    run()
    assert "test_two]: absent -> fail" in project.cli("baseline", "baseline.json").output
    project.configure('baseline = "baseline.json"')
    project.write_audits("test_one = audit(good)", "test_two = audit(np.var)")
    assert run("-k", "one", "--theory-seed=3")[0] == 1
    assert project.cli("baseline").output.splitlines() == [
        "unbiased[test_a.py::test_one]: fail -> pass",
        "equivariant[test_a.py::test_sound]: pass -> removed",
        "baseline.json has 2 checks: 1 from this run, 1 kept.",
    ]
    assert "1 passed, 1 xfailed" in run()[1]
    assert "matches the recorded" in project.cli("replay", "baseline.json", "unbiased[test_a.py::test_two]").output
    project.write("mine.json", "{}")
    assert (project.cli("baseline", "mine.json").exit_code, (project.root / "mine.json").read_text()) == (2, "{}")
