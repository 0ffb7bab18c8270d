import re

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import theory_checks as tc
from theory_checks.cli.summarize import summarize

LONG = {"estimate": "b", "true": 1, "se": "se", "method": "method", "replication": "rep", "reference": "good"}
DEFECTS = {
    "unbiased": {"bias": 0.15},
    "standard-error": {"se": 1.2},
    "coverage": {"se": 0.85},
    "no-worse": {"noise": 0.5},
}


def verdict(table, claim, **options):
    return tc.summarize(table, **LONG, claims=[claim], **options)[f"{claim}[other]"]


def test_a_correct_method_passes_every_claim(study):
    report = tc.summarize(study(40_000, noise=0.01), **LONG, claims=list(DEFECTS))
    assert report.ok and len(report.results) == 7 and all(x.gated for x in report.results)


@pytest.mark.parametrize("claim", DEFECTS)
def test_each_claim_catches_its_defect(study, claim):
    assert verdict(study(40_000, **DEFECTS[claim]), claim).verdict == "fail"


@pytest.mark.parametrize("defective", [False, True])
@pytest.mark.parametrize("claim", DEFECTS)
def test_the_replications_said_to_be_needed_are_about_enough(study, claim, defective):
    """Copies of a table keep its effect as measured. The advice also allows for a rerun with a smaller effect."""
    size = 120 if defective or claim == "coverage" else 1000
    size = max(size, 250) if claim == "no-worse" else size  # In copies of fewer, a square's tail looks heavy.
    table = study(size, **(DEFECTS[claim] if defective else {"noise": 0.1}))

    def copied(times):
        return pd.concat([table.assign(rep=table.rep + size * copy) for copy in range(times)])

    first = verdict(table, claim)
    needed = int(re.search(r"about ([\d,]+) would decide", first.reason)[1].replace(",", ""))
    assert first.verdict == "inconclusive"
    assert verdict(copied(max(needed // (6 * size), 1)), claim).verdict == "inconclusive"
    assert verdict(copied(needed // size + 1), claim).verdict in ("pass", "fail")


def test_a_merely_significant_bias_does_not_fail(study):
    result = verdict(study(10_000).assign(b=lambda x: x.b - x.b.mean() + 1.03), "unbiased")
    assert result.verdict == "inconclusive" and result.counterexample is None


def test_a_small_table_is_not_called_heavy_tailed_but_a_cauchy_is(study):
    assert re.search("shown to be within ±.*would decide", verdict(study(60), "unbiased").reason)
    cauchy = verdict(study(20_000).assign(b=1 + np.random.default_rng(0).standard_cauchy(40_000)), "unbiased")
    assert cauchy.verdict == "inconclusive" and "heavy-tailed" in cauchy.reason


def test_an_undecided_table_passes_at_the_margin_that_it_names(study):
    margin = re.search(r"With margin=\{'unbiased': ([\d.]+)\} it would pass", verdict(study(500), "unbiased").reason)[1]
    assert verdict(study(500), "unbiased", margin=float(margin)).verdict == "pass"


def test_a_short_table_that_has_not_met_its_tail_is_not_refuted():
    rng, sd = np.random.default_rng(0), (np.e**2 - np.e) ** 0.5
    for _ in range(150):
        table = pd.DataFrame({"b": rng.lognormal(size=30), "se": sd})
        assert tc.summarize(table, estimate="b", se="se", true=np.e**0.5, claims=["standard-error"]).status == 3


def test_the_failing_scenario_is_the_counterexample(study):
    table = pd.concat([study(20_000).assign(n=50), study(20_000, bias=0.2).assign(n=10)])
    result = verdict(table, "unbiased", by="n")
    assert str(result.counterexample) == "n=10" and "fails in 1 of 2" in result.reason
    assert verdict(table, "unbiased", by="n", tolerance=0.3).verdict == "pass"


def test_failed_fits_are_an_error_unless_allowed(study):
    table = study(20_000)
    table.loc[20_010:20_029, "b"] = np.nan
    result = verdict(table, "unbiased")
    assert result.verdict == "error" and "(0.1%)" in result.reason and "row 20011" in result.reason
    assert verdict(table.dropna(), "unbiased").verdict == "error"
    allowed = verdict(table, "unbiased", allow_failures=0.01)
    assert allowed.verdict == "pass" and allowed.survivors_only and allowed.incidents[0].count == 20


def test_a_method_that_was_run_less_often_has_not_failed(study):
    assert verdict(study(30_000).head(50_000), "unbiased").verdict == "pass"


def test_no_worse_needs_shared_replications(study):
    assert verdict(study(100).assign(rep=range(200)), "no-worse").verdict == "not-applicable"


def test_the_false_alarm_rate_is_shared_among_the_comparisons(study):
    assert "at level 0.0005" in verdict(study(1000, bias=1), "unbiased").reason
    assert "at level 5e-07" in verdict(study(1000, bias=1), "unbiased", false_alarm=1e-6).reason


@pytest.mark.parametrize(
    ("size", "bias", "claims", "status"),
    [(20_000, 0, ["unbiased"], 0), (2000, 1, ["unbiased"], 1), (200, 0, ["unbiased"], 3), (2000, 1, [], 0)],
)
def test_the_command(study, tmp_path, size, bias, claims, status):
    study(size, bias).to_csv(file := tmp_path / "study.csv", sep=";", decimal=",")
    options = [f"--{name}={value}" for name, value in LONG.items()] + [f"--claim={claim}" for claim in claims]
    run = CliRunner().invoke(summarize, [str(file), *options, "--out", str(tmp_path / "out")], catch_exceptions=False)
    assert run.exit_code == status and "Coverage" in run.output
    assert {"lollipop:bias", "zip"} <= set(tc.load(tmp_path / "out").chart_names())
    assert not any(str(tmp_path) in x.read_text(encoding="utf-8") for x in (tmp_path / "out").iterdir())


def test_short_tables_of_very_skewed_estimates_seldom_refute_a_right_standard_error():
    """Such a table has often missed the tail. If its Pareto extrapolation is capped at 5, 2% of them fail."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"table": np.repeat(np.arange(400), 100), "b": rng.gamma(0.05, size=40_000), "se": 0.05**0.5})
    roles = {"estimate": "b", "se": "se", "true": 0.05, "by": "table"}
    reports = (
        tc.summarize(part, claims=["standard-error"], false_alarm=0.1, **roles)
        for _, part in frame.groupby(frame.table // 100)
    )
    assert sum(probe.outcome == "refuted" for report in reports for probe in report.results[0].probes) <= 2
