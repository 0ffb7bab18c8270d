"""The terminal, JUnit, Markdown and notebook views."""

import io
import re
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt
from rich.console import Console

from theory_reports import html, junit, markdown, notebook, terminal
from theory_reports.charts import build_lead_chart
from theory_reports.document import Change, Incident, Measure, Point, Verdict, Waiver, ZipPlot
from theory_reports.formatting import with_error
from theory_reports.measures import tables
from theory_reports.overview import Entry, Overview
from theory_reports.status import Status, document_status

HOSTILE = "<script>x</script> [bold]*a*[/] `b` | \x1b[2J\x00\n::error:: [l](y) &amp;"


def shown(document, encoding="utf-8", width=80):
    stream = io.TextIOWrapper(io.BytesIO(), encoding=encoding)
    terminal.show(document, Console(file=stream, width=width, force_terminal=False))
    stream.seek(0)
    return stream.read()


VIEWS = [shown, markdown.render, notebook.render, html.render]


@pytest.mark.parametrize(
    ("fields", "change", "headline"),
    [
        ({}, None, "All 2 checks pass"),
        ({"verdict": "fail"}, None, "1 of 2 checks failed"),
        ({"verdict": "error"}, None, "1 of 2 checks ended in an error"),
        ({"verdict": "inconclusive"}, None, "1 of 2 checks was left undecided"),
        ({"verdict": "not-applicable"}, None, "1 of 2 checks was left undecided"),
        ({"verdict": "fail"}, "known", "Nothing new is wrong; 1 of 2 checks waived or known"),
        ({"verdict": "fail"}, "worse", "1 of 2 checks failed"),
        (
            {"verdict": "fail", "waiver": Waiver(reason="r")},
            None,
            "Nothing new is wrong; 1 of 2 checks waived or known",
        ),
        ({"waiver": Waiver(reason="r", state="unneeded")}, None, "1 waiver expired or no longer needed"),
        ({}, "disappeared", "1 check of the baseline disappeared"),
    ],
)
def test_every_view_gives_the_headline_and_junit_agrees_with_the_exit_status(make, fields, change, headline):
    result = make.result(**fields)
    changes = [Change(id=result.id, kind=change)] if change else None
    document = make.document(result, make.result(claim="other"), changes=changes)
    assert all(headline in view(document) for view in VIEWS)
    suite = ElementTree.fromstring(junit.render(document))
    red = int(suite.get("failures")) + int(suite.get("errors"))
    assert red == (document_status(document) != Status.HOLDS)


def test_a_run_of_nothing_is_not_green(make):
    assert all("Nothing was checked" in view(make.document()) for view in VIEWS)
    assert ElementTree.fromstring(junit.render(make.document())).get("errors") == "1"


def test_a_survey_reports_findings_and_measures_without_alarm(make):
    document = make.document(make.searched(biased=True, gated=False), kind="survey")
    assert Overview(document).tone == "neutral"
    for view in VIEWS:
        assert "does not hold" in view(document)
        assert "Empirical SE" in view(document)


def test_a_table_that_was_only_measured_has_no_verdict_but_shows_its_missing_estimates(make):
    missing = Incident(kind="failed", cause="the estimate is missing", count=7, out_of=100)
    result = make.result("not-applicable", "performance", gated=False, incidents=[missing], hints=["Add --by."])
    for view in VIEWS:
        text = view(make.document(result, kind="summarize"))
        assert all(part in text for part in ["1 method was measured", "7 of 100", "Add --by."])
        assert "not applicable" not in text


def test_an_interrupted_run_says_so(make):
    document = make.document(make.result("inconclusive"), interrupted="Ctrl-C")
    assert all("stopped early" in view(document) for view in VIEWS)


def test_a_study_has_a_table_for_each_scenario_with_a_column_for_each_method(make):
    text = shown(make.study())
    assert len(re.findall(r"Measure +Cox +Exp +RP", text)) == 4
    assert re.search(r"size=50, shape=flat.*?Bias +0.0011 \(0.0070\) +0.1018 \(0.0070\)", text, re.DOTALL)


def test_a_narrow_terminal_breaks_no_number_and_no_command(make):
    command = "theory-checks replay 'some folder/results.json' 'unbiased[a long name that must stay on one line]'"
    assert command in shown(make.document(make.result("fail", replay=command)), width=40)
    assert "-0.0226 (0.0070)" in shown(make.study(), width=40)


def test_a_passing_verification_takes_a_line_for_each_claim(make):
    assert len(shown(make.verification(claims=6)).splitlines()) <= 6 + 7


def test_warnings_are_shown_even_in_a_pass(make):
    warned = Incident(kind="warned", cause="PerfectSeparationWarning", count=5, out_of=1000)
    document = make.document(make.result(incidents=[warned]))
    assert all("PerfectSeparationWarning" in view(document) for view in VIEWS)


def test_explain_says_what_where_and_how_to_repeat_it(make):
    incident = Incident(kind="failed", cause="NaN", count=3, out_of=1000)
    result = make.searched(biased=True, hints=["Divide by n - 1."], incidents=[incident])
    parts = [result.id, result.statement, result.reason, "n=2, loc=0, scale=1", "3 of 1,000", "n - 1", result.replay]
    assert [part for part in parts if part not in terminal.explain(result)] == []


@pytest.mark.parametrize("encoding", ["ascii", "cp1252"])
def test_a_terminal_that_is_not_utf8_works(make, encoding):
    assert r"\u03c3" in shown(make.troubled("σ" * 100).model_copy(update={"kind": "survey"}), encoding)


def test_the_terminal_takes_no_markup_or_control_code_from_a_name(make):
    text = shown(make.troubled(HOSTILE), width=400)
    assert "[bold]*a*[/]" in text
    assert not re.search(r"[\x00\x1b]|^::error", text, re.MULTILINE)


def test_junit_stays_well_formed_and_marks_each_verdict(make):
    cases = ElementTree.fromstring(junit.render(make.troubled(HOSTILE))).iter("testcase")
    tags = [[child.tag for child in case] for case in cases]
    assert tags == [["failure"], [], ["failure"], ["failure"], ["skipped"], ["error"], ["failure"]]


@pytest.mark.parametrize("view", [markdown.render, notebook.render])
def test_a_name_adds_no_element_to_markdown_or_a_notebook(make, view):
    def elements(text):
        output = view(make.troubled(text).model_copy(update={"kind": "survey"}))
        page = MarkdownIt().enable("table").render(output) if view is markdown.render else output
        return re.findall(r"<(\w+)", page)

    assert elements(HOSTILE + " ```") == elements("name")


def test_a_job_summary_of_many_failures_fits_on_github(make):
    failures = [make.result(Verdict.FAIL, subject=str(i), reason="x" * 600) for i in range(2000)]
    summary = markdown.render(make.document(*failures))
    assert len(summary.encode()) < 2**20
    assert "1,950 more" in summary


@pytest.mark.parametrize(
    ("value", "mcse", "text"),
    [
        (-0.50123, 0.008, "-0.5012 (0.0080)"),
        (1234.567, 12.3, "1235 (12)"),
        (-1e-9, 0.01, "0.000 (0.010)"),
        (1.23456e12, 2.5e9, "1.2346e12 (2.5e9)"),
        (1.2e-14, 3.4e-13, "1e-14 (3.4e-13)"),
        (0.3948481, 0, "0.394848"),
        (1234567, 0, "1234567"),
        (0.5, None, "0.5"),
        (None, None, "undefined"),
    ],
)
def test_a_measure_has_the_digits_that_its_error_supports(value, mcse, text):
    assert with_error(value, mcse) == text


def test_of_two_measurements_at_one_point_the_more_precise_is_shown(make):
    rough, fine = (Measure(name="bias", value=x, mcse=x / 10, where={"n": 5}) for x in (0.7, 0.3))
    results = [make.result(claim=name, measures=[measure]) for name, measure in (("a", rough), ("b", fine))]
    text = shown(make.document(*results, kind="summarize"))
    assert "0.300" in text
    assert "0.700" not in text


def test_every_view_has_headline_then_summary_table_then_measures(make):
    for view in VIEWS:
        text = " ".join(view(make.study()).split())
        parts = ["Exp is biased (+0.153) at size=50, shape=skewed", "Range over the scenarios", "0.1018 (0.0070)"]
        assert [text.index(part) for part in parts] == sorted(text.index(part) for part in parts)
        assert "Correct the method" in view(make.document(make.result("fail")))


def test_large_study_prints_one_table(make):
    text = shown(make.study(sizes=range(10, 34)))
    assert "48 scenarios" in text and len(text.splitlines()) < 25


def test_study_without_assessments_quotes_measures_and_implies_no_verdict(make):
    study = make.study()
    results = [result.model_copy(update={"assessments": None}) for result in study.results]
    overview = Overview(study.model_copy(update={"results": results}))
    assert overview.headline.startswith("Coverage ranges from 92.7% (Exp at size=50, shape=skewed) to 95.0%")
    assert "defect" not in " ".join(overview.opening)


def test_absolute_bias_is_labelled_absolute(make):
    result = make.result("fail", probes=[make.probe(make.effect(0.4, side="above"), outcome="refuted")])
    assert "the absolute bias is 0.4 sd" in Overview(make.document(result)).headline


@pytest.mark.parametrize(("shift", "advice"), [(1.5, "is off centre"), (0, "is too narrow")])
def test_coverage_advice_follows_sides_of_misses(make, shift, advice):
    probe = make.probe(make.effect(-0.2, name="coverage error", side="below"), outcome="refuted")
    where = probe.point.model_dump()
    centres = [shift + (index - 50) / 20 for index in range(101)]
    plot = ZipPlot(where=where, level=0.95, low=[x - 2 for x in centres], high=[x + 2 for x in centres])
    measure = Measure(name="coverage", value=0.75, mcse=0.01, where=where)
    assert (
        advice in Entry(make.result("fail", "coverage", probes=[probe], measures=[measure], zip_plots=[plot])).next_step
    )


def test_a_surveys_table_varies_only_n_and_never_mixes_two_runs(make):
    def measured(claim, name, value, points):
        places = [{"n": n, "parameters": {"scale": scale}} for n, scale in points]
        return make.result(claim=claim, measures=[Measure(name=name, value=value, mcse=0, where=x) for x in places])

    first = measured("unbiased", "bias", 1, [(3, 1), (200, 100), (50, 7), (90, 1)])
    others = measured("again", "bias", 2, [(3, 1)]), measured("coverage", "coverage", 0.9, [(3, 1)])
    bias, coverage = tables(make.document(first, *others, kind="survey"))
    assert (bias.header[1:], bias.rows) == (["n=3, scale=1", "n=90, scale=1"], [["Bias", "1", "1"]])
    assert coverage.rows == [["Coverage", "0.9"]]


def test_a_failure_of_the_only_parameter_is_not_blamed_on_the_log_likelihood_alone(make):
    probe = make.probe(make.effect(0.5), make.effect(0.4, component="the log-likelihood"), outcome="refuted")
    [entry] = Overview(make.document(make.result("fail", "calibrated", probes=[probe]))).entries
    assert entry.heading == "fail" and "the prior and the likelihood" in entry.next_step


def test_an_error_shows_no_effect_from_another_point(make):
    page = html.render(make.document(make.result("error", probes=[make.probe(make.effect(0.0123), level=0.01)])))
    assert 'class="effect"' not in page and "The intervals quoted" not in page


def test_a_failure_of_one_coefficient_does_not_clear_another(make):
    def probe(n, age, outcome):
        effects = make.effect(0.5, component="dose"), make.effect(age, component="age")
        return make.probe(*effects, outcome=outcome).model_copy(update={"point": Point(n=n, parameters={})})

    def doubts(age):
        probes = [probe(2, 0, "refuted"), probe(9, age, "suspect")]
        return dict(Entry(make.result("fail", probes=probes, estimator_calls=1)).explanation).get("Not cleared", "")

    assert doubts(0.4).startswith("age is suspect too, at 1 of 2 points") and not doubts(0)


def test_an_estimand_that_is_refuted_at_another_point_is_named_too(make):
    def refuted(n, age, dose):
        effects = make.effect(age, component="age"), make.effect(dose, component="dose")
        return make.probe(*effects, outcome="refuted").model_copy(update={"point": Point(n=n, parameters={})})

    probes = [refuted(2, 0.5, 0), refuted(9, 0, 3)]
    assert Entry(make.result("fail", probes=probes, deciding_point=probes[0].point)).heading == "fail, for age and dose"


def test_a_regression_is_not_told_to_take_a_waiver(make):
    result = make.result("fail")
    assert "waiver" not in Entry(result, Change(id=result.id, kind="worse")).next_step


def test_study_with_only_user_measure_keeps_labels_in_order_and_has_no_ideal(make):
    labels = ["zeta", "(3, 1)", "<none>", "10", "9"]
    measures = [
        Measure(name="selection-rate", value=index / 10, mcse=0.01, where={"model": "lasso", "beta": label})
        for index, label in enumerate(labels, 1)
    ]
    result = make.result("not-applicable", "performance", gated=False, measures=measures)
    document = make.document(result, kind="study", settings={"method": "model"})
    for view in VIEWS:
        assert "Selection rate ranges from 0.10 (lasso at beta=zeta) to 0.50" in view(document)
    [panel] = build_lead_chart(Overview(document)).panels
    assert panel.x.categories == labels
    assert "Ideal" not in [layer.label for layer in panel.layers]
