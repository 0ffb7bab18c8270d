"""Collection of audits declared at the top of a test module."""

import subprocess
import sys

import pytest

from theory_reports.overview import Overview

PASSING_AUDIT = 'audit(good, ["equivariant"])'


def get_labels(project):
    return {entry.result.id: entry.label for entry in Overview(project.document).entries}


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (f"test_it = pytest.mark.usefixtures('tmp_path')({PASSING_AUDIT})", "mark usefixtures does not apply"),
        (
            f"pytestmark = pytest.mark.usefixtures('tmp_path'); test_it = {PASSING_AUDIT}",
            "mark usefixtures does not apply",
        ),
        (f"test_it = pytest.mark.parametrize('n', [1])([{PASSING_AUDIT}])", "mark parametrize does not apply"),
        (f"test_it = pytest.mark.filterwarnings('error')({PASSING_AUDIT})", "mark filterwarnings does not apply"),
        ("test_it = audit(np.var).run()", "Write tc.Audit"),
        ("test_all = (audit(f) for f in [np.var])", "generator is not collected"),
        ("test_all = [audit(np.var), 3]", "mixes audits"),
        ("test_all = {audit(np.var), audit(good)}", "names that differ"),
        (
            "@pytest.fixture(scope='module')\n    def report(): audit(np.var).run()\n    def test_it(report): pass",
            "Counterexample: n=2",
        ),
    ],
)
def test_unsupported_declaration_is_an_error(project, run, source, message):
    project.write_audits(source)
    status, output = run()
    assert status != 0
    assert message in output


def test_declaration_supports_several_subjects(project, run):
    project.write_audits(
        "import dataclasses, theory_checks.api",
        "class Pair(theory_checks.api.Declaration):",
        "    def plan(self, **settings):",
        "        one, other = (audit(f).plan(**settings) for f in (good, np.var))",
        "        return dataclasses.replace(one, checks=[*one.checks, *other.checks])",
        "test_pair = Pair(None, None, {})",
    )
    assert "FAILED test_a.py::test_pair[var-unbiased]" in run()[1]
    ids = [f"unbiased[test_a.py::test_pair/{name}]" for name in ("good", "var")]
    assert get_labels(project) == dict(zip(ids, ["pass", "fail"], strict=True))
    assert "matches the recorded" in project.cli("replay", "theory-report", ids[1], "--workers", "0").output


def test_audit_in_dict_is_selectable_and_replayable(project, run):
    project.write("pytest.ini", "[pytest]\nfilterwarnings = error")
    project.write_audits("test_all = {'good': audit(good), 'a::b': audit(np.var)}")
    assert "1 failed" in run("test_a.py::test_all[a::b-unbiased]")[1]
    # Apart, because pytest warns only of a plugin that is imported and not yet rewritten.
    arguments = ["-m", "theory_checks", "replay", "theory-report", "unbiased[test_a.py::test_all[a::b]]"]
    process = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, timeout=300)
    assert (process.returncode, process.stderr) == (1, "")
    assert process.stdout.endswith("It matches the recorded result exactly.\n")
    assert not (project.root / ".hypothesis").exists()
