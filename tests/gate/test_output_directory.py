"""The output directory holds the last run's report or none, and other files are preserved."""

import gzip
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import theory_checks as tc
from theory_reports import storage

DESIGN = ["--family", "norm()", "--target", "mean", "--n", "5", "--claim", "unbiased", "--workers", "0"]
PASSING_AUDIT = 'test_sound = audit(good, ["equivariant"])'


@pytest.fixture(scope="module")
def passing_report():
    return tc.audit(np.mean, model=tc.iid("norm"), target="mean", n=5, claims=["unbiased"], workers=0)


def list_output_files():
    """List the output directory, without the archived report."""
    return sorted(name for name in os.listdir("theory-report") if "previous" not in name)


@pytest.mark.parametrize(
    "arguments",
    [
        ["audit", "no_such_module:mean", *DESIGN],
        ["audit", "--no-such-option"],
        ["verify", "--points", "many"],
        ["verify", "--baseline", "missing.json"],
        ["summarize", "missing.csv", "--estimate"],
    ],
    ids=" ".join,
)
def test_usage_error_leaves_no_stale_report(project, passing_report, arguments):
    passing_report.save("theory-report")
    project.write("theory-report/notes.txt", "mine")
    assert (project.cli(*arguments).exit_code, list_output_files()) == (2, ["notes.txt"])


def test_invalid_config_leaves_no_stale_report(project, passing_report):
    passing_report.save("theory-report")
    project.write("inner/pyproject.toml", '[tool.theory-checks]\nout = "../theory-report"\nsede = 1')
    os.chdir("inner")
    assert project.cli("verify").exit_code == 2
    os.chdir(project.root)
    assert list_output_files() == []


def test_killed_run_leaves_no_stale_report(project, passing_report):
    passing_report.save("theory-report")
    project.write("dying.py", "import os\nos._exit(9)")
    finished = subprocess.run([sys.executable, "-m", "theory_checks", "audit", "dying:mean", *DESIGN], timeout=300)
    assert (finished.returncode, list_output_files()) == (9, [])


@pytest.mark.parametrize(
    ("file", "arguments"), [("test_a.py", []), ("conftest.py", []), ("unused.py", ["--no-such-option"])]
)
def test_pytest_startup_error_leaves_no_stale_report(project, run, file, arguments):
    project.write_audits(PASSING_AUDIT)
    assert run()[0] == 0
    project.write(file, "import no_such_module")
    assert (run(*arguments)[0] != 0, list_output_files()) == (True, [])


def test_run_without_checks_preserves_report(project, run, passing_report):
    passing_report.save("theory-report")
    project.write("test_a.py", "def test_it(): pass")
    assert (run()[0], project.cli("audit", "--help").exit_code, project.document) == (0, 0, passing_report.document)
    project.write_audits(PASSING_AUDIT)
    assert (run("--collect-only")[0], project.document) == (0, passing_report.document)


@pytest.mark.parametrize(
    ("setting", "arguments"),
    [
        ("", ["verify", "--baseline", "theory-report"]),
        ("", ["verify", "--baselin=theory-report/results.json"]),
        ('baseline = "theory-report/results.json"', ["verify", "--no-config"]),
        ('baseline = "theory-report/results.json"', ["summarize", "x.csv", "--estimate", "b", "--true", "0"]),
    ],
)
def test_baseline_in_output_directory_is_preserved(project, passing_report, setting, arguments):
    project.configure(setting)
    passing_report.save("theory-report")
    assert (project.cli(*arguments).exit_code, list_output_files()) == (2, ["results.json"])


def test_pytest_preserves_baseline_in_output_directory(project, run):
    project.write_audits(PASSING_AUDIT)
    run()
    status, output = run("--theory-baseline", "theory-report")
    assert (status, "overwrite its baseline" in output, list_output_files()) == (4, True, ["results.json"])


@pytest.mark.parametrize("name", ["results.json", "summary.md", "junit.xml"])
def test_user_file_with_report_name_is_rejected_before_run(project, run, passing_report, name):
    user_content = '{"format_version": 1, "three days": "of simulation"}'
    project.write(f"theory-report/{name}", user_content)
    project.write("loud.py", "open('imported', 'w').close()")
    result = project.cli("audit", "loud:mean", *DESIGN)
    assert (result.exit_code, "not written by theory-checks" in result.output) == (2, True)
    with pytest.raises(tc.UsageError, match=name):
        passing_report.save("theory-report")
    project.write_audits("test_it = audit(lambda x: open('imported', 'w').close())")
    assert run()[0] != 0
    assert (list_output_files(), (project.root / "theory-report" / name).read_text()) == ([name], user_content)
    assert not os.path.exists("imported")


def test_report_command_does_not_mix_two_runs(project, passing_report):
    passing_report.save("theory-report")
    storage.save(passing_report.document.model_copy(update={"title": "Another"}), "other")
    assert [project.cli("report", "other", "--out", x).exit_code for x in ("theory-report", "other")] == [2, 0]


def test_previous_results_are_archived_until_replaced(project, run, passing_report):
    project.write_audits(PASSING_AUDIT)
    project.write("test_unrelated.py", "def test_addition(): assert 1 + 1 == 2")
    assert run("test_a.py")[0] == 0
    expected = project.document
    assert run("test_unrelated.py")[0] == 0
    assert project.cli("audit", "numpy:mean", "--cliam", "unbiased").exit_code == 2
    assert list_output_files() == []
    assert storage.load("theory-report/previous-results.json") == expected
    passing_report.save("theory-report")
    assert sorted(os.listdir("theory-report")) == ["junit.xml", "results.json", "summary.md"]


@pytest.mark.parametrize("name", ["results.json", "replications.csv.gz"])
def test_user_copy_with_archive_name_is_preserved(project, passing_report, name):
    storage.save(passing_report.document, "theory-report", [b"b\n1\n"])
    expected = (project.root / "theory-report" / name).read_bytes()
    user_file = project.root / "theory-report" / f"previous-{name}"
    user_file.write_bytes(expected)
    for _ in range(3):
        storage.save(passing_report.document.model_copy(update={"title": "New"}), "theory-report", [b"b\n2\n"])
    assert user_file.read_bytes() == expected


def test_archived_results_used_as_baseline_are_preserved(project, passing_report):
    passing_report.save("theory-report")
    project.cli("audit", "--no-such-option")
    assert (
        project.cli("audit", "numpy:mean", *DESIGN, "--baseline", "theory-report/previous-results.json").exit_code == 0
    )
    assert storage.load("theory-report/previous-results.json") == passing_report.document


def test_checkpoint_is_deleted_only_after_report_is_written(project, monkeypatch):
    monkeypatch.setattr("theory_checks.running.checkpoint._SECONDS_BETWEEN_WRITES", 0)
    project.write("estimators.py", "def mean(x): return x.mean()")
    arguments = ["audit", "estimators:mean", *DESIGN]

    def raise_disk_full(path, content):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(storage, "write_atomically", raise_disk_full)
        assert project.cli(*arguments).exit_code == 2
    assert project.cli(*arguments, "--resume").exit_code == 0
    assert project.document.resumed
    assert list_output_files() == ["junit.xml", "results.json", "summary.md"]


def test_replications_file_is_replaced_with_its_report(project, passing_report):
    storage.save(passing_report.document, "theory-report", [b"b\n1\n"])
    table = project.root / "theory-report/replications.csv.gz"
    result = project.cli("summarize", str(table), "--estimate", "b", "--true", "0")
    assert ("replace its input" in result.output, gzip.decompress(table.read_bytes())) == (True, b"b\n1\n")
    passing_report.save("theory-report")
    assert not table.exists()
    table.write_bytes(gzip.compress(b"mine"))
    passing_report.save("theory-report")
    with pytest.raises(FileExistsError):
        storage.save(passing_report.document, "theory-report", [b"b\n1\n"])
    assert gzip.decompress(table.read_bytes()) == b"mine"


def test_concurrent_saves_do_not_interleave(project, passing_report, monkeypatch):
    write, first_file_written, finished = storage.write_atomically, threading.Event(), threading.Event()

    def write_and_wait(path, content):
        write(path, content)
        if not first_file_written.is_set():
            first_file_written.set()
            finished.wait(0.5)

    monkeypatch.setattr(storage, "write_atomically", write_and_wait)
    with ThreadPoolExecutor() as pool:
        first = pool.submit(passing_report.save, "theory-report")
        first_file_written.wait()
        storage.save(passing_report.document.model_copy(update={"title": "Second"}), "theory-report")
        finished.set()
        first.result()
    assert ["Second" in (project.root / "theory-report" / name).read_text() for name in list_output_files()] == [
        True
    ] * 3
