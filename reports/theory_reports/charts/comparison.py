"""Methods compared across the scenarios of a table of results: lollipop, nested-loop and zip plots."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import inf

from theory_reports import measures
from theory_reports.charts.figures import zip_chart
from theory_reports.charts.plot import WIDE, Axis, Chart, Layer, Panel, series_colour
from theory_reports.charts.scales import get_extremes
from theory_reports.document import Measure, grouped
from theory_reports.findings import compute_interval
from theory_reports.formatting import level, place
from theory_reports.study import Scenario, Study, get_measures

COMPARED = ["bias", "empirical-se", "mse", "relative-precision", "model-se-error", "coverage", "power"]
MAX_LOLLIPOP_SCENARIOS = 12
MIN_NESTED_LOOP_SCENARIOS = 4
MAX_ZIP_PLOTS = 24
MAX_LISTED_LEVELS = 12


@dataclass(frozen=True)
class Comparison:
    """One measure, for each method in each scenario."""

    name: str
    ideal: float | None
    methods: list[str]
    scenarios: dict[Scenario, dict[str, Measure]]

    @property
    def values(self) -> list[Measure]:
        return [measure for methods in self.scenarios.values() for measure in methods.values()]


def comparison_charts(study: Study) -> Iterator[Chart]:
    others = [
        name for name in study.measure_names if name not in measures.STANDARD_MEASURES or name.startswith("rank-")
    ]
    for name in [*COMPARED, measures.TYPE_I_ERROR, *others]:
        comparison = _build_comparison(study, name)
        if 0 < len(comparison.scenarios) <= MAX_LOLLIPOP_SCENARIOS:
            yield _build_lollipop(comparison)
        if len(comparison.scenarios) >= MIN_NESTED_LOOP_SCENARIOS:
            yield _build_nested_loop(comparison)
    yield from _generate_zip_charts(study)


def _build_comparison(study: Study, name: str) -> Comparison:
    cells = [cell for cell in study.cells if get_measures([cell], name)]
    groups = grouped(cells, lambda cell: cell.scenario)
    scenarios = {key: {cell.method: cell.measures[name] for cell in group} for key, group in groups.items()}
    methods = list(dict.fromkeys(cell.method for cell in cells))
    return Comparison(name, measures.ideal(study.document, name), methods, scenarios)


def _generate_zip_charts(study: Study) -> Iterator[Chart]:
    plots = {(repr(x.where), x.component): x for result in study.document.results for x in result.zip_plots}
    if not 0 < len(plots) <= MAX_ZIP_PLOTS:
        return
    rows = grouped(plots.values(), lambda plot: study.get_scenario(plot.where))
    widths = {len(row) for row in rows.values()}
    column_count = max(widths) if len(widths) == 1 and max(widths) > 1 else None
    scenarios = dict.fromkeys([*study.scenarios, *rows])
    chart = zip_chart("zip", [plot for scenario in scenarios for plot in rows.get(scenario, [])], column_count)
    cell_count = len(get_measures(study.cells, "coverage"))
    if len(plots) < cell_count:
        order = "the worst defects first" if study.defective_cells else "the first in order"
        selection = f"It shows {len(plots)} of the {cell_count:,} pairs of method and scenario: {order}."
        chart = replace(chart, caption=f"{selection} {chart.caption}")
    yield chart


def _build_lollipop(comparison: Comparison) -> Chart:
    label = measures.label(comparison.name)
    ideal = comparison.ideal
    methods = comparison.methods[::-1]
    x_axis = Axis(label, include=get_extremes(end for x in comparison.values for end in compute_interval(x)))
    panels = []
    for scenario, values in comparison.scenarios.items():
        rows = [(methods.index(method), x.value, *compute_interval(x)) for method, x in values.items()]
        layers = [
            Layer("rule", "ink", [(ideal, -inf, ideal, inf)]),
            Layer("segment", "soft", [(ideal, y, value, y) for y, value, _, _ in rows]),
            Layer("segment", "s0 bold", [(low, y, high, y) for y, _, low, high in rows]),
            Layer("dot", "s0 bold", [(value, y) for y, value, _, _ in rows]),
        ]
        height = 170 + 40 * len(methods)
        panels.append(Panel(x_axis, Axis(categories=methods), layers, place(dict(scenario)), height=height))
    caption = "With 95% Monte Carlo intervals."
    if ideal is not None:
        caption += f" The dashed line is at {level(float(ideal))}."
    return Chart(f"lollipop:{comparison.name}", f"{label} by method", caption, panels)


def _build_nested_loop(comparison: Comparison) -> Chart:
    label = measures.label(comparison.name)
    scenarios = comparison.scenarios
    layers = [Layer("rule", "soft", [(-inf, comparison.ideal, inf, comparison.ideal)])]
    for index, method in enumerate(comparison.methods):
        heights = [methods[method].value if method in methods else None for methods in scenarios.values()]
        layers += [Layer("line", series_colour(index), run, method) for run in _steps(heights)]
    values = [x for x in [comparison.ideal, *(measure.value for measure in comparison.values)] if x is not None]
    minimum = min(values)
    # Beneath the data, each factor that varies gets a row with a step function of its levels.
    row_height = ((max(values) - minimum) or 1) / 5
    notes: list[tuple[float, str]] = []
    for name in dict.fromkeys(name for scenario in scenarios for name, _ in scenario):
        labels = [dict(scenario).get(name, "") for scenario in scenarios]
        indices = {label: index for index, label in enumerate(dict.fromkeys(labels))}
        if len(indices) == 1:
            continue
        base = minimum - row_height * (len(notes) + 1.1)
        rise = 0.45 * row_height / (len(indices) - 1)
        layers += [Layer("curve", "soft", run) for run in _steps([base + rise * indices[x] for x in labels])]
        ellipsis = ", …" if len(indices) > MAX_LISTED_LEVELS else ""
        notes.append((base + 0.45 * row_height, f"{name}: {', '.join(list(indices)[:MAX_LISTED_LEVELS])}{ellipsis}"))
    y_axis = Axis(label, ticks_from=minimum - row_height / 10)
    height = 440 + 76 * len(notes)
    panel = Panel(Axis("Scenario", ticks_from=inf), y_axis, layers, notes=notes, width=WIDE, height=height)
    caption = "Scenarios run from left to right. The steps beneath rise through each factor's levels, as listed."
    return Chart(f"nested-loop:{comparison.name}", f"{label} across the scenarios", caption, [panel])


def _steps(heights: Sequence[float | None]) -> list[list[tuple[float, float]]]:
    """A staircase, broken where a height is missing."""
    runs: list[list[tuple[float, float]]] = [[]]
    for i, height in enumerate(heights):
        if height is None:
            runs.append([])
        else:
            runs[-1] += [(i, height), (i + 1, height)]
    return runs
