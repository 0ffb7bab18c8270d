"""What the engine carries into the document for the page's sake."""

import re
import shlex

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from markupsafe import escape
from scipy.special import gamma, ndtr
from scipy.stats import norm

import theory_checks as tc
from theory_checks.cli import main
from theory_checks.gate.comparison import find_growth_at_point
from theory_reports import evidence, html
from theory_reports.charts import result_charts
from theory_reports.overview import Entry, Overview


def two_means(rng, n, shift, shape):
    return rng.normal([0, shift], size=(n, 2))


def audit(**changes):
    """The second estimate is biased. The labels are the fit's own: the target has only positions."""
    return tc.audit(
        lambda x: pd.Series(x.mean(axis=0) + np.arange(2), index=["control", "treated"]),
        **{
            "model": tc.model(two_means, shift=(0.1234567891234, 3), shape=["flat", "steep"]),
            "target": lambda shift: [0, shift],
            "n": (5, 9),
            "claims": ["unbiased"],
            "points": 1,
            "max_calls": 1000,
            "workers": 0,
            "name": "means",
        }
        | changes,
    )


@pytest.fixture(scope="module")
def report():
    return audit(seed=7)


def test_a_coefficient_has_the_name_that_the_fit_gives_it(report):
    assert report.document.title == "Audit of means"
    assert Entry(report["unbiased"]).heading == "fail, for treated"
    assert "the bias of treated is" in report["unbiased"].reason


def test_the_keywords_repeat_a_failure_that_no_command_can(report):
    first = report["unbiased"]
    again = audit(**eval(f"dict({first.replay_keywords})"))["unbiased"]
    assert first.replay == "" and again.probes[0].point == first.counterexample
    assert evidence.decisive(again)[0] == evidence.decisive(first)[0]


def test_a_first_point_of_another_model_is_refused():
    with pytest.raises(tc.UsageError, match="parameters of the point"):
        audit(first_point="n=5,slope=2")


def test_a_baseline_that_numbers_its_coefficients_still_shows_growth(make):
    old, new = (
        make.probe(make.effect(component=first), make.effect(size, component=second), outcome="refuted")
        for first, second, size in (("[0]", "[1]", 0.2), ("control", "treated", 2))
    )
    assert "the bias of treated grew from 0.2 to 2" in find_growth_at_point(old, [], new, [], same_samples=True)


def test_the_chart_of_a_theorem_about_bias_shows_the_bias_and_the_closest_call_is_the_one_named():
    [result] = tc.verify(k="sd-biased[normal]", points=1, workers=0).results
    layers = {layer.label: layer.shapes for layer in next(result_charts(result)).panels[0].layers}
    c4 = [np.sqrt(2 / (n - 1)) * gamma(n / 2) / gamma((n - 1) / 2) for n, _ in layers["Exact mean"] if n < 300]
    assert [y for n, y in layers["Exact mean"] if n < 300] == pytest.approx(c4)
    assert layers["Mean found"][0] == (2, pytest.approx(np.sqrt(2 / np.pi), abs=0.03))
    assert f"closest call: At {evidence.decisive(result)[0].probe.point}," in result.reason


def test_a_study_and_a_posterior_use_the_fits_names_too():
    def drawn(rng, n):
        truth = rng.normal(size=2)
        return tc.Sample(truth + rng.normal(size=(n, 2)), truth=truth)

    def sampler(x, rng):
        return {"control": rng.normal(size=40), "treated": rng.normal(3, size=40)}

    methods = {"bare": lambda x: x.mean(axis=0), "named": lambda x: {"control": x[0, 0], "treated": x[0, 1]}}
    design = {"model": tc.model(drawn), "n": 3, "workers": 0}
    study = tc.study(methods, replications=5, **design)
    assert set(study.replications().estimand) == {"control", "treated"}
    assert "<dd>control, treated.</dd>" in html.render(study.document)
    posterior = tc.audit(sampler, returns="draws", claims=["calibrated"], **design)
    assert Entry(posterior["calibrated"]).heading == "fail, for treated"


@pytest.mark.parametrize(
    "words",
    [
        "summarize 'my fits.csv' --estimate b --se se --true -0.5 --method m --claim unbiased --margin unbiased=0.9",
        "estimate 'my fits.csv' --column b --family norm --level 0.9 --seed 3 --max-calls 200",
    ],
)
def test_the_command_on_the_page_repeats_a_run_on_a_file(tmp_path, monkeypatch, words):
    def run(words):
        CliRunner().invoke(main, words, catch_exceptions=False)
        return tc.load("theory-report").results

    monkeypatch.chdir(tmp_path)
    pd.DataFrame({"b": np.random.default_rng(0).normal(size=20), "se": 1, "m": ["x", "y"] * 10}).to_csv("my fits.csv")
    first = run(shlex.split(words))
    page = (tmp_path / "theory-report/report.html").read_text(encoding="utf-8")
    assert f"<code>{escape(first[0].replay)}</code> <button" in page
    assert run(shlex.split(first[0].replay)[1:]) == first


def test_the_keywords_repeat_the_summary_of_a_frame():
    frame = pd.DataFrame({"b": [0.9, 1.2, 1.5], "se": 1})
    first = tc.summarize(frame, estimate="b", se="se", true=1, level=0.8).results
    assert tc.summarize(frame, **eval(f"dict({first[0].replay_keywords})")).results == first


def rejections(claims, **shifts):
    """Two z tests, of which one takes the standard error to be a third of what it is."""
    tests = {name: lambda x, k=k: ndtr(-k * x.sum() / 2) for name, k in {"right": 1, "bold": 3}.items()}
    call = {"n": 4, "returns": "p-value", "replications": 300, "workers": 0}
    return tc.study(tests, model=tc.iid("norm", **shifts), claims=claims, **call).document


def test_rejection_rate_is_assessed_only_under_a_claim():
    size, power = (Overview(rejections([x], loc=loc)) for x, loc in (("size", 0), ("power", [0.1, 3])))
    assert re.fullmatch(r"bold over-rejects \([23]\d%, not 5%\)", size.headline)
    assert re.fullmatch(r"right lacks power \(\d+%, not 80%\) at loc=0.1", power.headline)
    unclaimed = Overview(rejections(None, loc=[0, 3]))
    assert re.fullmatch(r"Rejection rate ranges from \d% \(right at loc=0\) to 100% .*", unclaimed.headline)
    assert "above α=5% is a defect" in unclaimed.advice[0]


def test_a_power_claim_is_drawn_against_the_power_and_not_against_the_uniform():
    document = rejections(["power"], loc=[0.1, 3])
    page = html.render(document)
    assert "Claimed: 80%" in page and "tc.sample_size" in page and "against the uniform" not in page


def test_a_study_of_posteriors_reads_their_ranks():
    def two_points(x, rng):
        """The posterior's mean and sd, in the wrong shape."""
        return x.sum() / 2 + rng.choice([-1, 1], 40) / 2**0.5

    call = {"n": 1, "returns": "draws", "replications": 200, "workers": 0}
    story = Overview(tc.study(two_points, model=tc.iid("norm", loc=norm(0, 1)), **call).document).headline
    assert "is miscalibrated (truth in the central 50%: " in story
