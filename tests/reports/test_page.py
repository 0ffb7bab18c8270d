"""The report's HTML, without a browser."""

import re
from hashlib import sha256

import pytest

from theory_reports import html
from theory_reports.formulas import mathml
from theory_reports.storage import save


def test_a_result_shows_its_evidence(make):
    result = make.searched(biased=True)
    page = html.render(make.document(result, make.result(claim="statsmodels-variance")))
    expected = [result.statement, result.reason, result.truth, "n=2, loc=0, scale=1", "±0.005", "±0.05", "<math"]
    expected += ["simulated", "1e-6 to 1e6", "1,000 replications", "theory-checks replay", "Against statsmodels"]
    assert [text for text in expected if text not in page] == []


def test_the_methods_follow_ademp(make):
    headings = re.findall("<dt>(.*?)</dt>", html.render(make.troubled()).split('id="methods"')[1])
    assert headings[:5] == ["Aims", "Data-generating mechanisms", "Estimands", "Methods", "Performance measures"]


def test_the_report_carries_the_hash_of_its_results_but_not_the_recipe(make, tmp_path):
    save(make.document(make.result(), recipe={"estimator": "/home/someone/fit.py:fit"}), tmp_path)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert sha256((tmp_path / "results.json").read_bytes()).hexdigest() in page
    assert "someone" not in page


def test_every_link_has_one_target(make):
    for document in (make.troubled(), make.study()):
        page = html.render(document)
        targets = re.findall(r' id="([^"]*)"', page)
        assert len(targets) == len(set(targets))
        assert set(re.findall(r'href="#([^"]*)"', page)) <= set(targets)


def test_a_large_run_stays_small_and_keeps_the_charts_of_its_failures(make):
    passed = make.searched(points=5)
    passes = [
        passed.model_copy(update={"id": str(i), "claim": f"c{i // 10}", "subject": f"s{i % 10}"}) for i in range(2000)
    ]
    page = html.render(make.document(*passes, make.searched(biased=True)))
    assert len(page.encode()) < 5e6
    assert page.count('class="result"') == 2001
    assert page.count("Bias across the range.") == 2  # On the first screen, and in the details.


def test_a_formula_is_set_as_mathematics():
    assert "<msup><mi>σ</mi><mn>2</mn></msup><mo>&lt;</mo>" in mathml(r"\sigma^2 < 1")


@pytest.mark.parametrize("latex", [r"\text{<script>x</script>}", r"\href{https://example.org}{x}", "x^^<script>"])
def test_a_formula_brings_no_markup_or_link(latex):
    assert not re.search("<script|href=", mathml(latex))


def test_an_operator_that_the_converter_lacks_has_no_backslash():
    assert "<mi>arg</mi>" in mathml(r"\arg\max \ell")


def test_every_result_of_a_full_verification_lists_its_points(make):
    assert html.render(make.verification(claims=7)).count("Every point tried") == 49
