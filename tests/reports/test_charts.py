import re
import subprocess
import sys
from math import inf
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from theory_reports import evidence
from theory_reports.charts import build_figure, chart_names, document_charts, export_chart, result_charts, svg
from theory_reports.charts.figures import figure_chart, zip_chart
from theory_reports.charts.plot import WIDE, Axis, Layer, Panel, axis_for, series_colour
from theory_reports.document import Figure, Measure, Point, Series, ZipPlot


def named(charts, ending):
    (chart,) = [chart for chart in charts if chart.name.endswith(ending)]
    return chart


def shapes(panel, label):
    return [shape for layer in panel.layers if layer.label.startswith(label) for shape in layer.shapes]


def test_the_effect_is_drawn_against_each_coordinate_that_varies_with_its_margin_as_a_band(make):
    chart = named(result_charts(make.searched(biased=True)), ":bias")
    assert [(panel.x.label, panel.x.scale) for panel in chart.panels] == [
        ("Sample size n", "log"),
        ("loc", "symlog"),
        ("scale", "log"),
    ]
    assert shapes(chart.panels[0], "Margin") == [(-inf, -0.05, inf, 0.05)]
    assert shapes(chart.panels[0], "Refuted") == [(2, pytest.approx(-0.5, abs=0.02))]


@pytest.mark.parametrize(("side", "band"), [("above", (-inf, 0.05)), ("below", (-0.05, inf))])
def test_a_one_sided_band_is_open_on_the_harmless_side(make, side, band):
    result = make.result(probes=[make.probe(make.effect(side=side), n=n) for n in (5, 10)])
    assert shapes(next(result_charts(result)).panels[0], "Margin")[0][1::2] == band


def test_a_margin_that_varies_becomes_the_unit(make):
    probes = [make.probe(make.effect(0.01), n=5), make.probe(make.effect(4, margin=8), n=10)]
    (panel,) = next(result_charts(make.result(probes=probes))).panels
    assert shapes(panel, "Margin") == [(-inf, -1, inf, 1)]
    assert shapes(panel, "Holds") == [(5, pytest.approx(0.2)), (10, 0.5)]


def test_the_effect_shown_for_a_failure_is_the_refuted_one_at_the_counterexample(make):
    culprit = make.effect(0.2, component="scale")
    probes = [
        make.probe(make.effect(0.9, component="scale"), n=50, outcome="refuted"),
        make.probe(make.effect(0.01, component="shape"), culprit, n=2, outcome="refuted"),
    ]
    first, second = evidence.decisive(make.result("fail", probes=probes, counterexample=probes[1].point))
    assert first.effect == culprit
    assert evidence.outcome(second) == "holds"


def test_the_effect_shown_for_a_pass_is_not_a_suspect_that_was_cleared(make):
    cleared, closest = make.probe(make.effect(0.06), outcome="suspect"), make.probe(make.effect(-0.015), n=3)
    result = make.result(probes=[cleared, closest, make.probe(make.effect(0.01), stage="confirm")])
    assert evidence.decisive(result)[0].probe == closest


def test_variance_is_set_against_the_bound_and_against_the_squared_bias(make):
    where = Point(n=4, parameters={}).model_dump()
    values = {"bias": -1, "empirical-se": 3, "cramer-rao-bound": 6}
    result = make.result(measures=[Measure(name=name, value=x, mcse=0, where=where) for name, x in values.items()])
    assert shapes(named(result_charts(result), "bound").panels[0], "Variance") == [(4, pytest.approx(9 / 6))]
    assert shapes(named(result_charts(result), "split").panels[0], "Bias")[0][3] == pytest.approx(10)


def test_a_ladder_joins_the_rungs_of_each_point(make):
    (panel,) = next(result_charts(make.laddered())).panels
    ladders = [[n for n, _ in layer.shapes] for layer in panel.layers if layer.mark == "curve"]
    assert ladders == [[64, 256, 16384]] * 3


def test_a_zip_plot_ranks_the_misses_on_top():
    plot = ZipPlot(where={}, level=0.9, low=[1, -1, None, -3, None], high=[2, 3, 1, -0.1, None])
    (panel,) = zip_chart("zip", [plot]).panels
    assert sorted(shapes(panel, "Misses")) == [(-3, 62.5, -0.1, 62.5), (1, 87.5, 2, 87.5)]
    assert len(shapes(panel, "Covers")) == 2


def test_methods_are_compared_in_scenarios_in_the_given_order(make):
    study = make.study(sizes=(1000, 50), shapes=("skewed", "flat"))
    steps = shapes(named(document_charts(study), "nested-loop:empirical-se").panels[0], "Cox")
    assert [height for _, height in steps[::2]] == pytest.approx([1000**-0.5] * 2 + [50**-0.5] * 2)
    first = named(document_charts(study), "lollipop:coverage").panels[0]
    assert first.title == "size=1000, shape=skewed"
    assert first.layers[0].shapes == [(0.95, -inf, 0.95, inf)]
    assert len(named(document_charts(study), "zip").panels) == 12


@pytest.mark.parametrize(
    ("scale", "values"), [("linear", [0, 5, 10]), ("log", [1, 10, 100]), ("symlog", [-100, 0, 100])]
)
def test_a_mark_stands_at_the_tick_of_its_value(scale, values):
    panel = Panel(Axis("x", scale), Axis("y"), [Layer("dot", "s0", [(x, 0.5) for x in values])])
    drawing = ElementTree.fromstring(f"<svg>{svg.draw(panel)}</svg>")
    marks = re.findall(r"M(\d+)", drawing.find("path[@class='dot s0']").get("d"))
    ticks = {float(text.text.replace("−", "-")): text.get("x") for text in drawing.findall("g")[1]}
    assert [ticks[values[0]], ticks[values[-1]]] == [marks[0], marks[-1]]
    assert int(marks[1]) == pytest.approx((int(marks[0]) + int(marks[2])) / 2, abs=1)


@settings(max_examples=300, derandomize=True, database=None, deadline=None)
@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=4), st.booleans())
def test_any_numbers_are_drawn_inside_the_panel(values, logarithmic):
    x, positions = axis_for("x", values)
    layer = Layer("line", "s0", list(zip(positions, values, strict=True)))
    drawing = svg.draw(Panel(x, Axis("y", "log" if logarithmic else "linear"), [layer]))
    steps = re.search(r'class="line s0" d="M([^"]*)"', drawing)[1]
    assert all(0 <= int(coordinate) <= 600 for coordinate in steps.split())


def test_every_chart_is_saved_as_well_formed_svg_that_needs_no_page(make, tmp_path):
    for document in (make.troubled("<b>&\x00"), make.study()):
        for name in chart_names(document):
            export_chart(document, name, tmp_path / "chart.svg")
            text = (tmp_path / "chart.svg").read_text(encoding="utf-8")
            assert ElementTree.fromstring(text).tag == "{http://www.w3.org/2000/svg}svg"
            assert "var(" not in text


def test_first_36_series_have_distinct_lines():
    assert len({series_colour(index) for index in range(36)}) == 36


def test_figure_shows_selected_scenarios(make):
    figure = build_figure(make.study(), "lollipop:empirical-se", size=250, model=["Cox", "RP"])
    assert [axes.get_title() for axes in figure.axes] == ["size=250, shape=flat", "size=250, shape=skewed"]
    assert [label.get_text() for label in figure.axes[0].get_yticklabels()] == ["RP", "Cox"]
    assert list(figure.axes[0].lines[0].get_xdata()) == pytest.approx([250**-0.5] * 2)


@pytest.mark.parametrize(
    ("factors", "message"), [({"n": 50}, "factors are model, size and shape"), ({"size": 7}, "levels 50 and 250")]
)
def test_figure_refuses_unknown_factor_or_level(make, factors, message):
    with pytest.raises(ValueError, match=message):
        build_figure(make.study(), "lollipop:bias", **factors)


def test_every_chart_is_drawn_by_matplotlib_with_labels_as_text(make):
    # The label is invalid as mathtext, so parsing it would raise.
    document = make.troubled(r"$\nosuch{$")
    for name in chart_names(document):
        build_figure(document, name).draw_without_rendering()


def test_a_chart_is_saved_as_pdf(make, tmp_path):
    export_chart(make.troubled(), "unbiased[normal]:bias", tmp_path / "chart.PDF")
    assert (tmp_path / "chart.PDF").read_bytes().startswith(b"%PDF")


@pytest.mark.parametrize(
    ("name", "file", "message"),
    [
        ("unbiased[normal]", "a.svg", r"Did you mean 'unbiased\[normal\]:bias'"),
        ("unbiased[normal]:bias", "a.gif", "svg"),
    ],
)
def test_a_wrong_name_or_suffix_is_refused(make, tmp_path, name, file, message):
    with pytest.raises(ValueError, match=message):
        export_chart(make.troubled(), name, tmp_path / file)


def test_saving_a_run_imports_nothing_heavy():
    code = "import sys, theory_reports.storage; print({'numpy', 'matplotlib'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_the_effect_shown_is_at_the_point_that_the_reason_names(make):
    named_point, other = make.probe(make.effect(0.01), n=3), make.probe(make.effect(0.015), n=4)
    result = make.result(probes=[named_point, other], deciding_point=named_point.point)
    assert evidence.decisive(result)[0].probe == named_point


def test_zip_plots_share_a_scale():
    plots = [ZipPlot(where={"n": n}, level=0.9, low=[-n], high=[n]) for n in (1, 50)]
    ticks = [re.findall(r">(−?\d+)</text>", svg.draw(panel)) for panel in zip_chart("zip", plots).panels]
    assert ticks[0] == ticks[1]


def test_a_band_is_shaded_behind_the_other_series():
    band = Series(label="Chance", mark="band", x=[0, 1], y=[-1, -2], upper=[3, 4])
    series = [Series(label="Found", mark="line", x=[0, 1], y=[0, 0]), band]
    (panel,) = figure_chart("f", Figure(id="f", title="", x_label="", y_label="", series=series)).panels
    assert (panel.layers[0].mark, panel.layers[0].shapes) == ("area", [(0, -1), (1, -2), (1, 4), (0, 3)])
    assert max(panel.y.include) == 4


def test_the_exact_coverage_gets_a_whole_row_for_its_jumps():
    series = [Series(label="Coverage", mark="line", x=[0, 1], y=[0.9, 1], panel=name) for name in "ab"]
    chart = figure_chart("f", Figure(id="every-value", title="", x_label="p", y_label="Coverage", series=series))
    assert (chart.columns, [panel.width for panel in chart.panels]) == (1, [WIDE, WIDE])


def test_a_power_curve_tells_a_binomials_n_from_the_sample_size(make):
    rates = {10: 0.2, 20: 0.5, 40: 0.9}
    measures = [
        Measure(name="rejection-rate", value=rate, mcse=0, where={"n": 1, "parameters": {"n": trials, "p": 0.7}})
        for trials, rate in rates.items()
    ]
    (panel,) = named(result_charts(make.result(claim="power", measures=measures)), "power-curve").panels
    assert (panel.x.label, panel.layers[-1].shapes) == ("shape n", list(rates.items()))
