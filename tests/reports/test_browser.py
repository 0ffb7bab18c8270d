"""The report in real Chromium."""

import csv
from xml.etree import ElementTree

import pytest

from theory_reports.document import Change, Incident, Measure, Waiver

playwright = pytest.importorskip("playwright.sync_api")
axe = pytest.importorskip("axe_playwright_python.sync_playwright")

HOSTILE = "<script>document.title='run'</script><img src=x>\"'"
pytestmark = pytest.mark.xdist_group("browser")


def visible(page):
    return page.locator(".result:visible").evaluate_all("results => results.map(result => result.dataset.id)")


def row(page, result_id):
    return page.locator(f'.result[data-id="{result_id}"]')


def get_findings(page):
    """Return the text of the first screen, and of the findings below it."""
    return page.inner_text("#summary") + page.inner_text("#outcome")


def missing(text, *parts):
    return [part for part in parts if part not in text]


@pytest.mark.parametrize(("name", "scheme"), [("troubled", "light"), ("troubled", "dark"), ("study", "light")])
def test_axe_finds_nothing_serious(make, visit, name, scheme):
    page = visit(getattr(make, name)(), color_scheme=scheme)
    violations = axe.Axe().run(page).response["violations"]
    serious = [violation for violation in violations if violation["impact"] in ("serious", "critical")]
    assert [(violation["id"], violation["nodes"][0]["html"]) for violation in serious] == []


def test_a_name_stays_text(make, visit):
    page = visit(make.troubled(HOSTILE))
    assert page.inner_text(".kind") == HOSTILE and HOSTILE in page.inner_text("h1")
    assert page.locator("script").count() == 1
    assert page.locator("img").count() == 0


def test_the_findings_say_what_failed_where_by_how_much_and_what_to_do(make, visit):
    reason = f"At n=2, loc=0, scale=1, {'a long story, ' * 15}the mean is 0.5; the bias is -0.707 sd."
    failure = make.searched(biased=True, reason=reason, hints=["Divide by n - 1."])
    page = visit(make.document(make.laddered(), failure))
    expected = ["1 of 2 checks failed", "unbiased[normal]: fail", reason, "Divide by n - 1.", "Next: Correct the"]
    assert missing(get_findings(page), *expected, failure.replay) == []
    assert visible(page) == ["unbiased[normal]", "consistent[normal]"]


@pytest.mark.parametrize(
    ("state", "expected"),
    [
        ("active", ["Nothing new is wrong", "fail, waived", "Waived until 2099-01-01: a fix is due", "finding stands"]),
        ("expired", ["1 waiver expired", "has expired: a fix is due", "Next: Fix it, or review the waiver"]),
    ],
)
def test_the_findings_give_a_waiver_with_its_reason_and_its_end(make, visit, state, expected):
    waived = make.searched(biased=True, waiver=Waiver(reason="a fix is due", expires="2099-01-01", state=state))
    assert missing(get_findings(visit(make.document(waived))), waived.reason, *expected) == []


def test_the_findings_tell_a_worse_failure_from_a_known_one(make, visit):
    known, worse = (make.result("fail", subject=name) for name in ("old", "grown"))
    changes = [Change(id=known.id, kind="known"), Change(id=worse.id, kind="worse", detail="It grew from 0.1 to 0.4.")]
    text = get_findings(visit(make.document(known, worse, changes=changes)))
    assert missing(text, "1 of 2 checks failed", "Worse since the baseline. It grew from 0.1 to 0.4.") == []
    assert text.index("unbiased[grown]: fail") < text.index("unbiased[old]: fail, known")


def test_an_error_gives_its_cause_and_is_not_called_a_failure(make, visit):
    incident = Incident(kind="failed", cause="raised LinAlgError: Singular matrix", count=3, out_of=1000)
    broken = make.result("error", reason="At n=2, it raised LinAlgError.", incidents=[incident])
    page = visit(make.document(broken, make.result(claim="other")))
    assert missing(get_findings(page), "1 of 2 checks ended in an error", broken.reason, "Fix the error") == []
    assert "Failed on 3 of 1,000 samples (0.3%): raised LinAlgError" in row(page, broken.id).inner_text()
    assert "checks failed" not in page.inner_text("body")


def test_only_the_coefficient_at_fault_is_called_refuted(make, visit):
    effects = make.effect(0.01, 0.3, component="intercept"), make.effect(0.9, 0.3, component="dose")
    probes = [make.probe(*effects, n=n, outcome="refuted", level=1e-4) for n in (10, 20)]
    page = visit(make.document(make.result("fail", probes=probes, counterexample=probes[0].point)))
    assert missing(get_findings(page), "fail, for dose", "99.99%") == []
    assert "intercept" not in get_findings(page)
    cells = [line.split("\t")[:2] for line in page.locator(".effects tbody tr").all_inner_texts()]
    assert cells == [["bias (dose)", "refuted"], ["bias (intercept)", "undecided"]]
    assert "Refuted" not in page.locator("figure", has_text="Bias (intercept)").inner_text()


def test_zip_plots_stand_in_a_column_for_each_method(make, visit):
    page = visit(make.study(), viewport={"width": 360, "height": 740})
    panels = page.locator("#figures figure", has_text="Zip plot").locator(".panels svg").all()
    places = {(panel.get_attribute("aria-label").split(", ")[1], panel.bounding_box()["x"]) for panel in panels}
    assert [name for name, _ in sorted(places, key=lambda place: place[1])] == ["model=Cox", "model=Exp", "model=RP"]


@pytest.fixture
def large_study(make):
    return make.study(sizes=(1000, 50, 250), shapes=("skewed", '=SUM("a,b")'))


def test_explorer_selects_measure_and_levels_in_given_order(large_study, visit):
    page = visit(large_study)
    assert page.locator("[data-factor=size] option").all_inner_texts() == ["all", "1000", "50", "250"]
    page.select_option("[name=measure]", label="Empirical SE")
    page.select_option("[data-factor=size]", label="50")
    assert page.locator("#explorer caption:visible").all_inner_texts() == ["Empirical SE"]
    assert page.locator("#explorer tbody th:visible").all_inner_texts() == ["50, skewed", '50, =SUM("a,b")']
    assert page.locator("#explorer td:visible").all_inner_texts() == ["0.1414 (0.0070)"] * 6
    assert page.locator("#explorer svg .segment").count() == 6


def test_explorer_downloads_selected_table_and_chart(large_study, visit):
    def download(name):
        with page.expect_download() as event:
            page.click(f"[name={name}]")
        return event.value.path().read_text(encoding="utf-8")

    page = visit(large_study)
    page.select_option("[name=measure]", label="Empirical SE")
    page.select_option("[data-factor=size]", label="250")
    header, *rows = csv.reader(download("csv").splitlines())
    assert header[:4] == ["size", "shape", "Cox", "Cox MCSE"]
    assert [row[:2] for row in rows] == [["250", "skewed"], ["250", '\'=SUM("a,b")']]
    assert float(rows[0][2]) == pytest.approx(250**-0.5)
    chart = download("svg")
    assert {"250, skewed", "Exp"} <= set(ElementTree.fromstring(chart).itertext())
    assert "1000, skewed" not in chart and "var(" not in chart


def test_explorer_shows_every_measure_without_scripts(large_study, visit):
    assert visit(large_study, java_script_enabled=False).locator("#explorer table:visible").count() == 4


def test_explorer_keeps_labels_while_scrolling_on_phone(make, visit):
    page = visit(make.study(sizes=range(10, 40)), viewport={"width": 360, "height": 740})
    pane = page.locator("#explorer .overflows:visible")
    pane.evaluate("pane => pane.scrollTo(60, 400)")
    bounds = pane.bounding_box()
    assert pane.evaluate("pane => Math.min(pane.scrollLeft, pane.scrollTop)") > 0
    assert pane.locator("thead th").last.bounding_box()["y"] == pytest.approx(bounds["y"], abs=2)
    assert pane.locator("tbody th").last.bounding_box()["x"] == pytest.approx(bounds["x"], abs=2)


def test_filters_are_reapplied_after_back(large_study, visit):
    page = visit(large_study)
    page.select_option("[data-factor=size]", label="50")
    page.select_option("[name=subject]", "Exp")
    page.goto("about:blank")
    page.go_back()
    playwright.expect(page.locator("#explorer tbody tr:visible")).to_have_count(2)
    playwright.expect(page.locator(".result:visible")).to_have_count(6)


def test_open_all_opens_nested_tables_and_figures(large_study, visit):
    page = visit(large_study)
    page.click("[name=unfold]")
    assert page.locator(".result details").count() > 0
    assert page.locator("details:not([open])").count() == 0


def test_printed_table_stays_with_caption(make, visit):
    page = visit(make.study())
    page.emulate_media(media="print")
    boxes = page.locator("#measures .scroll:has(caption)")
    assert boxes.evaluate_all("boxes => boxes.map(box => getComputedStyle(box).breakInside)") == ["avoid"] * 4


def test_the_copy_button_copies_the_command(make, visit):
    result = make.result("fail", replay="", replay_keywords="seed=1, claims=['unbiased']")
    page = visit(make.document(result), permissions=["clipboard-read", "clipboard-write"])
    page.click("#outcome button")
    playwright.expect(page.locator("#outcome button")).to_have_text("Copied")
    assert page.evaluate("navigator.clipboard.readText()") == result.replay_keywords


def test_a_link_uses_the_id_and_lands_with_the_name_in_view_even_through_a_filter(make, visit):
    def shows_name(result_id):
        name, bar = (x.bounding_box() for x in (row(page, result_id).locator(".subject"), page.locator("#filter")))
        return bar["y"] + bar["height"] <= name["y"] < 300 and row(page, result_id).locator(".reason").is_visible()

    page = visit(make.verification(claims=3), "#statsmodels-1[gamma]")
    assert shows_name("statsmodels-1[gamma]")
    page.select_option("[name=subject]", "normal")
    assert visible(page) == [f"statsmodels-{i}[normal]" for i in range(3)]
    page.evaluate("location.hash = 'statsmodels-0[poisson]'")
    playwright.expect(row(page, "statsmodels-0[poisson]")).to_be_visible()
    assert shows_name("statsmodels-0[poisson]")


def test_the_search_ignores_accents_and_the_kind_of_dash(make, visit):
    page = visit(make.document(make.result(statement="The Cramér–Rao bound."), make.result(claim="rao-blackwell")))
    for text, found in {"cramer-rao": "unbiased[normal]", "Rao—Bläckwell": "rao-blackwell[normal]"}.items():
        page.fill("[name=text]", text)
        assert visible(page) == [found]


def test_the_filter_bar_never_hides_the_focused_row(make, visit):
    page = visit(make.verification(claims=3), viewport={"width": 1280, "height": 400})
    page.click("[name=fold]")
    page.locator(".result > summary").last.focus()
    for _ in range(15):
        page.keyboard.press("Shift+Tab")
        bar = page.locator("#filter").bounding_box()
        assert page.locator(":focus").bounding_box()["y"] >= bar["y"] + bar["height"]


def test_a_wide_table_says_that_it_scrolls_keeps_its_row_labels_and_prints_whole(make, visit):
    measures = [Measure(name="bias", value=-0.123456, mcse=0.0001, where={"model": f"m{i}"}) for i in range(14)]
    study = make.document(make.result(measures=measures), kind="summarize", settings={"method": "model"})
    page = visit(study, viewport={"width": 680, "height": 740})
    box, label = page.locator("#measures .overflows"), page.locator("#measures tbody th")
    assert "Scroll sideways" in box.evaluate("box => getComputedStyle(box, '::before').content")
    before = label.bounding_box()
    assert box.evaluate("box => (box.scrollLeft = 300, box.scrollLeft)") == 300
    assert label.bounding_box()["x"] == before["x"]
    page.emulate_media(media="print")
    assert page.locator("#measures table").bounding_box()["width"] <= 680


def test_results_are_filtered_by_verdict_and_by_text(make, visit):
    page = visit(make.troubled())
    page.select_option("[name=verdict]", "inconclusive")
    assert visible(page) == ["coverage[normal]"]
    page.select_option("[name=verdict]", "attention")
    assert len(visible(page)) == 5
    page.fill("[name=text]", "DIVIDE normal")
    assert visible(page) == ["unbiased[normal]"]
    assert "1 of 6" in page.inner_text("output")


def test_the_keyboard_reaches_a_result_that_is_closed_and_filtered_out(make, visit):
    page = visit(make.verification(claims=2))
    page.fill("[name=text]", "no such result")
    page.locator(".grid a").first.focus()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    playwright.expect(row(page, "statsmodels-0[normal-mean]").locator(".reason")).to_be_in_viewport()


def test_it_is_readable_with_scripts_off(make, visit):
    page = visit(make.verification(claims=2), java_script_enabled=False)
    assert not page.is_visible("#filter")
    page.locator(".grid a").last.click()
    assert row(page, "statsmodels-1[gamma]").locator("figure").first.is_visible()


@pytest.mark.parametrize("name", ["troubled", "study"])
def test_it_fits_a_phone(make, visit, name):
    document = make.troubled("a_very_long_name_" * 6) if name == "troubled" else make.study()
    page = visit(document, viewport={"width": 360, "height": 740})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_it_is_dark_on_a_dark_screen_and_light_on_paper(make, visit):
    page = visit(make.troubled(), color_scheme="dark")
    background = "getComputedStyle(document.body).backgroundColor"
    assert page.evaluate(background) != "rgb(255, 255, 255)"
    page.emulate_media(media="print")
    assert page.evaluate(background) == "rgb(255, 255, 255)"
    assert page.is_visible(".signature")
