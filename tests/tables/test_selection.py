"""`summarize(where=, variance=)`."""

import shlex

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import theory_checks as tc
from theory_checks.cli import main

COLUMNS = {"estimate": "b", "true": "effect", "by": "effect"}


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"effect": np.tile([0, 0.5, 1], 40), "arm": np.repeat(["low dose", "high"], 60)})
    return frame.assign(b=frame.effect + rng.normal(size=120), v=rng.gamma(5, 0.2, 120), done=rng.random(120) < 0.8)


def test_where_and_variance_equal_a_prepared_table(frame, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame.to_csv("fits.csv", index=False)
    prepared = frame.query("effect > 0 and arm == 'low dose' and done").assign(se=np.sqrt(frame.v))
    expected = tc.summarize(prepared, se="se", df=9, **COLUMNS).table()
    where = {"effect": [0.5, 1], "arm": "low dose", "done": True}
    for source in (frame, "fits.csv"):
        report = tc.summarize(source, variance="v", df=9, where=where, **COLUMNS)
        pd.testing.assert_frame_equal(report.table(), expected)
    CliRunner().invoke(main, [*shlex.split(report.results[0].replay)[1:], "--out", "again"])
    pd.testing.assert_frame_equal(tc.load("again").table(), expected)


def test_a_negative_variance_is_a_failed_fit(frame):
    frame.loc[3, "v"] = -1
    [incident] = tc.summarize(frame, variance="v", **COLUMNS).results[0].incidents
    assert "negative" in incident.cause and incident.count == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"where": {"effect": 2}}, "Unknown value of effect 2"),
        ({"where": {"efect": 0}}, "no column 'efect'"),
        ({"where": "effect == 0"}, "must be a dict"),
        ({"se": "v", "variance": "v"}, "Give one of them"),
    ],
)
def test_a_wrong_selection_is_refused(frame, arguments, message):
    with pytest.raises(tc.UsageError, match=message):
        tc.summarize(frame, **COLUMNS, **arguments)
