import importlib
import os
import sqlite3
import subprocess
import sys
import textwrap
from contextlib import closing

import numpy as np
import pytest
from click.testing import CliRunner

import theory_checks as tc
from theory_checks.cli import main
from theory_checks.errors import UsageError
from theory_checks.running import checkpoint, runner

DESIGN = {"model": tc.iid("norm", loc=[0, 1]), "target": "mean", "n": 10, "claims": ["unbiased"], "workers": 0}
COMMAND = ["audit", "study:mean", "--family", "norm(loc=0..1)", "--target", "mean", "--n", "10", "--claim", "unbiased"]
COMMAND += ["--points", "3"]

# The environment is the one place where a test can count calls and plant a change unseen by the fingerprint.
CALL_COUNTER = """
import os

def count():
    calls = int(os.environ["CALLS"]) + 1
    os.environ["CALLS"] = str(calls)
    if calls == int(os.environ["STOP_AT"]):
        raise KeyboardInterrupt
    if calls == -int(os.environ["STOP_AT"]):
        os.kill(os.getpid(), 9)
"""
STUDY = """
import os, warnings
import helper, call_counter

def estimator(shift):
    def mean(x):
        import late
        call_counter.count()
        if x[0] > 2:
            warnings.warn("a large first value")
        return helper.centre(x) + shift + float(os.environ.get("DRIFT", 0)) * x[0] / 100
    return mean

def generate(rng, n, loc):
    return rng.normal(loc, size=n)

mean = estimator(0)
"""
HELPER = "TRIM = 0\ndef centre(x):\n    return x[TRIM:].mean()"


class Workspace:
    """A user's directory. Each run imports it anew, as a new process would."""

    def __init__(self, directory, capsys):
        self.directory, self.capsys = directory, capsys
        files = {"call_counter": CALL_COUNTER, "study": STUDY, "helper": HELPER, "late": "import later", "later": ""}
        for name, text in files.items():
            (directory / f"{name}.py").write_text(text)

    def unload_modules(self):
        for file in self.directory.glob("*.py"):
            sys.modules.pop(file.stem, None)
        importlib.invalidate_caches()

    def prepare(self, stop_at=0):
        self.unload_modules()
        os.environ |= {"CALLS": "0", "STOP_AT": str(stop_at)}
        return importlib.import_module("study")

    def audit(self, stop_at=0, design=lambda study: {}, **changes):
        study = self.prepare(stop_at)
        report = tc.audit(**{"estimator": study.mean, "resume": "saved"} | DESIGN | design(study) | changes)
        self.calls, self.said = int(os.environ["CALLS"]), self.capsys.readouterr().err
        return report

    def edit(self, name, old, new):
        file = self.directory / f"{name}.py"
        assert old in file.read_text()
        file.write_text(file.read_text().replace(old, new))

    @property
    def journals(self):
        return list(self.directory.glob("*/resume-*"))


@pytest.fixture
def workspace(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    for name in ("CALLS", "STOP_AT", "DRIFT"):
        monkeypatch.setenv(name, "0")
    workspace = Workspace(tmp_path, capsys)
    yield workspace
    workspace.unload_modules()


def generated(study):
    return {"model": tc.model(study.generate, loc=1), "target": lambda loc: loc}


@pytest.mark.parametrize(
    "design",
    [
        lambda study: {},
        generated,
        lambda study: {"claims": ["unbiased", "equivariant", "agrees"], "reference": np.mean},
        lambda study: {"estimator": study.estimator(0.5), "model": tc.iid("norm", loc=(0, 1)), "points": 3},
    ],
    ids=["iid", "generated", "several claims", "refuted"],
)
def test_twice_interrupted_it_gives_the_uninterrupted_results_without_starting_again(workspace, design):
    uninterrupted, whole = workspace.audit(design=design, resume=None), workspace.calls
    for _ in range(2):
        assert workspace.audit(stop_at=whole // 3, design=design).document.interrupted
        assert "To continue, repeat the call" in workspace.said
    resumed = workspace.audit(design=design)
    for ours, theirs in zip(resumed.results, uninterrupted.results, strict=True):
        assert dict(ours) == dict(theirs)
    assert workspace.calls < whole
    assert "Resuming" in workspace.said and "afresh" not in workspace.said
    resumed.save(workspace.directory / "out")
    assert not workspace.journals
    assert "saved" not in resumed.document.settings.values()


def test_the_time_budget_and_the_workers_may_change(workspace):
    workspace.audit(stop_at=300, time_budget=500)
    resumed = workspace.audit(workers=2)
    assert "Resuming" in workspace.said and "afresh" not in workspace.said
    assert resumed.results == workspace.audit(resume=None).results


def install(workspace):
    (workspace.directory / "library-2.0.dist-info").mkdir()
    (workspace.directory / "library-2.0.dist-info" / "RECORD").write_text("library.py,,")


CHANGES = {
    "estimator": lambda workspace: workspace.edit("study", "x[0] > 2", "x[0] > 9"),
    "helper module": lambda workspace: workspace.edit("helper", "TRIM = 0", "TRIM = 0 * 1"),
    "module that a late import imports": lambda workspace: workspace.edit("later", "", "LIMIT = 1"),
    "closure": lambda workspace: {"design": lambda study: generated(study) | {"estimator": study.estimator(1e-300)}},
    "module's state": lambda workspace: {
        "design": lambda study: setattr(study.helper, "TRIM", False) or generated(study)
    },
    "generator": lambda workspace: workspace.edit("study", "normal(loc, size", "normal(loc, 1, size"),
    "target": lambda workspace: {"target": lambda loc: loc + 0},
    "seed": lambda workspace: {"seed": 1},
    "tolerance": lambda workspace: {"tolerance": 0.004},
    "libraries": install,
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_nothing_is_reused_after_a_change_even_one_that_a_recheck_would_miss(workspace, change):
    workspace.audit(stop_at=300, design=generated)
    workspace.audit(**{"design": generated, "stop_at": 1} | (change(workspace) or {}))
    assert "Starting afresh: the code, the settings or the libraries have changed" in workspace.said
    assert "Resuming" not in workspace.said


def test_a_change_outside_the_code_is_caught_by_the_recheck(workspace):
    workspace.audit(stop_at=300)
    os.environ["DRIFT"] = "1"
    resumed = workspace.audit()
    assert "no longer gives the results that were saved" in workspace.said
    assert resumed.results == workspace.audit(resume=None).results


def truncate(path):
    os.truncate(path, path.stat().st_size // 2)


def flip_a_bit(path):
    with closing(sqlite3.connect(path)) as database, database:
        row, data = database.execute("SELECT rowid, data FROM entries ORDER BY length(data) DESC").fetchone()
        damaged = bytearray(data)
        damaged[-250] ^= 1
        database.execute("UPDATE entries SET data = ? WHERE rowid = ?", [damaged, row])


@pytest.mark.parametrize("damage", [truncate, flip_a_bit, lambda path: path.write_text("not a database")])
def test_a_damaged_checkpoint_costs_only_time(workspace, damage):
    workspace.audit(stop_at=300)
    damage(*workspace.journals)
    resumed = workspace.audit()
    assert "damaged" in workspace.said
    assert resumed.results == workspace.audit(resume=None).results


def test_the_command_line_resumes_after_kill_9_in_another_process(workspace):
    workspace.prepare()
    CliRunner().invoke(main, [*COMMAND, "--workers", "0", "--out", "unbroken"])
    whole = int(os.environ["CALLS"])
    script = """
        import os
        from theory_checks.cli import main
        from theory_checks.running import checkpoint
        checkpoint._SECONDS_BETWEEN_WRITES = 0
        try:
            main()
        finally:
            print(os.environ["CALLS"])
    """

    def run(stop_at, *options):
        workspace.prepare(stop_at)
        command = [sys.executable, "-c", textwrap.dedent(script), *COMMAND, "--workers", "0", *options]
        return subprocess.run(command, capture_output=True, text=True)

    assert run(-whole + 1).returncode == -9
    resumed = run(0, "--resume")
    assert "Resuming" in resumed.stderr
    assert int(resumed.stdout.split()[-1]) < 0.7 * whole
    assert tc.load("theory-report").results == tc.load("unbroken").results
    assert not workspace.journals


def test_forgetting_the_flag_neither_reuses_nor_destroys_the_saved_work(workspace):
    def run(stop_at, *options):
        workspace.prepare(stop_at)
        return CliRunner().invoke(main, [*COMMAND, "--workers", "0", *options]).stderr

    assert "repeat the command with --resume" in run(300)
    [first] = workspace.journals
    saved = first.read_bytes()
    assert "Starting afresh. --resume would continue" in run(10)
    assert first.read_bytes() == saved


def test_finished_groups_of_theorems_are_not_run_again(workspace, monkeypatch):
    selection = {"k": "mean-unbiased[normal] or mean-unbiased[poisson]", "workers": 0, "points": 3}
    uninterrupted, started, run_group = tc.verify(**selection), [], runner.run_group

    def interrupt_the_second(group, *arguments):
        started.append(group[0].group)
        if len(started) == 2:
            raise KeyboardInterrupt
        return run_group(group, *arguments)

    monkeypatch.setattr(runner, "run_group", interrupt_the_second)
    assert not tc.verify(**selection, resume="saved").ok
    assert tc.verify(**selection, resume="saved").results == uninterrupted.results
    assert started[2:] == [started[1]]


def test_a_quick_run_or_a_wrong_call_writes_nothing(workspace, monkeypatch):
    monkeypatch.setattr(checkpoint, "_SECONDS_BETWEEN_WRITES", 600)
    assert workspace.audit().ok
    with pytest.raises(UsageError):
        workspace.audit(estimator=lambda x: (1.0, 2.0))
    assert not (workspace.directory / "saved").exists()


def test_what_cannot_be_fingerprinted_is_never_saved(workspace):
    with closing(sqlite3.connect(":memory:")) as connection:
        workspace.audit(stop_at=300, design=lambda study: {"estimator": lambda x: connection and study.mean(x)})
    assert "cannot be resumed" in workspace.said and "Connection" in workspace.said
    assert not workspace.journals


def test_a_full_disk_does_not_stop_the_run(workspace, monkeypatch):
    def full(path, entries):
        raise sqlite3.OperationalError("database or disk is full")

    monkeypatch.setattr(checkpoint, "_SECONDS_BETWEEN_WRITES", 0)
    monkeypatch.setattr(checkpoint.resume_file, "append", full)
    assert workspace.audit().ok
    assert workspace.said.count("no longer saved") == 1


def test_resume_must_be_a_directory(workspace):
    for given in ("study.py", True):
        with pytest.raises(UsageError, match="resume"):
            workspace.audit(resume=given)
