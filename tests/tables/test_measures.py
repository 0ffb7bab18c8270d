from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

import theory_checks as tc

PUBLISHED = Path(__file__).parents[3] / "shared" / "data" / "simulation-results"
STATA = {
    "empse": "empirical-se",
    "modelse": "model-se",
    "relerror": "model-se-error",
    "relprec": "relative-precision",
    "cover": "coverage",
}
LONG = {"estimate": "b", "true": 1, "se": "se", "method": "method", "replication": "rep"}


@pytest.mark.skipif(not PUBLISHED.is_dir(), reason="rsimsum's tables are not in ../shared/data/simulation-results")
@pytest.mark.parametrize(
    ("name", "design"),
    [
        ("MIsim", {"estimate": "b", "true": 0.5, "method": "method", "by": [], "reference": "CC"}),
        ("relhaz", {"estimate": "theta", "true": -0.5, "method": "model", "by": ["n", "baseline"], "reference": "Cox"}),
    ],
)
def test_published_tables_match_stata(measured, name, design):
    report = tc.summarize(PUBLISHED / f"{name}.csv", se="se", replication="dataset", mcse="simsum", **design)
    expected = pd.read_csv(PUBLISHED / f"{name}.expected.csv").to_dict("records")
    assert len(expected) >= 24
    for row in expected:
        found = measured(report, **{column: row[column] for column in [design["method"], *design["by"]]})
        ours = found[STATA.get(row["stat"], row["stat"])]
        assert ours.value == approx(row["est"], rel=1e-5, abs=1e-5 * row["mcse"]), row
        assert ours.mcse == approx(row["mcse"], rel=1e-5), row


def test_measures_of_a_table_small_enough_to_check(measured):
    table = pd.DataFrame({"b": [1.0, 3, 4, 8], "se": [1.0, 1, 2, 2]})
    found = measured(tc.summarize(table, estimate="b", true=2, se="se"))
    expected = {"mean-estimate": 4, "median-estimate": 3.5, "bias": 2, "relative-bias": 1, "mse": 10.5}
    expected |= {"empirical-se": (26 / 3) ** 0.5, "rmse": 10.5**0.5, "model-se": 2.5**0.5, "mean-model-variance": 2.5}
    expected |= {"coverage": 0.75, "bias-eliminated-coverage": 0.5, "power": 0.75, "interval-width": 3 * 1.959964}
    assert {name: found[name].value for name in expected} == approx(expected)


def test_each_monte_carlo_error_is_the_spread_over_repeated_studies():
    rng, studies, size = np.random.default_rng(0), 300, 400
    errors = rng.normal(size=studies * size)
    table = pd.DataFrame({"study": np.repeat(range(studies), size), "a": 1.5 + errors})
    table = table.assign(b=1.3 + 0.6 * errors + rng.normal(0, 0.5, len(errors)), se=rng.uniform(0.5, 1, len(errors)))
    report = tc.summarize(table.assign(se_a=1), estimate=["a", "b"], se=["se_a", "se"], true=1, by="study")
    frame = pd.DataFrame([dict(x) for x in report["performance[b]"].measures if x.mcse]).groupby("name")
    ratios = frame["mcse"].mean() / frame["value"].std()
    assert len(ratios) == 16 and ratios.to_dict() == approx(dict.fromkeys(ratios.index, 1), abs=0.15)


def test_the_error_of_the_empirical_se_does_not_assume_normal_estimates():
    table = pd.DataFrame(
        {"study": np.repeat(range(200), 1000), "b": np.random.default_rng(0).exponential(size=200_000)}
    )
    measures = tc.summarize(table, estimate="b", true=1, by="study").results[0].measures
    values, errors = np.transpose([(x.value, x.mcse) for x in measures if x.name == "empirical-se"])
    assert errors.mean() == approx(values.std(), rel=0.15)


def test_intervals_from_degrees_of_freedom_and_from_limits(study, measured):
    table = study(500).assign(df=lambda x: 2 + x.rep % 3)
    half = stats.t.ppf(0.95, table.df)
    table = table.assign(lo=table.b - half, hi=table.b + half)
    expected = (abs(table.b - 1) <= half).mean()
    for interval in ({"se": "se", "df": "df"}, {"lower": "lo", "upper": "hi"}):
        found = measured(tc.summarize(table, estimate="b", true=1, level=0.9, null=1, **interval))
        assert (found["coverage"].value, found["power"].value) == approx((expected, 1 - expected))
    assert measured(tc.summarize(table, estimate="b", true=1, se="se", level=0.9))["coverage"].value < expected


def test_wide_and_shuffled_long_forms_agree(study, measured):
    long = study(200, bias=0.2, noise=0.5)
    wide = long.pivot(index="rep", columns="method", values="b").assign(s1=1.0, s2=1.0)
    by_columns = tc.summarize(wide, estimate=["good", "other"], se=["s1", "s2"], true=1)
    by_rows = tc.summarize(long.sample(frac=1, random_state=0), **LONG, reference="GOOD")
    first, second = (measured(report, method="other") for report in (by_columns, by_rows))
    assert first["relative-precision"].value < 0
    assert [(x.value, x.mcse) for x in first.values()] == [approx((x.value, x.mcse)) for x in second.values()]


def test_a_varying_truth_does_not_inflate_the_empirical_se(study, measured):
    table = study(200).assign(truth=lambda x: 10.0 * x.rep, b=lambda x: x.b - 1 + x.truth)
    moved, fixed = (tc.summarize(x, **LONG | {"true": true}) for x, true in ((table, "truth"), (study(200), 1)))
    for name in ("bias", "empirical-se", "coverage", "bias-eliminated-coverage"):
        assert measured(moved)[name].value == approx(measured(fixed)[name].value)
    assert "varies" in moved.results[0].hints[0]


def test_failures_are_counted_by_cause(study, measured):
    table = study(100)
    table.loc[[104, 105, 110], "b"], table.loc[120, "se"] = [np.nan, np.nan, np.inf], -1
    report = tc.summarize(table.drop(index=150), **LONG)
    other, found = report["performance[other]"], measured(report, method="other")
    assert report.ok and other.survivors_only and not report["performance[good]"].incidents
    assert {x.cause: x.count for x in other.incidents} == {
        "has no row, though another method has it": 1,
        "returned NaN or nothing as its point estimate (first in row 105)": 2,
        "returned infinity as its point estimate (first in row 111)": 1,
        "returned a negative standard error (first in row 121)": 1,
    }
    assert (found["replications"].value, found["missing-estimates"].value) == (96, 4)


def test_a_row_of_bare_separators_is_a_failed_fit_where_nothing_else_would_show_it(tmp_path, measured):
    (file := tmp_path / "t.csv").write_text("b,se\n1,1\n\n2,1\n,\n3,1\n")
    found = measured(tc.summarize(file, estimate="b", se="se", true=1))
    assert (found["replications"].value, found["missing-estimates"].value) == (3, 1)


@pytest.mark.parametrize("estimates", [[1.0], [1.0] * 20, [np.nan] * 20, [1e200, -1e200] * 10])
def test_degenerate_tables_give_a_report_and_no_pass(tmp_path, estimates):
    table = pd.DataFrame({"a": estimates, "b": estimates, "s": 0.0, "t": 0.0})
    claims = ["unbiased", "standard-error", "coverage", "no-worse"]
    report = tc.summarize(table, estimate=["a", "b"], se=["s", "t"], true=0, reference="a", claims=claims)
    report.save(tmp_path)
    assert all(x.verdict != "pass" for x in tc.load(tmp_path).results)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"method": None}, "Rows 1 and 21 are the same replication.*differ in method"),
        ({"true": "tru"}, "takes a number.*no column 'tru'"),
        ({"true": "nan"}, "must be finite"),
        ({"reference": "godo"}, "Did you mean 'good'"),
        ({"by": "method"}, "named twice"),
        ({"lower": "b"}, "both --lower and --upper"),
        ({"df": 0}, "must be positive"),
        ({"estimate": ["b", "rep"], "method": None}, "one --se for each --estimate"),
        ({"claims": ["consistent"]}, "needs the estimator itself"),
        ({"claims": ["coverage"], "se": None}, "needs --se"),
        ({"claims": ["no-worse"], "reference": "good", "replication": None}, "needs --replication"),
        ({"tolerence": 0.1}, "Did you mean 'tolerance'"),
    ],
)
def test_wrong_calls(study, changes, message):
    with pytest.raises(tc.UsageError, match=message):
        tc.summarize(study(20), **LONG | changes)
