"""pytest runs inside this process, which spares the imports, except where the test is about processes."""

import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import theory_checks as tc

BIASED = "unbiased[test_a.py::test_biased]"


def run_in_subprocess(*words):
    done = subprocess.run([sys.executable, "-m", "pytest", *words], capture_output=True, text=True, timeout=300)
    return done.returncode, done.stdout + done.stderr


def get_verdicts(project):
    return {result.id: result.verdict for result in project.document.results}


def test_each_claim_is_a_test_that_can_be_selected(project, run):
    project.write("pyproject.toml", '[tool.pytest.ini_options]\nfilterwarnings = ["error"]\nmarkers = ["slow"]')
    project.write_audits(
        'test_biased = audit(np.var, ["unbiased", "equivariant"])',
        'test_heavy = pytest.mark.slow(audit(lambda x: x[0], model=tc.iid("cauchy"), target="median", max_calls=1000))',
        'test_skipped = pytest.mark.skipif(True, reason="r")(pytest.mark.slow(audit(np.var)))',
        "def test_ordinary(): pass",
    )
    status, output = run("--import-mode=importlib")
    assert (status, "2 failed, 2 passed, 1 skipped" in output) == (1, True)
    assert "FAILED test_a.py::test_heavy[unbiased]" in output
    assert list(get_verdicts(project).values()) == ["fail", "pass", "inconclusive"]
    assert str(project.root) not in (project.root / "theory-report/results.json").read_text()
    biased = project.document.results[0]
    assert "matches the recorded result exactly" in project.cli("replay", "theory-report", BIASED).output
    for selection in (["--lf", "-k", "not heavy"], shlex.split(biased.replay)[1:]):
        assert "1 failed" in run(*selection)[1]
        assert project.document.results == [biased]
    assert "1 passed, 4 deselected" in run("-m", "theory and not slow", "-k", "equivariant")[1]


def test_deleted_checks_have_disappeared_and_deselected_ones_have_not(project, run):
    project.write_audits("test_biased = audit(np.var)", 'test_good = audit(good, ["equivariant"])')
    project.write_audits('test_other = audit(good, ["equivariant"])', file="test_b.py")
    assert run()[0] == 1
    project.keep_baseline()
    project.configure('baseline = "baseline.json"')
    status, output = run("--lf", "--theory-seed=5")
    assert (status, "1 xfailed" in output) == (0, True)
    assert [run(*words)[0] for words in (["-k", "good"], ["test_b.py"], ["test_a.py::test_good"])] == [0, 0, 0]
    project.write("test_a.py", "")
    (project.root / "test_b.py").unlink()
    status, output = run()
    assert (status, output.count("Disappeared: "), f"Disappeared: {BIASED}" in output) == (1, 3, True)


def test_a_waiver_is_an_expected_failure_until_its_audit_is_deleted(project, run):
    project.configure(f'waivers = [{{id = "{BIASED}", reason = "By design."}}]')
    project.write_audits("test_biased = audit(np.var)")
    status, output = run()
    assert (status, "fail, waived: By design." in output) == (0, True)
    project.write_audits("def test_ordinary(): pass")
    status, output = run()
    assert (status, f"A waiver matches no check: {BIASED}" in output) == (1, True)


def test_a_result_that_goes_missing_fails_the_run(project, run):
    project.write_audits("test_biased = audit(np.var)")
    project.write("conftest.py", "def pytest_runtest_protocol():\n    return True")
    status, output = run()
    assert (status, f"No result: {BIASED}" in output, get_verdicts(project)) == (1, True, {BIASED: "error"})


def test_the_report_says_when_a_file_could_not_be_collected(project, run):
    project.write_audits('test_good = audit(good, ["equivariant"])')
    project.write("test_b.py", "import no_such_module")
    assert run("--continue-on-collection-errors")[0] == 1
    assert "could not collect" in project.document.interrupted


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("test_survey = audit(np.var, None)", "a survey, which cannot fail"),
        ("class TestVariance: test_it = audit(np.var)", "not in a class"),
        ("test_pair = audit(np.var, ['coverage'])", "needs the interval"),
    ],
)
def test_an_audit_that_could_not_gate_is_refused(project, run, line, message):
    project.write_audits(line)
    status, output = run()
    assert status != 0
    assert message in output


@pytest.mark.parametrize("option", ["--theory-seed=x", "--theory-profile=fast", "--theory-baseline=missing.json"])
def test_a_wrong_option_is_a_usage_error(run, option):
    assert run(option)[0] == pytest.ExitCode.USAGE_ERROR


def test_xdist_keeps_groups_together_and_changes_no_result(project, run):
    claims = '["unbiased", "equivariant", "agrees"], reference=good'
    project.write_audits(
        *(f"test_{name} = audit(good, {claims})" for name in "abc"),
        "test_biased = audit(np.var, workers=None)",
        'test_crash = audit(lambda x: os._exit(3), ["equivariant"], workers=2)',
    )
    status, output = run_in_subprocess("-n", "2", "-v", "--theory-seed=random")
    assert (status, "2 failed, 9 passed" in output) == (1, True), output
    for name in "abc":
        assert len({x.split()[0] for x in output.splitlines() if f"PASSED test_a.py::test_{name}[" in x}) == 1
    spread = project.document
    run(f"--theory-seed={spread.seed}")
    assert project.document.results == spread.results


def test_a_lost_worker_fails_the_run(project):
    project.write_audits("test_biased = audit(lambda x: os._exit(0))")
    status, output = run_in_subprocess("-n", "1", "--max-worker-restart=0")
    assert (status, f"No result: {BIASED}" in output, get_verdicts(project)) == (1, True, {BIASED: "error"})


def test_an_unrelated_run_imports_nothing_heavy_and_writes_nothing(project):
    check = "assert not {'numpy', 'pydantic', 'theory_checks.checks'} & set(sys.modules)"
    project.write(
        "test_a.py", f"import sys\ndef test_light(request):\n    request.config.option.theory_out\n    {check}"
    )
    status, output = run_in_subprocess("-p", "no:xdist")
    assert (status, "= theory-checks =" in output, Path("theory-report").exists()) == (0, False, False)


def test_the_theorems_give_the_numbers_of_verify(project, run):
    project.write("test_a.py", "from theory_checks.pytest_plugin import Theorems\ntest_theorems = Theorems(points=2)")
    names = [f"{x}[normal]" for x in ("mean-unbiased", "variance-unbiased")]
    assert run(*(f"test_a.py::test_theorems[{name}]" for name in names))[0] == 0
    assert project.document.results == [tc.verify(k=name, points=2, workers=0).results[0] for name in names]
