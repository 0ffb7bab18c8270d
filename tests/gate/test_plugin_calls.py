"""A call inside a test gives pytest and the merged report the same outcome."""

import shlex

import pytest

from theory_reports.overview import Overview
from theory_reports.status import document_status

PASSING_AUDIT = 'audit(good, ["equivariant"])'
TABLE = "pd.DataFrame({'b': np.random.default_rng(0).normal(1, 1, 2000)})"


def get_labels(project):
    return {entry.result.id: entry.label for entry in Overview(project.document).entries}


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("def test_it(): assert audit(np.var).run()", "Counterexample: n=2"),
        ("def test_it(): assert audit(np.var).run().ok", "Counterexample: n=2"),
        ("def test_it(): audit(np.var).run()", "nothing read its report"),
        ("def test_it(): print(audit(np.var).run() or 0)", "nothing read its report"),
        ("def test_it(): audit(np.var).run(); pytest.skip()", "1 of 2 checks failed"),
        ("def test_it(): assert audit(np.var).run()['unbiased']", "Counterexample: n=2"),
        ("def test_it(): assert all(audit(np.var).run().results)", "Counterexample: n=2"),
        ("def test_it(tmp_path): audit(np.var).run().save(tmp_path)", "nothing read its report"),
        (
            "def test_it(): import pickle; r = audit(np.var).run(); r.to_frame(); r.chart_names(); r._repr_html_(); "
            "pickle.dumps(r); assert 'unbiased' in r",
            "nothing read its report",
        ),
        ("def test_it(): audit(np.var)", "never runs them"),
        ("def test_it(): audit(np.var, ['coverage']).run()", "needs the interval"),
        (
            "def test_it(): tc.verify(use={'sample_variance': np.var}, k='variance-unbiased[normal]', workers=0)",
            "variance-unbiased[test_a.py::test_it/normal]: fail",
        ),
        (
            f"def test_it(): import pandas as pd; tc.summarize({TABLE}, estimate='b', true=0, claims='unbiased')",
            "nothing read its report",
        ),
        (
            "import unittest\n    class TestIt(unittest.TestCase):\n        def test_it(self): audit(np.var).run()",
            "unbiased[test_a.py::TestIt::test_it/var]: fail",
        ),
        ("@pytest.fixture\n    def report(): audit(np.var).run()\n    def test_it(report): pass", "nothing read"),
        ("test_all = [audit(np.var)]", "FAILED test_a.py::test_all[0-unbiased]"),
        ("test_all = {'a': (audit(np.var),)}", "FAILED test_a.py::test_all[a-0-unbiased]"),
        ("testvar = audit(np.var)", "FAILED test_a.py::testvar[unbiased]"),
    ],
)
def test_false_claim_fails_pytest_and_report(project, run, source, message):
    project.write("pytest.ini", "[pytest]\nfilterwarnings = error")
    project.write_audits(f"test_sound = {PASSING_AUDIT}", source)
    status, output = run()
    assert (status, document_status(project.document)) == (1, 1)
    assert message in output


def test_expected_failure_is_waived_and_excluded_from_baseline(project, run):
    project.write_audits(
        "test_data = [1, {'a': 2}]",
        "def test_planted(): assert not audit(np.var).run().ok",
        f"def test_twice(): assert {PASSING_AUDIT}.run() and {PASSING_AUDIT}.run()['equivariant[good]']",
        "@pytest.mark.no_theory\n    def test_apart(): assert audit(np.var).run().document.seed == 0",
    )
    assert run("--theory-seed=7")[0] == 0
    assert (project.document.seed, document_status(project.document)) == (7, 0)
    assert get_labels(project) == {
        "unbiased[test_a.py::test_planted/var]": "fail, waived",
        "equivariant[test_a.py::test_twice/good]": "pass",
        "equivariant[test_a.py::test_twice/good#2]": "pass",
    }
    project.keep_baseline()
    assert run("--theory-baseline=baseline.json")[0] == 0


@pytest.mark.parametrize("form", ["test_it = {}", "def test_it(): {}.run()"], ids=["declared", "call"])
def test_interrupted_audit_keeps_partial_results(project, run, form):
    project.write_audits(
        "def estimate_variance(x):",
        "    if len(x) > 100: raise KeyboardInterrupt",
        "    return x.var() + 5",
        form.format("audit(estimate_variance, ['unbiased', 'consistent'])"),
    )
    assert run()[0] == pytest.ExitCode.INTERRUPTED
    assert [result.verdict for result in project.document.results] == ["fail", "inconclusive"]
    assert project.document.interrupted


def test_call_in_test_uses_waivers_and_baseline(project, run):
    test = "@pytest.mark.parametrize('k', {})\n    def test_it(k): assert audit(np.var).run()"
    project.write_audits(test.format([1, 2]))
    project.configure('waivers = [{id = "unbiased[test_a.py::test_it[1]/var]", reason = "By design."}]')
    assert "1 failed, 1 passed" in run()[1]
    project.keep_baseline()
    command = project.cli("replay", "baseline.json", "unbiased[test_a.py::test_it[2]/var]").output
    assert "1 failed" in run(*shlex.split(command.partition("repeat it: pytest")[2]))[1]
    project.configure('baseline = "baseline.json"')
    assert [run(*arguments)[0] for arguments in ([], ["-k", "2"], ["test_a.py::test_it[1]"])] == [0, 0, 0]
    for source in (test.format([1]), test.format([1, 2]).replace("assert", "assert k == 2 or")):
        project.write_audits(source)
        status, output = run()
        assert (status, output.count("Disappeared: ")) == (1, 1)
