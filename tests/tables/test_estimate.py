import re

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from pytest import approx
from scipy import optimize, stats

from theory_checks.cli.estimate import estimate as command
from theory_checks.errors import UsageError
from theory_checks.estimation.estimate import estimate
from theory_checks.estimation.intervals import compute_interval
from theory_estimators import Gamma
from theory_reports import html, markdown


def run(x, family, **options):
    return estimate(pd.DataFrame({"x": x}), column="x", family=family, max_calls=8000, **options)


def values(report, subject, component):
    results = (result for result in report.results if subject in result.subject)
    return {x.name: x for result in results for x in result.measures if x.component == component}


def assert_close(measure, exact):
    assert measure.value == approx(exact, abs=5 * measure.mcse + 1e-9)


def test_normal_bias_and_coverage_are_those_of_theory():
    x = np.random.default_rng(0).normal(5, 2, 8)
    report = run(x, "norm")
    mean, variance = (values(report, "maximum likelihood", name) for name in ("mean", "variance"))
    assert (mean["estimate"].value, mean["model-se"].value) == approx((x.mean(), x.std() / 8**0.5))
    assert_close(variance["bias"], -x.var() / 8)
    assert_close(mean["coverage"], 0.95)
    assert_close(variance["coverage"], 0.95)
    estimate = report.document.estimates[0]
    assert (estimate.low, estimate.high) == approx(tuple(stats.ttest_1samp(x, 0).confidence_interval()))
    assert report.ok


def test_gamma_by_both_methods():
    x = np.random.default_rng(0).gamma(2, 3, 30)
    report = run(x, "Gamma")
    assert values(report, "likelihood", "shape")["estimate"].value == approx(stats.gamma.fit(x, floc=0)[0])
    assert_close(values(report, "likelihood", "scale")["coverage"], 0.95)
    assert values(report, "moments", "shape")["estimate"].value == approx(x.mean() ** 2 / x.var())


def test_uniform_maximum_is_biased_and_twice_the_mean_is_not():
    report = run([1, 4, 6, 9], "uniform")
    assert_close(values(report, "likelihood", "upper")["bias"], -9 / 5)
    assert_close(values(report, "likelihood", "upper")["coverage"], 0.95)
    assert_close(values(report, "moments", "upper")["bias"], 0)


def test_binomial_and_exponential():
    assert values(run([1, 2, 6], "binom", trials=10), "", "p")["estimate"].value == approx(0.3)
    assert_close(values(run([1, 2, 6], "expon"), "", "scale")["empirical-se"], 3 / 3**0.5)


@pytest.mark.parametrize(("family", "name"), [("bernoulli", "p"), ("poisson", "rate")])
def test_rare_events_are_simulated_at_the_real_size(family, name):
    coverage, totals = values(run(np.arange(100_000) < 5, family), "", name)["coverage"], np.arange(50)
    exact = stats.poisson.pmf(totals, 5)[
        np.minimum(stats.poisson.cdf(totals, 5), stats.poisson.sf(totals - 1, 5)) > 0.025
    ].sum()
    assert coverage.where == {"n": 100_000} and coverage.value == approx(exact, abs=5 * coverage.mcse + 1e-4)


@pytest.mark.parametrize(
    ("value", "family", "limits"),
    [
        (0, "bernoulli", (0, 1 - 0.025**0.05)),
        (1, "bernoulli", (0.025**0.05, 1)),
        (0, "poisson", (0, -np.log(0.025) / 20)),
    ],
)
def test_boundary_estimate_has_exact_interval(value, family, limits):
    document = run([value] * 20, family).document
    estimate = document.estimates[0]
    assert (estimate.low, estimate.high) == approx(limits)
    assert estimate.se is None and f"95% CI {limits[0]:.2f} to {limits[1]:.2f}" in document.conclusion[1]


@pytest.mark.parametrize("name", ["shape", "scale", "mean"])
@pytest.mark.parametrize(("shape", "size"), [(2, 30), (0.3, 5), (500, 3)])
def test_gamma_limits_lie_on_numerical_profile(name, shape, size):
    def compute_profile(value):
        def compute_loss(log_nuisance):
            nuisance = np.exp(log_nuisance)
            a, scale = {"shape": (value, nuisance), "scale": (nuisance, value), "mean": (nuisance, value / nuisance)}[
                name
            ]
            return -stats.gamma.logpdf(x, a, scale=scale).sum()

        return -optimize.minimize_scalar(compute_loss, bounds=(-12, 12), options={"xatol": 1e-9}).fun

    x = np.random.default_rng(0).gamma(shape, 3, size)
    maximum = stats.gamma.logpdf(x, *stats.gamma.fit(x, floc=0)).sum()
    cutoff = size * np.log1p(stats.t.ppf(0.975, size - 1) ** 2 / (size - 1))
    low, high = compute_interval(Gamma(), name, x, 0.95)
    assert low < high
    assert [2 * (maximum - compute_profile(limit)) for limit in (low, high)] == approx([cutoff] * 2, rel=1e-4)


@pytest.mark.parametrize(
    ("x", "family", "options", "mean"), [([1, 2, 6], "binomial", {"trials": 10}, 3), ([1, 4, 9], "uniform", {}, 4.5)]
)
def test_fitted_mean_has_rescaled_interval(x, family, options, mean):
    parameter, fitted_mean = run(x, family, **options).document.estimates
    assert (fitted_mean.name, fitted_mean.value) == ("mean", approx(mean))
    assert fitted_mean.high / mean == approx(parameter.high / parameter.value)


def test_the_wrong_family_is_pointed_out():
    rng = np.random.default_rng(0)
    assert run(rng.negative_binomial(1, 0.2, 300), "poisson")["family-fits"].verdict == "fail"
    assert "family-fits" not in run(rng.poisson(4, 300), "poisson")


@pytest.mark.parametrize(
    ("x", "family", "message"),
    [
        ([1, np.nan, 0, 2], "gamma", "has 0 in row 3, but gamma data must be positive"),
        ([1, 2.5], "poisson", "2.5 in row 2"),
        ([1, np.inf], "normal", "inf in row 2"),
        ([3, 3, 3], "normal", "Every value"),
        ([1, np.nan], "normal", "2 values or more"),
        ([1, 2], "binomial", "--trials"),
        ([1, 2], "poison", "Did you mean 'poisson'"),
    ],
)
def test_data_that_cannot_be_fitted(x, family, message):
    with pytest.raises(UsageError, match=message):
        run(x, family)


def test_the_command_counts_what_is_missing(tmp_path):
    (file := tmp_path / "trial.csv").write_text("Trial\n\nid;Cured\n1;TRUE\n2;NA\n3;FALSE\n\n4;1\n5;1\n")
    arguments = [str(file), "--column=cured", "--family=bernoulli", f"--out={tmp_path}"]
    result = CliRunner().invoke(command, arguments, env={"COLUMNS": "200"}, catch_exceptions=False)
    assert result.exit_code == 0 and "1 missing and left out, first in row 5" in result.output
    assert "0.75" in result.output and str(tmp_path) not in (tmp_path / "results.json").read_text(encoding="utf-8")


def test_it_opens_with_a_sentence_to_quote_and_speaks_of_no_claim():
    report = run([1, 2, 6], "exponential")
    headline, quotation, trust, *_ = report.document.conclusion
    low, high = 18 / stats.chi2.ppf([0.975, 0.025], 6)
    assert headline == f"scale = 3.0 (95% CI {low:.1f} to {high:.1f})"
    assert f"3 values of x by maximum likelihood, giving {headline} and mean = 3.0" in quotation
    assert int(re.search(r"covers about (\d+)%", trust)[1]) == approx(95, abs=2)
    assert "has no bias that matters" in trust and "can be trusted" in trust
    page = html.render(report.document).partition("<body>")[2].partition("<script>")[0]
    for text in (page, markdown.render(report.document), repr(report)):
        assert headline in text and not re.search("(?i)claim|✗|does not hold", text)


def test_the_data_are_drawn_against_the_fit():
    bars, curve = run([0, 1, 1, 1], "bernoulli").document.figures[0].series
    assert (bars.x, bars.y) == (curve.x, curve.y) == ([0, 1], [0.25, 0.75])


def test_a_misfit_gives_no_sentence_to_quote():
    conclusion = run(np.random.default_rng(0).negative_binomial(1, 0.2, 300), "poisson").document.conclusion
    assert conclusion[0] == "The poisson family does not fit these data" and "CI" not in " ".join(conclusion)


def test_overdispersed_counts_are_not_trusted_as_poisson():
    counts = np.random.default_rng(0).negative_binomial(3, 0.45, 60)  # The variance is 2.2 times the mean.
    assert "times the fitted one" in run(counts, "poisson").document.conclusion[1]
