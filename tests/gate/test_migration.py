"""The fixtures were written by released versions. Never regenerate them: they stand for projects' baselines."""

import json
from pathlib import Path

import numpy as np
import pytest

import theory_checks as tc

FORMAT_1 = Path(__file__).with_name("format-1.json")
FORMAT_2 = Path(__file__).with_name("format-2.json")


def contains_all(actual, expected):
    """Later formats may add fields."""
    if isinstance(expected, dict):
        return all(contains_all(actual[key], value) for key, value in expected.items())
    if isinstance(expected, list):
        return all(contains_all(*pair) for pair in zip(actual, expected, strict=True))
    return actual == expected


@pytest.mark.parametrize("file", [FORMAT_1, FORMAT_2], ids=["1", "2"])
def test_old_format_opens_whole(file):
    expected = json.loads(file.read_bytes()) | {"format_version": 3}
    del expected["recipe"]["arguments"]  # test_replay.py checks the spec that they are converted to.
    assert contains_all(tc.load(file).document.model_dump(mode="json"), expected)


def test_format_1_serves_as_baseline(project):
    design = {"model": tc.iid("norm", scale=1), "target": "var", "n": [2, 5], "claims": ["unbiased", "equivariant"]}
    report = tc.audit(np.var, **design, baseline=FORMAT_1, workers=0)
    assert ([change.kind for change in report.document.changes], report.ok) == (["known"], True)


@pytest.mark.parametrize(("offset", "expected"), [(0, "known"), (100, "worse")])
def test_format_2_serves_as_baseline(project, offset, expected):
    def estimate_mean(x):
        if x[0] > 1.5:
            raise ArithmeticError("another wording")
        return x.mean() + offset

    design = {"model": tc.iid("norm"), "target": "mean", "n": 10, "claims": ["unbiased"]}
    report = tc.audit(estimate_mean, **design, baseline=FORMAT_2, workers=0)
    assert [change.kind for change in report.document.changes] == [expected]


def test_failures_become_typed():
    result = tc.load(FORMAT_2)["unbiased"]
    assert [(x.failure_kind, x.exception_type) for x in result.incidents] == [("raised", "ArithmeticError")]
    assert result.probes[0].failure_kind == "raised"


def test_old_messages_are_not_copied_into_new_files(project):
    assert "Zephyrine" in tc.load(FORMAT_2)["unbiased"].reason
    tc.load(FORMAT_2).save("saved")
    assert project.cli("report", str(FORMAT_2), "--out", "rebuilt").exit_code == 0
    assert project.cli("baseline", "baseline.json", "--from", str(FORMAT_2)).exit_code == 0
    assert [x for x in project.root.rglob("*") if x.is_file() and b"Zephyrine" in x.read_bytes()] == []
