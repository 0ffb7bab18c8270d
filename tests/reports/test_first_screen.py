"""What each kind of report says and shows without scrolling, in Chromium, on a laptop and on a phone."""

import re
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import theory_checks as tc
from theory_checks.estimation.estimate import estimate
from theory_reports.document import Figure, Measure, Series

pytestmark = pytest.mark.xdist_group("browser")

VIEWPORTS = {"laptop": {"width": 1280, "height": 800}, "phone": {"width": 360, "height": 740}}
MAX_WORD_COUNT = 100


def run_audit(estimator, **options):
    defaults = {"model": tc.iid("norm"), "n": (2, 20), "points": 3, "workers": 0, "claims": ["unbiased"]}
    return tc.audit(estimator, **defaults | options).document


def fit_fragile(x):
    if x[0] > 1:
        raise ValueError("singular")
    return x.mean()


def summarize_study(method_count, scenario_count):
    """The SE of the method m1 is half the true one in the last scenario."""
    estimates = stats.norm.ppf((np.arange(100) + 0.5) / 100)
    tables = []
    for method, dose in np.ndindex(method_count, scenario_count):
        se = 0.5 if (method, dose) == (1, scenario_count - 1) else 1
        tables.append(pd.DataFrame({"b": estimates, "se": se, "method": f"m{method}", "dose": dose}))
    return tc.summarize(pd.concat(tables), estimate="b", se="se", true=0, method="method", by=["dose"]).document


def build_scanned_failure(make):
    probe = make.probe(make.effect(-0.15, name="coverage error", component="dose", side="below"), outcome="refuted")
    measure = Measure(name="coverage", value=0.75, mcse=0.02, where=probe.point.model_dump(), component="dose")
    series = [Series(label="Coverage", mark="line", x=[10, 100], y=[75, 90])]
    figures = [
        Figure(id=f"scan:{axis}", title="Coverage", x_label=f"Scanned {axis}", y_label="%", series=series)
        for axis in ("loc", "n")
    ]
    region = {"region": {"loc": (0, 1), "n": (10, 60)}, "region_text": "for n ≤ 60"}
    probes = [probe, make.probe(n=100)]
    failure = make.result("fail", "coverage", probes=probes, measures=[measure], figures=figures, **region)
    return make.document(failure, make.searched(subject="other"), kind="pytest")


def build_model_failure(make):
    effect = make.effect(0.5, name="relative gap", unit="", component="(slope, shape)")
    probes = [make.probe(effect, outcome="refuted")]
    results = [
        make.result("fail", "score-variance", probes=probes),
        make.result("fail", "hessian-matches-loglikelihood", probes=probes),
        make.result("not-applicable", "mle-consistent", gated=False),
    ]
    return make.document(*results, kind="verify")


def build_verification(make):
    results = [make.searched(claim, chapter=chapter) for claim, chapter in [("a", "Bias"), ("b", "Consistency")]]
    return make.document(*results, kind="verify")


# The document, a pattern for the headline, a text in the chart, and a text in the table.
CASES = {
    "audit-fail": (
        lambda make: run_audit(np.var, target="var"),
        r"var: the estimate is (49|50|51)(\.\d+)?% too low on average at n=2, and fails .*",
        "Bias",
        "✗ fail",
    ),
    "audit-pass": (
        lambda make: run_audit(np.mean, target="mean"),
        "mean: the claim unbiased holds for n = 2 to 20",
        "Bias",
        "bias within ±0.05 sd",
    ),
    "audit-inconclusive": (
        lambda make: run_audit(np.median, target="mean", n=(3, 21), max_calls=300),
        r"median: the claim unbiased is undecided at n=\d+",
        "Bias",
        "? inconclusive",
    ),
    "audit-error": (
        lambda make: run_audit(fit_fragile, target="mean"),
        r"fit_fragile: \d+% of the fits fail at n=2",
        "Failed fits (%)",
        "! error",
    ),
    "survey": (
        lambda make: make.document(make.searched(biased=True, gated=False), make.laddered(gated=False), kind="survey"),
        "normal: consistent holds; unbiased does not hold",
        "Bias",
        "does not hold",
    ),
    "pytest": (
        build_scanned_failure,
        "dose: the 90% interval covers 75% at n=10, loc=0, scale=1, and fails for n ≤ 60",
        "Scanned n",
        "unbiased[other]",
    ),
    "verify": (build_verification, "All 2 theorems checked hold", "Bias", "Consistency"),
    "verify-model": (
        build_model_failure,
        r"The Hessian does not match the log-likelihood in entry \(slope, shape\): the relative gap is 0.5 at n=10.*",
        "relative gap",
        "mle-consistent",
    ),
    "small-study": (
        lambda make: summarize_study(2, 2),
        r"m1 under-covers \(68%, not 95%\) and .* its SE \(-50%\) at dose=1",
        "Coverage (%)",
        "under-covers in 1 of 2",
    ),
    "large-study": (
        lambda make: summarize_study(5, 48),
        r"m1 under-covers \(68%, not 95%\).* at dose=47",
        "Coverage (%)",
        "under-covers in 1 of 48",
    ),
    "estimate": (
        lambda make: estimate(pd.DataFrame({"x": [0] * 20}), column="x", family="bernoulli").document,
        r"p = 0.00 \(95% CI 0.00 to 0.17\)",
        "probability of the data",
        "exact",
    ),
}


@cache
def build_document(name, make):
    return CASES[name][0](make)


@pytest.mark.parametrize("device", VIEWPORTS)
@pytest.mark.parametrize("name", CASES)
def test_first_screen_has_headline_chart_and_table(make, visit, name, device):
    _, headline, chart_text, table_text = CASES[name]
    viewport = VIEWPORTS[device]
    page = visit(build_document(name, make), viewport=viewport)
    assert re.fullmatch(headline, page.inner_text("h1"))
    assert len(page.inner_text("#summary header").split()) <= MAX_WORD_COUNT
    assert page.evaluate("document.documentElement.scrollWidth") <= viewport["width"]

    chart = page.locator("#summary .panels svg")
    bounds = chart.bounding_box()
    assert bounds["y"] + bounds["height"] <= viewport["height"] and bounds["width"] >= 300
    assert chart_text in chart.text_content()

    table = page.locator("#summary table")
    bounds = table.bounding_box()
    assert table_text in " ".join(table.inner_text().split())
    assert bounds["y"] + (bounds["height"] if device == "laptop" else 0) <= viewport["height"]
    if device == "laptop":
        tops = page.locator(".replay:visible").evaluate_all("all => all.map(x => x.getBoundingClientRect().bottom)")
        assert min(tops) > viewport["height"]


def test_verify_lists_statements_by_chapter(make, visit):
    page = visit(build_verification(make))
    assert page.locator("#claims caption").all_inner_texts() == ["Bias", "Consistency"]
    assert page.locator("#claims tbody th").first.inner_text() == "The mean of the estimator is the true value. a"


def test_large_study_is_short(make, visit):
    page = visit(build_document("large-study", make), viewport=VIEWPORTS["laptop"])
    assert page.evaluate("document.body.scrollHeight") < 8000
