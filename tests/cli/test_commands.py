"""The command line, in a folder that has its own estimators.py and reports.py."""

import json
import os
import shlex
import subprocess
import sys

import pytest

ESTIMATORS = """
import numpy as np

def divisor_n(x):
    return np.mean((x - x.mean()) ** 2)

def trimmed(x, cut):
    return np.sort(x)[cut:-cut].mean()
"""


@pytest.fixture
def tool(tmp_path):
    (tmp_path / "estimators.py").write_text(ESTIMATORS)
    (tmp_path / "reports.py").write_text("raise SystemExit('not ours')")

    def run(*arguments, **environment):
        command = [sys.executable, "-m", "theory_checks", *arguments]
        return subprocess.run(
            command, cwd=tmp_path, capture_output=True, text=True, env=os.environ | environment, timeout=300
        )

    return run


def results(folder):
    return json.loads((folder / "results.json").read_text(encoding="utf-8"))["results"]


def test_a_failure_is_explained_and_its_command_repeats_it(tool, tmp_path):
    use = f"sample_variance={tmp_path}/estimators.py:divisor_n"
    done = tool("verify", "-k", "variance-unbiased[normal] or mean-unbiased[normal]", "--use", use, "--seed", "5")
    [failed] = results(tmp_path / "theory-report")
    assert done.returncode == 1
    assert failed["counterexample"] == {"n": 2, "parameters": {"loc": 0.0, "scale": 1.0}}
    assert "where it should be 1" in failed["reason"] and failed["replay"] in done.stdout
    assert not any(str(tmp_path) in x.read_text(encoding="utf-8") for x in (tmp_path / "theory-report").iterdir())

    again = tool(*shlex.split(failed["replay"])[1:], "--out", "again", "--workers", "1", PYTHONIOENCODING="ascii")
    assert again.returncode == 1 and results(tmp_path / "again") == [failed]

    page = (tmp_path / "again/report.html").read_bytes()
    assert tool("report", "again/results.json", "--out", "rebuilt").returncode == 0
    assert (tmp_path / "rebuilt/report.html").read_bytes() == page


@pytest.mark.parametrize(
    ("family", "claim", "status"),
    [("t(df=5, loc=-1..1)", "unbiased", 0), ("uniform(loc=0..1)", "attains-bound", 3)],
)
def test_the_exit_status_of_an_audit(tool, family, claim, status):
    options = ["--family", family, "--target", "median", "--kwarg", "cut=2", "--n", "9..11", "--points", "1"]
    assert tool("audit", "estimators:trimmed", *options, "--claim", claim).returncode == status


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("verify -k nothing", "Nothing matches"),
        ("verify --use sample_varience=estimators:divisor_n", "Did you mean 'sample_variance'"),
        ("verify --use sample_variance=estimators:divisor_n -k mean-unbiased", "calls your sample_variance"),
        ("verify --use sample_variance=estimators:divisorn", "Did you mean 'divisor_n'"),
        ("verify --out estimators.py/report", "is a file"),
        ("report estimators.py", "estimators.py"),
    ],
)
def test_a_wrong_call_exits_with_2(tool, arguments, message):
    done = tool(*arguments.split())
    assert done.returncode == 2 and message in done.stderr and "Traceback" not in done.stderr


def test_list_shows_every_kind_of_name(tool):
    listing = tool("list").stdout
    assert all(name in listing for name in ("mle-invariance", "gamma_mle", "no-worse"))


def test_help_loads_no_numerical_library(tool):
    done = tool("--help", PYTHONPROFILEIMPORTTIME="1")
    assert "summarize" in done.stdout and "numpy" not in done.stderr and "pydantic" not in done.stderr
