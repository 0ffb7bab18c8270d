"""The assessments of a study's cells, and the headlines made from them."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import theory_checks as tc
from theory_reports import html, markdown
from theory_reports.charts import chart_names
from theory_reports.overview import Overview


def build_table(row_count=1000, bias=0.0, se=1.0, **factors):
    """Return estimates at the quantiles of N(bias, 1), so that no measure has sampling error."""
    estimates = bias + stats.norm.ppf((np.arange(row_count) + 0.5) / row_count)
    return pd.DataFrame({"estimate": estimates, "se": se, "method": "a", **factors})


def summarize(table, **options):
    return tc.summarize(table, **{"estimate": "estimate", "se": "se", "true": 0, "method": "method"} | options)


def get_defects(report):
    return {(x.defect, x.confirmed) for result in report.results for x in result.assessments or []}


@pytest.mark.parametrize(
    ("bias", "se", "defects", "headline"),
    [
        (0, 1, [], "Coverage is 95.0%"),
        (0.3, 1, ["biased"], "a is biased (+0.30)"),
        (-1, 1, ["under-covers", "biased"], "a under-covers (83%, not 95%) and is biased (-1.00)"),
        (0, 0.6, ["under-covers", "se-too-small"], "a under-covers (76%, not 95%) and understates its SE (-40%)"),
        (0, 1.5, ["se-too-large", "conservative"], "a overstates its SE (+50%) and is conservative (99.6%, not 95%)"),
    ],
)
def test_defects_have_direction_and_are_ordered_by_harm(bias, se, defects, headline):
    report = summarize(build_table(bias=bias, se=se))
    assert [(x.defect, x.confirmed) for x in report.results[0].assessments] == [(name, True) for name in defects]
    assert Overview(report.document).headline == headline
    assert report.ok


def test_headline_reports_82_percent_coverage():
    estimates = np.concatenate([np.linspace(-1.5, 1.5, 82), np.tile([-2.1, 2.1], 9)])
    table = pd.DataFrame({"estimate": estimates, "low": estimates - 1.96, "high": estimates + 1.96})
    report = tc.summarize(table, estimate="estimate", lower="low", upper="high", true=0)
    assert markdown.render(report.document).startswith("## The method under-covers (82%, not 95%)\n")


def test_satisfied_one_sided_expectation_is_not_described_as_bias():
    claim = tc.expectation("bounded-error", lambda output: abs(output) < 1, at_least=0.8, within=(0, 1))
    design = {"model": tc.iid("norm"), "target": 0.0, "n": 5, "replications": 1000, "workers": 0}
    report = tc.study({"mean": np.mean}, claims=[claim], **design)
    overview = Overview(report.document)
    assert overview.headline == "mean: the claim bounded-error holds for n = 5"
    assert not re.search("(?i)bias", str(report))
    assert get_defects(report) == set()


@pytest.mark.parametrize(
    ("claim", "defect", "parameter", "values"),
    [
        ("unbiased", "biased", "bias", np.linspace(0, 0.3, 13)),
        ("coverage", "under-covers", "se", np.linspace(0.8, 1, 13)),
        ("standard-error", "se-too-small", "se", np.linspace(0.8, 1, 13)),
    ],
)
def test_assessment_agrees_with_verdict_across_threshold(claim, defect, parameter, values):
    verdicts = set()
    for value in values:
        report = summarize(build_table(2000, **{parameter: value}), claims=[claim], margin={claim: 0.15})
        verdict = report[claim].verdict
        assert ((defect, True) in get_defects(report)) == (verdict == "fail")
        assert verdict != "pass" or (defect, False) not in get_defects(report)
        verdicts.add(verdict)
    assert verdicts >= {"pass", "fail"}


def test_tolerance_applies_to_assessment():
    assert get_defects(summarize(build_table(bias=0.3), claims=["unbiased"], tolerance={"unbiased": 0.5})) == set()


def test_defect_on_too_few_replications_is_unconfirmed():
    report = tc.summarize(build_table(50, bias=2), estimate="estimate", true=0)
    assert Overview(report.document).headline == "The method may be biased (+2.0)"


def test_unassessed_table_is_not_declared_free_of_defects():
    report = summarize(build_table(3, bias=5))
    assert report.results[0].assessments is None
    assert "No defect" not in str(report)


@pytest.mark.parametrize(("allow_failures", "expected"), [(0, {("fits-fail", True)}), (0.5, set())])
def test_failed_fits_are_assessed_against_allow_failures(allow_failures, expected):
    table = pd.concat([build_table(600), build_table(400, bias=np.nan)])
    report = summarize(table, allow_failures=allow_failures)
    assert get_defects(report) == expected
    assert ("a fails to fit (40% of the samples)" in str(report)) == bool(expected)


def test_refuted_claim_precedes_more_harmful_unclaimed_defect():
    table = pd.concat([build_table(se=0.5), build_table(bias=0.3, method="b")])
    assert Overview(summarize(table, claims=["unbiased"]).document).headline == "b is biased (+0.30)"


def test_zip_plots_include_worst_cell_and_state_selection():
    table = pd.concat([build_table(200, se=0.4 if index == 29 else 1, scenario=index) for index in range(30)])
    report = summarize(table, by=["scenario"])
    assert 29 in [plot.where["scenario"] for plot in report.results[0].zip_plots]
    assert "24 of the 30 pairs of method and scenario: the worst defects first" in html.render(report.document)


@pytest.mark.parametrize(("truth", "shown", "hidden"), [(0, "type-i-error", "power"), (2, "power", "type-i-error")])
def test_power_is_type_i_error_where_null_is_true(truth, shown, hidden):
    names = chart_names(summarize(build_table(bias=truth + 0.1), true=truth).document)
    assert f"lollipop:{shown}" in names and f"lollipop:{hidden}" not in names


def test_estimands_are_not_counted_as_scenarios():
    design = {"model": tc.iid("norm"), "n": [2, 10], "replications": 1000, "workers": 0}
    report = tc.study({"ml": lambda x: {"m": x.mean(), "v": x.var()}}, target={"m": 0, "v": 1}, **design)
    overview = Overview(report.document)
    assert "1 method, 2 scenarios, 1,000 replications." in overview.opening
    assert re.fullmatch(r"ml \(v\) is biased \(-0.\d+\) at n=2", overview.headline)
