"""`cache=`: a rerun equals a fresh study, and makes only the fits that are missing or out of date."""

import importlib
import os
import sqlite3
import subprocess
import sys
from collections import Counter
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import theory_checks as tc

METHODS = """
import warnings
import numpy as np

TRIM = np.array([1])

def log_call(name):
    with open("calls.log", "a") as file:
        file.write(name + "\\n")

def generate(rng, n, shift):
    return rng.choice(np.loadtxt(f"population-{shift}.txt"), n) + rng.normal(shift, size=n)

def generate_normal(rng, n, shift):
    return rng.normal(shift, size=n)

def mean(x):
    log_call("mean")
    return x.mean()

def trimmed(x):
    log_call("trimmed")
    return np.sort(x)[TRIM[0] :].mean()

def fragile(x):
    log_call("fragile")
    if x[0] > 1.5:
        raise ValueError("too large")
    if x[0] < -1:
        warnings.warn("too small")
    return x[0]

def weighted(x):
    log_call("weighted")
    return x @ np.loadtxt("weights" + str(len(x)) + ".txt")

def drifting(x):
    import os
    return x.mean() + float(os.environ["DRIFT"])

def crashing(x):
    import os
    log_call("crashing")
    return os._exit(1) if 1.95 < x[0] < 2.05 else x[0]

def interrupted(x):
    log_call("interrupted")
    import os
    if os.environ["DRIFT"] == "stop" and os.path.getsize("calls.log") > 300 * len("interrupted "):
        raise KeyboardInterrupt
    return x.mean()
"""


class Project:
    """A user's directory. Each run imports its module anew, as a new process would."""

    def run_study(self, names="mean trimmed", shifts=(0, 1), generator="generate_normal", prepare=None, **changes):
        sys.modules.pop("cached_methods", None)
        importlib.invalidate_caches()
        module = importlib.import_module("cached_methods")
        methods = {name: getattr(module, name) for name in names.split()}
        if prepare:
            methods = prepare(module) or methods
        Path("calls.log").write_text("")
        model = tc.model(getattr(module, generator))
        arguments = {"n": 5, "target": "shift", "replications": 200, "cache": "fits", "workers": 0}
        report = tc.study(methods, model=model, scenarios=[{"shift": x} for x in shifts], **arguments | changes)
        self.calls = Counter(Path("calls.log").read_text().split())
        return report

    def rerun_study(self, **arguments):
        """Return the calls of a cached run, after checking that it equals a fresh one."""
        actual = self.run_study(**arguments)
        calls = self.calls
        expected = self.run_study(**arguments | {"cache": None, "resume": None})
        pd.testing.assert_frame_equal(actual.replications(), expected.replications(), check_exact=True)
        assert actual.results == expected.results
        return calls

    def edit_module(self, old, new):
        Path("cached_methods.py").write_text(METHODS.replace(old, new))


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setenv("DRIFT", "0")
    Path("cached_methods.py").write_text(METHODS)
    yield Project()
    sys.modules.pop("cached_methods", None)


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize(
    ("changes", "missing_count"),
    [({}, 0), ({"names": "fragile mean trimmed"}, 400), ({"shifts": (2, 1, 0)}, 400), ({"replications": 300}, 400)],
)
def test_a_rerun_makes_at_most_a_tenth_more_calls_than_are_missing(project, workers, changes, missing_count):
    project.run_study()
    assert missing_count <= project.rerun_study(workers=workers, **changes).total() <= 1.1 * missing_count


def test_fewer_replications_and_another_truth_need_no_fits(project):
    project.run_study(target=lambda shift: shift)
    assert not project.rerun_study(replications=50, target=lambda shift: shift + 1)


def call_through_module(module):
    return {"mean": lambda x: module.mean(x), "trimmed": lambda x: module.trimmed(x)}


@pytest.mark.parametrize("prepare", [None, call_through_module])
@pytest.mark.parametrize(("old", "new"), [("TRIM[0] :", "TRIM[0] : -1"), ("array([1])", "array([2])")])
def test_only_the_method_whose_code_or_global_data_changed_is_fitted_again(project, prepare, old, new):
    project.run_study(prepare=prepare)
    project.edit_module(old, new)
    calls = project.rerun_study(prepare=prepare)
    assert calls["trimmed"] >= 400 and calls["mean"] <= 4


def test_a_changed_generator_or_seed_reuses_nothing(project):
    project.run_study()
    assert project.rerun_study(seed=1)["mean"] == 400
    project.edit_module("return rng.normal(shift,", "return rng.normal(shift, 1 + (shift > 5),")
    assert project.rerun_study()["mean"] == 400


@pytest.mark.parametrize("workers", [0, 1])
def test_one_changed_value_in_a_data_file_gives_no_stale_fit(project, workers):
    for shift in (0, 1):
        np.savetxt(f"population-{shift}.txt", np.arange(300))
    np.savetxt("weights5.txt", np.ones(5))
    design = {"names": "weighted", "generator": "generate", "replications": 60, "workers": workers}
    project.run_study(**design)
    project.run_study(**design)
    assert not project.calls
    np.savetxt("population-1.txt", [*range(299), 1e6])
    assert project.rerun_study(**design)["weighted"] >= 120
    np.savetxt("weights5.txt", np.arange(5))
    assert project.rerun_study(**design)["weighted"] >= 120


def test_a_changed_environment_variable_is_caught_by_a_repeated_fit(project, capsys):
    project.run_study("drifting")
    os.environ["DRIFT"] = "1"
    project.rerun_study(names="drifting")
    assert "drifting no longer gives the results" in capsys.readouterr().err
    assert project.run_study("drifting").document.resumed == "400 fits come from the cache."


def test_messages_come_back_although_they_are_not_saved(project):
    project.run_study("fragile")
    assert project.rerun_study(names="fragile")["fragile"] == 2
    assert not any(b"too " in path.read_bytes() for path in Path("fits").iterdir())


def test_fits_after_a_crash_are_reused(project):
    assert project.run_study("crashing", workers=1).replications().failure.count() > 1
    assert project.rerun_study(names="crashing", workers=1)["crashing"] < 60


def move_block(path):
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("UPDATE entries SET start = 1 WHERE rowid = 1")


@pytest.mark.parametrize(
    "damage", [move_block, lambda x: os.truncate(x, 6000), lambda x: x.write_text("not a database")]
)
def test_a_damaged_file_is_rebuilt(project, damage, capsys):
    project.run_study()
    damage(*Path("fits").iterdir())
    project.rerun_study()
    assert "damaged" in capsys.readouterr().err
    assert not project.rerun_study()


def test_two_processes_share_a_cache(project):
    script = """
import sys, cached_methods, theory_checks as tc
from theory_checks.running import checkpoint
checkpoint._SECONDS_BETWEEN_WRITES = 0
methods = {name: getattr(cached_methods, name) for name in sys.argv[1:]}
model = tc.model(cached_methods.generate_normal)
tc.study(methods, model=model, scenarios=[{"shift": 0}, {"shift": 1}], n=5, target="shift", cache="fits", workers=0)
"""
    runs = [subprocess.Popen([sys.executable, "-B", "-c", script, "mean", *names]) for names in ([], ["trimmed"])]
    assert [run.wait() for run in runs] == [0, 0]
    assert not project.rerun_study()


def test_overlapping_files_are_combined(project):
    project.run_study(replications=120, cache="other")
    project.run_study("mean", replications=200)
    for path in Path("other").iterdir():
        path.move_into("fits")
    calls = project.rerun_study()
    assert calls["mean"] <= 1 and 160 <= calls["trimmed"] <= 170


@pytest.mark.parametrize("store", [{}, {"cache": None, "resume": "fits"}])
def test_an_interrupted_study_continues(project, store):
    os.environ["DRIFT"] = "stop"
    assert project.run_study("interrupted", **store).document.interrupted
    os.environ["DRIFT"] = "0"
    assert project.rerun_study(names="interrupted", **store).total() < 400
    project.run_study("interrupted", **store).save("out")
    assert any(Path("fits").iterdir()) == (not store)
