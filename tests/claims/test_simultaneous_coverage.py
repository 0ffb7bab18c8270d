"""The claim simultaneous-coverage, in audits, studies and imported tables."""

import numpy as np
import pandas as pd
import pytest

import theory_checks as tc

CLAIM = "simultaneous-coverage"
COUNTS = np.arange(50, 1001, 50)
DESIGN = {"model": tc.iid("norm"), "target": [0.0] * len(COUNTS), "n": 1000, "returns": "interval", "workers": 0}


def build_intervals(x, radius):
    means = np.cumsum(x)[COUNTS - 1] / COUNTS
    return means - radius, means + radius


def fixed_horizon(x):
    return build_intervals(x, 1.96 / np.sqrt(COUNTS))


def anytime_valid(x):
    return build_intervals(x, np.sqrt((COUNTS + 100) * np.log((COUNTS + 100) / (100 * 0.05**2))) / COUNTS)


def test_audit():
    report = tc.audit({"fixed": fixed_horizon, "anytime": anytime_valid}, claims=[CLAIM], **DESIGN)
    assert [result.verdict for result in report.results] == ["fail", "pass"]
    [measure] = report.results[0].measures
    assert measure.value == pytest.approx(0.75, abs=4 * measure.mcse)


def test_study_and_its_table():
    report = tc.study({"fixed": fixed_horizon, "anytime": anytime_valid}, claims=[CLAIM], **DESIGN)
    assert [result.verdict for result in report.results] == ["fail", "pass"]
    frame = report.replications()
    assert [result.verdict for result in tc.summarize(frame).results] == ["fail", "pass"]
    rows = frame[frame["method"] == "fixed"]
    expected = (rows["low"] * rows["high"] <= 0).groupby(rows["replication"]).all().mean()
    assert f"{expected:.2%}" in report.results[0].reason


def summarize_table(table, **options):
    columns = {"estimate": "b", "se": "se", "true": "truth", "by": "estimand", "replication": "run"}
    return tc.summarize(table, claims=[CLAIM], **columns | options)[CLAIM]


@pytest.fixture
def table():
    """Each interval misses in its own 4% of the runs."""
    run, estimand = np.divmod(np.arange(6000), 3)
    estimates = estimand + 3.0 * (run % 25 == estimand)
    frame = pd.DataFrame({"run": run, "estimand": estimand, "b": estimates, "se": 1.0, "truth": estimand})
    return frame.sample(frac=1, random_state=0)


def test_imported_rows_are_joined_by_replication(table):
    result = summarize_table(table)
    assert result.verdict == "fail"
    assert "88.00%" in result.reason


def test_missing_row_is_a_failed_fit(table):
    assert summarize_table(table.iloc[1:].assign(se=2.0)).verdict == "error"


def test_table_must_say_which_intervals_belong_together(table):
    with pytest.raises(tc.UsageError, match="belong together"):
        summarize_table(table, replication=None)
    with pytest.raises(tc.UsageError, match="belong together"):
        summarize_table(table.rename(columns={"estimand": "term"}), by="term")
